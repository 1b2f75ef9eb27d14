"""What the gap metrics have in common."""

from dataclasses import replace
from typing import Literal

import numpy as np

from pipeline.core import Context, Note, Result, Table
from pipeline.core.arrays import Array, blocks
from pipeline.estimators.counting import ROUNDING
from pipeline.estimators.information import Information

Normalise = Literal["factor", "latent"]

CLASSIC = {"estimator": "binned"}
MOST_CELLS_PER_ROW = 2


def gap(values: Array, axis: int) -> Array:
    """Return the largest entry minus the second largest, along an axis of a matrix."""
    top, runner_up = top_two(values, values, axis)
    return top - runner_up


def top_two(chosen: Array, scored: Array, axis: int) -> Array:
    """Return the entries of `scored` at the largest and at the second largest of `chosen`, along an axis.

    Entries that tie in `chosen` give their mean, so that their order does not matter.
    """
    keys, values = (np.moveaxis(matrix, axis, -1) for matrix in (chosen, scored))
    two = np.empty((2, *keys.shape[:-1]))
    for part in blocks(len(keys), keys[0].size):
        first = _largest(keys[part])
        second = _largest(np.where(first, -np.inf, keys[part]))
        top, runner_up = (
            np.add.reduce(values[part], -1, np.float64, where=marks) / marks.sum(-1)
            for marks in (first, second)
        )
        two[:, part] = top, np.where(first.sum(-1) > 1, top, runner_up)
    return two


def _largest(keys: Array) -> Array:
    return keys >= keys.max(axis=-1, keepdims=True) - ROUNDING


def leading_shares(info: Information, normalise: Normalise = "factor", axis: int = 0) -> Array:
    """Return the best and the runner-up's information over the entropy, each as a mean over the folds.

    With axis 0 they are two latents for each factor, and with axis 1 two factors for each latent.
    """
    entropies = info.entropies[None, None] if normalise == "factor" else info.latent_entropies[:, :, None]
    divisors = np.where(entropies > 0, entropies, 1)
    if divisors.shape[1 + axis] == 1:  # one divisor for each pair spares two matrices
        leaders = top_two(info.chosen, info.scored, 1 + axis) / divisors.squeeze(1 + axis)
    else:
        folds = zip(info.chosen, info.scored, np.broadcast_to(divisors, info.chosen.shape), strict=True)
        leaders = np.stack([top_two(chosen / by, scored / by, axis) for chosen, scored, by in folds], axis=1)
    return leaders.mean(axis=1)


def share_gaps(info: Information, top: Array, runner_up: Array) -> Array:
    """Return the differences of shares of entropy, whose estimates can stray from [0, 1].

    The mean of either set may lie one standard error below 0, since raising it to 0 would turn noise into
    bias. It is raised to there if it lies lower, as on a full grid or for latents picked from much noise.
    """
    lowest = -np.mean(np.sqrt(info.cells_per_row / (2 * len(info.classes) * len(top))) / info.entropies)
    top, runner_up = (shares * lowest / min(shares.mean(), lowest) for shares in (top, runner_up))
    return np.minimum(top - runner_up, 1)


def in_unit_range(score: float) -> float:
    return min(max(score, 0.0), 1.0)


def factor_result(
    ctx: Context, info: Information, bins: int, score: str, value: float, terms: Array | None = None
) -> Result:
    """Return one score, with its term for each factor if it has any, and the matrix behind it."""
    per_factor = {} if terms is None else {score: terms}
    table = Table(info.matrix, ctx.code.names, ctx.factors.names, "Mutual information (nats)")
    result = Result({score: value}, per_factor=per_factor, artifacts={"mi_matrix": table})
    return completed(result, ctx, info, bins)


def completed(result: Result, ctx: Context, info: Information, bins: int) -> Result:
    """Return the result with the adjusted estimator's noise scales, and a note if it used fewer bins."""
    if not info.is_held_out:
        return result
    notes = list(result.notes)
    if info.bins < bins:
        message = (
            "There are too few rows or groups to fill the bins, so information was counted in fewer. "
            "Compare these scores only between samples of one size."
        )
        notes.append(Note("fewer_bins", message))
    # Thin cells add to the variance, up to a limit, since each row can be alone in only one.
    scale = np.sqrt((1 + min(info.cells_per_row.mean(), MOST_CELLS_PER_ROW)) / ctx.splitter.units)
    return replace(result, notes=notes, noise_scales=dict.fromkeys(result.scores, float(scale)))
