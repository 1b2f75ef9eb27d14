import numpy as np
import pytest
from scipy.special import digamma
from sklearn.feature_selection import mutual_info_classif

from pipeline.estimators.neighbours import neighbour_information
from tests.metrics.information_cases import grid, tangled


def estimate(values, classes, neighbours=3):
    return neighbour_information(values, classes.astype(np.intp), neighbours, np.random.default_rng(0))


@pytest.mark.parametrize("neighbours", [1, 3, 10])
def test_it_matches_scikit_learn(neighbours):
    latents, classes = tangled(0)
    expected = [mutual_info_classif(latents, c, n_neighbors=neighbours, random_state=0) for c in classes.T]
    assert estimate(latents, classes, neighbours) == pytest.approx(np.transpose(expected), abs=1e-9)


def test_small_classes_use_the_neighbours_they_have():

    rng = np.random.default_rng(0)
    labels = np.repeat(range(5), [1, 2, 3, 4, 30])
    values = labels + rng.standard_normal(40)
    kept, terms = values[1:], []
    for value, label in zip(kept, labels[1:], strict=True):
        distances = np.sort(np.abs(values[labels == label] - value))
        rank = min(3, len(distances) - 1)
        within = (np.abs(kept - value) < distances[rank]).sum()
        terms.append(digamma(39) + digamma(rank) - digamma(len(distances)) - digamma(within))
    assert estimate(values[:, None], labels[:, None]).item() == pytest.approx(np.mean(terms))


def test_ties_are_broken_alike_in_every_column():
    classes = grid(4, 5, repeats=50)
    found = estimate(np.c_[classes[:, 0], np.ones(1000), classes[:, 0]], classes)
    assert np.array_equal(found[0], found[2])
    assert found[0] == pytest.approx([np.log(4), 0], abs=0.05)
    assert not found[1].any()
