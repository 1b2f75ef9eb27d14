"""The mutual information gap, forgiving what the runner-up knows only through a correlated factor."""

import numpy as np

from pipeline.core import Context, Kind, NotApplicable, Result, Score, metric, shared
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.core.options import Bins
from pipeline.estimators import adjusted
from pipeline.estimators.binning import equal_width, factor_codes
from pipeline.estimators.counting import ROUNDING, conditional_information, groups
from pipeline.estimators.information import CountingEstimator, Information, between_factors, information
from pipeline.metrics.information.gaps import CLASSIC, factor_result, in_unit_range, share_gaps, top_two

SLICES = 6
SLICE_BINS = 12
SMALL_SLICE = 50  # rows


@metric(
    scores={"dmig": Score(low=None, title="DMIG (conditional)")},
    summary="MIG with the runner-up's information conditioned on its own factor. "
    "The DMIG of Watcharasupat and Lerch is dmig_published.",
    blind_spot="It corrects for one correlated factor only. Like MIG, it does not penalise one latent that "
    "holds several factors.",
    reference="This package; after Chen et al. 2018",
    invariant_to=(*AFFINE, "padding"),
    classic=CLASSIC,
)
def dmig(ctx: Context, *, bins: Bins = 24, estimator: CountingEstimator = "adjusted") -> Result:
    """Mean over factors of (I(best; factor) - I(runner-up; factor | owner)) / H(factor).

    A latent's owner is the factor that it shares most information with. If the scored factor owns only the
    runner-up, the two latents swap; if it owns both, the runner-up is a duplicate and keeps its plain MI.
    The adjusted estimator does either only for an owner that depends on the factor, and only to widen the
    gap, so on independent factors it equals `mig`. The binned one always conditions, on 6 slices of the owner
    with 12 x 12 bins in each, and leaves out slices of 50 rows or fewer.
    """
    ctx.require(latents=2)
    info = information(ctx, bins, estimator)
    if estimator == "binned":
        gaps = [_textbook_gap(ctx, info.matrix, factor, bins) for factor in range(len(info.entropies))]
        terms = gaps / info.entropies
        return factor_result(ctx, info, bins, "dmig", terms.mean(), terms)
    by_fold = [_fold_leaders(ctx, info, fold, bins) for fold in range(len(info.chosen))]
    top, runner_up, leak = np.mean(by_fold, axis=0) / info.entropies
    terms = share_gaps(info, top, np.minimum(runner_up, leak))
    return factor_result(ctx, info, bins, "dmig", in_unit_range(terms.mean()), terms)


def _leaders(matrix: Array, factor: int) -> list[tuple[int, int]]:
    """Return a factor's best latent and its runner-up, each with its owner."""
    contenders = np.flatnonzero(matrix[:, factor] >= np.partition(matrix[:, factor], -2)[-2])
    lines = matrix[contenders]
    most = lines.max(axis=1)
    owners = np.where(lines[:, factor] > most - ROUNDING, factor, lines.argmax(axis=1))
    # Between equally informative latents, the one that says least about anything else ranks higher.
    return [(int(contenders[one]), int(owners[one])) for one in np.lexsort((most, -lines[:, factor]))[:2]]


def _fold_leaders(ctx: Context, info: Information, fold: int, bins: int) -> Array:
    """Return, for each factor, the best latent's information, the runner-up's, and the latter's leak."""
    chosen, scored = info.chosen[fold], info.scored[fold]
    dependent = between_factors(ctx, bins, "adjusted").significant & ~np.eye(chosen.shape[1], dtype=bool)
    leaders = top_two(chosen, scored, axis=0)[[0, 1, 1]]
    for factor in np.flatnonzero(dependent.any(axis=0)).tolist():
        first, second = _leaders(chosen, factor)
        (best, _), (runner_up, owner) = (second, first) if second[1] == factor else (first, second)
        if not dependent[owner, factor]:
            continue
        by_rank = info.by_rank is not None and bool(info.by_rank[fold, runner_up])
        leak = _adjusted_leak(ctx, runner_up, by_rank, factor, owner, bins)
        plain_gap = chosen[runner_up, factor] - chosen[best, factor]  # if they were swapped
        if best == first[0] or chosen[best, factor] - leak.chosen[fold].item() > plain_gap:
            leaders[:, factor] = scored[best, factor], scored[runner_up, factor], leak.scored[fold].item()
    return leaders


@shared
def _adjusted_leak(
    ctx: Context, latent: int, by_rank: bool, factor: int, owner: int, bins: int
) -> adjusted.Estimates:
    """Return I(latent; factor | owner), for the latent's bins by rank or by width."""
    classes = adjusted.factor_classes(ctx, bins).codes
    codes = information(ctx, bins, "adjusted").latent_bins(latent, by_rank)
    return adjusted.conditional_information(ctx, codes, classes[:, factor], classes[:, owner])


def _textbook_gap(ctx: Context, matrix: Array, factor: int, bins: int) -> float:
    first, second = _leaders(matrix, factor)
    swap = second[1] == factor != first[1] and matrix[second[0]].any()
    (best, _), (runner_up, owner) = (second, first) if swap else (first, second)
    if owner == factor:
        return matrix[best, factor] - matrix[runner_up, factor]
    return matrix[best, factor] - _sliced_leak(ctx, runner_up, factor, owner, bins)


def _one_latent(ctx: Context, latent: int) -> Array:
    return ctx.code.select(np.array([latent])).dense[:, 0]


def _sliced_leak(ctx: Context, latent: int, factor: int, owner: int, bins: int) -> float:
    """I(latent; factor | owner), with bins that span each slice of the owner."""
    rows, sizes = _large_slices(ctx, owner, bins)

    def binned(values: Array) -> Array:
        parts = np.split(values[rows], np.cumsum(sizes[:-1]))
        return np.concatenate([equal_width(part, SLICE_BINS) for part in parts])

    classes = _few_classes(ctx, factor, SLICE_BINS, bins)
    target = binned(ctx.factors.values[:, factor]) if classes is None else classes[rows]
    slices = np.repeat(np.arange(len(sizes)), sizes)
    return conditional_information(binned(_one_latent(ctx, latent)), target, slices)


@shared
def _large_slices(ctx: Context, owner: int, bins: int) -> tuple[Array, list[int]]:
    """The rows of the owner's slices that are large enough, slice by slice, and the size of each."""
    values = ctx.factors.values[:, owner]
    classes = _few_classes(ctx, owner, SLICES, bins)
    slices = groups(equal_width(values, SLICES) if classes is None else classes)
    large = [rows for rows in slices if len(rows) > SMALL_SLICE]
    if 2 * sum(map(len, large)) < len(values):
        raise NotApplicable(
            f"most rows lie in slices of '{ctx.factors.names[owner]}' with {SMALL_SLICE} rows or fewer; "
            "use more rows, or the default estimator"
        )
    return np.concatenate(large), [len(rows) for rows in large]


def _few_classes(ctx: Context, factor: int, most: int, bins: int) -> Array | None:
    """The factor's classes, unless it is ordered and has too many values to be taken one by one."""
    kind = ctx.factors.kinds[factor]
    if kind is Kind.CONTINUOUS:
        return None
    classes = factor_codes(ctx, bins)[:, factor]
    return classes if kind is Kind.CATEGORICAL or classes.max() < most else None
