"""What predictors need to choose on their training rows alone, with groups kept whole."""

import numpy as np

from pipeline.core import Context, NotApplicable
from pipeline.core.arrays import Array
from pipeline.core.splits import FOLDS, Split


def inner_folds(ctx: Context, train: Array) -> list[Split]:
    """Return up to five folds of these training rows, as positions in `train`, for tuning a predictor."""
    splitter = ctx.splitter.within(train)
    splitter.require(2, "for training, to tune its predictor on one of them")
    fold_of = np.empty(ctx.code.shape[0], np.intp)
    for fold, rows in enumerate(splitter.parts(ctx.rng("inner folds"), count := min(FOLDS, splitter.units))):
        fold_of[rows] = fold
    held_out = (fold_of[train] == fold for fold in range(count))
    return [(np.flatnonzero(~flags), np.flatnonzero(flags)) for flags in held_out]


def thinned(ctx: Context, rows: Array, most: int) -> Array:
    """Return at most so many of the rows of one side of a split, spread over its groups."""
    if len(rows) > most and (ctx.data.groups is not None or ctx.data.test_rows is not None):
        rows = ctx.rng("thinned").permutation(rows)  # they come group after group, or as stored
    return rows[:most]


def varies_in(ctx: Context, rows: Array) -> Array:
    """Return a flag for each factor that has more than one value in these rows."""
    return np.ptp(ctx.factors.values[rows], axis=0) > 0


def tested_factors(ctx: Context, varies: Array, among: Array | bool = True) -> Array:
    """Return the flags `among` without the factors that have one value in the user's test rows.

    `varies` flags the factors that have more in the held-out rows. If those rows were drawn at random, a
    constant factor skips the metric instead, since each seed would average over other factors.
    """
    tested, constant = among & varies, among & ~varies
    if constant.any() and (ctx.data.test_rows is None or not tested.any()):
        name = ctx.factors.names[constant.argmax()]
        raise NotApplicable(f"the factor '{name}' has one value in all held-out rows")
    return tested


def standard_error(terms: Array, groups: Array | None) -> float:
    """Return the standard error of the mean of one term per row. The rows of a group may be alike."""
    centred = terms - terms.mean()
    sums = centred if groups is None else np.bincount(np.unique(groups, return_inverse=True)[1], centred)
    return float(np.sqrt(sums @ sums * len(sums) / max(len(sums) - 1, 1)) / len(terms))


def is_clearly_positive(terms: Array, groups: Array | None, standard_errors: float) -> bool:
    """Return whether the mean of one term per row lies this many standard errors above 0."""
    return bool(terms.mean() > standard_errors * standard_error(terms, groups))
