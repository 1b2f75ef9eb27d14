"""The adjusted estimator written row by row from its definition, with none of the product's counting."""

from collections import Counter
from fractions import Fraction
from functools import cache
from math import ceil, expm1

import numpy as np
from scipy.special import digamma
from scipy.stats import entropy, hypergeom, rankdata

from pipeline.core import Context, Representation


@cache
def log(count):
    return digamma(count) - 0.5 * (count == 1)


def by_width(values, bins):
    common, times = Counter(values).most_common(1)[0]
    others = sorted(values[values != common] if len(values) / 2 < times < len(values) else values)
    median, near = sorted(values)[len(values) // 2], values
    for share, reach in (0.1, 10), (0.005, 0.5):
        trimmed = min(ceil(share * len(others)), (len(others) - 1) // 2)
        low, high = min(others[trimmed], median), max(others[-1 - trimmed], median)
        near = near[(near >= low - reach * (high - low)) & (near <= high + reach * (high - low))]
    half_range = np.ptp(near) / 2 * (1 + 1e-9)
    return np.digitize(values, (near.min() + near.max()) / 2 + np.linspace(-half_range, half_range, bins + 1))


def by_rank(values, bins):
    if len(set(values)) <= bins:
        return values
    places = [
        Fraction(int(2 * rank - 1) * bins, 2 * len(values)) - Fraction(bins, 2) for rank in rankdata(values)
    ]
    return np.array([np.sign(place) * ceil(abs(place)) for place in places])  # for an even number of bins


def surprises(bins, classes):
    """Each row's term of H(class | bin)."""
    in_bin, in_cell = Counter(bins), Counter(zip(bins, classes, strict=True))
    return np.array([log(in_bin[cell[0]]) - log(in_cell[cell]) for cell in zip(bins, classes, strict=True)])


def shuffled_entropy(bins, classes):
    """The mean of H(class | bin) over all shuffles, in which each cell's count is hypergeometric."""
    total = 0
    for size, bins_of_size in Counter(Counter(bins).values()).items():
        counts = np.arange(1, size + 1)
        terms = counts * (log(size) - np.array([*map(log, counts)]))
        for members, classes_of_size in Counter(Counter(classes).values()).items():
            total += bins_of_size * classes_of_size * hypergeom.pmf(counts, len(bins), members, size) @ terms
    return total / len(bins)


def by_fold(bins, classes, folds, is_cut):
    """For each fold, the information to choose by, that as a share, and the information to score."""
    before, after = surprises(0 * bins, classes), surprises(bins, classes)
    whole, left, chance = before.mean(), after.mean(), shuffled_entropy(bins, classes)
    information = whole - left - (whole - chance) * expm1(2 * left) / expm1(2 * chance)
    held_out = np.concatenate([test for _, test in folds])
    unit = (whole if is_cut else entropy(list(Counter(classes).values()))) / before[held_out].mean()
    for train, test in folds:
        before_train, after_train = (
            surprises(known[train], classes[train]).mean() for known in (0 * bins, bins)
        )
        share = 1 - (after_train / before_train) / (chance / whole)
        excess = (before[test] * chance / whole - after[test]).sum() * len(folds) / len(held_out)
        yield share * whole, share, unit * information * excess / (chance - left)


def matrices(latents, factors, bins=24, test_rows=None):
    """The (folds, latents, factors) information to choose by and to score, and the factors' entropies."""
    folds = Context(Representation.of(latents, factors, test_rows=test_rows)).folds
    classes = [by_rank(factor, bins) if len(set(factor)) > 64 else factor for factor in factors.T]
    estimates = np.array(
        [
            [
                [
                    [*by_fold(cut(latent, bins), one, folds, len(set(factor)) > 64)]
                    for one, factor in zip(classes, factors.T, strict=True)
                ]
                for cut in (by_width, by_rank)
            ]
            for latent in latents.T
        ]
    )
    chosen, shares, scored = estimates.transpose(4, 1, 3, 0, 2)  # then binning, fold, latent and factor
    ranked = shares[1].max(axis=2, keepdims=True) > shares[0].max(axis=2, keepdims=True) + 1e-9
    entropies = np.array([entropy(list(Counter(one).values())) for one in classes])
    return np.where(ranked, chosen[1], chosen[0]), np.where(ranked, scored[1], scored[0]), entropies
