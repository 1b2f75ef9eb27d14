"""Correlations between two sets of columns. Wide input is widened to float64 only a block at a time."""

from collections.abc import Iterator, Sequence

import numpy as np

from pipeline.core.arrays import Array, blocks
from pipeline.core.sparse_arrays import Sparse, column_blocks, stored_columns, take_rows, with_values
from pipeline.core.threads import thread_map
from pipeline.estimators.binning import COLUMNS_AT_ONCE, column_groups, ranks, transposed
from pipeline.estimators.scaling import power_of_two, standardised
from pipeline.estimators.sparse_binning import extremes, sparse_ranks

VALUES_IN_CACHE = 2**15
RANK_TOLERANCE = 1e-10  # a direction with less than this share of the largest variance is rounding error


def correlations(
    first: "Array | Sparse",
    second: Array,
    *,
    by_rank: bool = False,
    rows: Array | slice = slice(None),
    threads: int = 1,
) -> Array:
    """Return Pearson's or Spearman's r of each column of `first` with each of `second`; 0 if constant.

    `first` may be the values of sparse `Latents`, of which only the stored ones are read.
    """

    def correlate(group: Array) -> Array:
        products = [lines @ targets.T for lines in _standard_lines(group[rows], by_rank)]
        return np.concatenate(products) / targets.shape[1]

    targets = np.concatenate(list(_standard_lines(second[rows], by_rank)))
    if not isinstance(first, np.ndarray):
        return _sparse_correlations(take_rows(first, rows), targets, by_rank, threads)
    return np.concatenate(thread_map(correlate, column_groups(first), threads)).clip(-1, 1)


def subset_correlations(
    first: "Array | Sparse",
    second: Array,
    subsets: Sequence[Array],
    *,
    by_rank: bool = False,
    threads: int = 1,
) -> Array:
    """Return the (subsets, first's columns, second's columns) correlations within each set of row numbers.

    It reads `first` once, so ranks are taken over all rows. Sparse input gives float32, to save memory.
    """
    targets = np.concatenate(list(_standard_lines(second, by_rank)))
    count, dense = len(subsets), isinstance(first, np.ndarray)
    # A column's products with these give its mean in each subset, and its covariance with each target.
    weights: Array = np.zeros((len(second), count, 1 + len(targets)))
    for place, rows in enumerate(subsets):
        weights[rows, place] = np.c_[np.ones(len(rows)), standardised(targets[:, rows])[0].T] / len(rows)
    mean_weights, weights = weights[:, :, 0].copy(), weights.reshape(len(second), -1)
    matrices = np.empty((count, first.shape[1], len(targets)), np.float64 if dense else np.float32)

    def fill(part: tuple[slice, "Array | Sparse"]) -> None:
        place, block = part
        if isinstance(block, np.ndarray):
            lines = np.concatenate(list(_standard_lines(block, by_rank)))
        else:
            lines = _unit_variance(sparse_ranks(block) if by_rank else block).T
        moments = (lines @ weights).reshape(lines.shape[0], count, -1)
        variance = (lines * lines) @ mean_weights - moments[:, :, 0] ** 2
        spread = np.sqrt(np.where(variance > RANK_TOLERANCE, variance, np.inf))
        matrices[:, place] = (moments[:, :, 1:] / spread[:, :, None]).swapaxes(0, 1)

    if dense:
        starts = range(0, first.shape[1], COLUMNS_AT_ONCE)
        places = (slice(start, start + COLUMNS_AT_ONCE) for start in starts)
        thread_map(fill, ((place, first[:, place]) for place in places), threads)
    else:
        thread_map(fill, column_blocks(first), threads)
    return matrices.clip(-1, 1, out=matrices)


def _standard_lines(group: Array, by_rank: bool) -> Iterator[Array]:
    """Yield the columns, or their ranks, as standardised rows, a few at a time."""
    lines, step = transposed(group), max(1, VALUES_IN_CACHE // len(group))
    for start in range(0, len(lines), step):
        some = lines[start : start + step]
        yield standardised(np.array([ranks(line) for line in some]) if by_rank else some)[0]


def _sparse_correlations(matrix: Sparse, targets: Array, by_rank: bool, threads: int) -> Array:
    """Correlate sparse columns with standardised (targets, rows), whose mean of 0 spares centring."""
    result, by_row = np.empty((matrix.shape[1], len(targets))), np.ascontiguousarray(targets.T)

    def fill(part: tuple[slice, Sparse]) -> None:
        place, block = part
        result[place] = (_unit_variance(sparse_ranks(block) if by_rank else block).T @ by_row) / len(by_row)

    thread_map(fill, column_blocks(matrix), threads)
    return result.clip(-1, 1, out=result)


def _unit_variance(matrix: Sparse) -> Sparse:
    """Return each column scaled to variance 1, or all 0 if it is constant."""
    (rows, width), columns, (low, high) = matrix.shape, stored_columns(matrix), extremes(matrix)
    zeros, power = rows - np.diff(matrix.indptr), power_of_two(low, high)
    # A column with no zero may lie far from 0, where rounding would swamp its spread, so it is moved.
    values = matrix.data / power[columns] - np.where(zeros, 0, low / power)[columns]
    mean = np.bincount(columns, values, width) / rows
    squares = np.bincount(columns, (values - mean[columns]) ** 2, width) + zeros * mean**2
    return with_values(matrix, values / np.where(squares > 0, np.sqrt(squares / rows), np.inf)[columns])


def canonical_variates(first: Array, second: Array, train: Array, test: Array) -> tuple[Array, Array]:
    """Return the test rows of both arrays on the canonical directions of the training rows, strongest first.

    Each has as many columns as its own rank allows, up to the narrower array's width.
    """
    width = first.shape[1]
    low, high = (np.r_[extreme(first, axis=0), extreme(second, axis=0)] for extreme in (np.min, np.max))
    scale = np.where(high > low, high - low, 1)

    def scaled(rows: Array) -> Array:
        return (np.hstack([first[rows], second[rows]], dtype=np.float64) - low) / scale

    parts = [train[part] for part in blocks(len(train), len(low))]
    origin = scaled(train[:1])  # taken off first, so that a constant column centres to exactly 0
    mean = origin + sum((scaled(rows) - origin).sum(axis=0) for rows in parts) / len(train)
    scatter = np.zeros((len(low), len(low)))
    for rows in parts:
        centred = scaled(rows) - mean
        scatter += centred.T @ centred
    left, right = _canonical_directions(scatter, width)
    tested = (scaled(test[part]) - mean for part in blocks(len(test), len(low)))
    lefts, rights = zip(*((part[:, :width] @ left, part[:, width:] @ right) for part in tested), strict=True)
    return np.concatenate(lefts), np.concatenate(rights)


def _canonical_directions(scatter: Array, width: int) -> tuple[Array, Array]:
    left, right = _whitening(scatter[:width, :width]), _whitening(scatter[width:, width:])
    turn_left, _, turn_right = np.linalg.svd(left.T @ scatter[:width, width:] @ right)
    most = min(width, len(scatter) - width)
    return left @ turn_left[:, :most], right @ turn_right.T[:, :most]


def _whitening(scatter: Array) -> Array:
    """Maps columns to uncorrelated ones of equal variance, leaving out constant and redundant directions."""
    spread = np.sqrt(np.diag(scatter))
    inverse = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
    variances, directions = np.linalg.eigh(scatter * np.outer(inverse, inverse))
    kept = variances > RANK_TOLERANCE * variances.max()
    return inverse[:, None] * directions[:, kept] / np.sqrt(variances[kept])
