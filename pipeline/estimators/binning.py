"""Turns columns of numbers into classes counted from 0."""

import math
from collections.abc import Iterator

import numpy as np

from pipeline.core import Context, Kind, shared
from pipeline.core.arrays import Array
from pipeline.core.context import shared_by_latents
from pipeline.core.threads import thread_map

COLUMNS_AT_ONCE = 32  # whole cache lines of a row, so that none is fetched twice
ROWS_AT_ONCE = 2048
TINY, HUGE = 1e-290, 1e290  # beyond these, a step's arithmetic could underflow or overflow
LEAST_VALUES_TO_COMPILE = 2**21  # smaller input is done before numba would have loaded
COLUMNS_PER_KERNEL = 512
FRACTION_BITS = 16
LEAST_SPACINGS_PER_STEP = 16  # of floating-point numbers, so that rounding moves a value by less than a step


def column_groups(values: Array) -> list[Array]:
    """Views of a few neighbouring columns each: the unit of work for a thread."""
    return [
        values[:, first : first + COLUMNS_AT_ONCE] for first in range(0, values.shape[1], COLUMNS_AT_ONCE)
    ]


def transposed(group: Array) -> Array:
    """A few columns as contiguous rows."""
    if group.flags.f_contiguous:
        return group.T
    turned = np.empty(group.shape[::-1], group.dtype)
    for start in range(0, len(group), ROWS_AT_ONCE):  # tiles keep the transposition in cache
        rows = slice(start, start + ROWS_AT_ONCE)
        turned[:, rows] = np.ascontiguousarray(group[rows]).T
    return turned


def columns(values: Array) -> Iterator[Array]:
    """Each column as a contiguous vector, without ever copying the whole matrix."""
    for group in column_groups(values):
        yield from transposed(group)


def equal_width(values: Array, bins: int) -> Array:
    """Bin numbers of a vector, or of each column of a matrix.

    The edges are `linspace(min, max, bins + 1)`. A bin holds its left edge, and the last also the maximum.
    """
    if values.ndim == 2:
        return np.array([equal_width(column, bins) for column in columns(values)], dtype=np.intp).T
    values = np.asarray(values, dtype=np.float64)
    low, high = float(values.min()), float(values.max())
    edges = _edges(low, high, bins)[1:]
    step = (high - low) / (bins << FRACTION_BITS)
    if not LEAST_SPACINGS_PER_STEP * math.ulp(max(-low, high, TINY)) < step < HUGE:
        return np.searchsorted(edges, values, side="right")
    # Fixed-point arithmetic places every value; only those within a step of an edge need the slow search.
    scaled = values - (low - step)
    scaled *= 1 / step
    steps = scaled.astype(np.int32)
    codes = steps >> FRACTION_BITS
    steps &= (1 << FRACTION_BITS) - 1
    (doubtful,) = (steps <= 1).nonzero()
    codes[doubtful] = edges.searchsorted(values[doubtful], side="right")
    return codes


def _edges(low: float, high: float, bins: int) -> Array:
    """Each bin's left edge, then infinity. A constant column is all in the first bin."""
    if low == high:
        return np.r_[low, np.full(bins, np.inf)]
    if high - low == np.inf:
        return 2 * _edges(low / 2, high / 2, bins)
    edges = np.arange(bins + 1.0) * ((high - low) / bins) + low  # rounds as np.linspace does
    edges[-1] = np.inf
    return edges


def ranks(values: Array) -> Array:
    """Ranks of a vector counted from 0; tied values share their mean rank."""
    order = _increasing_order(values)
    ordered, ranked = values[order], np.empty(len(values))
    if (rises := ordered[1:] != ordered[:-1]).all():
        ranked[order] = np.arange(len(values), dtype=np.float64)
        return ranked
    starts = np.flatnonzero(np.r_[True, rises])
    lengths = np.diff(starts, append=len(values))
    ranked[order] = np.repeat(starts + (lengths - 1) / 2, lengths)
    return ranked


def _increasing_order(values: Array) -> Array:
    if values.dtype != np.float32:
        return np.argsort(values)
    # NumPy sorts 16-bit keys by radix, in linear time, so a float32 is sorted as its two halves.
    bits = values.view(np.int32)
    keys = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # a negative float falls as its bits rise
    return np.lexsort((keys.astype(np.uint16), (keys >> 16).astype(np.int16)))


def by_value(values: Array) -> Array:
    """Numbers the distinct values of a vector in increasing order."""
    low, high = values.min(), values.max()
    if high - low < len(values):
        offsets = (values - low).astype(np.intp)
        if (offsets + low == values).all():  # whole steps, as class numbers have, need no sorting
            present = np.bincount(offsets) > 0
            return offsets if present.all() else (np.cumsum(present) - 1)[offsets]
    return np.searchsorted(np.unique(values), values)


@shared
def factor_codes(ctx: Context, bins: int) -> Array:
    """(rows, factors) classes: a discrete factor by value, a continuous one in bins, which may be empty."""
    coded = [
        equal_width(column, bins) if kind is Kind.CONTINUOUS else by_value(column)
        for column, kind in zip(columns(ctx.factors.values), ctx.factors.kinds, strict=True)
    ]
    return np.array(coded, dtype=np.intp).T


@shared_by_latents
def latent_codes(ctx: Context, bins: int) -> Array:
    """(rows, latents) bin numbers in the smallest unsigned type; widen them before any arithmetic."""
    latents = ctx.stored_latents
    codes = np.empty(latents.shape, np.min_scalar_type(bins - 1), order="F")

    large = latents.size >= LEAST_VALUES_TO_COMPILE and latents.flags.c_contiguous and latents.flags.aligned
    if large:
        _place_compiled(latents, bins, codes, ctx.threads)
        return codes

    def fill(groups: tuple[Array, Array]) -> None:
        values, targets = groups
        for column, target in zip(transposed(values), targets.T, strict=True):
            target[:] = equal_width(column, bins)

    thread_map(fill, zip(column_groups(latents), column_groups(codes), strict=True), ctx.threads)
    return codes


def _place_compiled(latents: Array, bins: int, codes: Array, threads: int) -> None:
    from pipeline.estimators.kernels import place, widen

    low, high = np.tile(latents[0], (2, 1))
    widen(latents, low, high)
    edges = np.array([_edges(*ends, bins) for ends in zip(low.tolist(), high.tolist(), strict=True)])

    def fill(first: int) -> None:
        group = slice(first, first + COLUMNS_PER_KERNEL)
        # A cache line of codes high; the spare column keeps the others from falling into one cache set.
        tile = np.empty((64, len(edges[group]) + 1), latents.dtype)
        place(latents, first, edges[group], tile, codes.T[group])

    thread_map(fill, range(0, latents.shape[1], COLUMNS_PER_KERNEL), threads)
