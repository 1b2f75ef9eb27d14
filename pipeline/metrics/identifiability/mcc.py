"""The mean correlation coefficient, strong and weak."""

import numpy as np

from pipeline.core import Context, Kind, NotApplicable, Note, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.metric import AFFINE
from pipeline.estimators.correlation import canonical_variates, correlations, subset_correlations
from pipeline.estimators.held_out import tested_factors, varies_in
from pipeline.estimators.matching import best_matching, matched_correlations
from pipeline.estimators.strays import without_strays

MOST_LATENTS_FOR_WEAK = 1024


@metric(
    scores={
        "mcc_pearson": Score(
            low=-1.0, title="MCC", meaning="Mean correlation of factors and latents, matched one to one."
        ),
        "mcc_one_factor": Score(
            better=None,
            title="One-factor MCC",
            meaning="The MCC of mere copies of one factor: 1 / factors, or more if factors are dependent.",
            invariant_to=["monotone", "linear"],
        ),
        "mcc_spearman": Score(
            low=-1.0,
            title="MCC (Spearman)",
            meaning="Mean rank correlation of matched pairs, so monotone maps are allowed.",
            invariant_to=["monotone"],
        ),
        "mcc_weak": Score(
            low=-1.0,
            title="Weak MCC",
            meaning="Mean correlation after the best linear map.",
            invariant_to=["linear"],
        ),
    },
    summary="The mean absolute correlation of factors and latents matched one to one. "
    f"The weak form allows any linear map, and is skipped above {MOST_LATENTS_FOR_WEAK} latents.",
    blind_spot="Leakage outside the matching goes unseen, so mixed codes score high.",
    reference="Hyvarinen & Morioka 2016; Khemakhem et al. 2020",
    invariant_to=(*AFFINE, "padding"),
    read_when={"cross_fitted": {"held_out": [False]}},
    classic={"cross_fitted": False, "count_unmatched": False, "clip_strays": False},
)
def mcc(
    ctx: Context,
    *,
    cross_fitted: bool = True,
    held_out: bool = False,
    count_unmatched: bool = True,
    clip_strays: bool = True,
) -> Result:
    """The matching with the largest sum, and its signs, are chosen on four folds and scored on the fifth, in
    turn. So noise averages 0, and a score can be negative. A factor without a latent counts 0. The weak form
    is the held-out Pearson MCC of canonical variates. A categorical factor of three or more classes is left
    out; whole numbers are taken as ordered.

    Without `cross_fitted`, all rows both choose and score. `held_out` matches on the training rows of one
    split and takes absolute correlations on the rest, as Khemakhem et al. do.
    """
    ordered, names = _ordered_factors(ctx), np.array(ctx.factors.names)
    cross_fitted, linear = cross_fitted and not held_out, without_strays(ctx) if clip_strays else ctx
    on_one_split = held_out or (cross_fitted and ctx.data.test_rows is not None)
    tested = tested_factors(ctx, varies_in(ctx, ctx.split[1]), ordered) if on_one_split else ordered
    scores, skipped, per_factor, artifacts = {}, {}, {}, {}
    for kind, source in (("pearson", linear), ("spearman", ctx)):
        factors, by_rank = source.factors.values[:, ordered], kind == "spearman"
        terms = np.full(len(names), np.nan)
        if cross_fitted:
            matrix, matched = _cross_fitted(source, factors, by_rank)
        else:
            matrix, matched = _plain(source, factors, by_rank, held_out)
        terms[ordered] = np.nan_to_num(matched) if count_unmatched else matched
        terms[~tested] = np.nan
        scores[f"mcc_{kind}"], per_factor[f"mcc_{kind}"] = float(np.nanmean(terms)), terms
        title = f"Absolute {kind.title()} correlation"
        artifacts[f"{kind}_matrix"] = Table(matrix, ctx.code.names, names[ordered].tolist(), title)
    factors = linear.factors.values[:, tested]
    scores["mcc_one_factor"] = np.abs(correlations(factors, factors)).mean(axis=1).max()
    try:
        scores["mcc_weak"] = _weak(linear, ordered, cross_fitted, count_unmatched)
    except NotApplicable as reason:
        skipped["mcc_weak"] = str(reason)
    notes = []
    if unordered := ", ".join(f"'{name}'" for name in names[~ordered]):
        notes.append(Note("unordered_factor", f"MCC leaves out {unordered}, whose classes have no order."))
    if ctx.code.shape[1] < ordered.sum() and not count_unmatched:
        notes.append(Note("unmatched_factor", "MCC leaves out the factors that have no latent to match."))
    noise_scales = dict.fromkeys(scores, ctx.splitter.units**-0.5) if cross_fitted else {}
    return Result(
        scores,
        skipped=skipped,
        per_factor=per_factor,
        artifacts=artifacts,
        notes=notes,
        noise_scales=noise_scales,
    )


