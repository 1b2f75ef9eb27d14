"""Means and differences with Student's t intervals, counting the noise of both seeds and rows.

Seeds that are scored on the same rows all inherit the luck of those rows, which their spread cannot show.
It is measured on disjoint parts of the rows, as in a two-way analysis of variance of seeds by parts.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit  # scipy.stats takes most of a second to import

from pipeline.core.arrays import Array

LEVEL = 0.05
ROUNDING = 1e-12  # scores this close differ only by floating-point error


class Samples(NamedTuple):
    """The replicates of several table entries. NaN marks a missing value."""

    values: Array  # (entries, seeds)
    parts: Array  # (entries, seeds, parts): the score on each part of the rows that an entry's seeds share
    inflation: Array  # (entries,): how much a choice among settings adds to the variance over seeds

    def take(self, index: slice | Array) -> "Samples":
        return Samples(*(field[index] for field in self))


class Estimates(NamedTuple):
    """Means or differences of means, each with its variance and degrees of freedom."""

    value: Array
    variance: Array
    freedom: Array

    def p_values(self) -> Array:
        """Return two-sided p-values against zero. Without variance, any difference is certain."""
        size = np.abs(self.value)
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.where(size <= ROUNDING, 1.0, 2 * stdtr(self.freedom, -size / np.sqrt(self.variance)))

    def margins(self, level: float = LEVEL) -> Array:
        """Return half the width of intervals that each miss with probability `level`."""
        return stdtrit(self.freedom, 1 - level / 2) * np.sqrt(self.variance)


class _Term(NamedTuple):
    """One source's share of the variance of a mean."""

    variance: Array
    doubt: Array  # how uncertain that is: its square over its degrees of freedom


def means(samples: Samples) -> Estimates:
    """Estimate each entry's mean."""
    return _combined(_mean(samples.values), _seed_term(samples), _row_term(*_over_parts(samples.parts)))


def paired_differences(first: Samples, second: Samples) -> Estimates:
    """Estimate first minus second, where both have the same seeds and the same rows."""
    inflation = np.maximum(first.inflation, second.inflation)
    return means(Samples(first.values - second.values, first.parts - second.parts, inflation))


def unpaired_differences(first: Samples, second: Samples, same_rows: Array) -> Estimates:
    """Estimate first minus second, where their seeds are unrelated. Without parts, this is Welch's test."""
    (parts_a, own_a), (parts_b, own_b) = _over_parts(first.parts), _over_parts(second.parts)
    rows = [
        (_row_term(parts_a - parts_b, own_a + own_b), same_rows),
        (_row_term(parts_a, own_a), ~same_rows),
        (_row_term(parts_b, own_b), ~same_rows),
    ]
    return _combined(
        _mean(first.values) - _mean(second.values),
        _seed_term(first),
        _seed_term(second),
        *(_Term(term.variance * counts, term.doubt * counts) for term, counts in rows),
    )


def holm(p_values: Array) -> Array:
    """Return Holm's adjusted p-values, in the order given."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.arange(len(order), 0, -1) * p_values[order])
    return np.minimum(adjusted, 1.0)


def _seed_term(samples: Samples) -> _Term:
    seeds = _count(samples.values)
    variance = samples.inflation * _variance(samples.values) / seeds.clip(1)
    return _Term(variance, variance**2 / (seeds - 1).clip(1))


def _over_parts(parts: Array) -> tuple[Array, Array]:
    """Return each part's mean over the seeds, and the variance in it that is the seeds' own.

    The spread over seeds already holds that variance, so it must not be counted again.
    """
    present = np.asarray(np.isfinite(parts).any(axis=-1))
    complete = np.asarray((np.isfinite(parts) | ~present[..., None]).all(axis=-2))
    parts = np.where(complete[..., None, :], parts, np.nan)
    by_part, seeds = _mean(parts.swapaxes(-1, -2)), present.sum(axis=-1)
    interaction = _variance(parts - by_part[..., None, :]).sum(axis=-1) / (seeds - 1).clip(1)
    return by_part, interaction / seeds.clip(1)


def _row_term(by_part: Array, seeds_own: Array) -> _Term:
    parts = _count(by_part).clip(1)
    measured = _variance(by_part) / parts
    shared = (measured - seeds_own / parts).clip(0)
    # In simulations, shared**2 gives too many false differences, and measured**2 hides too many real ones.
    return _Term(shared, shared * measured / (parts - 1).clip(1))


def _combined(value: Array, *terms: _Term) -> Estimates:
    """Add independent variances, with Satterthwaite's degrees of freedom."""
    variance, doubt = (np.asarray(sum(shares)) for shares in zip(*terms, strict=True))
    return Estimates(
        value, variance, np.divide(variance**2, doubt, np.ones_like(doubt), where=doubt > 0).clip(1)
    )


def _count(values: Array) -> Array:
    return np.isfinite(values).sum(axis=-1)


def _mean(values: Array) -> Array:
    count = _count(values)
    return np.nansum(values, axis=-1) / np.where(count, count, np.nan)


def _variance(values: Array) -> Array:
    """Return the sample variance along the last axis, or 0 where there are fewer than two values."""
    deviations = values - np.fmax.reduce(values, axis=-1, keepdims=True, initial=np.nan)  # exact if all equal
    squares = np.nansum((deviations - _mean(deviations)[..., None]) ** 2, axis=-1)
    return squares / (_count(values) - 1).clip(1)
