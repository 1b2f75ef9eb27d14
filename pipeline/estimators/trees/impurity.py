"""The best cuts of a forest's node, by squared error or by Gini impurity.

A node of n rows holds n sorted entries of the first latent, then n of the second, and so on. Running sums
must be taken row by row, but the gains that follow from them are one flat loop, which the compiler turns
into vector instructions however small the node is.
"""

from typing import NamedTuple

import numpy as np
from numba import uint64

from pipeline.core.arrays import Array
from pipeline.estimators.compiling import routine
from pipeline.estimators.trees.splits import TIE, row_of, same_value

ENTRIES_AT_ONCE = 1024  # so that their sums stay in the first-level cache


# A row's value or class number, how often the bootstrap drew it, and their product: one read of memory.
DRAWN_ROW = np.dtype([("target", np.float32), ("weight", np.int32), ("weighted", np.float64)], align=True)


class Sample(NamedTuple):
    rows: Array  # of DRAWN_ROW
    classify: bool


class Scan(NamedTuple):
    """Room for the search of one node."""

    sums: Array  # the node's weight per class, or its one weighted sum
    left_sums: Array
    lefts: Array  # the weight to the left of the cut after each entry
    gains: Array  # what that cut gains, or -1 if there is no cut


class Candidates(NamedTuple):
    """The best cut of each latent that may be the best of all, or tie with it."""

    latents: Array
    gains: Array
    cuts: Array  # how many rows go left


def empty_search(latents: int, rows: int, columns: int) -> tuple[Scan, Candidates]:
    entries = max(rows, ENTRIES_AT_ONCE)
    scan = Scan(np.empty(columns), np.empty(columns), np.empty(entries, np.int32), np.empty(entries))
    return scan, Candidates(np.empty(latents, np.uint32), np.empty(latents), np.empty(latents, np.int64))


@routine
def is_pure(entries: Array, size: int, rows: Array) -> bool:
    """Return whether the node's rows share one target."""
    index, target = size - 1, rows[row_of(entries[0])]["target"]
    while index and rows[row_of(entries[uint64(index)])]["target"] == target:
        index -= 1
    return index == 0


@routine
def sum_node(entries: Array, size: int, sample: Sample, sums: Array) -> float:
    """Fills `sums` with the node's weight per class, or with its one weighted sum, and returns its weight."""
    sums[:] = total = 0.0
    for index in range(size):
        row = row_of(entries[index])
        total += sample.rows[row]["weight"]
        if sample.classify:
            sums[uint64(sample.rows[row]["target"])] += sample.rows[row]["weight"]
        else:
            sums[0] += sample.rows[row]["weighted"]
    return total


