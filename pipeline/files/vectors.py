"""Spreads a column whose cells are vectors, as objects or as printed text, over numbered columns."""

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array, as_array
from pipeline.files.formats import check_width
from pipeline.files.table import Table, listing

_CALL = r"(?:tensor|[aA]rray|np\.\w+)\("
_NUMBER = r"[\[(\s]*" + rf"(?:{_CALL})?[-+]?(?:\.?\d|nan|inf)"
PRINTED_LIST = re.compile(rf"\[{_NUMBER}.*\]|{_CALL}{_NUMBER}.*\)", re.DOTALL)
# Tuples and bare numbers also serve as labels, as (255, 0, 0) does.
PRINTED_TUPLE = re.compile(rf"\({_NUMBER}[^,]*,.*\)|-?\d+\.\d[-+\de]*[ ,]+-?\d+\.\d[-+\de., ]*", re.DOTALL)
SETTINGS = re.compile(r",\s*[a-z_]+=(\([^()]*\)|[^(),]*)")  # such as device='cuda:0' in a printed tensor
WRAPPING = re.compile(rf"{_CALL}|[\[\]()]")


class BadVector(Exception):
    """One cell keeps a column of vectors from being read. The message continues a sentence about it."""

    def __init__(self, position: int, problem: str) -> None:
        super().__init__(problem)
        self.position = position


def is_printed_vector(cell: str) -> bool:
    return bool(PRINTED_LIST.fullmatch(cell) or PRINTED_TUPLE.fullmatch(cell))


def with_vectors_spread(table: Table, labels: Collection[str] = ()) -> Table:
    """Replace each column of vectors, say `z`, by `z_0`, `z_1`... Ids and the columns in `labels` stay.

    A column whose vectors cannot be read stays too, and is an error only if it is used.
    """
    frame, pieces, unreadable, spread, done = table.frame, [], {}, [], 0
    for position in np.flatnonzero([dtype.kind == "O" for dtype in frame.dtypes]).tolist():
        name = frame.columns[position]
        try:
            values = None if name in (*labels, *table.ids) else _stacked(frame[name])
        except BadVector as fault:
            unreadable[name] = f"{table.place(fault.position, name)} {fault}"
            continue
        if values is not None:
            check_width(f"The column '{name}', spread out,", values[0].size)
            names = [name] if values.ndim == 1 else [f"{name}_{number}" for number in range(values.shape[1])]
            pieces += [frame.iloc[:, done:position], pd.DataFrame(values, frame.index, names)]
            spread.append(name)
            done = position + 1
    if spread:
        table = replace(table, frame=pd.concat([*pieces, frame.iloc[:, done:]], axis=1))
        table = table.remark(f"Vectors in {table.source}, with a column for each value: {listing(spread)}.")
    return replace(table, unreadable=unreadable)


def _stacked(column: pd.Series) -> Array | None:
    """Return a row of values for each cell, NaN where it is empty; None if the cells are not vectors."""
    filled = np.flatnonzero(column.notna())
    first: Any = column.iloc[filled[0]] if len(filled) else None
    is_text = isinstance(first, str)
    if not (is_printed_vector(first) if is_text else isinstance(first, list | tuple) or _is_array(first)):
        return None
    cells = column.iloc[filled].tolist()
    like_labels = isinstance(first, str | tuple) and 2 * len(set(map(str, cells))) <= len(cells)
    if like_labels and not (is_text and PRINTED_LIST.fullmatch(first)):
        return None
    try:
        values = _even_rows(cells, filled)
    except BadVector:
        if like_labels:  # such as the intervals [0,5] and (5,10]
            return None
        raise
    if len(filled) == len(column):
        return values
    padded = np.full(
        (len(column), *values.shape[1:]), np.nan, float if values.dtype.kind in "iuf" else object
    )
    padded[filled] = values
    return padded


def _is_array(cell: Any) -> bool:
    return hasattr(cell, "shape") and not isinstance(cell, np.generic)


def _even_rows(cells: list[Any], positions: Array) -> Array:
    rows: list[Array] = []
    for position, cell in zip(positions, cells, strict=True):
        if isinstance(cell, str) and "..." in cell:
            problem = "was printed with '...' in place of most values. Save the vectors with .tolist()."
            raise BadVector(position, problem)
        try:
            rows.append(_parsed(cell) if isinstance(cell, str) else _flattened(cell))
        except ValueError as error:
            raise BadVector(position, "is not a vector of numbers, as the column's first cell is.") from error
        if rows[-1].shape != rows[0].shape:
            raise BadVector(
                position, f"holds {rows[-1].size} values, but the first row holds {rows[0].size}."
            )
    return np.stack(rows)


def _parsed(cell: str) -> Array:
    if not is_printed_vector(cell):
        raise ValueError(cell)
    bare = WRAPPING.sub(" ", SETTINGS.sub("", cell) if "=" in cell else cell).rstrip(", ")
    values = np.array(bare.split("," if "," in bare else None), dtype=float)
    return values if "[" in cell or "," in cell or len(values) > 1 else values.reshape(())


def _flattened(cell: Any) -> Array:
    values = as_array(cell, "cells")
    if values.dtype == object and values.size and _is_array(values.flat[0]):  # Arrow's lists of lists
        return np.concatenate([_flattened(inner) for inner in values.flat])
    return values.ravel() if values.ndim else values
