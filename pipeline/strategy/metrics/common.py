"""What the strategy metrics share: the records, latents matched to labels, and reasons to skip."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from pipeline.core import Context, Need, NotApplicable, Result, Score, Table, metric, shared
from pipeline.core.arrays import Array
from pipeline.estimators.counting import share_entropy
from pipeline.strategy import tallies
from pipeline.strategy.chance import chance_tables, prompt_chance
from pipeline.strategy.match_sums import match
from pipeline.strategy.record_arrays import Observed, Records, Traces

NO_OBSERVED = "needs observed records that follow a strategy, and there are none"
NO_FORCED = "needs forced records, and there are none"
LEAST_VARIANCE = 1e-12
GLOBAL_SCORES = (
    *("align_global", "align_global_chance", "align_global_adj"),
    *("c_global", "steering_global", "cross_task_agreement"),
)
CLASSIC = {"min_families": 1}

ScoreOrReason = float | str  # a score, or the reason why it is undefined
Values = dict[str, ScoreOrReason]

strategy_metric = partial(
    metric, needs=(Need.STRATEGIES,), reference="Defined here; docs/strategy-task.md has the formulas."
)


def detail(title: str, meaning: str, **declared: Any) -> Score:
    """Return the declaration of a score that is stored, but left out of summaries."""
    return Score(title=title, meaning=meaning, headline=False, **declared)


def result(
    values: Mapping[str, ScoreOrReason], slices: Mapping[str, Any] | None = None, **extras: Any
) -> Result:
    """Return the scores and the reasons to skip, with the slices of those scores that are defined."""
    scores = {name: float(value) for name, value in values.items() if not isinstance(value, str)}
    return Result(
        scores=scores,
        slices={name: part for name, part in (slices or {}).items() if name.partition("/")[0] in scores},
        skipped={name: value for name, value in values.items() if isinstance(value, str)},
        **extras,
    )


def sharing_families(records: Records) -> int:
    """Return the most families that offer one strategy name, and at least 1."""
    return max(Counter(name for names in records.strategies for name in names).values(), default=1)


def where_shared(values: Values, records: Records, min_families: int) -> Values:
    """Return the values, with the global scores skipped unless so many families share a strategy name."""
    if sharing_families(records) >= min_families:
        return values
    reason = f"needs {min_families} families that share a strategy name"
    return values | {name: reason for name in GLOBAL_SCORES if name in values}


def in_split(records: Records, traces: Traces, name: str) -> Array:
    return np.array([split == name for split in records.splits], dtype=bool)[traces.split]


def held_out(records: Records, traces: Traces) -> Array:
    """Return which traces are unseen problems of the trained sizes: split `test`, or all but `shifted`."""
    if "test" in records.splits:
        return in_split(records, traces, "test")
    return ~in_split(records, traces, "shifted")


def adjusted(score: float, chance: float) -> ScoreOrReason:
    if 1 - chance < tallies.TIE:
        return "any latents would score 1 on these records, so chance cannot be beaten"
    return (score - chance) / (1 - chance)


@shared
def records_of(ctx: Context) -> Records:
    if ctx.data.records is None:
        raise NotApplicable(Need.STRATEGIES.reason)
    return ctx.data.records()


@dataclass(frozen=True, eq=False)
class LatentAssignment:
    """Observed records, each with a distribution over latents: its posterior, or its router."""

    records: Records
    traces: Observed
    vectors: Array

    @cached_property
    def hard(self) -> Array:
        return tallies.hard(self.vectors)

    @cached_property
    def tables(self) -> Array:
        return tallies.family_tables(self.records, self.traces, self.hard)

    @cached_property
    def chance_tables(self) -> Array:
        return chance_tables(self.records, self.traces, self.hard)

    @cached_property
    def by_prompt(self) -> tuple[Array, Array]:
        """Each prompt's Match, and its expectation under random latents."""
        matched = tallies.matches(self.traces.prompt, self.traces.labels, self.hard)
        return matched, prompt_chance(self.records, self.traces, self.hard)

    def by(self, groups: Array) -> float:
        """Return the share of records that are right under one matching per group."""
        return tallies.matches(groups, self.traces.labels, self.hard).sum() / len(self.traces)

    def by_family(self, tables: Array) -> float:
        return match(tables).sum() / len(self.traces)

    def pooled(self, tables: Array) -> float:
        return tallies.pooled_match(self.records, tables) / len(self.traces)

    def entropy_against_hits(self, source: str) -> tuple[Values, dict[str, Table]]:
        """Return the scores SOURCE_entropy and SOURCE_entropy_corr, and their artifact."""
        entropies = share_entropy(self.vectors) / (np.log(self.vectors.shape[1]) or 1)
        hits = tallies.hits(self.records, self.tables, self.traces, self.hard)
        correlation: ScoreOrReason
        if entropies.var() < LEAST_VARIANCE:
            correlation = f"the {source} has the same entropy on every record"
        elif hits.var() < LEAST_VARIANCE:
            correlation = f"the {source} is equally right on every record"
        else:
            correlation = np.corrcoef(entropies, hits)[0, 1]
        scores = {f"{source}_entropy": entropies.mean(), f"{source}_entropy_corr": correlation}
        return scores, {f"{source}_entropy_alignment": _by_quintile(entropies, hits, source)}


@shared
def posterior_assignment(ctx: Context) -> LatentAssignment:
    records = records_of(ctx)
    return LatentAssignment(records, records.observed, records.observed.posterior)


def latent_names(latents: Iterable[int]) -> list[str]:
    return [f"z={latent}" for latent in latents]


def _by_quintile(entropies: Array, hits: Array, source: str) -> Table:
    """Return the mean hit by quintile of entropy. Equal entropies stay together, which may merge some."""
    entropies = entropies.round(9)
    quintile = np.searchsorted(np.quantile(entropies, [0.2, 0.4, 0.6, 0.8]), entropies)
    parts = [quintile == index for index in np.unique(quintile)]
    return Table(
        np.array([[hits[part].mean()] for part in parts]),
        [f"{entropies[part].min():.3f} to {entropies[part].max():.3f}" for part in parts],
        ["mean hit"],
        title=f"Alignment by quintile of {source} entropy",
        row_title=f"{source} entropy",
        column_title="mean hit",
        figure="bars",
    )
