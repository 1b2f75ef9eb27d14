import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pipeline import evaluate
from pipeline.scoring.evaluator import Evaluator

RNG = np.random.default_rng(0)
F = np.column_stack([RNG.integers(0, 3, 301), RNG.random(301)])
Z = (F @ RNG.normal(size=(2, 3)) + 0.1 * RNG.normal(size=(301, 3))).astype(np.float32)
METRICS = ["mig", "sap", "mcc"]
BATCHES = [slice(start, start + 100) for start in range(0, 301, 100)]  # the last has one row
LABELS = pd.DataFrame({"shape": np.array(list("abc"))[F[:, 0].astype(int)], "size": F[:, 1]})


def fed(latents, factors, metrics=METRICS, **options):
    evaluator = Evaluator(metrics, **options)
    for rows in BATCHES:
        evaluator.update(latents[rows], None if factors is None else factors[rows])
    return evaluator


@pytest.mark.parametrize(
    ("latents", "factors"),
    [
        (Z, F),
        (Z, F[:, 0]),
        (Z, LABELS),
        (pd.DataFrame(Z).add_prefix("mu"), LABELS["shape"]),
        (Z.tolist(), LABELS.to_numpy().tolist()),
        (sparse.csr_array(np.maximum(Z, 0)), F),
    ],
)
def test_batches_score_as_all_their_rows_do(latents, factors):
    ours, whole = fed(latents, factors, seed=3).compute(), evaluate(latents, factors, METRICS, seed=3)
    assert ours.scores and (ours.rows, ours.per_factor) == (whole.rows, whole.per_factor)


def test_log_variances_and_a_missing_ground_truth_are_passed_on():
    logvar, evaluator = -np.abs(Z), Evaluator()
    for rows in BATCHES:
        evaluator.update(Z[rows], logvar=logvar[rows])
    assert evaluator.compute().scores == evaluate(Z, logvar=logvar).scores


def test_a_reused_buffer_changes_nothing_and_reset_forgets():
    evaluator, latents, factors = fed(Z[:, :2], F), Z[:100].copy(), F[:100].copy()
    evaluator.reset()
    with pytest.raises(ValueError, match="nothing to score"):
        evaluator.compute()
    for rows in BATCHES[:3]:
        latents[:], factors[:] = Z[rows], F[rows]
        evaluator.update(latents, factors)
    assert (
        evaluator.compute().scores == evaluator.compute().scores == evaluate(Z[:300], F[:300], METRICS).scores
    )


@pytest.mark.parametrize(
    ("batch", "message"),
    [
        ((Z[:5], F[:4]), "5 rows of latents but 4 rows of factors"),
        ((Z[:5, :2], F[:5]), "latents of width 2"),
        ((Z[:5],), "the first had latents of width 3, factors"),
        ((Z[:5] * np.nan, F[:5]), "NaN"),
    ],
)
def test_a_wrong_batch_is_refused_and_loses_nothing(batch, message):
    evaluator = fed(Z, F)
    with pytest.raises(ValueError, match=message):
        evaluator.update(*batch)
    assert evaluator.compute().scores == evaluate(Z, F, METRICS).scores


def test_a_mistyped_metric_is_refused_before_any_batch():
    with pytest.raises(ValueError, match="Did you mean 'mig'"):
        Evaluator("mgi")


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_tensors_with_gradients(precision):
    torch = pytest.importorskip("torch")
    latents, factors = torch.tensor(Z, requires_grad=True).to(getattr(torch, precision)), torch.tensor(F)
    assert fed(latents, factors).compute().scores == evaluate(latents, factors, METRICS).scores
