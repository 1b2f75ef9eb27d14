"""The mutual information gap of the posteriors, as its authors define it."""

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.core.threads import thread_map
from pipeline.estimators.adjusted import Estimates, factor_classes, group_shuffles
from pipeline.estimators.binning import factor_codes
from pipeline.estimators.counting import ROUNDING
from pipeline.estimators.entropies import Targets
from pipeline.estimators.information import CONSTANT, CountingEstimator, Information
from pipeline.estimators.posteriors import adjusted_posterior_information, posterior_information
from pipeline.metrics.information.gaps import CLASSIC, completed, in_unit_range, leading_shares, share_gaps


@metric(
    scores={"mig_posterior": Score(title="MIG (posterior)")},
    summary="MIG as its authors define it, from each row's posterior mean and log-variance.",
    blind_spot="Posteriors far narrower than the gaps between rows overlap no other, so they show no "
    "information. It shares the blind spots of MIG.",
    reference="Chen et al. 2018",
    fitted=True,
    assumes_independence=True,
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC,
)
def mig_posterior(ctx: Context, *, bins: Bins = 24, estimator: CountingEstimator = "adjusted") -> Result:
    """`mig` with I(latent; factor) = H(all rows) - Σ p(v) H(rows with value v), where H is the entropy of
    the equal mixture of those rows' Gaussians, integrated on a grid. It needs log-variances. Only
    continuous factors are binned.
    """
    ctx.code.check_logvar()
    if (logvar := ctx.code.logvar) is None:
        raise NotApplicable("needs each row's posterior log-variances, and there are none")
    ctx.require(latents=2)
    posteriors = list(zip(ctx.stored_latents.T, logvar.T, strict=True))
    info = (_adjusted if estimator == "adjusted" else _plain)(ctx, posteriors, bins)
    terms = share_gaps(info, *leading_shares(info))
    table = Table(info.matrix, ctx.code.names, ctx.factors.names, "Posterior mutual information (nats)")
    result = Result(
        {"mig_posterior": in_unit_range(terms.mean())},
        per_factor={"mig_posterior": terms},
        artifacts={"posterior_mi_matrix": table},
    )
    return completed(result, ctx, info, bins)


def _plain(ctx: Context, posteriors: list[tuple[Array, Array]], bins: int) -> Information:
    classes = factor_codes(ctx, bins)
    matrix = np.array(thread_map(lambda one: posterior_information(*one, classes), posteriors, ctx.threads))
    return Information.of_all_rows(matrix, classes, bins)


def _adjusted(ctx: Context, posteriors: list[tuple[Array, Array]], bins: int) -> Information:
    classes, rng = factor_classes(ctx, bins), ctx.rng("metric", "mig_posterior")
    targets = Targets(classes.codes, ctx.folds)
    shuffles = group_shuffles(ctx) or [ctx.splitter.shuffled(rng) for _ in range(2)]

    def estimates(posterior: tuple[Array, Array]) -> Estimates:
        return adjusted_posterior_information(*posterior, targets, shuffles)

    chosen, scored, _ = (
        np.concatenate(one, axis=-1).mT
        for one in zip(*thread_map(estimates, posteriors, ctx.threads), strict=True)
    )
    chosen[:, [not np.ptp(posterior, axis=1).any() for posterior in posteriors]] = CONSTANT
    # With test rows, the information is a share of the entropy of their classes.
    scored *= (targets.prior.whole / targets.prior.held_out.mean(axis=0).clip(ROUNDING)).T
    return Information(chosen, scored, classes.codes, scored.mean(axis=0) > 0, classes.bins)
