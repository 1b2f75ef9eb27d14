"""Score files of latents, observations or strategy records, and compare them in one table."""

import argparse
import os
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from pipeline.app import provenance
from pipeline.app.command import Command
from pipeline.app.planning.composer import Composer
from pipeline.app.planning.grid import Grid
from pipeline.app.sweep import run_command
from pipeline.core.errors import InputError
from pipeline.readers.formats import FORMATS

# The encoder is fixed, so that a file of factors alone is never scored by a synthetic one unasked.
OVERRIDES = ("world=file", "encoder=recorded", "calibrate=true")
OVERRIDE = re.compile(r"\+{0,2}(?P<key>[A-Za-z_]\w*(\.\w+)*|hydra/\w+)=.*|~[\w.]+(=.*)?", re.DOTALL)
LONGEST_STEM = 40


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "words",
        nargs="*",
        metavar="FILE",
        help=f"files ({' '.join(FORMATS)}) or folders of them, and any overrides such as metric=mig",
    )
    parser.add_argument("--factors", metavar="FILE", help="a file that holds the factors of every FILE")
    parser.add_argument("--name", help="the results folder, outputs/NAME")
    parser.add_argument(
        "--model",
        nargs="+",
        action="append",
        default=[],
        metavar=("NAME", "FILE"),
        help="files that are training seeds of one model; repeat it for each model",
    )
    parser.add_argument("-cd", "--config-dir", metavar="FOLDER", help="your own config folder")
    parser.add_argument("-m", "--multirun", action="store_true", help="with nothing swept, seeds 0 to 4")


def run(args: argparse.Namespace) -> int:
    models, overrides = _files_and_overrides(args)
    if args.name is not None and any(word.lstrip("+").startswith("name=") for word in overrides):
        raise InputError("--name and name= both name the results folder. Give only one.")
    shared = {} if args.factors is None else {"world.factors": args.factors}
    grids: list[dict[str, Any]] = [
        {"world.path": path, **shared, **({} if model is None else {"world.model": model})}
        for path, model in models.items()
    ]
    command = Command(
        overrides=[*OVERRIDES, *overrides],
        multirun=args.multirun,
        config_dirs=[args.config_dir] if args.config_dir else [],
        grids=[grid | ({} if args.name is None else {"name": args.name}) for grid in grids],
        default_name=_default_name(grids, overrides),
        report=True,
    )
    if len(models) > 1 and _asks_for_udr(command):
        with_peers = [{**grid, "world.peers": _peers(grid["world.path"], models)} for grid in command.grids]
        command = replace(command, grids=with_peers)
    return run_command(command)


def _files_and_overrides(args: argparse.Namespace) -> tuple[dict[str, str | None], list[str]]:
    """Each file with the model that it is a seed of, and the words that are overrides."""
    found: dict[Path, tuple[str, str | None]] = {}
    overrides = []
    for model, words in [(None, args.words), *((name, rest) for name, *rest in args.model)]:
        overrides += [word for word in words if _is_override(word)]
        files = [file for word in words if not _is_override(word) for file in _expanded(word, args.factors)]
        if model is not None and (not files or Path(model).suffix.lower() in FORMATS):
            raise InputError(
                "--model takes a name and then its files, as in --model vae seed0.npz seed1.npz."
            )
        for file in files:
            earlier = found.get(Path(file).resolve(), (file, None))[1]
            if earlier not in (None, model):
                raise InputError(f"{file} is given as a seed of both {earlier} and {model}.")
            found[Path(file).resolve()] = (file, model)
    if not found:
        raise InputError("Name a file to score, as in: python -m pipeline score model.npz")
    for override in overrides:
        if override.partition("=")[0] in ("world", "world.path"):
            raise InputError(f"score takes files, not '{override}'. Write the path alone.")
    return dict(found.values()), overrides


def _is_override(word: str) -> bool:
    """A path such as beta=4.npz is a file, even a missing one; world.factors=f.csv is not."""
    if not (match := OVERRIDE.fullmatch(word)):
        return False
    if os.path.exists(word):  # noqa: PTH110 (Path.exists raises on a long list of metrics)
        return False
    return "." in (match["key"] or ".") or Path(word).suffix.lower() not in FORMATS


def _expanded(word: str, factors: str | None) -> list[str]:
    """A folder stands for the data files in it, other than that of the factors."""
    if not Path(word).is_dir():
        return [word]
    files = [
        str(path)
        for path in sorted(Path(word).iterdir())
        if path.suffix.lower() in FORMATS
        and not path.name.startswith(".")
        and not (factors and path.resolve() == Path(factors).resolve())
    ]
    if not files:
        raise InputError(
            f"The folder {word} has no files that end in any of: {', '.join(FORMATS)}. "
            f"Subfolders are not searched; name their files, as in {Path(word, '*', '*.npz')}."
        )
    return files


def _default_name(grids: list[dict[str, Any]], overrides: list[str]) -> str:
    """The same for a repeated command, and different for a different one."""
    stem = re.sub(r"[^A-Za-z0-9_]+", "-", Path(grids[0]["world.path"]).stem)[:LONGEST_STEM].strip("-")
    others = f"and-{len(grids) - 1}-more" if len(grids) > 1 else ""
    return "-".join(filter(None, ["score", stem, others, provenance.digest([grids, sorted(overrides)])[:6]]))


def _asks_for_udr(command: Command) -> bool:
    grid = Grid(replace(command, grids=command.grids[:1]), Composer(command.config_dirs, None))
    return any("udr" in (point.config.get("metric") or {}) for point in grid.points())


def _peers(path: str, models: dict[str, str | None]) -> list[str]:
    """The other seeds of the same model; files with no model are compared among themselves."""
    return [other for other, model in models.items() if other != path and model == models[path]]
