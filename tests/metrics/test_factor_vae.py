import numpy as np
import pytest

from pipeline import evaluate
from pipeline.encoders.stock import Disentangled, Rotated, SinhScrambled
from pipeline.metrics.intervention.votes import accuracies
from pipeline.worlds.uniform import Correlated
from tests.metrics.simulation import Function, simulate


def test_each_latent_is_mapped_to_a_factor_and_not_the_reverse():
    votes = np.array([[0, 149, 155, 0], [0, 0, 0, 148], [40, 0, 0, 0], [108, 0, 0, 0]])
    assert np.average(accuracies(votes, votes), weights=votes.sum(axis=0)) == pytest.approx(451 / 600)


@pytest.mark.parametrize(("encoder", "expected"), [(Disentangled, 1), (Rotated, 0.75), (SinhScrambled, 0.54)])
def test_stock_encoders(encoder, expected):
    scores = [simulate(encoder(), "factor_vae", seed=seed).scores["factor_vae"] for seed in range(4)]
    assert np.mean(scores) == pytest.approx(expected, abs=0.02)


def test_votes_land_on_each_factors_latent():
    votes = simulate(Disentangled(), "factor_vae").artifacts["vote_matrix"].values
    np.testing.assert_array_equal(votes, 150 * np.eye(4)[[2, 0, 3, 1]])


def test_an_intervention_is_not_fooled_by_correlated_factors():
    assert simulate(Disentangled(), "factor_vae", Correlated(rho=0.95)).scores == {"factor_vae": 1}


@pytest.mark.parametrize(("rescale", "expected"), [(False, 2 / 4), (True, 1 / 3)])
def test_the_ceiling_is_latents_over_factors(rescale, expected):
    report = simulate(Function(lambda f: f[:, :2]), {"factor_vae": {"rescale": rescale}})
    assert report.scores["factor_vae"] == pytest.approx(expected, abs=0.03)


def test_only_pruning_makes_scale_matter():
    factors = np.random.default_rng(0).integers(5, size=(500, 3))
    assert evaluate(factors * 1e-3, factors, "factor_vae").scores == {"factor_vae": 1}
    pruned = evaluate(factors * 1e-3, factors, "factor_vae", protocol="disentanglement_lib")
    assert pruned.skipped == {"factor_vae": "every latent has a standard deviation under 0.05"}


def test_stored_rows_need_shared_values():
    factors = np.column_stack([np.arange(100), np.arange(100) % 2])
    assert "partner that has the same 'f0'" in evaluate(factors, factors, "factor_vae").skipped["factor_vae"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["factor_vae", "beta_vae", "z_max"])
def test_held_out_rows_keep_wide_noise_at_chance(name):
    def mean_score(held_out):
        rng, metrics = np.random.default_rng(0), {name: {"held_out": held_out, "batch_size": 128}}
        reports = [evaluate(rng.standard_normal((400, 30)), rng.random((400, 4)), metrics) for _ in range(4)]
        return np.mean([report.scores[name] for report in reports])

    assert mean_score(held_out=True) == pytest.approx(1 / 4, abs=0.06)
    assert mean_score(held_out=False) > 1 / 3


@pytest.mark.parametrize("held_out", [False, True])
def test_a_perfect_code_of_sorted_rows_scores_1_without_shuffling(held_out):
    factors = np.indices((3, 6, 10)).reshape(3, -1).T
    assert evaluate(factors, factors, {"factor_vae": {"held_out": held_out}}, shuffle=False).scores == {
        "factor_vae": 1
    }


def test_a_perfect_code_of_few_rows_scores_1():
    factors = np.random.default_rng(0).random((150, 4))
    assert evaluate(factors, factors, "factor_vae").scores["factor_vae"] > 0.9
