import numpy as np
import pytest

from pipeline import evaluate

FACTORS = np.random.default_rng(0).integers(6, size=(900, 3))
A, B, C = FACTORS.T


@pytest.mark.parametrize(
    ("latents", "set_size", "expected"),
    [
        ([A, B, C], 1, 1),
        ([A + B, C], 1, 1 - 1 / 3),  # one pair of three shares its latent
        ([A + B + C], 1, 0),
        ([A, A + B, B, C, -C], 2, 1 - (1 / 3) / 3),  # one pair shares one latent of three
    ],
)
def test_overlap_of_the_sets(latents, set_size, expected):
    report = evaluate(np.column_stack(latents), FACTORS, {"uc": {"set_size": set_size}})
    assert report.scores["uc"] == pytest.approx(expected)


def test_sets_cannot_outnumber_the_latents():
    assert "4 latents" in evaluate(FACTORS, FACTORS, {"uc": {"set_size": 4}}).skipped["uc"]
