"""Data sets in the user's cache: downloaded once, and unpacked once so that any row is one quick read."""

import hashlib
import math
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from pipeline.core import InputError
from pipeline.core.arrays import Array

CACHE_NAME = "disentanglement-pipeline"
IMAGES, INDEX = "images.bin", "index.npz"
INDEX_VERSION = 1  # raise it when a reader's output changes, so that sets are unpacked again
SECONDS_TO_ANSWER = 60


@dataclass(frozen=True)
class Download:
    address: str
    checksum: str  # such as "md5:..."


@dataclass(frozen=True)
class Contents:
    """What a reader finds in a data set's files."""

    row_numbers: Array  # has an axis for each factor, and holds the row of each combination
    blocks: Iterable[Array]  # the observations, a few rows at a time


@dataclass(frozen=True, eq=False)
class UnpackedGrid:
    """A full grid whose observations lie one after another, uncompressed, in one file."""

    file: Path
    row_numbers: Array
    example: Array  # the first observation

    def rows(self, numbers: Array) -> Array:
        """Return these rows. They are read, not mapped, so the process never holds more than it asked for."""
        rows = np.empty((len(numbers), *self.example.shape), self.example.dtype)
        size = self.example.nbytes
        with self.file.open("rb", buffering=0) as file:
            for row, number in zip(rows.reshape(len(rows), self.example.size), numbers.tolist(), strict=True):
                file.seek(number * size)
                if file.readinto(row.data) != size:
                    raise OSError(f"{self.file} was cut short while it was in use. Run the command again.")
        return rows


def cache_folder() -> Path:
    """Return the folder of the data sets. On Linux, XDG_CACHE_HOME moves it."""
    import pooch

    return Path(pooch.os_cache(CACHE_NAME))


def downloaded(download: Download, folder: Path) -> Path:
    """Return the file in `folder`, fetching it unless it is there with the right checksum."""
    import pooch

    name = download.address.rpartition("/")[2]
    fetcher = pooch.HTTPDownloader(progressbar=True, timeout=SECONDS_TO_ANSWER, chunk_size=2**20)
    try:
        return Path(pooch.retrieve(download.address, download.checksum, name, folder, downloader=fetcher))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError
        raise InputError(
            f"Cannot download {download.address}: {error}\nTry again, or fetch the data set in another way "
            "and give it as world.path."
        ) from error


def unpacked(folder: Path, origin: object, read: Callable[[], Contents]) -> UnpackedGrid:
    """Return the grid in `folder`. Call `read` and unpack it first, unless it is already from this origin."""
    from filelock import FileLock

    stamp = digest([INDEX_VERSION, origin])
    if grid := _opened(folder, stamp):
        return grid
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / ".lock"):
            if not _opened(folder, stamp):  # another process may have done it meanwhile
                _unpack(read(), folder, stamp)
    except OSError as error:
        raise InputError(
            f"Cannot unpack the data set into {folder}: {error}. Make room there or, on Linux, set "
            "XDG_CACHE_HOME to another folder."
        ) from error
    grid = _opened(folder, stamp)
    assert grid is not None
    return grid


def file_stamps(files: Sequence[Path]) -> list[tuple[str, int, int, int]]:
    """Return what changes when one of the files does, without reading them."""
    statuses = ((file.name, file.stat()) for file in files)
    return [(name, status.st_size, status.st_mtime_ns, status.st_ctime_ns) for name, status in statuses]


def digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:16]


def _opened(folder: Path, stamp: str) -> UnpackedGrid | None:
    """Return the grid that was unpacked whole under this stamp, if there is one."""
    try:
        with (folder / INDEX).open("rb") as file, np.load(file, allow_pickle=False) as index:
            grid = UnpackedGrid(folder / f"{stamp}-{IMAGES}", index["row_numbers"], index["example"])
        return grid if grid.file.stat().st_size == grid.row_numbers.size * grid.example.nbytes else None
    except (OSError, ValueError, KeyError, EOFError, BadZipFile):
        return None


def _unpack(contents: Contents, folder: Path, stamp: str) -> None:
    """Write the observations and their index. The observations get their name last, when all is whole."""
    from tqdm import tqdm

    for earlier in folder.glob(f"*{IMAGES}"):
        earlier.unlink()
    unfinished, total = folder / f"unfinished-{IMAGES}", contents.row_numbers.size
    print(f"Unpacking {total:,} rows into {folder}, once.", file=sys.stderr, flush=True)
    try:
        example = None
        with unfinished.open("wb") as file, tqdm(total=total, unit="row", leave=False, disable=None) as bar:
            for block in contents.blocks:
                example = np.array(block[0]) if example is None else example
                _check_block(block, example)
                file.write(np.ascontiguousarray(block).data)
                bar.update(len(block))
            file.flush()
            os.fsync(file.fileno())
        assert example is not None
        if (rows := unfinished.stat().st_size / example.nbytes) != total:
            raise InputError(f"The data set has {rows:,.0f} observations for {total:,} rows of factors.")
        np.savez(folder / INDEX, row_numbers=contents.row_numbers, example=example)
        unfinished.replace(folder / f"{stamp}-{IMAGES}")
    finally:
        unfinished.unlink(missing_ok=True)


def _check_block(block: Array, first: Array) -> None:
    if (block.shape[1:], block.dtype) != (first.shape, first.dtype):
        raise InputError(
            f"The observations differ in form: the first is {first.shape} {first.dtype}, and a later one "
            f"{block.shape[1:]} {block.dtype}."
        )
    if block.dtype.kind not in "biuf" or not math.prod(first.shape):
        raise InputError(f"The observations must be numbers, and are {first.shape} {block.dtype}.")
    if block.dtype.kind == "f" and not np.isfinite(block).all():
        raise InputError("The observations have a missing or infinite value.")
