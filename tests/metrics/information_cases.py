"""Data with known scores, and a slow oracle, for the information metrics."""

from itertools import product

import numpy as np
from scipy.stats import entropy as entropy_of_counts
from sklearn.metrics import mutual_info_score

import pipeline

RHOS = np.linspace(0, 0.95, 9)


def score(metric, latents, factors, protocol="default", **options):
    return pipeline.evaluate(latents, factors, {metric: options}, protocol=protocol).scores[metric]


def classic(metric, latents, factors, **options):
    return score(metric, latents, factors, "classic", **options)


def reason(metric, latents, factors, **options):
    return pipeline.evaluate(latents, factors, {metric: options}).skipped[metric]


def disentangled(factors, rng):
    return factors[:, [2, 0, 3, 1]] * [1, 1.4, 0.7, 1.1] + 0.02 * rng.standard_normal(factors.shape)


def stock_codes():
    """The factors and the three codes whose scores are pinned."""
    rng = np.random.default_rng(0)
    factors = rng.random((6000, 4))
    rotated = (factors - 0.5) @ np.linalg.qr(np.random.default_rng(7).standard_normal((4, 4))).Q
    legacy_noise = np.random.RandomState(4).standard_normal(factors.shape)
    return factors, [
        disentangled(factors, rng),
        rotated + 0.02 * rng.standard_normal(factors.shape),
        np.sinh(4 * rotated / rotated.std(axis=0)) + 0.02 * legacy_noise,
    ]


def correlated(rho, rows=6000):
    """Disentangled latents, and factors of which the third is mixed with the first."""
    rng = np.random.default_rng(int(rho * 1000) + 1)
    factors = rng.random((rows, 4))
    factors[:, 2] = rho * factors[:, 0] + (1 - rho) * factors[:, 2]
    return disentangled(factors, rng), factors


def grid(*sizes, repeats=1):
    """Every combination, so that the columns are exactly independent."""
    return np.tile(np.array(list(product(*map(range, sizes))), dtype=float), (repeats, 1))


def dependent_pair():
    """Two fair bits that agree on three rows in four, and the information that they share."""
    factors = np.repeat(grid(2, 2), [300, 100, 100, 300], axis=0)
    return factors, np.log(2) - entropy_of_counts([3, 1])


def tangled(seed):
    """Five latents that each mix three dependent discrete factors."""
    rng = np.random.default_rng(seed)
    factors = rng.integers([3, 5, 8], size=(900, 3))
    factors[:, 1] += factors[:, 0]
    return factors @ rng.standard_normal((3, 5)) ** 3 + 0.3 * rng.standard_normal((900, 5)), factors


def binned(values, bins):
    return np.digitize(values, np.linspace(values.min(), values.max(), bins + 1)[:-1]) - 1


def entropy(*columns):
    return entropy_of_counts(np.unique(np.column_stack(columns), axis=0, return_counts=True)[1])


def information(latents, classes, bins=24):
    return np.array([[mutual_info_score(binned(z, bins), f) for f in classes.T] for z in latents.T])


def gap(values):
    second, first = sorted(values)[-2:]
    return first - second
