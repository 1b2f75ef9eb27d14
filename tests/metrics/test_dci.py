import numpy as np
import pytest
from sklearn.linear_model import Lasso
from sklearn.metrics import r2_score

import pipeline
from pipeline.metrics.prediction.dci import summarise

D, C, INFO = "dci_disentanglement", "dci_completeness", "dci_informativeness"
PREDICTORS = ["forest", "boosting", "lasso"]


def mixed(rows=600):
    rng = np.random.default_rng(0)
    factors = rng.integers(4, size=(rows, 2)).astype(float)
    return factors @ [[1, 0.5, 0], [0.2, 1, 0]] + 0.3 * rng.standard_normal((rows, 3)), factors


def dci(latents, factors, protocol="classic", **options):
    return pipeline.evaluate(latents, factors, {"dci": options}, protocol=protocol, shuffle=False, workers=1)


def test_a_matrix_gives_the_values_of_disentanglement_lib():
    scores = summarise(np.array([[0.9, 0.1], [0, 0], [0.2, 0.3]])).scores
    assert scores == pytest.approx({D: 0.363686, C: 0.528280}, abs=1e-6)


def test_a_factor_that_no_latent_serves_is_incomplete():
    assert summarise(np.array([[1.0, 0], [0, 0]])).scores == {D: 1, C: 0.5}


@pytest.mark.slow
@pytest.mark.parametrize("predictor", ["forest", "boosting"])
def test_the_engines_agree(predictor):
    ours, theirs = (dci(*mixed(), predictor=predictor, engine=name).scores for name in ("native", "sklearn"))
    assert ours == pytest.approx(theirs, abs=0.01)
    assert ours != theirs


@pytest.mark.parametrize("predictor", ["forest", "boosting"])
def test_duplicating_every_latent_halves_completeness(predictor):
    factors = mixed()[1]
    scores = dci(np.hstack([factors, factors]), factors, predictor=predictor).scores
    assert scores == pytest.approx({D: 1, C: 1 - np.log(2) / np.log(4), INFO: 1}, abs=1e-6)


def test_the_lasso_is_that_of_eastwood_and_williams():
    latents, factors = mixed()
    inputs, targets = (
        (part - part[:400].mean(axis=0)) / part[:400].std(axis=0) for part in (latents, factors)
    )
    model = Lasso(0.02).fit(inputs[:400], targets[:400])
    report = dci(latents, factors, predictor="lasso")
    np.testing.assert_allclose(report.artifacts["importance_matrix"].values, np.abs(model.coef_.T), atol=1e-3)
    assert report.scores[INFO] == pytest.approx(
        r2_score(targets[400:], model.predict(inputs[400:])), abs=1e-4
    )


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_a_categorical_factor_is_scored_by_accuracy(predictor):
    labels = np.resize([0, 1, 2], 300)
    latents = np.eye(3)[labels]
    labels[-10:] = 3  # a class that no training row has
    plain, balanced = (
        dci(latents, np.array(list("abcd"))[labels], protocol, predictor=predictor).scores[INFO]
        for protocol in ("classic", "default")
    )
    assert (plain, balanced) == pytest.approx((0.9, 0.75))


def test_informativeness_is_held_out_except_in_carbonneaus_recipe():
    rng = np.random.default_rng(0)
    noise, factors = rng.random((300, 3)), rng.random((300, 2))
    assert dci(noise, factors).scores[INFO] < 0
    assert dci(noise, factors, recipe="carbonneau").scores[INFO] > 0.8


def test_carbonneaus_informativeness_assumes_a_uniform_factor():
    factor = np.resize([0.0, 4, 5, 6, 10], 200)
    scores = dci(np.zeros((200, 2)), factor**3, "carbonneau", predictor="lasso").scores
    assert scores[INFO] == 0  # 1 - 12 MSE is negative
    factor = np.r_[0.0, 10, np.resize([4, 6], 198)]
    scores = dci(np.zeros((200, 2)), factor, "carbonneau", predictor="lasso").scores
    assert scores[INFO] == pytest.approx(1 - 12 * (factor / 10).var())


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_the_order_of_latents_and_factors_only_reorders_the_matrix(predictor):
    latents, factors = mixed(200)
    plain = dci(latents, factors, "default", predictor=predictor)
    moved = dci(latents[:, [2, 0, 1]], factors[:, ::-1], "default", predictor=predictor)
    assert moved.scores == pytest.approx(plain.scores, abs=1e-12)
    matrices = [report.artifacts["importance_matrix"].values for report in (plain, moved)]
    np.testing.assert_allclose(matrices[0][[2, 0, 1], ::-1], matrices[1], atol=1e-12)


@pytest.mark.parametrize("predictor", PREDICTORS)
def test_each_score_is_skipped_only_where_it_is_undefined(predictor):
    latents, factors = mixed(90)
    assert set(dci(latents[:, :1], factors, predictor=predictor).skipped) == {C}
    assert set(dci(latents, factors[:, :1], predictor=predictor).skipped) == {D}
    assert set(dci(0 * latents, factors, predictor=predictor).skipped) == {D, C}


@pytest.mark.parametrize("spare", [0, 30])
def test_a_factor_that_the_tuned_forest_cannot_predict_counts_0(spare):
    rng = np.random.default_rng(0)
    factors = rng.random((400, 4))
    scores = dci(np.c_[factors[:, :3], rng.random((400, spare))], factors, "default").scores
    assert scores == pytest.approx({D: 0.75, C: 0.75, INFO: 0.75}, abs=0.02)


def test_an_option_that_the_predictor_does_not_read_is_refused():
    with pytest.raises(ValueError, match=r"metric\.dci\.trees has no effect with predictor=lasso"):
        dci(*mixed(60), predictor="lasso", trees=5)
    assert dci(*mixed(60), predictor="lasso", trees=60).scores  # as a stored config lists it


def test_a_factor_without_variance_in_the_held_out_rows_has_no_r2():
    latents, factors = mixed(90)
    factors[60:, 1] = 0.1
    report = dci(latents, factors)
    assert "'f1' has one value" in report.skipped[INFO]
    assert (set(report.scores), set(report.per_factor[INFO])) == ({D, C}, {"f0"})


@pytest.mark.parametrize(
    ("protocol", "words"),
    [
        ("default", "cross-validated depth"),
        ("classic", "60 trees"),
        ("disentanglement_lib", "boosted"),
        ("carbonneau", "10 trees of depth 8"),
    ],
)
def test_the_predictor_is_named_beside_the_scores(protocol, words):
    assert any(words in note for note in dci(*mixed(60), protocol).notes)
