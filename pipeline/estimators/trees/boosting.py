"""scikit-learn's gradient-boosted classifier.

Each stage fits a small least-squares tree to every class's residual. Two classes get mirrored trees with
half the step each, which equals scikit-learn's single tree.
"""

from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.threads import thread_map
from pipeline.estimators.compiling import kernel, routine
from pipeline.estimators.trees import LEARNING_RATE, STAGE_DEPTH, STAGES
from pipeline.estimators.trees.runs import (
    FIELDS,
    Node,
    Runs,
    cuts_between_runs,
    cuts_inside_runs,
    node_in,
    rows_in,
    sorted_runs,
    tally,
    threshold_at,
)
from pipeline.estimators.trees.splits import choose_split

LEAVES = 2**STAGE_DEPTH
NODES = 2 * LEAVES
LEAST_VARIANCE = float(np.finfo(float).eps)
LEAST_CURVATURE = 1e-150
LANES = 4  # neighbouring rows add to separate sums, so that none waits for the one before


class Tree(NamedTuple):
    """Room for one tree. The root is node 1, and node n has the children 2n and 2n + 1."""

    step: Array  # what a leaf adds to the logit
    sums: Array  # (LANES, nodes, 2): of a leaf's residuals, and of its p (1 - p)
    node_of: Array  # the deepest node so far of each row
    query_node_of: Array
    members: Array  # the rows of one node
    tallies: Array  # (nodes, FIELDS * runs)
    tried: Array  # the numbers of all the latents
    gains: Array  # of each, at the node being split
    cuts: Array


def boosting(train: Array, labels: Array, query: Array, seed: int, threads: int) -> tuple[Array, Array]:
    """Return each latent's total gain, and for each query row, numbers in proportion to its classes' odds."""
    runs, rng, sizes = sorted_runs(train), np.random.default_rng(seed), np.bincount(labels)
    classes, rows = len(sizes), len(train)
    prior = np.log(sizes / rows)[:, None]
    logits, query_logits = prior.repeat(rows, axis=1), prior.repeat(len(query), axis=1)
    residuals, luck = np.empty_like(logits), np.empty((classes, LEAVES))
    credit = np.zeros((classes, train.shape[1]))
    rate = LEARNING_RATE * (classes - 1) / classes
    query = np.ascontiguousarray(query.T)
    trees = [_empty_tree(runs, query.shape[1]) for _ in range(min(threads, classes))]

    def advance(thread: int) -> None:
        for k in range(thread, classes, len(trees)):
            _boost(
                runs, trees[thread], residuals[k], luck[k], rate, query, credit[k], logits[k], query_logits[k]
            )

    for _ in range(STAGES):
        np.exp(np.subtract(logits, logits.max(axis=0), out=residuals), out=residuals)
        residuals /= -residuals.sum(axis=0)
        residuals[labels, np.arange(rows)] += 1
        rng.random(out=luck)
        thread_map(advance, range(len(trees)), len(trees))
    return credit.sum(axis=0), np.exp(query_logits - query_logits.max(axis=0)).T


def _empty_tree(runs: Runs, queries: int) -> Tree:
    latents, rows = runs.values.shape
    return Tree(
        step=np.empty(NODES),
        sums=np.empty((LANES, NODES, 2)),
        node_of=np.empty(rows, np.uint8),
        query_node_of=np.empty(queries, np.uint8),
        members=np.empty(rows + 1, np.uint32),
        tallies=np.empty((LEAVES, FIELDS * len(runs.start))),
        tried=np.arange(latents, dtype=np.uint32),
        gains=np.empty(latents),
        cuts=np.empty(latents, np.int64),
    )


