"""Logs a results folder: a run for each cell, a summary run, and a view, all linked to each other."""

from pathlib import Path

from pipeline.core.console import say, warn
from pipeline.core.wording import counted
from pipeline.report.folder import reports_in
from pipeline.results.cells import Cell, CellResult, cell_folder
from pipeline.results.folder import REPORT_FOLDER, RESULTS_FILE, SUMMARY_FIGURE, Results
from pipeline.results.manifest import Manifest
from pipeline.results.mlflow_link import LINK_FILE, MlflowLink, write_link
from pipeline.tracking import location
from pipeline.tracking.contents import (
    COLOUR_TAG,
    DESCRIPTION_TAG,
    NAME_TAG,
    cell_contents,
    scores_of,
    summary_contents,
    summary_files,
    summary_key,
)
from pipeline.tracking.descriptions import cell_paragraphs, description, summary_paragraphs
from pipeline.tracking.outline import Outline
from pipeline.tracking.runs import LoggedRun, Runs
from pipeline.tracking.view import VIEW_TAG, charts_are_whole, view_json

SUMMARY_LINKS = {"Report": f"{REPORT_FOLDER}/index.html", "Figure": SUMMARY_FIGURE, "Table": RESULTS_FILE}
# The UI reads its view and its mode only from a fresh link, unless it is told to keep them.
HINT = (
    '  To keep this view after Back or a reload, press "Override saved view", and "Model training" on a run.'
)


class Mirror:
    """The MLflow side of one results folder. Its methods raise whatever MLflow does: see `Tracker`."""

    def __init__(self, folder: Path, experiment: str) -> None:
        self.runs = Runs(folder, experiment)
        self._folder = folder
        self._address = location.ui_address()
        self._pages = location.Pages(self.runs.experiment.experiment_id, location.folder_key(folder))
        self._outline: Outline | None = None
        self._summary: LoggedRun | None = None
        self._summary_key = ""
        self._paragraphs: dict[str, list[str]] = {}  # of the cells that this command logged
        self._has_view = False
        if self._address:  # now, for the report that follows
            write_link(folder, self._link(self._pages.view))
        else:
            (folder / LINK_FILE).unlink(missing_ok=True)

    def log_cell(self, result: CellResult, manifest: Manifest) -> None:
        outline = self._outline_of(manifest)
        if len(outline.cells) > 1:
            self._open_summary(outline)
        cell_id, folder = result.cell.id, cell_folder(self._folder, result.cell.id)
        self._paragraphs[cell_id] = cell_paragraphs(result, folder)
        labels = self._cell_labels(outline.cells.get(cell_id, result.cell), outline)
        self.runs.log(cell_contents(result, folder, labels, current=cell_id in outline.cells))

    def finish(self, results: Results) -> None:
        outline, current = self._outline_of(results.manifest), set()
        if len(outline.cells) > 1 or reports_in(self._folder):
            summary = self._open_summary(outline)
            labels, files = self._summary_labels(outline), summary_files(self._folder)
            self.runs.update(summary, summary_contents(results.manifest, self._summary_key, labels, files))
            self.runs.relabel(summary, labels)
            current.add(summary.run_id)
        for cell in results.manifest.cells:
            if run := self.runs.find(cell.id, scores_of(results.rows.get(cell.id, ()))):
                self.runs.relabel(run, self._cell_labels(cell, outline))
                current.add(run.run_id)
        self.runs.supersede_all_but(current)
        self._save_view(view_json(results, outline))
        if self.runs.restored:
            say(f"Restored {counted(self.runs.restored, 'run')} that had been deleted in MLflow.")
        if not self.runs.takes_files:
            warn(
                f"The MLflow experiment {self.runs.experiment.name} takes files only through the server that "
                "made it, so these runs have scores but no files. To add them, set MLFLOW_TRACKING_URI to "
                f"that server ({location.LOCAL_UI} for `mlflow ui`) and run `python -m pipeline sync`."
            )

    def show_links(self) -> None:
        if not self._address:
            say(f"MLflow: logged to the experiment {self.runs.experiment.name} at {location.public_uri()}.")
            return
        link = self._link(self._pages.view if self._has_view else self._pages.all_runs)
        first = f"run `{link.command}` in this folder, then open " if link.command else ""
        say(f"MLflow: {first}{link.address}")
        if self._summary and self._outline:
            if not charts_are_whole(self._outline):
                figure = self._pages.run(self._summary.run_id, SUMMARY_FIGURE)
                say(f"  Charts: {self._address}{figure}", "dim")
            elif self._has_view and len(self._outline.cells) > 1:
                say(f"  Charts: {link.address}&compareRunsMode=CHART", "dim")
            say(f"  Summary: {self._address}{self._pages.run(self._summary.run_id)}", "dim")
        if self._has_view:
            say(HINT, "dim")

    def _link(self, page: str) -> MlflowLink:
        return MlflowLink(f"{self._address}{page}", "" if location.is_server() else location.ui_command())

    def _outline_of(self, manifest: Manifest) -> Outline:
        if not self._outline or self._outline.manifest is not manifest:
            self._outline = Outline(self._folder.name, manifest)
        return self._outline

    def _open_summary(self, outline: Outline) -> LoggedRun:
        """Return the summary run. It is logged before the cells, so that they can link to it."""
        if self._summary is None:
            self._summary_key = key = summary_key(outline.manifest)
            labels = self._summary_labels(outline)
            self._summary = self.runs.log(summary_contents(outline.manifest, key, labels, {}))
        return self._summary

    def _cell_labels(self, cell: Cell, outline: Outline) -> dict[str, str]:
        labels = {NAME_TAG: outline.run_name(cell), COLOUR_TAG: outline.colour(cell)}
        if cell.id in self._paragraphs:
            links = {"Summary and report": self._pages.run(self._summary.run_id)} if self._summary else {}
            labels[DESCRIPTION_TAG] = self._description(links, self._paragraphs[cell.id])
        return labels

    def _summary_labels(self, outline: Outline) -> dict[str, str]:
        links = {
            text: self._pages.run(self._summary.run_id, file)
            for text, file in SUMMARY_LINKS.items()
            if self._summary and (self._folder / file).exists()
        }
        text = self._description(links, summary_paragraphs(self._folder, outline))
        return {NAME_TAG: outline.summary_name, DESCRIPTION_TAG: text}

    def _description(self, links: dict[str, str], paragraphs: list[str]) -> str:
        return description(links | {"All runs": self._pages.view} if self._address else {}, paragraphs)

    def _save_view(self, view: str) -> None:
        try:
            self.runs.set_experiment_tag(VIEW_TAG + self._pages.view_key, view)
            self._has_view = True
        except Exception as error:  # a server may let a user add runs but not edit the experiment
            cause = location.cause_of(error)
            warn(f"MLflow refused the view of these runs ({cause}), so the link opens all runs.")
