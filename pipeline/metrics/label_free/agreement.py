"""Whether two trainings found the same representation: as a whole, and latent by latent."""

from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pipeline.core import Context, Latents, Need, NotApplicable, Result, Score, Table, metric
from pipeline.core.arrays import Array, blocks
from pipeline.estimators.peers import peer_notes, peers_of_same_rows
from pipeline.estimators.scaling import COLLAPSED_KL, power_of_two, standard_frame
from pipeline.estimators.strays import clipped, without_strays

MOST_WIDE_ROWS = 4096  # for CKA, whose cost then grows with their square
MOST_MATCHED_PAIRS = 2**28  # 16,384 latents with as many; their correlations take 2 GiB
ROUNDING = 1e-10


@metric(
    scores={
        "cka": Score(
            low=-1,
            title="CKA",
            invariant_to=("common_scale",),
            meaning="Whether the peers place the rows alike, up to a rotation.",
        ),
        "peer_mcc": Score(
            low=-1,
            title="Peer MCC",
            invariant_to=("scale",),
            meaning="Whether the peers have the same latents, up to order, sign and scale.",
        ),
    },
    needs=(Need.LATENTS, Need.ENSEMBLE),
    summary="Whether other models of the same rows found the same representation. It needs no factors.",
    blind_spot="Models can agree and all be wrong. CKA follows the directions of most variance.",
    reference="Kornblith et al. 2019; Khemakhem et al. 2020",
    fitted=True,
    invariant_to=("shift", "sign", "padding"),
)
def agreement(ctx: Context, *, models: Annotated[int, Field(ge=2)] = 5) -> Result:
    """`cka` is linear centred kernel alignment with the unbiased HSIC, so that noise of any width gets 0.
    It leaves out stray rows, and reads at most 4,096 rows of a wide code.

    `peer_mcc` matches latents one to one, with their signs, by Pearson's correlation on the training rows.
    It is the mean held-out correlation, and a latent without a partner counts 0. Those that are constant, or
    whose KL is under 0.01, are left out.

    Each is a mean over the peers. An encoder is fitted `models` times; a file is compared with all its peers.
    """
    peers = peers_of_same_rows(ctx, models - 1)
    others = [ctx.derived(peer) for peer in peers.values()]
    columns, skipped = {}, {}
    for score, compare in (("cka", _cka), ("peer_mcc", _peer_mcc)):
        try:
            columns[score] = [compare(ctx, other) for other in others]
        except NotApplicable as reason:
            skipped[score] = str(reason)
    by_peer = Table(
        np.array(list(columns.values())).T, list(peers), list(columns), "Agreement", "peer", "score", None
    )
    return Result(
        {score: float(np.mean(values)) for score, values in columns.items()},
        skipped=skipped,
        artifacts={"agreement": by_peer} if columns else {},
        notes=peer_notes(ctx, peers.values()),
    )


def _cka(ctx: Context, other: Context) -> float:
    rows = np.arange(ctx.code.shape[0])
    if ctx.code.is_wide or other.code.is_wide:
        rows = np.sort(ctx.rng("agreement").permutation(rows)[:MOST_WIDE_ROWS])
    rows = rows[_is_ordinary(ctx.code, rows) & _is_ordinary(other.code, rows)]
    (splitter := ctx.splitter.within(rows)).require(4, "to remove its bias")
    # The estimator is unbiased only on independent rows, so it sees one row of each group at a time.
    samples = (rows.searchsorted(sample) for sample in splitter.representatives(ctx.rng("agreement")))
    ours, theirs = _centred(ctx.code, rows), _centred(other.code, rows)
    pairs = ((ours[sample], theirs[sample]) for sample in samples)
    shared, *scales = np.sum([(_hsic(a, b), _hsic(a, a), _hsic(b, b)) for a, b in pairs], axis=0)
    if min(scales) <= ROUNDING:
        raise NotApplicable("needs latents that vary, in this model and in each peer")
    return float(np.clip(shared / np.sqrt(scales[0] * scales[1]), -1, 1))


def _centred(code: Latents, rows: Array) -> Any:
    """Return these rows in a common unit. Sparse ones stay uncentred: the unbiased HSIC ignores a shift."""
    values = code.values[rows].astype(np.float64)
    if not code.is_sparse:
        values -= standard_frame(values)[0]
    return values / power_of_two(values.min(), values.max())


