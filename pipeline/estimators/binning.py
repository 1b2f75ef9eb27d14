"""Turns columns of numbers into classes counted from 0."""

from collections.abc import Callable, Iterator
from typing import Literal

import numpy as np

from pipeline.core import Context, Kind, shared
from pipeline.core.arrays import Array
from pipeline.core.threads import thread_map

Spacing = Literal["width", "count"]

COLUMNS_AT_ONCE = 16  # a cache line of float32, so that no line of a row is fetched twice
ROWS_AT_ONCE = 2048
LEAST_STEPS_PER_BIN = 16  # in units of floating-point spacing


def column_groups(values: Array) -> list[Array]:
    """Views of a few neighbouring columns each: the unit of work for a thread."""
    return np.split(values, range(COLUMNS_AT_ONCE, values.shape[1], COLUMNS_AT_ONCE), axis=1)


def columns(values: Array) -> Iterator[Array]:
    """Each column as a contiguous vector, without ever copying the whole matrix."""
    for group in column_groups(values):
        if group.flags.f_contiguous:
            yield from group.T
            continue
        turned = np.empty(group.shape[::-1], group.dtype)
        for start in range(0, len(group), ROWS_AT_ONCE):  # tiles keep the transposition in cache
            rows = slice(start, start + ROWS_AT_ONCE)
            turned[:, rows] = np.ascontiguousarray(group[rows]).T
        yield from turned


def equal_width(values: Array, bins: int) -> Array:
    """Bin numbers of a vector, or of each column of a matrix.

    The edges are `linspace(min, max, bins + 1)`. A bin holds its left edge, and the last also the maximum.
    """
    if values.ndim == 2:
        return np.array([equal_width(column, bins) for column in columns(values)]).T
    values = np.asarray(values, dtype=np.float64)
    low, high = float(values.min()), float(values.max())
    if low == high:
        return np.zeros(len(values), np.intp)
    if high - low == np.inf:
        return equal_width(values / 2, bins)
    edges = np.linspace(low, high, bins + 1)
    edges[-1] = np.inf
    width = (high - low) / bins
    if width < max(LEAST_STEPS_PER_BIN * np.spacing(max(-low, high)), np.finfo(float).tiny):
        return np.searchsorted(edges, values, side="right") - 1
    # Arithmetic finds the nearest edge, and one comparison the side: exact, and faster than a search.
    scratch = values - (low - width / 2)
    scratch *= 1 / width
    nearest = scratch.astype(np.intp)
    nearest -= values < edges.take(nearest, out=scratch, mode="clip")
    return nearest


def ranks(values: Array) -> Array:
    """Ranks of a vector counted from 0; tied values share their mean rank."""
    order = np.argsort(values)
    ordered = values[order]
    starts = np.flatnonzero(np.r_[True, ordered[1:] != ordered[:-1]])
    lengths = np.diff(starts, append=len(values))
    ranked = np.empty(len(values))
    ranked[order] = np.repeat(starts + (lengths - 1) / 2, lengths)
    return ranked


def equal_count(values: Array, bins: int) -> Array:
    """Bin numbers of a vector by rank, so that no increasing map changes them. Tied values share a bin."""
    return ((ranks(values) + 0.5) * bins / len(values)).astype(np.intp)


def by_value(values: Array) -> Array:
    """Numbers the distinct values of a vector in increasing order."""
    low, high = values.min(), values.max()
    if high - low < len(values):
        offsets = (values - low).astype(np.intp)
        if (offsets + low == values).all():  # whole steps, as class numbers have, need no sorting
            return (np.cumsum(np.bincount(offsets) > 0) - 1)[offsets]
    return np.searchsorted(np.unique(values), values)


_CUT: dict[Spacing, Callable[[Array, int], Array]] = {"width": equal_width, "count": equal_count}


@shared
def factor_codes(ctx: Context, bins: int, spacing: Spacing = "width") -> Array:
    """(rows, factors) classes: a discrete factor by value, a continuous one in bins, which may be empty."""
    coded = [
        _CUT[spacing](column, bins) if kind is Kind.CONTINUOUS else by_value(column)
        for column, kind in zip(columns(ctx.factors.values), ctx.factors.kinds, strict=True)
    ]
    return np.array(coded).T


@shared
def latent_codes(ctx: Context, bins: int, spacing: Spacing = "width") -> Array:
    """(rows, latents) bin numbers in the smallest unsigned type; widen them before any arithmetic."""
    latents = ctx.stored_latents
    codes = np.empty(latents.shape, np.min_scalar_type(bins - 1), order="F")

    def fill(groups: tuple[Array, Array]) -> None:
        for column, target in zip(columns(groups[0]), groups[1].T, strict=True):
            target[:] = _CUT[spacing](column, bins)

    groups = list(zip(column_groups(latents), column_groups(codes), strict=True))
    thread_map(fill, groups, min(ctx.threads, len(groups)))
    return codes
