"""Whether one latent gives the same strategy on different instances."""

import numpy as np

from pipeline.core import Context, Result, Score
from pipeline.core.arrays import Array
from pipeline.strategy.metrics.breakdown import Formula, breakdown, ratio
from pipeline.strategy.metrics.common import (
    NO_FORCED,
    ScoreOrReason,
    detail,
    records_of,
    result,
    strategy_metric,
)
from pipeline.strategy.tallies import grouped, overlapping

SCORES = {
    "consistency": Score(
        title="Consistency", meaning="How often one forced latent gives the same strategy on two instances."
    ),
    "consistency_chance": detail("Consistency chance", "The same under two different latents.", better=None),
    "valid_rate": Score(
        title="Strategy rate",
        meaning="The share of forced outputs that are correct and follow a named strategy.",
    ),
}


@strategy_metric(
    scores=SCORES,
    summary="How often one forced latent gives a shared strategy on two instances of a family.",
    blind_spot="A generator with a single strategy scores 1, so compare it with consistency_chance.",
)
def consistency(ctx: Context) -> Result:
    """The share of pairs of forced records with a label in common.

    A pair has one family, one latent and two instances; for consistency_chance it has two latents.
    valid_rate is the share of forced records with any label.
    """
    records = records_of(ctx)
    forced = records.forced
    if not len(forced):
        return result(dict.fromkeys(SCORES, NO_FORCED))

    ones = np.ones(len(forced))

    def partners(groups: Array, on_instance: Array) -> Array:
        """Return (2, records): each record's agreeing partners, and all of them, on other instances."""
        return overlapping(groups, forced, ones) - overlapping(on_instance, forced, ones)

    same = partners(grouped(forced.family, forced.latent), grouped(forced.instance, forced.latent))
    different = partners(forced.family, forced.instance) - same
    counted = np.column_stack([forced.labels.any(axis=1), ones])
    share = Formula(lambda table, family: table[:, :, -1], lambda sums: sums[:, 0] / sums[:, 1])
    slices = breakdown("valid_rate", records, forced, lambda rows: counted[rows], share)
    if same[1].any():
        slices["consistency/all"] = ratio(forced.instance, same[0], same[1], list(same))
    values = {
        "consistency": _agreeing(same, "one latent"),
        "consistency_chance": _agreeing(different, "different latents"),
        "valid_rate": forced.labels.any(axis=1).mean(),
    }
    return result(values, slices)


def _agreeing(partners: Array, latents: str) -> ScoreOrReason:
    agreeing, pairs = partners.sum(axis=1)
    return agreeing / pairs if pairs else f"no family has two instances forced to {latents}"
