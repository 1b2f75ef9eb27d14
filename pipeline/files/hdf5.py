"""The arrays of an HDF5 file, and the other files that it takes data from."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.errors import missing_extra
from pipeline.core.rows import RowIndex
from pipeline.files.disk_array import ALL, DiskArray, unreadable_array

MOST_SLAB_BYTES = 2**28
ROWS_AT_ONCE = 512  # HDF5 slows down on longer lists of row numbers


def open_hdf5(path: Path) -> Any:
    try:
        import h5py
    except ImportError as error:
        raise missing_extra(f"Reading {path}", "hdf5", error) from error
    return h5py.File(path)


def hdf5_arrays(path: Path) -> dict[str, DiskArray]:
    """Return every dataset by its key, including those that soft and external links lead to."""
    arrays = {}
    with open_hdf5(path) as file:
        for key, _, item in _entries(file):
            if item is None:
                arrays[key] = unreadable_array(path, key, "is a link to a file or an array that is missing.")
            elif hasattr(item, "shape"):
                arrays[key] = hdf5_array(path, key, item)
    return arrays


def hdf5_array(path: Path, key: str, dataset: Any) -> DiskArray:
    """Wrap an open dataset. The file is opened again for each read, so that it is never left locked."""
    from h5py import check_string_dtype

    shape, dtype = dataset.shape or (), dataset.dtype
    chunk = dataset.chunks[0] if dataset.compression and dataset.size else 1
    slab = chunk if chunk > 1 and chunk * dataset.nbytes <= MOST_SLAB_BYTES * len(dataset) else 1

    def stored(*selections: Any) -> list[Array]:
        with open_hdf5(path) as file:
            values = file[key].asstr("utf-8") if check_string_dtype(dtype) else file[key]
            return [values[selection] for selection in selections]

    @lru_cache(maxsize=1)
    def chunks(start: int, stop: int) -> Array:  # a compressed chunk is expanded whole, so batches share it
        return stored(slice(start, stop))[0]

    def read(rows: RowIndex) -> Array:
        if not isinstance(rows, slice):
            return np.concatenate(stored(*np.array_split(rows, 1 + len(rows) // ROWS_AT_ONCE)))
        if rows is ALL or slab == 1:
            return stored(() if rows is ALL else rows)[0]
        start = rows.start - rows.start % slab
        return chunks(start, rows.stop + -rows.stop % slab)[rows.start - start : rows.stop - start]

    missing = _missing_source(dataset)
    problem = f"is a virtual dataset whose source, {missing}, is missing." if missing else ""
    return DiskArray(path, key, shape, dtype, read, problem=problem)


def linked_files(path: Path) -> list[Path]:
    """Return the files that this one names: in external links, virtual datasets and raw storage."""
    names = set()
    with open_hdf5(path) as file:
        for _, link, item in _entries(file):
            if hasattr(link, "filename"):
                names |= {link.filename} | ({item.file.filename} if item is not None else set())
            elif hasattr(item, "shape"):
                names |= {name for name, *_ in (*_sources(item), *(item.external or ()))}
    return [file for name in sorted(names - {"."}) for file in _located(name, path)]


def _entries(group: Any, prefix: str = "", above: tuple[Any, ...] = ()) -> Iterator[tuple[str, Any, Any]]:
    """Yield the key, link and target of each entry at any depth. The target of a broken link is None."""
    for name in group:
        try:
            item = group[name]
        except (KeyError, RuntimeError):  # the latter for links that lead to each other
            item = None
        yield prefix + name, group.get(name, getlink=True), item
        if hasattr(item, "keys") and item not in (*above, group):
            yield from _entries(item, f"{prefix}{name}/", (*above, group))


def _sources(dataset: Any) -> set[tuple[str, str]]:
    """Return the file name and key of each array that a virtual dataset is made of."""
    sources = dataset.virtual_sources() if dataset.is_virtual else ()
    return {(source.file_name, source.dset_name) for source in sources}


def _located(name: str, holder: Path) -> list[Path]:
    """Return the files that a name in `holder` may mean. h5py does not tell a virtual dataset's."""
    places = (
        holder.parent / name,
        Path(name),
        holder.resolve().parent / name,
        holder.parent / Path(name).name,
    )
    return list(filter(Path.is_file, places))


def _missing_source(dataset: Any) -> str | None:
    """Return a part of a virtual dataset that is not there. HDF5 would silently read it as zeros."""
    holder = Path(dataset.file.filename)
    for name, key in sorted(_sources(dataset)):
        if not (files := [holder] if name == "." else _located(name, holder)):
            return name
        with open_hdf5(files[0]) as file:
            if missing := _missing_source(file[key]) if key in file else f"'{key}' in {files[0]}":
                return missing
    return None
