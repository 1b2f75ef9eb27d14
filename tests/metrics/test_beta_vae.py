import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

from pipeline import evaluate
from tests.metrics.simulation import Function, simulate

MIXING = np.random.default_rng(1).standard_normal((4, 4))


def literal_examples(count, batch_size, rng):
    labels, features = rng.integers(4, size=count), []
    for factor in labels:
        first, second = rng.random((2, batch_size, 4))
        second[:, factor] = first[:, factor]
        features.append(np.abs(first @ MIXING - second @ MIXING).mean(axis=0))
    return features, labels


def test_it_matches_the_procedure_written_out():
    rng = np.random.default_rng(0)
    expected = (
        LogisticRegression().fit(*literal_examples(4000, 8, rng)).score(*literal_examples(4000, 8, rng))
    )
    options = {"train_examples": 4000, "test_examples": 4000, "batch_size": 8}
    report = simulate(Function(lambda f: f @ MIXING), {"beta_vae": options}, protocol="classic")
    assert 0.4 < expected < 0.9
    assert report.scores["beta_vae"] == pytest.approx(expected, abs=0.03)


def test_one_missing_factor_goes_unseen_but_two_do_not():
    assert simulate(Function(lambda f: f[:, :3]), "beta_vae").scores == {"beta_vae": 1}
    assert simulate(Function(lambda f: f[:, :2]), "beta_vae").scores["beta_vae"] == pytest.approx(0.75)


def test_a_row_is_never_paired_with_itself():
    # With two rows to a value, pairing a row with itself would halve the differences and reveal the factor.
    rng = np.random.default_rng(0)
    factors = np.column_stack([np.arange(500) // 2, rng.integers(2, size=500)])
    report = evaluate(rng.random((500, 1)), factors, {"beta_vae": {"batch_size": 16}}, protocol="classic")
    assert report.scores["beta_vae"] < 0.65


@pytest.mark.parametrize("scale", [1e-3, 1e-170, 1e200])
def test_units_matter_only_to_the_classic_score(scale):
    factors, metrics = np.random.default_rng(0).random((300, 3)), {"beta_vae": {"batch_size": 16}}
    assert evaluate(factors * scale, factors, metrics).scores == {"beta_vae": 1}
    assert evaluate(factors * scale, factors, metrics, protocol="classic").scores["beta_vae"] < 0.9
