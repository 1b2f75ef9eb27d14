import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict, cross_val_score
from sklearn.preprocessing import minmax_scale
from sklearn.tree import DecisionTreeClassifier

from pipeline import evaluate

RNG = np.random.default_rng(0)
CLASSES = RNG.integers(4, size=150)
LATENTS = np.column_stack([CLASSES % 3 + 0.5 * RNG.standard_normal(150), RNG.standard_normal(150)])


def matrix(factors, protocol="classic", **options):
    return evaluate(LATENTS, factors, {"sap": options}, protocol=protocol).artifacts["sap_matrix"].values


def test_r2_is_the_gap_of_squared_correlations():
    best, second = np.corrcoef(CLASSES, LATENTS.T)[0, 1:] ** 2
    assert evaluate(LATENTS, CLASSES, "sap", protocol="classic").scores["sap"] == pytest.approx(
        abs(best - second)
    )


@pytest.mark.parametrize("kind", ["discrete", "categorical"])
def test_the_default_is_the_gap_of_held_out_r2(kind):
    latents = np.c_[CLASSES, CLASSES, 0 * CLASSES] + [0.5, 2, 1] * np.random.default_rng(1).normal(
        size=(150, 3)
    )
    inputs = np.eye(4)[CLASSES] if kind == "categorical" else CLASSES[:, None]
    fitted, constant = (
        ((cross_val_predict(model, inputs, latents, cv=5) - latents) ** 2).sum(axis=0)
        for model in (LinearRegression(), DummyRegressor())
    )
    best, second, _ = 1 - fitted / constant
    report = evaluate(latents, CLASSES, "sap", shuffle=False, factor_kinds=[kind])
    assert report.scores["sap"] == pytest.approx(best - second)


def test_a_categorical_factor_gets_the_r2_of_its_dummies_whatever_their_names():
    dummies = np.eye(4)[CLASSES]
    expected = [LinearRegression().fit(dummies, latent).score(dummies, latent) for latent in LATENTS.T]
    for names in (["a", "b", "c", "d"], ["c", "a", "d", "b"]):
        np.testing.assert_allclose(matrix(np.array(names)[CLASSES])[:, 0], expected)


def test_one_deep_tree_gives_what_a_search_over_depths_gives():
    latent = minmax_scale(LATENTS[:, :1])
    trees = [DecisionTreeClassifier(max_depth=depth) for depth in range(1, 10)]
    best = max(trees, key=lambda tree: cross_val_score(tree, latent, CLASSES, cv=10).mean())
    assert matrix(CLASSES, scorer="tree")[0, 0] == best.fit(latent, CLASSES).score(latent, CLASSES)


def test_disentanglement_lib_classifies_only_the_discrete_factors():
    factors = np.column_stack([CLASSES, LATENTS.sum(axis=1)])
    mixed, classified, r2 = (
        matrix(factors, "disentanglement_lib"),
        matrix(factors, scorer="svc"),
        matrix(factors),
    )
    np.testing.assert_array_equal(mixed, np.column_stack([classified[:, 0], r2[:, 1]]))
    assert not np.allclose(classified[:, 1], r2[:, 1])


def test_a_latent_in_tiny_units_counts_in_full():
    scales = np.r_[1e-9, np.ones(LATENTS.shape[1] - 1)]
    expected = evaluate(LATENTS, CLASSES, "sap").scores
    assert evaluate(LATENTS * scales, CLASSES, "sap").scores == pytest.approx(expected)
    assert evaluate(LATENTS * 1e-9, CLASSES, "sap").scores == pytest.approx(expected)