@routine
def search_node(entries: Array, size: int, sample: Sample, scan: Scan, candidates: Candidates) -> int:
    """Fills in the candidates and counts them. `entries` begin with the node's, and go on past them."""
    if size == 2 and not sample.classify:
        return _search_pair(entries, sample, candidates)
    latents, best, first, kept = len(candidates.latents), 0.0, 0, 0
    step = latents if size * latents <= ENTRIES_AT_ONCE else max(1, ENTRIES_AT_ONCE // size)
    total = sum_node(entries, size, sample, scan.sums) if sample.classify else 0.0
    while first < latents:
        part, count = entries[uint64(first * size) :], min(step, latents - first) * size
        if sample.classify:
            largest = _gini_gains(part, count, size, sample, total, scan)
        else:
            largest = _variance_gains(part, count, size, sample, scan)
        best = max(best, largest)
        if largest >= best * (1 - TIE):
            kept = _keep_best(scan.gains, count, size, first, best * (1 - TIE), candidates, kept)
        first += step
    return kept


@routine
def _search_pair(entries: Array, sample: Sample, candidates: Candidates) -> int:
    """Search a node of two rows, as a third of all are. Every latent that tells them apart ties."""
    one, other, kept = row_of(entries[0]), row_of(entries[1]), 0
    total, summed = (
        sample.rows[one]["weight"] + sample.rows[other]["weight"],
        sample.rows[one]["weighted"] + sample.rows[other]["weighted"],
    )
    gain = _variance_gain(sample.rows[one]["weight"], sample.rows[one]["weighted"], total, summed)
    for latent in range(len(candidates.latents)):
        candidates.latents[uint64(kept)], candidates.gains[latent], candidates.cuts[latent] = latent, gain, 1
        kept += not same_value(entries[2 * latent], entries[2 * latent + 1])
    return kept


@routine
def _variance_gain(left: float, left_sum: float, total: float, summed: float) -> float:
    excess = left_sum * total - summed * left
    return excess * excess / (left * (total - left) * total)


@routine
def _variance_gains(entries: Array, count: int, size: int, sample: Sample, scan: Scan) -> float:
    """Fills in the fall in squared error for the first `count` entries, and returns the largest."""
    lefts, gains, start = scan.lefts, scan.gains, 0
    total, summed = 0, 0.0
    while start < count:
        total, summed = 0, 0.0
        for index in range(uint64(start), uint64(start + size)):
            row = row_of(entries[index])
            total += sample.rows[row]["weight"]
            summed += sample.rows[row]["weighted"]
            lefts[index], gains[index] = total, summed
        start += size
    largest = _bits(-1.0)
    for index in range(count):
        left = np.float64(lefts[index])
        gain = _variance_gain(left, gains[index], np.float64(total), summed)
        gains[index] = gain = gain if _can_cut(entries, index, left, np.float64(total)) else -1.0
        largest = max(largest, _bits(gain))
    return np.int64(largest).view(np.float64)


@routine
def _gini_gains(entries: Array, count: int, size: int, sample: Sample, total: float, scan: Scan) -> float:
    """Fill in the fall in Gini impurity, and return the largest. Sums are updated row by row."""
    sums, left_sums, _, gains = scan
    squares, largest, start = 0.0, -1.0, 0
    for weight in sums:
        squares += weight * weight
    while start < count:
        left_sums[:] = 0.0
        left, left_squares, right_squares = 0.0, 0.0, squares
        for index in range(uint64(start), uint64(start + size)):
            row = row_of(entries[index])
            label, moved = uint64(sample.rows[row]["target"]), sample.rows[row]["weight"]
            left += moved
            left_squares += moved * (2 * left_sums[label] + moved)
            right_squares -= moved * (2 * (sums[label] - left_sums[label]) - moved)
            left_sums[label] += moved
            gain = left_squares / left + right_squares / (total - left) - squares / total
            gain = abs(gain) if _can_cut(entries, index, left, total) else -1.0  # 0 can round down
            gains[index], largest = gain, max(largest, gain)
        start += size
    return largest


@routine
def _can_cut(entries: Array, index: int, left: float, total: float) -> bool:
    return (left < total) & (not same_value(entries[index], entries[uint64(index) + uint64(1)]))


@routine
def _bits(gain: float) -> np.int64:
    """Return an integer that orders like the gain. A maximum of integers vectorises, unlike floats'."""
    return np.float64(gain).view(np.int64)


@routine
def _keep_best(
    gains: Array, count: int, size: int, first_latent: int, least: float, candidates: Candidates, kept: int
) -> int:
    """Adds the first best cut of each latent that gains at least `least`, and counts all the candidates."""
    low, high = count, 0
    for index in range(count):
        low = min(low, index if gains[index] >= least else count)
        high = max(high, index if gains[index] >= least else 0)
    latent, cut, best = first_latent + low // size, low % size, -1.0
    for index in range(uint64(low), uint64(high + 1)):
        cut += 1
        if gains[index] >= least and gains[index] > best:
            kept += best < 0
            last, best = uint64(kept - 1), gains[index]
            candidates.latents[last], candidates.gains[last], candidates.cuts[last] = latent, best, cut
        if cut == size:
            latent, cut, best = latent + 1, 0, -1.0
    return kept
