"""How much of a nuisance, such as a batch, the latents hold."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from pipeline.core import (
    Context,
    Factors,
    InputError,
    Need,
    NotApplicable,
    Note,
    Representation,
    Result,
    Score,
    Table,
    metric,
)
from pipeline.core.arrays import Array
from pipeline.core.splits import numbered_by_appearance
from pipeline.estimators.classes import classified
from pipeline.estimators.correlation import correlations
from pipeline.estimators.held_out import thinned
from pipeline.estimators.linear_probes import linear_predictions
from pipeline.estimators.predictors import tuned_forests
from pipeline.estimators.scaling import power_of_two, standard_frame, standardised
from pipeline.estimators.strays import clipped, without_strays

LEAKAGE, VARIANCE = "nuisance_leakage", "nuisance_variance"
MOST_ROWS = 4000  # on each side of the split
MOST_LINEAR_LATENTS, MOST_FOREST_LATENTS = 1024, 32
MOST_TARGETS = 8  # more classes are predicted through so many random codes, which keep squared errors
KNOTS = 9
LEAST_GROUPS = 3  # for a class to have one among the training rows and another held out
LEAST_UNEXPLAINED = 0.05  # of the nuisance's variance


@metric(
    scores={
        LEAKAGE: Score(
            better="lower",
            title="Nuisance leakage",
            invariant_to=("scale",),
            meaning="The share of the nuisance, beyond what the factors explain, that the latents predict.",
        ),
        VARIANCE: Score(
            better="lower",
            title="Nuisance variance",
            invariant_to=("common_scale",),
            meaning="The share of the latents' variance that the nuisance explains.",
        ),
    },
    needs=(Need.LATENTS, Need.NUISANCE),
    summary="How much of a nuisance, such as a batch, the latents hold. It needs no factors.",
    blind_spot="Noise holds no nuisance either, so read it beside a score of the factors. The variance also "
    "counts what the nuisance shares with the factors, and a stray row can hide it.",
    reference="Luecken et al. 2022; scib-metrics",
    fitted=True,
    invariant_to=("shift", "sign", "padding"),
    fails={"wide_noise": [LEAKAGE, VARIANCE], "stray_row": [VARIANCE]},
)
def nuisance(ctx: Context) -> Result:
    """`nuisance_leakage` is 1 - E(factors and latents) / E(factors), at least 0, where E is the held-out
    squared error of predicting the nuisance, one-hot if it is categorical. The predictor is a ridge
    regression or a forest: each half of the held-out rows chooses for the other. Without factors, the mean
    stands in for them. Whole groups are held out, unless the nuisance's classes are little more than the
    groups. It is skipped if the factors explain over 95% of the nuisance.

    `nuisance_variance` is principal component regression: the R² of each principal component from the
    nuisance, weighted by the component's variance. Each score is a mean over the nuisances.
    """
    assert ctx.data.nuisance is not None
    nuisances = ctx.data.nuisance.varying()[0]
    if nuisances is None:
        raise NotApplicable("needs a nuisance that varies")
    terms, skipped, notes = np.full((len(nuisances.names), 2), np.nan), {}, []
    for place, (name, is_class) in enumerate(zip(nuisances.names, _are_classes(ctx, nuisances), strict=True)):
        values, rows = nuisances.values[:, place], without_strays(ctx)
        values = numbered_by_appearance(values) if is_class else values
        if is_class and _follows_groups(values, ctx.data.groups):
            rows = rows.derived(replace(rows.data, groups=None))
            message = (
                f"Most classes of the nuisance '{name}' have under {LEAST_GROUPS} groups, so its leakage is "
                "tested on other rows of the same groups. Telling the groups apart counts as holding it."
            )
            notes.append(Note("nuisance_follows_groups", message, scores=[LEAKAGE]))
        for column, (score, measure, data) in enumerate(
            [(LEAKAGE, _leakage, rows), (VARIANCE, _variance, ctx)]
        ):
            try:
                terms[place, column] = measure(data, values, is_class)
            except NotApplicable as reason:
                skipped[score] = f"{reason} (the nuisance '{name}')"
    means = dict(zip((LEAKAGE, VARIANCE), terms.mean(axis=0).tolist(), strict=True))
    table = Table(terms, nuisances.names, list(means), "Scores of each nuisance", "nuisance", "score", "bars")
    return Result(
        {score: mean for score, mean in means.items() if score not in skipped},
        skipped=skipped,
        artifacts={"per_nuisance": table} if len(terms) > 1 else {},
        notes=notes,
    )


def _are_classes(ctx: Context, nuisances: Factors) -> Array:
    try:
        return classified(ctx.derived(Representation(ctx.code, nuisances)), True)
    except InputError as error:
        names = ", ".join(sorted(nuisances.assumed_ordered))
        raise InputError(
            f"Do the whole numbers of a nuisance ({names}) name classes, or amounts? The latents tell them "
            "apart, but not in their order. Name it in world.categorical or world.discrete (in the library, "
            "give classes as text, and amounts as an ordered pandas category)."
        ) from error


def _follows_groups(labels: Array, groups: Array | None) -> bool:
    """Return whether most rows are of classes that holding out whole groups would often leave unseen."""
    if groups is None:
        return False
    groups_in_class = np.bincount(np.unique(np.c_[labels, groups], axis=0)[:, 0])
    return bool((groups_in_class[labels] < LEAST_GROUPS).mean() > 0.5)


def _variance(ctx: Context, values: Array, is_class: bool) -> float:
    """Return the explained share of the total variance, which equals the weighted R² of all components."""
    from scipy.sparse import csr_array

    rows, latents = len(values), ctx.code.values.astype(np.float64)
    if not ctx.code.is_sparse:
        latents -= standard_frame(latents)[0]
    latents = latents / power_of_two(latents.min(), latents.max())
    of_mean = (latents.sum(axis=0) ** 2).sum() / rows
    if (total := (latents * latents).sum() - of_mean) <= 1e-10 * of_mean:
        raise NotApplicable("needs latents that vary")
    if is_class:
        sums: Any = csr_array((np.bincount(values)[values] ** -0.5, (values, np.arange(rows)))) @ latents
        explained = (sums * sums).sum() - of_mean
    else:
        explained = ((standardised(values)[0] @ latents) ** 2).sum() / rows
    return float(np.clip(explained / total, 0, 1))


def _leakage(whole: Context, values: Array, is_class: bool) -> float:
    train, test = (thinned(whole, side, MOST_ROWS) for side in whole.split)
    if is_class and np.isin(values[test], values[train]).mean() < 0.5:
        raise NotApplicable("needs held-out rows of classes that the training rows have too")
    rows, data = np.r_[train, test], whole.data
    ctx = whole.derived(Representation(data.code, data.factors, data.groups).take(rows))
    split = train, test = np.arange(len(train)), np.arange(len(train), len(rows))
    targets = _targets(ctx, values[rows], is_class)

    def errors(predictions: Array) -> Array:
        return ((predictions - targets[test]) ** 2).sum(axis=1)

    def predictor_errors(code: Array) -> list[Array]:
        inputs, regressed = np.c_[factors, code], np.zeros(targets.shape[1], bool)
        fewer = inputs[:, : factors.shape[1] + MOST_FOREST_LATENTS]
        return [
            errors(linear_predictions(ctx, inputs, targets, regressed, split)),
            errors(tuned_forests(ctx, fewer, targets, regressed, split).predictions),
        ]

    halves = [half - len(train) for half in ctx.splitter.within(test).parts(ctx.rng("nuisance", "halves"), 2)]
    factors, latents = _factor_columns(ctx), _strongest_latents(ctx, targets, train)
    without_latents = [errors(targets[train].mean(axis=0))]
    if factors.size:
        without_latents += predictor_errors(_given_by_factors(latents, factors, train))
    unexplained = _chosen_error(without_latents, halves)
    if unexplained <= LEAST_UNEXPLAINED * without_latents[0].sum():
        raise NotApplicable("needs a nuisance that the factors do not determine")
    return max(0.0, 1 - _chosen_error(without_latents + predictor_errors(latents), halves) / unexplained)


def _given_by_factors(latents: Array, factors: Array, train: Array) -> Array:
    """Return the latents as a sum of piecewise linear functions of the factors predicts them.

    The factors' predictor gets these too. Otherwise a clean code would gain just by bending the factors
    into a shape that is easier to learn from.
    """
    pieces = [np.ones(len(factors))]
    for column in factors.T:
        knots = np.unique(np.quantile(column[train], np.linspace(0, 1, KNOTS), method="lower"))
        pieces += [np.interp(column, ends, [0, 1]) for ends in pairwise(knots)]
    basis, centred = np.column_stack(pieces), latents - standard_frame(latents[train])[0]
    return basis @ np.linalg.lstsq(basis[train], centred[train])[0]


def _targets(ctx: Context, values: Array, is_class: bool) -> Array:
    """Return the (rows, columns) numbers whose squared error measures the prediction of the nuisance."""
    if not is_class:
        return standardised(clipped(values[:, None]).T)[0].T
    count = values.max() + 1
    if count > MOST_TARGETS:
        return ctx.rng("nuisance", "codes").standard_normal((count, MOST_TARGETS))[values]
    return np.eye(count)[values, int(count == 2) :]  # of two classes, one says it all


def _factor_columns(ctx: Context) -> Array:
    """Return the factors as inputs, with a column for each class of the unordered ones."""
    columns, factors = [np.empty((ctx.code.shape[0], 0))], ctx.data.factors
    for values, is_class in zip(factors.values.T, factors.unordered(), strict=True) if factors else ():
        labels = numbered_by_appearance(values)[:, None]
        columns.append(labels == np.arange(labels.max() + 1) if is_class else values[:, None])
    return np.hstack(columns)


def _strongest_latents(ctx: Context, targets: Array, train: Array) -> Array:
    """Return the latents as dense columns, in order of their correlation with the targets in training."""
    strengths = (correlations(ctx.code.values, targets, rows=train) ** 2).sum(axis=1)
    return ctx.code.select(np.argsort(-strengths, kind="stable")[:MOST_LINEAR_LATENTS]).dense


def _chosen_error(candidates: list[Array], halves: list[Array]) -> float:
    """Return the summed error of the held-out rows, where each half gets the other half's best predictor."""
    first, second = (np.array([errors[half].sum() for errors in candidates]) for half in halves)
    return float(first[second.argmin()] + second[first.argmin()])
