"""How far the latents are from independent."""

from functools import partial

import numpy as np

from pipeline.core import Context, Need, NotApplicable, Note, Result, Score, metric, shared
from pipeline.core.arrays import Array, blocks
from pipeline.core.options import Bins
from pipeline.estimators.binning import latent_codes
from pipeline.estimators.counting import mutual_information
from pipeline.estimators.information import CountingEstimator, between_latents
from pipeline.estimators.strays import without_strays

MOST_LATENTS_FOR_PAIRS = 256
MOST_LATENTS_FOR_COVARIANCE = 1024
SINGULAR = 1e-12  # an eigenvalue of the correlation matrix this far below the largest is rounding error

_Dependence = partial(Score, high=None, better="lower")


@metric(
    scores={
        "total_correlation": _Dependence(
            title="Total correlation",
            meaning="The latents' dependence in nats, taking them as Gaussian.",
            invariant_to=["scale", "padding"],
        ),
        "wasserstein_correlation": _Dependence(
            title="Wasserstein correlation",
            meaning="Distance from a Gaussian with independent latents.",
            invariant_to=["padding"],
        ),
        "latent_mutual_information": _Dependence(
            title="Latent MI",
            meaning="Mean mutual information between pairs of latents.",
            invariant_to=["scale"],
        ),
    },
    needs=(Need.LATENTS,),
    summary="How much the latents depend on each other. It needs no factors.",
    blind_spot="Noise and any rotation of white latents look ideal, and a perfect code of correlated factors "
    "looks bad.",
    reference="Locatello et al. 2019",
    assumes_independence=True,
    invariant_to=("shift", "sign"),
    classic={"estimator": "binned"},
    fails={"wide_noise": ["total_correlation", "wasserstein_correlation", "latent_mutual_information"]},
)
def unsupervised(ctx: Context, *, bins: Bins = 24, estimator: CountingEstimator = "adjusted") -> Result:
    """With C the latents' covariance and D its diagonal, the Gaussian total correlation is
    (ln det D - ln det C) / 2 and the Wasserstein correlation is 2 tr C - 2 tr sqrt(D C). Both are skipped
    above 1024 latents. The third score is the mean mutual information of pairs of binned latents, and is
    skipped above 256.

    A constant latent depends on nothing, so it adds 0 to each sum. The adjusted estimator clips stray values
    first, bins by rank, and removes the mutual information that chance gives.
    """
    if estimator == "adjusted":
        ctx = without_strays(ctx)
    varies = _varies(ctx)
    if not varies.any():
        raise NotApplicable("every latent is constant")
    formulas = {
        "total_correlation": lambda: _total_correlation(ctx),
        "wasserstein_correlation": lambda: _wasserstein(_covariance(ctx)),
        "latent_mutual_information": lambda: _pairwise_information(ctx, bins, estimator),
    }
    scores, skipped = {}, {}
    for score, formula in formulas.items():
        try:
            scores[score] = max(0.0, formula())  # rounding can take a 0 just below
        except NotApplicable as reason:
            skipped[score] = str(reason)
    notes = []
    if "total_correlation" in scores and not varies.all():
        message = "The total correlation leaves out constant latents, with which it would be undefined."
        notes.append(Note("constant_latents", message, scores=["total_correlation"]))
    return Result(scores, skipped=skipped, notes=notes)


@shared
def _varies(ctx: Context) -> Array:
    return np.ptp(ctx.stored_latents, axis=0) > 0


@shared
def _covariance(ctx: Context) -> Array:
    """Of the latents that vary."""
    latents, varies = ctx.stored_latents, _varies(ctx)
    if varies.sum() > MOST_LATENTS_FOR_COVARIANCE:
        raise NotApplicable(f"is cubic in width, so is skipped above {MOST_LATENTS_FOR_COVARIANCE} latents")
    mean = latents.mean(axis=0, dtype=np.float64)[varies]
    scatter = np.zeros((len(mean), len(mean)))
    for rows in blocks(*latents.shape):
        centred = latents[rows, varies] - mean
        scatter += centred.T @ centred
    if not (np.isfinite(scatter).all() and scatter.diagonal().all()):
        raise NotApplicable("a latent's variance is too large or too small for floating point")
    return scatter / (len(latents) - 1)


def _total_correlation(ctx: Context) -> float:
    if _varies(ctx).sum() >= len(ctx.stored_latents):
        raise NotApplicable("is infinite, because there are no more rows than latents")
    covariance = _covariance(ctx)
    spreads = np.sqrt(covariance.diagonal())
    eigenvalues = np.linalg.eigvalsh(covariance / np.outer(spreads, spreads))
    if eigenvalues[0] < SINGULAR * eigenvalues[-1]:
        raise NotApplicable("is infinite, because a latent is a linear function of the others")
    return -np.log(eigenvalues).sum() / 2


def _wasserstein(covariance: Array) -> float:
    unit = covariance.diagonal().max()  # fourth powers of the latents could overflow
    spreads = np.sqrt(covariance.diagonal() / unit)
    eigenvalues = np.linalg.eigvalsh(covariance / unit * np.outer(spreads, spreads))
    return 2 * (covariance.trace() - unit * np.sqrt(eigenvalues.clip(0)).sum())


def _pairwise_information(ctx: Context, bins: int, estimator: CountingEstimator) -> float:
    ctx.require(latents=2)
    width = ctx.code.shape[1]
    if width > MOST_LATENTS_FOR_PAIRS:
        raise NotApplicable(f"is quadratic in width, so is skipped above {MOST_LATENTS_FOR_PAIRS} latents")
    if estimator == "adjusted":
        return between_latents(ctx, bins)[~np.eye(width, dtype=bool)].mean()
    codes = latent_codes(ctx, bins)
    pairs = [mutual_information(codes[:, :latent], codes[:, latent, None]) for latent in range(1, width)]
    return np.concatenate(pairs).mean()
