"""`--select`: one setting stands for each method, and no value that is reported helped to choose it."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import pandas as pd

from pipeline.core.arrays import Array
from pipeline.core.errors import InputError, unknown_name
from pipeline.report.entries import summarise
from pipeline.report.keys import Names, distinguishing
from pipeline.report.runs import Runs, group_ids, groups, is_metric_option

SIMULATED_STUDIES = 1000


def chooses_directly(runs: Runs, by: str) -> bool:
    """Whether the score needs no factors, so that a user could choose by it on unlabelled data."""
    return not runs.scores.loc[runs.scores["score"] == by, "declaration"].iloc[0].needs_factors


def tuned(
    runs: Runs,
    scores: pd.DataFrame,
    keys: Sequence[str],
    placed: Sequence[str],
    select: Sequence[str],
    by: str,
) -> tuple[pd.DataFrame, list[str]]:
    """Keep the runs that the score `by` chooses for each method, among its values of the keys `select`.

    A method is a value of the table's other keys. Returns the scores, with the columns `chosen` (a text) and
    `inflation` (see `statistics.Samples`), and those of `keys` that still tell their entries apart.
    """
    method = [*placed, *distinguishing(runs, scores[[*keys, "metric"]], placed)]
    method = [key for key in method if key not in select and not is_metric_option(key)]
    names, varying = Names(runs, [*method, *select]), [key for key in select if key in keys]
    scores = scores.assign(method=group_ids(scores, method), candidate=group_ids(scores, [*method, *varying]))
    judged, offered = _judged(scores, by), scores.drop_duplicates(["candidate", "replicate"])
    if offered["candidate"].nunique() == offered["method"].nunique():
        raise InputError(f"No method has several values of {', '.join(select)}: there is nothing to select.")
    direct, choices = chooses_directly(runs, by), []
    for candidates in groups(offered, ["method"]):
        first = candidates.iloc[0]
        merits = judged[judged["method"] == first["method"]]
        kept, inflation = _choice(candidates, merits, direct, names.phrase(method, first) or "The method", by)
        counts = Counter(names.phrases(varying, kept)).most_common()
        several = candidates["candidate"].nunique() > 1
        texts = [(text or "default" * several) + f" ({count})" * (len(counts) > 1) for text, count in counts]
        choices.append(kept[["candidate", "replicate"]].assign(chosen="; ".join(texts), inflation=inflation))
    scores = scores.merge(pd.concat(choices))
    constant = scores.groupby("method")[list(keys)].nunique().max() == 1
    kept_keys = [key for key in keys if key not in select and (constant[key] or is_metric_option(key))]
    return scores, [*kept_keys, "chosen"]


def _choice(
    candidates: pd.DataFrame, merits: pd.DataFrame, direct: bool, name: str, by: str
) -> tuple[pd.DataFrame, float]:
    """Return one method's chosen runs, and the factor by which choosing raises the variance of their mean."""
    if candidates["candidate"].nunique() == 1:
        return candidates, 1.0
    if merits.empty:
        raise InputError(f"{name} has no value of {by}, so that score cannot choose its setting.")
    if direct:
        best = merits.groupby("candidate")["merit"].mean().idxmax()
        return candidates[candidates["candidate"] == best], 1.0
    shared_names = merits["replicate"].duplicated().any()  # otherwise each training has a seed of its own
    folds = merits["replicate"] if shared_names else merits.groupby("candidate").cumcount()
    merits = merits[["candidate", "replicate", "merit"]].assign(fold=folds)
    table = merits.pivot(index="candidate", columns="fold", values="merit")
    if (table.count(axis="columns") < 2).any():
        raise InputError(
            f"{name} has a setting with only one seed, and {by} chooses for each seed on the others. Add "
            "seeds, or choose by a score that needs no factors, such as udr."
        )
    picks = pd.DataFrame({"candidate": table.index[_best_on_others(table.to_numpy())], "fold": table.columns})
    return candidates.merge(merits.merge(picks)[["candidate", "replicate"]]), _inflation(table.to_numpy())


def _judged(scores: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the `merit` of each replicate of each candidate."""
    rows = scores[scores["score"] == by]
    if rows.empty:
        raise unknown_name("score", by, set(scores["score"]))
    declared = rows["declared"].iloc[0]
    if declared.word or not declared.better:
        raise InputError(f"{by} has no better direction, so it cannot choose a setting.")
    for key in rows:
        if is_metric_option(key) and rows[key].nunique() > 1:
            raise InputError(
                f"{by} was computed with several values of {key}, so it cannot choose a setting."
            )
    entries, replicates = summarise(rows, ["method", "candidate"])
    return replicates.assign(merit=replicates["value"] * entries["sign"].iloc[0])


def _best_on_others(merits: Array) -> Array:
    """Given (..., candidates, seeds), return for each seed the candidate with the best mean on the others."""
    totals = np.nansum(merits, axis=-1, keepdims=True)
    counts = np.isfinite(merits).sum(axis=-1, keepdims=True)
    return np.nanargmax((totals - merits) / (counts - 1), axis=-2)


def _inflation(merits: Array) -> float:
    """Seeds that choose for each other are not independent, so their spread understates the mean's variance.

    Return by how much, in simulated studies with the means and covariances of this one.
    """
    seeds, centres = merits.shape[1], np.nanmean(merits, axis=1, keepdims=True)
    mixing = np.random.default_rng(0).normal(size=(SIMULATED_STUDIES, seeds, seeds)) / np.sqrt(seeds - 1)
    studies = centres + np.nan_to_num(merits - centres) @ mixing
    values = np.take_along_axis(studies, _best_on_others(studies)[:, None], axis=1)[:, 0]
    apparent = values.var(axis=1, ddof=1).mean() / seeds
    return max(1.0, float(values.mean(axis=1).var() / apparent)) if apparent > 0 else 1.0
