"""Whether each latent informs on one factor alone."""

from pipeline.core import Context, NotApplicable, Result, Score, metric
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators.information import Estimator, information
from pipeline.metrics.information.gaps import CLASSIC, factor_result


@metric(
    scores={"modularity": Score(title="Modularity")},
    summary="How nearly each latent's information is about a single factor.",
    blind_spot="Squaring makes moderate mixing look clean, each unused latent lowers the mean, "
    "and duplicated latents and missing factors go unseen.",
    reference="Ridgeway & Mozer 2018",
    assumes_independence=True,
    invariant_to=AFFINE,
    classic=CLASSIC,
)
def modularity(ctx: Context, *, bins: Bins = 24, estimator: Estimator = "adjusted") -> Result:
    """Mean over latents of 1 - (sum of m² - t²) / (t² (factors - 1)).

    m runs over the latent's I(latent; factor), and t is the largest. A latent with t = 0 adds 0, as does
    one that the adjusted estimator cannot tell from noise.
    """
    ctx.require(factors=2)
    info = information(ctx, bins, estimator)
    matrix = info.beyond_chance
    squares = matrix[matrix.any(axis=1)] ** 2
    if not squares.size:
        raise NotApplicable("no latent shares more information with a factor than chance gives")
    shares = squares / squares.max(axis=1, keepdims=True)
    terms = 1 - (shares.sum(axis=1) - 1) / (matrix.shape[1] - 1)
    return factor_result(ctx, info, bins, "modularity", terms.sum() / ctx.code.shape[1])
