"""Everything that is decided before a cell runs."""

import re
import shlex
import sys
from dataclasses import dataclass
from pathlib import Path

from omegaconf import DictConfig

from pipeline.app import provenance
from pipeline.app.command import Command
from pipeline.app.planning.cells import CellList
from pipeline.app.planning.composer import GROUPS, Composer
from pipeline.app.planning.grid import Grid
from pipeline.app.planning.settings import RunSettings
from pipeline.core.errors import InputError
from pipeline.core.options import parameters
from pipeline.core.threads import all_cores
from pipeline.store.manifest import Manifest
from pipeline.store.results import OUTPUTS

LONGEST_DERIVED_NAME = 60


@dataclass(frozen=True)
class Plan:
    folder: Path
    manifest: Manifest
    settings: RunSettings
    notes: list[str]  # what was read and decided, to be shown first
    cores: int
    figures: bool
    report: bool
    composer: Composer
    hydra_config: DictConfig

    @property
    def launcher(self) -> str:
        return self.hydra_config.hydra.runtime.choices["hydra/launcher"]


def make_plan(command: Command) -> Plan:
    """Raises InputError if any cell is wrong. It writes nothing."""
    composer = Composer(command.config_dirs, command.config_name)
    grid = Grid(command, composer)
    found = CellList()
    for point in grid.points():
        found.add(point)
    cells, axes = found.finish()
    settings = grid.settings
    manifest = Manifest(
        command=shlex.join(["python", "-m", "pipeline", *sys.argv[1:]]),
        cells=cells,
        metrics=found.declarations,
        axes=axes,
        inputs=found.inputs,
        versions=provenance.versions() | found.packages,
        code={"revision": provenance.revision(), "source": provenance.source_digest()},
        config_dirs=list(command.config_dirs),
        mlflow_experiment=settings.tracking["experiment"],
        report=settings.report,
    )
    name = settings.name or command.default_name or (grid.experiment or "").replace("/", "-")
    return Plan(
        folder=OUTPUTS / (name or _derived_name(grid, command)),
        manifest=manifest,
        settings=settings,
        notes=[*found.notes, *filter(None, [grid.note])],
        cores=_cores(settings, grid.composition.full.hydra.launcher),
        figures=len(cells) == 1 if settings.figures is None else settings.figures,
        report=command.report or bool(grid.experiment),
        composer=composer,
        hydra_config=grid.composition.full,
    )


def _cores(settings: RunSettings, launcher: DictConfig) -> int:
    workers = settings.workers or launcher.get("n_jobs") or -1
    if not isinstance(workers, int) or workers < -1:
        raise InputError(f"hydra.launcher.n_jobs cannot be {workers!r}: it should be at least 1.")
    return all_cores() if workers == -1 else workers


def _derived_name(grid: Grid, command: Command) -> str:
    """Readable, the same for a repeated command, and different for a different one."""
    axes = [
        axis
        for axis in grid.typed.values()
        if re.split(r"[./]", axis.key)[0] not in ("hydra", *parameters(RunSettings))
    ]
    axes.sort(key=lambda axis: ((*GROUPS, axis.key).index(axis.key), axis.key))
    words = [axis.text.removeprefix(f"{axis.key}=") if axis.key in GROUPS else axis.text for axis in axes]
    words += filter(None, [command.config_name, "sweep" if command.multirun else None])
    if all(re.fullmatch(r"[\w-]+", word) for word in words) and len("-".join(words)) <= LONGEST_DERIVED_NAME:
        return "-".join(words) or "default"
    short = (re.sub(r"^\w+\.([^=]+=)(?:.*/)?", r"\1", word) for word in words)
    readable = re.sub(r"[^A-Za-z0-9_.]+", "-", "-".join(short))[:LONGEST_DERIVED_NAME].strip("-.")
    return f"{readable}-{provenance.digest(words)[:6]}"
