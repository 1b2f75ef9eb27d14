"""The stand-ins for a representation that calibration scores: shuffled, ideal, halves and parts."""

import math
from dataclasses import replace
from itertools import combinations

import numpy as np

from pipeline.core import Context, Latents, Representation, Simulator
from pipeline.core.arrays import Array, read_only
from pipeline.core.seeds import integer_seed, stream
from pipeline.estimators.scaling import standard_frame

MOST_PARTS = 8
LEAST_PART_ROWS, LEAST_PART_ROWS_PER_LATENT = 200, 8  # a predictor on fewer is erratic
LEAST_PART_GROUPS = 10
DEGREES_OF_FREEDOM = 12  # Student's t then widens an interval by under a tenth
MOST_DEALS_OF_LARGE_DATA, LARGE = 6, 2**16  # values
QUARTER_PAIRS = list(combinations(range(4), 2))


def shuffled(ctx: Context, index: int) -> Context:
    """Return the same latents, cut off from the factors, the other models, interventions and decodings."""
    rng, data, code = ctx.rng("calibration", "shuffle", index), ctx.data, ctx.code
    seed, order = integer_seed(rng), ctx.splitter.shuffled(rng)
    if ctx.shuffle and isinstance(data.inputs, np.ndarray | None):
        # Moving all else the other way makes the same pairs, and the latents need no copy and no new bins.
        cut = replace(replace(data, code=None).take(order.argsort()), code=code)
    else:  # the factors' order decides the split, or the inputs are on disk and slow to read out of order
        cut = replace(data, code=code.take(order))
    if simulator := data.simulator:
        # Shuffling a batch would keep its held factor constant, so unrelated rows are encoded instead.
        def encode(factors: Array, rng: np.random.Generator) -> Array:
            return simulator.encode(simulator.sample(len(factors), rng), rng)

        cut = replace(cut, simulator=Simulator(simulator.sample, encode))
    if decode := data.decode:
        # Seeded by its argument, since a generator's state would depend on which metrics ran before.
        def decode_others(asked: Array) -> Array:
            return decode(code.dense[stream(seed, asked.sum()).integers(len(order), size=len(asked))])

        cut = replace(cut, decode=decode_others)
    return ctx.derived(cut, seed)


def ideal(ctx: Context, spare_latents: int) -> Context:
    """Return the factors as their own code, each with a spread of 1, followed by so many constant latents.

    If the real code has log-variances, this one has posteriors of variance 1 / rows.
    """
    data, values = ctx.data, ctx.factors.values
    origin, gain = _common_scale(values)

    def encode(factors: Array, rng: object = None) -> Array:
        return np.hstack([(factors - origin) * gain, np.zeros((len(factors), spare_latents))])

    # Only when the encoder read the factors themselves is it known what the code would decode to.
    decodable = isinstance(data.inputs, np.ndarray) and np.array_equal(data.inputs, values)
    means = read_only(encode(values))
    # Wider posteriors would blur the classes. Narrower ones would tell apart the rows, and so every factor.
    logvar = None if ctx.code.logvar is None else np.broadcast_to(-np.log(len(means)), means.shape)
    perfect = Representation(
        code=Latents(means, (*ctx.factors.names, *["spare"] * spare_latents), logvar),
        factors=ctx.factors,
        groups=data.groups,
        test_rows=data.test_rows,
        nuisance=data.nuisance,
        simulator=Simulator(data.simulator.sample, encode) if data.simulator else None,
        inputs=data.inputs,
        decode=(lambda latents: latents[:, : values.shape[1]] / gain + origin) if decodable else None,
    )
    return ctx.derived(perfect)


def _common_scale(values: Array) -> tuple[Array, Array]:
    """Return each factor's median value, and the inverse of its spread to 24 bits.

    Whole numbers then map without rounding, so one on the edge of a bin stays on it.
    """
    mantissa, exponent = np.frexp(1 / standard_frame(values)[1])
    gain = np.ldexp(mantissa.astype(np.float32).astype(np.float64), exponent)
    return np.quantile(values, 0.5, axis=0, method="lower"), gain


def halved(ctx: Context, index: int) -> Context | None:
    """Return a random half of the rows, in their order, or None if a factor is constant in it."""
    rng = ctx.rng("calibration", "half", index)
    return _subsample(ctx, ctx.splitter.parts(rng, 2)[0], rng)


def part_count(ctx: Context, least_rows: int = LEAST_PART_ROWS) -> int:
    """Return into how many parts the rows can be dealt, each large enough to score."""
    count = ctx.code.shape[0] // least_rows
    if ctx.data.groups is not None:
        count = min(count, ctx.splitter.units // LEAST_PART_GROUPS)
    return min(max(count, 2), MOST_PARTS)


def dealing(ctx: Context) -> tuple[int, int]:
    """Return the parts in a deal, and the deals, for an interval. A deal costs about one score."""
    rows, latents = ctx.code.shape
    per_latent = 0 if ctx.code.is_wide else LEAST_PART_ROWS_PER_LATENT * latents
    count = part_count(ctx, max(LEAST_PART_ROWS, per_latent))
    deals = math.ceil(DEGREES_OF_FREEDOM / (count - 1))
    return count, min(deals, MOST_DEALS_OF_LARGE_DATA) if rows * latents > LARGE else deals


def part(ctx: Context, index: int, count: int) -> Context | None:
    """Like `halved`. Each `count` indices in turn are the disjoint parts of one random deal of the rows.

    The deal ignores the seed, so that all runs on these rows get the same parts.
    """
    parts = ctx.splitter.parts(stream(0, "deal", index // count), count)
    return _subsample(ctx, parts[index % count], ctx.rng("calibration", "part", index))


def two_quarters(ctx: Context, index: int) -> Context | None:
    """Like `part`, for the half of the rows that is the pair of quarters `QUARTER_PAIRS[index]`."""
    quarters = ctx.splitter.parts(stream(0, "deal", 0), 4)
    rows = np.concatenate([quarters[quarter] for quarter in QUARTER_PAIRS[index]])
    return _subsample(ctx, rows, ctx.rng("calibration", "two quarters", index))


def _subsample(ctx: Context, rows: Array, rng: np.random.Generator) -> Context | None:
    data = ctx.data.take(np.sort(rows))
    if len(rows) < 2 or (data.factors and data.factors.varying()[1]):
        return None
    if data.test_rows is not None and (data.test_rows.all() or not data.test_rows.any()):
        return None
    return ctx.derived(data, integer_seed(rng))
