import pytest

from tests.metrics.information_cases import (
    classic,
    entropy,
    gap,
    grid,
    information,
    score,
    tangled,
)


def test_it_follows_its_formula():
    latents, factors = tangled(0)
    matrix = information(latents, factors)
    offers = [max([gap(row) for row in matrix if row.argmax() == j], default=0) for j in range(3)]
    assert classic("dcimig", latents, factors) == pytest.approx(sum(offers) / sum(map(entropy, factors.T)))


def test_a_missing_factor_costs_its_entropy():
    factors = grid(2, 8)
    assert score("dcimig", factors[:, 1], factors) == pytest.approx(3 / 4)
