"""Which files are read, and how large they may be."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

from pipeline.core import InputError
from pipeline.core.errors import require_utf8

MIB, GIB = 2**20, 2**30
MOST_STORED_BYTES = 64 * GIB  # a file, expanded; observations are streamed from it
MOST_LOADED_BYTES = 8 * GIB  # latents or factors, which are held in memory
MOST_TEXT_BYTES = 2 * GIB
MOST_WORKBOOK_BYTES = 256 * MIB
MOST_TABLE_COLUMNS = 100_000
MOST_ARRAY_COLUMNS = 2**21
MOST_SPARSE_COLUMNS = 2**24
BYTES_PER_VALUE = 8  # metrics work in float64, whatever was stored
LONGEST_REASON = 300

EXPORT = "numpy.savez('model.npz', latents=z, factors=y)"
PICKLES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".joblib")
OTHER_WORKBOOKS = (".xls", ".ods", ".numbers")
COMPRESSIONS = (".gz", ".bz2", ".xz", ".zst", ".zip")
# How Spark, Dask, Arrow, DuckDB and Hugging Face name the files of one table.
PART_NAME = re.compile(r"part[-._]\d+.*|[0-9a-f]{32}(-\d+)?|data_\d|(?P<split>.+)-\d{5}-of-\d{5}.*")


class Format(Enum):
    NPZ = (".npz",)
    NPY = (".npy",)
    TEXT = (".csv", ".tsv", ".txt")
    PARQUET = (".parquet", ".pq")
    WORKBOOK = (".xlsx",)
    HDF5 = (".h5", ".hdf5")
    ANNDATA = (".h5ad", ".zarr")
    MATLAB = (".mat",)
    SAFETENSORS = (".safetensors",)
    JSON_LINES = (".jsonl",)


FORMATS = {suffix: form for form in Format for suffix in form.value}
TABLE_FORMATS = (Format.TEXT, Format.PARQUET, Format.WORKBOOK, Format.JSON_LINES)


def data_suffix(path: Path) -> str:
    """Return the ending that names the format, in lower case: '.csv' for both z.csv and z.csv.gz."""
    suffix, inner = path.suffix.lower(), Path(path.stem).suffix.lower()
    return inner if suffix in COMPRESSIONS and inner in Format.TEXT.value else suffix


def is_data_file(path: Path) -> bool:
    """Whether the name ends in a format that is read, or this is a folder that holds one Parquet table."""
    is_lock = path.name.startswith("~$")  # Excel's
    return (data_suffix(path) in FORMATS and not is_lock) or _is_parquet_dataset(path)


def is_zarr(path: Path) -> bool:
    return path.suffix.lower() == ".zarr" and path.is_dir()


def parquet_parts(folder: Path) -> list[Path]:
    """Return the Parquet files at any depth of a folder, with part.9 before part.10."""
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in Format.PARQUET.value
        and path.is_file()
        and not any(name.startswith((".", "_")) for name in path.relative_to(folder).parts)
    ]
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda number: number[0].zfill(20), str(path)))


def _is_parquet_dataset(folder: Path) -> bool:
    """Whether a folder's name, or the names of its files, show that they are the parts of one table."""
    if not folder.is_dir() or not (parts := parquet_parts(folder)):
        return False
    if folder.suffix.lower() in Format.PARQUET.value or (folder / "_common_metadata").exists():
        return True
    names = [PART_NAME.fullmatch(part.stem) for part in parts]
    partitions = all("=" in name for part in parts for name in part.relative_to(folder).parts[:-1])
    return partitions and all(names) and len({name["split"] for name in names if name}) == 1


def format_of(path: Path) -> Format:
    """Return the format of a file, a zarr store or a folder of Parquet parts.

    Raises InputError if it is missing, empty, a pickle, of no known format or past the size limit.
    """
    require_utf8(str(path))
    with reading(path):
        if is_zarr(path):
            return Format.ANNDATA
        if path.is_dir() and parquet_parts(path):
            return Format.PARQUET
        if not path.is_file():
            raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        size = path.stat().st_size
    suffix = data_suffix(path)
    if suffix in PICKLES:
        raise InputError(
            f"{path} is a pickle, which can run code and so is never loaded. Export its arrays with "
            f"{EXPORT}, or its tensors with safetensors.torch.save_file({{'latents': z, 'factors': y}}, "
            "'model.safetensors')."
        )
    if suffix in OTHER_WORKBOOKS:
        raise InputError(f"{path} is a workbook of a kind that is not read. Save it as .xlsx or CSV UTF-8.")
    if suffix not in FORMATS:
        raise InputError(
            f"{path} is of no known format. Its name must end in one of: {', '.join(FORMATS)}. "
            "Only text tables may be compressed, as in z.csv.gz."
        )
    if not size:
        raise InputError(f"{path} is empty.")
    form = FORMATS[suffix]
    check_size(path, size, MOST_TEXT_BYTES if form in (Format.TEXT, Format.JSON_LINES) else MOST_STORED_BYTES)
    return form


def check_size(what: object, size: int, limit: int) -> None:
    if size > limit:
        unit, name = (GIB, "GiB") if limit >= GIB else (MIB, "MiB")
        raise InputError(
            f"{what} is too large: it takes about {math.ceil(10 * size / unit) / 10:,} {name}, and "
            f"the limit is {limit / unit:g} {name}. Save a random sample of its rows."
        )


def check_loadable(what: object, values: int) -> None:
    check_size(what, values * BYTES_PER_VALUE, MOST_LOADED_BYTES)


def check_width(what: object, columns: int, limit: int = MOST_TABLE_COLUMNS) -> None:
    if columns > limit:
        raise InputError(
            f"{what} has {columns:,} columns, and the limit is {limit:,}. Save one sample in each row, "
            "and a very wide code as a sparse matrix."
        )


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Report a parser's failure as bad input. Damaged files raise too many types to list."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{what} is not UTF-8 text. Save it again in UTF-8.") from error
    except Exception as error:
        reason = str(error).strip()[:LONGEST_REASON] or type(error).__name__
        raise InputError(f"Cannot read {what}: {reason}") from error
