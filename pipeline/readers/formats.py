"""Which files are read, and how large they may be."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path

from pipeline.core import InputError

GIB = 2**30
MOST_STORED_BYTES = 64 * GIB  # a file, expanded; observations are streamed from it
MOST_LOADED_BYTES = 8 * GIB  # latents or factors, which are held in memory
MOST_TEXT_BYTES = 2 * GIB
BYTES_PER_VALUE = 8  # metrics work in float64, whatever was stored

EXPORT = "numpy.savez('model.npz', latents=z, factors=y)"
PICKLES = (".pt", ".pth", ".ckpt", ".pkl", ".pickle", ".joblib")
SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


class Format(Enum):
    NPZ = (".npz",)
    NPY = (".npy",)
    TEXT = (".csv", ".tsv", ".txt")
    PARQUET = (".parquet", ".pq")
    HDF5 = (".h5", ".hdf5", ".h5ad")
    RECORDS = (".jsonl",)


FORMATS = {suffix: form for form in Format for suffix in form.value}


def format_of(path: Path) -> Format:
    """The format of a file that is there, is safe to open and is within the size limit."""
    suffix = path.suffix.lower()
    with reading(path):
        if not path.is_file():
            raise InputError(f"{path} is not a file." if path.exists() else f"{path} does not exist.")
        size = path.stat().st_size
    if suffix in PICKLES:
        raise InputError(
            f"{path} is a pickle, which can run code and so is never loaded. Export its arrays with "
            f"{EXPORT}; for a tensor, pass z.detach().cpu().numpy()."
        )
    if suffix in SPREADSHEETS:
        raise InputError(f"{path} is a workbook. Save the sheet as CSV in UTF-8.")
    if suffix not in FORMATS:
        raise InputError(f"{path} is of no known format. Its name must end in one of: {', '.join(FORMATS)}.")
    if not size:
        raise InputError(f"{path} is empty.")
    form = FORMATS[suffix]
    check_size(path, size, MOST_TEXT_BYTES if form in (Format.TEXT, Format.RECORDS) else MOST_STORED_BYTES)
    return form


def check_size(what: object, size: int, limit: int) -> None:
    if size > limit:
        raise InputError(
            f"{what} is too large: it takes {size / GIB:,.1f} GiB, and the limit is {limit / GIB:g} GiB. "
            "Save a random sample of its rows."
        )


@contextmanager
def reading(what: object) -> Iterator[None]:
    """Reports a parser's failure as bad input. Damaged files raise too many types to list."""
    try:
        yield
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(f"{what} is not UTF-8 text. Save it again in UTF-8.") from error
    except Exception as error:
        raise InputError(f"Cannot read {what}: {str(error).strip() or type(error).__name__}") from error
