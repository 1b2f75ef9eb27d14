"""A cell, and its folder: outputs/NAME/cells/ID/ appears whole or not at all."""

import json
import math
import os
import shutil
import socket
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import InputError, Note, Table
from pipeline.results import old_formats
from pipeline.results.files import as_text, csv_text, digest, read_csv, temporary_beside
from pipeline.scoring.report import ScoreRow

FORMAT_VERSION = 3
CELLS_FOLDER = "cells"
RESULT_FILE = "result.json"
CURVES_FILE = "curves.csv"
TRACEBACK_FILE = "traceback.txt"

Scalar = str | int | float | bool | None


@dataclass(frozen=True)
class Cell:
    """One world, encoder, seed and metric list, with their options.

    Attributes:
        id: a few readable words, and a hash of all that decides its scores.
        world, encoder: their names in the config.
        config: `world`, `encoder` and `metric` with every option, `seed`, `samples`, `protocol`, `shuffle`,
            `calibrate`, and in a study the fields of the `run`.
        axes: its values of the other keys that vary in its table.
        roles: the dotted key that has each role; see `roles_of`.
        pooled: the keys that only describe its run, such as an id, and make no other setting.
        templates: for the options that are made from the seed or the step, text such as "runs/${seed}".
        variables: the environment variables that it sets or reads, each with a hash of the value.
    """

    id: str
    world: str
    encoder: str
    config: dict[str, Any]
    axes: dict[str, Any] = field(default_factory=dict)
    roles: dict[str, str] = field(default_factory=dict)
    pooled: list[str] = field(default_factory=list)
    templates: dict[str, str] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)

    def settings(self) -> dict[str, Any]:
        """Return the whole config by dotted key. `world`, `encoder` and `metric` hold names."""
        names = {"world": self.world, "encoder": self.encoder, "metric": ",".join(self.config["metric"])}
        return names | dotted(self.config)

    def setting(self) -> dict[str, Scalar]:
        """Return the keys and values that all replicates and steps of this cell's setting share."""
        varying = [self.roles.get(role) for role in ("replicate", "step", "peers")]
        left_out = {"seed", "calibrate", "metric", *varying, *self.pooled}
        shared = {
            key: value if isinstance(value, Scalar) else as_text(value)
            for key, value in (self.settings() | self.templates).items()
            if key not in left_out
        }
        if "model" in self.roles:  # so that models and single files can share a column
            shared[self.roles["run"]] = self.role("model")
        return shared

    @property
    def replicate(self) -> Any:
        """What tells its training from the others of its setting: a seed, or the path of a file."""
        return self.settings().get(self.roles.get("replicate", "seed"))

    @property
    def step(self) -> Any:
        """The step of training that it scores, or None."""
        return self.role("step")

    def role(self, name: str) -> Any:
        """Return the value of the key that has this role, or None if no key has it."""
        return self.settings().get(self.roles[name]) if name in self.roles else None

    def __str__(self) -> str:
        """The overrides that pick this cell out of its sweep."""
        keys: dict[str, Any] = {"world": self.world, "encoder": self.encoder}
        if self.config["protocol"] != "default":
            keys["protocol"] = self.config["protocol"]
        keys |= {key: value for key, value in self.axes.items() if key != self.roles.get("peers")}
        keys["seed"] = self.config["seed"]
        return " ".join(f"{key}={as_text(value)}" for key, value in keys.items())


def roles_of(config: Mapping[str, Any], declared: Mapping[str, str]) -> dict[str, str]:
    """Return the dotted key that has each role in a cell, given those that its world and encoder declare.

    `run` names a file, `model` the model of which that file is one training, and `peers` other trainings.
    `code` picks one of a file's embeddings. Reports pool over the `replicate`, and draw along the `step`.
    """
    settings, roles = dotted(config), {"replicate": "seed", **declared}
    if "run" not in roles or settings.get(roles.get("model", "")) is None:
        roles.pop("model", None)
    else:
        roles["replicate"] = roles["run"]
    of_study = {"replicate": "run.seed", "step": "run.step"}
    return roles | {role: key for role, key in of_study.items() if key in settings}


