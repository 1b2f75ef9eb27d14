"""The z-max variance score."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins, Count, NonNegative
from pipeline.estimators.strays import without_strays
from pipeline.metrics.intervention.batches import CLASSIC_BATCHES, LEAST_RESCALED, holding_others
from pipeline.metrics.intervention.votes import Ballot, BatchSize


@metric(
    scores={"z_max": Score(low=LEAST_RESCALED, title="Z-max")},
    summary="How well the latent that varies most tells which factor was left free.",
    blind_spot="Only the liveliest latent counts, so mild mixing goes unseen, and noise latents steal votes.",
    reference="Kim et al. 2019",
    fitted=True,
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC_BATCHES,
)
def z_max(
    ctx: Context,
    *,
    train_examples: Count = 600,
    test_examples: Count = 600,
    batch_size: BatchSize = 256,
    scale_samples: BatchSize = 5000,
    prune_sd: NonNegative = 0.0,
    rescale: bool = False,
    held_bins: Bins = 3,
    held_out: bool = True,
    clip_strays: bool = True,
) -> Result:
    """As `factor_vae`, but each batch holds every factor except one, and votes for the latent with the
    largest relative variance.

    On stored rows a batch must agree on all the other factors. Few rows do, so a continuous factor is
    cut into only `held_bins` bins, whatever the protocol.
    """
    ctx = without_strays(ctx) if clip_strays else ctx
    draws = holding_others(ctx, held_bins, held_out)
    ballot = Ballot(
        ctx, "z_max", np.max, batch_size=batch_size, scale_samples=scale_samples, prune_sd=prune_sd
    )
    return ballot.result(draws, train_examples, test_examples, rescale, "z_max_votes")
