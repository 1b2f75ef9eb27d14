"""How well the factors can be decoded, linearly and otherwise."""

from dataclasses import replace

from pipeline.core import Context, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.estimators.linear_probes import linear_probe
from pipeline.estimators.predictors import (
    CLASSIC_PREDICTORS,
    CLASSIC_TREES,
    TUNED_TREES,
    Classes,
    factor_means,
    forest_probes,
    tuned_forest_probe,
)
from pipeline.estimators.strays import without_stray_factors, without_strays
from pipeline.estimators.trees import Engine


@metric(
    scores={
        "probe_linear": Score(
            low=None,
            title="Linear probe",
            meaning="How well a linear map reads the factors from the latents.",
        ),
        "probe_forest": Score(
            low=None,
            title="Forest probe",
            meaning="How well a random forest reads the factors from the latents.",
            invariant_to=["monotone"],
        ),
    },
    summary="Can the factors be read from all the latents, by a linear map or by a random forest?",
    blind_spot="Decodable is not disentangled: a rotation of a perfect code scores as well as the code.",
    reference="Zimmermann et al. 2021",
    fitted=True,
    invariant_to=(*AFFINE, "padding"),
    classic={"tuned": False, **CLASSIC_PREDICTORS},
)
def probe(
    ctx: Context,
    *,
    engine: Engine = "native",
    tuned: bool = True,
    balanced: bool = True,
    class_numbers: bool = True,
    clip_strays: bool = True,
) -> Result:
    """The mean over factors of held-out R², or of balanced accuracy for a factor of classes.

    The linear probe is ridge or logistic regression on standardised latents, with its penalty chosen within
    the training rows. The forest is DCI's. Unless they are `tuned`, they are least squares, logistic
    regression with C = 1, and 60 trees of unlimited depth.
    """
    classes = Classes(balanced, class_numbers)
    for_linear, for_trees = (without_strays(ctx), without_stray_factors(ctx)) if clip_strays else (ctx, ctx)
    if tuned:
        forest = tuned_forest_probe(for_trees, classes, engine, TUNED_TREES)
    else:
        (forest,) = forest_probes(for_trees, classes, engine, CLASSIC_TREES)
    probes = {"probe_linear": linear_probe(for_linear, classes, tuned), "probe_forest": forest}
    return replace(
        factor_means(ctx, {name: fitted.quality for name, fitted in probes.items()}),
        noise_scales={name: fitted.standard_error for name, fitted in probes.items()},
    )
