"""Mutual-information-based entropy disentanglement."""

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.importance import disentanglement
from pipeline.estimators.information import Estimator, information
from pipeline.metrics.information.gaps import CLASSIC, factor_result


@metric(
    scores={"med": Score(title="MED")},
    summary="DCI's disentanglement from mutual information, which suits thousands of latents.",
    blind_spot="Duplicated latents and missing factors go unseen.",
    reference="Cao et al. 2022",
    assumes_independence=True,
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC,
)
def med(ctx: Context, *, bins: Bins = 20, estimator: Estimator = "adjusted") -> Result:
    """DCI's D of the matrix of I(latent; factor), with each factor's column scaled to sum to 1.

    The adjusted estimator leaves out the latents and the factors that share no more than chance gives.
    """
    ctx.require(factors=2)
    info = information(ctx, bins, estimator)
    matrix = info.beyond_chance
    if not matrix.any():
        raise NotApplicable("no latent shares more information with a factor than chance gives")
    totals = matrix.sum(axis=0)
    return factor_result(ctx, info, bins, "med", disentanglement(matrix / np.where(totals > 0, totals, 1)))
