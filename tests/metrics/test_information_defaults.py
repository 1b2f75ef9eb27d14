"""With no option set, the information metrics are right on tails, strays, few rows, wide codes and groups."""

import numpy as np
import pytest
from scipy import sparse

from pipeline import evaluate
from tests.metrics.information_cases import RHOS, correlated, grid, reason, score

GAPS = ["mig", "dmig", "dcimig", "xmig", "dlig", "dmig_published"]
EVERY = [*GAPS, "mig_sup", "jemmig", "med", "modularity", "class_match", "infomec"]


def uniform(rows, rng):
    factors = rng.random((rows, 4))
    return factors + 0.02 * rng.standard_normal(factors.shape), factors


def skewed(rows, rng):
    factors = rng.gamma(2, size=(rows, 3))
    return -factors * np.exp(0.15 * rng.standard_normal(factors.shape)), factors


def classes(rows, rng):
    factors = rng.binomial([2, 6, 11], 0.4, size=(rows, 3))
    return factors + 0.3 * rng.laplace(size=factors.shape), factors


every_code = pytest.mark.parametrize("draw", [uniform, skewed, classes])


def drawn(draw, rows=2000, seed=0):
    return draw(rows, np.random.default_rng([rows, seed]))


def padded(latents, width, seed=0):
    return np.c_[latents, np.random.default_rng(seed).standard_normal((len(latents), width))]


def test_the_clean_and_the_mixed_stock_codes():
    latents, factors = drawn(uniform, 6000)
    assert score("mig", latents, factors) == pytest.approx(0.71, abs=0.01)
    assert score("mig", 0.7 * latents + 0.3 * np.roll(latents, 1, axis=1), factors) == pytest.approx(
        0.25, abs=0.03
    )


@every_code
@pytest.mark.parametrize("deviations", [15, 50, 1e30])
def test_a_stray_row_moves_no_score(draw, deviations):
    latents, factors = drawn(draw, 1000)
    latents = padded(latents, 1)
    stray = latents.copy()
    stray[3] = deviations * latents.std(axis=0)
    metrics = EVERY[:-1]
    assert evaluate(stray, factors, metrics).scores == pytest.approx(
        evaluate(latents, factors, metrics).scores, abs=0.015
    )


@every_code
@pytest.mark.parametrize("warp", [np.exp, np.sinh])
def test_long_tails_leave_mig_as_it_is(draw, warp):
    latents, factors = drawn(draw)
    warped = warp(3 * (latents - latents.mean(axis=0)) / latents.std(axis=0))
    assert score("mig", warped, factors) == pytest.approx(score("mig", latents, factors), abs=0.02)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("rate", "sign", "size"), [(0.1, 1, 200), (0.01, -1, 1e6), (0.4, 1, 30)])
def test_a_sparse_code_survives_rows_that_are_too_large(form, rate, sign, size):
    rng = np.random.default_rng(0)
    fires = rng.random((4000, 8)) < rate
    latents = sign * fires * (1 + rng.random(fires.shape))
    for factor in range(2):
        latents[np.flatnonzero(fires[:, factor])[:3], factor] = size
    latents[7] = size
    assert score("mig", form(latents), fires[:, :2]) > 0.95


@every_code
def test_300_rows_give_what_100000_give(draw):
    few = np.mean([score("mig", *drawn(draw, 300, seed)) for seed in range(12)])
    assert few == pytest.approx(score("mig", *drawn(draw, 100_000)), abs=0.04)


@every_code
def test_noise_latents_move_neither_mig_nor_med(draw):
    latents, factors = drawn(draw, 600)
    narrow, wide = (
        evaluate(code, factors, ["mig", "med"]).scores for code in (latents, padded(latents, 200))
    )
    assert wide == pytest.approx(narrow, abs=0.025)
    assert wide["med"] > 0.8


