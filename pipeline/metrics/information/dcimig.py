"""The share of the factors' entropy that single latents hold exclusively."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.information import Estimator, information
from pipeline.metrics.information.gaps import CLASSIC, factor_result, gap, in_unit_range, share_gaps, top_two


@metric(
    scores={"dcimig": Score(title="DCIMIG")},
    summary="The share of the factors' entropy held by latents that each favour one factor.",
    blind_spot="Duplicated latents go unseen, and factors with many values dominate.",
    reference="Sepliarskaia, Kiseleva & de Rijke 2019",
    assumes_independence=True,
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC,
)
def dcimig(ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted") -> Result:
    """Sum over factors of the largest gap offered to each, over the sum of H(factor).

    A latent offers its top factor the gap between its two largest I(latent; factor).
    The per-factor terms are each factor's gap over its own entropy.
    """
    ctx.require(factors=2)
    info = information(ctx, bins, estimator)
    terms = share_gaps(info, *np.mean([_best_offers(*fold) for fold in info.folds], axis=0) / info.entropies)
    score = in_unit_range(np.average(terms, weights=info.entropies))
    return factor_result(ctx, info, bins, "dcimig", score, terms)


def _best_offers(chosen: Array, scored: Array) -> Array:
    """For each factor, return the top two entries of the latent that offers it most; 0 if none offers any."""
    favoured, gaps = chosen.argmax(axis=1), gap(chosen, axis=1)
    offers = np.zeros((2, chosen.shape[1]))
    for factor in np.unique(favoured[gaps > 0]):
        offered = np.where(favoured == factor, gaps, 0)
        best = offered == offered.max()
        offers[:, factor] = top_two(chosen[best], scored[best], axis=1).mean(axis=1)
    return offers
