"""Where a report goes, and which files there are its own."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

from pipeline.core import InputError
from pipeline.report.report_options import FigureName
from pipeline.results.folder import REPORT_FOLDER, Results

SUFFIXES = ("png", "pdf")
CONTENTS_FILE = ".contents.json"  # the results that a report was built from, and the files that it wrote
LATEX_MARK = "% Made by `python -m pipeline report`."
LONGEST_FOLDER_NAME = 200  # bytes; file systems allow 255


def report_folder(results: Sequence[Results]) -> Path:
    """Return outputs/A/report, or outputs/A/report+B+C for several names, which leaves A's own alone."""
    name = "+".join([REPORT_FOLDER, *(other.name for other in results[1:])])
    if len(name.encode()) > LONGEST_FOLDER_NAME:
        name = f"{REPORT_FOLDER}+{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return results[0].folder / name


def store_report(results: Sequence[Results], files: Mapping[str, bytes]) -> Path:
    """Replace the report of these results with `files` (name to content), and return its folder.

    Every file is written aside first, so the earlier report survives a full disk.
    """
    folder = report_folder(results)
    earlier = _contents(folder)["files"]
    if foreign := [name for name in files if name not in earlier and (folder / name).exists()]:
        raise InputError(
            f"The report would overwrite {folder / foreign[0]}, which it did not write. Move it."
        )
    contents = json.dumps({"sources": [source.name for source in results], "files": list(files)})
    try:
        folder.mkdir(exist_ok=True)
        with TemporaryDirectory(prefix=".", suffix=".tmp", dir=folder) as aside:
            written = {CONTENTS_FILE: contents.encode(), **files}
            for name, content in written.items():
                Path(aside, name).write_bytes(content)
            _remove(folder, set(earlier) - set(files))
            for name in written:
                Path(aside, name).replace(folder / name)
    except OSError as error:
        raise InputError(f"The report could not be written to {folder}: {error.strerror}.") from error
    return folder


def reports_in(results_folder: Path) -> list[Path]:
    """Return the report folders inside a results folder: its own, and combinations that start with it."""
    folders = [results_folder / REPORT_FOLDER, *sorted(results_folder.glob(f"{REPORT_FOLDER}+*"))]
    return [folder for folder in folders if folder.is_dir()]


def remove_reports_built_from(results_folder: Path) -> None:
    """Remove every report that shows this folder's scores, even in other folders. The user's files stay."""
    combinations = results_folder.parent.glob(f"*/{REPORT_FOLDER}+*")
    elsewhere = [folder for folder in combinations if results_folder.name in _contents(folder)["sources"]]
    for folder in [*reports_in(results_folder), *elsewhere]:
        _remove(folder, {*_contents(folder)["files"], CONTENTS_FILE})
        with suppress(OSError):
            folder.rmdir()


def _remove(folder: Path, names: set[str]) -> None:
    for path in list(folder.glob("*")):
        if path.name in names:
            path.unlink(missing_ok=True)


def _contents(folder: Path) -> dict[str, list[str]]:
    """Read a report's record. Those of format 1 have none, and are known by the first line of table.tex."""
    with suppress(OSError, ValueError, TypeError, KeyError):
        record = json.loads((folder / CONTENTS_FILE).read_bytes())
        return {name: record[name] for name in ("sources", "files")}
    with suppress(OSError):
        if (folder / "table.tex").read_bytes().startswith(LATEX_MARK.encode()):
            figures = [
                f"{name}.{suffix}" for name in (*get_args(FigureName), "scatter") for suffix in SUFFIXES
            ]
            files = ["table.tex", "table.md", "table.csv", "index.html", *figures]
            return {"sources": folder.name.split("+")[1:], "files": files}
    return {"sources": [], "files": []}
