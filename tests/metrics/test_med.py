import numpy as np
import pytest
from scipy.stats import entropy

from tests.metrics.information_cases import classic, grid, information, reason, score, tangled


@pytest.mark.parametrize("seed", range(3))
def test_it_matches_the_formula(seed):
    latents, factors = tangled(seed)
    matrix = information(latents, factors, bins=20)
    matrix /= matrix.sum(axis=0)
    expected = sum(row.sum() / 3 * (1 - entropy(row, base=3)) for row in matrix)
    assert classic("med", latents, factors) == pytest.approx(expected)


def test_duplicates_and_missing_factors_go_unseen():
    factors = grid(3, 4, 5)
    assert score("med", factors[:, [0, 0, 1]], factors) == pytest.approx(1)


def test_it_is_undefined_without_information():
    assert "no latent shares" in reason("med", np.ones((12, 2)), grid(3, 4))
