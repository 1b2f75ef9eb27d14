import numpy as np
import pytest

import pipeline
from tests.metrics.information_cases import (
    classic,
    correlated,
    dependent_pair,
    entropy,
    grid,
    information,
    reason,
    score,
    tangled,
)


def test_a_perfect_code_of_dependent_factors_scores_one_where_mig_does_not():
    factors, shared = dependent_pair()
    assert score("dmig_published", factors, factors) == pytest.approx(1)
    assert classic("mig", factors, factors) == pytest.approx(1 - shared / np.log(2))


@pytest.mark.parametrize("seed", [0, 2, 3])  # no two rivals tie in these
def test_it_follows_its_formula(seed):
    latents, factors = tangled(seed)
    matrix, assignment, terms = information(latents, factors), [3, 0, 4], []
    for j, own in enumerate(assignment):
        rival = max(set(range(5)) - {own}, key=lambda i, j=j: matrix[i, j])
        given = factors[:, assignment.index(rival)] if rival in assignment else np.zeros(len(factors))
        terms.append((matrix[own, j] - matrix[rival, j]) / (entropy(factors[:, j], given) - entropy(given)))
    assert classic("dmig_published", latents, factors, assignment=assignment) == pytest.approx(np.mean(terms))


def test_the_best_matching_is_used_and_recorded():
    report = pipeline.evaluate(*correlated(0.5), "dmig_published")
    assert report.artifacts["assignment"].values.ravel().tolist() == [1, 3, 0, 2]


def test_a_tie_with_an_unassigned_copy_does_not_depend_on_column_order():
    factors, _ = dependent_pair()
    found = [
        score("dmig_published", factors[:, order], factors) for order in ([0, 1, 1], [1, 1, 0], [1, 0, 1])
    ]
    assert found == pytest.approx([0.5] * 3)


def test_a_factor_that_another_determines_leaves_it_undefined():
    a = grid(4, repeats=10)[:, 0]
    factors = np.c_[a, a // 2]
    assert "determines 'f1'" in reason("dmig_published", factors, factors)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ([0, 0, 1], "at most once"),
        ([0, 1], "for each of the factors"),
        ([0, 1, 5], "0 to 4"),
        ([0, 1, -1], "or equal to 0"),
    ],
)
def test_a_wrong_assignment_is_refused(assignment, message):
    with pytest.raises(ValueError, match=message):
        score("dmig_published", *tangled(0), assignment=assignment)
