from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

import pipeline
from benchmarks.intervals import CASES, simulate
from pipeline import Need, NotApplicable, Result, Score, metric
from pipeline.core import Context, Latents, Representation
from pipeline.core.context import shared_by_latents
from pipeline.encoders.stock import Disentangled
from pipeline.estimators.predictors import scored
from pipeline.estimators.trees import Fit
from pipeline.scoring import calibration, replicates
from pipeline.scoring.intervals import interval
from pipeline.scoring.library import requests_for
from pipeline.scoring.run import score
from pipeline.worlds.uniform import Independent
from tests.metrics.information_cases import correlated
from tests.stages import represented


def calibrated(latents, factors, metrics, **settings):
    return pipeline.evaluate(latents, factors, metrics, calibrate=True, **settings)


def cell(encoder, rows, metrics, seed=0, calibrate=True):
    ctx = Context(represented(Independent(), encoder, rows, seed), seed=seed)
    return score(ctx.data, requests_for(metrics), seed=seed, calibrate=calibrate)


def test_chance_and_ideal_are_the_scores_of_shuffled_rows_and_of_the_factors():
    latents, factors = correlated(0.5, rows=1000)
    metrics, rng = ["mig", "irs", "jemmig"], np.random.default_rng(0)
    report = calibrated(latents, factors, metrics)
    shuffles = [pipeline.evaluate(rng.permutation(latents), factors, metrics).scores for _ in range(30)]
    assert report.scores == pipeline.evaluate(latents, factors, metrics).scores
    for row in report.rows:
        assert row.chance == pytest.approx(np.mean([scores[row.score] for scores in shuffles]), abs=0.02)
        assert row.ideal == pytest.approx(
            pipeline.evaluate(factors, factors, row.metric).scores[row.score], abs=1e-3
        )
        assert row.low < row.value < row.high


def test_the_interval_of_a_mean_is_the_textbook_one():
    @metric(scores={"mean": Score(None, None)}, needs=[Need.LATENTS])
    def mean(ctx):
        return Result({"mean": ctx.latents.mean()})

    latents = np.random.default_rng(0).standard_normal((400, 1))
    levels = [calibrated(latents, None, mean, seed=seed).calibration["mean"] for seed in range(20)]
    assert np.mean([level.high - level.low for level in levels]) == pytest.approx(2 * 1.96 / 20, rel=0.1)
    assert (levels[0].chance, levels[0].ideal) == (None, None)


@pytest.mark.parametrize("power", [0, 0.5, 1])
def test_parts_give_the_textbook_interval_however_fast_the_noise_falls(power):
    @metric(scores={"noise": Score(None, None)}, needs=[Need.LATENTS], fitted=True)
    def noise(ctx):
        rows = len(ctx.latents)
        scale = rows**-power
        return Result({"noise": ctx.latents.mean() * rows**0.5 * scale}, noise_scales={"noise": 7 * scale})

    samples = np.random.default_rng(0).standard_normal((20, 1600, 1))
    levels = [calibrated(latents, None, noise).calibration["noise"] for latents in samples]
    width = np.mean([level.high - level.low for level in levels])
    assert width == pytest.approx(2 * 2.145 * 1600**-power, rel=0.12)  # Student's t for two deals of 8


def test_halves_step_in_where_a_class_is_too_rare_for_the_parts():
    latents, factors = correlated(0, rows=1600)
    steps, ctx = [], Context(Representation.of(latents, np.c_[factors[:, 0], np.arange(1600) % 300 == 0]))
    report = score(
        ctx.data,
        requests_for({"dci": {"trees": 2}}),
        calibrate=True,
        progress=lambda *step: steps.append(step),
    )
    levels = report.calibration["dci_completeness"]
    assert levels.low < report.scores["dci_completeness"] < levels.high
    assert steps[-1][0] == steps[-1][1] == steps[0][1] + calibration.COSTLY_HALVES


@pytest.mark.parametrize("kind", ["continuous", "categorical"])
def test_a_probes_standard_error_is_the_spread_over_fresh_held_out_rows(kind):
    rng = np.random.default_rng(0)
    truths = rng.integers(3, size=(300, 400, 2)).astype(float)
    guesses = truths + rng.choice([0, 0, 0, 1], size=(300, 400, 1))  # the factors' errors go together
    probes = [
        scored(Fit(None, guess), truth, [kind == "categorical"] * 2, balanced=True)
        for guess, truth in zip(guesses, truths, strict=True)
    ]
    spread = np.std([probe.quality.mean() for probe in probes])
    assert np.mean([probe.standard_error for probe in probes]) == pytest.approx(spread, rel=0.1)


