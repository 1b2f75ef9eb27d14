"""Rewrites the end of docs/metrics.md from the metrics' declarations: python docs/write_catalogue.py"""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from pipeline.core import Metric, Need, Score
from pipeline.core.metric import AFFINE
from pipeline.metrics import catalogue
from pipeline.scoring.protocols import resolve_options

PAGE = Path(__file__).with_name("metrics.md")
MARKER = "<!-- The rest of this page is written by `python docs/write_catalogue.py`. -->\n"

NEEDS = {Need.SIMULATOR: "a simulated world", Need.DECODER: "a decoder", Need.ENSEMBLE: "several models"}
SHARED_OPTIONS = ("balanced", "class_numbers", "clip_strays")  # the introduction explains these
ARROWS = {"higher": "↑", "lower": "↓", None: ""}
# These families have a page of their own, which holds their formulas.
OWN_PAGES = {"sparse": "sparse.md", "strategy": "strategy-task.md"}


def page() -> str:
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    return introduction + MARKER + "\n".join(_lines()) + "\n"


def _lines() -> Iterator[str]:
    for family, metrics in groupby(catalogue().values(), _family):
        yield from ["", f"## {family.replace('_', '-').capitalize()} metrics"]
        if family in OWN_PAGES:
            yield from ["", f"[{OWN_PAGES[family]}]({OWN_PAGES[family]}) defines these scores."]
        for metric in metrics:
            yield from ["", f"### {metric.name}", "", *_entry(metric, with_formula=family not in OWN_PAGES)]


def _family(metric: Metric) -> str:
    return "strategy" if Need.STRATEGIES in metric.needs else metric.compute.__module__.split(".")[2]


def _entry(metric: Metric, with_formula: bool) -> Iterator[str]:
    needs = [f"It needs {words}." for need, words in NEEDS.items() if need in metric.needs]
    source = [] if metric.reference.startswith("Defined here") else [f"({metric.reference})"]
    yield from [" ".join([metric.summary, *needs, *source]), ""]
    if with_formula:
        yield from [inspect.getdoc(metric.compute) or "", ""]
    ranges = (f"{names} {bounds}" for bounds, names in _grouped(metric.scores, _range).items())
    yield f"- Scores: {'; '.join(ranges)}"
    defaults = resolve_options(metric, {}, "default", metric.name)
    if particular := {key: value for key, value in defaults.items() if key not in SHARED_OPTIONS}:
        yield f"- Options: {_settings(particular)}"
    if invariances := _invariances(metric):
        yield f"- Ignores: {invariances}"
    yield f"- Blind spot: {metric.blind_spot}"


def _grouped(scores: Mapping[str, Score], describe: Callable[[Score], str]) -> dict[str, str]:
    """For each description, the names of the scores that have it."""
    groups: dict[str, list[str]] = {}
    for name, score in scores.items():
        groups.setdefault(describe(score), []).append(f"`{name}`")
    return {description: ", ".join(names) for description, names in groups.items()}


def _range(score: Score) -> str:
    if score.word:
        return "(words)"
    low = "(-∞" if score.low is None else f"[{score.low:g}"
    high = "∞)" if score.high is None else f"{score.high:g}]"
    return f"{low}, {high}{ARROWS[score.better]}"


def _invariances(metric: Metric) -> str:
    """Those of all the scores, then those that only some have."""
    first, *others = metric.scores.values()
    common = [name for name in first.invariant_to if all(name in other.invariant_to for other in others)]
    shown = ["affine", *(name for name in common if name not in AFFINE)] if {*AFFINE} <= {*common} else common
    extra = _grouped(metric.scores, lambda score: ", ".join(n for n in score.invariant_to if n not in common))
    parts = [", ".join(shown), *(f"{changes} ({names})" for changes, names in extra.items() if changes)]
    return "; ".join(filter(None, parts))


def _settings(options: Mapping[str, Any]) -> str:
    return ", ".join(f"`{key}={json.dumps(value)}`".replace('"', "") for key, value in options.items())


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
