"""Groups, test rows and nuisances, through the library."""

import numpy as np
import pandas as pd
import pytest

from pipeline import Evaluator, evaluate

METRICS = ["mig", "dmig", "mcc", "dci", "probe"]


def donors(seed, count=40, cells=20):
    """Factors that are nearly constant within a donor, a real code, and one that holds only the donor."""
    rng, donor = np.random.default_rng(seed), np.arange(count).repeat(cells)
    factors = rng.random((count, 2))[donor] + 0.02 * rng.standard_normal((len(donor), 2))
    real = factors + 0.05 * rng.standard_normal(factors.shape)
    identity = rng.standard_normal((count, 6))[donor] + 0.02 * rng.standard_normal((len(donor), 6))
    return real, identity, factors, donor


def test_latents_that_hold_only_the_group_score_at_chance():
    samples = [donors(seed) for seed in range(4)]
    real, identity = (
        pd.DataFrame([evaluate(one[code], one[2], METRICS, groups=one[3]).scores for one in samples]).mean()
        for code in (0, 1)
    )
    for name in ("mig", "dmig", "mcc_pearson", "dci_informativeness", "probe_linear", "probe_forest"):
        assert identity[name] < 0.1, name
        assert real[name] > identity[name] + 0.25, name


def test_a_compound_index_is_a_group_with_no_option():
    _, identity, factors, donor = donors(0)
    index = pd.MultiIndex.from_arrays([donor, np.arange(len(donor)) % 20], names=["donor", "cell"])
    report = evaluate(pd.DataFrame(identity, index), pd.DataFrame(factors, index), "dci")
    assert report.scores == evaluate(identity, factors, "dci", groups=donor).scores
    assert "id_groups" in [note.code for note in report.notes]


def test_held_out_combinations_tell_a_code_that_generalises_from_one_that_does_not():
    rng = np.random.default_rng(0)
    factors = rng.random((1500, 2))
    unseen = (factors > 0.6).all(axis=1)
    good = factors + 0.01 * rng.standard_normal(factors.shape)
    broken = np.where(unseen[:, None], rng.random(factors.shape), good)
    first, second = (evaluate(code, factors, METRICS, test_rows=unseen).scores for code in (good, broken))
    for name in ("mcc_pearson", "probe_linear"):
        assert first[name] > 0.9 > 0.2 > second[name], name
    assert first["mig"] > 0.3 > 0.1 > second["mig"]


def test_a_factor_that_is_constant_in_the_test_rows_skips_only_what_it_cannot_test():
    rng = np.random.default_rng(0)
    factors = np.c_[rng.integers(3, size=900), rng.random((900, 2))]
    latents = factors + 0.01 * rng.standard_normal(factors.shape)
    unseen = (factors[:, 0] == 0) & (factors[:, 1] > 0.5)
    report = evaluate(latents, factors, ["mig", "probe", "factor_vae"], test_rows=unseen)
    assert set(report.skipped) == {"factor_vae"}
    assert report.per_factor["mig"]["f0"] > 0.9
    assert report.per_factor["probe_linear"] == pytest.approx({"f1": 1, "f2": 1}, abs=0.02)


def test_test_rows_that_divide_inferred_groups_get_a_warning():
    real, _, factors, _ = donors(0, count=20, cells=10)
    report = evaluate(np.tile(real, (2, 1)), np.tile(factors, (2, 1)), "mcc", test_rows=np.arange(400) >= 300)
    assert [note.code for note in report.warnings] == ["divided_groups"]


def test_batches_give_what_all_rows_give():
    real, _, factors, donor = donors(0, count=20, cells=10)
    beside = {
        "groups": np.char.add("donor ", donor.astype(str)),
        "test_rows": donor >= 14,
        "nuisance": donor % 2,
    }
    evaluator = Evaluator(["mcc", "nuisance"])
    for rows in np.array_split(np.arange(200), 3):
        evaluator.update(real[rows], factors[rows], **{name: values[rows] for name, values in beside.items()})
    assert evaluator.compute().scores == evaluate(real, factors, ["mcc", "nuisance"], **beside).scores


def test_a_nuisance_adds_its_metric_and_is_no_factor():
    real, _, factors, donor = donors(0, count=20, cells=10)
    report = evaluate(real, factors, nuisance=pd.DataFrame({"batch": donor % 2}))
    assert {"nuisance_leakage", "nuisance_variance", "mig"} <= set(report.scores)
    assert list(report.per_factor["mig"]) == ["f0", "f1"]


def test_too_few_groups_skip_a_score_with_that_reason():
    real, _, factors, donor = donors(0)
    report = evaluate(real, factors, METRICS, groups=donor % 3, calibrate=True)
    assert not report.scores
    assert all("groups" in reason for reason in report.skipped.values())


FRAME = pd.DataFrame({"size": np.arange(60) / 60, "batch": np.arange(60) % 6})


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"groups": np.arange(59)}, "each of the 60 rows, and has 59"),
        ({"groups": np.zeros(60)}, "single group"),
        ({"groups": [None, *range(59)]}, "missing value in row 0"),
        ({"groups": FRAME["batch"]}, "'batch' is given as a factor and as groups"),
        ({"groups": pd.Series(range(60), index=range(59, -1, -1))}, "another order"),
        ({"test_rows": np.zeros(60, bool)}, "no test rows"),
        ({"test_rows": np.ones(60, bool)}, "no training rows"),
        ({"test_rows": np.arange(60)}, "true or false"),
        ({"groups": np.arange(60) // 6, "test_rows": np.arange(60) > 50}, "divide 1 of the groups"),
        ({"nuisance": FRAME[["batch"]]}, "'batch' is given as a factor and as nuisance"),
        ({"nuisance": np.arange(59)}, "60 rows but the nuisance 59"),
    ],
)
def test_bad_input_names_its_cause(given, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(np.random.default_rng(0).random((60, 2)), FRAME, "mcc", **given)


def test_the_first_default_score_suits_classes_and_concepts():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=300)
    latents = np.eye(3)[kind] + 0.1 * rng.standard_normal((300, 3))
    assert next(iter(evaluate(latents, np.array(["B", "T", "NK"])[kind]).scores)) == "lms"
    assert next(iter(evaluate(np.eye(2000)[kind], kind == 0).scores)) == "concept_f1"
