"""The cache of fits on disk: a folder for each training, with an npz file for each step that was kept."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np

from pipeline.core import Fit, Note
from pipeline.results.files import digest, replacing
from pipeline.results.folder import OUTPUTS
from pipeline.results.locks import LOCK_FILE, Lock, locked

FITS_FOLDER = OUTPUTS / ".fits"
KEY_LENGTH = 24
DESCRIPTION, WEIGHTS = "description", "weights/"
# The cache may be a link to a disk that holds other things, so only files named like ours are touched.
_OUR_FILE = re.compile(rf"[0-9a-f]{{{KEY_LENGTH}}}/\.?(step-\d+|kept-[\w-]+)\.npz(\.[0-9a-f]{{32}}\.tmp)?")


def fit_file(folder: Path, step: int) -> Path:
    return folder / f"step-{step}.npz"


def kept_file(folder: Path, name: str) -> Path:
    """Return the file for what an encoder keeps under any name, such as its state or its encodings."""
    return folder / f"kept-{name if re.fullmatch(r'[a-z0-9_-]{1,40}', name) else digest(name)[:40]}.npz"


def write_fit(path: Path, fit: Fit, origin: Mapping[str, Any]) -> None:
    """Store a fit, whole or not at all, with a JSON record of where it came from."""
    curves = {term: list(values.items()) for term, values in fit.curves.items()}
    notes = [(note if isinstance(note, Note) else Note("training", note)).as_dict() for note in fit.notes]
    description = json.dumps({"curves": curves, "notes": notes, "origin": origin}, default=float)
    arrays: dict[str, Any] = {WEIGHTS + name: np.asarray(array) for name, array in fit.weights.items()}
    for name, array in arrays.items():
        if array.dtype.hasobject:
            raise TypeError(f"A fit is stored without pickle, so '{name}' must hold numbers or text.")
    arrays[DESCRIPTION] = np.array(description.encode())
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **arrays)


def read_fit(path: Path) -> tuple[Fit, dict[str, Any]] | None:
    """Return a stored fit and its origin, or None if the file is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            about = json.loads(stored[DESCRIPTION].item())
            weights = {key.removeprefix(WEIGHTS): stored[key] for key in stored if key != DESCRIPTION}
        curves = {term: dict(values) for term, values in about["curves"].items()}
        return Fit(weights, curves, tuple(Note(**note) for note in about["notes"])), about["origin"]
    except (OSError, EOFError, ValueError, KeyError, BadZipFile):
        return None


def cache_size(cache: Path) -> tuple[int, int]:
    """Return the number of stored fits, and the bytes that the cache takes."""
    files = list(_our_files(cache))
    return sum(file.name.startswith("step-") for file in files), sum(file.stat().st_size for file in files)


def clear_cache(cache: Path) -> int:
    """Remove every fit but those in training now, and return the number of such trainings."""
    running = 0
    for folder in {file.parent for file in _our_files(cache)}:
        with locked(folder / LOCK_FILE, wait=False) as state:
            if state is Lock.BUSY:
                running += 1
                continue
            for file in (*_our_files(cache, folder.name), folder / LOCK_FILE):
                file.unlink(missing_ok=True)
        with suppress(OSError):  # it holds something else
            folder.rmdir()
    return running


def _our_files(cache: Path, folder: str = "*") -> Iterator[Path]:
    return (
        file for file in cache.glob(f"{folder}/*") if _OUR_FILE.fullmatch(file.relative_to(cache).as_posix())
    )
