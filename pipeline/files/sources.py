"""Lists the files whose bytes lie behind a path, and tells when any has changed."""

import hashlib
from collections.abc import Hashable, Iterable
from contextlib import suppress
from pathlib import Path

from pipeline.files.formats import MIB, Format, is_zarr, parquet_parts, reading

MOST_HASHED_BYTES = 16 * MIB


def files_read(path: Path) -> list[Path]:
    """Return every file that reading `path` may open: Parquet parts, a zarr store's, or HDF5's links."""
    if is_zarr(path):
        return sorted(filter(Path.is_file, path.rglob("*")))
    if path.is_dir():
        return parquet_parts(path) or [path]
    files = {path.resolve(): path}
    waiting = [path] if path.suffix.lower() in (*Format.HDF5.value, *Format.ANNDATA.value) else []
    while waiting:
        from pipeline.files.hdf5 import linked_files

        holder = waiting.pop()
        with suppress(Exception):  # raw storage has no links, and a damaged file is reported when it is read
            for file in linked_files(holder):
                if file.resolve() not in files:
                    files[file.resolve()] = file
                    waiting.append(file)
    return list(files.values())


def version_of(paths: Iterable[Path]) -> tuple[Hashable, int]:
    """Return a value that differs after any write to the files behind these paths, and their total size."""
    files = [file for path in paths for file in files_read(path)]
    with reading(files[0] if files else "the input"):
        states = [file.stat() for file in files]
        size = sum(state.st_size for state in states)
        # A small file can be written twice within one tick of the clock.
        digests = [hashlib.sha256(file.read_bytes()).digest() for file in files if size <= MOST_HASHED_BYTES]
    stamps = [(state.st_ino, state.st_size, state.st_mtime_ns, state.st_ctime_ns) for state in states]
    return (*map(Path.resolve, files), *stamps, *digests), size