@pytest.mark.parametrize("width", [5, pytest.param(300, marks=pytest.mark.slow)])
@pytest.mark.parametrize("draw", [uniform, classes])
def test_noise_scores_0_or_is_skipped(draw, width):
    metrics = [*GAPS, "mig_sup", "med", "modularity", "class_match"]
    noises = (np.random.default_rng(seed).standard_t(2, (300, width)) for seed in range(4))
    reports = [evaluate(noise, drawn(draw, 300, seed)[1], metrics) for seed, noise in enumerate(noises)]
    assert all({"med", "modularity"} <= set(report.skipped) for report in reports)
    means = {name: np.mean([report.scores[name] for report in reports]) for name in reports[0].scores}
    assert means == pytest.approx(dict.fromkeys(means, 0), abs=0.03)


@pytest.mark.parametrize(("count", "leak"), [(5, 0.02), (3, 0.01), (8, 0.005)])
def test_a_faint_leak_inside_tight_clusters_is_not_magnified(count, leak):
    rng = np.random.default_rng(count)
    factors = rng.integers(count, size=(2000, 2))
    latents = factors + leak * factors[:, ::-1] + 0.001 * rng.standard_normal(factors.shape)
    assert score("mig", latents, factors) > 0.8


@pytest.mark.parametrize(("rows", "rate"), [(600, 0.02), (3000, 0.02), (3000, 0.003)])
def test_a_clean_rare_class_scores_nearly_1(rows, rate):
    rng = np.random.default_rng(0)
    factors = np.transpose([rng.permutation(rows) < rate * rows for _ in range(2)])
    assert score("mig", factors + 0.02 * rng.standard_normal(factors.shape), factors) > 0.9


