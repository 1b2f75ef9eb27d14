"""What an MLflow run holds, for a cell and for a sweep's summary."""

import time
from dataclasses import asdict, dataclass, field
from pathlib import Path

from pipeline.app.provenance import digest
from pipeline.evaluation.report import Calibration
from pipeline.store.cells import RESULT_FILE, Cell, CellResult
from pipeline.store.files import as_text
from pipeline.store.manifest import MANIFEST_FILE
from pipeline.store.results import REPORT_FOLDER, RESULTS_FILE, SUMMARY_FIGURE, Results

LONGEST_VALUE = 5000  # MLflow cuts longer ones with a warning; the artifacts keep them whole
LONGEST_RUN_NAME = 200
FILE_KEYS = ("world.path", "world.peers")


@dataclass(frozen=True)
class Entry:
    key: str  # a results folder has one run per key
    title: str
    artifacts: dict[Path, str | None]  # a file, or a folder's contents, to its subfolder in the run
    parameters: dict[str, str] = field(default_factory=dict)
    scores: dict[str, float] = field(default_factory=dict)
    tags: dict[str, str] = field(default_factory=dict)
    status: str = "FINISHED"
    started: float = field(default_factory=time.time)
    seconds: float = 0.0
    scores_digest: str = ""  # MLflow cannot correct a score, so a change here replaces the run
    files_digest: str = ""  # a change here logs the artifacts again

    def times_ms(self) -> tuple[int, int]:
        return round(1000 * self.started), round(1000 * (self.started + self.seconds))


def cell_entry(result: CellResult, folder: Path) -> Entry:
    cell = result.cell
    settings = cell.settings() | {f"world.{name}": value for name, value in result.facts.items()}
    # One tag for all versions: every tag costs MLflow about as much as a cell's own bookkeeping.
    versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    tags = {"cell": cell.id, "versions": versions}
    scores: dict[str, float] = {}
    for row in result.rows:
        levels = {f"{row.score}.{level}": getattr(row, level) for level in vars(Calibration())}
        scores |= {key: value for key, value in {row.score: row.value, **levels}.items() if value is not None}
        if row.label:
            tags[row.score] = row.label
        if row.reason:
            tags[f"{row.status}.{row.score}"] = row.reason[:LONGEST_VALUE]
    files = sorted(folder.iterdir()) if (folder / RESULT_FILE).exists() else []
    return Entry(
        key=cell.id,
        title=_title(cell)[:LONGEST_RUN_NAME],
        artifacts={folder: None} if files else {},
        parameters={
            key: as_text(value)[:LONGEST_VALUE] for key, value in settings.items() if value is not None
        },
        scores=scores,
        tags=tags,
        status="FAILED" if result.failed else "FINISHED",
        started=result.started,
        seconds=result.seconds,
        scores_digest=digest([asdict(row) for row in result.rows])[:16],
        files_digest=digest([file.name for file in files])[:16],
    )


def summary_entry(results: Results, report_folder: Path | None = None) -> Entry:
    names = (RESULTS_FILE, MANIFEST_FILE, SUMMARY_FIGURE)
    paths = [*(results.folder / name for name in names), report_folder or results.folder / REPORT_FOLDER]
    paths = [path for path in paths if path.exists()]
    files = [file for path in paths for file in (sorted(path.rglob("*")) if path.is_dir() else [path])]
    return Entry(
        key="summary-" + digest([cell.id for cell in results.manifest.cells])[:16],
        title=f"{results.name} (summary)"[:LONGEST_RUN_NAME],
        artifacts={path: path.name if path.is_dir() else None for path in paths},
        tags={"summary": "true", "command": results.manifest.command[:LONGEST_VALUE]},
        files_digest=digest([(str(file), file.stat().st_mtime_ns) for file in files])[:16],
    )


def _title(cell: Cell) -> str:
    """MLflow's table hides parameters and cuts names short, so what sets a run apart comes first."""
    path = cell.config["world"].get("path")
    axes = {key.rpartition(".")[2]: value for key, value in cell.axes.items() if key not in FILE_KEYS}
    words = [*(f"{key}={as_text(value)}" for key, value in axes.items()), cell.encoder]
    words.append(f"seed={cell.config['seed']}")
    words += [] if cell.config["protocol"] == "default" else [cell.config["protocol"]]
    return " ".join([Path(path).name, *words] if isinstance(path, str) else [*words, cell.world])
