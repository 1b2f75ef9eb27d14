"""A forest whose depth is chosen by cross-validation, at the cost of one fit.

Each fold of the training rows grows a share of the trees on the other folds, and tests them at every depth.
The forest is all of those trees, read at the depth with the least error.
"""

from collections.abc import Callable, Sequence

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.splits import Split
from pipeline.estimators.held_out import is_clearly_positive

Grown = tuple[Array, Array]  # importances (depths, latents) and outputs (depths, query rows, classes or 1)
Grow = Callable[[Array, Array, Array, Sequence[int], int], Grown]  # inputs, target, query, depths, fold

UNLIMITED_DEPTH = 2**31 - 1
DEPTHS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, UNLIMITED_DEPTH)
ERRORS_TO_PREDICT = 2.5  # standard errors by which a forest must beat a constant
ERRORS_TO_GIVE_UP, LEAST_UNITS_TO_GIVE_UP = 3, 20  # on a depth, before all folds have tried it


def tuned_forest(
    grow: Grow, train: Array, target: Array, query: Array, folds: Sequence[Split], groups: Array | None
) -> tuple[Array, Array]:
    """Return each latent's importance, and the (query rows, classes or 1) outputs. Integers are classes.

    Depth 0, which predicts a constant, competes too. Unless the forest clearly beats it, all importances
    are 0: a shallow forest on noise would favour whichever latent fits by luck.
    """
    classify = target.dtype.kind == "i"
    shares = np.bincount(target) / len(target) if classify else None
    kept = 1 + len(DEPTHS)  # how many depths, from 0, are still tried
    importance, errors = np.zeros((kept, train.shape[1])), np.zeros((kept, len(train)))
    outputs, tested = np.zeros((kept, len(query), 1 if shares is None else len(shares))), np.zeros(0, np.intp)
    guesses = np.zeros((kept, len(train)))  # of each training row's amount, by the folds that hold it out
    for fold, (fit, held) in enumerate(folds):
        columns, known = np.unique(target[fit], return_inverse=True) if classify else ([0], target[fit])
        gains, grown = grow(train[fit], known, np.vstack([train[held], query]), DEPTHS[: kept - 1], fold)
        constant = np.bincount(known) / len(known) if classify else known.mean(dtype=np.float64)
        importance[1:kept] += gains
        if len(columns) < outputs.shape[2]:  # this fold lacks a class
            constant, grown = (part @ np.eye(outputs.shape[2])[columns] for part in (constant, grown))
        errors[0, held] = _errors(constant.reshape(1, -1), target[held], shares)
        errors[1:kept, held] = [_errors(output[: len(held)], target[held], shares) for output in grown]
        guesses[1:kept, held] = grown[:, : len(held), 0]
        outputs[0] += constant
        outputs[1:kept] += grown[:, len(held) :]
        tested = np.r_[tested, held]
        kept = _worth_trying(errors[:kept, tested], None if groups is None else groups[tested])
    best = errors[:kept].mean(axis=1).argmin()
    predicts = is_clearly_positive(errors[0] - errors[best], groups, ERRORS_TO_PREDICT)
    if not predicts and not classify:  # the few rows of a long tail can make up most of that standard error
        predicts = is_clearly_positive(_gains_in_rank(guesses[best], target), groups, ERRORS_TO_PREDICT)
    return importance[best] * predicts, outputs[best] / len(folds)


def _errors(outputs: Array, truth: Array, shares: Array | None) -> Array:
    """Return each row's squared error. A class's is divided by its share, so that rare classes count."""
    if shares is None:
        return (outputs[:, 0] - truth) ** 2
    return (outputs - (truth[:, None] == np.arange(len(shares)))) ** 2 @ (1 / shares)


def _gains_in_rank(guesses: Array, truth: Array) -> Array:
    """Return how far each row's guess lowers a constant's squared error, on the scale of ranks."""
    values, places, sizes = np.unique(truth, return_inverse=True, return_counts=True)
    ranks = sizes.cumsum() - sizes / 2 - len(truth) / 2  # their mean over the rows is 0
    return ranks[places] ** 2 - (np.interp(guesses, values, ranks) - ranks[places]) ** 2


def _worth_trying(errors: Array, groups: Array | None) -> int:
    """Count the depths that remain without the deepest ones that are clearly worse than the best so far."""
    kept, best = len(errors), errors.mean(axis=1).argmin()
    if (errors.shape[1] if groups is None else len(np.unique(groups))) >= LEAST_UNITS_TO_GIVE_UP:
        while kept > 2 and is_clearly_positive(errors[kept - 1] - errors[best], groups, ERRORS_TO_GIVE_UP):
            kept -= 1
    return kept
