"""A score on all records, on each family and on each split, with a 95% interval over instances."""

import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.strategy import tallies
from pipeline.strategy.match_sums import match
from pipeline.strategy.record_arrays import Records, Traces

MOST_PARTS = 50  # with more families or splits than this, they are not listed
MOST_GROUPS = 100  # a family's instances are left out one at a time, or in this many groups
CONFIDENCE = 0.95

Estimate = tuple[float, float | None, float | None]  # a value, and the ends of its interval
Slices = dict[str, Estimate]


class Formula(NamedTuple):
    """A score as a function of sums over records, so that an instance can be left out by subtracting it.

    A family's table is (weights, slots + 1): the sum of each weight over the records with each label, and
    last over all records. Both functions take a stack of cases along their first axis.
    """

    summarise: Callable[[Array, int], Array]  # a family's table and number, to terms that add over families
    finish: Callable[[Array], Array]  # the added terms to the score, or NaN
    lowest: float | None = 0.0


def breakdown(
    score: str,
    records: Records,
    traces: Traces,
    weights: Callable[[Array], Any],
    formula: Formula,
    *,
    by_family: bool = True,
) -> Slices:
    """Return "SCORE/all", "SCORE/family/NAME" and "SCORE/split/NAME", leaving out those that are undefined.

    Each is the score of that part's records alone. `weights` gives a row for each of the given row numbers.
    """
    if len(records.families) > MOST_PARTS:
        return {}
    estimates = {
        f"{score}/{part}": _jackknife(traces.take(rows), weights(rows), formula)
        for part, rows in parts(records, traces, by_family=by_family).items()
    }
    return {name: estimate for name, estimate in estimates.items() if np.isfinite(estimate[0])}


def parts(
    records: Records, traces: Traces, scored: Array | bool = True, *, by_family: bool = True
) -> dict[str, Array]:
    """Return the rows of "all", "family/NAME" and "split/NAME". The first two keep to `scored` rows."""
    chosen = {"all": np.ones(len(traces), dtype=bool) & scored}
    fields = [("family", records.families, np.where(scored, traces.family, -1))] if by_family else []
    for field, names, codes in [*fields, ("split", records.splits, traces.split)]:
        if 1 < len(names) <= MOST_PARTS:
            for place, name in enumerate(sorted(names)):
                chosen[f"{field}/{safe_name(name, place)}"] = codes == names.index(name)
    return {name: np.flatnonzero(rows) for name, rows in chosen.items() if rows.any()}


def ratio(
    instance: Array,
    top: Array,
    bottom: Array,
    as_second: Sequence[Array | float] = (0, 0),
    lowest: float | None = 0.0,
) -> Estimate:
    """Return sum(top) / sum(bottom) with its interval, given the instance that each term belongs to.

    If the terms count pairs from their first member, `as_second` has the same terms by the second member.
    """
    groups, totals = tallies.grouped(instance), np.array([[top.sum()], [bottom.sum()]])
    terms = top + as_second[0], bottom + as_second[1]
    left = totals - [np.bincount(groups, column) for column in terms]
    without = left[0] / np.where(left[1] > tallies.TIE * totals[1], left[1], np.nan)
    return _interval(float(top.sum() / bottom.sum()), without, lowest)


def safe_name(name: str, place: int) -> str:
    """Return a user's name as files and MLflow can hold it. Its place keeps altered names apart."""
    safe = re.sub(r"[^a-z0-9_]+", "_", name.lower())[:60]
    return safe if safe == name and name else f"{safe}-{place}"


def matched_or_pooled(records: Records, tables: Array, family: int, pooled: bool) -> Array:
    """Return a family's terms of a matching score: its own Match, or its table spread over all strategies."""
    if not pooled:
        return match(tables)[:, None]
    spread = np.zeros((*tables.shape[:2], max(1, len(records.names))))
    spread[:, :, records.columns[family]] = tables[:, :, : len(records.columns[family])]
    return spread.reshape(len(tables), -1)


def total_match(records: Records, terms: Array, pooled: bool) -> Array:
    """Return the Match of the added terms of `matched_or_pooled`."""
    return match(terms.reshape(len(terms), -1, max(1, len(records.names)))) if pooled else terms[:, 0]


def _jackknife(traces: Traces, weights: Any, formula: Formula) -> Estimate:
    """Return the score, and its interval from leaving out each instance in turn."""
    labels = np.column_stack([traces.labels, np.ones(len(traces), dtype=bool)])
    total, changes = np.zeros(1), []
    for family in np.unique(traces.family):
        rows = np.flatnonzero(traces.family == family)
        groups = tallies.grouped(traces.instance[rows]) % MOST_GROUPS
        tables = np.concatenate([*tallies.tables(groups, labels[rows], weights[rows], groups.max() + 1)])
        whole = tables.sum(axis=0, keepdims=True)
        terms = formula.summarise(np.concatenate([whole, whole - tables]), family)
        total = total + terms[:1]
        changes.append(terms[1:] - terms[:1])
    with np.errstate(divide="ignore", invalid="ignore"):
        value = float(formula.finish(total)[0])
        without = np.concatenate([formula.finish(total + change) for change in changes])
    return _interval(value, without, formula.lowest)


def _interval(value: float, without: Array, lowest: float | None) -> Estimate:
    """Return a score and its jackknife t interval, given its values `without` each instance."""
    from scipy.special import stdtrit

    value = min(value, 1.0)  # sums of shares can exceed 1 by a rounding error
    value = value if lowest is None else max(value, lowest)
    if len(without) < 2 or not np.isfinite(without).all():
        return value, None, None
    margin = float(
        stdtrit(len(without) - 1, (1 + CONFIDENCE) / 2) * np.sqrt((len(without) - 1) * without.var())
    )
    low = value - margin
    return value, low if lowest is None else max(low, lowest), min(value + margin, 1.0)
