"""Cases in which the textbook estimators mislead. With no option set, the better code must win."""

import numpy as np
import pytest
from scipy import sparse

from pipeline import Latents, evaluate
from pipeline.core import InputError

# Each case runs on two families of factors, both with a standard deviation of 1.
FAMILIES = {
    "uniform": lambda rng, rows, count: rng.random((rows, count)) * 12**0.5,
    "skewed": lambda rng, rows, count: rng.gamma(4, 0.5, (rows, count)),
}


@pytest.fixture(params=FAMILIES)
def world(request):
    """Return a generator, and a function from a shape to factors."""
    rng = np.random.default_rng(list(FAMILIES).index(request.param))
    return rng, lambda rows, count: FAMILIES[request.param](rng, rows, count)


def scores(latents, factors, metrics, **settings):
    return evaluate(latents, factors, metrics, workers=1, **settings).scores


def noisy(values, noise, rng):
    return values + noise * rng.standard_normal(values.shape)


@pytest.mark.parametrize("width", [4, 1000])
def test_noise_of_any_width_averages_0_on_mcc_and_sap(world, width):
    rng, draw = world
    samples = [scores(rng.normal(size=(300, width)), draw(300, 4), ["mcc", "sap"]) for _ in range(6)]
    for name in "mcc_pearson", "mcc_spearman", "sap":
        assert np.mean([sample[name] for sample in samples]) == pytest.approx(0, abs=0.04), name


def test_a_weak_code_beats_wide_noise(world):
    rng, draw = world
    factors = draw(300, 4)
    weak, noise = (
        scores(latents, factors, ["mcc", "factor_vae"])
        for latents in (noisy(factors, 1.2, rng), rng.normal(size=(300, 200)))
    )
    assert weak["mcc_pearson"] > noise["mcc_pearson"] + 0.4
    assert weak["factor_vae"] > noise["factor_vae"] == pytest.approx(0.25, abs=0.1)


@pytest.mark.parametrize(("seed", "rate"), [(0, 0.01), (1, 0.03)])
def test_a_weak_sparse_code_beats_wide_noise(seed, rate):
    rng = np.random.default_rng(seed)
    concepts = rng.random((3000, 4)) < rate
    noise = Latents.from_top_k(rng.integers(16384, size=(3000, 32)), rng.random((3000, 32)), 16384)
    weak = sparse.csr_array(rng.random(concepts.shape) < np.where(concepts, 0.3, 2 * rate))
    of_noise = scores(noise, concepts, "concept_f1")
    assert of_noise["concept_f1"] < 0.03
    assert of_noise["concept_splitting"] <= 0.25
    assert scores(weak, concepts, "concept_f1")["concept_f1"] > 0.1


def test_dci_tells_noise_in_a_code_from_mixing(world):
    rng, draw = world
    factors = draw(1500, 4)
    unmixed, mixed = noisy(factors, 0.45, rng), noisy(0.7 * factors + 0.3 * np.roll(factors, 1, 1), 0.05, rng)
    codes = unmixed, np.c_[unmixed, rng.normal(size=(1500, 20))], mixed, rng.normal(size=(1500, 20))
    values = [scores(code, factors, "dci")["dci_disentanglement"] for code in codes]
    assert values == pytest.approx([1, 1, 0.7, 0], abs=0.06)


def test_a_linear_probe_of_as_many_latents_as_rows_does_not_overfit(world):
    rng, draw = world
    factors = draw(300, 1)
    latents = noisy(factors @ rng.normal(size=(1, 192)), 12, rng)
    assert 0.25 < scores(latents, factors, "probe")["probe_linear"] < 0.7  # the best linear map gets 0.57
    assert scores(latents, factors, "probe", protocol="classic")["probe_linear"] < -1


def test_a_large_class_does_not_flatter_accuracy(world):
    rng, draw = world
    factor = draw(3000, 1)
    rare, metrics = factor > np.quantile(factor, 0.95), ["probe", "dci"]
    signal, noise = (scores(code, rare, metrics) for code in (noisy(factor, 1.3, rng), rng.random(3000)))
    for name in "probe_linear", "probe_forest", "dci_informativeness":
        assert noise[name] == pytest.approx(0.5, abs=0.08), name
        assert signal[name] > 0.6, name


