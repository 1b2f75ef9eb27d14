import numpy as np
import pytest

from tests.metrics.information_cases import (
    binned,
    classic,
    entropy,
    gap,
    grid,
    information,
    score,
    tangled,
)


def test_both_normalisations_follow_their_formulas():
    latents, factors = tangled(0)
    matrix = information(latents, factors)
    by_factor = [gap(row / [entropy(factor) for factor in factors.T]) for row in matrix]
    by_latent = [gap(row) / entropy(binned(z, 24)) for row, z in zip(matrix, latents.T, strict=True)]
    assert classic("mig_sup", latents, factors) == pytest.approx(np.mean(by_factor))
    assert classic("mig_sup", latents, factors, normalise="latent") == pytest.approx(np.mean(by_latent))


@pytest.mark.parametrize("normalise", ["factor", "latent"])
def test_a_constant_latent_counts_as_zero(normalise):
    factors = grid(3, 4)
    assert score("mig_sup", np.c_[factors, np.ones(12)], factors, normalise=normalise) == pytest.approx(2 / 3)
