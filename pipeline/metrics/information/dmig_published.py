"""The dependency-aware mutual information gap, as published."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.information import Estimator, information
from pipeline.metrics.information.assigned import (
    Assignment,
    assigned_latents,
    assigned_result,
    conditional_entropies,
    rival_gaps,
    strongest_rivals,
    unassigned,
)
from pipeline.metrics.information.gaps import CLASSIC


@metric(
    scores={"dmig_published": Score(low=None, high=None, title="DMIG (published)")},
    summary="MIG divided by a conditional entropy, so that a perfect code of dependent factors scores 1. "
    "It is not the conditional-information score called dmig.",
    blind_spot="It corrects for one correlated factor only, jumps when the runner-up changes, "
    "and can leave [0, 1].",
    reference="Watcharasupat & Lerch 2021",
    invariant_to=(*AFFINE, "padding"),
    for_ideal=unassigned,
    classic=CLASSIC,
)
def dmig_published(
    ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted", assignment: Assignment = None
) -> Result:
    """Mean over factors of (I(own latent; factor) - I(best other latent; factor)) / H.

    H is H(factor | g) if that other latent is assigned to a factor g, and H(factor) if it is unassigned.
    """
    ctx.require(latents=2)
    info, by_fold = information(ctx, bins, estimator), []
    for chosen, scored in info.folds:
        latents = assigned_latents(ctx, assignment, chosen)
        others, own = chosen.copy(), (latents, np.arange(len(latents)))
        others[own] = -np.inf
        entropies = np.tile(info.entropies, (len(others), 1))
        entropies[latents] = conditional_entropies(ctx, bins, estimator)
        by_fold.append((scored[own], *strongest_rivals(others, scored, entropies)))
    return assigned_result(ctx, info, bins, "dmig_published", rival_gaps(ctx, info, by_fold), assignment)
