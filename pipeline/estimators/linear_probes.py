"""Linear predictors of the factors: ridge, least squares, logistic regression and the lasso."""

from collections.abc import Sequence

import numpy as np

from pipeline.core import Context, NotApplicable
from pipeline.core.arrays import Array
from pipeline.core.splits import Split
from pipeline.estimators.held_out import inner_folds
from pipeline.estimators.logistic import capped_solvers, class_probabilities
from pipeline.estimators.predictors import Classes, Probe, probe_rows, scored, targets_of
from pipeline.estimators.ridge import tuned_ridge
from pipeline.estimators.scaling import range_frame, standard_frame
from pipeline.estimators.trees import Fit, canonical_order
from pipeline.estimators.tuned_logistic import tuned_log_probabilities

EASTWOOD_ALPHA = 0.02
CARBONNEAU_ALPHAS = (1e-4, 1e-3, 0.01, 0.1, 0.2, 0.4, 0.8, 1.0)
CARBONNEAU_FOLDS = 10
MOST_ITERATIONS = 5000


def linear_predictions(
    ctx: Context, inputs: Array, targets: Array, classified: Array, split: Split, balanced: bool = True
) -> Array:
    """Return the (held-out rows, targets) predictions of linear models tuned on the split's training rows.

    `inputs` and `targets` have a row for each row of the context. The inputs are standardised. A target
    gets ridge regression or, if it is flagged in `classified`, logistic regression, which weighs all
    classes alike if `balanced`.
    """
    train, test = split
    known, query, _ = _scaled(inputs, train, test, by_range=False)
    folds, predictions = inner_folds(ctx, train), np.empty((len(test), targets.shape[1]))
    if not classified.all():
        centre, unit = standard_frame(values := targets[np.ix_(train, ~classified)])
        fit = tuned_ridge(known, (values - centre) / unit, query, folds)
        predictions[:, ~classified] = fit.predictions * unit + centre
    for target in np.flatnonzero(classified):
        classes, labels, sizes = np.unique(targets[train, target], return_inverse=True, return_counts=True)
        logs = tuned_log_probabilities(known, labels, query, folds[0])
        predictions[:, target] = classes[(logs if balanced else logs + np.log(sizes)).argmax(axis=1)]
    return predictions


def linear_probe(ctx: Context, classes: Classes, tuned: bool) -> Probe:
    """Score a linear model of each factor on held-out rows. It gives no importances.

    Unless it is `tuned`, the model is least squares, or logistic regression with C = 1.
    """
    (train, test), (targets, classified) = ctx.split, targets_of(ctx, classes)
    if tuned:
        predictions = linear_predictions(ctx, ctx.latents, targets, classified, ctx.split, classes.balanced)
    else:
        inputs, query, _ = _scaled(ctx.latents, train, test, by_range=False)
        centre = targets[train].mean(axis=0)
        predictions = query @ np.linalg.lstsq(inputs, targets[train] - centre)[0] + centre
        for factor in np.flatnonzero(classified):
            predictions[:, factor] = _logistic(inputs, targets[train, factor], query, classes.balanced)
    return scored(
        Fit(np.empty((0, len(classified))), predictions), targets[test], classified, classes.balanced
    )


def lasso_probe(ctx: Context, classes: Classes, *, tuned: bool, held_out: bool) -> Probe:
    """Score a lasso for each factor, with |coefficient| as importance.

    Eastwood and Williams standardise and fix alpha. When `tuned`, as by Carbonneau et al., columns are
    scaled by their range and alpha is cross-validated. A categorical factor gets a lasso per class,
    the class with the largest output, and the mean of their importances.
    """
    (train, test), (targets, classified) = probe_rows(ctx, held_out), targets_of(ctx, classes)
    folds = _carbonneau_folds(ctx) if tuned else None
    inputs, query, restore = _scaled(ctx.latents, train, test, by_range=tuned)
    importance, predictions = [], []
    for target, classify in zip(targets[train].T, classified, strict=True):
        labels = np.unique(target)
        columns = (target[:, None] == labels).astype(float) if classify else target[:, None]
        centre, unit = _frame(columns, by_range=tuned)
        weights = np.column_stack([_lasso(inputs, column, folds) for column in ((columns - centre) / unit).T])
        outputs = query @ weights * unit + centre
        importance.append(np.abs(weights).mean(axis=1)[restore])
        if classify:
            predictions.append(labels[(outputs / centre if classes.balanced else outputs).argmax(axis=1)])
        else:
            predictions.append(outputs[:, 0])
    fit = Fit(np.column_stack(importance), np.column_stack(predictions))
    return scored(fit, targets[test], classified, classes.balanced)


def _carbonneau_folds(ctx: Context) -> int | Sequence[Split]:
    """Return the folds of all rows: scikit-learn's, as published, unless the rows have groups."""
    if ctx.data.groups is not None:
        return ctx.splitter.folds(None, CARBONNEAU_FOLDS)
    if ctx.code.shape[0] < CARBONNEAU_FOLDS:
        raise NotApplicable(f"needs at least {CARBONNEAU_FOLDS} rows to cross-validate the lasso")
    return CARBONNEAU_FOLDS


def _scaled(columns: Array, train: Array, test: Array, by_range: bool) -> tuple[Array, Array, Array]:
    """Return both sets of rows in the training rows' frame and canonical order, and the order's inverse."""
    order = canonical_order(columns)
    inputs, query = columns[np.ix_(train, order)], columns[np.ix_(test, order)]
    centre, unit = _frame(inputs, by_range)
    return (inputs - centre) / unit, (query - centre) / unit, order.argsort()


def _frame(columns: Array, by_range: bool) -> tuple[Array, Array]:
    """Return the mean and unit of each column. Both kinds centre, since the weights have no intercept."""
    centre, deviation = standard_frame(columns)
    return centre, range_frame(columns)[1] if by_range else deviation


def _logistic(inputs: Array, target: Array, query: Array, balanced: bool) -> Array:
    classes, labels = np.unique(target, return_inverse=True)
    if len(classes) == 1:
        return np.full(len(query), classes[0])
    with capped_solvers():
        settings = {"max_iter": MOST_ITERATIONS, "class_weight": "balanced" if balanced else None}
        return classes[class_probabilities(inputs, labels, query, **settings).argmax(axis=1)]


def _lasso(inputs: Array, target: Array, folds: int | Sequence[Split] | None) -> Array:
    from sklearn.linear_model import Lasso, LassoCV

    model = (
        LassoCV(alphas=CARBONNEAU_ALPHAS, cv=folds, max_iter=MOST_ITERATIONS)
        if folds
        else Lasso(EASTWOOD_ALPHA, max_iter=MOST_ITERATIONS)
    )
    with capped_solvers():
        return model.fit(inputs, target).coef_
