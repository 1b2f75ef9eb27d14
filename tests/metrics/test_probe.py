import numpy as np
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pipeline
from pipeline.estimators import predictors


@pytest.fixture(scope="module")
def stock_codes():
    rng = np.random.default_rng(0)
    factors = rng.random((6000, 4))
    turned = (factors - 0.5) @ np.linalg.qr(np.random.default_rng(7).standard_normal((4, 4))).Q
    legacy_noise = np.random.RandomState(4).standard_normal(factors.shape)
    return factors, {
        "disentangled": factors[:, [2, 0, 3, 1]] * [1, 1.4, 0.7, 1.1]
        + 0.02 * rng.standard_normal(factors.shape),
        "rotated": turned + 0.02 * rng.standard_normal(factors.shape),
        "sinh-scrambled": np.sinh(4 * turned / turned.std(axis=0)) + 0.02 * legacy_noise,
    }


@pytest.mark.parametrize("engine", ["native", pytest.param("sklearn", marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("code", "structure", "forest", "linear"),
    [
        ("disentangled", 0.980, 0.994, 0.995),
        ("rotated", 0.361, 0.988, 0.995),
        ("sinh-scrambled", 0.366, 0.993, 0.183),
    ],
)
def test_classic_probes_and_dci_give_the_reference_values(
    stock_codes, engine, code, structure, forest, linear
):
    factors, codes = stock_codes
    metrics = {name: {"engine": engine} for name in ("dci", "probe")}
    scores = pipeline.evaluate(codes[code], factors, metrics, protocol="classic", shuffle=False).scores
    assert scores["dci_disentanglement"] == pytest.approx(structure, abs=0.01)
    assert scores["dci_completeness"] == pytest.approx(structure, abs=0.01)
    assert scores["dci_informativeness"] == scores["probe_forest"] == pytest.approx(forest, abs=0.005)
    assert scores["probe_linear"] == pytest.approx(linear, abs=0.001)


def test_the_classic_linear_probe_regresses_numbers_and_classifies_categories():
    rng = np.random.default_rng(0)
    factors = rng.integers(4, size=(300, 2))
    signal = factors + rng.standard_normal((300, 2))
    latents = np.column_stack([signal * [1e-9, 1e9], signal[:, 0], np.full(300, 0.1)])
    report = pipeline.evaluate(
        latents, factors, "probe", protocol="classic", shuffle=False, factor_kinds={"f1": "categorical"}
    )
    models = LinearRegression(), make_pipeline(StandardScaler(), LogisticRegression())
    expected = {
        f"f{j}": model.fit(signal[:200], factors[:200, j]).score(signal[200:], factors[200:, j])
        for j, model in enumerate(models)
    }
    assert report.per_factor["probe_linear"]["f0"] == pytest.approx(expected["f0"], abs=1e-9)
    assert report.per_factor["probe_linear"]["f1"] == pytest.approx(expected["f1"], abs=0.011)


@pytest.mark.parametrize(("protocol", "name"), [("default", "fit_tuned_forests"), ("classic", "fit_forests")])
def test_one_forest_serves_probe_and_dci(monkeypatch, protocol, name):
    calls, fit = [], getattr(predictors, name)
    monkeypatch.setattr(predictors, name, lambda *args, **options: calls.append(1) or fit(*args, **options))
    factors = np.random.default_rng(0).random((60, 2))
    factors[0] = 1000  # a stray row, so that both metrics read a clipped copy
    pipeline.evaluate(factors, factors, ["probe", "dci"], protocol=protocol)
    assert len(calls) == 1