@pytest.mark.parametrize(("seed", "count"), [(0, 6), (1, 13)])
def test_the_numbering_of_classes_changes_no_score(seed, count):
    rng = np.random.default_rng(seed)
    labels = rng.integers([count, 2], size=(300, 2))
    latents = noisy(np.c_[rng.normal(size=(count, 4))[labels[:, 0]], labels[:, 1]], 0.2, rng)
    renumbered = np.c_[rng.permutation(90)[labels[:, 0]], 7 - labels[:, 1]]
    metrics = {name: {} for name in ("dci", "probe", "sap", "blocks", "factor_vae", "irs", "concept_f1")}
    metrics["dci_es"] = {"trees": 5}
    first, second = (
        scores(latents, each[:, :1], metrics) | scores(latents, each, "dci") for each in (labels, renumbered)
    )
    assert first == pytest.approx(second, abs=1e-9)
    assert first["probe_linear"] > 0.9


@pytest.mark.parametrize(("count", "width"), [(30, 1), (300, 8)])
def test_many_whole_numbers_are_ordered_unless_the_latents_contradict_that(count, width):
    rng = np.random.default_rng(0)
    numbers = rng.integers(count, size=2000)
    clusters = np.c_[noisy(rng.normal(size=(count, width))[numbers], 0.1, rng), np.zeros(2000)]
    with pytest.raises(InputError, match="factor_kinds"):
        scores(clusters, numbers, "probe")
    turning = np.c_[np.sin(12 * numbers / count), np.cos(12 * numbers / count)]
    for latents in turning, rng.normal(size=(2000, 2)):
        assert "sap" in scores(latents, numbers, "sap")
    assert scores(clusters, numbers, "sap", factor_kinds=["discrete"])["sap"] < 0.3
    assert scores(clusters, numbers, "sap", protocol="classic")["sap"] < 0.3


def test_the_ages_of_donors_do_not_look_like_class_numbers():
    rng, donor = np.random.default_rng(0), np.arange(60).repeat(20)
    identity, ages = noisy(rng.normal(size=(60, 6))[donor], 0.1, rng), rng.integers(20, 60, 60)[donor]
    assert scores(identity, ages, "sap", groups=donor)["sap"] < 0.1


