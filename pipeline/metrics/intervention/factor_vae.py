"""The FactorVAE score, also called z-min variance."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins, Count, NonNegative
from pipeline.estimators.strays import without_strays
from pipeline.metrics.intervention.batches import CLASSIC_BATCHES, LEAST_RESCALED, holding_one
from pipeline.metrics.intervention.votes import Ballot, BatchSize


@metric(
    scores={"factor_vae": Score(low=LEAST_RESCALED, title="FactorVAE")},
    summary="How well the latent that varies least tells which factor was held fixed.",
    blind_spot="Only the stillest latent counts, so a mildly rotated code still scores 1.",
    reference="Kim & Mnih 2018",
    fitted=True,
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC_BATCHES,
)
def factor_vae(
    ctx: Context,
    *,
    train_examples: Count = 600,
    test_examples: Count = 600,
    batch_size: BatchSize = 256,
    scale_samples: BatchSize = 5000,
    prune_sd: NonNegative = 0.0,
    rescale: bool = False,
    bins: Bins = 24,
    held_out: bool = True,
    clip_strays: bool = True,
) -> Result:
    """Each batch holds one factor fixed, and votes for the latent with the least variance relative to its
    variance overall. Each latent is mapped to its most-voted factor, and the score is that map's accuracy on
    fresh votes. A guess gets 1 / factors. On stored rows, the fresh votes come from held-out rows.
    """
    ctx = without_strays(ctx) if clip_strays else ctx
    draws = holding_one(ctx, bins, held_out)
    ballot = Ballot(
        ctx, "factor_vae", np.min, batch_size=batch_size, scale_samples=scale_samples, prune_sd=prune_sd
    )
    return ballot.result(draws, train_examples, test_examples, rescale, "vote_matrix")
