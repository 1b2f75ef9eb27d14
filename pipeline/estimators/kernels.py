"""Compiled binning and counting, for input large enough to repay loading numba."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.estimators.trees.compiled import compiled

ROWS_AT_ONCE = 64  # a cache line of each column's codes


@compiled
def extremes(values: Array, first: int, last: int) -> tuple[Array, Array]:
    """The minimum and the maximum of the columns from `first` up to `last`."""
    low, high = values[0, first:last].copy(), values[0, first:last].copy()
    for row in range(len(values)):
        line = values[row, first:last]
        for column in range(len(line)):
            low[column] = min(low[column], line[column])
            high[column] = max(high[column], line[column])
    return low, high


@compiled
def place(values: Array, first: int, edges: Array, codes: Array) -> None:
    """Fills (columns, rows) `codes` for the columns from `first` on. Each row of `edges` ends in infinity."""
    width, bins = edges.shape[0], edges.shape[1] - 1
    tile = np.empty((ROWS_AT_ONCE, width + 1))  # the odd width keeps a column out of a single cache set
    for start in range(0, len(values), ROWS_AT_ONCE):
        rows = min(ROWS_AT_ONCE, len(values) - start)
        for row in range(rows):
            line, copy = values[start + row, first : first + width], tile[row]
            for column in range(width):
                copy[column] = line[column]
        for column in range(width):
            own, target = edges[column], codes[column, start : start + rows]
            low, scale = own[0], 1 / (own[1] - own[0])
            for row in range(rows):
                value = tile[row, column]
                guess = (value - low) * scale
                code = int(guess) if guess < bins else bins - 1
                # The guess is nearly always right, and the edges have the last word.
                while value < own[code]:
                    code -= 1
                while value >= own[code + 1]:
                    code += 1
                target[row] = code


@compiled
def count(offsets: Array, codes: Array, counts: Array) -> None:
    """Adds each row to the cell `offset + code` of `counts`, which has a line for each column of `codes`."""
    for column in range(codes.shape[1]):
        line = counts[column]
        for row in range(len(offsets)):
            line[np.uintp(offsets[row]) + np.uintp(codes[row, column])] += 1  # unsigned: no test for a sign