def _is_ordinary(code: Latents, rows: Array) -> Array:
    """Flag the rows that are not stray. They are judged by their length, which no rotation changes."""
    values = _centred(code, rows)
    lengths = np.sqrt((values * values).sum(axis=1))[:, None]
    return (lengths <= 2 * clipped(lengths))[:, 0]


def _hsic(first: Any, second: Any) -> float:
    """Return Song et al.'s unbiased HSIC of two linear kernels, without its constant factor."""
    rows, width = first.shape
    if width * second.shape[1] <= rows * min(rows, MOST_WIDE_ROWS):
        crossed = first.T @ second
        products = (crossed * crossed).sum()
    else:  # the same sum, through blocks of the two kernel matrices
        products = sum(
            ((first[part] @ first.T) * (second[part] @ second.T)).sum() for part in blocks(rows, rows)
        )
    diagonals = [(values * values).sum(axis=1) for values in (first, second)]
    sums = [values @ values.sum(axis=0) - own for values, own in zip((first, second), diagonals, strict=True)]
    return float(
        products
        - diagonals[0] @ diagonals[1]
        + sums[0].sum() * sums[1].sum() / ((rows - 1) * (rows - 2))
        - 2 * sums[0] @ sums[1] / (rows - 2)
    )


def _peer_mcc(ctx: Context, other: Context) -> float:
    from scipy.optimize import linear_sum_assignment

    train, test = ctx.split
    first, second = _matchable(ctx, train), _matchable(other, train)
    if first.shape[1] * second.shape[1] > MOST_MATCHED_PAIRS:
        raise NotApplicable("matches up to 16,384 latents with as many, and these models have more")
    costs = _negative_strengths(first[train], second[train])
    ours, theirs = linear_sum_assignment(costs)
    unmatched = abs(first.shape[1] - second.shape[1])
    first, second = first[:, ours], second[:, theirs]
    signs = np.sign(_paired_correlations(first[train], second[train]))
    values = signs * _paired_correlations(first[test], second[test])
    if np.isnan(values).all():
        raise NotApplicable("needs latents that vary among the held-out rows")
    return float(np.clip(np.nanmean(np.pad(values, (0, unmatched))), -1, 1))


def _matchable(model: Context, train: Array) -> Any:
    """Return the latents that are in use and vary among the training rows, without their stray values."""
    model.code.check_logvar()
    code = without_strays(model).code
    used = _spreads(_shifted(code.values[train]))[1] > 0
    if code.kl is not None:
        used &= code.kl > COLLAPSED_KL
    if not used.any():
        raise NotApplicable("needs a latent in use, in this model and in each peer")
    return code.values[:, np.flatnonzero(used)]


def _shifted(values: Any) -> Any:
    """Return float64 columns, centred if they are dense, so that their moments lose no precision."""
    values = values.astype(np.float64)
    return values - standard_frame(values)[0] if isinstance(values, np.ndarray) else values


def _spreads(values: Any) -> tuple[Array, Array]:
    """Return each column's mean and standard deviation, which is 0 if it is constant."""
    means, squares = values.mean(axis=0), (values * values).mean(axis=0)
    variances = squares - means**2
    return means, np.sqrt(np.where(variances > ROUNDING * squares, variances, 0))


def _negative_strengths(first: Any, second: Any) -> Array:
    """Return -|correlation| for each pair of columns, as the one large array that the matching needs."""
    first, second = _shifted(first), _shifted(second)
    (means, spreads), (other_means, other_spreads) = _spreads(first), _spreads(second)
    costs = np.empty((len(means), len(other_means)))
    for part in blocks(*costs.shape):
        covariances = first[:, part].T @ second / first.shape[0] - np.outer(means[part], other_means)
        costs[part] = -np.abs(covariances) / np.outer(spreads[part], other_spreads)
    return costs


def _paired_correlations(first: Any, second: Any) -> Array:
    """Return the correlation of each column with its partner: 0 if one is constant, and NaN if both are."""
    first, second = _shifted(first), _shifted(second)
    (means, spreads), (other_means, other_spreads) = _spreads(first), _spreads(second)
    scales = spreads * other_spreads
    values = ((first * second).mean(axis=0) - means * other_means) / np.where(scales > 0, scales, np.inf)
    return np.where(spreads + other_spreads > 0, values, np.nan)
