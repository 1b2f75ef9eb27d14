"""Accuracy on the factors as a downstream task, and how few labels it takes."""

import numpy as np

from pipeline.core import Context, Note, Result, Score, Table, metric
from pipeline.core.options import Bins
from pipeline.estimators.held_out import tested_factors
from pipeline.estimators.predictors import boosting_probe
from pipeline.estimators.strays import without_stray_factors
from pipeline.estimators.trees import Engine

SIZES = (10, 100, 1000, 10_000)
FEW = 100


@metric(
    scores={
        "downstream_accuracy": Score(
            title="Accuracy", meaning="How well boosted trees classify the factors."
        ),
        "downstream_efficiency": Score(
            high=None,
            better=None,
            title="Efficiency",
            meaning="The share of the final accuracy reached with 100 labels.",
        ),
    },
    summary="How well do boosted trees classify the factors, and how much of that do 100 labels give?",
    blind_spot="A useless code is as bad with few labels as with many, so its efficiency is near 1.",
    reference="Locatello et al. 2019",
    fitted=True,
    invariant_to=("sign", "monotone", "padding"),
    classic={"balanced": False, "clip_strays": False},
)
def downstream(
    ctx: Context,
    *,
    engine: Engine = "native",
    bins: Bins = 24,
    balanced: bool = True,
    clip_strays: bool = True,
) -> Result:
    """Accuracy is the mean over factors of held-out balanced accuracy, from up to 10,000 training rows.
    Efficiency is the accuracy from 100 rows divided by that one.
    """
    ctx = without_stray_factors(ctx) if clip_strays else ctx
    most = min(len(ctx.split[0]), SIZES[-1])
    sizes = [*(size for size in SIZES if size < most), most]
    accuracies = {size: boosting_probe(ctx, engine, bins, size, balanced).quality for size in sizes}
    tested = tested_factors(ctx, ~np.isnan(accuracies[most]))
    means = {size: terms[tested].mean() for size, terms in accuracies.items()}
    scores, skipped = {"downstream_accuracy": means[most]}, {}
    if most <= FEW:
        skipped["downstream_efficiency"] = f"needs more than {FEW} training rows, and has {most}"
    elif not means[most]:
        skipped["downstream_efficiency"] = "the accuracy that it is divided by is 0"
    else:
        scores["downstream_efficiency"] = means[FEW] / means[most]
    curves = np.array(list(accuracies.values()))
    table = Table(
        curves, [*map(str, sizes)], ctx.factors.names, "Held-out accuracy", "training rows", figure="lines"
    )
    note = f"Downstream accuracy comes from {most:,} training rows, not the usual {SIZES[-1]:,}."
    return Result(
        scores=scores,
        skipped=skipped,
        per_factor={"downstream_accuracy": accuracies[most]},
        artifacts={"accuracy_by_training_size": table},
        notes=[Note("few_training_rows", note)] if most < SIZES[-1] else [],
    )
