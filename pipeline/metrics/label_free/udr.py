"""Unsupervised disentanglement ranking."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Context, Need, NotApplicable, Note, Result, Score, metric
from pipeline.core.arrays import Array
from pipeline.estimators.correlation import correlations
from pipeline.estimators.logistic import capped_solvers, ordered_columns
from pipeline.estimators.peers import peer_notes, peers_of_same_rows
from pipeline.estimators.scaling import in_use, standardised
from pipeline.estimators.strays import without_strays

Similarity = Literal["lasso", "spearman"]

ALPHA = 0.1


@metric(
    scores={"udr": Score(high=None, title="UDR")},
    needs=(Need.LATENTS, Need.ENSEMBLE),
    summary="Whether other models of the same rows find the same latents, up to order and sign. "
    "Identical models score 0.9 with the lasso.",
    blind_spot="Models that are all entangled in the same way score high.",
    reference="Duan et al. 2020",
    fitted=True,
    invariant_to=("shift", "sign", "common_scale", "padding"),
    classic={"drop_weak": False, "clip_strays": False},
)
def udr(
    ctx: Context,
    *,
    similarity: Similarity = "lasso",
    models: Annotated[int, Field(ge=2)] = 5,
    drop_weak: bool = True,
    clip_strays: bool = True,
) -> Result:
    """For each other model, R holds the |coefficients| of a lasso from its standardised active latents to
    this model's, or their |Spearman correlations|. The pair scores the mean of max² / sum over the rows of
    R, averaged with the same over its columns. UDR is the median over pairs.

    With `drop_weak`, a Spearman correlation counts as 0 if it is under 0.1, as in the lasso, or no more than
    noise would give. Otherwise the many small ones of a wide code swamp the sums.

    A latent is active if its KL to the prior is over 0.01. Without a KL, its standard deviation must be over
    a twentieth of the largest. An encoder is fitted `models` times; files are compared with all the others.
    """
    peers = peers_of_same_rows(ctx, models - 1).values()
    compared = [ctx, *map(ctx.derived, peers)]
    latents, *others = (_active_latents(without_strays(each) if clip_strays else each) for each in compared)
    if not latents.size:
        raise NotApplicable("has no active latent")
    matrices = (_similarities(other, latents, similarity, drop_weak) for other in others if other.size)
    if not (pairs := list(map(relative_strength, matrices))):
        raise NotApplicable("needs another model of the same rows with an active latent")
    notes = peer_notes(ctx, peers)
    if any(each.code.kl is None for each in compared):
        message = "UDR has no KL, so a latent is active if its spread is over 1/20 of the largest."
        notes.append(Note("udr_without_kl", message))
    return Result({"udr": float(np.median(pairs))}, notes=notes)


def relative_strength(matrix: Array) -> float:
    """Return one pair's score. A row or column of zeros counts as 0."""

    def by_row(rows: Array) -> float:
        totals = rows.sum(axis=1)
        return np.mean(rows.max(axis=1) ** 2 / np.where(totals > 0, totals, 1))

    return (by_row(matrix) + by_row(matrix.T)) / 2


def _active_latents(model: Context) -> Array:
    code = model.code
    code.check_logvar()
    latents = np.asarray(code.dense, dtype=np.float64)
    standard, spreads = standardised(latents.T[in_use(latents, code.kl)])
    return standard[spreads > 0].T


def _similarities(other: Array, latents: Array, similarity: Similarity, drop_weak: bool) -> Array:
    if similarity == "spearman":
        matrix = np.abs(correlations(other, latents, by_rank=True))
        noise = np.sqrt(2 * np.log(matrix.size) / len(latents))  # about the largest of so many by chance
        return matrix * (matrix > max(ALPHA, noise)) if drop_weak else matrix
    from sklearn.linear_model import Lasso

    with capped_solvers():
        weights = Lasso(ALPHA, precompute=True).fit(ordered_columns(other), latents).coef_
    return np.abs(weights).reshape(latents.shape[1], other.shape[1])
