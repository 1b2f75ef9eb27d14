"""Separated attribute predictability."""

import warnings
from typing import Literal

import numpy as np

from pipeline.core import Context, Kind, NotApplicable, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.core.splits import Split
from pipeline.core.threads import thread_map
from pipeline.estimators.binning import by_value, factor_codes
from pipeline.estimators.classes import classified, require_repeated_classes
from pipeline.estimators.correlation import correlations
from pipeline.estimators.logistic import capped_solvers
from pipeline.estimators.scaling import range_frame, standard_frame, standardised
from pipeline.estimators.strays import without_strays

Scorer = Literal["r2", "svc", "svc_latte", "tree"]

CLASSIFIERS = ["svc", "svc_latte", "tree"]
FOLDS = 10
DEPTHS = np.arange(1, 10)


@metric(
    scores={"sap": Score(low=-1.0, title="SAP")},
    summary="How far each factor's most predictive single latent leads the runner-up.",
    blind_spot="R² misses codes that are not monotone. The linear classifier loses middle classes, so it "
    "stays far below 1 on a perfect code, and it depends on the latents' scale.",
    reference="Kumar, Sattigeri & Balakrishnan 2018",
    fitted=lambda options: options["scorer"] != "r2",
    assumes_independence=True,
    invariant_to=(*AFFINE, "padding"),
    read_when={
        **{option: {"scorer": CLASSIFIERS} for option in ("continuous", "bins")},
        **{option: {"scorer": ["r2"]} for option in ("cross_fitted", "class_numbers")},
    },
    classic={"cross_fitted": False, "class_numbers": False, "clip_strays": False},
)
def sap(
    ctx: Context,
    *,
    scorer: Scorer = "r2",
    continuous: Literal["bins", "r2"] = "bins",
    bins: Bins = 24,
    cross_fitted: bool = True,
    class_numbers: bool = True,
    clip_strays: bool = True,
) -> Result:
    """Mean over factors of the largest minus the second largest score of one latent alone.

    `r2` is the share of the latent's variance that a line in the factor explains, or the means of its
    classes. The two latents are chosen and fitted on four folds and scored on the fifth, in turn; without
    `cross_fitted`, all rows do both.

    `svc` is the held-out accuracy of a balanced linear SVM with C = 0.01. `svc_latte` has C = 1 and no
    weights, and `tree` a depth chosen by cross-validation; these two are scored on their training rows. A
    classifier gets a continuous factor's bins, or with `continuous="r2"` leaves that factor to `r2`.
    """
    ctx.require(latents=2)
    ctx = without_strays(ctx) if clip_strays else ctx
    unordered = classified(ctx, class_numbers and scorer == "r2")
    for factor in np.flatnonzero(unordered).tolist():
        require_repeated_classes(by_value(ctx.factors.values[:, factor]), ctx.factors.names[factor])
    matrix = _explained_variance(ctx, unordered, slice(None))
    for factor, kind in enumerate(ctx.factors.kinds):
        if scorer != "r2" and (kind is not Kind.CONTINUOUS or continuous == "bins"):
            matrix[:, factor] = _accuracies(ctx, factor, scorer, bins)
    if scorer == "r2" and cross_fitted:
        runner_up, best = _held_out_variance(ctx, unordered)
    else:
        runner_up, best = np.partition(matrix, -2, axis=0)[-2:]
    terms, table = (
        best - runner_up,
        Table(matrix, ctx.code.names, ctx.factors.names, f"SAP scores ({scorer})"),
    )
    return Result({"sap": terms.mean()}, per_factor={"sap": terms}, artifacts={"sap_matrix": table})


def _explained_variance(ctx: Context, unordered: Array, rows: Array | slice) -> Array:
    """Return the (latents, factors) shares of variance that are explained within these rows."""
    matrix = correlations(ctx.code.values, ctx.factors.values, rows=rows, threads=ctx.threads) ** 2
    for factor in np.flatnonzero(unordered):  # a correlation would depend on how the classes are numbered
        labels = by_value(ctx.factors.values[:, factor])
        members = labels[:, None] == np.arange(labels.max() + 1)
        squares = correlations(ctx.code.values, members.astype(np.float32), rows=rows) ** 2
        matrix[:, factor] = squares @ (1 - members[rows].mean(axis=0))
    return matrix


