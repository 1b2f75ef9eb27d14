"""The explicitness and size that extend DCI."""

from dataclasses import replace

import numpy as np

from pipeline.core import Context, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.options import Count
from pipeline.estimators.predictors import CLASSIC_PREDICTORS, Classes, factor_means, forest_probes
from pipeline.estimators.strays import without_stray_factors
from pipeline.estimators.trees import Engine

DEPTHS = (1, 2, 3, 4, 8, 10, 12, 14, 16, 18, 20, 32)


@metric(
    scores={
        "dci_explicitness": Score(
            low=None,
            better=None,
            title="DCI-E",
            meaning="How little a deeper forest adds; noise also scores 1.",
            invariant_to=["padding"],
        ),
        "dci_size": Score(high=None, better=None, title="DCI-S", meaning="Factors per latent."),
    },
    summary="How shallow can the forest that reads a factor be, and how few latents are there per factor?",
    blind_spot="A flat loss curve scores 1, so pure noise is explicit. Read it beside DCI's informativeness.",
    reference="Eastwood et al. 2023",
    fitted=True,
    invariant_to=("sign", "monotone"),
    classic=CLASSIC_PREDICTORS,
)
def dci_es(
    ctx: Context,
    *,
    engine: Engine = "native",
    trees: Count = 100,
    balanced: bool = True,
    class_numbers: bool = True,
    clip_strays: bool = True,
) -> Result:
    """Explicitness is the mean over factors of 1 - 2 A / (31 b), and size is factors / latents. Over forest
    depths 1 to 32, A is the area between the lowest held-out loss so far and the lowest of all.
    The loss is 1 - R² with b = 1, or for a factor of classes 1 - balanced accuracy with b = 1 - 1 / classes.
    """
    ctx = without_stray_factors(ctx) if clip_strays else ctx
    probes = forest_probes(ctx, Classes(balanced, class_numbers), engine, trees, DEPTHS)
    losses = 1 - np.array([probe.quality for probe in probes])
    baselines = [
        1 - 1 / len(np.unique(column)) if classified else 1.0
        for column, classified in zip(ctx.factors.values.T, ctx.factors.unordered(class_numbers), strict=True)
    ]
    result = factor_means(
        ctx, {"dci_explicitness": explicitness(np.array(DEPTHS), losses, np.array(baselines))}
    )
    curves = Table(
        losses, [*map(str, DEPTHS)], ctx.factors.names, "Held-out loss", "depth limit", figure="lines"
    )
    size = len(ctx.factors.names) / ctx.code.shape[1]
    return replace(result, scores={**result.scores, "dci_size": size}, artifacts={"loss_by_depth": curves})


def explicitness(capacities: Array, losses: Array, baselines: Array) -> Array:
    """Return each factor's explicitness, given the (capacities, factors) losses."""
    lowest = np.minimum.accumulate(losses)
    area = np.trapezoid(lowest - lowest[-1], capacities, axis=0)
    return 1 - 2 * area / (np.ptp(capacities) * baselines)
