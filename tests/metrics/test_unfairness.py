import numpy as np
import pytest

import pipeline
from pipeline.core import Representation, Simulator
from pipeline.encoders.stock import Disentangled, Rotated
from pipeline.metrics.intervention.unfairness import disparity
from pipeline.scoring.library import requests_for
from pipeline.scoring.run import score
from pipeline.worlds.uniform import Correlated, Independent
from tests.stages import represented


def unfairness(data, **options):
    return score(data, requests_for({"unfairness": {"train_examples": 1000, **options}}))


def of_bits(encode, agreement):
    """Two bits that are equal with this probability."""

    def sample(rows, rng):
        first = rng.integers(2, size=rows)
        return np.column_stack([first, first ^ (rng.random(rows) > agreement)]).astype(float)

    rng = np.random.default_rng(0)
    factors = sample(100, rng)
    return Representation.of(encode(factors, rng), factors, simulator=Simulator(sample, encode))


def test_histograms_give_the_value_of_disentanglement_lib():
    predictions = np.array([np.arange(10) >= zeros for zeros in (8, 5, 2)], dtype=int)
    assert disparity(predictions) == pytest.approx(0.2)


@pytest.mark.parametrize("engine", ["native", "sklearn"])
def test_a_classifier_that_leans_on_a_correlated_factor_is_unfair(engine):
    report = unfairness(of_bits(lambda bits, rng: bits[:, :1], agreement=0.8), engine=engine)
    assert report.per_factor["unfairness"] == {"f0": 0, "f1": 0.5}  # the second is guessed from the first
    assert report.scores == {"unfairness": 0.25}


def test_correlation_and_encoder_noise_alone_are_not_unfair():
    data = of_bits(lambda bits, rng: bits + 0.1 * rng.standard_normal(bits.shape), agreement=0.8)
    assert unfairness(data).scores == {"unfairness": 0}


def test_noise_that_is_redrawn_counts_as_unfair_as_in_disentanglement_lib():
    data = of_bits(lambda bits, rng: bits + 0.5 * rng.standard_normal(bits.shape), agreement=0.5)
    repeated, redrawn = (
        unfairness(data, batch_size=5, redraw_noise=on).scores["unfairness"] for on in (False, True)
    )
    assert redrawn > repeated
    assert requests_for("unfairness", "disentanglement_lib")[0].options["redraw_noise"]


def test_a_rotation_of_continuous_factors_is_less_fair_than_a_clean_code():
    clean, turned = (
        unfairness(represented(Independent(2), encoder, 100, 0), bins=6).scores["unfairness"]
        for encoder in (Disentangled(), Rotated())
    )
    assert turned > 2 * clean


def test_it_needs_a_simulator_and_two_factors():
    factors = Correlated().sample(50, np.random.default_rng(0))
    assert "stored rows cannot" in pipeline.evaluate(factors, factors, "unfairness").skipped["unfairness"]
    assert "2 factors" in unfairness(represented(Independent(1), Rotated(), 50, 0)).skipped["unfairness"]
