"""What the gap metrics have in common."""

from typing import Literal

import numpy as np

from pipeline.core import Context, Result
from pipeline.core.arrays import Array
from pipeline.estimators.information import Estimator, factor_entropy, latent_entropy, mi_matrix, mi_table

Normalise = Literal["factor", "latent"]


def gap(values: Array, axis: int) -> Array:
    """The largest entry along an axis minus the second largest."""
    ordered = np.sort(values, axis=axis)
    return ordered.take(-1, axis) - ordered.take(-2, axis)


def normalised_mi(ctx: Context, bins: int, estimator: Estimator, normalise: Normalise) -> Array:
    """MI as a share of the factor's or the latent's entropy. A constant latent has a share of 0."""
    if normalise == "factor":
        return mi_matrix(ctx, bins, estimator) / factor_entropy(ctx, bins, estimator)
    entropies = latent_entropy(ctx, bins, estimator)[:, None]
    return mi_matrix(ctx, bins, estimator) / np.where(entropies > 0, entropies, 1)


def mean_over_factors(score: str, terms: Array, ctx: Context, bins: int, estimator: Estimator) -> Result:
    return Result({score: terms.mean()}, per_factor={score: terms}, artifacts=mi_table(ctx, bins, estimator))
