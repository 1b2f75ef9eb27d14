"""The beta-VAE score, also called z-diff."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.arrays import Array
from pipeline.core.options import Bins, Count
from pipeline.estimators.logistic import capped_solvers, class_probabilities, ordered_columns
from pipeline.estimators.strays import without_strays
from pipeline.metrics.intervention.batches import (
    CLASSIC_BATCHES,
    LEAST_RESCALED,
    Draw,
    accuracy_result,
    holding_one,
    share_of,
    summarise,
)

MOST_ITERATIONS = 1000  # the usual 100 can stop far from the optimum


@metric(
    scores={"beta_vae": Score(low=LEAST_RESCALED, title="BetaVAE")},
    summary="How well a linear classifier tells, from differences of latents, which factor two rows share.",
    blind_spot="It reaches 1 on mixed codes, and when one factor is not encoded at all. "
    "Latents keep their relative sizes, so a large one can drown the others.",
    reference="Higgins et al. 2017",
    fitted=True,
    invariant_to=("shift", "sign", "common_scale", "padding"),
    classic={"common_scale": False, **CLASSIC_BATCHES},
)
def beta_vae(
    ctx: Context,
    *,
    train_examples: Count = 600,
    test_examples: Count = 600,
    batch_size: Count = 256,
    rescale: bool = False,
    bins: Bins = 24,
    held_out: bool = True,
    common_scale: bool = True,
    clip_strays: bool = True,
) -> Result:
    """An example is the mean |z - z'| over `batch_size` pairs of rows that share one factor, which is its
    label. The score is the test accuracy of logistic regression on the examples, after one common scale
    has given the widest latent a mean of 1. A guess gets 1 / factors.
    """
    ctx = without_strays(ctx) if clip_strays else ctx
    draws, factors = holding_one(ctx, bins, held_out), len(ctx.factors.names)
    train_each, test_each = share_of(train_examples, ctx), share_of(test_examples, ctx)
    examples = [_examples(ctx, draw, train_each, batch_size, "train") for draw in draws["train"]]
    examples += [_examples(ctx, draw, test_each, batch_size, "test") for draw in draws["test"]]
    features = ordered_columns(np.concatenate(examples))
    if common_scale:
        features /= features[: factors * train_each].mean(axis=0).max() or 1
    return accuracy_result("beta_vae", _accuracies(features, factors, train_each), rescale)


def _accuracies(features: Array, factors: int, train_each: int) -> Array:
    """Return each factor's accuracy. Training examples come first, and each side is in the factors' order."""
    train, test = np.split(features, [factors * train_each])
    with capped_solvers():
        labels = np.arange(factors).repeat(train_each)
        guesses = class_probabilities(train, labels, test, max_iter=MOST_ITERATIONS).argmax(axis=1)
    return (guesses.reshape(factors, -1) == np.arange(factors)[:, None]).mean(axis=1)


def _examples(ctx: Context, draw: Draw, examples: int, batch_size: int, split: str) -> Array:
    rng = ctx.rng("metric", "beta_vae", split)

    def differences(count: int) -> Array:
        pairs = draw(count * batch_size, 2, rng)
        return np.abs(pairs[:, 0] - pairs[:, 1]).reshape(count, batch_size, -1).mean(axis=1)

    return summarise(ctx, differences, examples, 2 * batch_size)
