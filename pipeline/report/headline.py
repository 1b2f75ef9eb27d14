"""Who leads, by how much, and whether the lead is real. It claims no more than the table's tests do."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

import pandas as pd

from pipeline.report.analysis import Analysis
from pipeline.report.comparison import LEAST_SEEDS
from pipeline.report.keys import Row, is_numeric
from pipeline.report.runs import groups
from pipeline.report.statistics import LEVEL, ROUNDING
from pipeline.report.wording import listed, number, plain_label
from pipeline.strategy.metrics.labels import MEANINGS

MOST_VALUES, MOST_OTHERS = 3, 3

Verdict = Literal["real", "noise", "untested"]


class Contest(NamedTuple):
    """The outcome among the rivals on one score and one data setting."""

    leader: Row
    second: Row  # the closest rival; if the lead is within noise, the closest that stays bold
    verdict: Verdict
    tied: Sequence[Row] = ()  # the rivals whose mean equals the leader's
    behind: Sequence[Row] = ()  # the rivals that are not bold, if others are

    @property
    def lead(self) -> float:
        return self.leader["merit"] - self.second["merit"]


def headline(analysis: Analysis) -> list[str]:
    """Return a few sentences: on all scores, on the first that ranks the models, and in brief on the rest."""
    scored = analysis.entries[analysis.entries["seeds"] > 0]
    sentences = []
    for entries in groups(scored, ["protocol"]):
        prefix = f"Protocol {entries['protocol'].iloc[0]}: " * (scored["protocol"].nunique() > 1)
        parts = [*_levels(analysis, entries), *(_leaders(analysis, entries) or _values(analysis, entries))]
        sentences += [prefix + sentence for sentence in parts]
    return sentences or ["No score is a number here; the table has the rest."]


def _leaders(analysis: Analysis, entries: pd.DataFrame) -> list[str]:
    across = analysis.across
    if len(across) == 1 and across[0].startswith("world") and is_numeric(entries[across[0]]):
        return []  # one model along a swept world has a trend, and no leader
    by_score: dict[str, list[Contest]] = {}
    contests: dict[int, list[Row]] = {}
    for entry in entries[entries["best"] >= 0].to_dict("records"):
        contests.setdefault(entry["best"], []).append(entry)
    for rivals in contests.values():
        by_score.setdefault(_score(rivals[0]), []).append(_contest(rivals))
    if not by_score:
        return []
    (score, first), *others = by_score.items()
    alike: dict[str, list[str]] = {}
    for other, outcomes in others:
        alike.setdefault(_in_brief(analysis, outcomes), []).append(other)
    one_setting = len(contests) == len(by_score) > 1
    return [
        *(_overall(analysis, list(contests.values()), first[0]) if one_setting else ()),
        _one_contest(analysis, score, first[0])
        if len(first) == 1
        else _many_contests(analysis, score, first),
        *(f"On {listed(scores)}, {verdict}." for verdict, scores in list(alike.items())[:MOST_OTHERS]),
        *["The table has the other scores."] * (len(alike) > MOST_OTHERS),
    ]


def _overall(analysis: Analysis, contests: Sequence[Sequence[Row]], first: Contest) -> Iterator[str]:
    """Given each score's rivals, yield what the scores say together if the first alone would mislead."""
    named = [(_name(analysis, entry), entry) for rivals in contests for entry in rivals]
    losses: dict[str, str] = {}
    for name, entry in named:
        if not entry["bold"] and entry["p_holm"] < LEVEL / len(contests):  # or luck would decide some score
            losses.setdefault(name, f"{name} is clearly worse on {_score(entry)}")
    unbeaten = {name for name, _ in named} - set(losses)
    bold = [name for name, entry in named if entry["bold"]]
    if not unbeaten:
        yield "The scores disagree: each model is clearly behind on at least one."
    elif (
        len(unbeaten) == 1 and bold.count(best := unbeaten.pop()) == len(contests) and first.verdict != "real"
    ):
        others = listed(losses.values()) if len(losses) <= 2 else "no other model does"
        yield f"{best} does best overall: it leads or is within noise on every score, while {others}."


def _contest(rivals: Sequence[Row]) -> Contest:
    leader, *others = sorted(rivals, key=lambda entry: -entry["merit"])
    if level := [entry for entry in others if entry["bold"]]:
        tied = [entry for entry in level if leader["merit"] - entry["merit"] <= ROUNDING]
        behind = [entry for entry in others if not entry["bold"]]
        return Contest(leader, level[0], "noise", tied, behind)
    return Contest(leader, others[0], "untested" if any(entry["untested"] for entry in others) else "real")


def _one_contest(analysis: Analysis, score: str, contest: Contest) -> str:
    leader, second = (_name(analysis, entry) for entry in contest[:2])
    high, low = (number(entry["mean"], analysis.options.digits) for entry in contest[:2])
    if contest.tied:
        names = listed(_name(analysis, entry) for entry in (contest.leader, *contest.tied))
        if contest.leader["interdependent"]:  # each is scored against the other
            return f"{score} between {names} is {high}."
        return f"No model leads on {score}: {names} tie at {high}."
    p = contest.second["p_holm"]
    p_value = "p < 0.001" if p < 0.001 else f"p = {p:.2g}"
    if contest.verdict == "noise":
        return (
            f"No clear leader on {score}: {leader} ({high}) is {_amount(analysis, contest.lead)} ahead of "
            f"{second} ({low}), which is within noise ({p_value}){_behind(analysis, contest)}."
        )
    lead = (
        f"{leader} leads on {score} with {high}, {_amount(analysis, contest.lead)} ahead of {second} ({low})."
    )
    if contest.verdict == "untested":
        return f"{lead} {_why_untested(contest)}"
    if contest.leader["seeds"] == contest.second["seeds"] == 1:
        return f"{lead} The lead is real for these runs ({p_value}); other training seeds were not tested."
    return f"{lead} The lead is real ({p_value})."


