"""Joint entropy minus the mutual information gap."""

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.counting import ROUNDING
from pipeline.estimators.information import CountingEstimator, information
from pipeline.metrics.information.gaps import CLASSIC, factor_result, leading_shares, share_gaps


@metric(
    scores={"jemmig": Score(title="JEMMIG")},
    summary="MIG that also asks the best latent to hold nothing but its factor; normalised, so 1 is best.",
    blind_spot="Harmless noise in the best latent counts against it, and useless latents score above 0: "
    "near 1 if they and the factors are mostly 0.",
    reference="Do & Tran 2020; normalised as in Carbonneau et al. 2020",
    assumes_independence=True,
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC,
)
def jemmig(ctx: Context, *, bins: Bins = 24, estimator: CountingEstimator = "adjusted") -> Result:
    """Mean over factors of 1 - (H(factor, best latent) - gap) / (H(factor) + ln bins).

    The gap is the largest I(latent; factor) minus the second largest.
    """
    ctx.require(latents=2)
    info = information(ctx, bins, estimator)
    if not info.latent_entropies.any():
        raise NotApplicable("every latent is constant, which the formula would reward")
    # Of latents that tie, the one with most entropy counts: a constant one would flatter a missing factor.
    of_best = [
        (entropies[:, None] * (chosen >= chosen.max(axis=0) - ROUNDING)).max(axis=0)
        for chosen, entropies in zip(info.chosen, info.latent_entropies, strict=True)
    ]
    top, runner_up = leading_shares(info)
    raw = np.mean(of_best, axis=0) + info.entropies * (
        1 - np.minimum(top, 1) - share_gaps(info, top, runner_up)
    )
    terms = np.clip(1 - raw / (info.entropies + np.log(info.bins)), 0, 1)
    return factor_result(ctx, info, bins, "jemmig", terms.mean(), terms)
