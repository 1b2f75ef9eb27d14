import numpy as np
import pytest

from tests.metrics.information_cases import (
    classic,
    dependent_pair,
    entropy,
    information,
    score,
    tangled,
)


@pytest.mark.parametrize("seed", range(3))
def test_it_follows_its_formula(seed):
    latents, factors = tangled(seed)
    matrix, terms = information(latents, factors), []
    for j, row in enumerate(matrix[[3, 0, 4]]):
        other = max({0, 1, 2} - {j}, key=row.__getitem__)
        terms.append((row[j] - row[other]) / (entropy(factors[:, [j, other]]) - entropy(factors[:, other])))
    assert classic("dlig", latents, factors, assignment=[3, 0, 4]) == pytest.approx(np.mean(terms))


def test_a_perfect_code_of_dependent_factors_scores_one():
    factors, _ = dependent_pair()
    assert score("dlig", factors[:, ::-1], factors) == pytest.approx(1)
