"""List the worlds, encoders, metrics, protocols and experiments."""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from rich.table import Table

from pipeline.core import Metric, Need, Reads, Score
from pipeline.core.console import console, say
from pipeline.core.errors import unknown_name
from pipeline.core.options import parameters
from pipeline.metrics import bundles
from pipeline.scoring.protocols import PROTOCOLS
from pipeline.sweep.building import TARGET, find_metric, locate, options_of
from pipeline.sweep.composer import Composer, open_composer

Line = tuple[str, str]

ENCODER_TITLES = {  # by what an encoder reads
    Reads.LATENTS: "Encoders for latents that you have saved",
    Reads.OBSERVATIONS: "Encoders that learn from observations, or wrap your model",
    Reads.PAIRS: "Encoders that learn from pairs of views",
    Reads.FACTORS: "Synthetic encoders, which apply a known map to the factors",
    Reads.TRACES: "Models of the strategy task (world=strategy-task)",
}
METRIC_TITLES = {  # by what a metric needs
    Need.FACTORS: "Metrics against known factors",
    None: "Metrics that need no factors",
    Need.STRATEGIES: "Metrics of the strategy task",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", help="a metric, to see its scores, options and blind spot")
    parser.add_argument(
        "-cd", "--config-dir", action="append", default=[], help="include your own config folder"
    )


def run(args: argparse.Namespace) -> int:
    with open_composer(args.config_dir) as composer:
        return _list(composer, args.name)


def _list(composer: Composer, asked: str | None) -> int:
    options = composer.options("metric")
    metrics = {
        name: find_metric(name, section)
        for option in ([asked] if asked in options else options)
        for name, section in composer.keys_set_by("metric", option).items()
    }
    if asked:
        if asked not in metrics:
            raise unknown_name("metric", asked, metrics)
        _show(asked, _metric_details(metrics[asked]))
        return 0
    titles = ["Worlds", *ENCODER_TITLES.values(), *METRIC_TITLES.values()]
    groups: dict[str, list[Line]] = {title: [] for title in titles}
    for group in ("world", "encoder"):
        for name in composer.options(group):
            title, summary = _component(composer, group, name)
            groups[title].append((name, summary))
    for name, metric in metrics.items():
        need = next((need for need in (Need.STRATEGIES, Need.FACTORS) if need in metric.needs), None)
        groups[METRIC_TITLES[need]].append((name, f"{metric.summary}\nBlind spot: {metric.blind_spot}"))
    for title, lines in groups.items():
        _show(title, lines)
    members = [(name, ", ".join(names)) for name, names in bundles().items() if name != "all"]
    _show("Bundles", [("all", "every metric"), *members])
    _show("Protocols", ((name, protocol.summary) for name, protocol in PROTOCOLS.items()))
    _show("Experiments", ((name, _comment(composer, name)) for name in composer.options("experiment")))
    say("`python -m pipeline list METRIC` gives a metric's scores, ranges, options and reference.")
    return 0


def _show(title: str, lines: Iterable[Line]) -> None:
    table = Table(box=None, show_header=False)
    table.add_column(style="cyan", no_wrap=True)
    for line in lines:
        table.add_row(*line)
    say(title, "bold")
    console().print(table, "")


def _component(composer: Composer, group: str, name: str) -> tuple[str, str]:
    """Return the heading under which a world or an encoder is listed, and its summary with its options."""
    section = composer.keys_set_by(group, name)
    target = locate(section[TARGET]) if TARGET in section else None
    summary = (target.__doc__ or "").strip().partition("\n")[0] if target else ""
    options = f" Options: {', '.join(options_of(section))}." if options_of(section) else ""
    title = "Worlds" if group == "world" else ENCODER_TITLES[getattr(target, "reads", Reads.OBSERVATIONS)]
    return title, (summary + options).strip()


def _comment(composer: Composer, name: str) -> str:
    """Return the first comment of an experiment's file. One that is not a file has none."""
    file = Path(composer.source("experiment", name).path, "experiment", f"{name}.yaml")
    lines = file.read_text(encoding="utf-8").splitlines() if file.is_file() else []
    return next(
        (line.lstrip("# ") for line in lines[:2] if line.startswith("#") and "@package" not in line), ""
    )


def _metric_details(metric: Metric) -> Iterator[Line]:
    yield "measures", metric.summary
    yield "scores", "\n".join(f"{name}: {_range(score)}" for name, score in metric.scores.items())
    yield "needs", ", ".join(sorted(need.name.lower() for need in metric.needs))
    options = parameters(metric.compute)
    yield "options", ", ".join(f"{name}={option.default}" for name, option in options.items())
    yield "blind spot", metric.blind_spot
    yield "reference", metric.reference


def _range(score: Score) -> str:
    if score.word:
        return "a word"
    low, high = (
        default if end is None else f"{end:g}" for end, default in ((score.low, "-inf"), (score.high, "inf"))
    )
    return f"{low} to {high}" + (f", {score.better} is better" if score.better else "")
