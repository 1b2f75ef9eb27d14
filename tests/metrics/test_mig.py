import numpy as np
import pytest

import pipeline
from tests.metrics.information_cases import (
    RHOS,
    binned,
    classic,
    correlated,
    entropy,
    gap,
    grid,
    information,
    reason,
    score,
    stock_codes,
    tangled,
)


def test_the_stock_encoders_have_their_reference_values():
    factors, codes = stock_codes()
    found = [classic("mig", latents, factors) for latents in codes]
    assert found == pytest.approx([0.691607, 0.095062, 0.040716], abs=1e-6)


def test_correlation_lowers_a_clean_code_by_the_reference_values():
    expected = [0.693616, 0.683514, 0.670285, 0.650910, 0.623696, 0.590040, 0.534674, 0.462245, 0.361884]
    assert [classic("mig", *correlated(rho)) for rho in RHOS] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_both_normalisations_follow_their_formulas(seed):
    latents, factors = tangled(seed)
    matrix = information(latents, factors, 10)
    by_factor = [gap(column) / entropy(factor) for column, factor in zip(matrix.T, factors.T, strict=True)]
    by_latent = [gap(column / [entropy(binned(z, 10)) for z in latents.T]) for column in matrix.T]
    report = pipeline.evaluate(latents, factors, {"mig": {"bins": 10}}, protocol="classic")
    assert list(report.per_factor["mig"].values()) == pytest.approx(by_factor, abs=1e-12)
    assert report.artifacts["mi_matrix"].values == pytest.approx(matrix, abs=1e-12)
    assert score("mig", latents, factors, "carbonneau") == pytest.approx(np.mean(by_latent), abs=1e-12)


@pytest.mark.parametrize("normalise", ["factor", "latent"])
def test_a_constant_latent_carries_nothing(normalise):
    factors = grid(3, 4)
    assert score("mig", np.c_[factors, np.ones(12)], factors, normalise=normalise) == pytest.approx(1)


def test_metrics_with_other_bins_keep_their_own_matrices():
    latents, factors = tangled(0)
    report = pipeline.evaluate(
        latents, factors, {"mig": {"bins": 5}, "jemmig": {"bins": 5}, "dcimig": {}}, protocol="classic"
    )
    assert set(report.artifacts) == {"mi_matrix", "dcimig_mi_matrix"}
    assert report.artifacts["mi_matrix"].values == pytest.approx(information(latents, factors, 5))


def test_nearest_neighbours_resolve_more_values_than_there_are_bins():
    factors = grid(40, 2, repeats=25)
    latents = factors + 0.01 * np.random.default_rng(0).standard_normal(factors.shape)
    assert classic("mig", latents, factors, bins=4) < 0.7
    assert classic("mig", latents, factors, bins=4, estimator="knn") > 0.97
    assert "does not bin" in reason("mig", latents, factors, estimator="knn", normalise="latent")
