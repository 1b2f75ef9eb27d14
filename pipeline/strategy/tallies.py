"""Sums over groups of records. `weights` is (records, latents); a group is a number from 0."""

from collections.abc import Iterator
from itertools import count
from typing import Any

import numpy as np

from pipeline.core.arrays import Array, blocks
from pipeline.strategy.match_sums import match
from pipeline.strategy.record_arrays import Records, Traces

TIE = 1e-9


def hard(vectors: Array) -> Array:
    """Return weight 1 shared equally among the largest entries of each vector."""
    largest = vectors >= vectors.max(axis=-1, keepdims=True) - TIE
    return largest / largest.sum(axis=-1, keepdims=True)


def grouped(first: Array, second: Array | int = 0) -> Array:
    """Return a number for each record's pair of values, counted from 0 in sorted order."""
    return np.unique(first * (np.max(second) + 1) + second, return_inverse=True)[1]


def members(groups: Array) -> Array:
    """Return the row of one record of each group."""
    rows = np.zeros(groups.max() + 1, dtype=int)
    rows[groups] = np.arange(len(groups))
    return rows


def sums(groups: Array, weights: Array, size: int | None = None) -> Array:
    """Return the (groups, latents) sums of the weights."""
    return _selector(groups, np.arange(len(groups)), size or groups.max() + 1, len(groups)) @ weights


def tables(groups: Array, labels: Array, weights: Any, size: int) -> Iterator[Array]:
    """Yield W[group, latent, slot], the weight of the records with that label, a block of groups at a time.

    `weights` may be a sparse array.
    """
    rows, slot = labels.nonzero()
    slots, latents = labels.shape[1], weights.shape[1]
    selector = _selector(groups[rows] * slots + slot, rows, size * slots, len(labels))
    for part in blocks(size, slots * latents):
        block = selector[part.start * slots : part.stop * slots] @ weights
        dense = block if isinstance(block, np.ndarray) else block.toarray()
        yield dense.reshape(-1, slots, latents).swapaxes(1, 2)


def family_tables(records: Records, traces: Traces, weights: Any) -> Array:
    """Return W[family, latent, slot], with zeros for a family that has none of these traces."""
    return np.concatenate([*tables(traces.family, traces.labels, weights, len(records.families))])


def matches(groups: Array, labels: Array, weights: Any) -> Array:
    """Return Match(W) of each group."""
    return np.concatenate([match(block) for block in tables(groups, labels, weights, groups.max() + 1)])


def pooled_table(records: Records, by_family: Array) -> Array:
    """Return the sum of the families' tables, in which equal names share a column."""
    pooled = np.zeros((by_family.shape[1], len(records.names)))
    for table, columns in zip(by_family, records.columns, strict=True):
        pooled[:, columns] += table[:, : len(columns)]
    return pooled


def pooled_match(records: Records, by_family: Array) -> float:
    return float(match(pooled_table(records, by_family)[None])[0])


def hits(records: Records, fitted: Array, traces: Traces, weights: Array) -> Array:
    """Return how right each record is when a latent predicts its heaviest strategies in `fitted`."""
    offered = np.arange(fitted.shape[2]) < records.strategy_counts[:, None, None]
    predicted = hard(np.where(offered, fitted, -1))
    total = np.zeros(len(traces))
    for slot, labelled in enumerate(traces.labels.T):
        total[labelled] += np.vecdot(weights[labelled], predicted[traces.family[labelled], :, slot])
    return total


def disjoint_pairs(groups: Array, traces: Traces, weights: Array | None = None) -> float:
    """Count the ordered pairs of records that share a group and no label, or sum their w . w'."""
    weights = np.ones((len(groups), 1)) if weights is None else weights
    _, totals, apart = _disjoint_weights(groups, traces, weights)
    return float(np.vdot(totals, apart))


def overlapping(groups: Array, traces: Traces, weights: Array) -> Array:
    """Return (2, records): the weight in a record's group that shares a label with it, and all of it."""
    cells, _, apart = _disjoint_weights(groups, traces, weights[:, None])
    every = np.bincount(groups, weights)[groups]
    return np.array([every - apart[cells, 0], every])


def _disjoint_weights(groups: Array, traces: Traces, weights: Array) -> tuple[Array, Array, Array]:
    """Return each record's cell, each cell's weights, and its group's weights with no common label.

    A cell holds the records of one group and label set, so the work does not grow with the square of a group.
    """
    cells = grouped(groups, traces.label_set)
    totals, member = sums(cells, weights), members(cells)
    group, labels = groups[member], traces.labels[member]
    apart, first = totals * ~labels.any(axis=1, keepdims=True), np.arange(len(member))
    for gap in count(1):  # the cells of a group are adjacent
        first = first[first + gap < len(member)]
        first = first[group[first] == group[first + gap]]
        if not len(first):
            break
        disjoint = first[~(labels[first] & labels[first + gap]).any(axis=1)]
        apart[disjoint] += totals[disjoint + gap]
        apart[disjoint + gap] += totals[disjoint]
    return cells, totals, apart


def _selector(rows: Array, columns: Array, height: int, width: int) -> Any:
    from scipy.sparse import csr_array

    return csr_array((np.ones(len(rows)), (rows, columns)), shape=(height, width))
