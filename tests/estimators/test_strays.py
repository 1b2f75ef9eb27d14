import numpy as np
import pytest
from scipy import sparse

from pipeline.core import Context, Representation
from pipeline.estimators.strays import clipped, without_strays


def test_ordinary_columns_and_rare_classes_are_left_alone():
    rng = np.random.default_rng(0)
    rare = np.arange(300) < 2
    values = np.c_[
        rng.random((300, 50)), rng.normal(size=(300, 50)), rare, rare + 0.01 * rng.normal(size=300)
    ]
    assert clipped(values) is values


@pytest.mark.parametrize(("rows", "strays"), [(100, 1), (1000, 3), (4000, 5)])
def test_strays_move_to_the_edge_of_the_other_values(rows, strays):
    values = np.random.default_rng(0).normal(size=(rows, 2))
    others = values[strays:]
    values[:strays] = [1e300, -50]
    expected = np.r_[np.tile([others[:, 0].max(), others[:, 1].min()], (strays, 1)), others]
    np.testing.assert_array_equal(clipped(values), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_sparse_latents_are_clipped_like_dense_ones(dtype):
    rng = np.random.default_rng(0)
    values = (rng.standard_cauchy((1500, 300)) + rng.choice([-1e4, 0, 1e4], 300)).astype(dtype)
    values *= rng.random(values.shape) < rng.choice([0, 0.001, 0.01, 0.5, 1], 300)
    code = without_strays(Context(Representation.of(sparse.csr_array(values)))).code
    assert code.is_sparse
    assert (code.dense != values).any()
    np.testing.assert_array_equal(code.dense, clipped(values))


def test_classes_are_never_clipped():
    rows = np.arange(100)
    factors = np.c_[rows % 3, rows / 100, rows == 0]
    factors[0, :2] = 999
    values = without_strays(Context(Representation.of(rows, factors))).factors.values
    np.testing.assert_array_equal(values[0], [999, 0.99, 1])
