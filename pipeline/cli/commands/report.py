"""Make paper tables, figures and a web page from stored results."""

import argparse
from dataclasses import fields
from typing import get_args

from pipeline.core.console import say, warn
from pipeline.core.options import checked_options
from pipeline.report.report_options import FigureName, ReportOptions
from pipeline.results.folder import read_results, results_folder


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="+", metavar="NAME", help="a folder of outputs/; several are combined")
    for flag, metavar, text in (
        ("--rows", "KEYS", "config keys down the table, such as world.rho,encoder; `score` is the scores"),
        ("--columns", "KEYS", "config keys across the table"),
        ("--scores", "NAMES", "scores or metrics to show, or `all`; by default the headline scores"),
        ("--compare", "KEYS", "the keys whose values compete for bold; `none` turns bold off"),
        ("--figures", "NAMES", f"some of {','.join(get_args(FigureName))}, or `none`"),
        ("--scatter", "X,Y", "draw one score against another, a point for each run"),
        ("--pool", "KEYS", "keys that only describe a run, such as its id, and make no other setting"),
    ):
        parser.add_argument(flag, type=_names, metavar=metavar, help=text)
    parser.add_argument(
        "--x", metavar="KEY", help="draw the scores along a key, such as run.step or run.beta"
    )
    parser.add_argument(
        "--step",
        type=_step,
        metavar="STEP",
        help="the checkpoint in the table: last (the default), all or a step",
    )
    parser.add_argument(
        "--select",
        metavar="KEYS",
        help="give each method one row, at its best value of a setting or the step",
    )
    parser.add_argument(
        "--by", metavar="SCORE", help="the score that chooses for --select, such as udr or mig"
    )
    parser.add_argument(
        "--differences", action="store_true", default=None, help="show each difference from the best"
    )
    parser.add_argument("--digits", type=int, metavar="N", help="decimal places; 3 by default")
    parser.add_argument("--caption", metavar="TEXT", help="the table's caption")
    parser.add_argument(
        "--allow-missing", action="store_true", default=None, help="report despite failed or missing cells"
    )
    parser.add_argument("--no-tracking", action="store_true", help="do not log the report to MLflow")


def run(args: argparse.Namespace) -> int:
    results = [read_results(folder) for folder in dict.fromkeys(map(results_folder, args.names))]
    flags = {field.name: getattr(args, field.name, None) for field in fields(ReportOptions)}
    # One experiment's caption and choice of scores would misdescribe a combination.
    stored = results[0].manifest.report if len(results) == 1 else {}
    options = checked_options(ReportOptions, _overridden(stored, flags), "report.")

    from pipeline.report.analysis import analyse
    from pipeline.report.build import write_analysis
    from pipeline.report.figures import along_x
    from pipeline.report.headline import headline
    from pipeline.report.notes import table_notes

    analysis = analyse(results, ReportOptions(**options))
    folder = write_analysis(analysis)
    for sentence in headline(analysis):
        say(sentence)
    for note in table_notes(analysis):
        if note.level == "warning":
            warn(note)
    say(f"Report: {folder / 'index.html'}, beside table.tex, table.md, table.csv and the figures.")
    asked = dict.fromkeys([*along_x(analysis), *(analysis.options.figures or ())])
    undrawn = [name for name in asked if not (folder / f"{name}.pdf").exists()]
    for name in set(along_x(analysis)) - set(undrawn):
        say(f"Scores along {analysis.options.x}: {folder / name}.pdf")
    if undrawn:
        say(f"These results do not allow the figure(s) {', '.join(undrawn)}. See docs/reports.md.")
    if not args.no_tracking:
        from pipeline.tracking import log_report

        log_report(results[0])
    return 0


def _overridden(stored: dict[str, object], flags: dict[str, object]) -> dict[str, object]:
    """Return the stored options with the flags applied. A flag for rows or columns replaces both."""
    given = {name: value for name, value in flags.items() if value is not None}
    layout = dict.fromkeys(("rows", "columns")) if given.keys() & {"rows", "columns"} else {}
    if flags["select"]:  # the selected keys leave the table
        selected = str(flags["select"]).split(",")
        sides = {side: keys for side in ("rows", "columns") if isinstance(keys := stored.get(side), list)}
        stored = stored | {side: [key for key in keys if key not in selected] for side, keys in sides.items()}
    return stored | layout | given


def _step(text: str) -> str | float:
    try:
        return float(text) if not text.isdecimal() else int(text)
    except ValueError:
        return text


def _names(text: str) -> list[str]:
    return [] if text == "none" else [name.strip() for name in text.strip("[]").split(",") if name.strip()]
