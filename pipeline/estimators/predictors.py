"""Tree predictors of the factors, fitted once per context, and how predictions are scored."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.core import Context, NotApplicable, Result, shared
from pipeline.core.arrays import Array
from pipeline.core.seeds import integer_seed
from pipeline.core.splits import Split, numbered_by_appearance
from pipeline.estimators.binning import factor_codes
from pipeline.estimators.classes import classified
from pipeline.estimators.held_out import inner_folds, tested_factors, thinned
from pipeline.estimators.trees import (
    UNLIMITED_DEPTH,
    Engine,
    Fit,
    fit_boosting,
    fit_forests,
    fit_tuned_forests,
)

TUNED_TREES, CLASSIC_TREES = 30, 60
CLASSIC_PREDICTORS = {"balanced": False, "class_numbers": False, "clip_strays": False}


class Classes(NamedTuple):
    """The options of a metric that say how it treats classes."""

    balanced: bool  # whether all classes weigh alike in an accuracy
    class_numbers: bool  # whether a few undeclared whole numbers are classes


@dataclass(frozen=True, eq=False)
class Probe:
    """What one predictor per factor made of the latents."""

    importance: Array  # (latents, factors)
    quality: Array  # per factor: accuracy or R²; NaN if the scored rows share one value
    standard_error: float  # of the mean quality, from the choice of scored rows alone


def probe_rows(ctx: Context, held_out: bool) -> Split:
    """Return the rows to fit on and the rows to score."""
    everything = np.arange(ctx.code.shape[0])
    return ctx.split if held_out else (everything, everything)


@shared
def targets_of(ctx: Context, classes: Classes) -> tuple[Array, Array]:
    """Return the (rows, factors) values to predict, and a flag for each factor that gets a classifier."""
    flags, values = classified(ctx, classes.class_numbers), ctx.factors.values.copy(order="K")
    if classes.balanced:  # ties between classes are then settled alike, however they are named
        for factor in np.flatnonzero(flags):
            values[:, factor] = numbered_by_appearance(values[:, factor])
    return values, flags


def scored(fit: Fit, truth: Array, classified: Array, balanced: bool) -> Probe:
    """Score the factors that were classified by accuracy, and the rest by R²."""
    span = np.ptp(truth, axis=0)
    span = np.where(span > 0, span, np.nan)
    errors, scaled = ((fit.predictions - truth) / span) ** 2, (truth - truth[0]) / span
    variance = scaled.var(axis=0)
    unexplained = errors.mean(axis=0) / variance
    # How far each row pulls each factor's quality, by the delta method.
    quality, pull = 1 - unexplained, (unexplained * (scaled - scaled.mean(axis=0)) ** 2 - errors) / variance
    for factor in np.flatnonzero(classified & ~np.isnan(span)):
        right = fit.predictions[:, factor] == truth[:, factor]
        labels = (
            np.unique(truth[:, factor], return_inverse=True)[1] if balanced else np.zeros(len(truth), int)
        )
        sizes = np.bincount(labels)
        recalls = np.bincount(labels, right) / sizes
        quality[factor], pull[:, factor] = (
            recalls.mean(),
            (right - recalls[labels]) * sizes.mean() / sizes[labels],
        )
    mean_pull = np.nansum(pull, axis=1) / max(np.isfinite(span).sum(), 1)
    return Probe(fit.importance, quality, float(mean_pull.std() / np.sqrt(len(truth))))


def tuned_forests(
    ctx: Context,
    inputs: Array,
    targets: Array,
    classified: Array,
    split: Split,
    *,
    engine: Engine = "native",
    trees: int = TUNED_TREES,
    balanced: bool = True,
) -> Fit:
    """Fit a forest of cross-validated depth to each target's training rows, and predict the held-out ones.

    `inputs` and `targets` have a row for each row of the context. `classified` flags the targets of classes.
    """
    (train, test), groups = split, ctx.data.groups
    return fit_tuned_forests(
        inputs[train],
        targets[train],
        inputs[test],
        categorical=classified.tolist(),
        folds=inner_folds(ctx, train),
        groups=None if groups is None else groups[train],
        trees=trees,
        engine=engine,
        seed=integer_seed(ctx.rng("shared", "forest")),
        threads=ctx.threads,
        balanced=balanced,
    )


@shared
def tuned_forest_probe(
    ctx: Context, classes: Classes, engine: Engine, trees: int, held_out: bool = True
) -> Probe:
    """Score random forests of cross-validated depth, which try every latent at every split."""
    split, (targets, flags) = probe_rows(ctx, held_out), targets_of(ctx, classes)
    fit = tuned_forests(
        ctx, ctx.stored_latents, targets, flags, split, engine=engine, trees=trees, balanced=classes.balanced
    )
    return scored(fit, targets[split[1]], flags, classes.balanced)


@shared
def forest_probes(
    ctx: Context,
    classes: Classes,
    engine: Engine,
    trees: int,
    depths: tuple[int, ...] = (UNLIMITED_DEPTH,),
    held_out: bool = True,
) -> list[Probe]:
    """Score random forests that try every latent at every split, at each depth limit."""
    (train, test), (targets, flags) = probe_rows(ctx, held_out), targets_of(ctx, classes)
    fits = fit_forests(
        ctx.stored_latents[train],
        targets[train],
        ctx.stored_latents[test],
        categorical=flags.tolist(),
        trees=trees,
        depths=depths,
        engine=engine,
        seed=integer_seed(ctx.rng("shared", "forest")),
        threads=ctx.threads,
        balanced=classes.balanced,
    )
    return [scored(fit, targets[test], flags, classes.balanced) for fit in fits]


@shared
def boosting_probe(
    ctx: Context, engine: Engine, bins: int, size: int, balanced: bool, held_out: bool = True
) -> Probe:
    """Score boosted classifiers that are fitted on `size` training rows. Continuous factors are binned."""
    train, test = probe_rows(ctx, held_out)
    latents, labels, train = ctx.stored_latents, factor_codes(ctx, bins), thinned(ctx, train, size)
    if balanced:
        labels = np.column_stack([numbered_by_appearance(column) for column in labels.T])
    fit = fit_boosting(
        latents[train],
        labels[train],
        latents[test],
        engine=engine,
        seed=integer_seed(ctx.rng("shared", "boosting")),
        threads=ctx.threads,
        balanced=balanced,
    )
    return scored(fit, labels[test], np.ones(labels.shape[1], bool), balanced)


def factor_means(ctx: Context, terms: Mapping[str, Array]) -> Result:
    """Return each score as the mean of its factors' terms. NaN marks a factor that nothing tests."""
    scores, skipped = {}, {}
    for score, values in terms.items():
        try:
            scores[score] = float(values[tested_factors(ctx, ~np.isnan(values))].mean())
        except NotApplicable as reason:
            skipped[score] = str(reason)
    return Result(scores=scores, skipped=skipped, per_factor=terms)
