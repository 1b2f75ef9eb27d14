"""Score files of latents, observations or strategy records, or a study of your runs, in one table."""

import argparse
import os
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.cli import run_table
from pipeline.cli.listed_runs import field_name, listed_files, named_files
from pipeline.cli.pattern import EXAMPLE, matches, matching_files
from pipeline.cli.run_table import Question, RunTable
from pipeline.cli.sweeping import run_command
from pipeline.core.errors import InputError
from pipeline.files.formats import FORMATS, is_data_file
from pipeline.sweep.command import Command, Run, Study
from pipeline.sweep.overrides import literal

# The encoder is fixed, so that a file of factors alone is never scored by a synthetic one unasked.
OVERRIDES = ("world=file", "encoder=recorded")
FILE_OVERRIDES = ("calibrate=true",)
# A study's intervals are over its seeds, and one corrupt checkpoint must not cost it its report.
STUDY_OVERRIDES = ("report.allow_missing=true",)
OVERRIDE = re.compile(r"\+{0,2}(?P<key>[A-Za-z_]\w*(\.\w+)*|\w+/\w+)=.*|~[\w.]+(=.*)?", re.DOTALL)
PROSE_KEYS = ("report.caption=", "report.notes=", "report.source=")
LONGEST_STEM = 36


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
    parser.add_argument(
        "--pattern", action="append", help=f"the files of a study, with fields in braces, as in {EXAMPLE}"
    )
    parser.add_argument("--runs", metavar="TABLE", help="a study as a table: a `path` column, and any fields")
    for role, usual in run_table.USUAL_FIELDS.items():
        text = f"the study's field that is the {role}; `{usual}` by default"
        parser.add_argument(f"--{role}-field", type=field_name, metavar="FIELD", help=text)
    parser.add_argument(
        "--settings",
        type=lambda text: [] if text == "none" else list(map(field_name, text.split(","))),
        metavar="A,B",
        help="the study's fields that are settings, or `none`; the others only describe a run",
    )
    parser.add_argument(
        "-cd", "--config-dir", action="append", default=[], metavar="FOLDER", help="your own config folder"
    )
    parser.add_argument("-m", "--multirun", action="store_true", help="with nothing swept, seeds 0 to 4")


def run(args: argparse.Namespace) -> int:
    words = [*args.words, *(word for _, *rest in args.model for word in rest)]
    overrides = list(filter(_is_override, words))
    flags = {"world.factors": args.factors, "name": args.name}
    for override in overrides:
        key = override.partition("=")[0].lstrip("+")
        if key in ("world", "world.path"):
            raise InputError(f"score takes files, not '{override}'. Write the path alone.")
        if flags.get(key) is not None:
            raise InputError(f"--{key.removeprefix('world.')} and {key}= say the same thing. Give only one.")
    try:
        command = _of_study(args, overrides) if args.pattern or args.runs else _of_files(args)
    except Question as question:
        options = (f"\n{when}:\n  {args.command_line} {more}" for more, when in question.answers.items())
        raise InputError("".join([str(question), *options])) from None
    literals = [literal(key, value) for key, value in flags.items() if value is not None]
    overrides = [*OVERRIDES, *command.overrides, *overrides, *literals]
    command = replace(command, overrides=overrides, multirun=args.multirun, config_dirs=args.config_dir)
    return run_command(replace(command, line=args.command_line))


def _of_files(args: argparse.Namespace) -> Command:
    if args.replicate_field or args.step_field or args.settings is not None:
        raise InputError("Only the files of --pattern or --runs have fields.")
    models = [(None, args.words), *((name, rest) for name, *rest in args.model)]
    paths = [(name, [word for word in words if not _is_override(word)]) for name, words in models]
    table = RunTable(named_files(paths, args.factors), {})  # files with no model are each other's peers
    runs = [
        Run({"world.path": path} | {f"world.{name}": fields[name] for name in fields}, peers, path)
        for (path, fields), peers in zip(table.files, table.peers(), strict=True)
    ]
    title = f"score-{Path(table.files[0].path).stem[:LONGEST_STEM]}"
    title += f"-and-{len(runs) - 1}-more" if len(runs) > 1 else ""
    return Command(FILE_OVERRIDES, runs=runs, title=title, sources=table.files)


def _of_study(args: argparse.Namespace, overrides: list[str]) -> Command:
    if (args.pattern and args.runs) or args.model or len(overrides) < len(args.words):
        raise InputError(
            "Name the files in one way only: by --pattern, by --runs, or one by one. Put a pattern in quotes."
        )
    chosen = {
        role: name
        for role in run_table.USUAL_FIELDS
        for name in (*_fields_in(overrides, f"roles.{role}="), getattr(args, f"{role}_field"))
        if name
    }
    patterns = args.pattern or []
    files, absent = listed_files(args.runs) if args.runs else ([], {})
    files += [file for pattern in patterns for file in matching_files(pattern, args.factors)]
    run_table.check_known(files, *_fields_in(overrides, "report."))
    pool = _fields_in(overrides, "report.pool=")
    table = run_table.study_table(files, chosen, args.settings, pool, exported=bool(args.runs))
    runs = [
        Run(
            {"world.path": file.path}
            | {f"run.{name}": value for name, value in file.fields.items()}
            | {f"roles.{role}": f"run.{name}" for role, name in chosen.items() if name in file.fields},
            peers,
            table.setting(file),
        )
        for file, peers in zip(table.files, table.peers(), strict=True)
    ]
    if patterns:  # so that step 900 comes before 10000
        keys = [f"run.{name}" for name in run_table.field_names(files)]
        runs.sort(key=lambda run: [(key in run.values, run.values.get(key)) for key in keys])

    def covers(path: str) -> bool:
        return bool(args.runs) or any(matches(pattern, path) for pattern in patterns)

    study = Study(covers, [f"run.{name}" for name in table.describing], absent)
    # The name does not depend on the files found, so that new checkpoints join the same results.
    source = Path(args.runs).stem if args.runs else Path(patterns[0].partition("{")[0] + "_").parent.name
    sources = [args.runs, patterns, chosen, args.settings]
    return Command(STUDY_OVERRIDES, runs=runs, study=study, title=f"study-{source}", sources=sources)


def _fields_in(overrides: Sequence[str], prefix: str) -> list[str]:
    """Return the fields of a study that these overrides name, as report.x=run.beta names beta."""
    words = [word for word in overrides if word.startswith(prefix) and not word.startswith(PROSE_KEYS)]
    return [name for word in words for name in re.findall(r"\brun\.(\w+)", word)]


def _is_override(word: str) -> bool:
    """A path such as beta=4.npz is a file, even a missing one; world.factors=f.csv is not."""
    if not (match := OVERRIDE.fullmatch(word)):
        return False
    if os.path.exists(word):  # noqa: PTH110 (Path.exists raises on a long list of metrics)
        return False
    return "." in (match["key"] or ".") or not is_data_file(Path(word))
