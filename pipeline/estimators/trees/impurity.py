"""The best cut of a forest's node along one latent, by squared error or by Gini impurity."""

from typing import NamedTuple

from numba import uint64

from pipeline.core.arrays import Array
from pipeline.estimators.trees.compiled import routine


class Sample(NamedTuple):
    target: Array  # each row's value, or the number of its class
    weight: Array  # how often the bootstrap drew it
    classify: bool


@routine
def summarise_node(rows: Array, sample: Sample, sums: Array) -> tuple[float, bool]:
    """The rows' weight, and whether they share one target. Fills `sums` per class, or with their one sum."""
    target, weight, classify = sample
    total, summed, pure = 0.0, 0.0, True
    for row in rows:
        total += weight[row]
        summed += weight[row] * target[row]
        pure &= target[row] == target[rows[0]]
    if classify:
        sums[:] = 0.0
        for row in rows:
            sums[uint64(target[row])] += weight[row]
    else:
        sums[0] = summed
    return total, pure


@routine
def best_variance_cut(
    rows: Array, value: Array, sample: Sample, total: float, summed: float
) -> tuple[float, int]:
    """The largest fall in squared error (negative if there is no cut), and how many sorted rows go left."""
    target, weight, _ = sample
    best, cut, left, left_sum = -1.0, 0, 0.0, 0.0
    for index in range(len(rows) - 1):
        row = rows[index]
        left += weight[row]
        left_sum += weight[row] * target[row]
        excess = left_sum * total - summed * left
        gain = excess * excess / (left * (total - left))
        if value[row] < value[rows[index + 1]]:
            cut = index + 1 if gain > best else cut
            best = gain if gain > best else best
    return best / total, cut


@routine
def best_gini_cut(
    rows: Array, value: Array, sample: Sample, total: float, sums: Array, left_sums: Array
) -> tuple[float, int]:
    """The same for Gini impurity. Each side's sum of squared class weights is kept up to date row by row."""
    target, weight, _ = sample
    squares = 0.0
    for label in range(len(sums)):
        squares += sums[label] * sums[label]
        left_sums[label] = 0.0
    best, cut, left, left_squares, right_squares = -1.0, 0, 0.0, 0.0, squares
    for index in range(len(rows) - 1):
        row = rows[index]
        label, moved = uint64(target[row]), weight[row]
        left += moved
        left_squares += moved * (2 * left_sums[label] + moved)
        right_squares -= moved * (2 * (sums[label] - left_sums[label]) - moved)
        left_sums[label] += moved
        purity = left_squares / left + right_squares / (total - left)
        if purity > best and value[row] < value[rows[index + 1]]:
            best, cut = purity, index + 1
    return (max(best - squares / total, 0.0) if cut else -1.0), cut
