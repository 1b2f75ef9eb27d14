"""The schema of the config's top level, and what it decides for a whole command."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from omegaconf import DictConfig
from pydantic import Field

from pipeline.core.errors import InputError
from pipeline.core.options import Count, Seed, checked_options, parameters
from pipeline.core.threads import all_cores
from pipeline.report import ReportOptions

MOST_SAMPLES = 100_000_000
LONGEST_NAME_BYTES = 200

Objective = str | Annotated[list[str], Field(min_length=1)] | None


@dataclass(frozen=True)
class CellSettings:
    """What a cell computes, besides its world, encoder and metrics."""

    protocol: str
    seed: Seed
    samples: Annotated[int, Field(ge=2, le=MOST_SAMPLES)]
    shuffle: bool
    calibrate: bool
    run: dict[str, str | int | float | bool | None] = field(default_factory=dict)
    roles: dict[Literal["replicate", "step"], str | None] = field(default_factory=dict)


@dataclass(frozen=True)
class GridSettings:
    grids: list[list[str]]  # lists of overrides, whose cells are united


@dataclass(frozen=True)
class TrackingSettings:
    enabled: bool
    experiment: Annotated[str, Field(min_length=1, max_length=200)] | None


@dataclass(frozen=True)
class CommandSettings(GridSettings):
    """How a command runs; the same for all its cells."""

    tracking: TrackingSettings
    report: dict[str, Any]  # kept plain, for the manifest
    force: bool
    dry_run: bool
    name: str | None = None
    workers: Annotated[int, Field(ge=-1)] | None = None  # -1 is joblib's "all cores"
    shards: Count | None = None
    figures: bool | None = None
    objective: Objective = None

    def __post_init__(self) -> None:
        self.report_options()
        if self.workers == 0:
            raise InputError("workers cannot be 0: it should be at least 1.")
        if self.name is not None and not _is_folder_name(self.name):
            raise InputError(
                f"name cannot be {self.name!r}: it should be one folder name of at most "
                f"{LONGEST_NAME_BYTES} bytes, with no slash and no leading dot."
            )

    def report_options(self) -> ReportOptions:
        return ReportOptions(**checked_options(ReportOptions, self.report, "report."))


@dataclass(frozen=True)
class Plan:
    """What holds for all the cells of a command."""

    folders: list[Path]  # for its results; a second one is for when another command has the first
    command_key: str
    settings: CommandSettings
    config: DictConfig  # of its first job, with Hydra's own node
    multirun: bool
    search: bool  # a sweeper such as Optuna chooses the jobs, batch by batch
    report: bool

    @property
    def objectives(self) -> list[str]:
        objective = self.settings.objective
        return [objective] if isinstance(objective, str) else objective or []

    @property
    def launcher(self) -> str:
        is_ours = self.config.hydra.launcher.get("_target_", "").endswith(".CellLauncher")
        return "local" if is_ours else self.config.hydra.runtime.choices["hydra/launcher"]

    @property
    def uses_this_machine(self) -> bool:
        return self.launcher in ("local", "submitit_local", "basic")

    @property
    def sequential(self) -> bool:
        return self.launcher == "local" and self.config.hydra.launcher.backend == "sequential"

    @property
    def joblib_options(self) -> dict[str, Any]:
        return {name: self.config.hydra.launcher[name] for name in ("verbose", "batch_size", "pre_dispatch")}

    @property
    def workers(self) -> int | None:
        """The number that the user asked for, as joblib counts: -1 is all cores, and -2 all but one."""
        workers = self.settings.workers or self.config.hydra.launcher.get("n_jobs")
        if not isinstance(workers, int | None):
            raise InputError(f"hydra.launcher.n_jobs cannot be {workers!r}: it should be a whole number.")
        return workers

    @property
    def cores(self) -> int:
        workers = self.workers or -1
        return workers if workers > 0 else max(1, all_cores() + 1 + workers)


CELL_KEYS = ("world", "encoder", "metric", *parameters(CellSettings))
COMMAND_KEYS = tuple(parameters(CommandSettings))


def section(schema: type, config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the keys of `config` that belong to `schema`, checked."""
    return checked_options(schema, {key: config.get(key) for key in parameters(schema)}, "")


def _is_folder_name(name: str) -> bool:
    plain = name.isprintable() and not {"/", "\\"} & set(name) and not name.startswith(".")
    return plain and bool(name.strip()) and len(name.encode()) <= LONGEST_NAME_BYTES
