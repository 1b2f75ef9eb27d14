"""The dependency-aware latent information gap."""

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
    scores={"dlig": Score(low=None, high=None, title="DLIG")},
    summary="How much more each assigned latent says about its own factor than about any other.",
    blind_spot="Unassigned latents are never looked at, and the score can leave [0, 1].",
    reference="Watcharasupat 2021",
    invariant_to=(*AFFINE, "padding"),
    for_ideal=unassigned,
    classic=CLASSIC,
)
def dlig(
    ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted", assignment: Assignment = None
) -> Result:
    """Mean over factors f of (I(z; f) - I(z; g)) / H(f | g).

    z is the latent assigned to f, and g the other factor that z shares most information with.
    """
    ctx.require(factors=2)
    info, entropies, by_fold = (
        information(ctx, bins, estimator),
        conditional_entropies(ctx, bins, estimator),
        [],
    )
    for chosen, scored in info.folds:
        latents = assigned_latents(ctx, assignment, chosen)
        others = np.where(np.eye(len(latents), dtype=bool), -np.inf, chosen[latents].T)
        by_fold.append((scored[latents].diagonal(), *strongest_rivals(others, scored[latents].T, entropies)))
    return assigned_result(ctx, info, bins, "dlig", rival_gaps(ctx, info, by_fold), assignment)