@pytest.mark.parametrize(("seed", "width"), [(0, 2048), (1, 300)])
def test_signs_do_not_change_the_scores_of_a_sparse_code(seed, width):
    rng = np.random.default_rng(seed)
    concepts = rng.random((2000, 2)) < 0.1
    indices = 2 + rng.integers(width // 8 - 1, size=(2000, 8)) * 8 + np.arange(8)
    indices[:, :2] = np.where(concepts, [0, 1], indices[:, :2])
    values = 1 + rng.random(indices.shape)
    positive, by_latent, by_row = (
        scores(Latents.from_top_k(indices, values * signs, width), concepts, ["sparsity", "concept_f1"])
        for signs in (1, (-1) ** indices, rng.choice([-1, 1], indices.shape))
    )
    assert positive == by_latent == by_row
    assert (positive["l0"], positive["concept_f1"]) == (8, 1)


@pytest.mark.parametrize(("offset", "sign"), [(0, 1), (9, -1)])
def test_a_dense_code_is_not_cut_at_0(offset, sign):
    rng = np.random.default_rng(0)
    concepts = rng.random((1000, 3)) < 0.1
    latents = offset + sign * noisy(concepts - 0.1, 0.1, rng)
    assert scores(latents, concepts, "concept_f1") == pytest.approx({"concept_f1": 1, "concept_splitting": 1})


@pytest.mark.parametrize("where", ["latents", "factors"])
def test_a_stray_row_barely_moves_a_score(world, where):
    rng, draw = world
    factors = draw(600, 3)
    given = {"latents": noisy(factors, 0.1, rng), "factors": factors}
    metrics = ["mcc", "probe", "dci", "sap", "factor_vae"]
    clean = scores(**given, metrics=metrics)
    given[where][rng.integers(600)] = -999
    assert scores(**given, metrics=metrics) == pytest.approx(clean, abs=0.08)


def donors(rng):
    """Return 60 donors' groups, a factor of the donor and one of the cell, and latents of the donor alone."""
    donor = np.arange(60).repeat(20)
    factors = np.c_[rng.integers(3, size=60)[donor], rng.integers(3, size=len(donor))]
    return donor, factors, noisy(rng.normal(size=(60, 8))[donor], 0.02, rng)


@pytest.mark.slow
def test_latents_that_hold_only_the_group_score_like_noise():
    metrics = ["mcc", "dci", "probe", "sap", "blocks", "downstream", "explicitness", "irs"]
    metrics += ["beta_vae", "factor_vae", "z_max", "concept_f1", "sparse_probe"]
    samples = []
    for rng in map(np.random.default_rng, range(6)):
        donor, factors, identity = donors(rng)
        noise = rng.normal(size=identity.shape)
        samples.append([scores(latents, factors, metrics, groups=donor) for latents in (identity, noise)])
    leads = {name: np.mean([one[name] - noise[name] for one, noise in samples]) for name in samples[0][0]}
    del leads["downstream_efficiency"], leads["concept_splitting"]  # neither has a better direction
    assert {name: lead for name, lead in leads.items() if lead > 0.1} == {}


def test_tokens_do_not_give_away_the_random_labels_of_their_documents():
    rng, document = np.random.default_rng(0), np.arange(100).repeat(20)
    labels = rng.integers(2, size=(100, 8))[document]
    latents = sparse.csr_array((noisy(rng.normal(size=(100, 60))[document], 0.5, rng) - 1).clip(0))
    apart, whole = (scores(latents, labels, "sparse_probe", groups=groups) for groups in (None, document))
    assert apart["sparse_probe_5"] > 0.6
    assert whole["sparse_probe_5"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_copies_of_noise_score_at_chance(jitter):
    rng = np.random.default_rng(0)
    latents, labels = rng.normal(size=(200, 5)).repeat(5, axis=0), (rng.random(200) < 0.5).repeat(5)
    values = scores(noisy(latents, jitter, rng), labels, ["probe", "dci"])
    assert max(values["probe_forest"], values["dci_informativeness"]) < 0.65


def test_nothing_is_learned_from_the_test_rows():
    rng = np.random.default_rng(0)
    factors, unseen = rng.integers(2, size=(600, 2)), np.arange(600) % 2 == 0
    swapped = noisy(np.where(unseen[:, None], factors[:, ::-1], factors), 0.05, rng)
    metrics = [
        "mcc",
        "dci",
        "probe",
        "sap",
        "irs",
        "beta_vae",
        "factor_vae",
        "z_max",
        "concept_f1",
        "sparse_probe",
    ]
    values = scores(swapped, factors, metrics, test_rows=unseen)
    for name in "dci_disentanglement", "dci_completeness", "mcc_one_factor", "concept_splitting":
        del values[name]  # these describe the training rows, or no latents
    assert {name: value for name, value in values.items() if value > 0.6} == {}


@pytest.mark.parametrize("name", ["mcc", "dci", "sap", "irs", "factor_vae", "concept_f1"])
def test_too_few_groups_skip_a_metric_with_that_reason(name):
    donor, factors, latents = donors(np.random.default_rng(0))
    assert "groups" in evaluate(latents, factors, name, groups=donor % 3).skipped[name]


def test_six_groups_are_enough():
    rng = np.random.default_rng(0)
    factors = rng.random((600, 2))
    values = scores(noisy(factors, 0.02, rng), factors, ["dci", "probe"], groups=np.arange(600) % 6)
    assert min(values.values()) > 0.95


def test_a_factor_with_one_value_in_the_test_rows_is_left_out_of_the_means():
    rng = np.random.default_rng(0)
    factors = np.c_[rng.integers(3, size=900), rng.random((900, 2))]
    latents, corner = noisy(factors, 0.01, rng), (factors[:, 0] == 2) & (factors[:, 1] > 0.5)
    metrics = {"downstream": {"bins": 2}} | dict.fromkeys(["mcc", "dci", "probe", "blocks", "explicitness"])
    report = evaluate(latents, factors, metrics, test_rows=corner, workers=1)
    correlations = [np.corrcoef(latents[corner, one], factors[corner, one])[0, 1] for one in (1, 2)]
    assert report.scores["mcc_pearson"] == pytest.approx(np.mean(correlations))
    means = ["mcc_pearson", "dci_informativeness", "probe_linear", "block_r2", "explicitness"]
    assert min(report.scores[name] for name in [*means, "mcc_weak", "downstream_accuracy"]) > 0.9
    (note,) = (note for note in report.notes if note.code == "untested_factor" and "'f0'" in note)
    assert set(means) <= set(note.scores)
    assert "dci_completeness" not in note.scores


def test_test_rows_in_which_no_factor_varies_skip_the_score():
    rng = np.random.default_rng(0)
    factor = rng.integers(3, size=300)
    report = evaluate(noisy(factor, 0.01, rng), factor, ["mcc", "probe"], test_rows=factor == 2)
    assert report.scores == {}
    assert "'f0' has one value" in report.skipped["probe_linear"]


@pytest.mark.parametrize("seed", range(3))
def test_dci_sees_a_code_of_factors_with_long_tails(seed):
    rng = np.random.default_rng(seed)
    logs = rng.standard_normal((600, 3))
    factors = np.exp(2 * logs)
    assert scores(noisy(logs, 0.03, rng), factors, "dci")["dci_disentanglement"] > 0.7
    assert scores(rng.standard_normal((600, 30)), factors, "dci")["dci_disentanglement"] == 0