@pytest.mark.parametrize("sizes", [(2, 3), (3, 6, 40), (32, 32)])
@pytest.mark.parametrize("spacing", [np.negative, np.exp])
def test_a_noiseless_code_of_discrete_factors_is_perfect(sizes, spacing):
    factors = grid(*sizes, repeats=1 + 600 // np.prod(sizes))
    latents = np.c_[spacing(factors), np.zeros(len(factors))]
    scores = evaluate(latents, factors, [*GAPS, "jemmig", "med"]).scores
    assert scores == pytest.approx(dict.fromkeys([*GAPS, "jemmig", "med"], 1))


@pytest.mark.parametrize("rows", [300, 301])
def test_an_exact_code_of_continuous_factors_is_perfect_whatever_its_sign(rows):
    factors = drawn(skewed, rows)[1]
    assert score("mig", -factors, factors) == pytest.approx(score("mig", factors, factors))
    assert score("mig", factors, factors) > 0.98


def test_a_class_of_one_row_does_not_spoil_the_other_factors():
    latents, factors = drawn(uniform)
    report = evaluate(np.exp(8 * latents), np.c_[factors, np.arange(2000) == 0], "mig")
    assert list(report.per_factor["mig"].values())[:4] == pytest.approx([0.71] * 4, abs=0.02)


def test_renumbering_classes_changes_no_score():
    latents, factors = drawn(classes, 400)
    latents, numbers = padded(latents, 1), np.random.default_rng(0).permutation(12)
    assert evaluate(latents, numbers[factors], EVERY).scores == pytest.approx(
        evaluate(latents, factors, EVERY).scores, abs=1e-6
    )


def test_dmig_is_flat_in_the_correlation():
    assert np.ptp([score("dmig", *correlated(rho)) for rho in RHOS]) < 0.02
    exact = [score("dmig", factors, factors) for _, factors in map(correlated, (0.5, 0.95))]
    assert exact == pytest.approx([1, 1], abs=0.005)


def test_dmig_is_flat_in_the_agreement_of_classes():
    rng = np.random.default_rng(0)
    first, other = rng.integers(6, size=(2, 3000))
    noise, copied = 0.3 * rng.standard_normal((3000, 2)), rng.random(3000)
    pairs = (np.c_[first, np.where(copied < share, first, other)] for share in (0, 0.3, 0.6, 0.9))
    assert np.ptp([score("dmig", factors + noise, factors) for factors in pairs]) < 0.03


@every_code
def test_dmig_equals_mig_on_independent_factors(draw):
    latents, factors = drawn(draw)
    for code in latents, latents + 0.8 * np.roll(latents, 1, axis=1):
        assert score("dmig", code, factors) == pytest.approx(score("mig", code, factors))


@pytest.mark.slow
@pytest.mark.parametrize("draw", [uniform, classes])
def test_info_e_prefers_a_weak_code_to_wide_noise(draw):
    latents, factors = drawn(draw, 300)
    weak, noise = (
        latents + 0.3 * latents.std(axis=0) * padded(latents[:, :0], latents.shape[1]),
        padded(latents[:, :0], 100),
    )
    real, empty = (evaluate(code, factors, "infomec").scores["info_e"] for code in (weak, noise))
    assert real > 0.15 > 0.03 > empty


def donors(seed, sizes, factor_classes=None):
    """A real code, one that holds only the donor, factors that are constant within a donor, and donors."""
    rng, donor = np.random.default_rng(seed), np.arange(39).repeat(sizes)
    factors = rng.random((39, 3))[donor]
    factors = factors if factor_classes is None else np.floor(factors * factor_classes) / factor_classes
    identity = rng.standard_normal((39, 8))[donor] + 0.02 * rng.standard_normal((len(donor), 8))
    return factors + 0.03 * rng.standard_normal(factors.shape), identity, factors, donor


@pytest.mark.parametrize("sizes", [25, np.arange(39) ** 2 // 20 + 2], ids=["equal", "unequal"])
@pytest.mark.parametrize("factor_classes", [None, 3])
def test_latents_that_hold_only_the_donor_score_at_chance(sizes, factor_classes):
    samples = [donors(seed, sizes, factor_classes) for seed in range(4)]
    real, identity = (
        [evaluate(one[code], one[2], [*GAPS, "med"], groups=one[3]) for one in samples] for code in (0, 1)
    )
    assert np.mean([report.scores["mig"] for report in real]) > 0.55
    assert all("med" in report.skipped for report in identity)
    assert all("fewer_bins" in [note.code for note in report.notes] for report in real)
    for name in GAPS:
        assert np.mean([report.scores[name] for report in identity]) < 0.08, name


def test_dmig_forgives_correlated_factors_in_grouped_rows():
    latents, factors = correlated(0.9, rows=1500)
    jitter = 0.005 * np.random.default_rng(0).standard_normal((2, 4500, 4))
    groups = np.arange(1500).repeat(3)
    scores = evaluate(latents[groups] + jitter[0], factors[groups], ["mig", "dmig"], groups=groups).scores
    assert scores["dmig"] == pytest.approx(0.69, abs=0.04)
    assert scores["mig"] < 0.5


@pytest.mark.parametrize("groups", [None, np.arange(40).repeat(10)])
def test_independent_latents_share_no_information(groups):
    latents = np.random.default_rng(0).standard_normal((400, 12))
    latents = latents if groups is None else latents[groups] + 0.05 * latents[::-1]
    assert evaluate(latents, groups=groups).scores["latent_mutual_information"] < (
        0.02 if groups is None else 0.1
    )


def test_few_rows_get_fewer_bins_and_too_few_are_skipped():
    report = evaluate(*drawn(uniform, 40), "mig")
    assert report.scores["mig"] > 0.6
    assert "fewer_bins" in [note.code for note in report.notes]
    assert "at least 6 rows" in reason("mig", *drawn(uniform, 5))
    assert "training rows" in evaluate(*drawn(uniform), "mig", test_rows=np.arange(2000) > 5).skipped["mig"]
    names = np.char.add("cell ", np.arange(40).astype(str))
    assert "two rows" in reason("mig", drawn(uniform, 40)[0], names)


@pytest.mark.parametrize("estimator", ["robust", "small_sample"])
def test_a_retired_estimator_names_its_successor(estimator):
    with pytest.raises(ValueError, match="successor is the default, 'adjusted'"):
        score("mig", *drawn(uniform, 40), estimator=estimator)
