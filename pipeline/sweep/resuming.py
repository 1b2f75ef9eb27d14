"""What a results folder already holds of a command's cells, and getting it ready for the rest."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from pipeline.core.errors import InputError
from pipeline.report.folder import remove_reports_built_from
from pipeline.results import cells
from pipeline.results.cells import Cell, CellResult
from pipeline.results.files import as_text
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
    # Reports name the best latents of each setting's first run. A planted encoder's other runs add nothing.
    firsts = {as_text([cell.setting(), cell.step]): cell.id for cell in reversed(wanted)}
    shown = set(firsts.values())
    for cell in trainings_first(wanted):
        planned, result = (
            planner.cells[cell.id],
            cells.read_result(path := cells.cell_folder(folder, cell.id)),
        )
        best_latents = figures or cell.id in shown or not planned.planted
        is_enough = result and figures <= result.figures and best_latents <= result.best_latents
        if result and is_enough and not forced and _is_current(path, result):
            stored.append(result)
        else:
            job = Job(cell, place, cache, scores, planned.inputs, planned.environment, figures, best_latents)
            jobs.append(
                replace(job, figures=figures or result.figures, replaces=result.started) if result else job
            )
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
