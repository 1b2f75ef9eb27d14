"""Estimates from stored values equal those of the dense columns."""

import numpy as np
import pytest
from scipy import sparse

from pipeline.core import Context, Representation, sparse_arrays
from pipeline.estimators import sparse_counting
from pipeline.estimators.correlation import correlations
from pipeline.estimators.information import information


def awkward(seed, rows=240):
    """Columns that are signed, tied, on bin edges, full, empty, constant, tiny and huge; and factors."""
    rng = np.random.default_rng(seed)
    factors = np.c_[rng.random(rows), rng.integers(2, size=rows), rng.integers(5, size=rows)]
    normal = rng.normal(size=(rows, 4)) + factors[:, :1]
    kinds = np.c_[
        normal,
        np.abs(normal),
        -np.abs(normal),
        rng.integers(-12, 13, size=(rows, 2)) * 0.1,
        rng.integers(25, size=(rows, 2)) / 7,
        np.full((rows, 2), [3, -3]),
        normal[:, 0] * 1e-300,
        normal[:, 1] / np.abs(normal[:, 1]).max() * 1.7e308,
        rng.integers(4, size=rows) * 5e-324,
        1e9 + normal[:, 2],
    ]
    return np.hstack([kinds * (rng.random(kinds.shape) < share) for share in (0, 0.01, 0.2, 0.9, 1)]), factors


@pytest.mark.parametrize("compiled", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_information(seed, compiled, monkeypatch):
    monkeypatch.setattr(sparse_arrays, "STORED_AT_ONCE", 200 * 10**seed)
    monkeypatch.setattr(sparse_counting, "LEAST_CELLS_TO_COMPILE", 0 if compiled else np.inf)
    latents, factors = awkward(seed)
    dense, stored = (
        Context(Representation.of(form(latents), factors), threads=2) for form in (np.array, sparse.csr_array)
    )
    for bins in 2, 24, 300:
        ours, expected = (information(ctx, bins, "binned") for ctx in (stored, dense))
        for field in "matrix", "latent_entropies":
            np.testing.assert_allclose(getattr(ours, field), getattr(expected, field), atol=1e-12, rtol=0)


@pytest.mark.parametrize(
    ("seed", "bins", "groups"), [(0, 7, None), (1, 24, None), (2, 24, np.arange(240) // 3)]
)
def test_adjusted_information(seed, bins, groups, monkeypatch):
    monkeypatch.setattr(sparse_arrays, "STORED_AT_ONCE", 200 * 10**seed)
    latents, factors = awkward(seed)
    latents[np.abs(latents) < np.finfo(float).tiny] = 0  # bins by width would be narrower than any float
    expected, ours = (
        information(
            Context(Representation.of(form(latents), factors, groups=groups), threads=2), bins, "adjusted"
        )
        for form in (np.array, sparse.csr_array)
    )
    for field in "chosen", "scored", "latent_entropies", "significant":
        np.testing.assert_allclose(getattr(ours, field), getattr(expected, field), atol=1e-10, rtol=0)


def test_the_latents_that_a_wide_code_does_not_count_hold_next_to_nothing(monkeypatch):
    rows, rng = 40_000, np.random.default_rng(0)
    concept = np.arange(rows) < rows // 5
    latents = sparse.csc_array(np.arange(rows)[:, None] < np.arange(1, 30), dtype=float)
    latents.data += rng.random(latents.nnz)
    every = information(Context(Representation.of(latents, concept)), 24, "adjusted")
    monkeypatch.setattr("pipeline.estimators.information.MANY_PAIRS", 0)
    fewer = information(Context(Representation.of(latents, concept)), 24, "adjusted")
    assert 0 < np.count_nonzero(fewer.matrix) < np.count_nonzero(every.matrix)
    np.testing.assert_allclose(fewer.matrix, every.matrix, atol=1e-3 * every.entropies[0])


@pytest.mark.parametrize("by_rank", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_correlations(seed, by_rank):
    latents, factors = awkward(seed)
    for rows in slice(None), np.random.default_rng(seed).permutation(len(latents))[:100]:
        found = correlations(sparse.csc_array(latents), factors, by_rank=by_rank, rows=rows)
        np.testing.assert_allclose(
            found, correlations(latents, factors, by_rank=by_rank, rows=rows), atol=1e-12
        )
