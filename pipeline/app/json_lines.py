"""Writes the JSON Lines files of the commands prompts and check."""

import argparse
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pipeline.core import InputError
from pipeline.store.files import write_atomically


def add_force(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--force", action="store_true", help="replace a file that holds something else")


def write_json_lines(files: Mapping[Path, Iterable[Mapping[str, Any]]], *, replace: bool) -> None:
    """Writes all the files or none. A user may have added costly outputs to an earlier one."""
    texts = {path: "".join(f"{json.dumps(line)}\n" for line in lines) for path, lines in files.items()}
    try:
        for path, text in texts.items():
            if not replace and path.exists() and path.read_bytes() != text.encode():
                raise InputError(f"{path} exists and holds something else. Add --force to replace it.")
        for path, text in texts.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, text)
            count = text.count("\n")
            print(f"Wrote {count} lines to {path}")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from None
