"""Plug-in entropy and mutual information, in nats, of columns of classes counted from 0."""

import math
from collections.abc import Callable, Iterator

import numpy as np

from pipeline.core.arrays import BLOCK_VALUES, Array, blocks
from pipeline.estimators.binning import LEAST_VALUES_TO_COMPILE

Measure = Callable[[Array], Array]  # a stack of contingency tables to a number for each

ROUNDING = 1e-12  # information below this is rounding error, and counts as none
ROWS_PER_CELL = 4  # with fewer, summing a merged table costs more than the pass that it saves
MOST_PACKED_CELLS = 2**15  # a larger table falls out of the cache
TAIL_SPREADS = 8  # counts further from their mean, in standard deviations plus 1, weigh nothing


def entropy(codes: Array) -> Array:
    """The entropy of each column."""
    return np.array([share_entropy(np.bincount(column) / len(codes)) for column in codes.T])


def share_entropy(shares: Array) -> Array:
    """The entropy of shares that add up to 1 along the last axis."""
    return 0.0 - np.vecdot(shares, np.log(np.where(shares > 0, shares, 1)))


def table_information(tables: Array) -> Array:
    """The mutual information of each contingency table in a stack."""
    tables = tables.astype(np.float64, copy=False)
    cells = tables.reshape(len(tables), -1)
    return _information(
        np.vecdot(cells, _log(cells)), np.einsum("tab->ta", tables), np.einsum("tab->tb", tables)
    )


def chance_information(tables: Array) -> Array:
    """The exact mean of `table_information` over all shuffles of the rows (Vinh, Epps & Bailey 2010).

    A cell's count is hypergeometric, so only its margins matter, and few cells differ in those.
    """
    down, across = tables.sum(axis=2), tables.sum(axis=1)
    margins = down[:, :, None], across[:, None, :], down.sum(axis=1)[:, None, None]
    sizes, numbers = zip(*(np.unique(margin, return_inverse=True) for margin in margins), strict=True)
    shape = [len(size) for size in sizes]
    numbers = tuple(number.reshape(margin.shape) for number, margin in zip(numbers, margins, strict=True))
    kinds, kind = np.unique(np.ravel_multi_index(numbers, shape), return_inverse=True)
    distinct = (size[number] for size, number in zip(sizes, np.unravel_index(kinds, shape), strict=True))
    cells = _mean_count_log_count(*distinct)[kind]
    return _information(cells.reshape(len(tables), -1).sum(axis=1), down, across)


def mutual_information(first: Array, second: Array, measure: Measure = table_information) -> Array:
    """I(a; b) for each column a of `first` (rows of the result) and b of `second` (its columns)."""
    classes = int(first.max()) + 1
    largest = max(len(first), classes * (int(second.max()) + 1))
    return np.concatenate(
        [
            np.column_stack([measure(tables) for tables in _tables(first[:, part], classes, second)])
            for part in blocks(first.shape[1], largest)
        ]
    )


def conditional_information(
    first: Array, second: Array, given: Array, measure: Measure = table_information
) -> float:
    """I(first; second | given) of three vectors."""
    shape = [int(codes.max()) + 1 for codes in (given, first, second)]
    if math.prod(shape) > BLOCK_VALUES and shape[0] > 1:  # too many classes for one stack of tables
        return sum(
            len(rows) / len(given) * conditional_information(first[rows], second[rows], 0 * rows, measure)
            for rows in groups(given)
        )
    cells = (given.astype(np.intp) * shape[1] + first) * shape[2] + second
    tables, sizes = np.bincount(cells, minlength=math.prod(shape)).reshape(shape), np.bincount(given)
    return float(measure(tables[sizes > 0]) @ sizes[sizes > 0] / len(given))


def groups(codes: Array) -> list[Array]:
    """The row numbers of each class that occurs."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")  # a radix sort
    return [rows for rows in np.split(order, np.cumsum(np.bincount(codes))) if len(rows)]


def without_rounding(information: Array) -> Array:
    return np.where(information < ROUNDING, 0.0, information)


def _information(cells: Array, down: Array, across: Array) -> Array:
    """From each table's sum of c ln c over its cells, and its margins."""
    rows = down.sum(axis=1)
    margins = np.vecdot(down, _log(down)) + np.vecdot(across, _log(across))
    return without_rounding((cells - margins) / rows + np.log(rows))


def _log(counts: Array) -> Array:
    """ln c, with 0 for an empty cell, so that 0 ln 0 = 0."""
    return np.log(np.maximum(counts, 1))


def _tables(first: Array, classes: int, second: Array) -> Iterator[Array]:
    """For each column of `second`, its contingency tables with the columns of `first`."""
    for joint, sizes in _packed(second, min(len(first) // ROWS_PER_CELL, MOST_PACKED_CELLS) // classes):
        counts = _counts(joint * classes, first, math.prod(sizes) * classes)
        for axis, size in enumerate(sizes):
            shape = len(counts), math.prod(sizes[:axis]), size, -1, classes
            yield np.einsum("tiajb->tab", counts.reshape(shape))


def _counts(offsets: Array, codes: Array, cells: int) -> Array:
    """For each column of `codes`, how many rows have each value of `offset + code`."""
    if codes.size < LEAST_VALUES_TO_COMPILE:
        lines = codes.T + offsets.astype(np.min_scalar_type(cells))
        return np.array([np.bincount(line, minlength=cells) for line in lines])
    from pipeline.estimators.kernels import count

    counts = np.zeros((codes.shape[1], cells), np.int32)
    count(offsets.astype(np.uint32), codes, counts)
    return counts


def _packed(codes: Array, most: int) -> Iterator[tuple[Array, list[int]]]:
    """Neighbouring columns merged into one of at most `most` classes, with the sizes of its parts.

    Passes over the rows are the cost, and one pass over a merged column counts for all of its parts.
    """
    joint, sizes = np.zeros(len(codes), np.intp), list[int]()
    for column in codes.T:
        size = int(column.max()) + 1
        if sizes and math.prod(sizes) * size > most:
            yield joint, sizes
            joint, sizes = np.zeros_like(joint), []
        joint, sizes = joint * size + column, [*sizes, size]
    yield joint, sizes


def _mean_count_log_count(first: Array, second: Array, rows: Array) -> Array:
    """The mean of c ln c, for the c rows in both of two random classes with these sizes."""
    first, second, rows = (counts[:, None].astype(np.float64) for counts in (first, second, rows))
    mean = first * second / rows
    reach = TAIL_SPREADS * (np.sqrt(mean * (1 - first / rows) * (1 - second / rows)) + 1)
    least = np.maximum(np.ceil(mean - reach), first + second - rows).clip(0)
    steps, means = np.arange((mean + reach - least).max()), np.empty(len(mean))
    for part in blocks(len(mean), len(steps)):
        a, b, counts = first[part], second[part], least[part] + steps
        # Each probability follows from the one before, and stays 0 once a class is used up.
        weights = (a - counts + 1) * (b - counts + 1) / ((rows[part] - a - b + counts) * counts).clip(1)
        weights[:, 0] = 1
        weights = weights.cumprod(axis=1)
        means[part] = np.vecdot(weights, counts * _log(counts)) / weights.sum(axis=1)
    return means
