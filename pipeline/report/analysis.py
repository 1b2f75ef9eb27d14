"""Everything that a report says, worked out once for all its formats."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from pipeline.core import InputError
from pipeline.report import selection
from pipeline.report.comparison import Comparison, compare
from pipeline.report.entries import FILE, NAME, Entry, gather, with_focus
from pipeline.report.keys import (
    SCORE,
    Names,
    all_keys,
    distinguishing,
    grouped,
    is_metric_option,
    model_key,
    qualifying,
)
from pipeline.report.options import ReportOptions
from pipeline.store.cells import CellResult, read_result
from pipeline.store.manifest import Declaration
from pipeline.store.results import Results

FIT_ACROSS = 4  # entries with intervals, on a page
MOST_SCORES_ACROSS = 10


@dataclass(frozen=True)
class Analysis:
    results: Sequence[Results]
    options: ReportOptions
    cells: dict[str, CellResult]  # by id; a results folder may have been copied without them
    stored: list[Entry]
    entries: list[Entry]  # those in the table
    rows: list[str]
    columns: list[str]
    qualifiers: list[str]  # metric options that go in a score's heading, as in "DCI-D (predictor=lasso)"
    names: Names
    comparison: Comparison
    published: dict[Entry, float]
    ranked_by: Entry | None

    @property
    def keys(self) -> list[str]:
        """The config keys that place an entry in the table."""
        return [key for key in (*self.rows, *self.columns, *self.qualifiers) if key != SCORE]

    @cached_property
    def seeds(self) -> int | None:
        """The number of seeds behind every entry that has a value, if it is the same for all."""
        counts = {entry.count for entry in self.entries} - {0}
        return counts.pop() if len(counts) == 1 else None

    @property
    def declarations(self) -> dict[str, Declaration]:
        declared = {name: own for results in self.results for name, own in results.manifest.metrics.items()}
        return {entry.metric: declared[entry.metric] for entry in self.entries}


def analyse(results: Sequence[Results], options: ReportOptions) -> Analysis:
    placed = [*(options.rows or ()), *(options.columns or ())]
    folders = {cell.id: own.cell_folder(cell) for own in results for cell in own.manifest.cells}
    cells = {cell_id: result for cell_id, folder in folders.items() if (result := read_result(folder))}
    stored = list(with_focus(gather(results, apart=placed), cells))
    entries = selection.chosen(stored, options.scores)
    selection.check_keys([*placed, *(options.compare or ())], {SCORE, NAME, *all_keys(stored)})
    if not options.allow_missing:
        selection.check_complete(results, entries + selection.chosen(stored, options.scatter or ()))
    if not entries:
        raise InputError("There are no cells to report.")
    entries, ranked_by = selection.ranked(entries)
    given = [key for key in placed if key != SCORE]
    free = distinguishing(entries, given)
    if not given and all(map(is_metric_option, free)):  # a lone row still says what it is
        free.insert(0, model_key(entries[0]))
    qualifiers = qualifying(entries, free)
    rows, columns = _arranged(entries, [key for key in free if key not in qualifiers], options)
    keys = [*given, *free]
    return Analysis(
        results,
        options,
        cells,
        stored,
        entries,
        rows,
        columns,
        qualifiers,
        Names(entries, keys),
        compare(entries, keys, options.compare),
        selection.published_values(entries, options),
        ranked_by,
    )


def _arranged(
    entries: Sequence[Entry], free: list[str], options: ReportOptions
) -> tuple[list[str], list[str]]:
    """Keys that the user did not place go to the side that was left open, so nothing is ever pooled."""
    rows, columns = options.rows, options.columns
    if rows is None and columns is None:
        scores, conditions = len({entry.score for entry in entries}), len(grouped(entries, free))
        fits_turned = conditions <= FIT_ACROSS < scores and FILE not in free  # a ranking reads downwards
        tall = fits_turned or scores > max(MOST_SCORES_ACROSS, conditions)
        return ([SCORE], free) if tall else (free, [SCORE])
    score = [] if SCORE in (*(rows or ()), *(columns or ())) else [SCORE]
    if columns is None:
        return list(rows or ()), [*score, *free]
    if rows is None:
        return [*free, *score], columns
    return [*rows, *free], [*score, *columns]
