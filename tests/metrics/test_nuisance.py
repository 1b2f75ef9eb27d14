import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression

from pipeline import evaluate
from pipeline.core import InputError

ROWS = 900


def scored(latents, factors=None, **roles):
    return evaluate(latents, factors, metrics="nuisance", **roles)


def leakage(*arguments, **roles):
    return scored(*arguments, **roles).scores["nuisance_leakage"]


def cells(seed=0):
    """A clean code of a cell type and a size, and a batch that depends strongly on both."""
    rng = np.random.default_rng(seed)
    kind, size = rng.integers(4, size=ROWS), rng.random(ROWS)
    batch = (kind % 2 + np.sin(6 * size) + 0.5 * rng.standard_normal(ROWS) > 0.5).astype(int)
    latents = np.c_[kind % 2, kind // 2, np.sin(6 * size), size, np.zeros((ROWS, 4))]
    return latents + 0.1 * rng.standard_normal(latents.shape), np.c_[kind, size], batch


@pytest.mark.parametrize("categorical", [True, False])
def test_the_variance_is_principal_component_regression_dense_or_sparse(categorical):
    rng = np.random.default_rng(0)
    values = rng.integers(3, size=200) if categorical else rng.random(200)
    latents = (
        rng.standard_normal((200, 6)) + np.outer(values == 1 if categorical else values, [2, 1] * 3)
    ).clip(0)
    pca, covariate = PCA().fit(latents), np.eye(3)[values] if categorical else values[:, None]
    fits = [LinearRegression().fit(covariate, pc).score(covariate, pc) for pc in pca.transform(latents).T]
    for code in (latents, csr_array(latents)):
        found = scored(code, nuisance=values).scores["nuisance_variance"]
        assert found == pytest.approx(pca.explained_variance_ratio_ @ fits)


@pytest.mark.parametrize("seed", range(3))
def test_a_nuisance_that_only_correlates_with_the_factors_does_not_leak(seed):
    latents, factors, batch = cells(seed)
    assert leakage(latents, factors, nuisance=batch) < 0.08
    assert leakage(latents + np.outer(batch, np.full(8, 0.4)), factors, nuisance=batch) > 0.9


def test_without_factors_the_leakage_is_the_explained_share_of_the_nuisance():
    rng = np.random.default_rng(0)
    signal, noise = rng.standard_normal((2, 3000))
    latents = np.c_[signal + noise, rng.standard_normal((3000, 3))]
    assert leakage(latents, nuisance=signal) == pytest.approx(0.5, abs=0.05)
    assert leakage(latents[:, 1:], nuisance=signal) < 0.01


def test_classes_in_a_row_on_one_latent_are_found_among_noise_and_stray_rows():
    rng = np.random.default_rng(0)
    batch = rng.integers(12, size=ROWS)
    latents = np.c_[rng.standard_normal((ROWS, 40)), batch + 0.05 * rng.standard_normal(ROWS)]
    latents[5] = 1e9
    assert leakage(latents, nuisance=batch) > 0.9


def donors(seed=0):
    """The donor of each row, and latents that hold nothing else."""
    rng, donor = np.random.default_rng(seed), np.arange(ROWS) // 10
    return donor, rng.standard_normal((90, 6))[donor] + 0.05 * rng.standard_normal((ROWS, 6))


def test_the_batch_of_a_donor_is_tested_on_new_donors():
    donor, latents = donors()
    assert leakage(latents, nuisance=donor % 2, groups=donor) < 0.1
    assert leakage(latents + 5 * (donor % 2)[:, None], nuisance=donor % 2, groups=donor) > 0.9


def test_a_nuisance_that_is_the_group_is_tested_within_the_groups():
    donor, latents = donors()
    report = scored(latents, nuisance=(donor // 9).astype(str), groups=donor // 9)
    assert report.scores["nuisance_leakage"] > 0.7
    assert "nuisance_follows_groups" in [note.code for note in report.notes]
    noise = np.random.default_rng(0).random((ROWS, 6))
    assert leakage(noise, nuisance=(donor // 9).astype(str), groups=donor // 9) < 0.02


def test_what_cannot_be_tested_is_skipped_and_never_called_clean():
    latents, factors, batch = cells()
    determined = scored(latents, factors, nuisance=factors[:, 0] < 2)
    unseen = scored(np.c_[latents, batch], nuisance=batch, test_rows=batch == 1)
    assert set(determined.skipped) == set(unseen.skipped) == {"nuisance_leakage"}


def test_several_nuisances_are_averaged_and_listed():
    latents, _, batch = cells()
    nuisances = pd.DataFrame({"batch": batch, "lane": np.arange(ROWS) % 3})
    report = scored(np.c_[latents, batch], nuisance=nuisances)
    table = report.artifacts["per_nuisance"]
    assert list(table.rows) == ["batch", "lane"]
    assert table.values[:, 0] == pytest.approx([1, 0], abs=0.02)
    assert list(report.scores.values()) == pytest.approx(table.values.mean(axis=0))


def test_many_whole_numbers_that_name_classes_are_a_question():
    donor, latents = donors()
    with pytest.raises(InputError, match="classes, or amounts"):
        scored(latents, nuisance=donor, groups=donor)
