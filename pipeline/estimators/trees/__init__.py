"""Random forests and boosted trees, from our compiled kernels or from scikit-learn.

Both engines predict the query rows while they fit, so no tree is kept. They are imported on first use.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.splits import Split
from pipeline.core.threads import thread_map
from pipeline.estimators.trees.tuning import UNLIMITED_DEPTH as UNLIMITED_DEPTH
from pipeline.estimators.trees.tuning import Grown, tuned_forest

Engine = Literal["native", "sklearn"]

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
    balanced: bool = False,
) -> list[Fit]:
    """Fit a forest to each column of `targets`, and return it as read at each of the rising depth limits.

    A `balanced` classifier predicts the class whose vote most exceeds its share of the training rows.
    """
    forest, (train, query, restore) = _forest_of(engine), _canonical(train, query)

    def fit(factor: int, threads: int) -> tuple[Array, Array]:
        target, predicted = _coded(targets[:, factor], categorical[factor], balanced)
        gains, outputs = forest(train, target, query, trees, depths, seed, threads)
        return gains, predicted(outputs)

    gains, predictions = _each_factor(fit, targets.shape[1], threads)
    return [Fit(_shares(gain[restore]), guess) for gain, guess in zip(gains, predictions, strict=True)]


def fit_tuned_forests(
    train: Array,
    targets: Array,
    query: Array,
    *,
    categorical: Sequence[bool],
    folds: Sequence[Split],
    groups: Array | None,
    trees: int,
    engine: Engine,
    seed: int,
    threads: int,
    balanced: bool,
) -> Fit:
    """Like `fit_forests`, at the depth that predicts the held-out rows of `folds` best."""
    # Each latent is turned to rise first, so that its sign cannot change a tie, and through that the depth.
    moves = train[(train != train[0]).argmax(axis=0), np.arange(train.shape[1])]
    signs = np.where(moves < train[0], -1, 1).astype(train.dtype)
    forest, (train, query, restore) = _forest_of(engine), _canonical(train * signs, query * signs)
    trees_each = math.ceil(trees / len(folds))

    def fit(factor: int, threads: int) -> tuple[Array, Array]:
        def grow(inputs: Array, target: Array, asked: Array, depths: Sequence[int], fold: int) -> Grown:
            return forest(inputs, target, asked, trees_each, depths, seed + fold, threads)

        target, predicted = _coded(targets[:, factor], categorical[factor], balanced)
        gains, outputs = tuned_forest(grow, train, target, query, folds, groups)
        return gains, predicted(outputs)

    gains, predictions = _each_factor(fit, targets.shape[1], threads)
    return Fit(_shares(gains[restore]), predictions)


def fit_boosting(
    train: Array,
    targets: Array,
    query: Array,
    *,
    engine: Engine,
    seed: int,
    threads: int,
    balanced: bool = False,
) -> Fit:
    """Fit a boosted classifier to each column of `targets`."""
    if engine == "native":
        from pipeline.estimators.trees.boosting import boosting
    else:
        from pipeline.estimators.trees.reference import boosting

    train, query, restore = _canonical(train, query)

    def fit(factor: int, threads: int) -> tuple[Array, Array]:
        labels, predicted = _coded(targets[:, factor], True, balanced)
        if not labels.any():
            return np.zeros(train.shape[1]), targets[:1, factor].repeat(len(query))
        gains, probabilities = boosting(train, labels, query, seed, threads)
        return gains, predicted(probabilities)

    gains, predictions = _each_factor(fit, targets.shape[1], threads)
    return Fit(_shares(gains[restore]), predictions)


def canonical_order(latents: Array) -> Array:
    """Return an order of the columns that follows from their contents, so that a fit ignores theirs."""

    def contents(index: int) -> tuple[bytes, bytes]:
        column = latents[:, index]
        return column.argsort(kind="stable").astype(">u4").tobytes(), column.tobytes()

    return np.array(sorted(range(latents.shape[1]), key=contents))


def _forest_of(engine: Engine) -> Callable[..., Grown]:
    if engine == "native":
        from pipeline.estimators.trees.forest import forest
    else:
        from pipeline.estimators.trees.reference import forest
    return forest


def _coded(target: Array, categorical: bool, balanced: bool) -> tuple[Array, Callable[[Array], Array]]:
    """Return the target as the engines take it, and the function from their outputs to predictions."""
    if categorical:
        classes, labels, sizes = np.unique(target, return_inverse=True, return_counts=True)
        return labels, lambda shares: classes[(shares / sizes if balanced else shares).argmax(axis=-1)]
    offset, unit = _float32_frame(target)
    return ((target - offset) / unit).astype(np.float32), lambda means: means[..., 0] * unit + offset


def _each_factor(fit: Callable[[int, int], tuple[Array, Array]], factors: int, threads: int) -> list[Array]:
    """Run `fit(factor, threads)` for each factor, and stack both of its results along a last axis."""
    fits = thread_map(lambda factor: fit(factor, max(1, threads // factors)), range(factors), threads)
    return [np.stack(part, axis=-1) for part in zip(*fits, strict=True)]


def _canonical(train: Array, query: Array) -> tuple[Array, Array, Array]:
    """Return both arrays in float32, as in scikit-learn, and in canonical order; then its inverse."""
    offset, unit = _float32_frame(train)
    with np.errstate(over="ignore"):  # a query far outside the training range is clipped
        train, query = (
            ((rows - offset) / unit).clip(-1e30, 1e30).astype(np.float32) for rows in (train, query)
        )
    order = canonical_order(train)
    return train.take(order, axis=1), query.take(order, axis=1), order.argsort()


def _float32_frame(columns: Array) -> tuple[Array, Array]:
    """Return the offset and unit in which each column survives float32. Ordinary ones round as usual."""
    low = columns.min(axis=0).astype(np.float64)
    span = np.ldexp(1.0, np.frexp(columns.max(axis=0) - low)[1])
    return np.where(np.abs(low) > FAR_OFFSET * span, low, 0.0), span / SPAN


def _shares(gains: Array) -> Array:
    totals = gains.sum(axis=0)
    return gains / np.where(totals > 0, totals, 1.0)
