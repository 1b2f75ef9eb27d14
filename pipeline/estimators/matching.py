"""Pairs latents with factors, one to one."""

from collections.abc import Sequence

import numpy as np

from pipeline.core import Latents
from pipeline.core.arrays import Array
from pipeline.core.splits import Split
from pipeline.estimators.binning import columns, ranks
from pipeline.estimators.scaling import standardised


def best_matching(matrix: Array) -> tuple[Array, Array]:
    """Return the (latents, factors) pairs with the largest sum in a latents x factors matrix, by factor."""
    from scipy.optimize import linear_sum_assignment

    order = np.lexsort(matrix.T)  # ties are then settled by the entries, not by where a latent stands
    factors, latents = linear_sum_assignment(matrix[order].T, maximize=True)
    return order[latents], factors


def matched_correlations(
    code: Latents, targets: Array, folds: Sequence[Split], trained: Array, by_rank: bool = False
) -> Array:
    """Return each target's correlation with its matched latent on held-out rows; NaN if it has no match.

    `trained` holds the (folds, latents, targets) correlations on each fold's training rows, which choose the
    matching and the signs. The held-out rows of all folds are pooled. So if every fold chooses alike, the
    result is the plain absolute correlation.
    """
    rows, sizes = np.concatenate([test for _, test in folds]), [len(test) for _, test in folds]
    chosen, signs = np.full((len(folds), targets.shape[1]), -1), np.zeros((len(folds), targets.shape[1]))
    for fold, matrix in enumerate(trained):
        latents, paired = _matching_of_strongest(np.abs(matrix))
        chosen[fold, paired], signs[fold, paired] = latents, np.sign(matrix[latents, paired])
    terms, fold_of = np.full(targets.shape[1], np.nan), np.arange(len(folds)).repeat(sizes)
    for target in np.flatnonzero(chosen.max(axis=0) >= 0):
        used, which = np.unique(chosen[:, target].clip(0), return_inverse=True)
        lines = _standard_rows(np.c_[code.select(used).dense[rows], targets[rows, target]], by_rank)
        guesses = signs[fold_of, target] * lines[which[fold_of], np.arange(len(rows))]
        terms[target] = standardised(guesses)[0] @ lines[-1] / len(rows)
    return terms.clip(-1, 1)


def _matching_of_strongest(matrix: Array) -> tuple[Array, Array]:
    """Like `best_matching`. With k factors, only each one's k strongest latents can be matched."""
    count = min(matrix.shape)
    strongest = np.flatnonzero((matrix >= np.partition(matrix, -count, axis=0)[-count]).any(axis=1))
    latents, factors = best_matching(matrix[strongest])
    return strongest[latents], factors


def _standard_rows(values: Array, by_rank: bool) -> Array:
    return standardised(np.array([ranks(column) for column in columns(values)]) if by_rank else values.T)[0]
