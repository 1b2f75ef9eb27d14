"""The two ways in which the default estimator cuts a latent into bins.

Bins of equal width keep a tight cluster whole, and bins of equal count resolve a long tail. Neither depends
on a latent's sign, units or storage, and a stray row changes neither.
"""

from typing import Any

import numpy as np

from pipeline.core import Context
from pipeline.core.arrays import Array
from pipeline.core.context import shared_by_latents
from pipeline.core.sparse_arrays import Sparse, column_blocks, stored_columns, with_values
from pipeline.core.threads import thread_map
from pipeline.estimators.binning import LEAST_VALUES_TO_COMPILE, column_groups, transposed

# A value is far if it passes either fence: a share of the rows at each end, and how many times the range
# of the rest lies between them and the fence. The second keeps a few rows from stretching the bins at all.
FENCES = ((0.1, 10.0), (0.005, 0.5))
STRETCH = 1 + 1e-9  # of the bins, so that a value on an edge falls on the side of the middle
MOST_EDGES_TO_COMPARE = 64  # with more, a binary search is quicker
SORTED_AT_ONCE, COMPARED_AT_ONCE = 2**20, 2**18  # values, so that they stay in the cache


@shared_by_latents
def latent_binnings(ctx: Context, bins: int, most_values: int) -> tuple[Any, Any]:
    """Return the (rows, latents) bin numbers by width and by rank, sparse if the latents are.

    A latent with at most `most_values` distinct values has a bin for each, in place of its bins by rank.
    """
    dtype = np.min_scalar_type(max(bins + 1, most_values))
    if ctx.code.is_sparse:
        blocks = (block for _, block in column_blocks(ctx.code.values))
        parts = thread_map(
            lambda block: _sparse_bins(block, bins, most_values).astype(dtype), blocks, ctx.threads
        )
        by_width, by_rank = (with_values(ctx.code.values, codes) for codes in np.concatenate(parts, axis=1))
        return by_width, by_rank
    latents = ctx.stored_latents
    by_width, by_rank = (np.empty(latents.shape, dtype, order="F") for _ in range(2))

    def fill(groups: tuple[Array, Array, Array]) -> None:
        lines, step = transposed(groups[0]), SORTED_AT_ONCE // len(latents) + 1
        for part in (slice(first, first + step) for first in range(0, len(lines), step)):
            for edges, codes in zip(_edges(lines[part], bins, most_values), groups[1:], strict=True):
                _place(lines[part], edges, codes.T[part], compiled=latents.size >= LEAST_VALUES_TO_COMPILE)

    thread_map(fill, zip(*map(column_groups, (latents, by_width, by_rank)), strict=True), ctx.threads)
    return by_width, by_rank


def rank_bins(values: Array, bins: int) -> Array:
    """Return each value's bin, of `bins` with equally many rows. Tied values share a bin."""
    lines, codes = values[None], np.empty((1, len(values)), np.min_scalar_type(bins))
    _place(lines, _rank_edges(np.sort(lines), bins, bins), codes)
    return codes[0]


def _place(lines: Array, edges: Array, codes: Array, compiled: bool = False) -> None:
    """Fills `codes` with how many of its line's sorted edges lie at or below each value."""
    if edges.shape[1] > MOST_EDGES_TO_COMPARE:
        codes[:] = [
            line_edges.searchsorted(line, "right") for line, line_edges in zip(lines, edges, strict=True)
        ]
    elif compiled:
        from pipeline.estimators.kernels import pass_edges

        pass_edges(np.require(lines, requirements=["C", "A"]), edges, codes)
    else:
        step = COMPARED_AT_ONCE // (lines.shape[1] * edges.shape[1]) + 1
        for part in (slice(first, first + step) for first in range(0, len(lines), step)):
            np.add.reduce((lines[part, None] >= edges[part, :, None]).view(np.uint8), axis=1, out=codes[part])


