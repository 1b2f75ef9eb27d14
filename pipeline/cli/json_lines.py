"""What the commands prompts and check share: their flags, and the writing of JSON Lines files."""

import argparse
import filecmp
import json
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pipeline.core import InputError
from pipeline.results.files import temporary_beside


def add_shared_flags(parser: argparse.ArgumentParser, families: str) -> None:
    """Add the flags of both commands. `families` is the help of --families."""
    parser.add_argument(
        "--families",
        type=lambda text: text.strip("[]").replace(" ", "").split(","),
        metavar="A,B",
        help=families,
    )
    parser.add_argument(
        "-cd", "--config-dir", action="append", default=[], help="a folder that holds your family's module"
    )
    parser.add_argument("--force", action="store_true", help="replace a file that holds something else")


def write_json_lines(files: Mapping[Path, Iterable[Mapping[str, Any]]], *, replace: bool) -> None:
    """Write all the files, a line at a time, or none of them.

    Without `replace`, a file that holds something else is refused: it may hold costly outputs.
    """
    drafts, counts = {path: temporary_beside(path) for path in files}, Counter[Path]()
    try:
        for path, lines in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            with drafts[path].open("w", encoding="utf-8", newline="\n") as draft:
                for line in lines:
                    print(json.dumps(line), file=draft)
                    counts[path] += 1
            if not replace and path.exists() and not filecmp.cmp(path, drafts[path], shallow=False):
                raise InputError(f"{path} exists and holds something else. Add --force to replace it.")
        for path in files:
            drafts[path].replace(path)
            print(f"Wrote {counts[path]} lines to {path}")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
    finally:
        for unused in filter(Path.exists, drafts.values()):
            unused.unlink()
