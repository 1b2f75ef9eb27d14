"""The exact least-squares split of a node, found without trying most cuts.

Each latent's sorted rows are divided into runs. A tally per run gives the gain of the cut at its end, as
in a histogram booster, and also a bound on every cut inside it. Only the few runs whose bound reaches the
best gain so far are then read row by row.
"""

from math import isqrt
from typing import NamedTuple

import numpy as np
from numba import uint64

from pipeline.core.arrays import Array
from pipeline.estimators.compiling import routine
from pipeline.estimators.trees.splits import TIE, sorted_entries

FIELDS = 3
NEGATIVE, POSITIVE, COUNT = range(FIELDS)  # a run's tally: its residuals summed by sign, and its rows


class Runs(NamedTuple):
    values: Array  # (latents, rows)
    order: Array  # (latents, rows): row numbers by rising value
    place: Array  # (rows, latents): where the tally of the row's run begins
    first: Array  # latent j has the runs from first[j] up to first[j + 1]
    start: Array  # its run r is order[j, start[r] : stop[r]]
    stop: Array


class Node(NamedTuple):
    """The rows whose `node_of` is `number`, how many they are, and their mean residual."""

    number: int
    node_of: Array
    size: float
    mean: float


def sorted_runs(train: Array) -> Runs:
    """Cut each latent into about sqrt(rows) runs, shorter at the ends, where bounds are loosest."""
    values = np.ascontiguousarray(train.T)
    order = sorted_entries(values).astype(np.uint32)
    rows = len(train)
    marks = np.ceil((rows - 1) * np.sin(np.linspace(0, np.pi / 2, isqrt(rows))[1:]) ** 2).astype(int)
    run_of, first, starts, stops = np.empty(train.shape, np.uint32), [0], [], []
    for latent, rising in enumerate(np.take_along_axis(values, order, axis=1)):
        around = rising.searchsorted(rising[marks]), rising.searchsorted(rising[marks - 1], side="right")
        edges = np.unique(np.concatenate([[0, rows], *around]))
        run_of[order[latent], latent] = first[-1] + np.arange(len(edges) - 1).repeat(np.diff(edges))
        first.append(first[-1] + len(edges) - 1)
        starts.append(edges[:-1])
        stops.append(edges[1:])
    return Runs(
        values,
        order,
        FIELDS * run_of,
        np.array(first, np.uint32),
        np.concatenate(starts),
        np.concatenate(stops),
    )


@routine
def tally(runs: Runs, rows: Array, count: int, residual: Array, tallies: Array) -> None:
    """Fills the tallies, one run after another, from the first `count` of `rows`, or from all that exist."""
    everything = count == len(residual)
    tallies[:] = 0.0
    if everything:
        for run in range(len(runs.start)):
            tallies[FIELDS * run + COUNT] = runs.stop[run] - runs.start[run]
    for index in range(count):
        row = uint64(index) if everything else uint64(rows[index])
        value, places = residual[row], runs.place[row]
        of_sign, counts = tallies[uint64(value > 0) :], tallies[COUNT:]
        for latent in range(len(places)):
            of_sign[places[latent]] += value
            if not everything:
                counts[places[latent]] += 1


@routine
def node_in(runs: Runs, tallies: Array, number: int, node_of: Array) -> Node:
    """Return the node that has these tallies."""
    size = total = 0.0
    for run in range(runs.first[1]):
        negative, positive, count = _tally_of(tallies, run)
        size, total = size + count, total + (negative + positive)
    return Node(number, node_of, size, total / size)


@routine
def rows_in(rows: Array, node_of: Array, number: int, members: Array) -> int:
    """Copies to `members` those of the rows that are in the node, and counts them."""
    count = 0
    for index in range(len(rows)):
        members[uint64(count)] = row = rows[index]
        count += node_of[row] == number
    return count


@routine
def cuts_between_runs(runs: Runs, tallies: Array, node: Node, gains: Array, cuts: Array) -> float:
    """Fills in each latent's best gain at the end of a run, or -1, and returns the largest.

    A cut is the place in the latent's order where the right side begins.
    """
    best = -1.0
    for latent in range(len(gains)):
        most, cut, left, excess = -1.0, 0, 0.0, 0.0
        for run in range(runs.first[latent], runs.first[latent + 1]):
            negative, positive, count = _tally_of(tallies, run)
            left, excess = left + count, excess + (positive + negative - count * node.mean)
            gain = _gain(left, excess, node)
            if gain > most and 0 < left < node.size:
                most, cut = gain, runs.stop[run]
        gains[latent], cuts[latent], best = most, cut, max(best, most)
    return best


@routine
def cuts_inside_runs(
    runs: Runs,
    tallies: Array,
    residual: Array,
    node: Node,
    best: float,
    gains: Array,
    cuts: Array,
    spare: Array,
) -> None:
    """Improves on those. A gain ends exact for the best latent and its ties; the others' may be too low."""
    for latent in range(len(gains)):
        left = excess = 0.0
        for run in range(runs.first[latent], runs.first[latent + 1]):
            negative, positive, count = _tally_of(tallies, run)
            # No cut inside gains more than the run's most extreme excess would at its most lopsided cut.
            drift = count * node.mean
            extreme = max(excess + positive - min(drift, 0.0), max(drift, 0.0) - excess - negative)
            if (count > 1) & (
                _gain(min(left, node.size - left - count) + 1, extreme, node) >= best * (1 - TIE)
            ):
                order, value = runs.order[latent, runs.start[run] : runs.stop[run]], runs.values[latent]
                gain, cut = _best_inside(order, value, residual, left, excess, node, spare)
                if gain > gains[latent]:
                    gains[latent], cuts[latent], best = gain, runs.start[run] + cut, max(best, gain)
            left, excess = left + count, excess + (positive + negative - drift)


@routine
def threshold_at(runs: Runs, latent: int, cut: int, node: Node) -> float:
    """Return the point halfway between the node's values on either side of the cut."""
    order, value = runs.order[latent], runs.values[latent]
    below, above = cut - 1, cut
    while node.node_of[order[below]] != node.number:
        below -= 1
    while node.node_of[order[above]] != node.number:
        above += 1
    return value[order[below]] / 2.0 + value[order[above]] / 2.0


@routine
def _gain(left: float, excess: float, node: Node) -> float:
    """Return the fall in squared error when `left` rows, which in sum top the mean by `excess`, go left."""
    return excess * excess * node.size / (left * (node.size - left))


@routine
def _tally_of(tallies: Array, run: int) -> tuple[float, float, float]:
    place = FIELDS * np.int64(run)
    return (
        tallies[uint64(place + NEGATIVE)],
        tallies[uint64(place + POSITIVE)],
        tallies[uint64(place + COUNT)],
    )


@routine
def _best_inside(
    order: Array, value: Array, residual: Array, left: float, excess: float, node: Node, places: Array
) -> tuple[float, int]:
    best, cut, previous, count = -1.0, 0, np.float32(np.inf), 0
    if value[order[0]] < value[order[-1]]:
        for index in range(len(order)):  # a loop of its own, since a branch on this is often mispredicted
            places[uint64(count)] = index
            count += node.node_of[order[index]] == node.number
    for member in range(count):
        row = order[places[member]]
        gain = _gain(left, excess, node) if value[row] > previous else -1.0
        if gain > best:
            best, cut = gain, places[member]
        left, excess, previous = left + 1, excess + (residual[row] - node.mean), value[row]
    return best, cut