def _edges(lines: Array, bins: int, most_values: int) -> tuple[Array, Array]:
    """Return the least value of each bin but the first, for each line: by width, then by rank."""
    ordered = np.sort(lines)
    low, high = _range_without_far_values(ordered)
    with np.errstate(over="ignore"):
        exact = _middle(low, high)[:, None] + _step(low, high, bins)[:, None] * (
            np.arange(bins + 1) - bins / 2
        )
        by_width = exact.astype(lines.dtype)
    by_width = np.where(by_width < exact, np.nextafter(by_width, np.inf), by_width)
    return by_width, _rank_edges(ordered, bins, most_values)


def _middle(low: Array, high: Array) -> Array:
    return low / 2 + high / 2


def _step(low: Array, high: Array, bins: int) -> Array:
    """Return the width of a bin. Values below `low` and above `high` have a bin at each end to themselves."""
    return (high / bins - low / bins) * STRETCH


def _range_without_far_values(ordered: Array) -> Array:
    """Return the least and the greatest value of each sorted line that are not far."""
    count, rows = ordered.shape
    medians, ends = ordered[:, rows // 2], ordered[:, [0, -1]].astype(np.float64)
    low, high = _fences(ordered.ravel(), np.arange(count) * rows, rows, medians)
    often_tied = (ordered[:, [rows // 4, -1 - rows // 4]] == medians[:, None]).any(axis=1)
    for line in np.flatnonzero(
        (often_tied & (ends[:, 0] < ends[:, 1])) | (ends[:, 0] < low) | (ends[:, 1] > high)
    ):
        values, least, most = ordered[line], low[line], high[line]
        if 2 * len(others := values[values != medians[line]]) < rows:
            least, most = _fences(others, 0, len(others), medians[line])
        ends[line] = values[(values >= least) & (values <= most)][[0, -1]]
    return ends.T


def _fences(ordered: Array, starts: Any, counts: Any, median: Any) -> tuple[Array, Array]:
    """Return the bounds beyond which values are far, for one or many sorted runs of `ordered`.

    If one value fills most of a column, as 0 does in a sparse code, its run holds only the other values.
    """
    low, high = -np.inf, np.inf
    for share, reach in FENCES:
        trimmed = np.minimum(np.ceil(share * counts).astype(np.intp), (counts - 1) // 2)
        first = np.minimum(ordered[starts + trimmed], median, dtype=np.float64)
        last = np.maximum(ordered[starts + counts - 1 - trimmed], median, dtype=np.float64)
        with np.errstate(over="ignore"):
            margin = np.where(last > first, reach * (last - first), np.inf)
            low, high = np.maximum(low, first - margin), np.minimum(high, last + margin)
    return np.asarray(low), np.asarray(high)


def _rank_edges(ordered: Array, bins: int, most_values: int) -> Array:
    """Return the least value of each bin but the first, for each sorted line, padded with infinity.

    Tied rows go to the side of a cut on which most of them lie. If it halves them, they go to the side of the
    median, and at the median itself to a bin of their own. So a negated column has the same bins.
    """
    lower = bins // 2
    cuts = np.concatenate([np.arange(1, lower + 1), np.arange(bins - lower, bins)]) * ordered.shape[1]
    at_cut = ordered[:, cuts // bins]
    middles = [
        line.searchsorted(at) + line.searchsorted(at, "right")
        for line, at in zip(ordered, at_cut, strict=True)
    ]
    goes_up = np.array(middles) * bins + (np.arange(len(cuts)) < lower) > 2 * cuts
    edges = np.sort(np.where(goes_up, at_cut, np.nextafter(at_cut, np.inf)))
    changes = ordered[:, 1:] != ordered[:, :-1]
    if few_values := [line for line, marks in enumerate(changes) if np.count_nonzero(marks) < most_values]:
        edges = np.pad(edges, [(0, 0), (0, max(most_values - 1 - len(cuts), 0))], constant_values=np.inf)
    for line in few_values:
        values = ordered[line, 1:][changes[line]]
        edges[line, : len(values)], edges[line, len(values) :] = values, np.inf
    return edges


def _sparse_bins(block: Sparse, bins: int, most_values: int) -> Array:
    """Return the stored values' bins by width and by rank, turned round so that 0 lies in bin 0."""
    rows, counts, columns = block.shape[0], np.diff(block.indptr), stored_columns(block)
    order = block.data.argsort()
    order = order[columns.astype(np.uint16)[order].argsort(kind="stable")]  # a radix sort
    ordered, live = block.data[order], counts[counts > 0]
    codes = np.empty((2, block.nnz), np.intp)
    if block.nnz:
        codes[0, order] = _mostly_zero_by_width(ordered, live, bins)
        codes[1, order] = _mostly_zero_by_rank(ordered, live, rows, bins, most_values)
    for busy in np.flatnonzero(2 * counts >= rows):
        stored = slice(*block.indptr[busy : busy + 2])
        line = np.pad(block.data[stored], (0, rows - counts[busy]))  # its last value is 0, if any is
        for binning, (edges,) in enumerate(_edges(line[None], bins, most_values)):
            placed = edges.searchsorted(line, "right")
            codes[binning, stored] = placed[: counts[busy]] - placed[-1]
    codes += (codes < 0) * np.array([[bins + 2], [max(bins + 1, most_values)]])
    return codes


def _mostly_zero_by_width(ordered: Array, counts: Array, bins: int) -> Array:
    """Return each value's bin by width minus that of 0, given the sorted runs of columns' nonzero values."""
    starts = counts.cumsum() - counts
    low, high = _fences(ordered, starts, counts, 0.0)
    inside = np.where((ordered >= low.repeat(counts)) & (ordered <= high.repeat(counts)), ordered, 0)
    low = np.minimum(np.minimum.reduceat(inside, starts), 0, dtype=np.float64)
    high = np.maximum(np.maximum.reduceat(inside, starts), 0, dtype=np.float64)
    middle, step = _middle(low, high), _step(low, high, bins).clip(np.finfo(float).tiny)

    def bin_of(values: Array | float, middle: Array, step: Array) -> Array:
        with np.errstate(over="ignore"):
            return ((values - middle) / step + (bins / 2 + 1)).clip(0, bins + 1).astype(np.intp)

    return bin_of(ordered, middle.repeat(counts), step.repeat(counts)) - bin_of(0.0, middle, step).repeat(
        counts
    )


def _mostly_zero_by_rank(ordered: Array, counts: Array, rows: int, bins: int, most_values: int) -> Array:
    """Like `_mostly_zero_by_width`, for the bins of `_rank_edges`."""
    starts, column = counts.cumsum() - counts, np.arange(len(counts)).repeat(counts)
    is_new = np.r_[True, ordered[1:] != ordered[:-1]]
    is_new[starts] = True
    firsts = np.flatnonzero(is_new)  # of each tie
    ties, tie_column = np.diff(firsts, append=len(ordered)), column[firsts]
    zeros, negatives = rows - counts, np.add.reduceat(ordered < 0, starts, dtype=np.intp)

    def bin_of(below: Array, tied: Array) -> Array:
        middle, lower = (2 * below + tied) * bins, bins // 2
        upper = (middle - 1) // (2 * rows) - (bins - lower) + 1
        return np.minimum(middle // (2 * rows), lower) + np.maximum(upper, 0)

    below = firsts - starts[tie_column] + zeros[tie_column] * (ordered[firsts] > 0)
    by_rank = bin_of(below, ties) - bin_of(negatives, zeros)[tie_column]
    distinct = np.bincount(tie_column)
    by_value = np.arange(1, len(firsts) + 1) - (distinct.cumsum() - distinct)[tie_column]
    return np.where(distinct[tie_column] < most_values, by_value, by_rank).repeat(ties)
