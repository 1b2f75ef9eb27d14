import numpy as np
import pytest

from pipeline import evaluate


def pair_with_correlation(r, rows=400):
    """Two columns whose sample covariance is exactly [[1, r], [r, 1]]."""
    drawn = np.random.default_rng(0).standard_normal((rows, 2))
    white = np.linalg.qr(drawn - drawn.mean(axis=0)).Q * np.sqrt(rows - 1)
    return white @ np.linalg.cholesky([[1, r], [r, 1]]).T


@pytest.mark.parametrize("r", [0, 0.3, -0.9])
@pytest.mark.parametrize("constants", [0, 1])
def test_gaussian_scores_in_closed_form(r, constants):
    scores = evaluate(np.hstack([pair_with_correlation(r), np.full((400, constants), 0.1)])).scores
    assert scores["total_correlation"] == pytest.approx(-np.log(1 - r**2) / 2, abs=1e-12)
    assert scores["wasserstein_correlation"] == pytest.approx(
        4 - 2 * (1 + r) ** 0.5 - 2 * (1 - r) ** 0.5, abs=1e-12
    )


def test_copies_share_their_entropy_and_have_no_finite_total_correlation():
    column = np.arange(400) % 4
    report = evaluate(np.column_stack([column, -column, np.arange(400) // 200]), protocol="classic")
    assert report.scores["latent_mutual_information"] == pytest.approx(np.log(4) / 3)
    assert "infinite" in report.skipped["total_correlation"]


def test_wide_latents_are_skipped_without_a_decomposition(monkeypatch):
    monkeypatch.delattr(np.linalg, "eigvalsh")
    skipped = evaluate(np.random.default_rng(0).standard_normal((20, 1025))).skipped
    assert "no more rows than latents" in skipped["total_correlation"]
    assert "above 1024 latents" in skipped["wasserstein_correlation"]


def test_a_constant_latent_is_left_out_with_a_note():
    pair = pair_with_correlation(0.3)
    assert "constant_latents" not in [note.code for note in evaluate(pair).notes]
    assert "constant_latents" in [note.code for note in evaluate(np.column_stack([pair, np.ones(400)])).notes]
