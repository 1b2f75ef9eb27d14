"""Finds the files that a command names one by one, by folder, by --model, or in a table."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pipeline.cli.run_table import FieldValue, RunFile
from pipeline.core.errors import InputError
from pipeline.files.formats import FORMATS, is_data_file

PATH = "path"
_ANY_CASE = (PATH, "seed", "step")
_WRITTEN_INDEX = re.compile(r"Unnamed: [0-9.]+")
_STEP_IN_PATH = re.compile(r"(?<![a-z])((?:ckpt|checkpoint|step|epoch|iter|iteration)s?[-_=.]?)[0-9]+", re.I)


def named_files(models: Sequence[tuple[str | None, Sequence[str]]], factors: str | None) -> list[RunFile]:
    """Return the files of each model, or of none, with a field `model`. A folder stands for its files."""
    files: dict[Path, RunFile] = {}
    for model, words in models:
        paths = [path for word in words for path in _expanded(word, factors)]
        if model is not None and (not paths or is_data_file(Path(model))):
            raise InputError(
                "--model takes a name and then its files, as in --model vae seed0.npz seed1.npz."
            )
        if model is not None:
            _refuse_checkpoints(paths)
        for path in paths:
            earlier = files.get(Path(path).resolve(), RunFile(path, {})).fields.get("model")
            if earlier not in (None, model):
                raise InputError(f"{path} is given as a seed of both {earlier} and {model}.")
            files[Path(path).resolve()] = RunFile(path, {} if model is None else {"model": model})
    if not files:
        raise InputError("Name a file to score, as in: python -m pipeline score model.npz")
    return list(files.values())


def listed_files(table: str) -> tuple[list[RunFile], dict[str, str]]:
    """Return the files of a table, in its order, and for each one that does not exist a message.

    Paths start at the table's folder, or else at the working one.
    """
    from pipeline.files.tables import read_frame

    source = Path(table).expanduser()
    frame = read_frame(source)
    frame = frame[[name for name in frame if not _WRITTEN_INDEX.fullmatch(str(name))]]
    names = [field_name(str(name)) for name in frame]
    if PATH not in names:
        raise InputError(f"{table} needs a column named {PATH}. It has: {', '.join(map(str, frame))}.")
    if (repeated := Counter(names).most_common(1)[0])[1] > 1:
        raise InputError(f"{table} has several columns that would be the field '{repeated[0]}'. Rename one.")
    rows = {
        number: {name: _value(cell) for name, cell in zip(names, cells, strict=True) if cell is not None}
        for number, *cells in frame.astype(object).where(frame.notna(), None).itertuples()
    }
    for number, fields in rows.items():
        if PATH not in fields:
            raise InputError(f"{table}, row {number}, has no path.")
    paths = {number: Path(str(fields.pop(PATH))).expanduser() for number, fields in rows.items()}
    base = max(
        (source.parent, Path()), key=lambda base: sum((base / path).exists() for path in paths.values())
    )
    absent = {
        str(base / path): f"{table}, row {number}, names {path}, which does not exist."
        for number, path in paths.items()
        if not (base / path).exists()
    }
    if len(absent) == len(paths):
        raise InputError(next(iter(absent.values()), f"{table} lists no files."))
    return [RunFile(str(base / paths[number]), fields) for number, fields in rows.items()], absent


def field_name(heading: str) -> str:
    """Return a name that can stand in a dotted key: "learning rate" becomes learning_rate."""
    name = re.sub(r"\W+", "_", heading).strip("_") or "_"
    return name.lower() if name.lower() in _ANY_CASE else name


def _value(cell: Any) -> FieldValue:
    return cell if type(cell) in (int, float) and math.isfinite(cell) else str(cell)


def _expanded(word: str, factors: str | None) -> list[str]:
    """Return the data files of a folder, other than that of the factors; or else the path itself."""
    if not Path(word).is_dir() or is_data_file(Path(word)):
        return [word]
    excluded = Path(factors).resolve() if factors else None
    visible = (path for path in sorted(Path(word).iterdir()) if not path.name.startswith("."))
    if files := [str(path) for path in visible if is_data_file(path) and path.resolve() != excluded]:
        return files
    raise InputError(
        f"The folder {word} has no files that end in any of: {', '.join(FORMATS)}. "
        f"Subfolders are not searched; name their files, as in {Path(word, '*', '*.npz')}."
    )


def _refuse_checkpoints(paths: Sequence[str]) -> None:
    """Checkpoints of one training are no replicates: pooled as seeds, they would give a false interval."""
    first: dict[str, str] = {}
    for path in paths:
        if (other := first.setdefault(pattern := _STEP_IN_PATH.sub(r"\1{step}", path), path)) != path:
            pattern = pattern.replace("{step}", "*", pattern.count("{step}") - 1)  # as in epoch=3-step=100
            raise InputError(
                f"--model takes the files of different seeds, but {other} and {path} look like checkpoints "
                f"of one training. Use --pattern '{pattern}' in its place, with {{seed}} for any seed."
            )
