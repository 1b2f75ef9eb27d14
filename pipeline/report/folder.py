"""Where a report goes, and which files there are its own."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from pipeline.report.options import FigureName
from pipeline.store.results import REPORT_FOLDER, Results

SUFFIXES = ("png", "pdf")
OWN_FILES = (
    *("table.tex", "table.md", "table.csv", "index.html"),
    *(f"{name}.{suffix}" for name in (*get_args(FigureName), "scatter") for suffix in SUFFIXES),
)
LONGEST_FOLDER_NAME = 200  # bytes; file systems allow 255


def report_folder(results: Sequence[Results]) -> Path:
    """outputs/A/report, or outputs/A/report+B+C for several names, which leaves A's own report alone."""
    name = "+".join([REPORT_FOLDER, *(other.name for other in results[1:])])
    if len(name.encode()) > LONGEST_FOLDER_NAME:
        name = f"{REPORT_FOLDER}+{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return results[0].folder / name


def remove_report(folder: Path) -> None:
    """Any other file in the folder is the user's, and stays."""
    for name in OWN_FILES:
        (folder / name).unlink(missing_ok=True)
    with suppress(OSError):
        folder.rmdir()
