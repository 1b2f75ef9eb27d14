"""What the metrics that assign a latent to each factor have in common."""

from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import AfterValidator, Field
from pydantic_core import PydanticCustomError

from pipeline.core import Context, InputError, NotApplicable, Result, Table
from pipeline.core.arrays import Array
from pipeline.core.metric import Options
from pipeline.estimators.counting import ROUNDING, without_rounding
from pipeline.estimators.information import Estimator, Information, between_factors
from pipeline.estimators.matching import best_matching
from pipeline.metrics.information.gaps import factor_result


def _distinct(latents: list[int]) -> list[int]:
    if len(set(latents)) < len(latents):
        raise PydanticCustomError("repeated_latent", "it should name each latent at most once")
    return latents


Assignment = Annotated[list[Annotated[int, Field(ge=0)]], AfterValidator(_distinct)] | None


def unassigned(ctx: Context, options: Options) -> Options:
    """The options for the ideal code, which lacks the latents that a user's assignment numbers."""
    return {**options, "assignment": None}


def assigned_latents(ctx: Context, assignment: Assignment, information: Array) -> Array:
    """The latent of each factor: as given, or else by the matching with the most `information`."""
    width, names = len(information), ctx.factors.names
    if assignment is None:
        ctx.require(latents=len(names))
        return best_matching(information)[0]
    if len(assignment) != len(names) or max(assignment) >= width:
        raise InputError(
            f"The assignment {assignment} must give one latent, from 0 to {width - 1}, "
            f"for each of the factors {', '.join(names)}."
        )
    return np.array(assignment)


def conditional_entropies(ctx: Context, bins: int, estimator: Estimator) -> Array:
    """Return H(factor j | factor l) at [l, j]."""
    between = between_factors(ctx, bins, estimator)
    return without_rounding(between.entropies - between.matrix)


def strongest_rivals(chosen: Array, scored: Array, entropies: Array) -> tuple[Array, Array]:
    """For each factor (column), return the scored information and the entropy of the top row in `chosen`.

    Of rivals that tie, the one with the least entropy counts, so that their order does not matter.
    """
    tied = chosen > chosen.max(axis=0) - ROUNDING
    return scored.mean(axis=0, where=tied), np.where(tied, entropies, np.inf).min(axis=0)


def rival_gaps(ctx: Context, info: Information, by_fold: list[tuple[Array, Array, Array]]) -> Array:
    """Return (own - rival) / divisor for each factor, given those three arrays for each fold."""
    own, rival, divisors = np.mean(by_fold, axis=0)
    if not divisors.all():
        name = ctx.factors.names[divisors.argmin()]
        raise NotApplicable(f"another factor determines '{name}', so its conditional entropy is 0")
    return (own.clip(0, info.entropies) - rival.clip(0)) / divisors


def assigned_result(
    ctx: Context, info: Information, bins: int, score: str, terms: Array, assignment: Assignment
) -> Result:
    """The mean of the terms, with the assignment on all rows on record."""
    result = factor_result(ctx, info, bins, score, terms.mean(), terms)
    latents = assigned_latents(ctx, assignment, info.matrix)
    table = Table(latents[:, None], ctx.factors.names, ["latent"], "Assigned latents", "factor", "", None)
    return replace(result, artifacts={**result.artifacts, "assignment": table})
