"""Whether the router predicts, from the prompt alone, which strategy will be used."""

import numpy as np

from pipeline.core import Context, Result
from pipeline.strategy.match_sums import match
from pipeline.strategy.metrics.common import (
    LatentAssignment,
    adjusted,
    detail,
    records_of,
    result,
    strategy_metric,
)
from pipeline.strategy.tallies import grouped, members, sums

SCORES = {
    "router_alignment": detail(
        "Router align.", "How often the router's likeliest latent is the strategy used."
    ),
    "router_alignment_adj": detail("Router (adj.)", "The same, rescaled so that 0 is chance.", low=None),
    "router_overlap": detail("Router overlap", "How well the router matches the strategies' frequencies."),
    "router_entropy": detail("Router entropy", "0 for a certain router, 1 for a uniform one.", better=None),
    "router_entropy_corr": detail(
        "Router entropy corr.", "The correlation of that entropy with being right.", low=-1, better=None
    ),
}


@strategy_metric(
    scores=SCORES,
    summary="How well the router's latent predicts the strategy before the solution is seen.",
    blind_spot="A perfect router scores at chance when the prompt does not decide the strategy.",
)
def router(ctx: Context) -> Result:
    """align_family with the hard router in place of the hard posterior, on the records that have a router.

    router_overlap compares frequencies instead. With p the mean router of a prompt and f the frequencies
    of its labels, it matches O[k, s] = sum over prompts of min(p[k], f[s]) in each family, and divides by
    the number of prompts.
    """
    records = records_of(ctx)
    has_router = records.observed.router.any(axis=1)
    if not has_router.any():
        return result(dict.fromkeys(SCORES, "needs observed records with a strategy and a router"))
    traces = records.observed if has_router.all() else records.observed.take(np.flatnonzero(has_router))
    routed = LatentAssignment(records, traces, traces.router)
    aligned = routed.by_family(routed.tables)
    entropy_scores, entropy_table = routed.entropy_against_hits("router")
    values = {
        "router_alignment": aligned,
        "router_alignment_adj": adjusted(aligned, routed.by_family(routed.chance_tables)),
        "router_overlap": _overlap(routed),
    }
    return result(values | entropy_scores, artifacts=entropy_table)


def _overlap(routed: LatentAssignment) -> float:
    traces = routed.traces
    prompts = grouped(traces.prompt)
    counts, family = np.bincount(prompts)[:, None], traces.family[members(prompts)]
    routes = sums(prompts, traces.router) / counts
    frequencies = sums(prompts, traces.labels / traces.labels.sum(axis=1, keepdims=True)) / counts
    overlaps = [sums(family, np.minimum(routes, column[:, None])) for column in frequencies.T]
    return match(np.stack(overlaps, axis=2)).sum() / len(counts)
