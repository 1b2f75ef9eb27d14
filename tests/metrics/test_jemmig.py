import numpy as np
import pytest

from pipeline import evaluate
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


def test_it_follows_its_formula():
    latents, factors = tangled(0)
    terms = [
        1
        - (entropy(factor, binned(latents[:, column.argmax()], 24)) - gap(column))
        / (entropy(factor) + np.log(24))
        for column, factor in zip(information(latents, factors).T, factors.T, strict=True)
    ]
    assert classic("jemmig", latents, factors) == pytest.approx(np.mean(terms))


def test_a_perfect_code_scores_one_and_a_duplicated_one_half():
    factors = grid(10, 10)
    assert score("jemmig", factors, factors, bins=10) == pytest.approx(1)
    assert score("jemmig", np.c_[factors, factors], factors, bins=10) == pytest.approx(0.5)


def test_a_constant_latent_does_not_flatter_a_missing_factor():
    factors = grid(10, 10)
    assert score("jemmig", np.c_[np.ones(100), factors[:, 0]], factors, bins=10) == pytest.approx(0.5)


def test_constant_latents_are_not_rewarded():
    report = evaluate(np.ones((100, 2)), np.arange(100) % 4, "jemmig")
    assert "every latent is constant" in report.skipped["jemmig"]
