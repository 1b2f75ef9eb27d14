from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.cross_decomposition import CCA
from sklearn.model_selection import KFold

import pipeline
from tests.metrics.information_cases import grid, tangled
from tests.metrics.simulation import note_codes

PROTOCOLS = ["default", "classic"]
MATCHED = ["mcc_pearson", "mcc_spearman", "mcc_weak"]


def mcc(latents, factors, protocol="classic", **options):
    return pipeline.evaluate(latents, factors, {"mcc": options}, protocol=protocol, shuffle=False)


def pearson(latents, factors):
    return np.abs(np.corrcoef(latents.T, factors.T))[: latents.shape[1], latents.shape[1] :]


def best(matrix):
    columns = range(matrix.shape[1])
    return max(
        permutations(range(len(matrix)), len(columns)), key=lambda rows: matrix[rows, columns].sum()
    ), columns


@pytest.mark.parametrize("seed", range(3))
def test_the_strong_scores_match_a_search_of_all_matchings(seed):
    latents, factors = tangled(seed)
    linear, ranked = pearson(latents, factors), np.abs(spearmanr(latents, factors).statistic[:5, 5:])
    scores = mcc(latents, factors).scores
    assert scores["mcc_pearson"] == pytest.approx(linear[best(linear)].mean(), abs=1e-12)
    assert scores["mcc_spearman"] == pytest.approx(ranked[best(ranked)].mean(), abs=1e-12)


def test_held_out_rows_score_the_matching_of_the_training_rows():
    latents, factors = np.random.default_rng(0).random((2, 90, 4))
    expected = pearson(latents[60:], factors[60:])[best(pearson(latents[:60], factors[:60]))].mean()
    assert mcc(latents, factors, "default", held_out=True).scores["mcc_pearson"] == pytest.approx(expected)


def test_cross_fitting_matches_the_procedure_written_out():
    latents, factors = np.random.default_rng(0).random((2, 100, 3))
    standard, guesses = (latents - latents.mean(axis=0)) / latents.std(axis=0), np.empty((100, 3))
    for train, test in KFold(5).split(latents):
        signed = np.corrcoef(latents[train].T, factors[train].T)[:3, 3:]
        chosen = best(np.abs(signed))
        guesses[test] = standard[test][:, chosen[0]] * np.sign(signed[chosen])
    expected = np.corrcoef(guesses.T, factors.T)[:3, 3:].diagonal()
    terms = mcc(latents, factors, "default").per_factor["mcc_pearson"]
    assert list(terms.values()) == pytest.approx(expected, abs=1e-12)


def test_a_clear_matching_keeps_its_classic_value():
    latents, factors = tangled(0)
    default, classic = (mcc(latents, factors, protocol).scores for protocol in PROTOCOLS)
    assert default["mcc_pearson"] == pytest.approx(classic["mcc_pearson"], abs=1e-12)


@pytest.mark.parametrize("strength", [0, 0.95])
def test_the_one_factor_level_is_what_copies_of_the_best_factor_get(strength):
    factors = np.random.default_rng(0).standard_normal((2000, 3))
    for child in 1, 2:
        factors[:, child] = strength * factors[:, child - 1] + (1 - strength**2) ** 0.5 * factors[:, child]
    copies = max(mcc(factors[:, [j] * 3], factors).scores["mcc_pearson"] for j in range(3))
    level = pipeline.evaluate(factors, factors, "mcc").scores["mcc_one_factor"]
    assert level == pytest.approx(copies)
    assert level == pytest.approx((1 + 2 * strength) / 3, abs=0.03)


@pytest.mark.filterwarnings("ignore:Maximum number of iterations")
def test_the_weak_score_matches_scikit_learn():
    latents, factors = tangled(1)
    fitted = CCA(3, tol=1e-12).fit(latents[:600], factors[:600])
    matrix = pearson(*fitted.transform(latents[600:], factors[600:]))
    assert mcc(latents, factors).scores["mcc_weak"] == pytest.approx(matrix[best(matrix)].mean(), abs=1e-5)


def test_a_rotation_by_45_degrees_is_identified_only_weakly():
    factors = np.random.default_rng(0).permutation(grid(10, 10))
    scores = mcc(factors @ [[1, 1], [1, -1]], factors).scores
    assert (scores["mcc_pearson"], scores["mcc_weak"]) == pytest.approx((np.sqrt(0.5), 1))


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_constant_and_repeated_latents_add_nothing(protocol):
    factors = np.random.default_rng(0).permutation(grid(30, 30))
    for other in (np.full(900, 0.1), 3 * factors[:, 0]):
        scores = mcc(np.c_[factors[:, 0], other], factors, protocol).scores
        assert [scores[name] for name in MATCHED] == pytest.approx([0.5] * 3, abs=0.05)
    scores = mcc(np.ones((900, 2)), factors, protocol).scores
    assert [scores[name] for name in MATCHED] == [0, 0, 0]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_change_nothing(scale, protocol):
    latents, factors = tangled(0)
    expected = mcc(latents, factors, protocol).scores
    assert mcc(latents * scale, factors, protocol).scores == pytest.approx(expected)


def test_an_unmatched_factor_counts_0_or_is_said_to_be_left_out():
    factors = np.random.default_rng(0).random((400, 4))
    default, classic = (mcc(factors[:, 1], factors, protocol) for protocol in PROTOCOLS)
    assert [default.scores[name] for name in MATCHED] == pytest.approx([0.25] * 3)
    assert classic.per_factor["mcc_pearson"] == pytest.approx({"f1": 1})
    assert "unmatched_factor" in note_codes(classic)


def test_unordered_classes_are_left_out_unless_there_are_two():
    latents = grid(3, 2, 5)
    factors = pd.DataFrame({"shape": np.array([*"bca"])[latents[:, 0].astype(int)], "lit": latents[:, 1] > 0})
    report = mcc(latents, factors)
    assert report.per_factor["mcc_pearson"] == pytest.approx({"lit": 1})
    assert "unordered_factor" in note_codes(report)
    assert "categorical" in mcc(latents, factors[["shape"]]).skipped["mcc"]


@pytest.mark.parametrize(("width", "cause"), [(1025, "quadratic"), (50, "more training rows")])
def test_the_weak_score_alone_is_skipped_for_wide_latents(width, cause):
    latents = np.random.default_rng(0).random((60, width))
    report = mcc(latents, latents[:, -2:], "default")
    assert (report.scores["mcc_pearson"], report.scores["mcc_spearman"]) == pytest.approx((1, 1))
    assert cause in report.skipped["mcc_weak"]