def _ordered_factors(ctx: Context) -> Array:
    """Return a flag for each factor whose correlations do not depend on how its classes are named."""
    described = zip(ctx.factors.values.T, ctx.factors.kinds, strict=True)
    ordered = [kind is not Kind.CATEGORICAL or len(np.unique(values)) == 2 for values, kind in described]
    if not any(ordered):
        raise NotApplicable("needs a factor whose values have an order, and all are categorical")
    return np.array(ordered)


def _cross_fitted(ctx: Context, factors: Array, by_rank: bool) -> tuple[Array, Array]:
    """Return the absolute correlations on all rows, and each factor's term; NaN if it is unmatched."""
    subsets = [np.arange(len(factors)), *(train for train, _ in ctx.folds)]
    matrices = subset_correlations(ctx.code.values, factors, subsets, by_rank=by_rank, threads=ctx.threads)
    return np.abs(matrices[0]), matched_correlations(ctx.code, factors, ctx.folds, matrices[1:], by_rank)


def _plain(ctx: Context, factors: Array, by_rank: bool, held_out: bool) -> tuple[Array, Array]:
    """Like `_cross_fitted`, with one matching and no signs."""

    def absolute(rows: Array | slice) -> Array:
        return np.abs(correlations(ctx.code.values, factors, by_rank=by_rank, rows=rows, threads=ctx.threads))

    matrix, terms = absolute(ctx.split[1] if held_out else slice(None)), np.full(factors.shape[1], np.nan)
    latents, matched = best_matching(absolute(ctx.split[0]) if held_out else matrix)
    terms[matched] = matrix[latents, matched]
    return matrix, terms


def _weak(ctx: Context, ordered: Array, cross_fitted: bool, count_unmatched: bool) -> float:
    if (width := ctx.code.shape[1]) > MOST_LATENTS_FOR_WEAK:
        raise NotApplicable(f"is quadratic in width, so is skipped above {MOST_LATENTS_FOR_WEAK} latents")
    splits = ctx.folds if cross_fitted else [ctx.split]
    if min(len(train) for train, _ in splits) <= width + ordered.sum():
        raise NotApplicable("needs more training rows than there are latents and factors together")
    varies = varies_in(ctx, np.concatenate([test for _, test in splits]))
    latents, factors = ctx.stored_latents, ctx.factors.values[:, tested_factors(ctx, varies, ordered)]
    if count_unmatched and width < factors.shape[1]:
        latents = np.pad(latents, [(0, 0), (0, factors.shape[1] - width)])
    variates = [canonical_variates(latents, factors, train, test) for train, test in splits]
    of_latents, of_factors = (_stacked(side) for side in zip(*variates, strict=True))
    if not of_factors.size:
        raise NotApplicable("every factor is constant on the training rows")
    if not of_latents.size:
        return 0.0
    if len(splits) > 1:  # a pair's sign is arbitrary in each fold, so the folds must keep their own centres
        total = (_unit_length(of_latents).T @ _unit_length(of_factors)).trace()
    else:
        matrix = correlations(of_latents, of_factors)
        total = matrix.trace() if cross_fitted else np.abs(matrix)[best_matching(np.abs(matrix))].sum()
    return total / of_factors.shape[1]  # constant or repeated latents span fewer directions, which count 0


def _unit_length(variates: Array) -> Array:
    return variates / np.linalg.norm(variates, axis=0).clip(np.finfo(float).tiny)


def _stacked(variates: tuple[Array, ...]) -> Array:
    """Return the folds' rows in one array, with 0 for a direction that a fold lacks."""
    width = max(fold.shape[1] for fold in variates)
    return np.vstack([np.pad(fold, [(0, 0), (0, width - fold.shape[1])]) for fold in variates])
