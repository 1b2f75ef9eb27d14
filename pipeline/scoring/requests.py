"""Runs one metric, and makes sure that each of its scores ends as a finite value, a word or a reason."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pipeline.core import Context, InputError, Metric, Need, NotApplicable, Note, Result, Score

ROUNDING = 1e-9  # a score this far outside its range has not left it


@dataclass(frozen=True)
class Request:
    """A metric to run, under its name in the config, with a value for every option."""

    name: str
    metric: Metric
    options: Mapping[str, Any]
    protocol: str = "default"  # the one that filled in the options which the user left open

    @property
    def reads_rows(self) -> bool:
        return self.metric.needs.isdisjoint({Need.STRATEGIES, Need.DICTIONARY})

    def scored_latents(self, scores: Mapping[str, float]) -> bool:
        """Return whether this metric reads rows of latents, and gave at least one of `scores`."""
        return self.reads_rows and any(name in scores for name in self.metric.scores)


def check_requests(requests: Sequence[Request]) -> None:
    """Raise InputError if there is no request, or if two would report a score of the same name."""
    if not requests:
        raise InputError("The metric list is empty. Name at least one metric, such as mig.")
    owners: dict[str, str] = {}
    for request in requests:
        for score in request.metric.scores:
            if owners.setdefault(score, request.name) != request.name:
                raise InputError(f"The metrics {owners[score]} and {request.name} both report '{score}'.")


def run_metric(ctx: Context, request: Request) -> Result:
    """Return the metric's result, with NaN and infinite scores moved to `skipped`.

    Raises NotApplicable if the data lack what it needs, and TypeError if it breaks its own declaration.
    """
    for need in reversed(Need):  # the most particular need gives the most useful reason
        if need in request.metric.needs and not ctx.data.provides(need):
            raise NotApplicable(need.reason)
    result = request.metric.compute(ctx, **request.options)
    if not isinstance(result, Result):
        raise TypeError(f"The metric {request.name} must return a Result, not {type(result).__name__}.")
    reported = sorted([*result.scores, *result.labels, *result.skipped])
    if reported != sorted(request.metric.scores):
        raise TypeError(f"The metric {request.name} declares {[*request.metric.scores]} but gave {reported}.")
    finite = {name: float(value) for name, value in result.scores.items() if math.isfinite(value)}
    undefined = {
        name: f"its formula gives {value}" for name, value in result.scores.items() if name not in finite
    }
    strays = [
        Note("out_of_range", f"{name} lies outside the range that its metric declares.", "warning", [name])
        for name, value in finite.items()
        if not _within(value, request.metric.scores[name])
    ]
    skipped = {**result.skipped, **undefined}
    return replace(result, scores=finite, skipped=skipped, notes=[*result.notes, *strays])


def _within(value: float, declared: Score) -> bool:
    above = declared.low is None or value >= declared.low - ROUNDING
    return above and (declared.high is None or value <= declared.high + ROUNDING)
