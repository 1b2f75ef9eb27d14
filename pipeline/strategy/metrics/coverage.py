"""Whether forcing each latent in turn produces every strategy."""

from functools import partial
from typing import Any

import numpy as np

from pipeline.core import Context, Result, Score, Table
from pipeline.core.arrays import Array
from pipeline.core.options import Count
from pipeline.strategy import tallies
from pipeline.strategy.match_sums import match
from pipeline.strategy.metrics.breakdown import (
    Formula,
    Slices,
    breakdown,
    matched_or_pooled,
    ratio,
    total_match,
)
from pipeline.strategy.metrics.common import (
    CLASSIC,
    NO_FORCED,
    Values,
    detail,
    latent_names,
    records_of,
    result,
    strategy_metric,
    where_shared,
)
from pipeline.strategy.record_arrays import Forced, Records

SCORES = {
    "c_loc": Score(
        title="Local cov.", meaning="The share of a prompt's strategies that its forced latents produce."
    ),
    "c_family": Score(
        title="Family cov.", meaning="Coverage when each latent must keep its strategy within a family."
    ),
    "c_global": Score(
        title="Global cov.", meaning="Coverage when each latent must keep its strategy everywhere."
    ),
    "c_loc_full_rate": detail("Fully covered", "The share of prompts on which every strategy is produced."),
    "c_loc_chance": detail("Local cov. chance", "Local coverage if latents are ignored.", better=None),
}


@strategy_metric(
    scores=SCORES,
    summary="The share of strategies that forced latents produce, one latent for each.",
    blind_spot="A generator that ignores its latent still has high local coverage. Spare latents are free.",
    classic=CLASSIC,
)
def coverage(ctx: Context, *, min_families: Count = 2) -> Result:
    """C[k, s] is the share of a prompt's outputs under latent k that fit strategy s, over the family's size.

    c_loc is the mean over prompts of the best one-to-one matching of C. c_family allows one matching per
    family, and c_global one in all.
    """
    records = records_of(ctx)
    values = where_shared(coverage_scores(records), records, min_families)
    if not len(records.forced):
        return result(values)
    local, prompts, tables = _matched(records)
    latents, column = np.unique(records.forced.latent, return_inverse=True)
    slices = _slices(records, column) | {"c_loc/all": ratio(prompts.instance, local, np.ones(len(local)))}
    return result(values, slices, artifacts=_heatmap(records, tables, np.bincount(prompts.family), latents))


def coverage_scores(records: Records) -> Values:
    if not len(records.forced):
        return dict.fromkeys(SCORES, NO_FORCED)
    local, prompts, tables = _matched(records)
    sizes = records.strategy_counts
    chance = np.where(sizes, 1 - (1 - 1 / np.maximum(1, sizes)) ** records.latents, 0)
    return {
        "c_loc": local.mean(),
        "c_family": match(tables).sum() / len(local),
        "c_global": tallies.pooled_match(records, tables) / len(local),
        "c_loc_full_rate": (local >= 1 - tallies.TIE).mean(),
        "c_loc_chance": chance[prompts.family].mean(),
    }


def _matched(records: Records) -> tuple[Array, Forced, Array]:
    """Return each prompt's Match(C), one record of each prompt, and the sum of C over each family."""
    forced = records.forced
    prompts, column = tallies.grouped(forced.prompt), tallies.grouped(forced.latent)
    weights = coverage_weights(records, forced, column, column.max() + 1)
    local = tallies.matches(prompts, forced.labels, weights)
    return local, forced.take(tallies.members(prompts)), tallies.family_tables(records, forced, weights)


def coverage_weights(records: Records, forced: Forced, column: Array, width: int) -> Any:
    """Return each output's weight in C, in its latent's `column` of a sparse (outputs, width) array."""
    from scipy.sparse import csr_array

    cells = tallies.grouped(forced.prompt, column)
    sizes = np.maximum(1, records.strategy_counts)  # a family with no strategies has no labels to weigh
    share = 1 / (np.bincount(cells)[cells] * sizes[forced.family])
    return csr_array((share, (np.arange(len(forced)), column)), shape=(len(forced), width))


def _slices(records: Records, column: Array) -> Slices:
    from scipy.sparse import csr_array, hstack

    def weights(rows: Array) -> Any:
        """Return the weights of C, and a last column that sums to 1 over each prompt."""
        forced = records.forced.take(rows)
        shares = csr_array(1 / np.bincount(forced.prompt)[forced.prompt, None])
        return hstack([coverage_weights(records, forced, column[rows], column.max() + 1), shares], "csr")

    def summarise(table: Array, family: int, pooled: bool) -> Array:
        return np.column_stack(
            [matched_or_pooled(records, table[:, :-1, :-1], family, pooled), table[:, -1, -1]]
        )

    def finish(sums: Array, pooled: bool) -> Array:
        return total_match(records, sums[:, :-1], pooled) / sums[:, -1]

    slices: Slices = {}
    for name, pooled in (("c_family", False), ("c_global", True)):
        formula = Formula(partial(summarise, pooled=pooled), partial(finish, pooled=pooled))
        slices |= breakdown(name, records, records.forced, weights, formula, by_family=not pooled)
    return slices


def _heatmap(records: Records, tables: Array, prompts: Array, latents: Array) -> dict[str, Table]:
    rows = [
        (f"{records.families[family]}: {name}", shares * len(records.strategies[family]) / prompts[family])
        for family in np.flatnonzero(prompts)
        for name, shares in zip(records.strategies[family], tables[family].T, strict=False)
    ]
    if not rows:
        return {}
    names, values = zip(*rows, strict=True)
    title = "Share of forced outputs that fit each strategy"
    return {"coverage": Table(np.array(values), names, latent_names(latents), title, "strategy", "latent")}
