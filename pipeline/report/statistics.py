"""Student's t intervals and tests, and Holm's correction. scipy.stats would take a second to import."""

import math
from collections.abc import Sequence
from functools import cache

from scipy.special import stdtr, stdtrit

LEVEL = 0.05
ROUNDING = 1e-12  # scores this close differ only by floating-point error


def mean(values: Sequence[float]) -> float:
    """Independent of the order of the values, and exact when they are all equal."""
    return values[0] if min(values) == max(values) else math.fsum(values) / len(values)


def margin(values: Sequence[float]) -> float | None:
    """Half the width of the 95% interval of the mean; None for a single value."""
    return _critical(len(values) - 1) * math.sqrt(_variance_of_mean(values)) if len(values) > 1 else None


def paired_p(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-sided p-value of the paired t test."""
    differences = [a - b for a, b in zip(first, second, strict=True)]
    return _two_sided(mean(differences), _variance_of_mean(differences), len(differences) - 1)


def welch_p(first: Sequence[float], second: Sequence[float]) -> float:
    """The two-sided p-value of Welch's t test, for independent samples."""
    a, b = _variance_of_mean(first), _variance_of_mean(second)
    spread = a**2 / (len(first) - 1) + b**2 / (len(second) - 1)
    return _two_sided(mean(first) - mean(second), a + b, (a + b) ** 2 / spread if spread else 1)


def holm(p_values: Sequence[float]) -> list[float]:
    """Holm's adjusted p-values, in the order given."""
    adjusted, largest = [1.0] * len(p_values), 0.0
    for rank, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        largest = max(largest, (len(p_values) - rank) * p_values[index])
        adjusted[index] = min(1.0, largest)
    return adjusted


def _variance_of_mean(values: Sequence[float]) -> float:
    centre = mean(values)
    return math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1) / len(values)


def _two_sided(difference: float, variance: float, freedom: float) -> float:
    if abs(difference) <= ROUNDING:
        return 1.0
    return float(2 * stdtr(freedom, -abs(difference) / math.sqrt(variance))) if variance else 0.0


@cache
def _critical(freedom: int) -> float:
    return float(stdtrit(freedom, 1 - LEVEL / 2))
