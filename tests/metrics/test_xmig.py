import numpy as np
import pytest

from tests.metrics.information_cases import (
    classic,
    correlated,
    entropy,
    information,
    reason,
    tangled,
)


def test_it_compares_with_the_unassigned_latents_only():
    latents, factors = tangled(0)
    matrix = information(latents, factors)
    terms = [
        (matrix[i, j] - matrix[[1, 2], j].max()) / entropy(factors[:, j]) for j, i in enumerate([3, 0, 4])
    ]
    assert classic("xmig", latents, factors, assignment=[3, 0, 4]) == pytest.approx(np.mean(terms))


def test_it_needs_a_spare_latent():
    assert "at least 5 latents" in reason("xmig", *correlated(0, rows=100))
