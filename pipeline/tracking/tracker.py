"""Tracking that can fail without costing a result."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.core.console import complain, warn
from pipeline.results.cells import CellResult
from pipeline.results.folder import Results
from pipeline.results.locks import exclusive
from pipeline.results.manifest import Manifest
from pipeline.tracking import location
from pipeline.tracking.mirror import Mirror

DAMAGE = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


class Tracker:
    """Logs one results folder: call `log_cell` for each result, then `finish`, then `show_link`.

    After MLflow's first error it says so once, sets `broken` and does nothing more. The message is a warning,
    or an error if logging is `required`, as it is for `sync`.
    """

    def __init__(
        self, folder: Path, experiment: str, *, enabled: bool = True, required: bool = False
    ) -> None:
        self.broken = False
        self._folder, self._required = folder, required
        self._mirror: Mirror | None = None
        if enabled:
            with self._guarded():
                self._mirror = Mirror(folder, experiment)

    @property
    def written(self) -> int:
        """How many runs MLflow lacked, in whole or in part."""
        return self._mirror.runs.written if self._mirror else 0

    def log_cell(self, result: CellResult, manifest: Manifest) -> None:
        """`manifest` holds the command's cells so far. A cell that it lacks is logged as superseded."""
        if self._mirror:
            with self._guarded():
                self._mirror.log_cell(result, manifest)

    def finish(self, results: Results) -> None:
        """Log the summary run, refresh the cells' labels, mark superseded runs, and save the view."""
        if self._mirror:
            with self._guarded():
                self._mirror.finish(results)

    def show_link(self) -> None:
        """Print how to open the runs, and for a sweep its charts and its summary run."""
        if self._mirror:
            self._mirror.show_links()

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # from MLflow, SQLAlchemy, requests or an artifact store's client
            self._mirror, self.broken = None, True
            if getattr(location.root_error(error), "sqlite_errorname", None) in DAMAGE:
                advice = "The file is damaged: move it away, and `python -m pipeline sync` builds a new one."
            elif self._required:
                advice = "Mend that, or point MLFLOW_TRACKING_URI at another store."
            else:
                advice = "Once that is mended, `python -m pipeline sync` logs them."
            (complain if self._required else warn)(
                f"MLflow at {location.public_uri()} cannot be written to ({location.cause_of(error)}). "
                f"The results in {self._folder} are not affected. {advice}"
            )


def log_report(results: Results) -> None:
    """Bring the summary run of these results up to date with the reports in their folder."""
    with exclusive(results.folder):
        tracker = Tracker(results.folder, results.manifest.mlflow_experiment)
        tracker.finish(results)
    tracker.show_link()
