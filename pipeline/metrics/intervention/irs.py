"""The interventional robustness score."""

import numpy as np

from pipeline.core import Context, Result, Score, Table, metric
from pipeline.core.options import Bins, Share
from pipeline.estimators.strays import without_strays
from pipeline.metrics.intervention.robustness import QUANTILE, robustness


@metric(
    scores={"irs": Score(low=-1.0, title="IRS")},
    summary="How little each latent moves while its own factor is fixed and the others change.",
    blind_spot="It depends on the latents' scales and tails, so Gaussian noise scores well above 0. "
    "Missing factors and duplicated latents go unseen.",
    reference="Suter et al. 2019",
    assumes_independence=True,
    invariant_to=("shift", "sign", "common_scale", "padding"),
    classic={"held_out": False, "clip_strays": False},
)
def irs(
    ctx: Context,
    *,
    quantile: Share = QUANTILE,
    bins: Bins = 24,
    bin_discrete: bool = False,
    held_out: bool = True,
    clip_strays: bool = True,
) -> Result:
    """Sort the rows into classes by a factor's value or bin. E is the mean over classes of a quantile of the
    latent's distance from its class mean, and W is its largest distance from its overall mean. A latent's
    term is the largest 1 - E / W over factors, and IRS is the mean of the terms, weighted by W. Training rows
    give the class means and choose each latent's factor, and held-out rows give E.

    Constant latents are dropped. The score is skipped if most rows are alone in their class.
    """
    ctx = without_strays(ctx) if clip_strays else ctx
    trained = robustness(ctx, bins, quantile, bin_discrete, "training" if held_out else "all")
    tested = robustness(ctx, bins, quantile, bin_discrete, "held_out" if held_out else "all")
    terms = np.take_along_axis(tested.matrix, trained.matrix.argmax(axis=1)[:, None], axis=1)[:, 0]
    names = [ctx.code.names[latent] for latent in tested.latents]
    return Result(
        {"irs": np.average(terms, weights=tested.reach)},
        artifacts={"irs_matrix": Table(tested.matrix, names, ctx.factors.names, "Interventional robustness")},
    )
