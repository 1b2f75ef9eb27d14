import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from scipy.stats import rankdata

import pipeline
from pipeline.core import Context, Representation
from pipeline.estimators import binning, two_binnings
from pipeline.estimators.binning import by_value, equal_width, factor_codes, latent_codes, ranks
from pipeline.estimators.two_binnings import latent_binnings, rank_bins
from tests.metrics import information_oracle as oracle
from tests.metrics.information_cases import binned


def awkward_columns(bins):
    """Values on the edges and a float to either side, in ranges that strain the arithmetic."""
    rng = np.random.default_rng(bins)
    ranges = [
        (0, 1),
        (-3, 7.1),
        (0.1, 0.7),
        (1e9, 1e9 + 1),
        (1e5, 1e5 + 1),
        (1, 1 + 1e-15),
        (-1e-300, 1e-299),
    ]
    for low, high in [*ranges, (-1e300, 1e300), *np.sort(rng.standard_normal((30, 2)))]:
        edges = np.linspace(low, high, bins + 1)
        near = [edges, np.nextafter(edges, low), np.nextafter(edges, high), rng.uniform(low, high, 200)]
        yield np.concatenate(near).clip(low, high)


@pytest.mark.parametrize("bins", [2, 10, 24, 257, 1024])
@pytest.mark.parametrize("compiled", [False, True])
def test_values_at_an_edge_fall_where_linspace_puts_them(bins, compiled, monkeypatch):
    monkeypatch.setattr(binning, "LEAST_VALUES_TO_COMPILE", 0 if compiled else np.inf)
    monkeypatch.setattr(binning, "COLUMNS_PER_KERNEL", 16)
    values = np.column_stack(list(awkward_columns(bins)))
    codes = latent_codes(Context(Representation.of(values), threads=2), bins)
    assert np.array_equal(codes.T, [binned(column, bins) for column in values.T])


@pytest.mark.parametrize("compiled", [False, True])
def test_constant_and_overflowing_ranges(compiled, monkeypatch):
    monkeypatch.setattr(binning, "LEAST_VALUES_TO_COMPILE", 0 if compiled else np.inf)
    values = np.array([[5, -1.6e308], [5, -1e307], [5, 1e307], [5, 1.6e308]])
    assert latent_codes(Context(Representation.of(values)), 4).T.tolist() == [[0, 0, 0, 0], [0, 1, 2, 3]]


@pytest.mark.parametrize("compiled", [False, True])
def test_single_precision_is_binned_as_its_exact_values(compiled, monkeypatch):
    monkeypatch.setattr(binning, "LEAST_VALUES_TO_COMPILE", 0 if compiled else np.inf)
    values = ((np.arange(3000).reshape(-1, 3) % 11 / 10 - [0, 0.3, 0.5]) * [1, 7, 6e38]).astype(np.float32)
    exact = [binned(column, 10) for column in values.T.astype(float)]
    assert np.array_equal(latent_codes(Context(Representation.of(values)), 10).T, exact)
    assert np.array_equal(equal_width(values, 10).T, exact)


def test_tied_values_share_a_rank_and_a_bin():
    values = np.random.default_rng(0).integers(30, size=200)
    assert np.array_equal(ranks(values) + 1, rankdata(values))
    assert len(set(zip(values, rank_bins(values * 1.0, 8), strict=True))) == len(set(values))


def test_single_precision_ranks_hold_for_any_sign_size_and_stride():
    rng = np.random.default_rng(0)
    any_bits = rng.integers(2**32, size=5000, dtype=np.uint32).view(np.float32)
    neighbours = (1 + rng.integers(100, size=500) * 2.0**-23) * rng.choice([-1, 1], 500)
    values = np.r_[any_bits[np.isfinite(any_bits)], neighbours, [0.0, -0.0] * 4].astype(np.float32)
    rng.shuffle(values)
    for vector in (values, values[::-2]):
        assert np.array_equal(ranks(vector) + 1, rankdata(vector))


def test_equal_count_bins_are_equal_and_keep_a_rare_value_apart():
    assert np.bincount(by_value(rank_bins(np.random.default_rng(0).pareto(1, 240), 24))).tolist() == [10] * 24
    assert len(set(rank_bins(np.sign(np.arange(100.0)), 24))) == 2


@pytest.mark.parametrize("bins", [2, 24, 100])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("compiled", [False, True])
def test_both_binnings_follow_their_definitions(bins, dtype, compiled, monkeypatch):
    monkeypatch.setattr(two_binnings, "LEAST_VALUES_TO_COMPILE", 0 if compiled else np.inf)
    rng = np.random.default_rng(bins)
    tails = rng.standard_t(1, (501, 3))
    values = np.c_[
        tails, tails.round(), tails * (tails > 2) + 5, rng.integers([3, 49], size=(501, 2))
    ].astype(dtype)
    binnings = latent_binnings(Context(Representation.of(values)), bins, bins)
    for codes, cut in zip(binnings, (oracle.by_width, oracle.by_rank), strict=True):
        for ours, column in zip(codes.T, values.T.astype(float), strict=True):
            assert np.array_equal(by_value(ours * 1.0), by_value(cut(column, bins) * 1.0))


@pytest.mark.parametrize("values", [[3, -1, 3, 0, 0, 3], [0.5, 0.1, 0.5, 0.7], [1e18, 0, 5], [1e-20, -1, 0]])
def test_values_are_numbered_in_order(values):
    assert np.array_equal(by_value(np.array(values, float)), np.unique(values, return_inverse=True)[1])


def test_only_continuous_factors_are_binned():
    factors = np.c_[np.arange(400) % 40 * 3, np.linspace(0, 1, 400)]
    codes = factor_codes(Context(Representation.of(factors, factors)), 5)
    assert np.array_equal(codes, np.c_[np.arange(400) % 40, np.arange(400) // 80])


@pytest.mark.slow
def test_small_input_does_not_load_numba():
    program = (
        "import sys, numpy, pipeline; z = numpy.random.default_rng(0).random((10_000, 10));"
        "pipeline.evaluate(z, z[:, :4], ['mig', 'dmig']); sys.exit('numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


@pytest.mark.slow
def test_wide_input_needs_less_memory_than_it_fills():
    latents = np.random.default_rng(0).random((20_000, 2048), dtype=np.float32)
    pipeline.evaluate(latents[:2000], latents[:2000, :10], ["mig", "mcc"])  # imports and compilation
    tracemalloc.start()
    report = pipeline.evaluate(latents, latents[:, -10:], ["mig", "mcc"], workers=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.scores["mig"] > 0.99
    assert peak < latents.nbytes
