"""Export the strategy task's prompts, with worked examples, to run your own model on."""

import argparse
import re
import shlex
from pathlib import Path

from pipeline.cli.json_lines import add_shared_flags, write_json_lines
from pipeline.core import InputError
from pipeline.core.options import checked_options
from pipeline.strategy.exchange import prompt_lines, training_lines
from pipeline.strategy.world import StrategyTask
from pipeline.sweep.building import allow_imports_from

OPTIONS = {
    "strategy_dependence": "how far the prompt decides the strategy of a trace, from 0 to 1",
    "training_instances": "solved problems per family in training.jsonl",
    "instances": "instances per family and split in prompts.jsonl, each under four templates",
    "traces": "observed traces per prompt",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path(),
        help="where prompts.jsonl and training.jsonl go (default: here)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, help="the same seed as world=strategy-task (default: 0)"
    )
    for name, meaning in OPTIONS.items():
        default = getattr(StrategyTask, name)
        flag = f"--{name.replace('_', '-')}"
        parser.add_argument(flag, type=type(default), metavar="N", help=f"{meaning} (default: {default})")
    parser.add_argument(
        "--sizes",
        type=_size_range,
        action="append",
        default=[],
        metavar="FAMILY=3-6",
        help="a family's smallest and largest size in training; repeat it for other families",
    )
    add_shared_flags(parser, "built-in names, or MODULE.CLASS for your own (default: the six built-in ones)")


def _size_range(text: str) -> tuple[str, list[int]]:
    if not (parts := re.fullmatch(r"(.+)=(\d+)-(\d+)", text)):
        raise argparse.ArgumentTypeError(f"write a family and two sizes, as in addition=3-6, not {text!r}")
    return parts[1], [int(parts[2]), int(parts[3])]


def run(args: argparse.Namespace) -> int:
    if args.seed < 0:
        raise InputError(f"seed cannot be {args.seed}: it should be at least 0.")
    allow_imports_from(args.config_dir)
    options = {name: getattr(args, name) for name in (*OPTIONS, "families")} | {
        "sizes": dict(args.sizes) or None
    }
    world = StrategyTask(**checked_options(StrategyTask, options, ""))
    world.check_families()
    tasks = world.tasks(args.seed)
    files = {
        args.folder / "prompts.jsonl": prompt_lines(tasks, tasks.observations(world.instances, world.traces)),
        args.folder / "training.jsonl": training_lines(tasks, world.training_instances),
    }
    write_json_lines(files, replace=args.force)
    flags = [word for folder in args.config_dir for word in ("-cd", folder)]
    if own := [name for name in world.families or () if "." in name]:
        flags += ["--families", ",".join(own)]
    check = shlex.join(["check", "OUTPUTS.jsonl", *flags])
    print(f"Run your model on the prompts, then: python -m pipeline {check}")
    return 0
