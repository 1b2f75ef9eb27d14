from itertools import permutations

import numpy as np
import pandas as pd
import pytest

from pipeline import evaluate
from tests.metrics.information_cases import entropy, gap, information


@pytest.mark.parametrize("width", [3, 6])
def test_it_matches_a_search_over_all_matchings(width):
    rng = np.random.default_rng(width)
    factors = rng.integers([2, 3], size=(400, 2))
    targets = np.column_stack([f == value for f in factors.T for value in np.unique(f)])
    latents = targets @ rng.normal(size=(5, width)) ** 3 + 0.5 * rng.normal(size=(400, width))
    shares = information(latents, targets, bins=10) / [entropy(target) for target in targets.T]
    padded = np.pad(shares, [(0, max(0, 5 - width)), (0, 0)])
    assert evaluate(latents, factors, "class_match", protocol="classic").scores == pytest.approx(
        {
            "lms": max(padded[order, range(5)].mean() for order in permutations(range(len(padded)), 5)),
            "msas": shares.max(axis=0).mean(),
            "msgs": np.mean([gap(column) for column in shares.T]),
        }
    )


def test_one_latent_for_all_classes_passes_msas_but_not_lms():
    labels = np.arange(400) % 4
    together = evaluate(np.c_[labels, 0 * labels], labels, "class_match").scores
    apart = evaluate(np.eye(4)[labels], labels, "class_match").scores
    assert (together["msas"], together["lms"], apart["lms"]) == pytest.approx((1, 0.25, 1))


def test_classes_keep_their_names_and_continuous_factors_are_left_out():
    frame = pd.DataFrame({"age": np.linspace(0, 1, 300), "cell": ["T", "B", "B"] * 100})
    report = evaluate(np.c_[frame["cell"] == "T", frame["age"]], frame, "class_match")
    assert report.artifacts["class_matrix"].columns == ["cell=B", "cell=T"]
    assert report.per_factor["msas"] == pytest.approx({"cell": 1})
    assert "no_classes" in [note.code for note in report.notes]
    assert (
        "all are continuous" in evaluate(frame[["age"]], frame[["age"]], "class_match").skipped["class_match"]
    )


def test_the_ideal_code_has_a_latent_for_each_class():
    labels = np.arange(200) % 20
    assert evaluate(labels, labels, "class_match", calibrate=True).calibration["lms"].ideal == pytest.approx(
        1
    )


def test_a_factor_of_two_classes_cannot_be_best_on_both_lms_and_msgs():
    treated = np.arange(200) % 2
    one = evaluate(np.c_[treated, np.zeros(200)], treated, "class_match")
    two = evaluate(np.c_[treated, 1 - treated], treated, "class_match")
    assert one.scores == pytest.approx({"lms": 0.5, "msas": 1, "msgs": 1})
    assert two.scores == pytest.approx({"lms": 1, "msas": 1, "msgs": 0})
    assert "binary_classes" in [note.code for note in one.notes]
