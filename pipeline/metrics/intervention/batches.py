"""Batches of latents in which chosen factors do not vary, from a simulator or from stored rows."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Simulator
from pipeline.core.arrays import Array, blocks
from pipeline.estimators.binning import factor_codes

# (number of batches, rows in each, generator) to latents of shape (batches, rows, latents)
Draw = Callable[[int, int, np.random.Generator], Array]

LEAST_PARTNERED_ROWS = 20  # with fewer, the classifier only learns the same few rows by heart


def holding_one(ctx: Context, factor: int, bins: int) -> Draw:
    """Batches whose rows share this factor's value."""
    if ctx.data.simulator:
        return _simulated(ctx.data.simulator, [factor])
    groups = _Groups.of(factor_codes(ctx, bins)[:, factor])
    return _stored(ctx, groups, groups.size > 1, f"has the same '{ctx.factors.names[factor]}'")


def holding_others(ctx: Context, factor: int, bins: int) -> Draw:
    """Batches whose rows share the value of every factor but this one."""
    others = np.delete(np.arange(len(ctx.factors.names)), factor)
    if ctx.data.simulator:
        return _simulated(ctx.data.simulator, others.tolist())
    groups = _Groups.of(np.unique(factor_codes(ctx, bins)[:, others], axis=0, return_inverse=True)[1])
    relation = f"differs in '{ctx.factors.names[factor]}' alone"
    return _stored(ctx, groups, groups.varies(ctx.factors.values[:, factor]), relation)


def summarise(ctx: Context, summary: Callable[[int], Array], examples: int, rows_each: int) -> Array:
    """Stacks `summary(count)` over counts that add up to `examples`, each small enough for memory."""
    width = ctx.stored_latents.shape[1]
    if ctx.data.simulator and ctx.data.inputs is not None:
        width = max(width, math.prod(ctx.data.inputs.shape[1:]))
    return np.concatenate([summary(part.stop - part.start) for part in blocks(examples, rows_each * width)])


def share_of(examples: int, ctx: Context) -> int:
    """Every factor gets equally many examples: a uniform draw of the factor, without its noise."""
    return math.ceil(examples / len(ctx.factors.names))


def accuracy_result(score: str, accuracies: Array, rescale: bool) -> Result:
    """The mean of the factors' accuracies. Rescaling moves that of a guess, 1 / factors, to 0."""
    factors = len(accuracies)
    terms = (accuracies * factors - 1) / (factors - 1) if rescale else accuracies
    return Result({score: terms.mean()}, per_factor={score: terms})


def _simulated(simulator: Simulator, held: list[int]) -> Draw:
    def draw(count: int, rows: int, rng: np.random.Generator) -> Array:
        values = simulator.sample(count * rows, rng).reshape(count, rows, -1)
        values[:, :, held] = values[:, :1, held]
        latents = simulator.encode(values.reshape(count * rows, -1), rng)
        return np.asarray(latents, dtype=np.float64).reshape(count, rows, -1)

    return draw


@dataclass(frozen=True)
class _Groups:
    """Rows sorted by a label. For each place in that order, where its group starts and how long it is."""

    order: Array
    start: Array
    size: Array

    @classmethod
    def of(cls, labels: Array) -> "_Groups":
        # A group is named by its first row, so that the draws do not depend on how labels are numbered.
        _, first, group = np.unique(labels.ravel(), return_index=True, return_inverse=True)
        order = np.argsort(first[group], kind="stable")
        _, start, size = np.unique(first[group][order], return_index=True, return_counts=True)
        return cls(order, np.repeat(start, size), np.repeat(size, size))

    def varies(self, values: Array) -> Array:
        """For each place, whether `values` differ within its group."""
        ordered = values[self.order]
        return np.isin(self.start, self.start[ordered != ordered[self.start]])


def _stored(ctx: Context, groups: _Groups, usable: Array, relation: str) -> Draw:
    places = np.flatnonzero(usable)
    if len(places) < LEAST_PARTNERED_ROWS:
        raise NotApplicable(
            f"needs {LEAST_PARTNERED_ROWS} rows with a partner that {relation}, and has {len(places)}"
        )

    def draw(count: int, rows: int, rng: np.random.Generator) -> Array:
        first = rng.choice(places, (count, 1))
        start, size = groups.start[first], groups.size[first]
        offsets = (rng.random((count, rows)) * size).astype(np.intp)
        # The first two rows always differ, or a small group's pairs would often be one row twice.
        offsets[:, :1] = first - start
        offsets[:, 1:2] = (first - start + rng.integers(1, size)) % size
        return ctx.stored_latents.take(groups.order[start + offsets], axis=0).astype(np.float64, copy=False)

    return draw
