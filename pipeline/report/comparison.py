"""Which entries are bold: the best of their rivals, and whatever is not significantly worse."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.report import statistics
from pipeline.report.entries import samples
from pipeline.report.keys import model_keys
from pipeline.report.runs import Runs, group_ids

LEAST_SEEDS = 3  # with two, a test has so little power that nearly everything would be bold
TEST_COLUMNS = ["difference", "difference_low", "difference_high", "p_holm", "paired"]


def competing_keys(runs: Runs, keys: Sequence[str], asked: Sequence[str] | None) -> list[str]:
    """Return the keys whose values compete: by default the models or, if there is only one, the worlds."""
    if asked is None:
        return model_keys(runs, keys) or [key for key in keys if key.startswith("world")]
    files = runs.roles["run"] if runs.roles["model"] & set(asked) else ()  # a model stands for its files
    return [key for key in keys if key in (*asked, *files)]


def compared(entries: pd.DataFrame, replicates: pd.DataFrame, within: Sequence[str]) -> pd.DataFrame:
    """Let the entries that share a score and the keys `within` compete. Return them with more columns.

    `best` is the best rival, or -1 for an entry that has none. `difference` is the entry's mean minus the
    best's. The best was chosen by its score, so `p_holm` and the difference's interval are corrected for all
    pairs of rivals. They are NaN where there is too little to test.
    """
    ranked = entries[entries["merit"].notna() & (entries["sign"] != 0)]
    ranked = ranked.sort_values("merit", ascending=False, kind="stable")
    ranked = ranked.assign(contest=group_ids(ranked, ["metric", "score", *within]))
    ranked = ranked[ranked.duplicated("contest", keep=False)]
    ranked = ranked.assign(best=ranked.index.to_series().groupby(ranked["contest"]).transform("first"))
    testable = _is_testable(ranked)
    in_tests = ranked.loc[testable & testable[ranked["best"]].to_numpy(), ["contest", "trained", "rows_key"]]
    positions = replicates.groupby("entry").indices
    replicates = replicates.filter(["entry", "replicate", "value", "parts", "inflation"])
    tests = np.full((len(entries), len(TEST_COLUMNS)), np.nan)
    for _, rivals in in_tests[in_tests.duplicated("contest", keep=False)].groupby("contest"):
        behind = replicates.iloc[np.concatenate([positions[entry] for entry in rivals.index])]
        tests[entries.index.get_indexer(rivals.index[1:])] = _tests(rivals, behind)
    best = ranked["best"].reindex(entries.index, fill_value=-1)
    entries = entries.assign(best=best, **dict(zip(TEST_COLUMNS, tests.T, strict=True)))
    level = entries["merit"].reindex(best).to_numpy() - entries["merit"] <= statistics.ROUNDING
    not_worse = (entries["sign"] * entries["difference"] >= 0) | (entries["p_holm"] >= statistics.LEVEL)
    untested = (best >= 0) & (best != entries.index) & entries["p_holm"].isna()
    return entries.assign(bold=level | not_worse, untested=untested)


def _is_testable(rivals: pd.DataFrame) -> pd.Series:
    """A test needs enough seeds, or a single result whose rows were scored in parts.

    One training of a method does not meet several of another, since its own spread over seeds is unknown.
    """
    single = (rivals["seeds"] == 1) & (rivals["rows_key"] != "")
    fixed = ~rivals["trained"] & ((rivals["encoder"] == "recorded") | rivals["rescored"])
    all_single = rivals.groupby("contest")["seeds"].transform("max") == 1
    return ((rivals["seeds"] >= LEAST_SEEDS) | (single & (fixed | all_single))) & ~rivals["interdependent"]


def _tests(rivals: pd.DataFrame, replicates: pd.DataFrame) -> Array:
    """Test all pairs of rivals. Return `TEST_COLUMNS` for each against the first, which is the best."""
    trained, rows = rivals["trained"].any(), pd.factorize(rivals["rows_key"])[0]
    if trained:  # one model's first training has nothing in common with another's
        replicates = replicates.assign(replicate=replicates.groupby("entry").cumcount())
    every = samples(replicates, rivals.index)
    differences, pairings = [], []
    for index in range(len(rivals) - 1):
        better, worse = every.take(slice(index, index + 1)), every.take(slice(index + 1, None))
        same_rows = rows[index + 1 :] == rows[index]
        shared_seeds = np.isfinite(worse.values + better.values).sum(axis=1)
        paired = same_rows & (shared_seeds >= LEAST_SEEDS) & (not trained)
        by_seed = statistics.paired_differences(worse, better)
        differences.append(
            np.where(paired, by_seed, statistics.unpaired_differences(worse, better, same_rows))
        )
        pairings.append(paired)
    pairs = statistics.Estimates(*np.hstack(differences))
    margins, p_holm = pairs.margins(statistics.LEVEL / len(pairs.value)), statistics.holm(pairs.p_values())
    columns = [pairs.value, pairs.value - margins, pairs.value + margins, p_holm, np.hstack(pairings)]
    return np.column_stack(columns)[: len(rivals) - 1]
