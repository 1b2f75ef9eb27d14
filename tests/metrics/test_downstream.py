import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import pipeline
from pipeline.estimators import predictors
from tests.metrics.simulation import note_codes


def noisy(rows):
    rng = np.random.default_rng(0)
    factors = rng.integers([2, 3], size=(rows, 2))
    return factors + 0.5 * rng.standard_normal((rows, 2)), factors


@pytest.mark.slow
def test_scores_are_scikit_learns_accuracies_and_their_ratio():
    latents, factors = noisy(900)

    def accuracy(size):
        models = [GradientBoostingClassifier(random_state=0).fit(latents[:size], f[:size]) for f in factors.T]
        return np.mean(
            [model.score(latents[600:], f[600:]) for model, f in zip(models, factors.T, strict=True)]
        )

    report = pipeline.evaluate(latents, factors, "downstream", protocol="classic", shuffle=False)
    few, many = accuracy(100), accuracy(600)
    assert report.scores == pytest.approx(
        {"downstream_accuracy": many, "downstream_efficiency": few / many}, abs=0.015
    )
    assert "few_training_rows" in note_codes(report)


def test_training_stops_at_ten_thousand_rows():
    latents, factors = noisy(15_300)
    report = pipeline.evaluate(latents[:, :1], factors[:, :1], "downstream")
    assert report.artifacts["accuracy_by_training_size"].rows == ["10", "100", "1000", "10000"]


def test_efficiency_needs_more_than_a_hundred_training_rows():
    report = pipeline.evaluate(*noisy(150), "downstream")
    assert list(report.scores) == ["downstream_accuracy"]
    assert "has 100" in report.skipped["downstream_efficiency"]


def test_classes_that_training_never_saw_give_no_accuracy_and_no_efficiency():
    factor = np.repeat([0, 1, 2, 3], [100, 100, 50, 50])
    report = pipeline.evaluate(factor, factor, "downstream", shuffle=False)
    assert (report.scores, list(report.skipped)) == ({"downstream_accuracy": 0}, ["downstream_efficiency"])


def test_boosted_dci_shares_the_largest_fit(monkeypatch):
    sizes, fit = [], predictors.fit_boosting
    monkeypatch.setattr(
        predictors,
        "fit_boosting",
        lambda train, *args, **options: sizes.append(len(train)) or fit(train, *args, **options),
    )
    scores = pipeline.evaluate(*noisy(300), ["dci", "downstream"], protocol="disentanglement_lib").scores
    assert sorted(sizes) == [10, 100, 200]
    assert scores["downstream_accuracy"] == scores["dci_informativeness"]
