"""Unconfoundedness."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins, Count
from pipeline.estimators.strays import without_strays
from pipeline.metrics.intervention.robustness import latent_sets


@metric(
    scores={"uc": Score(title="UC")},
    summary="How little the sets of latents that belong to different factors overlap.",
    blind_spot="It asks only that the sets differ, which noise can satisfy, and wide noise does.",
    reference="Reddy, Godfrey & Balasubramanian 2022",
    invariant_to=(*AFFINE, "padding"),
    fails={"wide_noise": ["uc"], "more_noise": ["uc"]},
    classic={"clip_strays": False},
)
def uc(ctx: Context, *, set_size: Count = 1, bins: Bins = 24, clip_strays: bool = True) -> Result:
    """Each factor gets the `set_size` latents with the largest entries in its column of the IRS matrix.
    UC is 1 minus the mean, over pairs of factors, of |intersection| / |union| of their sets.
    """
    ctx.require(factors=2)
    ctx = without_strays(ctx) if clip_strays else ctx
    sets = latent_sets(ctx, set_size, bins).astype(int)
    common = (sets.T @ sets)[np.triu_indices(sets.shape[1], k=1)]
    return Result({"uc": 1 - np.mean(common / (2 * set_size - common))})
