"""From runs to entries. An entry is one score under one setting, summarised over its replicates."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from pipeline.core.errors import InputError, unknown_name
from pipeline.report import statistics
from pipeline.report.runs import LEVELS, group_ids
from pipeline.results.files import as_text, range_text

SIGNS = {"higher": 1, "lower": -1, None: 0}
MOST_LISTED_STEPS = 12


def of_scores(scores: pd.DataFrame, names: Sequence[str] | None) -> pd.DataFrame:
    """Return the rows of these scores or metrics, in that order. By default, those of the headline scores."""
    if names is None:
        headline = scores["declared"].map(lambda declared: declared.headline)
        # A metric with no headline score shows them all, since it was asked for.
        return scores[headline | ~headline.groupby(scores["metric"]).transform("any")]
    picked = []
    for name in names:
        named = (scores["score"] == name) | (name == "all")
        picked.append(scores[named if named.any() else scores["metric"] == name])
        if picked[-1].empty:
            raise unknown_name("score", name, {"all", *scores["score"]})
    rows = pd.concat(picked)
    return rows[~rows.index.duplicated()]


def steps_of(column: Iterable[float]) -> list[float]:
    """Return the distinct steps in order, with whole ones as integers."""
    return sorted({int(step) if step % 1 == 0 else step for step in column if not math.isnan(step)})


def step_range(column: Iterable[float]) -> float | str:
    """Return the one step, or a text such as "900 to 1000", which is empty if there are none."""
    steps = steps_of(column)
    return steps[0] if len(steps) == 1 else range_text(steps)


def at_step(scores: pd.DataFrame, keys: Sequence[str], step: str | float) -> pd.DataFrame:
    """Keep one checkpoint of each run: its `last`, or a numbered step. `keys` do not include the step.

    A run's last step counts even if it failed. A result without a step is that of the finished model.
    """
    steps = steps_of(scores["step"])
    if step != "last":
        if step not in steps:
            listed = ", ".join(map(as_text, steps)) if len(steps) <= MOST_LISTED_STEPS else range_text(steps)
            raise InputError(f"No run has step {as_text(step)}. The steps are: {listed or 'none'}.")
        scores = scores[(scores["step"] == step) | scores["step"].isna()]
    if not steps:
        return scores
    lateness = scores["step"].fillna(np.inf if step == "last" else -np.inf)
    run = group_ids(scores, [*keys, "metric", "score", "replicate", "seed"])
    return scores[lateness == lateness.groupby(run).transform("max")]


def summarise(scores: pd.DataFrame, keys: Sequence[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the entries, and the replicates behind them, whose `entry` is a row of the first frame.

    `scores` are rows of `Runs.scores`, and `keys` the columns that tell settings apart.

    An entry has `keys`, its first `cell`, `score`, `declared`, `seeds`, `mean`, `margin` (half the 95%
    interval), `merit` (the mean, signed so that more is better), `words`, `reasons`, `step`, and the means
    of the calibration's levels.
    """
    scores = scores.assign(entry=group_ids(scores, [*keys, "metric", "score"]))
    columns = [*keys, "cell", "metric", "score", "declared", "declaration", "trained", "interdependent"]
    entries = scores.drop_duplicates("entry").set_index("entry")[columns]
    scored = _with_copies_merged(scores[scores["status"] == "ok"])
    replicates = _replicates(scored)
    by_entry = replicates.groupby("entry")
    values = by_entry["value"]
    entries = entries.join(by_entry[LEVELS].mean()).assign(
        seeds=by_entry.size().reindex(entries.index, fill_value=0),
        mean=values.mean().clip(values.min(), values.max()),  # exact if all are equal
        rows_key=by_entry["rows_key"].first().reindex(entries.index, fill_value=""),
        sign=[SIGNS[declared.better] for declared in entries["declared"]],
    )
    means = statistics.means(samples(replicates.assign(replicate=by_entry.cumcount()), entries.index))
    spread = (entries["seeds"] > 1) & ~entries["interdependent"] & entries["mean"].notna()
    missing = scores[scores["status"] != "ok"]
    reasons = missing.assign(reason=missing["status"].str.capitalize() + ": " + missing["reason"])
    words = scored[scored["label"] != ""].drop_duplicates(["entry", "replicate", "label"])
    return entries.assign(
        margin=np.where(spread, means.margins(), np.nan),
        merit=entries["sign"] * entries["mean"],
        rescored=scored.groupby("entry").size().reindex(entries.index, fill_value=0) > entries["seeds"],
        words=[Counter(labels) for labels in _lists(words, "label", entries)],
        reasons=[sorted(set(texts)) for texts in _lists(reasons, "reason", entries)],
        step=pd.Series(map(step_range, _lists(scores, "step", entries)), entries.index, object),
    ), replicates


def samples(replicates: pd.DataFrame, entries: pd.Index) -> statistics.Samples:
    """Arrange the replicates of these entries as arrays, with a column for each name of a replicate."""
    rows, (columns, names) = entries.get_indexer(replicates["entry"]), pd.factorize(replicates["replicate"])
    values, inflation = np.full((len(entries), len(names)), np.nan), np.ones(len(entries))
    values[rows, columns] = replicates["value"]
    if "inflation" in replicates:
        inflation[rows] = replicates["inflation"]
    parts = np.full((*values.shape, max(map(len, replicates["parts"]), default=0)), np.nan)
    for row, column, on_parts in zip(rows, columns, replicates["parts"], strict=True):
        if on_parts:
            parts[row, column, : len(on_parts)] = np.array(on_parts, float)
    return statistics.Samples(values, parts, inflation)


def _with_copies_merged(scored: pd.DataFrame) -> pd.DataFrame:
    """Give one name to the replicates of an entry that scored the same latents and rows."""
    content = scored.sort_values("seed").groupby(["entry", "replicate"])["content"].transform("first")
    return scored.assign(replicate=scored.groupby(["entry", content])["replicate"].transform("first"))


def _replicates(scored: pd.DataFrame) -> pd.DataFrame:
    """Average the results of each replicate. Keep its parts only if its entry shares their rows."""
    numbers = ["value", *LEVELS]
    by_replicate = scored.groupby(["entry", "replicate"])[numbers]
    means = by_replicate.transform("mean").clip(by_replicate.transform("min"), by_replicate.transform("max"))
    replicates = scored.assign(**means).drop_duplicates(["entry", "replicate"])
    rows_key = replicates["rows_key"].where(replicates["parts"].map(len) > 1, "")
    shared = (rows_key.groupby(replicates["entry"]).transform("nunique") == 1) & (rows_key != "")
    parts = [on_parts if same else () for on_parts, same in zip(replicates["parts"], shared, strict=True)]
    return replicates.assign(
        rows_key=rows_key.where(shared, ""), parts=pd.Series(parts, shared.index, object)
    )


def _lists(rows: pd.DataFrame, column: str, entries: pd.DataFrame) -> list[list]:
    values, positions = rows[column].to_numpy(), rows.groupby("entry").indices
    return [values[positions[entry]].tolist() if entry in positions else [] for entry in entries.index]
