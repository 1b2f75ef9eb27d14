"""Finds the files that a pattern such as runs/{method}/s{seed}/ckpt-{step}.npz describes."""

import glob
import os
import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import islice
from pathlib import Path, PurePath
from string import Formatter

from pipeline.cli.run_table import RunFile, reads_as_number
from pipeline.core.errors import InputError

EXAMPLE = "--pattern 'runs/{method}/beta{beta}_s{seed}/ckpt-{step}.npz'"
MOST_PATHS_COMPARED = 2000
MOST_PATHS_SHOWN = 3
DIGITS = re.compile(r"[0-9]+")
WHOLE_NUMBER = re.compile(r"[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]{1,2}(?![0-9]))?")

Piece = tuple[str, str | None]  # some literal text, and the field that follows it
Spans = dict[str, tuple[int, int]]  # where each field lies in a path


def matching_files(pattern: str, factors: str | None) -> list[RunFile]:
    """Return the files that match, other than that of the factors, with each field as text.

    A field, or a `*` that names nothing, matches part of one file or folder name. `**/` matches any folders.
    """
    pieces = _pieces(pattern)
    wildcards = "".join(
        "*".join(map(glob.escape, text.split("*"))) + "?*" * bool(name) for text, name in pieces
    )
    excluded = Path(factors).expanduser().resolve() if factors else None
    paths = sorted({PurePath(path).as_posix() for path in glob.glob(wildcards, recursive=True)})  # noqa: PTH207 (it may be absolute)
    wanted = (path for path in paths if Path(path).resolve() != excluded)
    if files := [RunFile(path, fields) for path in wanted if (fields := _fields(pieces, path))]:
        return files
    raise InputError(f"No file matches {pattern}. {_nearest(pieces)}")


def matches(pattern: str, path: str) -> bool:
    return any(_readings(_pieces(pattern), path, 0, {}))


def _pieces(pattern: str) -> list[Piece]:
    path = Path(pattern).expanduser() if pattern.startswith("~") else PurePath(pattern)
    try:
        pieces = [(text, name) for text, name, _, _ in Formatter().parse(path.as_posix())]
    except ValueError as error:
        raise InputError(f"Cannot read the pattern {pattern}: {error}. Write it as in {EXAMPLE}") from error
    names = [name for _, name in pieces if name is not None]
    if not names or not all(name.isidentifier() for name in names):
        raise InputError(
            f"The pattern {pattern} needs fields in braces, named with letters, digits and _, as in {EXAMPLE}"
        )
    return pieces


def _fields(pieces: Sequence[Piece], path: str) -> dict[str, str] | None:
    """Return the fields of a path. Where it can be read in several ways, numbers decide.

    A reading that cuts no number such as 1e-05 comes first, and then the one with more numbers, so that
    beta_vae_4 is beta_vae and 4. Raises InputError if two readings remain.
    """

    def cuts(spans: Spans, number: re.Pattern[str]) -> bool:
        ends = [end for span in spans.values() for end in span]
        return any(match.start() < end < match.end() for match in number.finditer(path) for end in ends)

    ranked: dict[tuple[bool, int], list[dict[str, str]]] = {}
    for spans in _readings(pieces, path, 0, {}):
        if not cuts(spans, DIGITS):
            fields = {name: path[start:end] for name, (start, end) in spans.items()}
            rank = (not cuts(spans, WHOLE_NUMBER), sum(map(reads_as_number, fields.values())))
            ranked.setdefault(rank, []).append(fields)
    if not ranked:
        return None
    first, *others = ranked[max(ranked)]
    if other := next((fields for fields in others if fields != first), None):
        raise InputError(
            f"The pattern can read {path} as {first} or as {other}. Put more of the name into the pattern, "
            "or list the files and their fields in a table, for --runs."
        )
    return first


def _readings(pieces: Sequence[Piece], path: str, at: int, spans: Spans) -> Iterator[Spans]:
    """Yield every way in which the pieces match the path from `at` on. A repeated field has one text."""
    if not pieces:
        yield from [spans] if at == len(path) else []
        return
    text, name = pieces[0]
    if "*" in text:
        wildcard = re.compile(re.escape(text).replace(r"\*\*/", "(?:.+/)?").replace(r"\*", "[^/]*"))
        starts = [start for start in range(at, len(path) + 1) if wildcard.fullmatch(path, at, start)]
    else:
        starts = [at + len(text)] if path.startswith(text, at) else []
    for start in starts:
        if name is None:
            yield from _readings(pieces[1:], path, start, spans)
            continue
        for end in range(start + 1, f"{path}/".index("/", start) + 1):
            if name not in spans or path[slice(*spans[name])] == path[start:end]:
                yield from _readings(pieces[1:], path, end, spans | {name: (start, end)})


def _nearest(pieces: list[Piece]) -> str:
    fixed = PurePath(pieces[0][0].partition("*")[0] + "_")
    folder = next(parent for parent in map(Path, fixed.parents) if parent.is_dir())
    paths = [
        Path(parent, name).as_posix()
        for parent, _, names in islice(os.walk(folder), MOST_PATHS_COMPARED)
        for name in sorted(names)
    ][:MOST_PATHS_COMPARED]
    nearest = get_close_matches("".join(text for text, _ in pieces), paths, MOST_PATHS_SHOWN, cutoff=0)
    return "\n  ".join(["The nearest paths are:", *nearest]) if nearest else f"{folder} holds no files."
