"""Posterior latents matched to strategy labels, per prompt, per family and globally."""

from functools import partial

import numpy as np

from pipeline.core import Context, Note, Result, Score, Table
from pipeline.core.arrays import Array
from pipeline.core.options import Count
from pipeline.estimators.counting import share_entropy
from pipeline.strategy import tallies
from pipeline.strategy.metrics.breakdown import (
    Formula,
    Slices,
    breakdown,
    matched_or_pooled,
    ratio,
    safe_name,
    total_match,
)
from pipeline.strategy.metrics.common import (
    CLASSIC,
    NO_OBSERVED,
    LatentAssignment,
    ScoreOrReason,
    Values,
    adjusted,
    detail,
    in_split,
    latent_names,
    posterior_assignment,
    result,
    strategy_metric,
    where_shared,
)

MOST_FAMILY_TABLES = 50

SCORES = {
    "align_task": detail(
        "Task align.", "The share of solutions on the right latent, under a map for each prompt."
    ),
    "align_family": detail("Family align.", "The same under a map for each family."),
    "align_global": detail("Global align.", "The same under one map for all families."),
    "align_task_chance": detail("Task chance", "The task alignment of random latents.", better=None),
    "align_family_chance": detail("Family chance", "The family alignment of random latents.", better=None),
    "align_global_chance": detail("Global chance", "The global alignment of random latents.", better=None),
    "align_task_adj": Score(
        headline=False,  # even a hash of the text scores high
        low=None,
        title="Task (adj.)",
        meaning="Whether latents tell strategies apart on each prompt; 0 is chance.",
    ),
    "align_family_adj": Score(
        low=None,
        title="Family (adj.)",
        meaning="Whether one map from latents to strategies serves each family; 0 is chance.",
    ),
    "align_global_adj": Score(
        low=None,
        title="Global (adj.)",
        meaning="Whether one map from latents to strategies serves all families; 0 is chance.",
    ),
    "posterior_alignment": detail(
        "Posterior align.", "Family alignment of the whole posterior, not its peak."
    ),
    "purity": detail("Purity", "Family alignment when several latents may mean one strategy."),
    "concentration": detail("Concentration", "The share of a strategy's solutions on its commonest latent."),
    "separation": detail("Separation", "How often two strategies on one prompt get different latents."),
    "strategy_accuracy": detail(
        "Strategy acc.", "How often a map fitted on `train` is right on the other splits."
    ),
    "latents_used": detail("Latents used", "The effective number of latents.", low=1, high=None, better=None),
    "ambiguous_rate": detail(
        "Ambiguous", "The share of solutions that follow several strategies.", better=None
    ),
    "posterior_entropy": detail(
        "Posterior entropy", "0 for a certain posterior, 1 for a uniform one.", better=None
    ),
    "posterior_entropy_corr": detail(
        "Posterior entropy corr.", "The correlation of that entropy with being right.", low=-1, better=None
    ),
}


@strategy_metric(
    scores=SCORES,
    summary="How well the posterior's latents match strategies: per prompt, per family and everywhere.",
    blind_spot="Any function of the text, even a hash, tells one prompt's strategies apart, so read the "
    "adjusted family score. It never tests generation.",
    classic=CLASSIC,
)
def alignment(ctx: Context, *, min_families: Count = 2) -> Result:
    """The share of observed records whose latent is matched to one of their labels.

    W[k, s] sums, over a group's records with label s, the hard posterior of latent k. The score is the sum
    over groups of the best one-to-one matching of W, divided by the number of records. Groups are prompts
    (task), families, or all records (global). Adjusted is (score - chance) / (1 - chance), where chance
    draws each latent independently from its family's mean hard posterior.
    """
    posterior = posterior_assignment(ctx)
    records, traces = posterior.records, posterior.traces
    values = where_shared(alignment_scores(posterior), records, min_families)
    if not len(traces):
        return result(values)
    tables = dict(
        _family_table(posterior, family) for family in np.unique(traces.family)[:MOST_FAMILY_TABLES]
    )
    _, entropy_table = posterior.entropy_against_hits("posterior")
    clustered = Note("clustered", "The latents are k-means clusters of the embeddings.", scores=SCORES)
    notes = [clustered] if records.clustered else []
    return result(values, _slices(posterior), artifacts=tables | entropy_table, notes=notes)


