"""A full grid on disk, in which an observation is looked up from its factors."""

import math
import tarfile
import zlib
from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import ClassVar

import numpy as np

from pipeline.core import Data, InputError
from pipeline.core.arrays import Array, blocks
from pipeline.core.errors import unknown_name
from pipeline.core.rows import LazyRows
from pipeline.files.arrays import open_arrays
from pipeline.files.disk_array import DiskArray
from pipeline.files.sources import files_read
from pipeline.worlds.grid import Sizes
from pipeline.worlds.image_grid import ImageGrid
from pipeline.worlds.unpacked import Contents, UnpackedGrid, cache_folder, digest, file_stamps, unpacked

_UNREADABLE = (ValueError, OSError, EOFError, tarfile.TarError, zlib.error)


@dataclass(frozen=True, kw_only=True)
class StoredGrid(ImageGrid):
    """A grid whose files are unpacked into the user's cache, from where single rows are read."""

    path: str | None = None

    expected: ClassVar[str]  # what `path` should name, for the message if it names something else

    @abstractmethod
    def read(self, files: Sequence[Path]) -> Contents:
        """Return what the files hold. Raise ValueError, with the reason, if their layout is another."""

    def files_at(self, path: Path) -> Sequence[Path]:
        """Return the files that `path` stands for: itself and any that it links to, or those in a folder."""
        return files_read(path) if path.is_file() else ()

    def reading_options(self) -> object:
        """Return the values of the options that `read` depends on."""
        return None

    def input_files(self) -> Sequence[Path]:
        if self.path is None:
            return ()
        path = Path(self.path).expanduser()
        if not path.exists():
            raise InputError(f"world.path={self.path} does not exist. It should be {self.expected}.")
        with self._explained():
            files = self.files_at(path)
            if not files:
                raise ValueError("those files are not there")
        return files

    def observation_shape(self) -> tuple[int, ...]:
        return self.grid.example.shape

    def observe(self, values: Array) -> Array:
        return self.grid.rows(self.row_numbers(self.levels_of(values)))

    def row_numbers(self, levels: Array) -> Array:
        """Return the stored row of each row of levels."""
        return self.grid.row_numbers[*levels.T]

    def load(self, samples: int, seed: int) -> Data:
        data = super().load(samples, seed)
        assert data.factor_values is not None
        grid, numbers = self.grid, self.row_numbers(self.levels_of(data.factor_values))
        shape = (samples, *grid.example.shape)
        return replace(data, observations=LazyRows(shape, lambda part: grid.rows(numbers[part])))

    @cached_property
    def grid(self) -> UnpackedGrid:
        """The unpacked set. The first use of a new or changed file unpacks it."""
        return self.unpack()

    def unpack(self) -> UnpackedGrid:
        files, kind = self.input_files(), type(self).__name__.lower()
        folder = cache_folder() / f"{kind}-{digest([files[0].resolve(), self.reading_options()])}"
        return unpacked(folder, file_stamps(files), lambda: self.checked_contents(files))

    def checked_contents(self, files: Sequence[Path]) -> Contents:
        """Like `read`, but any fault in the files is an InputError that says what is expected."""
        with self._explained():
            contents = self.read(files)

        def explained_blocks() -> Iterator[Array]:
            with self._explained():
                yield from contents.blocks

        return Contents(contents.row_numbers, explained_blocks())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            raise InputError(
                f"Cannot use world.path={self.path}: {str(error).rstrip('.')}. Expected {self.expected}."
            ) from error


@dataclass(frozen=True, kw_only=True)
class UsersGrid(StoredGrid):
    """The user's own file, with one observation for every combination of some factors.

    Either `factor_key` names an array with each row's factors, or `sizes` says that the rows are in order,
    with the first factor changing slowest.
    """

    path: str = field()  # required
    observation_key: str | None = None
    factor_key: str | None = None
    sizes: Sizes | None = None
    factor_names: list[str] | None = None
    categorical: list[str] | None = None

    expected = "an npz, npy or HDF5 file with one observation for every combination of the factors"

    def __post_init__(self) -> None:
        if (self.factor_key is None) == (self.sizes is None):
            raise InputError(
                "Set either world.factor_key, the array that holds each row's factors, or world.sizes, "
                "such as [3,8,10] for rows in order with the first factor changing slowest."
            )

    def reading_options(self) -> object:
        return self.observation_key, self.factor_key, self.sizes

    def read(self, files: Sequence[Path]) -> Contents:
        arrays = open_arrays(files[0])
        others = [name for name in arrays if name != self.factor_key]
        if self.observation_key is None and len(others) != 1:
            raise ValueError(f"world.observation_key must name one of its arrays, {listed(arrays)}")
        observations = named_array(arrays, self.observation_key or others[0])
        if self.factor_key:
            row_numbers = rows_by_factors(named_array(arrays, self.factor_key).load())
        else:
            row_numbers = rows_in_order(self.sizes or [])
        return contents_of(observations, row_numbers)

    def factor_sizes(self) -> Mapping[str, int]:
        sizes = self.grid.row_numbers.shape
        names = self.factor_names or [f"f{index}" for index in range(len(sizes))]
        if not len(names) == len(set(names)) == len(sizes):
            raise InputError(f"world.factor_names needs {len(sizes)} different names, one for each factor.")
        for name in self.unordered_factors():
            if name not in names:
                raise unknown_name("factor in world.categorical", name, names)
        return dict(zip(names, sizes, strict=True))

    def unordered_factors(self) -> Sequence[str]:
        return self.categorical or ()


def rows_in_order(sizes: Sequence[int]) -> Array:
    """Return the row numbers of a grid whose first factor changes slowest."""
    return np.arange(math.prod(sizes)).reshape(sizes)


def rows_by_factors(factors: Array) -> Array:
    """Return the row number of each combination. Raises ValueError unless each comes exactly once."""
    columns = factors.reshape(len(factors), -1).T
    levels = [np.unique(column, return_inverse=True)[1] for column in columns]
    sizes = [int(column.max()) + 1 for column in levels]
    if min(sizes) < 2:
        raise ValueError(f"its factor {sizes.index(1)}, counted from 0, never changes")
    if math.prod(sizes) == len(factors):
        row_numbers = np.full(sizes, -1)
        row_numbers[*levels] = np.arange(len(factors))
        if row_numbers.min() == 0:
            return row_numbers
    raise ValueError(
        f"its {len(factors):,} rows are not each of the {' x '.join(map(str, sizes))} combinations once "
        "(world=file takes any rows)"
    )


def contents_of(observations: DiskArray, row_numbers: Array) -> Contents:
    """Return the grid of these observations. Raises ValueError unless there is one for each combination."""
    if observations.shape[0] != row_numbers.size or len(observations.shape) < 2:
        raise ValueError(
            f"its observations have shape {observations.shape}, and the grid has {row_numbers.size:,} rows"
        )
    parts = blocks(row_numbers.size, math.prod(observations.shape[1:]))
    return Contents(row_numbers, (observations[part] for part in parts))


def named_array(arrays: Mapping[str, DiskArray], *names: str) -> DiskArray:
    """Return the first of the named arrays that the file has. Raises ValueError if it has none."""
    for name in names:
        if name in arrays:
            arrays[name].check_readable()
            return arrays[name]
    raise ValueError(f"it has no array '{names[0]}', but {listed(arrays)}")


def listed(arrays: Mapping[str, DiskArray]) -> str:
    return ", ".join(f"{name} {array.shape}" for name, array in arrays.items()) or "nothing"
