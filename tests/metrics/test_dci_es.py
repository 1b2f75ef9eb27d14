import numpy as np
import pytest

import pipeline
from pipeline.metrics.prediction.dci_es import explicitness


def dci_es(latents, factors, **options):
    return pipeline.evaluate(latents, factors, {"dci_es": options}, shuffle=False)


def test_a_curve_gives_the_value_of_the_authors_code():
    losses = np.array([[0.8], [0.4], [0.5], [0.1]])
    assert explicitness(np.array([1, 2, 4, 8]), losses, np.ones(1)) == pytest.approx([0.514286], abs=1e-6)


def test_three_classes_need_two_levels():
    labels = np.resize([0, 1, 2], 270)
    scores = dci_es(np.column_stack([labels, 0 * labels]), np.array(list("abc"))[labels], trees=1).scores
    area, baseline = (1 / 3) / 2, 2 / 3  # one cut misses a class in three, and two miss none
    assert scores == pytest.approx({"dci_explicitness": 1 - 2 * area / (31 * baseline), "dci_size": 0.5})


@pytest.mark.slow
def test_one_deep_forest_gives_the_curves_of_a_forest_per_depth():
    rng = np.random.default_rng(0)
    factors = rng.random((600, 2))
    ours, theirs = (
        dci_es(factors @ [[1, 1], [1, -1]], factors, trees=20, engine=name) for name in ("native", "sklearn")
    )
    assert ours.scores == pytest.approx(theirs.scores, abs=0.01)
    np.testing.assert_allclose(
        *(report.artifacts["loss_by_depth"].values for report in (ours, theirs)), atol=0.08
    )


def test_mixing_lowers_explicitness_but_noise_does_not():
    rng = np.random.default_rng(0)
    factors = rng.random((900, 4))
    codes = factors, factors @ np.linalg.qr(rng.standard_normal((4, 4))).Q, rng.random((900, 4))
    clean, mixed, noise = (dci_es(code, factors, trees=20).scores["dci_explicitness"] for code in codes)
    assert mixed < clean - 0.02
    assert noise > clean
