import numpy as np
import pytest

from pipeline import evaluate
from pipeline.encoders.stock import Disentangled
from tests.metrics.simulation import Function, simulate


def test_a_free_factor_votes_for_the_latent_with_the_largest_share_of_it():
    mixing = np.array([[1, 0, 0, 0], [0, 1, 0, 0.1], [0, 1, 0.1, 0.2], [0, 0, 1, 1.0]])
    shares = mixing.T**2 / (mixing.T**2).sum(axis=1, keepdims=True)
    report = simulate(Function(lambda f: f @ mixing), "z_max")
    np.testing.assert_array_equal(
        report.artifacts["z_max_votes"].values.argmax(axis=0), shares.argmax(axis=0)
    )
    assert report.scores["z_max"] == pytest.approx(3 / 4)  # two factors share a winner


def test_a_perfect_code_scores_one_simulated_or_stored():
    assert simulate(Disentangled(), "z_max").scores == {"z_max": 1}
    factors = np.random.default_rng(0).random((2000, 3))
    assert evaluate(factors, factors, "z_max").scores == {"z_max": 1}


def test_rows_that_agree_on_every_factor_cast_no_vote():
    factors = np.random.default_rng(0).integers(40, size=(2000, 3))
    repeated = np.vstack([factors, factors])
    assert evaluate(repeated, repeated, "z_max").scores == {"z_max": 1}


def test_a_sparse_grid_is_skipped():
    factors = np.random.default_rng(0).integers(100, size=(300, 5))
    assert "differs in 'f0' alone" in evaluate(factors, factors, "z_max").skipped["z_max"]
