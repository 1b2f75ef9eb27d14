"""The beta-VAE score, also called z-diff."""

import numpy as np

from pipeline.core import Context, Result, Score, metric
from pipeline.core.arrays import Array
from pipeline.core.options import Bins, Count
from pipeline.estimators.logistic import capped_solvers, class_probabilities, ordered_columns
from pipeline.metrics.intervention.batches import Draw, accuracy_result, holding_one, share_of, summarise

MOST_ITERATIONS = 1000  # the features are unscaled, and the usual 100 can stop far from the optimum


@metric(
    scores={"beta_vae": Score(title="BetaVAE")},
    summary="How well a linear classifier tells, from differences of latents, which factor two rows share.",
    blind_spot="It reaches 1 on mixed codes, and when one factor is not encoded at all.",
    reference="Higgins et al. 2017",
    fitted=True,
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
) -> Result:
    """An example is the mean |z - z'| over `batch_size` pairs of rows that share one factor, and its label
    is that factor. The score is the held-out accuracy of a logistic regression on the unscaled examples.
    A guess gets 1/k for k factors; `rescale` moves that to 0.
    """
    draws, factors = holding_one(ctx, bins, held_out), len(ctx.factors.names)
    train_each, test_each = share_of(train_examples, ctx), share_of(test_examples, ctx)
    examples = [_examples(ctx, draw, train_each, batch_size, "train") for draw in draws["train"]]
    examples += [_examples(ctx, draw, test_each, batch_size, "test") for draw in draws["test"]]
    train, test = np.split(ordered_columns(np.concatenate(examples)), [factors * train_each])
    with capped_solvers():
        labels = np.arange(factors).repeat(train_each)
        guesses = class_probabilities(train, labels, test, max_iter=MOST_ITERATIONS).argmax(axis=1)
    correct = guesses.reshape(factors, test_each) == np.arange(factors)[:, None]
    return accuracy_result("beta_vae", correct.mean(axis=1), rescale)


def _examples(ctx: Context, draw: Draw, examples: int, batch_size: int, split: str) -> Array:
    rng = ctx.rng("metric", "beta_vae", split)

    def differences(count: int) -> Array:
        pairs = draw(count * batch_size, 2, rng)
        return np.abs(pairs[:, 0] - pairs[:, 1]).reshape(count, batch_size, -1).mean(axis=1)

    return summarise(ctx, differences, examples, 2 * batch_size)
