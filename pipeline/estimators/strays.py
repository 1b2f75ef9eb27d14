"""Moves stray values back to the edge of their column, so that one row cannot set a variance.

Leave out a column's few most extreme values at each end. A value is stray if it lies beyond the others by
more than their whole range. Uniform or Gaussian columns have none.
"""

from dataclasses import replace

import numpy as np

from pipeline.core import Context, Latents, shared
from pipeline.core.arrays import Array, read_only
from pipeline.core.context import shared_by_latents
from pipeline.core.sparse_arrays import Sparse, column_blocks, stored_columns
from pipeline.estimators.binning import columns

LEAST_ROWS = 20  # the extremes of fewer say too little about their range


def without_strays(ctx: Context) -> Context:
    """Return the context with the stray values of its latents and ordered factors clipped."""
    return _with_clipped_latents(ctx) or without_stray_factors(ctx)


def without_stray_factors(ctx: Context) -> Context:
    """Like `without_strays`, but the latents stay as they are. That suits trees, which read only ranks."""
    return _with_clipped_factors(ctx) or ctx


def clipped(values: Array) -> Array:
    """Return a dense (rows, columns) array with its stray values clipped, or itself if it has none."""
    bounds = np.array([_bounds(column) for column in columns(values)], values.dtype)
    return values if np.isinf(bounds).all() else read_only(values.clip(*bounds.T))


@shared
def _with_clipped_factors(ctx: Context) -> Context | None:
    factors = ctx.data.factors
    if factors is None or (values := clipped(factors.values)) is factors.values:
        return None
    kept = factors.unordered() | (np.ptp(values, axis=0) == 0)
    values = read_only(np.where(kept, factors.values, values))
    return ctx.derived(replace(ctx.data, factors=replace(factors, values=values)))


@shared
def _with_clipped_latents(ctx: Context) -> Context | None:
    code = _clipped_latents(ctx)
    return None if code is ctx.code else ctx.derived(replace(without_stray_factors(ctx).data, code=code))


@shared_by_latents
def _clipped_latents(ctx: Context) -> Latents:
    code = ctx.code
    values = _clipped_sparse(code.values) if code.is_sparse else clipped(code.values)
    return code if values is code.values else replace(code, values=values)


def _bounds(column: Array) -> tuple[float, float]:
    """Return the least and the greatest value that are not stray, or infinity at an end without strays."""
    if len(column) < LEAST_ROWS:
        return -np.inf, np.inf
    ordered, extremes = np.sort(column), _extremes(int(np.count_nonzero(column)))
    low, high = _fences(ordered[extremes], ordered[-1 - extremes], extremes)
    return (
        float(ordered[ordered.searchsorted(low)]) if ordered[0] < low else -np.inf,
        float(ordered[ordered.searchsorted(high, "right") - 1]) if ordered[-1] > high else np.inf,
    )


def _extremes(nonzero: Array | int) -> Array:
    """Return how many values at each end may be stray, given how many are not 0. More could be a class."""
    return 1 + np.maximum(np.minimum(nonzero // 400, 2), nonzero // 1000)


def _fences(low: Array, high: Array, extremes: Array) -> tuple[Array, Array]:
    """Return the limits beyond which values are stray, given the range without so many extremes."""
    with np.errstate(over="ignore"):
        span = np.float64(high) - low
        span = np.where((span == 0) & (extremes > 1), np.inf, span)  # several rows may be a rare class
        return low - span, high + span


def _clipped_sparse(matrix: Sparse) -> Sparse:
    if matrix.shape[0] < LEAST_ROWS:
        return matrix
    values = np.concatenate([_clipped_block(block) for _, block in column_blocks(matrix)])
    if np.array_equal(values, matrix.data):
        return matrix
    result = matrix.copy()
    result.data = values
    result.eliminate_zeros()
    return result


def _clipped_block(block: Sparse) -> Array:
    """Return the stored values as `clipped` would leave them, without making the columns dense."""
    (rows, width), owner, counts = block.shape, stored_columns(block), np.diff(block.indptr)
    ordered, starts = np.r_[block.data[np.lexsort((block.data, owner))], 0], block.indptr[:-1]
    negatives, zeros = np.bincount(owner[block.data < 0], minlength=width), rows - counts

    def at(rank: Array) -> Array:
        """Each column's value of this rank, counting its zeros."""
        stored = np.where(rank < negatives, rank, rank - zeros)
        return ordered[np.where((rank < negatives) | (stored >= negatives), starts + stored, -1)]

    extremes = _extremes(counts)
    low, high = _fences(at(extremes), at(rows - 1 - extremes), extremes)
    below = np.bincount(owner[block.data < low[owner]], minlength=width) + zeros * (low > 0)
    above = np.bincount(owner[block.data > high[owner]], minlength=width) + zeros * (high < 0)
    return block.data.clip(at(below)[owner], at(rows - 1 - above)[owner])
