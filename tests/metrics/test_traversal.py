from dataclasses import dataclass

import numpy as np
import pytest

from pipeline.core import Reads
from pipeline.encoders.stock import Disentangled, Rotated
from pipeline.metrics.intervention.traversal import monotonicity, smoothness
from pipeline.worlds.uniform import Independent
from tests.metrics.simulation import Function, simulate


def test_the_values_that_latte_gives():
    sweep = np.array([[0, 1, 3, 2.5, 6]])
    assert smoothness(sweep) == pytest.approx(0.225)
    assert monotonicity(sweep) == pytest.approx(0.5)


def test_a_flat_sweep_is_smooth_and_has_no_direction():
    sweeps = np.array([[0, 1, 3, 2.5, 6], [1, 1, 1, 1, 1]])
    assert smoothness(sweeps) == pytest.approx((0.225 + 1) / 2)
    assert monotonicity(sweeps) == pytest.approx(0.5)


@pytest.mark.parametrize("encoder", [Disentangled(), Rotated(), Function(np.negative, np.negative)])
def test_linear_codes_score_one_whatever_their_sign(encoder):
    assert simulate(encoder, "traversal").scores == {"smoothness": 1, "monotonicity": 1}


@pytest.mark.parametrize("steps", [5, 12])
def test_a_parabola_bends_equally_at_every_step(steps):
    report = simulate(Function(np.sqrt, np.square), {"traversal": {"steps": steps}})
    assert report.scores["smoothness"] == pytest.approx(1 - 1 / (steps - 2))


def test_a_decoder_that_ignores_its_latents_has_no_monotonicity():
    assert list(simulate(Function(np.copy, np.zeros_like), "traversal").skipped) == ["monotonicity"]


@dataclass(frozen=True)
class Pictures(Independent):
    def observe(self, values):
        return 5 - values[:, :, None] * np.arange(3)


def test_factors_are_measured_in_images():
    world = Pictures()
    encoder = Function(lambda images: 5 - images[:, :, 1], world.observe, Reads.OBSERVATIONS)
    assert simulate(encoder, "traversal", world).scores == {"smoothness": 1, "monotonicity": 1}


@dataclass(frozen=True)
class Folded(Independent):
    def observe(self, values):
        return np.column_stack([np.abs(values[:, 0] - 0.5), values[:, 1:]])


def test_a_factor_that_cannot_be_measured_gets_a_warning():
    report = simulate(Function(np.copy, np.copy, Reads.OBSERVATIONS), "traversal", Folded())
    assert ["'shape'" in warning for warning in report.warnings if "linear model" in warning] == [True]