@pytest.mark.parametrize("shuffle", [True, False])
def test_a_shuffle_moves_log_variances_with_their_rows(shuffle):
    rows = np.arange(50.0)[:, None]
    data = Representation.of(Latents.of(rows, logvar=-rows), rows)
    cut = replicates.shuffled(Context(data, shuffle=shuffle), 0)
    np.testing.assert_array_equal(cut.code.logvar, -cut.latents)
    assert (cut.latents == cut.factors.values).mean() < 0.2


def test_the_ideal_code_has_posteriors_if_the_model_has():
    latents, factors = correlated(0, rows=400)
    report = calibrated(latents, factors, "mig_posterior", logvar=np.full(latents.shape, -4.0))
    levels = report.calibration["mig_posterior"]
    assert levels.chance < 0.05 < levels.low < levels.high < levels.ideal


def test_shuffles_share_the_work_on_the_latents_and_halves_do_not():
    sizes = []

    @shared_by_latents
    def size(ctx):
        sizes.append(ctx.code.shape)
        return 1.0

    @metric(scores={"one": Score()})
    def one(ctx):
        return Result({"one": size(ctx)})

    calibrated(np.random.default_rng(0).random((100, 3)), np.arange(100) % 2, one)
    assert Counter(sizes) == {(100, 3): 1, (50, 3): calibration.HALVES, (100, 1): 1}


def test_sparse_latents_stay_sparse_and_calibrate_as_dense_ones(monkeypatch):
    latents, factors = correlated(0, rows=300)
    latents = np.where(latents > np.median(latents), latents, 0)
    dense = calibrated(latents, factors, "mig").calibration["mig"]
    monkeypatch.setattr("pipeline.core.latents.MOST_DENSE_BYTES", 0)
    assert vars(calibrated(csr_array(latents), factors, "mig").calibration["mig"]) == pytest.approx(
        vars(dense)
    )


def test_the_interval_stays_in_the_range_of_the_score():
    rng = np.random.default_rng(0)
    assert (
        calibrated(rng.random((300, 9)), rng.random((300, 1)), "mig", protocol="classic")
        .calibration["mig"]
        .low
        == 0
    )


def test_it_does_not_depend_on_other_metrics_or_threads():
    latents, factors = correlated(0.5, rows=400)
    metrics = {"factor_vae": {"batch_size": 8}, "mig": {}, "mcc": {}}
    together = calibrated(latents, factors, metrics, workers=2).calibration
    for name, options in metrics.items():
        alone = calibrated(latents, factors, {name: options}, workers=1).calibration
        assert alone
        assert alone == {score: together[score] for score in alone}


def test_a_fitted_metric_sees_under_ten_times_the_rows():
    seen = []

    @metric(scores={"rows": Score(None, None)}, fitted=True)
    def rows(ctx):
        seen.append(len(ctx.latents))
        return Result({"rows": 1.0})

    calibrated(*correlated(0, rows=100), rows)
    assert 100 < sum(seen) < 1000


def test_chance_cuts_the_link_to_the_simulator():
    levels = cell(Disentangled(), 200, {"factor_vae": {"batch_size": 16}}).calibration["factor_vae"]
    assert (levels.chance, levels.ideal) == pytest.approx((0.25, 1), abs=0.05)


def test_chance_cuts_the_link_to_the_decoder():
    report = cell(Disentangled(), 600, "traversal")
    assert report.scores["monotonicity"] == pytest.approx(1)
    levels = report.calibration["monotonicity"]
    assert (levels.chance, levels.ideal) == pytest.approx((0, 1), abs=0.1)


def test_a_decoder_of_observations_has_no_ideal_level():
    data = represented(Independent(), Disentangled(), 300, 0)
    observed = replace(data, inputs=2 * data.inputs, decode=lambda latents: 2 * data.decode(latents))
    levels = score(observed, requests_for("traversal"), calibrate=True).calibration
    assert levels["monotonicity"].ideal is None
    assert levels["monotonicity"].low == pytest.approx(1)


def test_other_models_are_halved_alike_and_left_unshuffled():
    options = {"models": 2, "similarity": "spearman", "drop_weak": False}
    levels = cell(Disentangled(), 600, {"udr": options}).calibration["udr"]
    assert levels.chance < 0.1 < 0.8 < levels.low < levels.high < 1
    assert levels.ideal is None


