"""Ridge regression with a cross-validated penalty for each target."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.splits import Split

# For each row, on columns of variance 1. The last one leaves only the mean.
PENALTIES = np.r_[np.logspace(-9, 3, 25), np.inf]


class RidgeFit(NamedTuple):
    predictions: Array  # (query rows, targets)
    validated: Array  # (training rows, targets): each row as the other folds predict it


def tuned_ridge(inputs: Array, targets: Array, query: Array, folds: Sequence[Split]) -> RidgeFit:
    """Fit the (rows, targets) from the (rows, columns) inputs, which should be on one scale.

    Each target gets the penalty with the least squared error on `folds`, which must hold out each row once.
    """
    paths = [_Path(inputs[fit], targets[fit], inputs[held]) for fit, held in folds]
    errors = [
        sum(
            ((path(penalty) - targets[held]) ** 2).sum(axis=0)
            for path, (_, held) in zip(paths, folds, strict=True)
        )
        for penalty in PENALTIES
    ]
    penalties, validated = PENALTIES[np.argmin(errors, axis=0)], np.empty(targets.shape)
    for path, (_, held) in zip(paths, folds, strict=True):
        validated[held] = path(penalties)
    return RidgeFit(_Path(inputs, targets, query)(penalties), validated)


class _Path:
    """The predictions for the query rows at any penalty, from one eigendecomposition."""

    def __init__(self, inputs: Array, targets: Array, query: Array) -> None:
        (rows, width), origin = inputs.shape, inputs.mean(axis=0)
        self.mean = targets.mean(axis=0)
        inputs, query, targets = inputs - origin, query - origin, targets - self.mean
        if rows > width:
            variances, axes = np.linalg.eigh(inputs.T @ inputs / rows)
            self.query, self.loadings = query @ axes, axes.T @ (inputs.T @ targets) / rows
        else:  # the same fit, through the smaller matrix
            variances, axes = np.linalg.eigh(inputs @ inputs.T / rows)
            self.query, self.loadings = query @ inputs.T @ axes, axes.T @ targets / rows
        self.variances = variances.clip(0)[:, None]

    def __call__(self, penalties: Array | float) -> Array:
        return self.query @ (self.loadings / (self.variances + penalties)) + self.mean
