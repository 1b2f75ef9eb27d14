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
def test_discrete_codes_in_closed_form(latents, info_m, info_c):
    scores = evaluate(np.column_stack(latents), FACTORS, "infomec").scores
    assert scores == pytest.approx({"info_m": info_m, "info_e": 1, "info_c": info_c}, abs=1e-3)


def test_a_missing_factor_costs_its_share_of_info_e_and_leaves_info_c_undefined():
    report = evaluate(FACTORS[:, :2], FACTORS, "infomec")
    assert report.scores == pytest.approx({"info_m": 1, "info_e": 2 / 3}, abs=1e-3)
    assert "0 / 0" in report.skipped["info_c"]


@pytest.mark.parametrize("estimator", ["knn", "binned", "robust"])
def test_a_collapsed_latent_is_not_active(estimator):
    noise = 0.01 * np.random.default_rng(0).standard_normal((len(FACTORS), 4))
    latents = np.column_stack([FACTORS, 0 * A]) + noise
    metrics = {"infomec": {"estimator": estimator}}
    narrow, wide = (evaluate(latents[:, :width], FACTORS, metrics).scores for width in (3, 4))
    assert (narrow["info_m"], narrow["info_c"]) == pytest.approx((wide["info_m"], wide["info_c"]))
