"""Arrays whose rows may stay on disk, or unmade, until they are asked for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pipeline.core.arrays import Array, as_array
from pipeline.core.latents import Latents
from pipeline.core.sparse_arrays import is_sparse

RowIndex = slice | Array  # an array holds row numbers, in any order and with any repeats


class Rows(Protocol):
    """An array that is read by rows: `rows[:]` loads all, and `rows[np.array([7, 2])]` those two."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: RowIndex, /) -> Array: ...


@dataclass(frozen=True)
class LazyRows:
    """Rows that `make` reads or renders each time they are indexed."""

    shape: tuple[int, ...]
    make: Callable[[RowIndex], Array]

    def __getitem__(self, rows: RowIndex, /) -> Array:
        return self.make(rows)


def chosen_rows(source: Rows, numbers: Array) -> Rows:
    """Return the rows of `source` with these numbers, without reading any."""
    return LazyRows((len(numbers), *source.shape[1:]), lambda part: source[numbers[part]])


def joined_rows(batches: Sequence[Any]) -> Any:
    """Return the batches' rows as one array, which is sparse if any batch is."""
    if len(batches) == 1:
        return batches[0]
    if any(map(is_sparse, batches)):
        from scipy.sparse import vstack

        return vstack([Latents.of(batch).values for batch in batches])
    return np.concatenate([as_array(batch, "latents") for batch in batches])