def test_a_score_of_the_latents_alone_has_an_ideal_level_but_no_chance():
    levels = calibrated(*correlated(0.5, rows=1000), "unsupervised").calibration["total_correlation"]
    assert levels.chance is None
    assert levels.ideal == pytest.approx(np.log(2) / 2, abs=0.05)  # two factors with r² = 1/2


def test_the_ideal_code_gets_a_spare_latent_and_its_own_assignment():
    latents, factors = correlated(0, rows=500)
    wide = np.c_[np.zeros((500, 3)), latents]
    report = calibrated(wide, factors, {"xmig": {"assignment": [4, 6, 3, 5]}})
    assert report.calibration["xmig"].ideal == pytest.approx(1)


def test_a_factor_that_goes_constant_in_many_halves_leaves_no_interval():
    latents, factors = correlated(0, rows=200)
    levels = calibrated(latents, np.c_[factors, np.arange(200) == 7], "mig").calibration["mig"]
    assert (levels.low, levels.high) == (None, None)
    assert levels.chance < levels.ideal


@pytest.mark.parametrize(("error", "warned"), [(NotApplicable, False), (RuntimeError, True)])
def test_a_metric_that_fails_on_halves_keeps_its_score(error, warned):
    @metric(scores={"fussy": Score()})
    def fussy(ctx):
        if len(ctx.latents) < 200:
            raise error("too short")
        return Result({"fussy": 0.5})

    report = calibrated(*correlated(0, rows=200), fussy)
    assert (report.scores["fussy"], report.calibration["fussy"].low) == (0.5, None)
    assert any("fussy is incomplete: RuntimeError: too short" in text for text in report.warnings) == warned


def test_two_rows_are_too_few_to_halve():
    assert calibrated([[0, 1], [1, 0]], [0, 1], "mig", protocol="classic").calibration["mig"].low is None


@pytest.mark.slow
@pytest.mark.parametrize(("case", "widest"), [("clean-300", 1.6), ("leaky-1000", 2), ("groups-40", 1.6)])
def test_intervals_cover_the_large_sample_value_without_being_wide(case, widest, monkeypatch):
    monkeypatch.setattr(calibration, "SHUFFLES", 0)  # no width uses them
    monkeypatch.setattr(calibration, "_ideal_scores", lambda *arguments: {})
    results = list(simulate(*CASES[case], samples=100))
    assert [name for name, *_ in results] == ["mig", "mcc_pearson"]
    for name, _, coverage, width in results:
        assert coverage >= 0.87, name  # 90%, give or take what 100 samples can tell
        assert width <= widest, name


@pytest.mark.slow
def test_the_interval_of_dci_completeness_covers_on_categorical_factors(monkeypatch):
    monkeypatch.setattr(calibration, "COSTLY_SHUFFLES", 0)
    draw, rows, _ = CASES["classes-fitted"]
    coverage = {name: covered for name, _, covered, _ in simulate(draw, rows, ["dci"], samples=100)}
    assert 0.9 <= coverage["dci_completeness"] <= 0.99


def test_an_interval_is_not_cut_at_a_bound_that_replicates_cross():
    assert interval(0.01, 0.5, [0.0, 0.1, 0.02], Score())[0] == 0
    assert interval(0.01, 0.5, [0.0, 0.1, -0.02], Score())[0] < -0.02
    assert interval(0.99, 0.5, [0.9, 1.1], Score())[1] > 1.1


def test_rescaled_noise_keeps_the_negative_part_of_its_interval():
    rng, metrics = np.random.default_rng(0), {"explicitness": {"rescale": True, "bins": 3}}
    levels = calibrated(rng.standard_normal((300, 3)), rng.random((300, 3)), metrics).calibration
    assert levels["explicitness"].low < min(0, levels["explicitness"].chance)


def test_the_ideal_does_not_depend_on_the_factors_units():
    factors = np.random.default_rng(0).random((300, 3))
    metrics = {"factor_vae": {"prune_sd": 0.05, "batch_size": 16}, "irs": {}}
    plain, mixed = (calibrated(factors, factors * units, metrics).calibration for units in (1, [1, 360, 0.1]))
    assert mixed["factor_vae"].ideal == pytest.approx(1, abs=0.01)
    assert mixed["irs"].ideal == pytest.approx(plain["irs"].ideal)


def test_the_ideal_code_keeps_whole_numbers_on_the_edges_of_their_bins():
    factors = np.random.default_rng(0).integers(25, size=(1000, 2))
    report = calibrated(factors, factors, "mig")
    assert report.calibration["mig"].ideal == report.scores["mig"]
