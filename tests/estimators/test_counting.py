import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from pipeline.estimators import counting
from tests.metrics.information_cases import entropy, grid


def dependent_classes(rows, sizes, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.random((rows, len(sizes))) * rng.random((rows, 1)) * sizes).astype(np.intp)


@pytest.mark.parametrize("rows", [7, 20_000])  # only with many rows are columns merged
@pytest.mark.parametrize("compiled", [False, True])
def test_mutual_information_matches_scikit_learn(rows, compiled, monkeypatch):
    monkeypatch.setattr(counting, "LEAST_VALUES_TO_COMPILE", 0 if compiled else np.inf)
    codes = dependent_classes(rows, [1, 5, 24, 2, 3, 6, 200, 1, 4])
    first, second = np.asfortranarray(codes[:, :3], np.uint8), codes[:, 3:]
    expected = np.array([[mutual_info_score(a, b) for b in second.T] for a in first.T])
    assert counting.mutual_information(first, second) == pytest.approx(expected, abs=1e-12)
    assert counting.entropy(codes) == pytest.approx([entropy(column) for column in codes.T])


def test_independent_columns_share_exactly_nothing():
    codes = grid(3, 7, 11).astype(np.intp)
    assert not counting.mutual_information(codes[:, :1], codes[:, 1:]).any()


@pytest.mark.parametrize("sizes", [[4, 5, 6], [250, 250, 250]])
def test_conditional_information_follows_from_entropies(sizes):
    a, b, given = dependent_classes(3000, sizes).T * [[1], [1], [2]]
    expected = entropy(a, given) + entropy(b, given) - entropy(a, b, given) - entropy(given)
    assert counting.conditional_information(a, b, given) == pytest.approx(expected)