def alignment_scores(posterior: LatentAssignment) -> Values:
    records, traces = posterior.records, posterior.traces
    if not len(traces):
        return dict.fromkeys(SCORES, NO_OBSERVED)
    return {
        **_levels(posterior),
        "posterior_alignment": posterior.by_family(tallies.family_tables(records, traces, traces.posterior)),
        "purity": posterior.tables.max(axis=2).sum() / len(traces),
        "concentration": _concentration(posterior),
        "separation": _separation(posterior),
        "strategy_accuracy": _accuracy(posterior),
        "latents_used": np.exp(share_entropy(posterior.hard.mean(axis=0))),
        "ambiguous_rate": (traces.labels.sum(axis=1) > 1).mean(),
        **posterior.entropy_against_hits("posterior")[0],
    }


def _slices(posterior: LatentAssignment) -> Slices:
    records, traces = posterior.records, posterior.traces
    # A last row and column of ones give each table its latent totals, label totals and number of records.
    weights = np.column_stack([posterior.hard, np.ones(len(traces))])

    def summarise(table: Array, family: int, pooled: bool) -> Array:
        counts = table[:, -1, -1]
        chance = table[:, :-1, -1:] * table[:, -1:, :-1] / np.maximum(1, counts)[:, None, None]
        parts = [matched_or_pooled(records, part, family, pooled) for part in (table[:, :-1, :-1], chance)]
        return np.column_stack([*parts, counts])

    def finish(sums: Array, pooled: bool) -> Array:
        matched, chance = (total_match(records, part, pooled) for part in np.split(sums[:, :-1], 2, axis=1))
        room = sums[:, -1] - chance
        return (matched - chance) / np.where(room > tallies.TIE * sums[:, -1], room, np.nan)

    matched, chance = posterior.by_prompt
    room, instance = np.bincount(traces.prompt) - chance, traces.instance[tallies.members(traces.prompt)]
    slices: Slices = {}
    if room.sum() > 0:
        slices["align_task_adj/all"] = ratio(instance, matched - chance, room, lowest=None)
    for name, pooled in (("align_family_adj", False), ("align_global_adj", True)):
        formula = Formula(partial(summarise, pooled=pooled), partial(finish, pooled=pooled), lowest=None)
        slices |= breakdown(name, records, traces, lambda rows: weights[rows], formula, by_family=not pooled)
    return slices


def _levels(posterior: LatentAssignment) -> Values:
    traces, tables, chance = posterior.traces, posterior.tables, posterior.chance_tables
    levels = {
        "align_task": tuple(terms.sum() / len(traces) for terms in posterior.by_prompt),
        "align_family": (posterior.by_family(tables), posterior.by_family(chance)),
        "align_global": (posterior.pooled(tables), posterior.pooled(chance)),
    }
    values: Values = {}
    for name, (score, expected) in levels.items():
        values |= {name: score, f"{name}_chance": expected, f"{name}_adj": adjusted(score, expected)}
    return values


def _concentration(posterior: LatentAssignment) -> ScoreOrReason:
    single = posterior.traces.labels.sum(axis=1) == 1
    if not single.any():
        return "no observed record has exactly one label"
    tables = tallies.family_tables(posterior.records, posterior.traces, posterior.hard * single[:, None])
    return tables.max(axis=1).sum() / single.sum()


def _separation(posterior: LatentAssignment) -> ScoreOrReason:
    traces = posterior.traces
    pairs = tallies.disjoint_pairs(traces.prompt, traces)
    if not pairs:
        return "no prompt has two observed records with no label in common"
    return 1 - tallies.disjoint_pairs(traces.prompt, traces, posterior.hard) / pairs


def _accuracy(posterior: LatentAssignment) -> ScoreOrReason:
    records, traces = posterior.records, posterior.traces
    train = in_split(records, traces, "train")
    if train.all() or not train.any():
        return "needs observed records both in the split 'train' and outside it"
    fitted = tallies.family_tables(records, traces, posterior.hard * train[:, None])
    return tallies.hits(records, fitted, traces, posterior.hard)[~train].mean()


def _family_table(posterior: LatentAssignment, family: int) -> tuple[str, Table]:
    records = posterior.records
    name, strategies = records.families[family], records.strategies[family]
    return f"latent_strategy_{safe_name(name, family)}", Table(
        posterior.tables[family, :, : len(strategies)],
        latent_names(range(posterior.hard.shape[1])),
        strategies,
        title=f"Observed traces of {name}",
        column_title="strategy",
    )
