"""Small helpers for text that people read."""

from collections.abc import Collection, Sequence
from pathlib import PurePath


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def short_paths(paths: Sequence[str], taken: Collection[object] = ()) -> dict[str, str]:
    """Paths without the folders and endings that all share: runs/a/z.npz and runs/b/z.npz are a and b."""
    if len(paths) == 1:
        return {path: PurePath(path).name for path in paths if PurePath(path).name not in taken}
    one_suffix = len({PurePath(path).suffix for path in paths}) == 1
    parts = [list(PurePath(path.removesuffix(PurePath(path).suffix * one_suffix)).parts) for path in paths]
    for end in (0, -1):
        while all(len(each) > 1 for each in parts) and len({each[end] for each in parts}) == 1:
            for each in parts:
                del each[end]
    short = [PurePath(*each).as_posix() for each in parts]
    return dict(zip(paths, short, strict=True)) if len(set(short) - set(taken)) == len(paths) else {}
