"""Opens a file of arrays: NumPy's, SciPy's sparse matrices, MATLAB's, safetensors or HDF5."""

import math
import struct
import warnings
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from threading import Lock
from typing import IO, Any
from zipfile import ZIP_STORED, ZipFile, ZipInfo

import numpy as np
from numpy.lib import format as npy

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.core.errors import missing_extra
from pipeline.core.rows import RowIndex
from pipeline.files.disk_array import ALL, DiskArray, loaded_array, sparse_array, unreadable_array
from pipeline.files.formats import (
    EXPORT,
    MOST_LOADED_BYTES,
    MOST_STORED_BYTES,
    Format,
    check_size,
    format_of,
    reading,
)
from pipeline.files.hdf5 import hdf5_arrays

PICKLED = (
    "holds pickled Python objects, which can run code and so are never loaded. Export plain arrays with "
    f"{EXPORT}; for text, pass y.astype(str); for a sparse matrix, use scipy.sparse.save_npz."
)
NOT_AN_ARRAY = "is not a plain array. Convert it with table2array, cell2mat or cellstr, and save it again."
SPARSE_MEMBERS = ("format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets")
ZIP_HEADER = struct.Struct("<26xHH")  # ends in the lengths of a member's name and extra field


def open_arrays(path: Path) -> dict[str, DiskArray]:
    """Return a file's arrays by key, such as 'test/z'. An npy file's, or save_npz's, has the key ''."""
    openers = {
        Format.NPY: lambda path: {"": _npy(path, "", partial(path.open, "rb"), path.stat().st_size, 0)},
        Format.NPZ: _npz,
        Format.HDF5: hdf5_arrays,
        Format.MATLAB: _matlab,
        Format.SAFETENSORS: _safetensors,
    }
    if (form := format_of(path)) not in openers:
        raise InputError(f"{path} is not a file of arrays.")
    with reading(path):
        return openers[form](path)


def _npz(path: Path) -> dict[str, DiskArray]:
    def open_member(member: ZipInfo) -> IO[bytes]:
        with ZipFile(path) as archive:
            return archive.open(member)

    arrays = {}
    with path.open("rb") as file, ZipFile(file) as archive:
        members = [member for member in archive.infolist() if member.filename.endswith(".npy")]
        check_size(f"{path}, once expanded,", sum(member.file_size for member in members), MOST_STORED_BYTES)
        for member in members:
            file.seek(member.header_offset)
            start = sum(ZIP_HEADER.unpack(file.read(ZIP_HEADER.size))) + file.tell()
            key, plain = member.filename.removesuffix(".npy"), member.compress_type == ZIP_STORED
            arrays[key] = _npy(
                path, key, partial(open_member, member), member.file_size, start if plain else None
            )
    if not {"format", "shape", "data"} <= arrays.keys() or arrays["format"].dtype.kind not in "SU":
        return arrays
    from scipy.sparse import load_npz

    matrix = sparse_array(path, "", arrays["shape"].load(), arrays["data"], partial(load_npz, path))
    return {"": matrix} | {key: arrays[key] for key in arrays if key not in (*SPARSE_MEMBERS, "_is_array")}


