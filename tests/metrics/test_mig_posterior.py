import numpy as np
import pytest
from scipy.special import entr
from scipy.stats import norm

from pipeline import evaluate
from tests.metrics.information_cases import entropy, gap, grid


def mixture_entropy(means, deviations):
    points = np.linspace((means - 8 * deviations).min(), (means + 8 * deviations).max(), 8001)
    return np.trapezoid(entr(norm.pdf(points[:, None], means, deviations).mean(axis=1)), points)


def brute_information(means, deviations, labels):
    within = [
        np.mean(labels == v) * mixture_entropy(means[labels == v], deviations[labels == v])
        for v in set(labels)
    ]
    return mixture_entropy(means, deviations) - sum(within)


def posterior(means, factors, logvar, protocol="default"):
    return evaluate(
        means, factors, "mig_posterior", logvar=np.broadcast_to(logvar, means.shape), protocol=protocol
    )


@pytest.mark.parametrize("seed", range(2))
def test_it_matches_dense_integration_when_widths_differ_between_rows(seed):
    rng = np.random.default_rng(seed)
    factors = rng.integers([3, 4], size=(60, 2))
    means = factors @ rng.normal(size=(2, 3)) ** 3 + 0.2 * rng.normal(size=(60, 3))
    logvar = rng.uniform(-6, 0, means.shape)
    expected = np.array(
        [
            [brute_information(m, np.exp(v / 2), f) for f in factors.T]
            for m, v in zip(means.T, logvar.T, strict=True)
        ]
    )
    report = posterior(means, factors, logvar, "classic")
    np.testing.assert_allclose(report.artifacts["posterior_mi_matrix"].values, expected, atol=1e-4)
    gaps = [gap(column) / entropy(f) for column, f in zip(expected.T, factors.T, strict=True)]
    assert report.scores["mig_posterior"] == pytest.approx(np.mean(gaps), abs=1e-4)


@pytest.mark.parametrize(
    ("logvar", "scale", "expected"), [(-8, 1, 1), (-5000, 1, 1), (-1, 1e-7, 0), (-1, 1e-300, 0)]
)
@pytest.mark.parametrize("protocol", ["default", "classic"])
def test_a_perfect_code_scores_1_until_its_posteriors_overlap(logvar, scale, expected, protocol):
    factors = grid(3, 4, repeats=20)
    report = posterior(scale * factors, factors, float(logvar), protocol)
    assert report.scores["mig_posterior"] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("sizes", "noise"), [((6, 32), 0.04), ((3, 10), 0.1)])
def test_posteriors_as_narrow_as_the_gaps_between_rows_do_not_hide_a_good_code(sizes, noise):
    rng = np.random.default_rng(0)
    factors = rng.integers(sizes, size=(20_000, 2))
    means = factors / sizes + noise * rng.standard_normal(factors.shape)
    truth = evaluate(means, factors, {"mig": {"bins": 100}}).scores["mig"]
    few = posterior(means[:1000], factors[:1000], 2 * np.log(0.001))
    assert few.scores["mig_posterior"] == pytest.approx(truth, abs=0.05)
    assert posterior(means[:1000], factors[1000:2000], 2 * np.log(0.001)).scores["mig_posterior"] < 0.05


def test_it_is_skipped_without_log_variances():
    assert "log-variances" in evaluate(grid(3, 4), grid(3, 4), "mig_posterior").skipped["mig_posterior"]
