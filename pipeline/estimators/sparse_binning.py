"""Bins and ranks of sparse columns, from their stored values alone.

Both are counted from that of 0, so the results are sparse too. Information does not depend on how bins are
numbered, nor a correlation on where ranks start.
"""

import numpy as np

from pipeline.core import Context
from pipeline.core.arrays import Array
from pipeline.core.context import shared_by_latents
from pipeline.core.sparse_arrays import Sparse, column_blocks, stored_columns, with_values
from pipeline.core.threads import thread_map


@shared_by_latents
def sparse_codes(ctx: Context, bins: int) -> Sparse:
    """The bins of `latent_codes` for sparse latents, turned round so that the bin which holds 0 is bin 0."""
    latents = ctx.code.values

    def turned(block: Sparse) -> Array:
        stored, of_zero = _equal_width(block, bins)
        stored -= np.repeat(of_zero, np.diff(block.indptr))
        return np.where(stored < 0, stored + bins, stored).astype(np.min_scalar_type(bins - 1))

    parts = thread_map(turned, (block for _, block in column_blocks(latents)), ctx.threads)
    return with_values(latents, np.concatenate(parts))


def sparse_ranks(matrix: Sparse) -> Sparse:
    """Each value's rank in its column, minus the rank of 0. Tied values share their mean rank."""
    stored, of_zero = _ranks(matrix)
    return with_values(matrix, stored - np.repeat(of_zero, np.diff(matrix.indptr)))


def extremes(matrix: Sparse) -> tuple[Array, Array]:
    """Each column's least and greatest value, its zeros included, in float64."""
    counts = np.diff(matrix.indptr)
    low, high = np.zeros((2, len(counts)))
    used, has_zero = np.flatnonzero(counts), counts < matrix.shape[0]
    for ends, extreme in (low, np.minimum), (high, np.maximum):
        ends[used] = extreme.reduceat(matrix.data, matrix.indptr[used])
        extreme(ends, 0, out=ends, where=has_zero)
    return low, high


def _equal_width(matrix: Sparse, bins: int) -> tuple[Array, Array]:
    """The bin of each stored value, and that of 0 in each column."""
    low, high = extremes(matrix)
    with np.errstate(over="ignore"):
        unit = np.where(high - low == np.inf, 0.5, 1.0)
    origin, step = low * unit, (high * unit - low * unit) / bins
    counts, values = np.diff(matrix.indptr), matrix.data.astype(np.float64)
    if (unit < 1).any():
        values *= np.repeat(unit, counts)
    stored = _placed(values, np.repeat(origin, counts), np.repeat(step, counts), bins)
    return stored, _placed(np.zeros(len(low)).clip(origin, high * unit), origin, step, bins)


def _placed(values: Array, origin: Array, step: Array, bins: int) -> Array:
    """How many of the edges `k * step + origin`, for k from 1 to bins - 1, lie at or below each value."""
    with np.errstate(all="ignore"):
        codes = np.fmin(np.floor((values - origin) / step), bins - 1)
        # Rounding can put a guess on the wrong side of an edge, and the edges have the last word.
        wrong = (values < codes * step + origin) | (
            (values >= (codes + 1) * step + origin) & (codes < bins - 1)
        )
    if wrong.any():
        edges = np.arange(1.0, bins) * step[wrong, None] + origin[wrong, None]
        codes[wrong] = (edges <= values[wrong, None]).sum(axis=1)
    return codes.astype(np.int32)


def _ranks(matrix: Sparse) -> tuple[Array, Array]:
    """The rank of each stored value, and that of 0 in each column, counted from 0."""
    columns, zeros = stored_columns(matrix), matrix.shape[0] - np.diff(matrix.indptr)
    order = np.lexsort((matrix.data, columns))
    ordered = matrix.data[order]
    changes = np.ones(len(order), bool)
    changes[1:] = (ordered[1:] != ordered[:-1]) | (columns[1:] != columns[:-1])
    starts = np.flatnonzero(changes)
    lengths = np.diff(starts, append=len(order))
    ranks = np.empty(len(order))
    ranks[order] = np.repeat(starts + (lengths - 1) / 2, lengths)
    ranks += zeros[columns] * (matrix.data > 0) - matrix.indptr[columns]
    negatives = np.bincount(columns[matrix.data < 0], minlength=matrix.shape[1])
    return ranks, negatives + (zeros - 1) / 2
