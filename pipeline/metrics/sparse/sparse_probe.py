"""k-sparse probing: how well a few latents, chosen for each concept, classify it."""

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Score, Table, metric
from pipeline.core.arrays import Array
from pipeline.core.sparse_arrays import Sparse
from pipeline.core.wording import counted
from pipeline.estimators.logistic import capped_solvers, class_probabilities
from pipeline.estimators.scaling import deviations
from pipeline.estimators.strays import without_strays
from pipeline.metrics.sparse.firing import (
    concept_notes,
    concepts,
    mean_by_factor,
    one_latent_per_concept,
    row_weights,
)

SIZES = (1, 2, 5)
LEAST_ROWS = 2  # with a concept and without it, among the training rows and among the held-out ones
MOST_ITERATIONS = 1000
DIGITS = 9  # differences that agree this far are tied, whatever the order of summing


@metric(
    scores={
        f"sparse_probe_{size}": Score(
            title=f"{size}-sparse probe",
            meaning=f"Balanced accuracy on a concept from {counted(size, 'latent')}.",
        )
        for size in SIZES
    },
    summary="How accurately each concept is classified from its best 1, 2 or 5 latents.",
    blind_spot="Chance is 0.5. Balancing hides false alarms on rare concepts. Latents are chosen by raw "
    "means, so a large one can crowd out better ones.",
    reference="Gurnee et al. 2023; as in SAEBench (Karvonen et al. 2025)",
    fitted=True,
    invariant_to=["sign", "common_scale", "padding"],
    ideal_code=one_latent_per_concept,
    classic={"common_scale": False, "clip_strays": False},
)
def sparse_probe(ctx: Context, *, common_scale: bool = True, clip_strays: bool = True) -> Result:
    """For each concept, take its rows and as many others, thinning the larger side. Keep the k latents whose
    training means differ most, or all if there are fewer, and fit logistic regression with C = 1, after one
    common scale has given the first a standard deviation of 1. The score is the held-out accuracy, averaged
    over concepts.
    """
    ctx = without_strays(ctx) if clip_strays else ctx
    scored, rng = concepts(ctx), ctx.rng("metric", "sparse_probe")
    parts = [rng.permutation(rows) for rows in ctx.split]  # one order for all, so no concept affects another
    by_row = ctx.code.values.tocsr() if ctx.code.is_sparse else ctx.code.values
    signatures = np.abs(row_weights(ctx.code.shape[0]) @ by_row)
    accuracies = np.full((len(scored), len(SIZES)), np.nan)
    with capped_solvers():
        for concept, line in zip(scored, accuracies, strict=True):
            train, test = (_balanced(rows, concept.rows) for rows in parts)
            if min(len(train), len(test)) >= 2 * LEAST_ROWS:
                line[:] = _accuracies(by_row[train], by_row[test], signatures, common_scale)
    if np.isnan(accuracies).all():
        raise NotApplicable(
            f"needs {LEAST_ROWS} training and held-out rows with a concept, and as many without"
        )
    terms = {f"sparse_probe_{size}": column for size, column in zip(SIZES, accuracies.T, strict=True)}
    names, sizes = [concept.name for concept in scored], [str(size) for size in SIZES]
    table = Table(accuracies, names, sizes, "Accuracy of sparse probes", "concept", "latents", None)
    return Result(
        {score: float(np.nanmean(column)) for score, column in terms.items()},
        per_factor={score: mean_by_factor(ctx, column) for score, column in terms.items()},
        artifacts={"sparse_probes": table},
        notes=concept_notes(ctx, accuracies[:, 0]),
    )


def _balanced(rows: Array, of_concept: Array) -> Array:
    """Return the first of `rows` that have the concept, followed by as many that do not."""
    holds = np.isin(rows, of_concept)
    count = min(holds.sum(), (~holds).sum())
    return np.r_[rows[holds][:count], rows[~holds][:count]]


def _accuracies(
    train: "Array | Sparse", test: "Array | Sparse", signatures: Array, common_scale: bool
) -> list[float]:
    """Return the accuracy of each size of probe. The first half of each array's rows has the concept."""
    labels, truth = (np.arange(part.shape[0]) < part.shape[0] / 2 for part in (train, test))
    chosen = _largest(np.abs(np.where(labels, 1.0, -1.0) @ train), signatures)
    features, query = (_dense(part[:, chosen]) for part in (train, test))
    if common_scale and (unit := deviations(features)[0]):
        features, query = features / unit, query / unit

    def accuracy(size: int) -> float:
        shares = class_probabilities(features[:, :size], labels, query[:, :size], max_iter=MOST_ITERATIONS)
        return np.mean(shares.argmax(axis=1) == truth)

    return [accuracy(size) for size in SIZES]


def _largest(differences: Array, signatures: Array) -> Array:
    """Return the latents for the largest probe, in falling order of their differences."""
    shares = np.round(differences / (differences.max() or 1), DIGITS)
    least = np.sort(shares)[-max(SIZES) :][0]
    candidates = np.flatnonzero(shares >= least)
    return candidates[np.lexsort((-signatures[candidates], -shares[candidates]))[: max(SIZES)]]


def _dense(columns: "Array | Sparse") -> Array:
    return np.ascontiguousarray(columns if isinstance(columns, np.ndarray) else columns.toarray(), np.float64)
