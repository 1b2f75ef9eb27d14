from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import spearmanr
from sklearn.cross_decomposition import CCA

import pipeline
from tests.metrics.information_cases import grid, tangled


def mcc(latents, factors, **options):
    return pipeline.evaluate(latents, factors, {"mcc": options}, shuffle=False)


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
    assert mcc(latents, factors, held_out=True).scores["mcc_pearson"] == pytest.approx(expected)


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


def test_constant_and_repeated_latents_add_nothing():
    factors = np.random.default_rng(0).permutation(grid(10, 10))
    for other in (np.full(100, 0.1), 3 * factors[:, 0]):
        assert list(mcc(np.c_[factors[:, 0], other], factors).scores.values()) == pytest.approx([0.5] * 3)
    assert list(mcc(np.ones((100, 2)), factors).scores.values()) == [0, 0, 0]


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_extreme_scales_change_nothing(scale):
    latents, factors = tangled(0)
    assert mcc(latents * scale, factors).scores == pytest.approx(mcc(latents, factors).scores)


def test_unmatched_factors_are_ignored_and_said_to_be():
    factors = grid(10, 10)
    report = mcc(factors[:, 1], factors)
    assert report.per_factor["mcc_pearson"] == pytest.approx({"f1": 1})
    assert "ignores the unmatched" in report.notes[0]


def test_unordered_classes_are_left_out_unless_there_are_two():
    latents = grid(3, 2, 5)
    factors = pd.DataFrame({"shape": np.array([*"bca"])[latents[:, 0].astype(int)], "lit": latents[:, 1] > 0})
    report = mcc(latents, factors)
    assert report.per_factor["mcc_pearson"] == pytest.approx({"lit": 1})
    assert "leaves out 'shape'" in report.notes[0]
    assert "categorical" in mcc(latents, factors[["shape"]]).skipped["mcc"]


@pytest.mark.parametrize(("width", "cause"), [(1025, "quadratic"), (40, "more training rows")])
def test_the_weak_score_alone_is_skipped_for_wide_latents(width, cause):
    latents = np.random.default_rng(0).random((60, width))
    report = mcc(latents, latents[:, -2:])
    assert report.scores == pytest.approx({"mcc_pearson": 1, "mcc_spearman": 1})
    assert cause in report.skipped["mcc_weak"]
