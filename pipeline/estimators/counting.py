"""Plug-in entropy and mutual information, in nats, of columns of classes counted from 0."""

import math
from collections.abc import Iterator

import numpy as np

from pipeline.core.arrays import BLOCK_VALUES, Array, blocks
from pipeline.estimators.binning import LEAST_VALUES_TO_COMPILE

ROUNDING = 1e-12  # information below this is rounding error, and counts as none
ROWS_PER_CELL = 4  # with fewer, summing a merged table costs more than the pass that it saves
MOST_PACKED_CELLS = 2**15  # a larger table falls out of the cache
TAIL_SPREADS = 10  # a cell's count is never this many standard deviations from its mean


def entropy(codes: Array) -> Array:
    """The entropy of each column."""
    shares = (np.bincount(column) / len(codes) for column in codes.T)
    return np.array([-share[share > 0] @ np.log(share[share > 0]) for share in shares])


def mutual_information(first: Array, second: Array) -> Array:
    """I(a; b) for each column a of `first` (rows of the result) and b of `second` (its columns)."""
    classes = int(first.max()) + 1
    largest = max(len(first), classes * (int(second.max()) + 1))
    return np.concatenate(
        [
            np.column_stack(
                [table_information(tables) for tables in _tables(first[:, part], classes, second)]
            )
            for part in blocks(first.shape[1], largest)
        ]
    )


def table_information(tables: Array) -> Array:
    """The mutual information of each contingency table in a stack."""
    tables = tables.astype(np.float64, copy=False)
    down, across = np.einsum("tab->ta", tables), np.einsum("tab->tb", tables)
    rows = down.sum(axis=1)
    cells, first, second = (
        np.vecdot(counts, _log(counts)) for counts in (tables.reshape(len(tables), -1), down, across)
    )
    return without_rounding((cells - first - second) / rows + np.log(rows))


def conditional_information(first: Array, second: Array, given: Array) -> float:
    """I(first; second | given) of three vectors."""
    shape = [int(codes.max()) + 1 for codes in (given, first, second)]
    cells = (given.astype(np.intp) * shape[1] + first) * shape[2] + second
    if math.prod(shape) > BLOCK_VALUES and shape[0] > 1:  # too many classes for one stack of tables
        return sum(
            len(rows) / len(given) * conditional_information(first[rows], second[rows], 0 * rows)
            for rows in groups(given)
        )
    tables, sizes = np.bincount(cells, minlength=math.prod(shape)).reshape(shape), np.bincount(given)
    return float(np.average(table_information(tables[sizes > 0]), weights=sizes[sizes > 0]))


def expected_conditional_information(first: Array, second: Array, given: Array) -> float:
    """The mean of `conditional_information` over all shuffles of `first` within the classes of `given`."""
    return sum(
        len(rows) / len(given) * expected_information(first[rows, None], second[rows, None]).item()
        for rows in groups(given)
    )


def expected_information(first: Array, second: Array) -> Array:
    """The exact mean of `mutual_information` over all shuffles of the rows (Vinh, Epps & Bailey 2010).

    A cell's count is hypergeometric, so only the sizes of its two classes matter. Equal-count bins have few.
    """
    rows = len(first)
    (sizes_a, times_a), (sizes_b, times_b) = _class_sizes(first), _class_sizes(second)
    cells = np.array([_expected_count_log_count(size, sizes_b, rows) for size in sizes_a])
    joint = np.log(rows) - times_a @ cells @ times_b.T / rows
    return without_rounding(entropy(first)[:, None] + entropy(second) - joint)


def groups(codes: Array) -> list[Array]:
    """The row numbers of each class that occurs."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")  # a radix sort
    return [rows for rows in np.split(order, np.cumsum(np.bincount(codes))) if len(rows)]


def without_rounding(information: Array) -> Array:
    return np.where(information < ROUNDING, 0.0, information)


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


def _class_sizes(codes: Array) -> tuple[Array, Array]:
    """The class sizes that occur, and how often each column has each."""
    counts = [np.bincount(column) for column in codes.T]
    sizes = np.unique(np.concatenate(counts))
    return sizes, np.array([np.bincount(np.searchsorted(sizes, own), minlength=len(sizes)) for own in counts])


def _expected_count_log_count(size: int, others: Array, rows: int) -> Array:
    from scipy.special import gammaln

    mean = size * others[:, None] / rows
    reach = int(TAIL_SPREADS * (np.sqrt(mean.max()) + 1))
    counts = np.maximum(mean.astype(np.intp) - reach, 0) + np.arange(2 * reach + 1)
    rest = others[:, None] - counts
    # An impossible table has a negative cell, where gammaln is infinite and so the weight is 0.
    logs = -gammaln(np.array([counts, size - counts, rest, rows - size - rest]) + 1).sum(axis=0)
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return (weights * counts * _log(counts)).sum(axis=1) / weights.sum(axis=1)
