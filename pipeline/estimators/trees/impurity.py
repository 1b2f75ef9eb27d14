"""What each cut of a forest's node along one latent gains, by squared error or by Gini impurity."""

from typing import NamedTuple

from numba import uint64

from pipeline.core.arrays import Array
from pipeline.estimators.compiling import routine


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
def variance_gains(
    rows: Array, value: Array, sample: Sample, total: float, summed: float, gains: Array
) -> float:
    """Fills in the fall in squared error for a cut after each sorted row, and returns the largest.

    It is -1 between equal values. Tracking the best cut here would cost a mispredicted branch every few rows.
    """
    target, weight, _ = sample
    best, left, left_sum = -1.0, 0.0, 0.0
    for index in range(len(rows) - 1):
        row = rows[index]
        left += weight[row]
        left_sum += weight[row] * target[row]
        excess = left_sum * total - summed * left
        gain = excess * excess / (left * (total - left) * total)
        gains[index] = gain = gain if value[row] < value[rows[index + 1]] else -1.0
        best = gain if gain > best else best
    return best


@routine
def gini_gains(
    rows: Array, value: Array, sample: Sample, total: float, sums: Array, left_sums: Array, gains: Array
) -> float:
    """The same for Gini impurity. Each side's sum of squared class weights is kept up to date row by row."""
    target, weight, _ = sample
    squares = 0.0
    for label in range(len(sums)):
        squares += sums[label] * sums[label]
        left_sums[label] = 0.0
    best, left, left_squares, right_squares = -1.0, 0.0, 0.0, squares
    for index in range(len(rows) - 1):
        row = rows[index]
        label, moved = uint64(target[row]), weight[row]
        left += moved
        left_squares += moved * (2 * left_sums[label] + moved)
        right_squares -= moved * (2 * (sums[label] - left_sums[label]) - moved)
        left_sums[label] += moved
        gain = abs(left_squares / left + right_squares / (total - left) - squares / total)  # 0 can round down
        gains[index] = gain = gain if value[row] < value[rows[index + 1]] else -1.0
        best = gain if gain > best else best
    return best
