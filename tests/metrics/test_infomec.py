from itertools import product

import numpy as np
import pytest

from pipeline import evaluate

FACTORS = np.array(list(product(range(3), repeat=3)) * 10)
A, B, C = FACTORS.T


@pytest.mark.parametrize(
    ("latents", "info_m", "info_c"),
    [
        ([A, B, C], 1, 1),
        ([3 * A + B, C], (1 / 4 + 1) / 2, 1),  # (1/2 - 1/3) / (1 - 1/3) for the shared latent
        ([A, A, B, C], 1, (1 / 3 + 2) / 3),  # (1/2 - 1/4) / (1 - 1/4) for the repeated factor
    ],
)
@pytest.mark.parametrize("protocol", ["default", "classic"])
def test_discrete_codes_in_closed_form(latents, info_m, info_c, protocol):
    scores = evaluate(np.column_stack(latents), FACTORS, "infomec", protocol=protocol).scores
    assert scores == pytest.approx({"info_m": info_m, "info_e": 1, "info_c": info_c}, abs=1e-3)


def test_a_missing_factor_costs_its_share():
    scores = evaluate(FACTORS[:, :2], FACTORS, "infomec").scores
    assert scores == pytest.approx({"info_m": 1, "info_e": 2 / 3, "info_c": 2 / 3}, abs=0.01)
    report = evaluate(FACTORS[:, :2], FACTORS, "infomec", protocol="classic")
    assert report.scores == pytest.approx({"info_m": 1, "info_e": 2 / 3}, abs=1e-3)
    assert "0 / 0" in report.skipped["info_c"]


@pytest.mark.parametrize("estimator", ["knn", "binned", "adjusted"])
def test_a_collapsed_latent_is_not_active(estimator):
    noise = 0.01 * np.random.default_rng(0).standard_normal((len(FACTORS), 4))
    latents = np.column_stack([FACTORS, 0 * A]) + noise
    metrics = {"infomec": {"estimator": estimator}}
    narrow, wide = (evaluate(latents[:, :width], FACTORS, metrics).scores for width in (3, 4))
    assert (narrow["info_m"], narrow["info_c"]) == pytest.approx((wide["info_m"], wide["info_c"]))
