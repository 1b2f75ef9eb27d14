"""scikit-learn's random forest, with every latent tried at every split.

Rows are sorted once per latent, and a bootstrap sample is a weight per row. A node is one stretch of memory
with its rows in each latent's order, which a split partitions without sorting again. So a small node stays
in the cache, however many rows and latents there are. Query rows go down the tree as it grows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.core.threads import thread_map
from pipeline.estimators.compiling import kernel, routine
from pipeline.estimators.trees.impurity import (
    DRAWN_ROW,
    Candidates,
    Sample,
    Scan,
    empty_search,
    is_pure,
    search_node,
    sum_node,
)
from pipeline.estimators.trees.splits import choose_split, row_of, sorted_entries, value_of

TREES_PER_TASK = 10


class Problem(NamedTuple):
    entries: Array  # the sorted entries of one latent after another
    query: Array  # (latents, query rows)
    limits: Array  # the rising depths at which the trees are read


class Scratch(NamedTuple):
    sample: Sample
    scan: Scan
    candidates: Candidates
    entries: Array  # (2, (latents + 1) * rows): a node reads one half, and writes its children to the other
    goes_left: Array  # by row
    visitors: Array  # (2, query rows): their numbers, of which each node has a stretch too
    waiting: Array  # a stack of nodes


def forest(
    train: Array, target: Array, query: Array, trees: int, depths: Sequence[int], seed: int, threads: int
) -> tuple[Array, Array]:
    """Return (depths, latents) importances and (depths, query rows, classes or 1) outputs.

    A target of integers holds classes.
    """
    rows, latents = train.shape
    columns = int(target.max()) + 1 if target.dtype.kind == "i" else 1
    problem = Problem(sorted_entries(train.T).ravel(), np.ascontiguousarray(query.T), np.array(depths))

    def grow(first: int) -> tuple[Array, Array]:
        rng, count = stream(seed, first), min(TREES_PER_TASK, trees - first)
        draws, luck = rng.integers(rows, size=(count, rows), dtype=np.uint32), rng.random((count, rows))
        credit = np.zeros((count, len(depths), latents))
        outputs = np.zeros((len(depths), len(query), columns))
        _grow_trees(problem, draws, luck, _scratch(target, columns, *query.shape), credit, outputs)
        credit = credit.cumsum(axis=1)
        shares = credit / np.maximum(credit.sum(axis=2, keepdims=True), np.finfo(float).tiny)
        return shares.sum(axis=0), outputs

    importance = outputs = np.zeros(())
    tasks = range(0, trees, TREES_PER_TASK)
    for start in range(0, len(tasks), threads):  # a few at a time, to bound memory; summed in a fixed order
        for shares, part in thread_map(grow, tasks[start : start + threads], threads):
            importance, outputs = importance + shares, outputs + part
    return importance, outputs / trees


def _scratch(target: Array, columns: int, queries: int, latents: int) -> Scratch:
    rows = len(target)
    drawn = np.empty(rows, DRAWN_ROW)
    drawn["target"] = target
    return Scratch(
        Sample(drawn, classify=target.dtype.kind == "i"),
        *empty_search(latents, rows, columns),
        entries=np.empty((2, (latents + 1) * rows), np.int64),
        goes_left=np.empty(rows, np.uint8),
        visitors=np.empty((2, queries), np.uint32),
        waiting=np.empty((rows + 1, 6), np.int64),
    )


@kernel
def _grow_trees(
    problem: Problem, draws: Array, luck: Array, scratch: Scratch, credit: Array, outputs: Array
) -> None:
    for tree in range(len(draws)):
        drawn = _bootstrap(draws[tree], problem.entries, scratch) // len(problem.query)
        _grow(problem, drawn, luck[tree], scratch, credit[tree], outputs)


@routine
def _bootstrap(draws: Array, entries: Array, scratch: Scratch) -> int:
    """Weighs each row by its draws and fills the root, whose entries it counts."""
    drawn, root, kept = scratch.sample.rows, scratch.entries[0], scratch.goes_left
    for row in range(len(drawn)):
        drawn[row]["weight"] = 0
    for row in draws:
        drawn[row]["weight"] += 1
    for row in range(len(drawn)):
        drawn[row]["weighted"], kept[row] = (
            drawn[row]["weight"] * np.float64(drawn[row]["target"]),
            drawn[row]["weight"] > 0,
        )
    for visitor in range(scratch.visitors.shape[1]):
        scratch.visitors[0, visitor] = visitor
    count = 0
    for entry in entries:
        root[uint64(count)] = entry
        count += kept[row_of(entry)]
    return count


@routine
def _grow(problem: Problem, drawn: int, luck: Array, scratch: Scratch, credit: Array, outputs: Array) -> None:
    """Grows one tree. For each depth limit, adds its predictions and its gains since the limit before."""
    _, query, limits = problem
    sample, scan, candidates, halves, goes_left, visitors, waiting = scratch
    latents = len(query)
    room = latents + 1  # a node has a spare entry for each row, since a split writes one past its end
    height, splits = _push(waiting, 0, (0, drawn, 0, query.shape[1], 0, 0)), 0
    while height:
        height -= 1
        start, stop, first, last, depth, limit = waiting[uint64(height)]
        here, below, size = uint64(depth & 1), uint64(~depth & 1), stop - start
        entries, arrived = halves[here][uint64(start * room) :], visitors[here][uint64(first) : uint64(last)]
        if is_pure(entries, size, sample.rows):
            for reached in range(limit, len(limits)):
                _predict_pure(arrived, sample, row_of(entries[0]), outputs[uint64(reached)])
            continue
        chosen, next_limit = -1, limit + (depth == limits[uint64(limit)])
        if next_limit < len(limits):
            count, share = search_node(entries, size, sample, scan, candidates), credit[uint64(next_limit)]
            chosen = choose_split(candidates.latents, candidates.gains, count, luck[uint64(splits)], share)
        for reached in range(limit, len(limits) if chosen < 0 else next_limit):
            _predict(arrived, scan.sums, sum_node(entries, size, sample, scan.sums), outputs[uint64(reached)])
        if chosen >= 0:
            latent, cut = candidates.latents[uint64(chosen)], candidates.cuts[uint64(chosen)]
            ordered, children = entries[uint64(latent * size) :], halves[below][uint64(start * room) :]
            if size == 2:  # a leaf of one row is read from its first entry alone
                children[0], children[uint64(room)] = ordered[0], ordered[1]
            else:
                for index in range(size):
                    goes_left[row_of(ordered[index])] = index < cut
                _split_entries(entries, size * latents, goes_left, children, cut * room)
            threshold = value_of(ordered[uint64(cut - 1)]) / 2.0 + value_of(ordered[uint64(cut)]) / 2.0
            border = first + _split_visitors(
                arrived, query[latent], threshold, visitors[below][uint64(first) :]
            )
            height = _push(waiting, height, (start + cut, stop, border, last, depth + 1, next_limit))
            height = _push(waiting, height, (start, start + cut, first, border, depth + 1, next_limit))
            splits += 1


@routine
def _predict_pure(visitors: Array, sample: Sample, row: np.uint64, outputs: Array) -> None:
    target = np.float64(sample.rows[row]["target"])
    column, value = (np.uint64(target), 1.0) if sample.classify else (uint64(0), target)
    for visitor in visitors:
        outputs[visitor, column] += value


@routine
def _push(stack: Array, height: int, node: tuple[int, int, int, int, int, int]) -> int:
    """Adds a node, unless it is a single row that no query reaches."""
    for field in range(len(node)):
        stack[uint64(height), field] = node[field]
    start, stop, first, last, _, _ = node
    return height + ((stop - start > 1) | (last > first))


@routine
def _predict(visitors: Array, sums: Array, total: float, outputs: Array) -> None:
    for column in range(len(sums)):
        if sums[column]:
            for visitor in visitors:
                outputs[visitor, column] += sums[column] / total


@routine
def _split_entries(entries: Array, count: int, goes_left: Array, children: Array, right: int) -> None:
    """Writes the left child's entries from 0 and the right child's from `right`, both in their order."""
    left = 0
    for index in range(count):
        entry = entries[index]
        side = goes_left[row_of(entry)]
        children[uint64(left)] = children[uint64(right + index - left)] = entry  # cheaper than choosing
        left += side


@routine
def _split_visitors(visitors: Array, value: Array, threshold: np.float32, children: Array) -> int:
    """Fills `children` from the front with the query rows that go left, and counts those."""
    front, back = 0, len(visitors) - 1
    for visitor in visitors:
        goes_left = value[visitor] <= threshold
        children[uint64(front)] = children[uint64(back)] = visitor
        front += goes_left
        back -= 1 - goes_left
    return front
