"""Turns whatever a user passes into named (rows, columns) arrays, or says what is wrong with it."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pipeline.core.errors import InputError

Array = NDArray[Any]

BLOCK_VALUES = 2**22


def blocks(length: int, values_each: int) -> Iterator[slice]:
    """Slices of range(length) that hold about BLOCK_VALUES values, so temporaries stay small."""
    step = max(1, BLOCK_VALUES // max(1, values_each))
    return (slice(start, min(start + step, length)) for start in range(0, length, step))


def read_only(array: Array) -> Array:
    """A view that cannot be written to; the caller's array keeps its own flags."""
    view = array.view()
    view.flags.writeable = False
    return view


def column_names(data: Any) -> tuple[str, ...] | None:
    """The column names of a data frame, or None for anything else."""
    if hasattr(data, "iloc") and data.ndim == 1:  # a series
        return None if data.name is None else (str(data.name),)
    names = getattr(data, "column_names", getattr(data, "columns", None))
    return None if names is None else tuple(str(name) for name in names)


def as_array(data: Any, what: str) -> Array:
    """Anything that NumPy can convert; also a sparse matrix, or a tensor with gradients or on a GPU."""
    if np.ma.is_masked(data):
        raise InputError(f"The {what} have masked values. Drop or fill those rows.")
    try:
        if hasattr(type(data), "detach") and hasattr(type(data), "cpu"):
            data = data.detach().cpu()
        return np.asarray(data.toarray() if hasattr(type(data), "toarray") else data)
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"The {what} cannot be read as an array: {error}") from error


def as_matrix(data: Any, what: str) -> Array:
    """`data` as a (rows, columns) array of any dtype; a vector is one column."""
    array = as_array(data, what)
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2 or array.size == 0:
        raise InputError(f"The {what} must be a (rows, columns) array, not one of shape {array.shape}.")
    return array


def as_latents(data: Any) -> tuple[Array, tuple[str, ...]]:
    """Finite latents and their names. Floats are not copied, since wide latents can fill memory."""
    array = as_matrix(data, "latents")
    names = column_names(data) or tuple(f"z{index}" for index in range(array.shape[1]))
    if array.dtype not in (np.float32, np.float64):
        array = np.column_stack([_numbers(array[:, index], name) for index, name in enumerate(names)])
    for rows in blocks(*array.shape):
        finite = np.isfinite(array[rows])
        if not finite.all():
            row, column = np.argwhere(~finite)[0]
            raise not_finite("latent", names[column], rows.start + row, array[rows][row, column])
    return read_only(array), names


def not_finite(what: str, name: str, row: int, value: float) -> InputError:
    problem = "a missing value (NaN)" if np.isnan(value) else "an infinite value"
    return InputError(f"The {what} '{name}' has {problem} in row {row} (counting from 0).")


def _numbers(column: Array, name: str) -> Array:
    if column.dtype.kind in "cmM":
        raise InputError(f"The latent '{name}' must hold real numbers, not {column.dtype}.")
    if column.dtype.kind == "O":
        from pandas import isna

        column = np.where(isna(column), np.nan, column)
    try:
        return column.astype(np.float64)
    except (ValueError, TypeError) as error:
        raise InputError(f"The latent '{name}' must hold numbers: {error}") from error
