"""Real and decoded observations as flat vectors, for the metrics that read factors off a decoder."""

import math

import numpy as np

from pipeline.core import Context, Need, NotApplicable
from pipeline.core.arrays import Array, blocks
from pipeline.estimators.held_out import thinned

MOST_TRAINING_ROWS = 4000  # observations may be images, which must fit in memory


def training_rows(ctx: Context) -> Array:
    return np.sort(thinned(ctx, ctx.split[0], MOST_TRAINING_ROWS))


def observed(ctx: Context, rows: Array) -> Array:
    """Return the encoder's inputs at these row numbers, which must be sorted."""
    inputs = ctx.data.inputs
    if inputs is None:
        raise NotApplicable("needs the observations that the encoder read, and there are none")
    parts = [
        inputs[part][wanted - part.start]
        for part in blocks(inputs.shape[0], math.prod(inputs.shape[1:]))
        if len(wanted := rows[(part.start <= rows) & (rows < part.stop)])
    ]
    return np.concatenate(parts, dtype=np.float64).reshape(len(rows), -1)


def decoded(ctx: Context, latents: Array) -> Array:
    if ctx.data.decode is None:
        raise NotApplicable(Need.DECODER.reason)
    flat = np.asarray(ctx.data.decode(latents), dtype=np.float64).reshape(len(latents), -1)
    if not np.isfinite(flat).all():
        raise NotApplicable("the decoder returned values that are not finite")
    return flat
