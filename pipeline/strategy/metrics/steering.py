"""Whether a forced latent writes the strategy that the posterior reads as that latent."""

import math

import numpy as np

from pipeline.core import Context, Result
from pipeline.core.arrays import Array
from pipeline.core.options import Count
from pipeline.strategy import tallies
from pipeline.strategy.metrics.common import (
    CLASSIC,
    NO_FORCED,
    NO_OBSERVED,
    LatentAssignment,
    Values,
    detail,
    posterior_assignment,
    result,
    strategy_metric,
    where_shared,
)
from pipeline.strategy.metrics.coverage import coverage_weights

PRECEDENCE = 1000  # of one observed record over all coverage, so that coverage only breaks ties

SCORES = {
    "steering_task": detail("Task steering", "Local coverage under the map that suits the posterior."),
    "steering_family": detail("Family steering", "Family coverage under the map that suits the posterior."),
    "steering_global": detail("Global steering", "Global coverage under the map that suits the posterior."),
}


@strategy_metric(
    scores=SCORES,
    summary="Coverage when each latent must write the strategy that the posterior gives it.",
    blind_spot="It is low whenever coverage is, and equals it if the posterior ignores the trace.",
    classic=CLASSIC,
)
def steering(ctx: Context, *, min_families: Count = 2) -> Result:
    """c_loc, c_family and c_global, with the matching that is best for the posterior in place of their own.

    Among matchings that tie for the posterior, the one with the most coverage counts.
    """
    posterior = posterior_assignment(ctx)
    return result(where_shared(steering_scores(posterior), posterior.records, min_families))


def steering_scores(posterior: LatentAssignment) -> Values:
    records, observed, forced = posterior.records, posterior.traces, posterior.records.forced
    if not len(observed) or not len(forced):
        return dict.fromkeys(SCORES, NO_FORCED if len(observed) else NO_OBSERVED)
    if records.clustered:
        return dict.fromkeys(
            SCORES, "needs posteriors: clusters of embeddings are not the latents that were forced"
        )
    weights = coverage_weights(records, forced, forced.latent, records.latents)
    prompts, size = len(np.unique(forced.prompt)), 1 + max(observed.prompt.max(), forced.prompt.max())
    by_prompt = zip(
        tallies.tables(observed.prompt, observed.labels, posterior.hard, size),
        tallies.tables(forced.prompt, forced.labels, weights, size),
        strict=True,
    )
    read, written = posterior.tables, tallies.family_tables(records, forced, weights) / prompts
    return {
        "steering_task": sum(_covered(*tables) for tables in by_prompt) / prompts,
        "steering_family": _covered(read, written),
        "steering_global": _covered(
            *(tallies.pooled_table(records, tables)[None] for tables in (read, written))
        ),
    }


def _covered(read: Array, written: Array) -> float:
    """Return the sum of `written` under the best matching of `read`, over a stack of tables."""
    from scipy.optimize import linear_sum_assignment

    matchings = (linear_sum_assignment(table, maximize=True) for table in PRECEDENCE * read + written)
    return math.fsum(table[pairs].sum() for table, pairs in zip(written, matchings, strict=True))
