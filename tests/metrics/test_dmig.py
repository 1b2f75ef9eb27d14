import numpy as np
import pytest

import pipeline
from tests.metrics.information_cases import (
    RHOS,
    classic,
    correlated,
    dependent_pair,
    grid,
    information,
    reason,
    score,
    stock_codes,
)


def test_the_stock_encoders_have_their_reference_values():
    factors, codes = stock_codes()
    found = [classic("dmig", latents, factors) for latents in codes]
    assert found == pytest.approx([0.687274, 0.057119, 0.016924], abs=1e-6)


def test_correlation_lowers_a_clean_code_by_the_reference_values():
    expected = [0.688838, 0.682034, 0.680169, 0.679064, 0.673502, 0.671848, 0.661583, 0.643813, 0.577207]
    assert [classic("dmig", *correlated(rho)) for rho in RHOS] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("protocol", ["default", "classic"])
def test_a_duplicate_is_not_forgiven(protocol):
    latents, factors = correlated(0.5)
    copies = factors[:, [2, 0, 3, 1]] * [1, 1.4, 0.7, 1.1]
    copies += 0.02 * np.random.default_rng(5).standard_normal(copies.shape)
    assert abs(score("dmig", np.c_[latents, copies], factors, protocol)) < 0.02


@pytest.mark.parametrize("protocol", ["default", "classic"])
def test_a_perfect_code_of_dependent_classes_scores_one(protocol):
    factors, _ = dependent_pair()
    assert score("dmig", factors, factors, protocol) == pytest.approx(1)


def test_conditioning_can_make_a_term_negative():
    a, b = grid(2, 4, repeats=100).T
    # The second latent is owned by b, and once b is known it gives away a.
    latents = np.c_[(a + (np.arange(800) % 200 < 8)) % 2, 4 * (b // 2) + (a + b) % 2]
    terms = pipeline.evaluate(latents, np.c_[a, b], "dmig", protocol="classic").per_factor["dmig"]
    assert terms["f0"] == pytest.approx(information(latents, a[:, None])[0, 0] / np.log(2) - 1)
    assert terms["f0"] < 0


def test_a_constant_runner_up_is_never_swapped_in():
    factors = grid(2, 4, repeats=100)
    latents = np.c_[factors @ [4, 1], np.zeros(800)]
    assert classic("dmig", latents, factors) == pytest.approx(1)


def test_an_owner_with_many_values_is_sliced_unless_it_is_categorical():
    factors = grid(40, 40)
    assert classic("dmig", factors, factors, bins=40) == pytest.approx(1)
    report = pipeline.evaluate(
        factors, factors, "dmig", factor_kinds={"f0": "categorical"}, protocol="classic"
    )
    assert "slices of 'f0'" in report.skipped["dmig"]


def test_small_slices_leave_it_undefined():
    assert "50 rows or fewer" in reason("dmig", *correlated(0, rows=200), estimator="binned")
