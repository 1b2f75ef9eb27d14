"""Ridge, logistic regression and the forest with their tuning, against scikit-learn."""

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import balanced_accuracy_score, log_loss, r2_score
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeRegressor

from pipeline.estimators import ridge, tuned_logistic
from pipeline.estimators.predictors import scored
from pipeline.estimators.trees import Fit
from pipeline.estimators.trees.tuning import DEPTHS, tuned_forest


@pytest.mark.parametrize("width", [5, 80])
def test_ridge_takes_the_penalty_with_the_least_cross_validated_error(width, monkeypatch):
    monkeypatch.setattr(ridge, "PENALTIES", penalties := np.logspace(-3, 2, 6))
    rng = np.random.default_rng(0)
    inputs, query = rng.normal(size=(2, 60, width))
    targets, folds = inputs[:, :2] + [0.1, 2] * rng.normal(size=(60, 2)), list(KFold(5).split(inputs))
    fit = ridge.tuned_ridge(inputs, targets, query, folds)
    for column, target in enumerate(targets.T):
        validated = [
            np.concatenate([Ridge(48 * p).fit(inputs[a], target[a]).predict(inputs[b]) for a, b in folds])
            for p in penalties
        ]
        best = np.square(validated - target).sum(axis=1).argmin()
        np.testing.assert_allclose(fit.validated[:, column], validated[best], atol=1e-8)
        expected = Ridge(60 * penalties[best]).fit(inputs, target).predict(query)
        np.testing.assert_allclose(fit.predictions[:, column], expected, atol=1e-8)


@pytest.mark.parametrize("width", [4, 90], ids=["newton", "lbfgs"])
def test_logistic_regression_takes_the_penalty_with_the_least_balanced_loss(width):
    rng = np.random.default_rng(0)
    inputs, query = rng.normal(size=(2, 300, width))
    labels = np.digitize(inputs[:, 0] + 0.5 * rng.normal(size=300), [0, 1.3])
    fit, held = np.arange(200), np.arange(200, 300)

    def model(rows, penalty):
        settings = {"C": 1 / (penalty * len(rows)), "class_weight": "balanced", "tol": 1e-7, "max_iter": 1000}
        return LogisticRegression(**settings).fit(inputs[rows], labels[rows])

    def loss(penalty):
        weights = 1 / np.bincount(labels[held])[labels[held]]
        return log_loss(labels[held], model(fit, penalty).predict_proba(inputs[held]), sample_weight=weights)

    expected = model(np.arange(300), min(tuned_logistic.PENALTIES, key=loss)).predict_proba(query)
    ours = np.exp(tuned_logistic.tuned_log_probabilities(inputs, labels, query, (fit, held)))
    np.testing.assert_allclose(ours, expected, atol=5e-3)


@pytest.mark.parametrize("signal", [0, 1])
def test_the_forest_is_read_at_the_depth_with_the_least_cross_validated_error(signal):
    rng = np.random.default_rng(0)
    train, query = rng.random((2, 200, 3))
    target, folds = signal * train[:, 0] + 0.1 * rng.normal(size=200), list(KFold(5).split(train))

    def tree(depth):
        return DecisionTreeRegressor(max_depth=depth, random_state=0) if depth else DummyRegressor()

    def grow(inputs, known, asked, depths, fold):
        trees = [tree(depth).fit(inputs, known) for depth in depths]
        return np.array([t.feature_importances_ for t in trees]), np.array(
            [t.predict(asked)[:, None] for t in trees]
        )

    def error(depth):
        return sum(
            np.square(tree(depth).fit(train[a], target[a]).predict(train[b]) - target[b]).sum()
            for a, b in folds
        )

    depth = min([0, *DEPTHS], key=error)
    trees = [tree(depth).fit(train[rows], target[rows]) for rows, _ in folds]
    importance, outputs = tuned_forest(grow, train, target, query, folds, None)
    np.testing.assert_allclose(outputs[:, 0], np.mean([one.predict(query) for one in trees], axis=0))
    np.testing.assert_allclose(importance, sum(one.feature_importances_ for one in trees) if signal else 0)


def test_quality_is_r2_or_balanced_accuracy():
    rng = np.random.default_rng(0)
    truth = np.c_[rng.random(200), rng.choice(3, 200, p=[0.8, 0.15, 0.05])]
    guesses = np.where(rng.random(truth.shape) < 0.7, truth, rng.permutation(truth))
    expected = r2_score(truth[:, 0], guesses[:, 0]), balanced_accuracy_score(truth[:, 1], guesses[:, 1])
    assert scored(
        Fit(np.empty((0, 2)), guesses), truth, np.array([False, True]), True
    ).quality == pytest.approx(expected)
