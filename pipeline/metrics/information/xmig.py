"""The dependency-blind mutual information gap."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.information import Estimator, information
from pipeline.metrics.information.assigned import Assignment, assigned_latents, assigned_result, unassigned
from pipeline.metrics.information.gaps import CLASSIC, share_gaps, top_two


@metric(
    scores={"xmig": Score(low=-1, title="XMIG")},
    summary="How far each factor's own latent leads the latents that are assigned to no factor.",
    blind_spot="Any mixing among the assigned latents goes unseen.",
    reference="Watcharasupat 2021",
    invariant_to=(*AFFINE, "padding"),
    for_ideal=unassigned,
    classic=CLASSIC,
)
def xmig(
    ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted", assignment: Assignment = None
) -> Result:
    """Mean over factors of (I(own latent; factor) - largest I(unassigned latent; factor)) / H(factor)."""
    ctx.require(latents=len(ctx.factors.names) + 1)
    info, by_fold = information(ctx, bins, estimator), []
    for chosen, scored in info.folds:
        latents = assigned_latents(ctx, assignment, chosen)
        rival, _ = top_two(np.delete(chosen, latents, axis=0), np.delete(scored, latents, axis=0), axis=0)
        by_fold.append((scored[latents].diagonal(), rival))
    terms = share_gaps(info, *np.mean(by_fold, axis=0) / info.entropies)
    return assigned_result(ctx, info, bins, "xmig", terms, assignment)
