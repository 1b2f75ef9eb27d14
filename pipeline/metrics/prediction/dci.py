"""Disentanglement, completeness and informativeness."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Context, Note, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.options import Bins, Count
from pipeline.estimators.importance import concentration, concentration_noise, disentanglement
from pipeline.estimators.linear_probes import lasso_probe
from pipeline.estimators.predictors import (
    CLASSIC_PREDICTORS,
    CLASSIC_TREES,
    TUNED_TREES,
    Classes,
    boosting_probe,
    factor_means,
    forest_probes,
    probe_rows,
    tuned_forest_probe,
)
from pipeline.estimators.strays import without_stray_factors, without_strays
from pipeline.estimators.trees import UNLIMITED_DEPTH, Engine

Depth = Annotated[int, Field(ge=1, le=UNLIMITED_DEPTH)]

UNIFORM_VARIANCE = 1 / 12


@metric(
    scores={
        "dci_disentanglement": Score(
            title="DCI-D", meaning="Whether each latent serves one factor.", invariant_to=["padding"]
        ),
        "dci_completeness": Score(title="DCI-C", meaning="Whether each factor needs only one latent."),
        "dci_informativeness": Score(
            low=None,
            title="DCI-I",
            meaning="How well the latents together predict the factors.",
            invariant_to=["padding"],
        ),
    },
    summary="Does a predictor use each latent for one factor, and one latent for each factor?",
    blind_spot="D and C move with the predictor, and treat a weakly predicted factor like any other; "
    "I ignores mixing. Unused latents raise C, and the D of a noisy, mixed code.",
    reference="Eastwood & Williams 2018",
    fitted=True,
    invariant_to=("sign", "monotone"),
    read_when={
        "trees": {"predictor": ["forest"]},
        "depth": {"predictor": ["forest"]},
        "bins": {"predictor": ["boosting"]},
        "engine": {"predictor": ["forest", "boosting"]},
        "class_numbers": {"predictor": ["forest", "lasso"]},
    },
    classic={"trees": CLASSIC_TREES, "depth": "unlimited", **CLASSIC_PREDICTORS},
)
def dci(
    ctx: Context,
    *,
    predictor: Literal["forest", "boosting", "lasso"] = "forest",
    engine: Engine = "native",
    trees: Count = TUNED_TREES,
    depth: Depth | Literal["tuned", "unlimited"] = "tuned",
    bins: Bins = 24,
    recipe: Literal["eastwood", "carbonneau"] = "eastwood",
    balanced: bool = True,
    class_numbers: bool = True,
    clip_strays: bool = True,
) -> Result:
    """One predictor per factor gives R[i, j], the importance of latent i for factor j. With H the entropy of
    normalised entries, D is the importance-weighted mean over latents of 1 - H(R[i, :]) / ln(factors), and C
    the mean over factors of 1 - H(R[:, j]) / ln(latents). I is the mean held-out R², or a classifier's
    balanced accuracy.

    A `tuned` forest has the depth with the least cross-validated error on the training rows. A factor that
    it predicts no better than a constant has no importances, and counts 0 in D and C.

    The `carbonneau` recipe fits and scores on all rows, cross-validates the lasso, and replaces R² by
    max(0, 1 - 12 MSE) on factors scaled to [0, 1].
    """
    if clip_strays:
        ctx = without_strays(ctx) if predictor == "lasso" else without_stray_factors(ctx)
    held_out, classes = recipe == "eastwood", Classes(balanced, class_numbers)
    tuned = predictor == "forest" and depth == "tuned"
    if predictor == "boosting":
        probe = boosting_probe(ctx, engine, bins, len(probe_rows(ctx, held_out)[0]), balanced, held_out)
        model = "a boosted classifier"
    elif predictor == "lasso":
        probe, model = lasso_probe(ctx, classes, tuned=not held_out, held_out=held_out), "a lasso"
    elif tuned:
        probe = tuned_forest_probe(ctx, classes, engine, trees, held_out)
        model = f"a random forest of {trees} trees of cross-validated depth"
    else:
        limit = depth if isinstance(depth, int) else UNLIMITED_DEPTH
        (probe,) = forest_probes(ctx, classes, engine, trees, (limit,), held_out)
        model = f"a random forest of {trees} trees" + (f" of depth {depth}" if depth == limit else "")
    quality = probe.quality
    if not held_out and predictor != "boosting":
        quality = np.where(ctx.factors.unordered(class_numbers), quality, _against_uniform(ctx, quality))
    informative = factor_means(ctx, {"dci_informativeness": quality})
    structure = summarise(probe.importance, count_unpredicted=tuned)
    matrix = Table(probe.importance, ctx.code.names, ctx.factors.names, f"DCI importance ({predictor})")
    source = f"DCI comes from {model}, scored on {'held-out' if held_out else 'its training'} rows."
    return Result(
        scores={**structure.scores, **informative.scores},
        skipped={**structure.skipped, **informative.skipped},
        per_factor={**structure.per_factor, **informative.per_factor},
        noise_scales={
            "dci_disentanglement": concentration_noise(probe.importance, ctx.splitter.units),
            "dci_completeness": concentration_noise(probe.importance.T, ctx.splitter.units),
            "dci_informativeness": probe.standard_error,
        },
        artifacts={"importance_matrix": matrix},
        notes=[Note("dci_predictor", source)],
    )


def summarise(importance: Array, count_unpredicted: bool = False) -> Result:
    """Return D and C of a (latents, factors) matrix.

    A factor that no latent serves has completeness 0, and with `count_unpredicted` it counts 0 in D too.
    """
    served = importance.any(axis=0)
    if not served.any() and not count_unpredicted:
        reason = "the predictor used no latent, so there is no importance to share out"
        return Result(skipped=dict.fromkeys(["dci_disentanglement", "dci_completeness"], reason))
    scores, skipped, per_factor = {}, {}, {}
    if importance.shape[1] > 1:
        share = served.mean() if count_unpredicted else 1.0
        scores["dci_disentanglement"] = share and share * disentanglement(importance)
    else:
        skipped["dci_disentanglement"] = "needs at least 2 factors, and has 1"
    if len(importance) > 1:
        per_factor["dci_completeness"] = concentration(importance.T)
        scores["dci_completeness"] = per_factor["dci_completeness"].mean()
    else:
        skipped["dci_completeness"] = "needs at least 2 latents, and has 1"
    return Result(scores=scores, skipped=skipped, per_factor=per_factor)


def _against_uniform(ctx: Context, quality: Array) -> Array:
    """Return in-sample R² restated against the variance of a uniform factor."""
    values = ctx.factors.values
    error = (1 - quality) * (values / np.ptp(values, axis=0)).var(axis=0)
    return np.maximum(0, 1 - error / UNIFORM_VARIANCE)
