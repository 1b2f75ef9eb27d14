"""How still each latent stays while one factor is fixed: the matrix behind IRS, UC and CG."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.core import Context, Kind, NotApplicable, shared
from pipeline.core.arrays import Array, blocks
from pipeline.core.splits import Split
from pipeline.estimators.binning import equal_width, factor_codes
from pipeline.estimators.counting import groups

Rows = Literal["all", "training", "held_out"]

QUANTILE = 0.99


@dataclass(frozen=True, eq=False)
class Robustness:
    latents: Array  # the indices of those that are not constant
    reach: Array  # each one's largest distance from its mean
    matrix: Array  # (those latents, factors): 1 - deviation within a factor's classes / reach


@shared
def robustness(
    ctx: Context, bins: int, quantile: float = QUANTILE, bin_discrete: bool = False, rows: Rows = "all"
) -> Robustness:
    """Measure these rows' distances from the means of their classes. Held-out rows use the training means."""
    varying = np.flatnonzero(np.ptp(ctx.stored_latents, axis=0) > 0)
    if not len(varying):
        raise NotApplicable("every latent is constant")
    by_factor = [_classes(ctx, factor, bins, bin_discrete, rows) for factor in range(len(ctx.factors.names))]
    reach, deviation = np.empty(len(varying)), np.empty((len(varying), len(by_factor)))
    for part in blocks(len(varying), len(ctx.stored_latents)):
        latents = np.ascontiguousarray(ctx.stored_latents[:, varying[part]].T, dtype=np.float64)
        reach[part] = _distances(latents, latents).max(axis=1)
        for factor, classes in enumerate(by_factor):
            distances = (_distances(latents[:, measured], latents[:, known]) for known, measured in classes)
            deviation[part, factor] = np.mean(
                [np.quantile(each, quantile, axis=1) for each in distances], axis=0
            )
    return Robustness(varying, reach, 1 - deviation / reach[:, None])


def latent_sets(ctx: Context, size: int, bins: int, rows: Rows = "all") -> Array:
    """Return (latents, factors) flags: for each factor, the `size` latents that it holds most still."""
    stillness = robustness(ctx, bins, rows=rows)
    if len(stillness.latents) < size:
        raise NotApplicable(f"needs at least {size} latents that vary, and has {len(stillness.latents)}")
    order = np.lexsort(stillness.matrix.T)  # ties are settled by the entries, not by where a latent stands
    best = order[np.argsort(-stillness.matrix[order], axis=0, kind="stable")[:size]]
    flags = np.zeros((ctx.code.shape[1], len(ctx.factors.names)), dtype=bool)
    np.put_along_axis(flags, stillness.latents[best], True, axis=0)
    return flags


def _classes(ctx: Context, factor: int, bins: int, bin_discrete: bool, rows: Rows) -> list[Split]:
    """Return, for each value or bin of the factor, the rows that give its mean and those to measure."""
    codes, name = factor_codes(ctx, bins)[:, factor], ctx.factors.names[factor]
    if bin_discrete and ctx.factors.kinds[factor] is Kind.DISCRETE:
        codes = equal_width(ctx.factors.values[:, factor], bins)
    classes = groups(codes)
    if 2 * sum(len(members) == 1 for members in classes) > len(codes):
        raise NotApplicable(
            f"most rows are alone in their value or bin of '{name}', and a single row cannot deviate"
        )
    if rows == "all":
        return [(members, members) for members in classes]
    training = np.isin(np.arange(len(codes)), ctx.split[0])
    measured = training if rows == "training" else ~training
    sides = [(members[training[members]], members[measured[members]]) for members in classes]
    if not (sides := [side for side in sides if all(map(len, side))]):
        raise NotApplicable(f"no value or bin of '{name}' has both training and held-out rows")
    return sides


def _distances(latents: Array, known: Array) -> Array:
    return np.abs(latents - known.mean(axis=1, keepdims=True))
