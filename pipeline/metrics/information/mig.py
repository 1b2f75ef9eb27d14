"""The mutual information gap."""

from pipeline.core import Context, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.information import Estimator, information
from pipeline.metrics.information.gaps import (
    CLASSIC,
    Normalise,
    factor_result,
    in_unit_range,
    leading_shares,
    share_gaps,
)


@metric(
    scores={"mig": Score(title="MIG")},
    summary="How far each factor's most informative latent leads the runner-up.",
    blind_spot="One latent that holds several factors is not penalised. Correlated factors, duplicated "
    "latents and angles coded as cos and sin are.",
    reference="Chen et al. 2018",
    assumes_independence=True,
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC,
)
def mig(
    ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted", normalise: Normalise = "factor"
) -> Result:
    """Mean over factors of (largest - second largest I(latent; factor)) / H(factor).

    With `normalise="latent"`, each MI is divided by H(latent) instead, before the gap is taken.
    """
    ctx.require(latents=2)
    info = information(ctx, bins, estimator)
    terms = share_gaps(info, *leading_shares(info, normalise))
    return factor_result(ctx, info, bins, "mig", in_unit_range(terms.mean()), terms)
