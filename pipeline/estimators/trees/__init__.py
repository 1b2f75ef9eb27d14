"""Random forests and boosted trees, from our compiled kernels or from scikit-learn.

Both engines predict the query rows while they fit, so no tree is kept. They are imported on first use.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.threads import thread_map

Engine = Literal["native", "sklearn"]

UNLIMITED_DEPTH = 2**31 - 1
STAGES, STAGE_DEPTH, LEARNING_RATE = 100, 3, 0.1
FAR_OFFSET = 1024  # in spans; it would cost float32 ten of its 24 bits
SPAN = 2.0**20  # so that scikit-learn's absolute tolerances never bite


@dataclass(frozen=True, eq=False)
class Fit:
    """One fitted predictor per factor."""

    importance: Array  # (latents, factors)
    predictions: Array  # (query rows, factors)


def fit_forests(
    train: Array,
    targets: Array,
    query: Array,
    *,
    categorical: Sequence[bool],
    trees: int,
    depths: Sequence[int],
    engine: Engine,
    seed: int,
    threads: int,
) -> list[Fit]:
    """A forest per column of `targets`, read at each of the rising depth limits."""
    if engine == "native":
        from pipeline.estimators.trees.forest import forest
    else:
        from pipeline.estimators.trees.reference import forest

    train, query, restore = _canonical(train, query)

    def fit(factor: int, threads: int) -> tuple[Array, Array]:
        if categorical[factor]:
            classes, labels = np.unique(targets[:, factor], return_inverse=True)
            gains, votes = forest(train, labels, query, trees, depths, seed, threads)
            return gains, classes[votes.argmax(axis=2)]
        offset, unit = _float32_frame(targets[:, factor])
        values = ((targets[:, factor] - offset) / unit).astype(np.float32)
        gains, means = forest(train, values, query, trees, depths, seed, threads)
        return gains, means[:, :, 0] * unit + offset

    gains, predictions = _each_factor(fit, targets.shape[1], threads)
    return [Fit(_shares(gain[restore]), guess) for gain, guess in zip(gains, predictions, strict=True)]


def fit_boosting(
    train: Array, targets: Array, query: Array, *, engine: Engine, seed: int, threads: int
) -> Fit:
    """A boosted classifier per column of `targets`."""
    if engine == "native":
        from pipeline.estimators.trees.boosting import boosting
    else:
        from pipeline.estimators.trees.reference import boosting

    train, query, restore = _canonical(train, query)

    def fit(factor: int, threads: int) -> tuple[Array, Array]:
        classes, labels = np.unique(targets[:, factor], return_inverse=True)
        if len(classes) == 1:
            return np.zeros(train.shape[1]), classes.repeat(len(query))
        gains, guesses = boosting(train, labels, query, seed, threads)
        return gains, classes[guesses]

    gains, predictions = _each_factor(fit, targets.shape[1], threads)
    return Fit(_shares(gains[restore]), predictions)


def canonical_order(latents: Array) -> Array:
    """An order of the columns that follows from their contents, so that a fit ignores the given one."""

    def contents(index: int) -> tuple[bytes, bytes]:
        column = latents[:, index]
        return column.argsort(kind="stable").astype(">u4").tobytes(), column.tobytes()

    return np.array(sorted(range(latents.shape[1]), key=contents))


def _each_factor(fit: Callable[[int, int], tuple[Array, Array]], factors: int, threads: int) -> list[Array]:
    """Both results of `fit(factor, threads)`, with factors as the last axis. Spare threads are shared out."""
    fits = thread_map(lambda factor: fit(factor, max(1, threads // factors)), range(factors), threads)
    return [np.stack(part, axis=-1) for part in zip(*fits, strict=True)]


def _canonical(train: Array, query: Array) -> tuple[Array, Array, Array]:
    """Both in float32, as scikit-learn splits them, and in canonical order; then the order's inverse."""
    offset, unit = _float32_frame(train)
    with np.errstate(over="ignore"):  # a query far outside the training range is clipped
        train, query = (
            ((rows - offset) / unit).clip(-1e30, 1e30).astype(np.float32) for rows in (train, query)
        )
    order = canonical_order(train)
    return train.take(order, axis=1), query.take(order, axis=1), order.argsort()


def _float32_frame(columns: Array) -> tuple[Array, Array]:
    """The offset and unit in which each column survives float32. Ordinary ones round as usual."""
    low = columns.min(axis=0).astype(np.float64)
    span = np.ldexp(1.0, np.frexp(columns.max(axis=0) - low)[1])
    return np.where(np.abs(low) > FAR_OFFSET * span, low, 0.0), span / SPAN


def _shares(gains: Array) -> Array:
    totals = gains.sum(axis=0)
    return gains / np.where(totals > 0, totals, 1.0)
