"""The mutual information gap taken over factors."""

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
    scores={"mig_sup": Score(title="MIG-sup")},
    summary="How far each latent's best-known factor leads its second.",
    blind_spot="Duplicated latents and missing factors go unseen. Each unused latent lowers the mean.",
    reference="Li et al. 2020",
    assumes_independence=True,
    invariant_to=AFFINE,
    classic=CLASSIC,
)
def mig_sup(
    ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted", normalise: Normalise = "factor"
) -> Result:
    """Mean over all latents of the largest minus the second largest I(latent; factor) / H(factor).

    With `normalise="latent"`, the divisor is H(latent). Unused latents stay in the mean either way.
    """
    ctx.require(factors=2)
    info = information(ctx, bins, estimator)
    terms = share_gaps(info, *leading_shares(info, normalise, axis=1))
    return factor_result(ctx, info, bins, "mig_sup", in_unit_range(terms.mean()))
