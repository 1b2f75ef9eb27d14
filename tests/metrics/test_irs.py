import numpy as np
import pytest

from pipeline import evaluate


def test_a_case_worked_by_hand():
    # Distances from the group means peak at 1 and 2, and from the overall mean at 5.5.
    report = evaluate([0.0, 2, 6, 10], [0, 0, 1, 1], {"irs": {"quantile": 1.0}}, protocol="classic")
    assert report.scores["irs"] == pytest.approx(1 - 1.5 / 5.5)


def test_training_rows_give_the_means_and_choose_the_factor():
    # In training the latent follows the first factor, with means of -4 and 4, and later the second.
    latent, factors = (
        [-4.0, -4, 4, 4, -4, 4, -2, 2],
        [[0, 0], [0, 1], [1, 0], [1, 1], [0, 0], [1, 1], [1, 0], [0, 1]],
    )
    report = evaluate(latent, factors, {"irs": {"quantile": 1.0}}, test_rows=np.arange(8) >= 4)
    assert report.scores["irs"] == pytest.approx(1 - 6 / 4)


def test_a_perfect_continuous_code_loses_one_bin_width():
    factors = np.random.default_rng(0).random((20000, 2))
    assert evaluate(factors, factors, "irs", protocol="carbonneau").scores["irs"] == pytest.approx(
        0.9, abs=0.005
    )


def test_constant_latents_are_dropped():
    factors = np.random.default_rng(0).integers(4, size=(100, 2))
    report = evaluate(np.column_stack([np.ones(100), factors]), factors, "irs")
    assert report.scores == {"irs": 1}
    assert report.artifacts["irs_matrix"].rows == ["z1", "z2"]
    assert evaluate(np.ones(100), factors, "irs").skipped == {"irs": "every latent is constant"}


def test_groups_of_one_row_do_not_make_noise_perfect():
    report = evaluate(np.random.default_rng(0).random(50), np.arange(50), "irs")
    assert "single row" in report.skipped["irs"]


def test_rare_values_of_one_row_count_as_groups_that_do_not_deviate():
    # The common value deviates by 1 and the three rare ones by 0; the overall mean is 0.
    report = evaluate([-1.0, 1, -1, 1, -5, 2, 3], [0, 0, 0, 0, 1, 2, 3], "irs", protocol="classic")
    assert report.scores["irs"] == pytest.approx(1 - (1 / 4) / 5)
