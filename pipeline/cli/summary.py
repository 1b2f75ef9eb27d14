"""What the terminal says once the cells are done."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from pipeline.cli.score_tables import headline_rows, show_best_latents, show_scores, show_table
from pipeline.core import InputError, Note
from pipeline.core.console import complain, say, warn
from pipeline.core.wording import counted
from pipeline.report.one_cell import best_latents, concerning
from pipeline.report.report_options import ReportOptions
from pipeline.results.cells import TRACEBACK_FILE, Cell
from pipeline.results.folder import Results

MOST_CELLS_PER_FAILURE, MOST_MODELS = 20, 6
SHARED_OPTIONS = ("scores", "compare", "step", "pool", "select", "by")  # which the report and terminal share

Place = Callable[[Sequence[Cell]], str]  # names some of the cells; all of them need no name


def show_summary(results: Results) -> bool:
    """Print the scores, notes, skips and failures. Return False if a cell failed or nothing was scored."""
    cells = results.manifest.cells
    rows_by_cell = [results.rows.get(cell.id, []) for cell in cells]
    statuses = {row.status for rows in rows_by_cell for row in rows}
    headline = {row.score for rows in rows_by_cell for row in headline_rows(results, rows)}
    # In the metrics' order, whatever the first cell skipped, since the first score ranks the files.
    shown = list(dict.fromkeys(row.score for rows in rows_by_cell for row in rows if row.score in headline))
    notes: Iterable[Note] = ()
    place: Place | None = None
    if len(cells) == 1:
        notes = _show_one_cell(results, shown)
    elif shown:
        try:
            notes, place = _show_sweep(results, shown)
        except InputError as error:  # the scores are stored all the same
            warn(f"No table can be shown. {error}")
    for note in notes:
        (warn if note.level == "warning" else say)(note)
    for reason, names in _by_reason(results, "skipped").items():
        where = place([cell for cell in cells if cell.id in names]) if place else ""
        skipped = ", ".join(dict.fromkeys(name for of_cell in names.values() for name in of_cell))
        say(f"Skipped {skipped}{f' for {where}' * bool(where)}: {reason}.", "dim")
    _show_failures(results)
    if not statuses & {"ok", "failed"}:
        complain("Nothing could be scored: every metric was skipped.")
    return "ok" in statuses and "failed" not in statuses


def _show_one_cell(results: Results, shown: Sequence[str]) -> list[Note]:
    """Print the scores and the best latents, and return the notes that concern them."""
    (cell,) = results.manifest.cells
    result = results.result(cell)
    if shown:
        show_scores(results, cell, result)
        _count_the_rest(results, shown)
        show_best_latents({"": best_latents(results.cell_folder(cell))})
    return concerning(result.notes, shown) if result else []


def _show_sweep(results: Results, shown: list[str]) -> tuple[list[Note], Place]:
    """Print the table as the report pools it. Return its notes, and a function that names its cells."""
    from pipeline.report.analysis import analyse
    from pipeline.report.headline import headline
    from pipeline.report.legend import how_to_read
    from pipeline.report.notes import place_of, table_notes
    from pipeline.report.table import text_table

    manifest = results.manifest
    stored = {name: manifest.report[name] for name in SHARED_OPTIONS if manifest.report.get(name) is not None}
    side_by_side = len(shown) == 1 and len({cell.encoder for cell in manifest.cells}) > 1 and manifest.axes
    columns = ["score", "encoder"] if side_by_side and "select" not in stored else None
    plain = ReportOptions(columns=columns, scores=shown, allow_missing=True)
    try:
        analysis = analyse([results], replace(plain, **stored))
    except InputError as error:
        warn(f"The table leaves out the report's options. {error}")
        analysis = analyse([results], plain)
    show_table(text_table(analysis, titled=False, calibration=False))
    say(" ".join(how_to_read(analysis, calibration=False)), "dim")
    _count_the_rest(results, analysis.entries["score"])
    if len(analysis.first_runs) <= MOST_MODELS:
        show_best_latents({name: best_latents(folder) for name, folder in analysis.first_runs.items()})
    say()
    for index, sentence in enumerate(headline(analysis)):
        say(sentence, None if index else "bold")
    numbers = {cell.id: index for index, cell in enumerate(manifest.cells)}
    return table_notes(analysis), lambda cells: place_of(analysis, [numbers[cell.id] for cell in cells])


def _count_the_rest(results: Results, shown: Iterable[str]) -> None:
    scored = {
        row.score for rows in results.rows.values() for row in rows if row.status == "ok" and not row.is_slice
    }
    if hidden := scored - set(shown):
        say(f"results.csv has {counted(len(hidden), 'more score')}.", "dim")


def _by_reason(results: Results, status: str) -> dict[str, dict[str, list[str]]]:
    """Map a reason and a cell's id to the metrics concerned; or the scores, if a metric gave others."""
    reasons: dict[str, dict[str, list[str]]] = {}
    for cell in results.manifest.cells:
        rows = results.rows.get(cell.id, ())
        scored = {row.metric for row in rows if row.status == "ok"}
        for row in rows:
            declared = results.manifest.metrics[row.metric].scores.get(row.score)
            minor = row.metric in scored and not (declared and declared.headline)
            if row.status == status and not (minor and status == "skipped"):  # results.csv has those
                names = reasons.setdefault((row.reason or "").rstrip("."), {}).setdefault(cell.id, [])
                names.append(row.score if row.metric in scored else row.metric)
    return reasons


def _show_failures(results: Results) -> None:
    cells = {cell.id: cell for cell in results.manifest.cells}
    for reason, failed in _by_reason(results, "failed").items():
        lines = [
            f"  {cells[cell_id]} ({', '.join(dict.fromkeys(names))})"
            for cell_id, names in list(failed.items())[:MOST_CELLS_PER_FAILURE]
        ]
        if len(failed) > len(lines):
            lines.append(f"  ... and {len(failed) - len(lines):,} more, in results.csv")
        trace = results.cell_folder(cells[next(iter(failed))]) / TRACEBACK_FILE
        lines += [f"  Details: {trace}"] if trace.exists() else []
        complain("\n".join([f"In {counted(len(failed), 'cell')}: {reason}", *lines]))
