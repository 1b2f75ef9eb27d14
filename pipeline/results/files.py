"""Writing that leaves either the old file or the new one, and CSV that a spreadsheet cannot execute."""

import csv
import hashlib
import io
import json
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

GUARD = "'"
GUARDED_STARTS = ("=", "+", "-", "@", "\t", "\r", GUARD)


def temporary_beside(path: Path) -> Path:
    """A unique hidden name on the same file system, from which a rename is atomic."""
    return path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary file, which takes the place of `path` once it is written."""
    temporary = temporary_beside(path)
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_atomically(path: Path, content: str | bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content.encode() if isinstance(content, str) else content)


def digest(value: Any) -> str:
    """Return the SHA-256 of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def file_digest(path: Path) -> str:
    """Return the SHA-256 of a file's bytes."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def as_text(value: object) -> str:
    """A value as tables and parameters show it: numbers in full, and nothing for None."""
    if value is None or isinstance(value, str):
        return value or ""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def range_text(ordered: Sequence[object]) -> str:
    """Sorted values as "900" or "900 to 10000"; empty if there are none."""
    return " to ".join(map(as_text, dict.fromkeys([*ordered[:1], *ordered[-1:]])))


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    """Text that would start a formula gets a leading apostrophe, which `read_csv` removes."""
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="\n").writerows([_guarded(value) for value in row] for row in rows)
    return buffer.getvalue()


def read_csv(path: Path) -> list[list[str]]:
    csv.field_size_limit(max(csv.field_size_limit(), min(path.stat().st_size, 2**31 - 1)))
    with path.open(encoding="utf-8-sig", newline="") as file:
        return [[field.removeprefix(GUARD) for field in row] for row in csv.reader(file) if row]


def _guarded(value: object) -> str:
    return GUARD + value if isinstance(value, str) and value.startswith(GUARDED_STARTS) else as_text(value)
