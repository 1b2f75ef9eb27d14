"""Tracking that can fail without costing a result."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.app.console import say, warn
from pipeline.app.locks import exclusive
from pipeline.app.tracking.entries import Entry, cell_entry, summary_entry
from pipeline.app.tracking.location import how_to_open, shown_uri, without_credentials
from pipeline.app.tracking.runs import RunWriter
from pipeline.store.cells import CellResult, cell_folder
from pipeline.store.results import Results

LONGEST_CAUSE = 300


class Tracker:
    """Logs one results folder. After MLflow's first error it warns once and does nothing more."""

    def __init__(self, folder: Path, experiment: str, *, enabled: bool = True) -> None:
        self.folder = folder
        self.written = 0
        self.broken = False
        self._writer: RunWriter | None = None
        if enabled:
            with self._guarded():
                self._writer = RunWriter(folder.name, experiment)

    def log_cell(self, result: CellResult) -> None:
        if self._writer:
            self._write(self._writer, cell_entry(result, cell_folder(self.folder, result.cell.id)))

    def log_summary(self, results: Results, report_folder: Path | None = None) -> None:
        if self._writer:
            self._write(self._writer, summary_entry(results, report_folder))

    def show_link(self) -> None:
        if self._writer:
            say(f"MLflow: {how_to_open(self._writer.experiment_id)}")

    def _write(self, writer: RunWriter, entry: Entry) -> None:
        with self._guarded():
            self.written += writer.write(entry)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # from MLflow, SQLAlchemy, requests or an artifact store's client
            self._writer, self.broken = None, True
            warn(
                f"MLflow at {shown_uri()} cannot be written to ({_cause(error)}). "
                f"Results still go to {self.folder}; `python -m pipeline sync` logs them later."
            )


def _cause(error: BaseException) -> str:
    """The system's own error if there is one, such as "Connection refused", which MLflow's buries in URLs."""
    inner: BaseException | None = error
    while inner:
        error = inner if isinstance(inner, OSError | sqlite3.Error) else error
        inner = inner.__cause__ or inner.__context__
    return " ".join(without_credentials(str(error) or type(error).__name__).split())[:LONGEST_CAUSE]


def log_report(results: Results, report_folder: Path) -> None:
    with exclusive(results.folder):
        tracker = Tracker(results.folder, results.manifest.mlflow_experiment)
        tracker.log_summary(results, report_folder)
    tracker.show_link()
