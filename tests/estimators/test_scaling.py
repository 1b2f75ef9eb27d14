import numpy as np
import pytest

from pipeline import evaluate
from pipeline.estimators.scaling import deviations

RNG = np.random.default_rng(0)
FACTORS = RNG.integers(3, size=(300, 2))
LATENTS = FACTORS + 0.4 * RNG.standard_normal(FACTORS.shape)


@pytest.mark.parametrize("scale", [1e-170, 1, 1e200])
def test_deviations_in_any_units(scale):
    columns = np.column_stack([LATENTS, np.full(300, 0.1)]) * scale
    np.testing.assert_allclose(deviations(columns), [*LATENTS.std(axis=0) * scale, 0], rtol=1e-12)


@pytest.mark.parametrize("scale", [1e-170, 1e200])
@pytest.mark.parametrize(
    "metrics",
    [
        ["explicitness", "infomec", "factor_vae", "z_max"],
        {"explicitness": {"classifier": "one_vs_rest"}, "sap": {"scorer": "tree"}},
    ],
)
def test_extreme_units_change_no_score(metrics, scale):
    expected = evaluate(LATENTS, FACTORS, metrics).scores
    assert evaluate(LATENTS * scale, FACTORS, metrics).scores == pytest.approx(expected, abs=1e-6)