def _held_out_variance(ctx: Context, unordered: Array) -> Array:
    """Return the (2, factors) held-out shares of variance: those of the runner-up, then those of the best."""
    errors, totals = np.zeros((2, 2, len(unordered)))
    for train, test in ctx.folds:
        top_two = np.argpartition(_explained_variance(ctx, unordered, train), -2, axis=0)[-2:]
        for factor, values in enumerate(ctx.factors.values.T):
            latents = standardised(ctx.code.select(top_two[:, factor]).dense.T)[0]
            latents -= latents[:, train].mean(axis=1, keepdims=True)
            fitted = _class_means if unordered[factor] else _line
            errors[:, factor] += ((latents - fitted(latents, values, train))[:, test] ** 2).sum(axis=1)
            totals[:, factor] += (latents[:, test] ** 2).sum(axis=1)
    return (totals - errors).clip(0) / np.where(totals > 0, totals, 1)


def _class_means(latents: Array, values: Array, train: Array) -> Array:
    """Predict each centred latent, in every row, by the training mean of the row's class."""
    labels = by_value(values)
    sizes = np.bincount(labels[train], minlength=labels.max() + 1).clip(1)
    return np.array([np.bincount(labels[train], latent[train], len(sizes)) / sizes for latent in latents])[
        :, labels
    ]


def _line(latents: Array, values: Array, train: Array) -> Array:
    """Predict each centred latent, in every row, by its least-squares line on the training rows."""
    origin, unit = standard_frame(values[train, None])
    standard = (values - origin) / unit
    return np.outer(latents[:, train] @ standard[train] / len(train), standard)


def _accuracies(ctx: Context, factor: int, scorer: Scorer, bins: int) -> list[float]:
    labels, name = factor_codes(ctx, bins)[:, factor], ctx.factors.names[factor]
    require_repeated_classes(labels, name)
    if scorer == "tree":
        folds = _folds(labels, name) if ctx.data.groups is None else ctx.splitter.folds(None, FOLDS)
        return [_tree_accuracy(latent[:, None], labels, folds) for latent in ctx.latents.T]
    from sklearn.svm import LinearSVC

    train, test = ctx.split if scorer == "svc" else (slice(None), slice(None))
    for side, rows in (("training", train), ("held-out", test)):
        if np.ptp(labels[rows]) == 0:
            raise NotApplicable(f"the {side} rows hold only one class of '{name}'")
    settings = {"C": 0.01, "class_weight": "balanced"} if scorer == "svc" else {}

    def accuracy(latent: Array) -> float:
        model = LinearSVC(dual=False, random_state=0, **settings).fit(latent[train, None], labels[train])
        return np.mean(model.predict(latent[test, None]) == labels[test])

    with capped_solvers():
        return thread_map(accuracy, ctx.latents.T, ctx.threads)


def _folds(labels: Array, name: str) -> list[Split]:
    """Return the stratified folds of the published recipe, for rows without groups."""
    from sklearn.model_selection import StratifiedKFold

    if np.bincount(labels).max() < FOLDS:
        raise NotApplicable(f"needs a class of '{name}' with at least {FOLDS} rows, to cross-validate")
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # rare classes miss some folds
        return list(StratifiedKFold(FOLDS).split(labels, labels))


def _tree_accuracy(latent: Array, labels: Array, folds: list[Split]) -> float:
    origin, unit = range_frame(latent)
    scaled, everything = (latent - origin) / unit, np.arange(len(labels))
    validated = np.column_stack([_accuracy_by_depth(scaled, labels, *fold) for fold in folds]).mean(axis=1)
    return _accuracy_by_depth(scaled, labels, everything, everything)[validated.argmax()]


def _accuracy_by_depth(latent: Array, labels: Array, train: Array, test: Array) -> Array:
    """Return a tree's test accuracy at each depth. A shallow tree is the top of a deep one."""
    from sklearn.tree import DecisionTreeClassifier

    model = DecisionTreeClassifier(max_depth=DEPTHS[-1], random_state=0).fit(latent[train], labels[train])
    paths = model.decision_path(latent[test])
    nodes = paths.indices[np.minimum(paths.indptr[:-1] + DEPTHS[:, None], paths.indptr[1:] - 1)]
    majority = model.classes_[model.tree_.value[:, 0].argmax(axis=1)]
    return (majority[nodes] == labels[test]).mean(axis=1)