def _many_contests(analysis: Analysis, score: str, contests: Sequence[Contest]) -> str:
    keys = [key for key in analysis.within if key != "protocol"]
    settings = f"{len(contests)} settings of {listed(map(analysis.names.key, keys))}"
    tested = [contest for contest in contests if contest.verdict != "untested"]
    leads: dict[str, list[Contest]] = {}
    for contest in contests:
        if contest.verdict == "real" or not tested:
            leads.setdefault(_name(analysis, contest.leader), []).append(contest)
    if not leads:
        return f"No clear leader on {score} at any of the {settings}: no lead is shown to be more than noise."
    parts = []
    for name, won in leads.items():
        amounts = sorted(contest.lead for contest in won)
        by = " to ".join(dict.fromkeys(_amount(analysis, lead) for lead in (amounts[0], amounts[-1])))
        places = listed((analysis.names.phrase(keys, contest.leader) for contest in won), 3)
        if len(won) == len(contests):
            places = f"each of the {settings}"
        parts.append(f"{name} leads at {places}, by {by}")
    if not tested:
        return f"On {score}, {listed(parts, 3)}. {_why_untested(contests[0])}"
    unclear = len(contests) - sum(map(len, leads.values()))
    rest = f"; at {unclear} of the {settings} there is no clear leader" if unclear else ""
    return f"On {score}, {listed(parts, 3)}. These leads are real{rest}."


def _in_brief(analysis: Analysis, contests: Sequence[Contest]) -> str:
    leaders = {_name(analysis, contest.leader) for contest in contests}
    verdicts = {contest.verdict for contest in contests}
    if len(contests) == 1 and contests[0].tied and contests[0].leader["interdependent"]:
        return f"they agree at {number(contests[0].leader['mean'], analysis.options.digits)}"
    if verdicts == {"noise"}:
        return "there is no clear leader" + (_behind(analysis, contests[0]) if len(contests) == 1 else "")
    if len(leaders) > 1 or len(verdicts) > 1:
        return "the outcome depends on the setting"
    return f"{leaders.pop()} " + ("has a real lead" if verdicts == {"real"} else "leads, untested")


def _behind(analysis: Analysis, contest: Contest) -> str:
    names = [_name(analysis, entry) for entry in contest.behind]
    if not 0 < len(names) <= MOST_OTHERS:
        return ""
    worse = "worse, untested" if any(entry["untested"] for entry in contest.behind) else "clearly worse"
    return f", but {listed(names)} {'are' if names[1:] else 'is'} {worse}"


def _why_untested(contest: Contest) -> str:
    if contest.leader["interdependent"]:
        return "The lead cannot be tested, since each run's score depends on the others."
    return f"Whether that is real is unknown: a test needs {LEAST_SEEDS} seeds of each."


def _values(analysis: Analysis, entries: pd.DataFrame) -> Iterator[str]:
    """Where nothing competes, yield the first scores' values or ranges. Descriptive ones come last."""
    digits = analysis.options.digits
    numbers = entries[entries["mean"].notna()].sort_values("sign", key=lambda sign: sign == 0, kind="stable")
    for rows in groups(numbers, ["heading"])[:MOST_VALUES]:
        ranked = rows.sort_values("mean", kind="stable")
        low, high, score = ranked.iloc[0], ranked.iloc[-1], _score(rows.iloc[0])
        if len(rows) == 1:
            levels = [
                f"{name} is {number(low[name], digits)}"
                for name in ("chance", "ideal")
                if pd.notna(low[name])
            ]
            yield f"{score} is {number(low['mean'], digits)}{f', where {listed(levels)}' if levels else ''}."
        else:
            ends = (
                f"{number(end['mean'], digits)} ({_name(analysis, end, analysis.keys)})"
                for end in (low, high)
            )
            yield f"{score} ranges from {' to '.join(ends)}."


def _levels(analysis: Analysis, entries: pd.DataFrame) -> Iterator[str]:
    """Yield the best level of strategy identifiability that every seed of some model reaches."""
    levels = entries[entries["score"] == "level"].to_dict("records")
    for level, meaning in MEANINGS["level"].items():
        if names := [
            _name(analysis, entry, analysis.keys) for entry in levels if set(entry["words"]) == {level}
        ]:
            if level == "none" and levels[1:]:
                yield "No model reaches a level on all its seeds."
                return
            word = plain_label("level", level)
            reached = (
                f"The best level reached is “{word}”, by {listed(names)}" if levels[1:] else f"Level: {word}"
            )
            yield f"{reached}. {meaning}"
            return


def _score(entry: Row) -> str:
    return entry["title"] + entry["qualifier"]


def _name(analysis: Analysis, entry: Row, keys: Sequence[str] | None = None) -> str:
    name = analysis.names.phrase(keys or analysis.across, entry) or entry["encoder"]
    chosen = entry.get("chosen", "")
    return f"{name} [{chosen}]" if chosen else name


def _amount(analysis: Analysis, lead: float) -> str:
    """Return a lead to the table's digits, or to one significant digit if it would show as zero."""
    return number(lead, analysis.options.digits) if round(lead, analysis.options.digits) else f"{lead:.1g}"
