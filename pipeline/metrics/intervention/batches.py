"""Batches of latents in which chosen factors do not vary, from a simulator or from stored rows."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Simulator
from pipeline.core.arrays import Array, blocks
from pipeline.core.splits import numbered_by_appearance
from pipeline.estimators.binning import factor_codes
from pipeline.estimators.held_out import varies_in
from pipeline.estimators.predictors import probe_rows

# (number of batches, rows in each, generator) to latents of shape (batches, rows, latents)
Draw = Callable[[int, int, np.random.Generator], Array]
Draws = Mapping[str, Sequence[Draw]]  # for "train" and for "test", a draw per factor

SPLITS = ("train", "test")
LEAST_RESCALED = -1.0  # no right guess between two factors
CLASSIC_BATCHES = {"held_out": False, "clip_strays": False}
LEAST_PARTNERED_ROWS = 10  # with fewer, every batch is the same few rows


def holding_one(ctx: Context, bins: int, held_out: bool) -> Draws:
    """Return, for each factor, a draw of batches whose rows share its value."""

    def stored(factor: int, rows: Array) -> Draw:
        pools = _Pools.of(rows, factor_codes(ctx, bins)[rows, factor], ctx.data.groups)
        return _stored(ctx, pools, pools.partnered, f"has the same '{ctx.factors.names[factor]}'")

    return _draws(ctx, np.eye(len(ctx.factors.names), dtype=bool), stored, held_out)


def holding_others(ctx: Context, bins: int, held_out: bool) -> Draws:
    """Return, for each factor, a draw of batches whose rows share the values of all the others."""

    def stored(factor: int, rows: Array) -> Draw:
        others = np.delete(factor_codes(ctx, bins)[rows], factor, axis=1)
        pools = _Pools.of(rows, np.unique(others, axis=0, return_inverse=True)[1], ctx.data.groups)
        relation = f"differs in '{ctx.factors.names[factor]}' alone"
        return _stored(ctx, pools, pools.partnered & pools.varies(ctx.factors.values[:, factor]), relation)

    return _draws(ctx, ~np.eye(len(ctx.factors.names), dtype=bool), stored, held_out)


def _draws(ctx: Context, held: Array, stored: Callable[[int, Array], Draw], held_out: bool) -> Draws:
    ctx.require(factors=2)
    if simulator := ctx.data.simulator:
        return {split: [_simulated(simulator, flags) for flags in held] for split in SPLITS}
    # Always shuffled: the end of a sorted file holds other values of a factor than its start.
    sides = dict(zip(SPLITS, probe_rows(Context(ctx.data, seed=ctx.seed), held_out), strict=True))
    if not (varies := varies_in(ctx, sides["test"])).all():  # that factor's latent would win every vote
        name = ctx.factors.names[varies.argmin()]
        raise NotApplicable(f"the factor '{name}' has one value in all held-out rows")
    return {split: [stored(factor, rows) for factor in range(len(held))] for split, rows in sides.items()}


def summarise(ctx: Context, summary: Callable[[int], Array], examples: int, rows_each: int) -> Array:
    """Stacks `summary(count)` over counts that add up to `examples`, each small enough for memory."""
    width = ctx.code.shape[1]
    if ctx.data.simulator and ctx.data.inputs is not None:
        width = max(width, math.prod(ctx.data.inputs.shape[1:]))
    return np.concatenate([summary(part.stop - part.start) for part in blocks(examples, rows_each * width)])


def share_of(examples: int, ctx: Context) -> int:
    """Return each factor's number of examples. Equal shares spare the noise of drawing the factor."""
    return math.ceil(examples / len(ctx.factors.names))


def accuracy_result(score: str, accuracies: Array, rescale: bool) -> Result:
    """Return the mean of the factors' accuracies. Rescaling moves that of a guess, 1 / factors, to 0."""
    factors = len(accuracies)
    terms = (accuracies * factors - 1) / (factors - 1) if rescale else accuracies
    return Result({score: terms.mean()}, per_factor={score: terms})


def _simulated(simulator: Simulator, held: Array) -> Draw:
    def draw(count: int, rows: int, rng: np.random.Generator) -> Array:
        values = simulator.sample(count * rows, rng).reshape(count, rows, -1)
        values[:, :, held] = values[:, :1, held]
        latents = simulator.encode(values.reshape(count * rows, -1), rng)
        return np.asarray(latents, dtype=np.float64).reshape(count, rows, -1)

    return draw


@dataclass(frozen=True)
class _Pools:
    """Rows sorted by a label, and then by group. A batch is drawn from one label's pool of rows.

    Every array has an entry for each place in that order.
    """

    order: Array  # the row
    start: Array  # where its pool starts
    size: Array
    group_start: Array  # where its group starts within the order; without groups, a row is its own
    group_size: Array

    @classmethod
    def of(cls, rows: Array, labels: Array, groups: Array | None) -> "_Pools":
        pool = numbered_by_appearance(labels.ravel())  # so that no draw depends on how labels are numbered
        group = np.arange(len(rows)) if groups is None else numbered_by_appearance(groups[rows])
        order = np.lexsort((group, pool))
        return cls(rows[order], *_runs(pool[order]), *_runs((pool * len(rows) + group)[order]))

    @property
    def partnered(self) -> Array:
        """Flag the places whose pool has a row of another group."""
        return self.size > self.group_size

    def varies(self, values: Array) -> Array:
        """Flag the places in whose pool `values` differ."""
        ordered = values[self.order]
        return np.isin(self.start, self.start[ordered != ordered[self.start]])


def _runs(rising: Array) -> tuple[Array, Array]:
    """Return, for each place, where its run of equal values starts and how long it is."""
    _, start, size = np.unique(rising, return_index=True, return_counts=True)
    return np.repeat(start, size), np.repeat(size, size)


def _stored(ctx: Context, pools: _Pools, usable: Array, relation: str) -> Draw:
    places = np.flatnonzero(usable)
    if len(places) < LEAST_PARTNERED_ROWS:
        partner = "a partner" if ctx.data.groups is None else "a partner in other groups"
        raise NotApplicable(
            f"needs {LEAST_PARTNERED_ROWS} rows with {partner} that {relation}, "
            f"and finds {len(places)} among {len(usable)} rows"
        )

    def draw(count: int, rows: int, rng: np.random.Generator) -> Array:
        first = rng.choice(places, (count, 1))
        start, size = pools.start[first], pools.size[first]
        offsets = (rng.random((count, rows)) * size).astype(np.intp)
        # The first two rows are of different groups, or a pair would share far more than the held factors.
        offsets[:, :1] = first - start
        offsets[:, 1:2] = (
            pools.group_start[first] - start + rng.integers(pools.group_size[first], size)
        ) % size
        return ctx.stored_latents.take(pools.order[start + offsets], axis=0).astype(np.float64, copy=False)

    return draw
