"""Plug-in entropy and mutual information, in nats, of columns of classes counted from 0."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.arrays import BLOCK_VALUES, Array, blocks
from pipeline.estimators.binning import LEAST_VALUES_TO_COMPILE

ROUNDING = 1e-12  # information below this is rounding error, and counts as none
ROWS_PER_CELL = 4  # with fewer, summing a merged table costs more than the pass that it saves
MOST_PACKED_CELLS = 2**15  # a larger table falls out of the cache


def entropy(codes: Array) -> Array:
    """The entropy of each column."""
    return np.array([share_entropy(np.bincount(column) / len(codes)) for column in codes.T])


def share_entropy(shares: Array) -> Array:
    """The entropy of shares that add up to 1 along the last axis."""
    return 0.0 - np.vecdot(shares, np.log(np.where(shares > 0, shares, 1)))


def table_information(tables: Array) -> Array:
    """The mutual information of each contingency table in a stack."""
    tables = tables.astype(np.float64, copy=False)
    cells, down, across = (
        tables.reshape(len(tables), -1),
        np.einsum("tab->ta", tables),
        np.einsum("tab->tb", tables),
    )
    rows, margins = down.sum(axis=1), _count_logs(down) + _count_logs(across)
    return without_rounding((_count_logs(cells) - margins) / rows + np.log(rows))


def mutual_information(first: Array, second: Array) -> Array:
    """I(a; b) for each column a of `first` (rows of the result) and b of `second` (its columns)."""
    sizes = (second.max(axis=0).astype(np.intp) + 1).tolist()
    largest = max(len(first), (int(first.max()) + 1) * max(sizes))
    return np.concatenate(
        [
            np.column_stack([*map(table_information, contingency_tables(first[:, part], second, sizes))])
            for part in blocks(first.shape[1], largest)
        ]
    )


def conditional_information(first: Array, second: Array, given: Array) -> float:
    """I(first; second | given) of three vectors."""
    shape = [int(codes.max()) + 1 for codes in (given, first, second)]
    if math.prod(shape) > BLOCK_VALUES and shape[0] > 1:  # too many classes for one stack of tables
        return sum(
            len(rows) / len(given) * conditional_information(first[rows], second[rows], 0 * rows)
            for rows in groups(given)
        )
    cells = (given.astype(np.intp) * shape[1] + first) * shape[2] + second
    tables, sizes = np.bincount(cells, minlength=math.prod(shape)).reshape(shape), np.bincount(given)
    return float(table_information(tables[sizes > 0]) @ sizes[sizes > 0] / len(given))


def groups(codes: Array) -> list[Array]:
    """The row numbers of each class that occurs."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")  # a radix sort
    return [rows for rows in np.split(order, np.cumsum(np.bincount(codes))) if len(rows)]


def without_rounding(information: Array) -> Array:
    return np.where(information < ROUNDING, 0.0, information)


def _count_logs(counts: Array) -> Array:
    """The sum of c ln c along the last axis, with 0 ln 0 = 0."""
    return np.vecdot(counts, np.log(np.maximum(counts, 1)))


def contingency_tables(first: Array, second: Array, sizes: Sequence[int]) -> Iterator[Array]:
    """For each column of `second`, its (columns of `first`, `sizes`, classes of `first`) counts."""
    classes = int(first.max()) + 1
    for joint, packed in _packed(
        second, sizes, min(len(first) // ROWS_PER_CELL, MOST_PACKED_CELLS) // classes
    ):
        counts = _counts(joint * classes, first, math.prod(packed) * classes)
        for axis, size in enumerate(packed):
            tables = counts.reshape(len(counts), math.prod(packed[:axis]), size, -1, classes)
            yield np.einsum("tiajb->tab", tables) if len(packed) > 1 else tables[:, 0, :, 0]


def _counts(offsets: Array, codes: Array, cells: int) -> Array:
    """For each column of `codes`, how many rows have each value of `offset + code`."""
    if codes.size < LEAST_VALUES_TO_COMPILE:
        lines = codes.T + offsets.astype(np.min_scalar_type(cells))
        return np.array([np.bincount(line, minlength=cells) for line in lines])
    from pipeline.estimators.kernels import count

    counts = np.zeros((codes.shape[1], cells), np.int32)
    count(offsets.astype(np.uint32), codes, counts)
    return counts


def _packed(codes: Array, sizes: Sequence[int], most: int) -> Iterator[tuple[Array, list[int]]]:
    """Neighbouring columns merged into one of at most `most` classes, with the sizes of its parts.

    Passes over the rows are the cost, and one pass over a merged column counts for all of its parts.
    """
    joint, packed = codes[:, 0].astype(np.intp), [sizes[0]]
    for column, size in zip(codes.T[1:], sizes[1:], strict=True):
        if math.prod(packed) * size > most:
            yield joint, packed
            joint, packed = column.astype(np.intp), [size]
        else:
            joint, packed = joint * size + column, [*packed, size]
    yield joint, packed
