"""scikit-learn's random forest, with every latent tried at every split.

Rows are sorted once per latent. A bootstrap sample is a weight per row, and a node is a stretch of each
sorted order, which a split partitions without sorting again. Query rows go down the tree as it grows.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numba import uint64

from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.core.threads import thread_map
from pipeline.estimators.compiling import kernel, routine
from pipeline.estimators.trees.impurity import Sample, gini_gains, summarise_node, variance_gains
from pipeline.estimators.trees.splits import choose_latent, presorted

TREES_PER_TASK = 10


class Problem(NamedTuple):
    values: Array  # (latents, rows)
    order: Array  # (latents, rows): row numbers by rising value
    target: Array
    classify: bool
    query: Array  # (query rows, latents)
    limits: Array  # the rising depths at which the trees are read


class Scratch(NamedTuple):
    weight: Array
    orders: Array  # (2, latents, rows + 1): a node reads one half, and writes its children to the other
    visitors: Array  # query row numbers, of which each node has a stretch too
    waiting: Array  # a stack of nodes
    gains: Array  # (latents, rows): of every cut of the node being split
    best: Array  # each latent's largest
    sums: Array  # the node's weight per class, or its one weighted sum
    left_sums: Array


def forest(
    train: Array, target: Array, query: Array, trees: int, depths: Sequence[int], seed: int, threads: int
) -> tuple[Array, Array]:
    """Importances (depths, latents) and outputs (depths, query rows, classes or 1); integers are classes."""
    rows, latents = train.shape
    classify = target.dtype.kind == "i"
    columns = int(target.max()) + 1 if classify else 1
    problem = Problem(*presorted(train), target.astype(np.float64), classify, query, np.array(depths))

    def grow(first: int) -> tuple[Array, Array]:
        rng, count = stream(seed, first), min(TREES_PER_TASK, trees - first)
        draws, luck = rng.integers(rows, size=(count, rows), dtype=np.uint32), rng.random((count, rows))
        credit = np.zeros((count, len(depths), latents))
        outputs = np.zeros((len(depths), len(query), columns))
        _grow_trees(problem, draws, luck, _scratch(latents, rows, len(query), columns), credit, outputs)
        credit = credit.cumsum(axis=1)
        shares = credit / np.maximum(credit.sum(axis=2, keepdims=True), np.finfo(float).tiny)
        return shares.sum(axis=0), outputs

    importance = outputs = np.zeros(())
    tasks = range(0, trees, TREES_PER_TASK)
    for start in range(0, len(tasks), threads):  # a few at a time, to bound memory; summed in a fixed order
        for shares, part in thread_map(grow, tasks[start : start + threads], threads):
            importance, outputs = importance + shares, outputs + part
    return importance, outputs / trees


def _scratch(latents: int, rows: int, queries: int, columns: int) -> Scratch:
    return Scratch(
        weight=np.empty(rows),
        orders=np.empty((2, latents, rows + 1), np.uint32),
        visitors=np.arange(queries, dtype=np.uint32),
        waiting=np.empty((rows + 1, 6), np.int64),
        gains=np.empty((latents, rows)),
        best=np.empty(latents),
        sums=np.empty(columns),
        left_sums=np.empty(columns),
    )


@kernel
def _grow_trees(
    problem: Problem, draws: Array, luck: Array, scratch: Scratch, credit: Array, outputs: Array
) -> None:
    for tree in range(len(draws)):
        drawn = _bootstrap(draws[tree], problem.order, scratch.weight, scratch.orders[0])
        _grow(problem, drawn, luck[tree], scratch, credit[tree], outputs)


@routine
def _bootstrap(draws: Array, order: Array, weight: Array, kept: Array) -> int:
    """Weighs each row by its draws, keeps the drawn ones in each latent's order, and counts them."""
    weight[:] = 0.0
    for row in draws:
        weight[row] += 1
    count = 0
    for latent in range(len(order)):
        count = 0
        for row in order[latent]:
            kept[latent, uint64(count)] = row
            count += weight[row] > 0
    return count


@routine
def _grow(problem: Problem, drawn: int, luck: Array, scratch: Scratch, credit: Array, outputs: Array) -> None:
    """Grows one tree. For each depth limit, adds its predictions and its gains since the limit before."""
    values, _, target, classify, query, limits = problem
    weight, orders, visitors, waiting, gains, best, sums, left_sums = scratch
    sample = Sample(target, weight, classify)
    height, splits = _push(waiting, 0, (0, drawn, 0, len(query), 0, 0)), 0
    while height:
        height -= 1
        start, stop, first, last, depth, limit = waiting[height]
        order, next_limit = orders[depth & 1], limit + (depth == limits[limit])
        total, pure = summarise_node(order[0, start:stop], sample, sums)
        latent = -1
        if not pure and next_limit < len(limits):
            for j in range(len(values)):
                rows = order[j, start:stop]
                if classify:
                    best[j] = gini_gains(rows, values[j], sample, total, sums, left_sums, gains[j])
                else:
                    best[j] = variance_gains(rows, values[j], sample, total, sums[0], gains[j])
            latent = choose_latent(best, luck[splits], credit[next_limit])
        for reached in range(limit, len(limits) if latent < 0 else next_limit):
            _predict(visitors[first:last], sums, total, outputs[reached])
        if latent >= 0:
            middle = start + 1 + _find(gains[latent], best[latent])
            below, above = values[latent, order[latent, middle - 1]], values[latent, order[latent, middle]]
            _split_rows(order, orders[(depth + 1) & 1], start, middle, stop, values[latent], below)
            border = first + _split_visitors(visitors[first:last], query, latent, below / 2.0 + above / 2.0)
            height = _push(waiting, height, (middle, stop, border, last, depth + 1, next_limit))
            height = _push(waiting, height, (start, middle, first, border, depth + 1, next_limit))
            splits += 1


@routine
def _push(stack: Array, height: int, node: tuple[int, int, int, int, int, int]) -> int:
    """Adds a node, unless it is a single row that no query reaches."""
    for field in range(len(node)):
        stack[uint64(height), field] = node[field]
    start, stop, first, last, _, _ = node
    return height + ((stop - start > 1) | (last > first))


@routine
def _find(gains: Array, best: float) -> int:
    index = 0
    while gains[uint64(index)] < best:
        index += 1
    return index


@routine
def _predict(visitors: Array, sums: Array, total: float, outputs: Array) -> None:
    for column in range(len(sums)):
        if sums[column]:
            for visitor in visitors:
                outputs[visitor, column] += sums[column] / total


@routine
def _split_rows(
    source: Array, result: Array, start: int, middle: int, stop: int, value: Array, largest_left: float
) -> None:
    """Partitions the stretch of every latent's order, keeping each side sorted."""
    for latent in range(len(source) if stop - start > 2 else 1):  # two leaves are read from one order only
        left, right = start, middle
        for row in source[latent, start:stop]:
            goes_left = value[row] <= largest_left
            result[latent, uint64(right + goes_left * (left - right))] = row
            left += goes_left
            right += 1 - goes_left


@routine
def _split_visitors(visitors: Array, query: Array, latent: int, threshold: float) -> int:
    """Moves the query rows that go left to the front, and counts them."""
    count = 0
    for index in range(len(visitors)):
        visitor = visitors[index]
        visitors[index], visitors[uint64(count)] = visitors[uint64(count)], visitor
        count += query[visitor, latent] <= threshold
    return count
