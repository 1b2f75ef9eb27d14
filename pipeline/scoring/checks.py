"""Notes on data that limit what any estimator can say."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from pipeline.core import Context, Factors, Need, Note, Score
from pipeline.core.arrays import Array
from pipeline.core.splits import sample_rows
from pipeline.estimators.collapse import collapsed
from pipeline.estimators.held_out import varies_in
from pipeline.scoring.report import Calibration, Report
from pipeline.scoring.requests import ROUNDING, Request

LEAST_ROWS = 100
CLASSES = 6  # into which a factor is cut, to measure its dependence on another
MOST_CORRELATION = 0.3
FALSE_ALARMS = 1e-4
FAR = 10  # times the range of the middle 80% of rows; that is 26 standard deviations of a Gaussian
CLEAR_LEAD = 2  # in halves of an interval; among many scores of noise, one often reaches 1
MOST_NAMES = 6


def data_notes(report: Report, ctx: Context, requests: Sequence[Request]) -> Iterator[Note]:
    """Yield the notes on the latents and factors that these requests scored."""
    if not (scored := [request for request in requests if request.scored_latents(report.scores)]):
        return
    yield from _collapsed_latents(ctx)
    yield from _untested_factors(report, ctx)
    rows = ctx.code.shape[0]
    if (factors := ctx.data.factors) and rows >= LEAST_ROWS:
        sample = factors.values.T.take(sample_rows(rows), axis=1).T  # with each factor contiguous
        ordered = np.sort(sample, axis=0)
        if scores := _scores([one for one in scored if one.metric.assumes_independence], report):
            yield from _dependent_factors(factors.names, sample, ordered, scores)
        if scores := _scores([one for one in scored if Need.FACTORS in one.metric.needs], report):
            yield from _far_factors(factors, ordered, scores)


def chance_notes(report: Report, ctx: Context, requests: Sequence[Request]) -> Iterator[Note]:
    """Yield a note on the calibrated scores whose interval reaches their chance level."""
    leads = {
        name: lead
        for request in requests
        if Need.NUISANCE not in request.metric.needs  # there, chance is the best that a code can do
        for name, declared in request.metric.scores.items()
        if name in report.calibration
        and (lead := _lead(report.scores[name], report.calibration[name], declared)) is not None
    }
    if not (failing := [name for name, lead in leads.items() if lead <= 1]):
        return
    # One latent's score can be at chance while many latents together inform, which only a predictor sees.
    predictors = [
        one for one in requests if one.metric.fits(one.options) and Need.FACTORS in one.metric.needs
    ]
    predicted = not leads.keys().isdisjoint(_scores(predictors, report))
    if predicted and not ctx.data.simulator and max(leads.values()) < CLEAR_LEAD:
        advice = "Check that the latents and the factors list the same rows in the same order."
        yield Note("all_at_chance", f"No score is clearly better than chance. {advice}", "warning")
    else:
        yield Note("at_chance", f"Shuffled rows score about as well on {_listed(failing)}.", scores=failing)


def _lead(value: float, levels: Calibration, declared: Score) -> float | None:
    """Return how far a score is better than chance, in halves of its interval, or None if that is unknown."""
    if declared.better is None or levels.chance is None or levels.low is None or levels.high is None:
        return None
    sign = 1 if declared.better == "higher" else -1
    if levels.ideal is not None and sign * levels.ideal <= sign * levels.chance:
        return None
    return sign * (value - levels.chance) / max(levels.high - value, value - levels.low, ROUNDING)


def _untested_factors(report: Report, ctx: Context) -> Iterator[Note]:
    if ctx.data.test_rows is None or ctx.data.factors is None:
        return
    for name in compress(ctx.factors.names, ~varies_in(ctx, ctx.split[1])):
        means = report.per_factor.items()
        if scores := [score for score, terms in means if score in report.scores and name not in terms]:
            message = f"The factor '{name}' has one value in all test rows, so it is left out of"
            yield Note("untested_factor", f"{message} {_listed(scores)}.", scores=scores)


def _collapsed_latents(ctx: Context) -> Iterator[Note]:
    if ctx.code.is_wide:  # unused latents are normal there
        return
    unused = np.flatnonzero(collapsed(ctx.code, ctx.data.factors)).tolist()
    if len(unused) == ctx.code.shape[1]:
        message = "The model has collapsed: every latent is constant or at its prior."
        yield Note("collapsed_model", message, "warning")
    elif unused:
        names = _listed([ctx.code.names[latent] for latent in unused])
        yield Note("collapsed_latents", f"These latents look collapsed: {names}.")


def _dependent_factors(
    names: Sequence[str], sample: Array, ordered: Array, scores: list[str]
) -> Iterator[Note]:
    """Yield a note if two factors share more information than Gaussians with a correlation of 0.3."""
    rows, count = sample.shape
    # No cut lies at the maximum, so even a column that mostly holds it is split.
    cuts = np.minimum(ordered[np.arange(1, CLASSES) * rows // CLASSES], np.nextafter(ordered[-1], -np.inf))
    classes = (cuts[:, :, None] < sample.T).sum(axis=0, dtype=np.uint8)
    marks = (classes[:, None] == np.arange(CLASSES, dtype=np.uint8)[:, None]).astype(np.float32)
    joint = (marks.reshape(-1, rows) @ marks.reshape(-1, rows).T).astype(np.float64) / rows
    shares = joint.diagonal()
    terms = joint * np.log(np.divide(joint, np.outer(shares, shares), np.ones_like(joint), where=joint > 0))
    information = np.triu(terms.reshape(count, CLASSES, count, CLASSES).sum(axis=(1, 3)), 1)
    first, second = np.unravel_index(information.argmax(), information.shape)
    used = np.count_nonzero(shares.reshape(count, CLASSES), axis=1)
    statistic, freedom = 2 * rows * information[first, second], (used[first] - 1) * (used[second] - 1)
    if (statistic - freedom) / rows <= -np.log1p(-(MOST_CORRELATION**2)):
        return
    from scipy.special import chdtrc

    if chdtrc(freedom, statistic) < FALSE_ALARMS / count**2:  # a G test, over all pairs
        message = (
            f"The factors '{names[first]}' and '{names[second]}' depend on each other, so even a perfect "
            f"code falls short of the best value of {_listed(scores)}."
        )
        yield Note("dependent_factors", message, scores=scores)


def _far_factors(factors: Factors, ordered: Array, scores: list[str]) -> Iterator[Note]:
    low, high = ordered[[len(ordered) // 10, -1 - len(ordered) // 10]]
    beyond = np.maximum(low - factors.values.min(axis=0), factors.values.max(axis=0) - high)
    suspects = np.flatnonzero((high > low) & (beyond > FAR * (high - low)) & ~factors.unordered(False))
    if far := [f"'{factors.names[one]}'" for one in suspects if _has_a_gap(factors.values[:, one])]:
        message = (
            f"Some values of {_listed(far)} lie very far from the rest. "
            "If one is a code for missing, such as -999, leave those rows out."
        )
        yield Note("far_factor_values", message, "warning", scores)


def _has_a_gap(values: Array) -> bool:
    """Return whether nine tenths of the range are one empty stretch, which a long tail seldom leaves."""
    return bool(np.diff(np.unique(values)).max() > 0.9 * np.ptp(values))


def _scores(requests: Sequence[Request], report: Report) -> list[str]:
    return [name for request in requests for name in request.metric.scores if name in report.scores]


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:MOST_NAMES]) + (" and others" if len(names) > MOST_NAMES else "")
