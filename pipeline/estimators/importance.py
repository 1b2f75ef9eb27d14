"""How concentrated a (latents, factors) matrix of non-negative importances is."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.estimators.counting import share_entropy


def concentration(rows: Array) -> Array:
    """Return 1 minus the entropy of each row's shares over the largest possible; 0 for a row of zeros."""
    totals = rows.sum(axis=1)
    shares = rows / np.where(totals > 0, totals, 1.0)[:, None]
    return np.where(totals > 0, 1 - share_entropy(shares) / np.log(rows.shape[1]), 0.0).clip(0, 1)


def concentration_noise(rows: Array, sample_size: int) -> float:
    """Return a multiple of the standard error of the rows' mean concentration, by the delta method."""
    shares = rows / np.maximum(rows.sum(axis=1, keepdims=True), np.finfo(float).tiny)
    surprise, weights = -np.log(shares[shares > 0]), rows[shares > 0]
    return float(np.sqrt(np.cov(surprise, aweights=weights, ddof=0) / sample_size)) if len(weights) else 0.0


def disentanglement(importance: Array) -> float:
    """Return the latents' mean concentration, weighted by their total importance."""
    return float(np.average(concentration(importance), weights=importance.sum(axis=1)))
