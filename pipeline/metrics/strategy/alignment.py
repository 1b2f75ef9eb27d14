"""Posterior latents matched to strategy labels, per prompt, per family and globally."""

import re

import numpy as np

from pipeline.core import Context, Result, Score, Table, metric, shared
from pipeline.estimators.counting import share_entropy
from pipeline.metrics.strategy.common import (
    NEEDS,
    NO_OBSERVED,
    REFERENCE,
    Assignment,
    Value,
    adjusted,
    all_skipped,
    detail,
    latent_names,
    posterior_assignment,
    result,
)
from pipeline.strategy import tallies
from pipeline.strategy.chance import prompt_chance

MOST_FAMILY_TABLES = 50

SCORES = {
    "align_task": detail("Task align."),
    "align_family": detail("Family align."),
    "align_global": detail("Global align."),
    "align_task_chance": detail("Task chance", better=None),
    "align_family_chance": detail("Family chance", better=None),
    "align_global_chance": detail("Global chance", better=None),
    "align_task_adj": Score(low=None, title="Task (adj.)"),
    "align_family_adj": Score(low=None, title="Family (adj.)"),
    "align_global_adj": Score(low=None, title="Global (adj.)"),
    "posterior_alignment": detail("Posterior align."),
    "purity": detail("Purity"),
    "concentration": detail("Concentration"),
    "separation": detail("Separation"),
    "strategy_accuracy": detail("Strategy acc."),
    "latents_used": detail("Latents used", low=1, high=None, better=None),
    "ambiguous_rate": detail("Ambiguous", better=None),
    "posterior_entropy": detail("Posterior entropy", better=None),
    "posterior_entropy_corr": detail("Posterior entropy corr.", low=-1, better=None),
}


@metric(
    scores=SCORES,
    needs=NEEDS,
    summary="How well the posterior's latents match strategies: per prompt, per family and everywhere.",
    blind_spot="A matching per prompt fits noise, so read the adjusted scores. It never tests generation.",
    reference=REFERENCE,
)
@shared
def alignment(ctx: Context) -> Result:
    """The share of observed records whose latent is matched to one of their labels.

    W[k, s] sums, over a group's records with label s, the hard posterior of latent k. The score is the sum
    over groups of the best one-to-one matching of W, divided by the number of records. Groups are prompts
    (task), families, or all records (global). Adjusted is (score - chance) / (1 - chance), where chance
    draws each latent independently from its family's mean hard posterior.
    """
    posterior = posterior_assignment(ctx)
    records, traces = posterior.records, posterior.traces
    if not len(traces):
        return all_skipped(SCORES, NO_OBSERVED)
    entropy_scores, entropy_table = posterior.entropy_against_hits("posterior")
    values = {
        **_levels(posterior),
        "posterior_alignment": posterior.by_family(tallies.family_tables(records, traces, traces.posterior)),
        "purity": posterior.tables.max(axis=2).sum() / len(traces),
        "concentration": _concentration(posterior),
        "separation": _separation(posterior),
        "strategy_accuracy": _accuracy(posterior),
        "latents_used": np.exp(share_entropy(posterior.hard.mean(axis=0))),
        "ambiguous_rate": (traces.labels.sum(axis=1) > 1).mean(),
        **entropy_scores,
    }
    families = np.unique(traces.family)
    tables = dict(_family_table(posterior, family) for family in families[:MOST_FAMILY_TABLES])
    notes = []
    if len(families) > MOST_FAMILY_TABLES:
        notes = [f"Only the first {MOST_FAMILY_TABLES} families have a latent-by-strategy table."]
    return result(values, artifacts=tables | entropy_table, notes=notes)


def _levels(posterior: Assignment) -> dict[str, Value]:
    traces, tables, chance = posterior.traces, posterior.tables, posterior.chance_tables
    levels = {
        "align_task": (posterior.by(traces.prompt), prompt_chance(posterior.records, traces, posterior.hard)),
        "align_family": (posterior.by_family(tables), posterior.by_family(chance)),
        "align_global": (posterior.pooled(tables), posterior.pooled(chance)),
    }
    values: dict[str, Value] = {}
    for name, (score, expected) in levels.items():
        values |= {name: score, f"{name}_chance": expected, f"{name}_adj": adjusted(score, expected)}
    return values


def _concentration(posterior: Assignment) -> Value:
    single = posterior.traces.labels.sum(axis=1) == 1
    if not single.any():
        return "no observed record has exactly one label"
    tables = tallies.family_tables(posterior.records, posterior.traces, posterior.hard * single[:, None])
    return tables.max(axis=1).sum() / single.sum()


def _separation(posterior: Assignment) -> Value:
    traces = posterior.traces
    pairs = tallies.disjoint_pairs(traces.prompt, traces)
    if not pairs:
        return "no prompt has two observed records with no label in common"
    return 1 - tallies.disjoint_pairs(traces.prompt, traces, posterior.hard) / pairs


def _accuracy(posterior: Assignment) -> Value:
    records, traces = posterior.records, posterior.traces
    train = np.array([split == "train" for split in records.splits])[traces.split]
    if train.all() or not train.any():
        return "needs observed records both in the split 'train' and outside it"
    fitted = tallies.family_tables(records, traces, posterior.hard * train[:, None])
    return tallies.hits(records, fitted, traces, posterior.hard)[~train].mean()


def _family_table(posterior: Assignment, family: int) -> tuple[str, Table]:
    records = posterior.records
    name, strategies = records.families[family], records.strategies[family]
    # The name is the user's text and the stem becomes a file name; the number keeps altered names apart.
    safe = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:60]
    return f"latent_strategy_{safe}" + ("" if safe == name else f"-{family}"), Table(
        posterior.tables[family, :, : len(strategies)],
        latent_names(range(records.latents)),
        strategies,
        title=f"Observed traces of {name}",
        column_title="strategy",
    )
