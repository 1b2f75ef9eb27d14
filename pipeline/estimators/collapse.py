"""Finds the latents that a model does not use, for the warning about them and for dropping them."""

from dataclasses import replace

import numpy as np

from pipeline.core import Factors, InputError, Latents, Note
from pipeline.core.arrays import Array, blocks
from pipeline.core.splits import sample_rows
from pipeline.estimators.binning import column_groups
from pipeline.estimators.scaling import COLLAPSED_KL, COLLAPSED_SPREAD, standardised

STRONG_CORRELATION = 0.9  # a latent that follows a factor this closely is small, not collapsed
NORMAL_QUARTILE_RANGE = 1.349  # in standard deviations
LEAST_BUSY_SHARE = 1 / 8  # a latent that is 0 in the other rows has both quartiles at 0
MOST_NAMES = 10


def collapsed(code: Latents, factors: Factors | None) -> Array:
    """Marks the collapsed latents.

    With log-variances, those are the ones whose mean KL is at most 0.01. Without, they are the constant
    ones, and those whose standard deviation is at most 1/20 of the widest latent's, unless they are 0 in
    most rows (a rare feature) or follow a factor closely (a small unit).
    """
    if code.kl is not None:
        return code.kl <= COLLAPSED_KL
    if not code.is_sparse:
        return _barely_varying(code.dense, factors)
    counts = np.diff(code.values.indptr)
    marks, busy = counts == 0, np.flatnonzero(counts >= LEAST_BUSY_SHARE * code.shape[0])
    if len(busy):
        marks[busy] = _barely_varying(code.values[:, busy].toarray(), factors)
    return marks


def without_collapsed(code: Latents, factors: Factors | None) -> tuple[Latents, Note]:
    """Return the latents that are not collapsed, and a sentence that names the others and the rule.

    Raises:
        InputError: if every latent is collapsed, or the log-variances cannot be used.
    """
    code.check_logvar()
    marks = collapsed(code, factors)
    if code.kl is not None:
        rule = f"mean KL at most {COLLAPSED_KL}"
    else:
        rule = f"standard deviation at most {COLLAPSED_SPREAD:.0%} of the largest"
    if marks.all():
        raise InputError(f"Every latent is collapsed ({rule}), so drop_collapsed would leave none.")
    dropped = np.flatnonzero(marks)
    names = ", ".join(code.names[latent] for latent in dropped[:MOST_NAMES]) or "none"
    more = f" and {len(dropped) - MOST_NAMES:,} more" if len(dropped) > MOST_NAMES else ""
    if len(dropped):
        code = replace(code.select(np.flatnonzero(~marks)), given_names=code.given_names or code.names)
    return code, Note("collapsed_dropped", f"Collapsed latents dropped ({rule}): {names}{more}.")


def _barely_varying(latents: Array, factors: Factors | None) -> Array:
    """Flag the latents that barely vary. A sample of rows clears most, and all rows judge the rest."""
    count = len(latents)
    samples = (group[sample_rows(count)] for group in column_groups(latents))
    deviation, bulk = np.concatenate([*map(_spreads, samples)], axis=1)
    # The widest is judged by its bulk, or one outlier would make all the other latents look small.
    limit = COLLAPSED_SPREAD * np.minimum(deviation, bulk).max()
    marks, suspects = np.zeros(latents.shape[1], bool), np.flatnonzero(deviation <= limit)
    for part in blocks(len(suspects), count):
        lines = latents.T[suspects[part]]
        standard, spread = standardised(lines)
        small = (spread <= limit) & (2 * np.count_nonzero(lines, axis=1) >= count)
        if factors and small.any():
            correlations = standard @ standardised(factors.values.T)[0].T / count
            small &= np.abs(correlations).max(axis=1) < STRONG_CORRELATION
        marks[suspects[part]] = small | (spread == 0)
    return marks


def _spreads(columns: Array) -> Array:
    """Return each column's standard deviation, then the same as its quartiles would have it."""
    standard, deviation = standardised(np.ascontiguousarray(columns.T))
    standard.sort()
    quartile_range = standard[:, -1 - len(columns) // 4] - standard[:, len(columns) // 4]
    return np.array([deviation, deviation * quartile_range / NORMAL_QUARTILE_RANGE])
