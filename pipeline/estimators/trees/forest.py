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
from pipeline.estimators.trees.compiled import choose_latent, kernel, presorted, routine
from pipeline.estimators.trees.impurity import Sample, best_gini_cut, best_variance_cut, summarise_node

TREES_PER_TASK = 5


class Scratch(NamedTuple):
    orders: Array  # (2, latents, rows + 1): a node reads one half, and writes its children to the other
    visitors: Array  # query row numbers, of which each node has a stretch too
    waiting: Array  # a stack of nodes
    gains: Array  # per latent, at the node being split
    cuts: Array
    sums: Array  # the node's weight per class, or its one weighted sum
    left_sums: Array


def forest(
    train: Array, target: Array, query: Array, trees: int, depths: Sequence[int], seed: int, threads: int
) -> tuple[Array, Array]:
    """Importances (depths, latents) and outputs (depths, query rows, classes or 1); integers are classes."""
    values, order = presorted(train)
    latents, rows = values.shape
    classify = target.dtype.kind == "i"
    columns = int(target.max()) + 1 if classify else 1
    target, limits = target.astype(np.float64), np.array(depths)

    def grow(first: int) -> tuple[Array, Array]:
        rng, scratch = stream(seed, first), _scratch(latents, rows, len(query), columns)
        shares, outputs = np.zeros((len(depths), latents)), np.zeros((len(depths), len(query), columns))
        for _ in range(min(TREES_PER_TASK, trees - first)):
            weight = np.bincount(rng.integers(rows, size=rows), minlength=rows).astype(np.float64)
            credit = np.zeros_like(shares)
            _grow(
                values,
                order,
                Sample(target, weight, classify),
                query,
                limits,
                rng.random(rows),
                scratch,
                credit,
                outputs,
            )
            credit = credit.cumsum(axis=0)
            shares += credit / np.maximum(credit.sum(axis=1, keepdims=True), np.finfo(float).tiny)
        return shares, outputs

    importance = outputs = np.zeros(())
    tasks = range(0, trees, TREES_PER_TASK)
    for start in range(0, len(tasks), threads):  # a few at a time, to bound memory; summed in a fixed order
        for shares, part in thread_map(grow, tasks[start : start + threads], threads):
            importance, outputs = importance + shares, outputs + part
    return importance, outputs / trees


def _scratch(latents: int, rows: int, queries: int, columns: int) -> Scratch:
    return Scratch(
        orders=np.empty((2, latents, rows + 1), np.uint32),
        visitors=np.arange(queries, dtype=np.uint32),
        waiting=np.empty((rows + 1, 6), np.int64),
        gains=np.empty(latents),
        cuts=np.empty(latents, np.int64),
        sums=np.empty(columns),
        left_sums=np.empty(columns),
    )


@kernel
def _grow(
    values: Array,
    full_order: Array,
    sample: Sample,
    query: Array,
    limits: Array,
    luck: Array,
    scratch: Scratch,
    credit: Array,
    outputs: Array,
) -> None:
    """Grows one tree. For each depth limit, adds its predictions and its gains since the limit before."""
    orders, visitors, waiting, gains, cuts, sums, left_sums = scratch
    height = _push(waiting, 0, (0, _keep_drawn(full_order, sample.weight, orders[0]), 0, len(query), 0, 0))
    splits = 0
    while height:
        height -= 1
        start, stop, first, last, depth, limit = waiting[height]
        order, next_limit = orders[depth & 1], limit + (depth == limits[limit])
        total, pure = summarise_node(order[0, start:stop], sample, sums)
        latent = -1
        if not pure and next_limit < len(limits):
            for j in range(len(values)):
                rows = order[j, start:stop]
                if sample.classify:
                    gains[j], cuts[j] = best_gini_cut(rows, values[j], sample, total, sums, left_sums)
                else:
                    gains[j], cuts[j] = best_variance_cut(rows, values[j], sample, total, sums[0])
            latent = choose_latent(gains, luck[splits], credit[next_limit])
        for reached in range(limit, len(limits) if latent < 0 else next_limit):
            _predict(visitors[first:last], sums, total, outputs[reached])
        if latent >= 0:
            middle = start + cuts[latent]
            below, above = values[latent, order[latent, middle - 1]], values[latent, order[latent, middle]]
            _split_rows(order, orders[(depth + 1) & 1], start, middle, stop, values[latent], below)
            border = first + _split_visitors(visitors[first:last], query, latent, below / 2.0 + above / 2.0)
            height = _push(waiting, height, (middle, stop, border, last, depth + 1, next_limit))
            height = _push(waiting, height, (start, middle, first, border, depth + 1, next_limit))
            splits += 1


@routine
def _push(stack: Array, height: int, node: tuple[int, ...]) -> int:
    for field in range(len(node)):
        stack[height, field] = node[field]
    return height + 1


@routine
def _keep_drawn(order: Array, weight: Array, kept: Array) -> int:
    count = 0
    for latent in range(len(order)):
        count = 0
        for row in order[latent]:
            kept[latent, uint64(count)] = row
            count += weight[row] > 0
    return count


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
    for latent in range(len(source)):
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
