"""Compiled binning and counting, for input large enough to repay loading numba."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.estimators.compiling import kernel

ROWS_IN_CACHE = 4096


@kernel
def widen(values: Array, low: Array, high: Array) -> None:
    """Widens `low` and `high` to the minimum and maximum of each column."""
    for row in range(len(values)):
        line = values[row]
        for column in range(len(line)):
            low[column] = min(low[column], line[column])
            high[column] = max(high[column], line[column])


@kernel
def place(values: Array, first: int, edges: Array, tile: Array, codes: Array) -> None:
    """Fills (columns, rows) `codes` for the columns from `first` on, turning rows through `tile`.

    A row of `edges` holds the left edge of each of a column's bins, then infinity.
    """
    width, bins = edges.shape[0], edges.shape[1] - 1
    for start in range(0, len(values), len(tile)):
        rows = min(len(tile), len(values) - start)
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


@kernel
def count(offsets: Array, codes: Array, counts: Array) -> None:
    """Adds each row to the cell `offset + code` of `counts`, which has a line for each column of `codes`."""
    for column in range(codes.shape[1]):
        line = counts[column]
        for row in range(len(offsets)):
            line[np.uintp(offsets[row]) + np.uintp(codes[row, column])] += 1  # unsigned: no test for a sign


@kernel
def pass_edges(lines: Array, edges: Array, codes: Array) -> None:
    """Fills `codes` with how many of its line's edges lie at or below each value of `lines`."""
    for line in range(len(lines)):
        for start in range(0, lines.shape[1], ROWS_IN_CACHE):
            values, target = (
                lines[line, start : start + ROWS_IN_CACHE],
                codes[line, start : start + ROWS_IN_CACHE],
            )
            for row in range(len(values)):
                target[row] = 0
            # With the rows innermost, one instruction compares many. Four edges share each load and store.
            for first in range(edges.shape[1] % 4, edges.shape[1], 4):
                a, b, c, d = (
                    edges[line, first],
                    edges[line, first + 1],
                    edges[line, first + 2],
                    edges[line, first + 3],
                )
                for row in range(len(values)):
                    target[row] += (
                        (values[row] >= a) + (values[row] >= b) + (values[row] >= c) + (values[row] >= d)
                    )
            for edge in edges[line, : edges.shape[1] % 4]:
                for row in range(len(values)):
                    target[row] += values[row] >= edge