@kernel
def _boost(
    runs: Runs,
    tree: Tree,
    residual: Array,
    luck: Array,
    rate: float,
    query: Array,
    credit: Array,
    logit: Array,
    query_logit: Array,
) -> None:
    """Grows one class's tree, and adds a Newton step per leaf to that class's logits."""
    tree.node_of[:] = tree.query_node_of[:] = 1
    tally(runs, tree.members, len(residual), residual, tree.tallies[1])
    for number in range(1, LEAVES):
        node = node_in(runs, tree.tallies[number], number, tree.node_of)
        latent = _best_latent(runs, tree, node, residual, luck[number], credit)
        # A node that is not split sends all its rows left.
        cut, threshold = len(residual), np.inf
        if latent >= 0:
            cut = tree.cuts[latent]
            threshold = threshold_at(runs, latent, cut, node)
        right = _hand_down(tree.node_of, number, runs.values[latent], threshold)
        _hand_down(tree.query_node_of, number, query[latent], threshold)
        if 2 * number < LEAVES:
            small_is_right = 2 * right < node.size
            rows = runs.order[latent][cut:] if small_is_right else runs.order[latent][:cut]
            _tally_children(runs, tree, 2 * number + int(small_is_right), rows, residual)
    _newton_steps(tree, residual, rate)
    for row in range(len(logit)):
        logit[row] += tree.step[tree.node_of[row]]
    for row in range(len(query_logit)):
        query_logit[row] += tree.step[tree.query_node_of[row]]


@routine
def _best_latent(runs: Runs, tree: Tree, node: Node, residual: Array, luck: float, credit: Array) -> int:
    """Return the latent to split the node on, or -1. Its cut is left in `tree.cuts`."""
    if node.size < 2:
        return -1
    best = cuts_between_runs(runs, tree.tallies[node.number], node, tree.gains, tree.cuts)
    least = LEAST_VARIANCE * node.size
    if best <= least and _squared_error(node, residual) <= least:  # no cut gains more than the whole error
        return -1
    cuts_inside_runs(
        runs, tree.tallies[node.number], residual, node, best, tree.gains, tree.cuts, tree.members
    )
    return choose_split(tree.tried, tree.gains, len(tree.gains), luck, credit)


@routine
def _squared_error(node: Node, residual: Array) -> float:
    error = 0.0
    for row in range(len(residual)):
        error += (node.node_of[row] == node.number) * (residual[row] - node.mean) ** 2
    return error


@routine
def _hand_down(node_of: Array, number: int, value: Array, threshold: float) -> np.int32:
    """Moves the node's rows to its children, and counts those that go right.

    It reads every row, which vector instructions do faster than a list of the node's own could be read.
    """
    right = np.int32(0)
    for row in range(len(node_of)):
        inside = node_of[row] == np.uint8(number)
        goes_right = inside & (value[row] > threshold)
        node_of[row] += inside * node_of[row] + goes_right
        right = np.int32(right + goes_right)
    return right


@routine
def _tally_children(runs: Runs, tree: Tree, small: int, rows: Array, residual: Array) -> None:
    """Counts the smaller child, which is among `rows`. The other is what remains of their parent."""
    count = rows_in(rows, tree.node_of, small, tree.members)
    whole, part, rest = tree.tallies[small // 2], tree.tallies[small], tree.tallies[small ^ 1]
    tally(runs, tree.members, count, residual, part)
    for index in range(len(rest)):
        rest[index] = whole[index] - part[index]


@routine
def _newton_steps(tree: Tree, residual: Array, rate: float) -> None:
    sums = tree.sums
    sums[:] = 0.0
    for row in range(len(residual)):
        lane, leaf, size = row % LANES, tree.node_of[row], abs(residual[row])
        sums[lane, leaf, 0] += residual[row]
        sums[lane, leaf, 1] += size * (1 - size)
    for leaf in range(LEAVES, NODES):
        total = curvature = 0.0
        for lane in range(LANES):
            total, curvature = total + sums[lane, leaf, 0], curvature + sums[lane, leaf, 1]
        tree.step[leaf] = rate * total / curvature if curvature > LEAST_CURVATURE else 0.0
