"""Rewrites the end of docs/metrics.md from the metrics' declarations: python docs/write_catalogue.py"""

import inspect
import json
from collections.abc import Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from pipeline.core import Metric, Need, Score
from pipeline.evaluation.protocols import PROTOCOLS, resolve_options
from pipeline.metrics import catalogue

PAGE = Path(__file__).with_name("metrics.md")
MARKER = "<!-- The rest of this page is written by `python docs/write_catalogue.py`. -->\n"

NEEDS = {
    Need.LATENTS: "latents",
    Need.FACTORS: "factors",
    Need.SIMULATOR: "a simulated world",
    Need.DECODER: "a decoder",
    Need.ENSEMBLE: "several models",
    Need.STRATEGIES: "strategy records",
}
ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + MARKER + "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    yield from ["", "## Catalogue", "", "| Metric | Measures | Needs |", "|---|---|---|"]
    for name, metric in catalogue().items():
        needs = ", ".join(words for need, words in NEEDS.items() if need in metric.needs)
        yield f"| [`{name}`](#{name}) | {metric.summary} | {needs} |"
    for family, metrics in groupby(catalogue().values(), lambda own: own.compute.__module__.split(".")[2]):
        yield from ["", f"## {family.replace('_', '-').capitalize()} metrics"]
        for metric in metrics:
            yield from _entry(metric)


def _entry(metric: Metric) -> Iterator[str]:
    yield from ["", f"### {metric.name}", "", inspect.getdoc(metric.compute) or metric.summary, ""]
    yield "- Scores: " + ", ".join(f"`{name}` {_range(score)}" for name, score in metric.scores.items())
    if defaults := resolve_options(metric, {}, "default", metric.name):
        yield f"- Options: {_settings(defaults)}"
    for protocol in PROTOCOLS:
        options = resolve_options(metric, {}, protocol, metric.name)
        if changed := {key: value for key, value in options.items() if value != defaults[key]}:
            yield f"- Under `{protocol}`: {_settings(changed)}"
    yield f"- Blind spot: {metric.blind_spot}"
    yield f"- Reference: {metric.reference}"


def _range(score: Score) -> str:
    if score.word:
        return "(a word)"
    low = "(-∞" if score.low is None else f"[{score.low:g}"
    high = "∞)" if score.high is None else f"{score.high:g}]"
    return f"{low}, {high}{ARROWS[score.better]}"


def _settings(options: Mapping[str, Any]) -> str:
    return ", ".join(f"`{key}={json.dumps(value)}`".replace('"', "") for key, value in options.items())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
