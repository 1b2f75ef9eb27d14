"""Smoothness and monotonicity of latent traversals."""

from collections.abc import Callable
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.core import Context, Kind, Need, NotApplicable, Note, Result, Score, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.estimators.correlation import correlations
from pipeline.estimators.held_out import thinned
from pipeline.estimators.matching import best_matching
from pipeline.estimators.observations import decoded, observed, training_rows

STARTS = 200
SWEPT_QUANTILES = (0.025, 0.975)
FLAT_SLOPE = 1e-3
LEAST_R2 = 0.5
ROUNDING = 1e-6  # of a factor's range; a float32 decoder is no more exact than this


@metric(
    scores={
        "smoothness": Score(title="Smoothness", meaning="How evenly a decoded factor follows its latent."),
        "monotonicity": Score(
            low=-1.0, title="Monotonicity", meaning="How steadily a decoded factor moves in one direction."
        ),
    },
    needs=(Need.LATENTS, Need.FACTORS, Need.DECODER),
    summary="How evenly, and how steadily in one direction, a decoded factor follows a sweep of its latent.",
    blind_spot="Neither looks at the other factors, so any linear mixing scores 1, and a flat response, "
    "as to noise, is perfectly smooth.",
    reference="Watcharasupat 2021",
    fitted=True,
    invariant_to=(*AFFINE, "padding"),
    fails={"wide_noise": ["smoothness"]},
)
def traversal(ctx: Context, *, steps: Annotated[int, Field(ge=3)] = 10) -> Result:
    """Ordered factors are matched to latents by Spearman correlation. From 200 held-out rows, the latent
    sweeps its central 95% in `steps` values, in the direction in which the factor rises. Each point is
    decoded and the factor measured, by a ridge regression unless the decoder returns the factors.

    With u and w the first and second differences, smoothness is 1 - (sum w² / sum |w|) / (max u - min u),
    and monotonicity is the mean sign of the u that are not flat.
    """
    ordered = np.flatnonzero([kind is not Kind.CATEGORICAL for kind in ctx.factors.kinds])
    if not len(ordered):
        raise NotApplicable("needs a factor whose values have an order, and all are categorical")
    rows = slice(None) if ctx.data.test_rows is None else ctx.split[0]
    related = correlations(ctx.latents, ctx.factors.values[:, ordered], by_rank=True, rows=rows)
    held_out = np.sort(thinned(ctx, ctx.split[1], STARTS))
    starts, (measure, quality) = ctx.latents[held_out], _measurer(ctx, held_out)
    smooth, monotone = np.full((2, len(ctx.factors.names)), np.nan)
    for latent, column in zip(*best_matching(np.abs(related)), strict=True):
        factor = ordered[column]
        low, high = np.quantile(ctx.latents[:, latent], SWEPT_QUANTILES)
        if low == high:
            continue
        swept = np.arange(starts.shape[1]) == latent
        path = np.linspace(low, high, steps)[:: 1 if related[latent, column] >= 0 else -1]
        responses = np.column_stack([measure(np.where(swept, value, starts))[:, factor] for value in path])
        responses /= np.ptp(ctx.factors.values[:, factor])
        smooth[factor], monotone[factor] = smoothness(responses), monotonicity(responses)
    warnings = [
        f"A linear model reads '{ctx.factors.names[factor]}' off the observations with R² only "
        f"{quality[factor]:.2f}, so judge the traversals by the other factors' own scores."
        for factor in np.flatnonzero(np.isfinite(smooth) & (quality < LEAST_R2))
    ]
    result = _means({"smoothness": smooth, "monotonicity": monotone}, ctx.factors.names)
    return replace(
        result, notes=[*result.notes, *(Note("poor_reader", text, "warning") for text in warnings)]
    )


def smoothness(responses: Array) -> float:
    """Return the mean smoothness of the (sweeps, steps) responses. A straight line scores 1."""
    slopes = np.diff(responses)
    bends = np.abs(np.diff(slopes))
    bent = bends.max(axis=1) > ROUNDING
    roughness = (bends[bent] ** 2).sum(axis=1) / bends[bent].sum(axis=1) / np.ptp(slopes[bent], axis=1)
    return 1 - roughness.sum() / len(responses)


def monotonicity(responses: Array) -> float:
    """Return the mean monotonicity of the (sweeps, steps) responses that move; NaN if none does."""
    slopes = np.diff(responses) * (responses.shape[1] - 1)
    signs = np.sign(slopes) * (np.abs(slopes) > FLAT_SLOPE)
    moving = signs[signs.any(axis=1)]
    return np.mean(moving.sum(axis=1) / np.abs(moving).sum(axis=1)) if len(moving) else np.nan


def _measurer(ctx: Context, held_out: Array) -> tuple[Callable[[Array], Array], Array]:
    """Maps latents to the factors that their decoding shows; then its R² per factor on real observations.

    It is linear, so it adds no bends of its own.
    """
    from sklearn.linear_model import Ridge
    from sklearn.metrics import r2_score

    rows = training_rows(ctx)
    observations, factors = observed(ctx, rows), ctx.factors.values[rows]
    if np.array_equal(observations, factors):
        return (lambda latents: decoded(ctx, latents)), np.ones(factors.shape[1])
    reader = Ridge().fit(observations, factors)
    guesses = reader.predict(observed(ctx, held_out))
    quality = r2_score(ctx.factors.values[held_out], guesses, multioutput="raw_values")
    return (lambda latents: reader.predict(decoded(ctx, latents)).reshape(len(latents), -1)), quality


def _means(terms: dict[str, Array], names: tuple[str, ...]) -> Result:
    scores = {score: float(np.nanmean(each)) for score, each in terms.items() if not np.isnan(each).all()}
    skipped = {score: "no sweep of a latent moves its factor" for score in terms if score not in scores}
    notes = [
        Note(
            "unswept_factor",
            f"The {score} leaves out '{names[factor]}', which has no order or no latent that moves it.",
        )
        for score in scores
        for factor in np.flatnonzero(np.isnan(terms[score]))
    ]
    return Result(scores, skipped=skipped, per_factor=terms, notes=notes)
