import numpy as np
import pytest

from tests.metrics.information_cases import (
    classic,
    grid,
    information,
    reason,
    score,
    tangled,
)


def test_it_follows_its_formula():
    latents, factors = tangled(0)
    terms = [1 - (row @ row - row.max() ** 2) / (2 * row.max() ** 2) for row in information(latents, factors)]
    assert classic("modularity", latents, factors) == pytest.approx(np.mean(terms))


def test_a_latent_without_information_counts_as_zero():
    latents = grid(3, 4, 7)
    assert score("modularity", latents, latents[:, :2]) == pytest.approx(2 / 3)


def test_it_is_undefined_when_no_latent_has_information():
    assert "no latent" in reason("modularity", np.ones((12, 2)), grid(3, 4))
