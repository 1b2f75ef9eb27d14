"""Compiled counting of sparse columns."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.estimators.compiling import kernel, routine


@kernel
def move_rows(
    starts: Array,
    rows: Array,
    codes: Array,
    classes: Array,
    gains: Array,
    table: Array,
    margin: Array,
    sums: Array,
) -> None:
    """Adds to `sums` each column's mutual information with each factor, times the number of rows.

    `table` (bins, classes) and its `margin` start and end with every row in bin 0, where there is no
    information. Each stored row is moved to its own bin, which changes the sums of c ln c by `gains[c]`,
    that is (c + 1) ln (c + 1) - c ln c. So the cost follows the stored values and not the table's size.
    """
    first = table[0]
    for column in range(len(starts) - 1):
        own = sums[column]
        for stored in range(starts[column], starts[column + 1]):
            code = codes[stored]
            if code:
                margin[0] -= 1
                of_margin = gains[margin[code]] - gains[margin[0]]
                margin[code] += 1
                line, labels = table[code], classes[rows[stored]]
                for factor in range(len(labels)):
                    label = labels[factor]
                    first[label] -= 1
                    own[factor] += gains[line[label]] - gains[first[label]] - of_margin
                    line[label] += 1
        for stored in range(starts[column], starts[column + 1]):
            code = codes[stored]
            if code:
                margin[0] += 1
                margin[code] = 0
                line, labels = table[code], classes[rows[stored]]
                for factor in range(len(labels)):
                    first[labels[factor]] += 1
                    line[labels[factor]] = 0


@kernel
def sum_log_counts(
    starts: Array,
    rows: Array,
    codes: Array,
    labels: Array,
    parts: Array,
    firsts: Array,
    totals: Array,
    curves: Array,
    curve_ends: Array,
    log_counts: Array,
    table: Array,
    sums: Array,
    chance: Array,
    occupied: Array,
) -> None:
    """Fills `sums`, `chance` and `occupied` for each column, as `Targets` does for dense columns.

    `table` (bins, classes, folds + 1) has the count of each fold and then that of all rows. It starts and
    ends with the `totals` in bin 0. The stored rows are moved to their own bins, and each cell that they
    reach is summed and emptied, so the cost follows the stored values and not the table's size.
    """
    folds = table.shape[2] - 1
    for column in range(len(starts) - 1):
        for stored in range(starts[column], starts[column + 1]):
            code, row = codes[stored], rows[stored]
            if code:
                part = parts[row]
                for label in labels[row]:
                    table[0, label, folds] -= 1
                    table[code, label, folds] += 1
                    if part < folds:
                        table[0, label, part] -= 1
                        table[code, label, part] += 1
        _add_bin(table[0, 0, folds], curves, curve_ends, chance[column], occupied[column:])
        for target in range(len(firsts) - 1):
            for label in range(firsts[target], firsts[target + 1]):
                _add_cell(table[0, label], log_counts, sums[column, target])
                for part in range(folds + 1):
                    table[0, label, part] = totals[label, part]
        for stored in range(starts[column], starts[column + 1]):
            code, row = codes[stored], rows[stored]
            if code:
                size = table[code, 0, folds]
                _add_bin(size, curves, curve_ends, chance[column], occupied[column:])
                for target in range(len(firsts) - 1):
                    cell = table[code, labels[row, target]]
                    if cell[folds]:
                        if size != 1:  # a row alone in its bin adds the same to every target
                            _add_cell(cell, log_counts, sums[column, target])
                        for part in range(folds + 1):
                            cell[part] = 0


@routine
def _add_cell(counts: Array, log_counts: Array, sums: Array) -> None:
    folds = len(counts) - 1
    whole = counts[folds]
    log = log_counts[whole]
    sums[0] += whole * log
    for fold in range(folds):
        train = np.uint32(whole - counts[fold])
        sums[1 + fold] += train * log_counts[train]
        sums[1 + folds + fold] += counts[fold] * log


@routine
def _add_bin(size: int, curves: Array, curve_ends: Array, chance: Array, occupied: Array) -> None:
    occupied[0] += size > 0
    if size > 1:
        for target in range(len(chance)):
            chance[target] += size * curves[min(curve_ends[target] + size, curve_ends[target + 1] - 1)]
