from dataclasses import dataclass

import numpy as np
import pytest

from pipeline.core import Reads
from pipeline.encoders.stock import Disentangled, Rotated
from pipeline.worlds.grid import Grid
from tests.metrics.simulation import Function, simulate

WORLD = Grid(sizes=[3, 4])


@dataclass(frozen=True)
class Pictures(Grid):
    """Each factor is the brightness of one row of a small image."""

    def observe(self, values):
        return values[:, :, None] * np.ones(3)


@pytest.mark.parametrize(
    ("decode", "expected"),
    [
        (lambda z: z, 1),
        (lambda z: z * [1, 0], 0.5),  # the second factor never responds
        (np.zeros_like, 0),
    ],
)
def test_cg_is_the_share_of_factors_that_their_own_latent_controls(decode, expected):
    assert simulate(Function(np.copy, decode), "cg", WORLD).scores["cg"] == pytest.approx(expected)


def test_rotation_lowers_it():
    scores = [simulate(encoder, "cg", samples=600).scores["cg"] for encoder in (Disentangled(0), Rotated(0))]
    assert scores[0] > 0.85 > 0.15 > scores[1]


def test_the_classifier_reads_images():
    world = Pictures(sizes=[3, 4])
    encoder = Function(lambda images: images.mean(axis=2), world.observe, Reads.OBSERVATIONS)
    assert simulate(encoder, "cg", world).scores == {"cg": 1}


def test_a_broken_decoder_is_named():
    assert "decoder" in simulate(Function(np.copy, lambda z: z * np.nan), "cg", WORLD).skipped["cg"]