def dotted(config: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Return a cell's config as {"world.rho": 0.5, "metric.mig.bins": 24, "seed": 0}.

    The classes of the world, the encoder and the metrics are left out, since their names stand for them.
    """
    depth = prefix.count(".") - prefix.startswith("metric.")  # 1 among the options of one of those
    flat: dict[str, Any] = {}
    for key, value in config.items():
        if isinstance(value, dict) and (depth < 1 or (value and all(map(str.isidentifier, value)))):
            flat |= dotted(value, f"{prefix}{key}.")
        elif key != "_target_" or depth > 1:
            flat[prefix + key] = value
    return flat


@dataclass(frozen=True)
class CellResult:
    """What result.json holds."""

    cell: Cell
    rows: list[ScoreRow]
    versions: dict[str, str]  # of the packages that computed it
    started: float  # seconds since the epoch
    seconds: float
    per_factor: dict[str, dict[str, float]] = field(default_factory=dict)  # score, then factor
    focus: str | None = None  # a factor whose own scores are shown beside the means
    facts: dict[str, float] = field(default_factory=dict)  # such as the rows scored
    notes: list[Note] = field(default_factory=list)
    figures: bool = False
    fingerprint: str = ""  # a hash of the latents and factors that were scored; empty if unknown
    files: dict[str, int] = field(default_factory=dict)  # the size of each other file in its folder
    inputs: dict[str, str] = field(default_factory=dict)  # its data and weights: path to SHA-256
    dependencies: dict[str, dict[str, str]] = field(default_factory=dict)  # the files and packages it used
    parts: dict[str, list[float | None]] = field(default_factory=dict)  # see `Report.parts`
    rows_key: str = ""  # equal for cells whose `parts` are of the same rows

    @property
    def failed(self) -> bool:
        return any(row.status == "failed" for row in self.rows)


def cell_folder(results_folder: Path, cell_id: str) -> Path:
    return results_folder / CELLS_FOLDER / cell_id


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a temporary folder, which takes the place of `folder` once it is filled."""
    marked = folder.with_name(f"{folder.name}.{_this_machine()}.{os.getpid()}")
    staging, old = temporary_beside(marked), temporary_beside(marked)
    staging.mkdir(parents=True)
    try:
        yield staging
        if folder.exists():
            folder.rename(old)
        staging.rename(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def clear_unfinished(results_folder: Path) -> set[str]:
    """Remove what dead processes of this machine left half written, and return the ids of those cells."""
    cleared = set()
    for folder in results_folder.glob(f"{CELLS_FOLDER}/.*.{_this_machine()}.*.*.tmp"):
        _, cell_id, _, process, *_ = folder.name.split(".")
        if not is_alive(int(process)):
            shutil.rmtree(folder, ignore_errors=True)
            cleared.add(cell_id)
    return cleared


def is_alive(process_id: int) -> bool:
    import psutil

    with suppress(psutil.NoSuchProcess):
        return psutil.Process(process_id).status() != psutil.STATUS_ZOMBIE
    return False


def _this_machine() -> str:
    return digest(socket.gethostname())[:8]


def is_whole(folder: Path, result: CellResult) -> bool:
    """Return whether the files that were stored with a result are all there, at their full size."""
    return result.files.items() <= file_sizes(folder).items()


def file_sizes(folder: Path) -> dict[str, int]:
    return {file.name: file.stat().st_size for file in sorted(folder.iterdir())}


def write_result(folder: Path, result: CellResult) -> None:
    stored = {"format_version": FORMAT_VERSION, **asdict(result)}
    stored["notes"] = [note.as_dict() for note in result.notes]
    (folder / RESULT_FILE).write_text(json.dumps(stored, indent=1), encoding="utf-8")


def read_result(folder: Path) -> CellResult | None:
    """Return the result in a cell's folder, or None if it is missing or damaged."""
    try:
        stored = json.loads((folder / RESULT_FILE).read_bytes())
        if stored.pop("format_version", None) is None:
            stored = old_formats.upgraded_result(stored)
        stored["cell"] = Cell(**stored["cell"])
        stored["rows"] = [ScoreRow(**row) for row in stored["rows"]]
        stored["notes"] = [Note(**note) for note in stored["notes"]]
        return CellResult(**stored)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None


def write_artifact(folder: Path, stem: str, artifact: Table | str | bytes) -> None:
    """Write a table as CSV, text as Markdown, or bytes as PNG."""
    if isinstance(artifact, bytes):
        (folder / f"{stem}.png").write_bytes(artifact)
        return
    if isinstance(artifact, str):
        (folder / f"{stem}.md").write_text(artifact, encoding="utf-8")
        return
    lines = zip(artifact.rows, np.asarray(artifact.values).tolist(), strict=True)
    body = ([name, *(None if math.isnan(value) else value for value in values)] for name, values in lines)
    text = csv_text([[artifact.row_title, *artifact.columns], *body])
    (folder / f"{stem}.csv").write_text(text, encoding="utf-8", newline="")


def write_curves(folder: Path, curves: Mapping[str, Mapping[int, float]]) -> None:
    """Write a row for each step of training and a column for each loss term."""
    steps = sorted({step for curve in curves.values() for step in curve})
    lines = ([step, *(curve.get(step) for curve in curves.values())] for step in steps)
    (folder / CURVES_FILE).write_text(csv_text([["step", *curves], *lines]), encoding="utf-8", newline="")


def read_table(folder: Path, stem: str) -> Table | None:
    """A stored matrix with its row and column names, or None if the cell has no such artifact."""
    path = folder / f"{stem}.csv"
    if not path.exists():
        return None
    try:
        (row_title, *columns), *lines = read_csv(path)
        values = np.array([[float(value or "nan") for value in line[1:]] for line in lines])
        if values.shape != (len(lines), len(columns)):
            raise ValueError("a row is missing or cut short")
    except ValueError as error:
        raise InputError(f"{path} is damaged. Repeat the command that made it, which repairs it.") from error
    return Table(values, [line[0] for line in lines], columns, row_title=row_title)
