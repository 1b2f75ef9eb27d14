"""An array in a file of any format. Opening one reads only its shape, and its rows can be streamed."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.core.rows import RowIndex
from pipeline.files.formats import BYTES_PER_VALUE, MOST_LOADED_BYTES, MOST_STORED_BYTES, check_size, reading

ALL = slice(None)


@dataclass(frozen=True, eq=False)
class DiskArray:
    """`array[5:9]` and `array[np.array([7, 2])]` read dense rows, and `array.load()` reads all as stored."""

    path: Path
    key: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    read: Callable[[RowIndex], Any]  # takes ALL, a slice with both ends, or rising row numbers
    stored_values: int | None = None  # how many a sparse matrix holds; None for a dense array
    problem: str = ""  # why it cannot be read, as the rest of a sentence; raised only if it is used

    def __str__(self) -> str:
        return f"'{self.key}' in {self.path}" if self.key else str(self.path)

    @property
    def sparse(self) -> bool:
        return self.stored_values is not None

    def load(self) -> Any:
        """Return the whole array: a NumPy array, a SciPy matrix if it is sparse, or a data frame."""
        self.check_readable(max(self.dtype.itemsize, BYTES_PER_VALUE), MOST_LOADED_BYTES)
        with reading(self):
            return self.read(ALL)

    def __getitem__(self, rows: RowIndex, /) -> Array:
        numbers = np.arange(*rows.indices(self.shape[0])) if isinstance(rows, slice) else rows
        wanted, places = np.unique(numbers, return_inverse=True)
        if not len(wanted):
            return np.empty((0, *self.shape[1:]), self.dtype)
        if self.sparse:
            size = len(wanted) * self.shape[1] * self.dtype.itemsize
            check_size(f"{self}, made dense,", size, MOST_LOADED_BYTES)
        start, stop = int(wanted[0]), int(wanted[-1]) + 1
        close = stop - start <= 2 * len(wanted)  # then one slice is the quickest read
        with reading(self):
            values = self.read(slice(start, stop) if close else wanted)
        dense: Array = values.toarray() if self.sparse else np.asarray(values)
        return dense[wanted[places] - start if close else places]

    def check_readable(self, item_bytes: int | None = None, limit: int = MOST_STORED_BYTES) -> None:
        """Raise InputError if the array is pickled, incomplete or past the size limit."""
        # A sparse matrix has an index for each value, and a start for each row.
        values = (
            math.prod(self.shape) if self.stored_values is None else 2 * self.stored_values + self.shape[0]
        )
        check_size(self, values * (item_bytes or self.dtype.itemsize), limit)
        if self.problem:
            raise InputError(f"{self} {self.problem}")


def loaded_array(path: Path, key: str, values: Any) -> DiskArray:
    """Wrap an array, a sparse matrix or a data frame that its library has already read."""
    if hasattr(values, "iloc"):
        return DiskArray(path, key, values.shape, np.dtype(float), values.iloc.__getitem__)
    if hasattr(values, "nnz"):
        return sparse_array(path, key, values.shape, values.data, lambda: values)
    values = np.atleast_1d(values)
    return DiskArray(path, key, values.shape, values.dtype, values.__getitem__)


def sparse_array(path: Path, key: str, shape: Any, data: Any, load: Callable[[], Any]) -> DiskArray:
    """Wrap a sparse matrix that `load` returns when it is first used. `data` are its stored values."""
    count = math.prod(data.shape)

    @cache
    def matrix() -> Any:
        from scipy.sparse import csr_array

        check_size(path, 2 * BYTES_PER_VALUE * count, MOST_LOADED_BYTES)
        stored = load()
        if hasattr(stored, "check_format"):  # SciPy would follow an index that is out of range
            stored.check_format(full_check=True)
        return csr_array(stored)

    return DiskArray(path, key, tuple(map(int, shape)), data.dtype, lambda rows: matrix()[rows], count)


def unreadable_array(path: Path, key: str, problem: str) -> DiskArray:
    """Stand for an entry that is listed, and is an error only if it is used."""
    return DiskArray(path, key, (0,), np.dtype(float), np.empty(0).__getitem__, problem=problem)
