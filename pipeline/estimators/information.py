"""The entropies and mutual information of one representation, computed once for all metrics."""

from typing import Literal

import numpy as np

from pipeline.core import Context, NotApplicable, Table, shared
from pipeline.core.arrays import Array
from pipeline.core.threads import thread_map
from pipeline.estimators.binning import Spacing, column_groups, factor_codes, latent_codes
from pipeline.estimators.counting import (
    ROUNDING,
    chance_information,
    entropy,
    mutual_information,
    without_rounding,
)
from pipeline.estimators.neighbours import neighbour_information

# binned: counts in equal-width bins. robust: counts in equal-count bins, adjusted for chance.
# knn: nearest neighbours among the unbinned latents; a continuous factor is still cut into equal-width bins.
Estimator = Literal["binned", "robust", "knn"]
CountingEstimator = Literal["binned", "robust"]

NEIGHBOURS = 3


def spacing_of(estimator: Estimator) -> Spacing:
    return "count" if estimator == "robust" else "width"


@shared
def factor_entropy(ctx: Context, bins: int, estimator: Estimator = "binned") -> Array:
    """H(factor) of each factor."""
    return entropy(factor_codes(ctx, bins, spacing_of(estimator)))


@shared
def latent_entropy(ctx: Context, bins: int, estimator: Estimator = "binned") -> Array:
    """H(binned latent) of each latent."""
    if estimator == "knn":
        raise NotApplicable("needs the entropy of binned latents, and the knn estimator does not bin them")
    return entropy(latent_codes(ctx, bins, spacing_of(estimator)))


@shared
def mi_matrix(ctx: Context, bins: int, estimator: Estimator = "binned") -> Array:
    """(latents, factors) mutual information in nats."""
    latents = ctx.stored_latents if estimator == "knn" else latent_codes(ctx, bins, spacing_of(estimator))
    return _information_about_factors(ctx, latents, bins, estimator)


@shared
def conditional_entropy(ctx: Context, bins: int, estimator: Estimator = "binned") -> Array:
    """H(factor j | factor l) at [l, j]."""
    between = _information_about_factors(ctx, factor_codes(ctx, bins, spacing_of(estimator)), bins, estimator)
    return without_rounding(factor_entropy(ctx, bins, estimator) - between)


def mi_table(ctx: Context, bins: int, estimator: Estimator = "binned") -> dict[str, Table]:
    """The matrix as a metric's artifact."""
    values = mi_matrix(ctx, bins, estimator)
    return {"mi_matrix": Table(values, ctx.data.latent_names, ctx.factors.names, "Mutual information (nats)")}


def adjusted(information: Array, expected: Array, ceiling: Array) -> Array:
    """Rescales information so that what chance gives becomes 0 and the ceiling stays where it is."""
    room = ceiling - expected
    if (room < ROUNDING).any():
        raise NotApplicable("has so few rows for its bins that chance alone explains a factor; lower bins")
    return without_rounding(ceiling * (information - expected) / room)


def _information_about_factors(ctx: Context, sources: Array, bins: int, estimator: Estimator) -> Array:
    factors, ceiling = factor_codes(ctx, bins, spacing_of(estimator)), factor_entropy(ctx, bins, estimator)

    def estimate(group: Array) -> Array:
        if estimator == "knn":
            return neighbour_information(group, factors, NEIGHBOURS, ctx.rng("shared", "jitter"))
        found = mutual_information(group, factors)
        if estimator == "binned":
            return found
        return adjusted(found, mutual_information(group, factors, chance_information), ceiling)

    return np.minimum(np.concatenate(thread_map(estimate, column_groups(sources), ctx.threads)), ceiling)
