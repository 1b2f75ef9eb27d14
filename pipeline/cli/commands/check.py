"""Label your model's raw outputs with the checker, and write them as strategy records."""

import argparse
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import get_args

from pipeline.cli.json_lines import add_shared_flags, write_json_lines
from pipeline.core import InputError
from pipeline.strategy.exchange import JsonObject, checked_outputs
from pipeline.strategy.families import FAMILIES, find_family
from pipeline.strategy.reading.verdicts import Verdict
from pipeline.sweep.building import allow_imports_from

SHOWN_CHARACTERS = 300


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "outputs",
        type=Path,
        help="JSON Lines: the family, instance, template and split of a prompt, `output` (the text), "
        "and `latent` (if it was forced) or `posterior` or `embedding` (if the text is an observed trace)",
    )
    parser.add_argument(
        "records",
        nargs="?",
        type=Path,
        default=Path("records.jsonl"),
        help="the file to write (default: records.jsonl)",
    )
    parser.add_argument(
        "--strict", action="store_true", help="accept only the grammar of the traces, ignoring whitespace"
    )
    add_shared_flags(parser, "your own families, each as MODULE.CLASS")


def run(args: argparse.Namespace) -> int:
    allow_imports_from(args.config_dir)
    families = FAMILIES | {kind.family: kind for kind in map(find_family, args.families or ())}
    if args.outputs.exists() and args.records.exists() and args.records.samefile(args.outputs):
        raise InputError(
            f"The records would replace the outputs in {args.outputs}. Name another file for them."
        )
    counts: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by kind, then verdict
    examples: dict[str, str] = {}  # the first output with each verdict that gives no label

    def records() -> Iterator[JsonObject]:
        for number, record, outcome in checked_outputs(args.outputs, families, strict=args.strict):
            counts[record["kind"]][outcome.verdict] += 1
            if not outcome.strategies and outcome.verdict not in examples:
                examples[outcome.verdict] = (
                    f"The first {outcome.verdict} output is on line {number}: "
                    f"{record['trace'][:SHOWN_CHARACTERS]!a}\n  {outcome.reason}"
                )
            yield record

    write_json_lines({args.records: records()}, replace=args.force)
    for kind, verdicts in sorted(counts.items()):
        listing = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in get_args(Verdict))
        print(f"{verdicts['strategy']} of {verdicts.total()} {kind} outputs follow a strategy: {listing}.")
    for example in examples.values():
        print(example)
    if any(verdicts["strategy"] for verdicts in counts.values()):
        print(f"Score them with: python -m pipeline score {shlex.quote(str(args.records))}")
    else:
        print("No output follows a strategy, so scores would say nothing. Each record gives its reason.")
    return 0
