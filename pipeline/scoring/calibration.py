"""What each score is to be read against: its chance level, its ideal level and a 95% interval."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from pipeline.core import Context, Need, Note, Result
from pipeline.scoring import replicates
from pipeline.scoring.intervals import interval, margin_from_halves, margin_from_parts
from pipeline.scoring.report import Report, ScoreRow
from pipeline.scoring.requests import Request
from pipeline.scoring.trials import Repeats, Trials, most

Progress = Callable[[int, int], None]  # replicates done, and their total

LEAST_DEFINED_SHARE = 0.75  # of the replicates; a few that happen to be defined would be no fair sample
MOST_VALUES_TO_REPEAT_OFTEN = 2**24
VALUES_PER_LATENT = 32  # what even an empty sparse latent costs to score
HALVES, COSTLY_HALVES = 40, 7
SHUFFLES, COSTLY_SHUFFLES = 20, 2
SHUFFLED_ROWS = 9000  # in all shuffles together; a score's chance level is then known to about 0.01


def calibrated(
    report: Report,
    trials: Trials,
    requests: Sequence[Request],
    noise_scales: Mapping[str, float],
    progress: Progress | None = None,
) -> Report:
    """Return a copy of the report in which the scores of these requests are calibrated.

    `noise_scales` are those of the metrics' results. A replicate depends only on the seed and its number.
    """
    ctx = trials.ctx
    owners = {name: one for one in requests for name in one.metric.scores if name in report.scores}

    def halvings(settled: Mapping[str, float | None]) -> Repeats:
        """Return the halves needed by the metrics that have a score with no number in `settled`."""
        waiting = {one.name: one for name, one in owners.items() if settled.get(name) is None}
        return [(one, COSTLY_HALVES if _is_costly(ctx, one) else HALVES) for one in waiting.values()]

    size, deals = replicates.dealing(ctx)
    unscaled = {request.name for request, _ in halvings(noise_scales)}
    dealings = [(one, size * deals) for one in requests if one.name not in unscaled]
    shuffles = [
        (one, _shuffles(ctx, one, scaled=one.name not in unscaled))
        for one in requests
        if one.metric.needs - {Need.LATENTS}
    ]
    done, total = count(1), most(shuffles) + most(dealings) + most(halvings(noise_scales))
    if progress:
        progress(0, total)
        trials.on_replicate = lambda: progress(next(done), total)

    parts = trials.repeat(dealings, replicates.part, size)
    margins = {
        name: _margin_by_deals(parts[one.name], name, size, noise_scales[name])
        for name, one in owners.items()
        if one.name in parts
    }
    # Halves also step in where parts were too small, as when a class is rare.
    total += most(halvings(margins)) - most(halvings(noise_scales))
    shuffled = trials.repeat(shuffles, replicates.shuffled)
    halved = trials.repeat(halvings(margins), replicates.halved)
    trials.on_replicate = lambda: None
    ideal = _ideal_scores(trials, requests if ctx.data.factors else [])

    def with_levels(row: ScoreRow) -> ScoreRow:
        name, request = row.score, owners[row.score]
        chance, halves, dealt = (
            _values(each.get(request.name, []), name) for each in (shuffled, halved, parts)
        )
        row = replace(row, chance=float(np.mean(chance)) if chance else None, ideal=ideal.get(name))
        if (margin := margins.get(name)) is None:
            margin = margin_from_halves(halves)
        if margin is None or row.value is None:
            return row
        low, high = interval(row.value, margin, dealt + halves + chance, request.metric.scores[name])
        return replace(row, low=low, high=high)

    incomplete = [
        Note("calibration_failed", f"The calibration of {name} is incomplete: {why}", "warning")
        for name, why in trials.failures.items()
    ]
    return replace(
        report,
        rows=[with_levels(row) if row.score in owners else row for row in report.rows],
        notes=report.notes + incomplete,
        calibrated_scores=list(owners),
    )


def _is_costly(ctx: Context, request: Request) -> bool:
    values = ctx.code.stored + VALUES_PER_LATENT * ctx.code.shape[1]
    return request.metric.fits(request.options) or values > MOST_VALUES_TO_REPEAT_OFTEN


def _shuffles(ctx: Context, request: Request, *, scaled: bool) -> int:
    """Return how many shuffles give the chance level. A `scaled` score's noise falls with the rows."""
    shuffles = COSTLY_SHUFFLES if _is_costly(ctx, request) else SHUFFLES
    return min(shuffles, math.ceil(SHUFFLED_ROWS / ctx.splitter.units)) if scaled else shuffles


def _values(results: Sequence[Result], name: str) -> list[float]:
    """Return a score's values over the replicates, or none if it is undefined in too many."""
    values = [result.scores[name] for result in results if name in result.scores]
    return values if len(values) >= LEAST_DEFINED_SHARE * len(results) else []


def _margin_by_deals(results: Sequence[Result], name: str, size: int, scale: float) -> float | None:
    if not _values(results, name):
        return None
    deals = [
        [result.scores[name] for result in results[start : start + size] if name in result.scores]
        for start in range(0, len(results), size)
    ]
    scales = [result.noise_scales.get(name, math.nan) for result in results if name in result.scores]
    margin = margin_from_parts(deals, scales, scale)
    return margin if margin is not None and math.isfinite(margin) else None


def _ideal_scores(trials: Trials, requests: Sequence[Request]) -> dict[str, float]:
    scores: dict[str, float] = {}
    # A gap needs a runner-up and XMIG an unassigned latent, so these get a second try with a constant one.
    for spare_latents in (0, 1):
        if waiting := [one for one in requests if scores.keys().isdisjoint(one.metric.scores)]:
            perfect = replicates.ideal(trials.ctx, spare_latents)
            for request in waiting:
                scores |= trials.run(perfect, _as_ideal(request)).scores
    return scores


def _as_ideal(request: Request) -> Request:
    """Return the request that scores the metric's own ideal code and options, where it declares any."""
    metric = request.metric

    def compute(perfect: Context, **options: object) -> Result:
        if metric.ideal_code:
            code = metric.ideal_code(perfect.factors)
            perfect = perfect.derived(replace(perfect.data, code=code, simulator=None, decode=None))
        return metric.compute(
            perfect, **(metric.for_ideal(perfect, options) if metric.for_ideal else options)
        )

    return replace(request, metric=replace(metric, compute=compute))
