from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline import Result, Score, metric

RNG = np.random.default_rng(0)
FACTORS = RNG.random((1500, 4))
LATENTS = FACTORS + 0.02 * RNG.standard_normal(FACTORS.shape)


def notes(latents, factors, metrics="mig", **settings):
    return {note.code: note for note in pipeline.evaluate(latents, factors, metrics, **settings).notes}


def test_a_clean_code_gets_no_warning():
    assert pipeline.evaluate(LATENTS, FACTORS).warnings == []


@pytest.mark.parametrize("name", ["p1", "p2", "p3"])
def test_rows_in_another_order_get_a_warning_and_intact_rows_do_not(name):
    with np.load(Path(__file__).parents[1] / "reference" / f"{name}.npz") as stored:
        latents, factors = stored["latents"][:800], stored["factors"][:800]
    metrics, shuffled = ["mig", "probe"], np.random.default_rng(0).permutation(latents)
    assert "all_at_chance" not in notes(latents, factors, metrics, calibrate=True)
    assert notes(shuffled, factors, metrics, calibrate=True)["all_at_chance"].level == "warning"


@pytest.mark.parametrize("metrics", [["mig"], ["mig", "probe"]])
def test_classes_that_only_many_latents_tell_apart_are_not_called_chance(metrics):
    rng, classes = np.random.default_rng(0), np.arange(15).repeat(11)
    latents = 0.7 * rng.normal(size=(15, 10))[classes] + rng.normal(size=(165, 10))
    assert "all_at_chance" not in notes(latents, classes, metrics, calibrate=True)


def test_one_score_at_chance_among_good_ones_gets_a_note():
    note = notes(np.c_[LATENTS, LATENTS], FACTORS, ["mig", "mcc"], calibrate=True)["at_chance"]
    assert (note.level, note.scores) == ("info", ("mig",))


def test_a_lower_is_better_score_is_judged_the_other_way():
    @metric(scores={"error": Score(high=None, better="lower")})
    def error(ctx):
        return Result({"error": np.abs(ctx.latents - ctx.factors.values).mean()})

    factors = np.random.default_rng(0).standard_normal((300, 2))  # in the ideal code's units
    assert not notes(factors + 0.01, factors, error, calibrate=True)
    assert "at_chance" in notes(1 - factors, factors, error, calibrate=True)


def test_dependent_factors_matter_only_to_metrics_that_assume_independence():
    def factors(share):
        return np.c_[FACTORS[:, :3], share * FACTORS[:, 1] + (1 - share) * FACTORS[:, 3]]

    note = notes(LATENTS, factors(0.5), ["mig", "dmig"])["dependent_factors"]
    assert note.scores == ("mig",)
    assert "'f1' and 'f3'" in note
    assert "dependent_factors" not in notes(LATENTS, factors(0.1))


def test_a_file_sorted_by_factor_has_no_dependent_factors():
    factors = np.indices((3, 6, 32, 32)).reshape(4, -1).T
    assert "dependent_factors" not in notes(factors, factors)


def test_a_code_for_missing_among_the_factors_gets_a_warning():
    factors = FACTORS.copy()
    factors[17, 2] = -999
    assert "'f2'" in notes(LATENTS, factors, "mcc")["far_factor_values"]
    factors[:, 2] = np.random.default_rng(0).lognormal(0, 2, len(factors))
    assert "far_factor_values" not in notes(LATENTS, factors, "mcc")


def test_collapsed_latents_are_named_but_small_useful_ones_are_not():
    noise = 1e-3 * np.random.default_rng(1).standard_normal(1500)
    assert "z4, z5." in notes(np.c_[LATENTS, noise, np.ones(1500)], FACTORS)["collapsed_latents"]
    assert "collapsed_latents" not in notes(LATENTS * [1, 1e-4, 1, 1e3], FACTORS)


def test_a_model_with_posteriors_is_judged_by_their_kl():
    logvar = np.tile([-4.0, 0, -4, -4], (1500, 1))
    assert "z1." in notes(LATENTS * [1, 0.1, 1, 1], FACTORS, logvar=logvar)["collapsed_latents"]
    assert notes(0.01 * LATENTS, FACTORS, logvar=0 * logvar)["collapsed_model"].level == "warning"


def test_a_code_that_holds_its_nuisance_is_not_said_to_be_at_chance():
    batch, factors = np.arange(400) % 2, FACTORS[:200].repeat(2, axis=0)
    design = {"nuisance": batch, "groups": np.arange(400), "calibrate": True}
    assert "at_chance" not in notes(factors + batch[:, None], factors, "nuisance", **design)
