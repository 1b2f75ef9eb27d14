"""Counterfactual generativeness."""

import numpy as np

from pipeline.core import Context, Need, Result, Score, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins, Count
from pipeline.core.seeds import integer_seed
from pipeline.estimators.binning import factor_codes
from pipeline.estimators.classes import require_repeated_classes
from pipeline.estimators.held_out import thinned
from pipeline.estimators.observations import decoded, observed, training_rows
from pipeline.estimators.strays import without_strays
from pipeline.metrics.intervention.robustness import latent_sets

MOST_TEST_ROWS = 2000
TREES = 10
MOST_FEATURES_PER_SPLIT = 64  # every factor value, or a sample of an image's pixels


@metric(
    scores={"cg": Score(title="CG")},
    needs=(Need.LATENTS, Need.FACTORS, Need.DECODER),
    summary="Whether moving a factor's own latents, and only those, changes that factor once decoded.",
    blind_spot="It also rewards the reverse case, where only the other latents control the factor, and it "
    "inherits the errors of the decoder and of the classifier.",
    reference="Reddy, Godfrey & Balasubramanian 2022",
    fitted=True,
    invariant_to=(*AFFINE, "padding"),
    classic={"held_out": False, "clip_strays": False},
)
def cg(
    ctx: Context, *, set_size: Count = 1, bins: Bins = 24, held_out: bool = True, clip_strays: bool = True
) -> Result:
    """A random forest, trained on real observations, gives p(z): the probability of a held-out row's true
    class after decoding z. In z1 the factor's latents (as in `uc`) move to their observed value farthest
    from the row's own; in z2 all the others do. CG is the mean of | |p(z) - p(z1)| - |p(z) - p(z2)| |.
    The training rows choose each factor's latents.
    """
    from sklearn.ensemble import RandomForestClassifier

    ctx = without_strays(ctx) if clip_strays else ctx
    sets, classes = (
        latent_sets(ctx, set_size, bins, "training" if held_out else "all"),
        factor_codes(ctx, bins),
    )
    train, test = training_rows(ctx), thinned(ctx, ctx.split[1], MOST_TEST_ROWS)
    observations, latents = observed(ctx, train), ctx.latents[test]
    farthest = _farthest(latents, ctx.latents)
    forest = RandomForestClassifier(
        TREES,
        max_features=min(observations.shape[1], MOST_FEATURES_PER_SPLIT),
        random_state=integer_seed(ctx.rng("metric", "cg")),
    )
    terms = np.empty(sets.shape[1])
    for factor, members in enumerate(sets.T):
        require_repeated_classes(classes[train, factor], ctx.factors.names[factor])
        forest.fit(observations, classes[train, factor])
        truth = classes[test, factor, None] == forest.classes_
        intact, own_moved, others_moved = (
            (forest.predict_proba(decoded(ctx, np.where(moved, farthest, latents))) * truth).sum(axis=1)
            for moved in (False, members, ~members)
        )
        terms[factor] = np.abs(np.abs(intact - own_moved) - np.abs(intact - others_moved)).mean()
    return Result({"cg": terms.mean()}, per_factor={"cg": terms})


def _farthest(latents: Array, observed_latents: Array) -> Array:
    low, high = observed_latents.min(axis=0), observed_latents.max(axis=0)
    return np.where(latents - low > high - latents, low, high)
