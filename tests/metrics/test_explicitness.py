import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from pipeline import evaluate
from tests.metrics.simulation import note_codes


def noisy_code(classes):
    rng = np.random.default_rng(0)
    labels = rng.integers(classes, size=300)
    return np.round(labels[:, None] + rng.standard_normal((300, 2))), labels  # rounded, so that AUC has ties


@pytest.mark.parametrize("classes", [2, 4])
def test_it_matches_scikit_learn(classes):
    latents, labels = noisy_code(classes)
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(latents[:200], labels[:200])
    expected = roc_auc_score(np.eye(classes)[labels[200:]], model.predict_proba(latents[200:]))
    assert evaluate(latents, labels, "explicitness", shuffle=False).scores["explicitness"] == pytest.approx(
        expected
    )


@pytest.mark.parametrize("row", [0, -1])
def test_a_class_on_one_side_of_the_split_is_left_out_with_a_note(row):
    latents, labels = noisy_code(3)
    whole = evaluate(latents, labels, "explicitness", shuffle=False)
    labels[row] = 7
    report = evaluate(latents, labels, "explicitness", shuffle=False)
    assert report.scores == pytest.approx(whole.scores, abs=0.02)
    assert "unscored_class" in note_codes(report)


def test_rows_sorted_by_class_need_the_shuffle():
    labels = np.arange(300) // 100
    assert "has one value" in evaluate(labels, labels, "explicitness", shuffle=False).skipped["explicitness"]
    assert evaluate(labels, labels, "explicitness").scores == {"explicitness": 1}
