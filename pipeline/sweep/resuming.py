"""What a results folder already holds of a command's cells, and getting it ready for the rest."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pipeline.core.errors import InputError
from pipeline.report.folder import remove_reports_built_from
from pipeline.results import cells
from pipeline.results.cells import Cell, CellResult
from pipeline.results.fits import FITS_FOLDER
from pipeline.results.folder import SUMMARY_FIGURE, Results, write_results
from pipeline.results.manifest import read_manifest, write_manifest
from pipeline.sweep import identity
from pipeline.sweep.cache import CacheUse, asked_checkpoints, trainings_first
from pipeline.sweep.job import Job
from pipeline.sweep.plan import Planner
from pipeline.sweep.settings import Plan


def stored_and_missing(
    planner: Planner, plan: Plan, folder: Path, wanted: Sequence[Cell], forced: str | None
) -> tuple[list[CellResult], list[Job]]:
    """Return the results that can be reused, and jobs for the other cells."""
    # A report shows the figures of its cells, so they are not drawn twice.
    alone = len(planner.cells) == 1 and not (plan.search or plan.report)
    figures = alone if plan.settings.figures is None else plan.settings.figures
    imports, metric_files = identity.import_path(planner.command.config_dirs), planner.checker.metric_files
    cache = CacheUse(str(FITS_FOLDER.resolve()), asked_checkpoints(wanted), imports, [*metric_files], forced)
    scores = {name: list(declared.scores) for name, declared in planner.checker.declarations.items()}
    stored, jobs, place = [], [], str(folder.resolve())
    for cell in trainings_first(wanted):
        result = cells.read_result(path := cells.cell_folder(folder, cell.id))
        if result and not forced and figures <= result.figures and _is_current(path, result):
            stored.append(result)
        else:
            planned, draws = planner.cells[cell.id], figures or bool(result and result.figures)
            replaces = result.started if result else None
            jobs.append(Job(cell, place, cache, scores, planned.inputs, planned.environment, draws, replaces))
    return stored, jobs


def _is_current(folder: Path, result: CellResult) -> bool:
    return not result.failed and cells.is_whole(folder, result) and not identity.changed(result.dependencies)


def start_folder(results: Results, *, changing: bool) -> None:
    """From here on the folder describes this command, even if it is killed."""
    with suppress(InputError):
        changing = changing or read_manifest(results.folder).cells != results.manifest.cells
    if changing:  # they would show the numbers of another table
        remove_reports_built_from(results.folder)
        (results.folder / SUMMARY_FIGURE).unlink(missing_ok=True)
    cells.clear_unfinished(results.folder)
    write_manifest(results.folder, results.manifest)
    write_results(results)


def record_dependencies(results: Results) -> None:
    """Add the code that the cells turned out to use to the manifest, so that `verify` can name a change."""
    manifest = results.manifest
    before = len(manifest.inputs) + len(manifest.versions)
    for result in filter(None, results.loaded.values()):
        manifest.inputs.update(result.dependencies.get("files", {}))
        manifest.versions.update(result.dependencies.get("packages", {}))
    if len(manifest.inputs) + len(manifest.versions) > before:
        write_manifest(results.folder, manifest)