def _npy(path: Path, key: str, opened: Callable[[], IO[bytes]], size: int, start: int | None) -> DiskArray:
    """Return the array of an npy stream. `start` is its place in the file, or None if it is compressed."""
    with opened() as stream:
        version = npy.read_magic(stream)
        read_header = npy.read_array_header_1_0 if version == (1, 0) else npy.read_array_header_2_0
        shape, by_column, dtype = read_header(stream)
        header = stream.tell()
    row_bytes, lock = math.prod(shape[1:]) * dtype.itemsize, Lock()

    def whole() -> Array:
        check_size(path, size, MOST_LOADED_BYTES)
        with opened() as stream:
            return npy.read_array(stream, allow_pickle=False)

    # Kept, since reaching a row of a compressed array means expanding all those before it.
    kept_stream, kept_whole = cache(opened), cache(whole)

    def read(rows: RowIndex) -> Array:
        if rows is ALL:
            return whole()
        if start is not None:  # a fresh map each time, or every page ever touched would stay resident
            return np.memmap(path, dtype, "r", start + header, shape, "F" if by_column else "C")[rows]
        if by_column:  # Fortran order scatters each row over the whole array
            return kept_whole()[rows]
        data = bytearray()
        with lock:
            for span in _spans(rows):
                kept_stream().seek(header + span.start * row_bytes)
                data += kept_stream().read((span.stop - span.start) * row_bytes)
        return np.frombuffer(data, dtype).reshape(-1, *shape[1:])

    cut_short = size < header + math.prod(shape) * dtype.itemsize
    problem = f"is cut short: it holds less data than its shape {shape} needs." if cut_short else ""
    return DiskArray(path, key, shape, dtype, read, problem=PICKLED if dtype.hasobject else problem)


def _spans(rows: RowIndex) -> list[slice]:
    return [rows] if isinstance(rows, slice) else [slice(row, row + 1) for row in rows.tolist()]


def _matlab(path: Path) -> dict[str, DiskArray]:
    from scipy.io import matlab

    if path.name.startswith("smallnorb"):
        raise InputError(f"{path} is a part of smallNORB, not a MATLAB file. Use world=smallnorb.")
    if matlab.matfile_version(path)[0] == 2:
        raise InputError(f"{path} is in MATLAB's v7.3 format, which SciPy cannot read. Save it with '-v7'.")
    with warnings.catch_warnings(action="ignore"):  # SciPy names every string and table 'None'
        return dict(_variables(path, "", matlab.loadmat(path, simplify_cells=True)))


def _variables(path: Path, prefix: str, variables: dict[str, Any]) -> Iterator[tuple[str, DiskArray]]:
    """Yield each variable, and each field of a struct as 'struct/field'. Row vectors become columns."""
    for name, value in variables.items():
        key = prefix + name
        if name.startswith("__") or name == "None":
            continue
        if isinstance(value, dict):
            yield from _variables(path, f"{key}/", value)
        elif hasattr(value, "nnz"):
            yield key, loaded_array(path, key, value)
        elif isinstance(value, list) or not _is_plain(array := np.asarray(value)):
            yield key, unreadable_array(path, key, NOT_AN_ARRAY)
        else:  # a char matrix pads its rows
            yield key, loaded_array(path, key, np.strings.rstrip(array) if array.dtype.kind == "U" else array)


def _is_plain(array: Array) -> bool:
    return all(map(np.isscalar, array.flat)) if array.dtype == object else not array.dtype.hasobject


def _safetensors(path: Path) -> dict[str, DiskArray]:
    try:
        import ml_dtypes  # noqa: F401 (gives NumPy the type bfloat16)
        from safetensors import safe_open
    except ImportError as error:
        raise missing_extra(f"Reading {path}", "formats", error) from error

    def read(key: str, rows: RowIndex) -> Array:
        with safe_open(path, framework="numpy") as file:
            values: Array = np.concatenate([file.get_slice(key)[span] for span in _spans(rows)])
        return values.astype(np.float32) if values.dtype.name == "bfloat16" else values

    arrays = {}
    with safe_open(path, framework="numpy") as file:
        for key in file.keys():  # noqa: SIM118 (not a dict)
            shape, kind = tuple(file.get_slice(key).get_shape()), file.get_slice(key).get_dtype()
            if not shape or 0 in shape:
                arrays[key] = unreadable_array(path, key, f"has no rows: its shape is {shape}.")
            elif kind.startswith(("F4", "F6_", "F8")):
                arrays[key] = unreadable_array(path, key, f"is of type {kind}. Save it with .float().")
            else:
                arrays[key] = DiskArray(path, key, shape, read(key, slice(0, 1)).dtype, partial(read, key))
    return arrays
