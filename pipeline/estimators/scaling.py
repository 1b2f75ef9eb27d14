"""Spreads and common scales of columns, whatever their units, and which latents are in use."""

import numpy as np

from pipeline.core.arrays import Array, blocks

MOST_EXPONENT = 1000  # of a power of two whose inverse is a float too
COLLAPSED_KL = 0.01  # nats
COLLAPSED_SPREAD = 1 / 20  # of the widest latent's standard deviation


def power_of_two(low: Array, high: Array) -> Array:
    """Return a power of two near these extremes. It rescales exactly, and keeps squares in range."""
    return np.ldexp(1.0, np.frexp(np.maximum(-low, high))[1].clip(-MOST_EXPONENT, MOST_EXPONENT))


def standardised(values: Array) -> tuple[Array, Array]:
    """Return a vector, or each row, standardised (all 0 if constant), and its standard deviation."""
    low, high = values.min(axis=-1, keepdims=True), values.max(axis=-1, keepdims=True)
    power = power_of_two(low, high)
    centred = np.multiply(values, 1 / power, dtype=np.float64, order="C")
    centred -= centred.mean(axis=-1, keepdims=True)
    deviation = np.sqrt(np.vecdot(centred, centred)[..., None] / values.shape[-1]) * (high > low)
    centred *= 1 / np.where(deviation > 0, deviation, np.inf)
    return centred, (deviation * power)[..., 0]


def deviations(columns: Array) -> Array:
    """Return each column's standard deviation, which is exactly 0 if it is constant."""
    parts = blocks(columns.shape[1], len(columns))
    return np.concatenate([standardised(columns[:, part].T)[1] for part in parts])


def standard_frame(columns: Array) -> tuple[Array, Array]:
    """Return the origin and unit that standardise each column. A constant one becomes 0."""
    spread = deviations(columns)
    return np.where(spread > 0, columns.mean(axis=0), columns[0]), np.where(spread > 0, spread, 1.0)


def range_frame(columns: Array) -> tuple[Array, Array]:
    """Return the origin and unit that put each column in [0, 1]."""
    span = np.ptp(columns, axis=0)
    return columns.min(axis=0), np.where(span > 0, span, 1.0)


def in_use(latents: Array, kl: Array | None) -> Array:
    """Marks the latents that leave the prior or, if the model gives no KL, vary enough."""
    if kl is not None:
        return kl > COLLAPSED_KL
    spread = deviations(latents)
    return spread > COLLAPSED_SPREAD * spread.max()
