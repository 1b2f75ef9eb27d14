"""What an MLflow run holds, for a cell and for a sweep's summary."""

import math
import re
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from pipeline.report.folder import reports_in
from pipeline.results.cells import CURVES_FILE, CellResult, read_table
from pipeline.results.files import as_text
from pipeline.results.folder import RESULTS_FILE, SUMMARY_FIGURE
from pipeline.results.manifest import MANIFEST_FILE, Manifest
from pipeline.scoring.report import ScoreRow
from pipeline.tracking.descriptions import LONGEST_VALUE
from pipeline.tracking.location import short_hash
from pipeline.tracking.outline import cell_parameters

Scores = Mapping[str, float | None]  # by MLflow key; None for one that has no value

# A run's labels follow from the rest of its sweep, and users can edit them in the UI.
NAME_TAG, COLOUR_TAG, DESCRIPTION_TAG = "mlflow.runName", "mlflow.runColor", "mlflow.note.content"
LABEL_TAGS = (NAME_TAG, COLOUR_TAG, DESCRIPTION_TAG)
CELL_TAG = "cell"
SUMMARY_KEYS_TAG = "pipeline.state"  # the keys by which a summary is found, joined by colons
LONGEST_KEY = 240
LEVELS = ("chance", "ideal", "low", "high")
CURVE_PREFIX = "train/"


@dataclass(frozen=True)
class RunContents:
    key: str  # a results folder has one current run for each key
    labels: dict[str, str]  # by tag
    tags: dict[str, str]
    files: dict[Path, str | None] = field(default_factory=dict)  # a file or folder, to its subfolder there
    inputs: dict[str, str] = field(default_factory=dict)  # path to SHA-256
    parameters: dict[str, str] = field(default_factory=dict)
    scores: Scores = field(default_factory=dict)
    # Returns (key, step, value). It is a function so that a run that is already logged costs no reading.
    curves: Callable[[], list[tuple[str, int, float]]] = list
    current: bool = True
    status: str = "FINISHED"
    started: float = field(default_factory=time.time)
    seconds: float = 0.0


def mlflow_key(name: str) -> str:
    """Return the name as a key that MLflow accepts on every platform. Different names give different keys."""
    key = "/".join(part for part in re.sub(r"[^\w./ -]", "_", name).split("/") if part.strip(".")).lstrip(".")
    return name if key and name == key[:LONGEST_KEY] else f"{key[: LONGEST_KEY - 7]}_{short_hash(name)[:6]}"


def scores_of(rows: Iterable[ScoreRow]) -> Scores:
    """Return each score, and its levels under keys such as `mig.chance`."""
    scores: dict[str, float | None] = {}
    for row in rows:
        scores[mlflow_key(row.score)] = row.value
        scores |= {mlflow_key(f"{row.score}.{level}"): getattr(row, level) for level in LEVELS}
    return scores


def cell_contents(result: CellResult, folder: Path, labels: dict[str, str], *, current: bool) -> RunContents:
    """Return the run of the cell that is stored in `folder`."""
    facts = {f"world.{name}": value for name, value in result.facts.items()}
    tags = {row.score: row.label for row in result.rows}
    tags |= {f"{row.status}.{row.score}": row.reason for row in result.rows}
    tags |= {
        CELL_TAG: result.cell.id,
        # One tag for all versions, since each tag adds to the cost of every run.
        "versions": ", ".join(f"{name} {version}" for name, version in result.versions.items()),
        "warnings": "\n".join(note for note in result.notes if note.level == "warning") or None,
        "notes": "\n".join(note for note in result.notes if note.level == "info") or None,
    }
    return RunContents(
        key=result.cell.id,
        labels=labels,
        tags=_as_texts(tags),
        files={folder: None} if folder.exists() else {},
        inputs=result.inputs,
        parameters=_as_texts(cell_parameters(result.cell) | facts),
        scores=scores_of(result.rows),
        curves=partial(read_curves, folder),
        current=current,
        status="FAILED" if result.failed else "FINISHED",
        started=result.started,
        seconds=result.seconds,
    )


def summary_key(manifest: Manifest) -> str:
    """Return a key of the cells. Other cells get another summary, so no summary holds an outdated figure."""
    return "summary-" + short_hash([cell.id for cell in manifest.cells])


def summary_contents(
    manifest: Manifest, key: str, labels: dict[str, str], files: dict[Path, str | None]
) -> RunContents:
    """Return the summary run. `key` is the one that it was opened with, which a search has since outgrown."""
    keys = ":".join(dict.fromkeys([key, summary_key(manifest)]))
    tags = {"summary": "true", "command": manifest.command, SUMMARY_KEYS_TAG: keys}
    return RunContents(key, labels, _as_texts(tags), files, manifest.inputs)


def summary_files(folder: Path) -> dict[Path, str | None]:
    """Return a results folder's table, manifest, figure and reports, each with its subfolder in the run."""
    paths = [folder / name for name in (RESULTS_FILE, MANIFEST_FILE, SUMMARY_FIGURE)]
    paths += [path for report in reports_in(folder) for path in sorted(report.rglob("[!.]*"))]
    return {
        path: None if path.parent == folder else path.parent.relative_to(folder).as_posix()
        for path in paths
        if path.is_file()
    }


def read_curves(folder: Path) -> list[tuple[str, int, float]]:
    """Return a cell's losses as (key, step, value). MLflow would store an infinite one as 1.8e308."""
    table = read_table(folder, Path(CURVES_FILE).stem)
    if table is None:
        return []
    keys = [mlflow_key(CURVE_PREFIX + term) for term in table.columns]
    return [
        (key, int(step), value)
        for step, values in zip(table.rows, table.values.tolist(), strict=True)
        for key, value in zip(keys, values, strict=True)
        if math.isfinite(value)
    ]


def _as_texts(values: Mapping[str, object]) -> dict[str, str]:
    return {
        mlflow_key(key): as_text(value)[:LONGEST_VALUE] for key, value in values.items() if value is not None
    }
