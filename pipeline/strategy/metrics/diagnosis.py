"""The level at which latents identify strategies, and what keeps them from the next."""

import math
import textwrap
from collections import defaultdict
from dataclasses import dataclass
from itertools import groupby
from types import SimpleNamespace
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Context, Note, Result, Score
from pipeline.core.options import Count, NonNegative, Share
from pipeline.estimators.counting import share_entropy
from pipeline.strategy.metrics.alignment import alignment_scores
from pipeline.strategy.metrics.common import (
    CLASSIC,
    LatentAssignment,
    held_out,
    in_split,
    records_of,
    sharing_families,
    strategy_metric,
)
from pipeline.strategy.metrics.coverage import coverage_scores
from pipeline.strategy.metrics.labels import FAILURES, LEVELS
from pipeline.strategy.metrics.stability import stability_scores
from pipeline.strategy.metrics.steering import steering_scores
from pipeline.strategy.record_arrays import Observed, Records
from pipeline.strategy.tallies import grouped, sums

Scores = defaultdict[str, float]
Thresholds = SimpleNamespace  # the options of `diagnosis`
Bars = dict[str, float]  # the least value of each score that a level needs

LONGEST_EXAMPLE = 1000
MOST_EXAMPLES = 6  # for each latent

# Each level's coverage, and the same under the posterior's matching.
COVERAGES = {
    "global": ("c_global", "steering_global"),
    "problem": ("c_family", "steering_family"),
    "task": ("c_loc", "steering_task"),
}


def _word(title: str, meaning: str, *, headline: bool = True) -> Score:
    return Score(None, None, None, title=title, word=True, meaning=meaning, headline=headline)


SCORES = {
    "level": _word("Level", "How widely one map from latents to strategies holds, on unseen problems."),
    "failure": _word("Failure", "What keeps the latents from the next level."),
    "deciding_score": _word("Decided by", "The score that is furthest below what the next level needs."),
    "shortfall": Score(
        high=None, better=None, title="Short by", meaning="How far that score is below it.", headline=False
    ),
    "level_shifted": _word("Level, longer", "The level on problems longer than any in training."),
    "failure_shifted": _word("Failure, longer", "The failure on those longer problems.", headline=False),
}


@dataclass(frozen=True)
class Verdict:
    level: str
    failure: str
    notes: list[Note]
    gaps: dict[str, float]  # how far each score is below what the next level needs


@strategy_metric(
    scores=SCORES,
    summary="Names the level at which latents identify strategies, and the way in which they fail.",
    blind_spot="Its thresholds are conventions, and it names only the first failure that fits.",
    classic={"split": "all", "min_instances": 0, **CLASSIC},
)
def diagnosis(
    ctx: Context,
    *,
    split: Literal["test", "all"] = "test",
    min_instances: Annotated[int, Field(ge=0)] = 5,
    min_families: Count = 2,
    min_alignment: Share = 0.8,
    min_coverage: Share = 0.9,
    min_separation: Share = 0.9,
    min_stability: Share = 0.9,
    min_purity: Share = 0.9,
    min_concentration: Share = 0.85,
    max_entropy: Share = 0.5,
    agnostic_separation: Share = 0.2,
    agnostic_latents: NonNegative = 1.5,
    uninformative_alignment: Share = 0.2,
    min_steering: Share = 0.7,
    min_valid: Share = 0.8,
    collapse_information: Share = 0.02,
) -> Result:
    """`level` is the first of global, problem and task whose alignment, coverage and steering all pass.

    For task, separation replaces steering. An undefined score is left out, but one must be defined.
    `failure` is the first pattern of scores that fits. Both are judged on the split `test`, if there is one.
    With fewer than `min_instances` instances for each family, on average, they are `undetermined`.
    """
    limits = Thresholds(**locals())
    records = records_of(ctx)
    unseen = records.where(lambda traces: held_out(records, traces))
    verdict = _verdict(records if split == "all" else unseen, limits)
    scores, labels, skipped = {}, {"level": verdict.level, "failure": verdict.failure}, {}
    if verdict.gaps:
        scores["shortfall"], labels["deciding_score"] = max((gap, name) for name, gap in verdict.gaps.items())
    else:
        skipped = dict.fromkeys(["deciding_score", "shortfall"], "there is no next level to be judged")
    if "shifted" in records.splits:
        longer = _shifted_verdict(records, limits)
        labels |= {"level_shifted": longer.level, "failure_shifted": longer.failure}
    else:
        skipped |= dict.fromkeys(["level_shifted", "failure_shifted"], "no record is in the split 'shifted'")
    artifacts = {"example_traces": _examples(records)} if records.examples else {}
    return Result(scores, labels, skipped, artifacts=artifacts, notes=verdict.notes)


def _shifted_verdict(records: Records, limits: Thresholds) -> Verdict:
    """Return the verdict on the longer problems, where the latents must also keep the meanings they had."""
    alone = records.where(lambda traces: in_split(records, traces, "shifted"))
    together = records.where(lambda traces: in_split(records, traces, "shifted") | held_out(records, traces))
    verdicts = _verdict(alone, limits), _verdict(together, limits)
    return max(verdicts, key=lambda verdict: list(LEVELS).index(verdict.level))


def _verdict(records: Records, limits: Thresholds) -> Verdict:
    families, instances = (
        len(np.union1d(getattr(records.observed, field), getattr(records.forced, field)))
        for field in ("family", "instance")
    )
    if instances < max(1, families * limits.min_instances):
        lack = f"A level needs {limits.min_instances} instances a family, and there are {instances} in all."
        return Verdict("undetermined", "undetermined", [Note("few_instances", lack, scores=["level"])], {})
    score, bars = _scores(records), _bars(records, limits)
    ladder = [*bars, "none"]
    level = next((name for name in bars if _passes(score, bars[name])), "none")
    above = ladder[ladder.index(level) - 1] if level != ladder[0] else None
    failure = _failure(records, score, limits, level, above)
    if level == "none" and limits.min_instances and all(math.isnan(score[name]) for name in bars["task"]):
        level, above = "undetermined", "problem"
    short = {name: bar for name, bar in bars.get(above or "", {}).items() if score[name] < bar}
    if above and COVERAGES[above][0] in short:  # steering never exceeds coverage
        short.pop(COVERAGES[above][1], None)
    notes = [Note("failure_meaning", FAILURES[failure], scores=["failure"])]
    if _ignores_trace(score, limits) and failure != "posterior_collapse":
        notes.append(Note("posterior_collapse", FAILURES["posterior_collapse"], scores=["failure"]))
    if failure in ("invalid_generation", "off_strategy") or score["valid_rate"] < limits.min_valid:
        notes.append(_outputs_note(score))
    if above and short:
        notes.append(_next_level_note(score, above, short))
    if untested := [
        name for name in bars.get(level, {}) if math.isnan(score[name]) and "steering" not in name
    ]:
        lack = f"The level '{level}' was judged without {' or '.join(untested)}, which is undefined here."
        notes.append(Note("level_partly_tested", lack, scores=["level"]))
    return Verdict(level, failure, notes, {name: bar - score[name] for name, bar in short.items()})


def _bars(records: Records, limits: Thresholds) -> dict[str, Bars]:
    """Return what each level needs, widest first. `global` is left out if the records cannot show it."""
    aligned, covered = limits.min_alignment, limits.min_coverage
    bars = {
        "global": {"align_global_adj": aligned, "c_global": covered, "steering_global": covered},
        "problem": {"align_family_adj": aligned, "c_family": covered, "steering_family": covered},
        "task": {"align_task_adj": aligned, "separation": limits.min_separation, "c_loc": covered},
    }
    if sharing_families(records) < limits.min_families:
        del bars["global"]
    return bars


def _failure(records: Records, score: Scores, limits: Thresholds, level: str, above: str | None) -> str:
    """Return the first failure that fits. `above` is the next level, if there is one."""
    sharp, separation = score["posterior_entropy"] <= limits.max_entropy, score["separation"]
    pure, concentration = score["purity"] >= limits.min_purity, score["concentration"]
    aligned = score["align_family_adj"] >= limits.min_alignment
    agnostic = (
        sharp
        and separation <= limits.agnostic_separation
        and score["latents_used"] >= limits.agnostic_latents
    )
    # The posterior would do for a higher level, so the generator is what falls short.
    posterior_ahead = score["align_global_adj"] >= limits.min_alignment if level == "problem" else aligned
    unlabelled, enough = 1 - score["valid_rate"], limits.min_coverage
    held_back = False  # by outputs with no label: without them, the next level's coverage would pass
    if above:
        covered, steered = (score[name] for name in COVERAGES[above])
        held_back = enough * (1 - unlabelled) <= covered < enough
        held_back &= not steered < limits.min_steering * (1 - unlabelled)  # which is a mismatch
        held_back &= unlabelled > 0 and (posterior_ahead or not len(records.observed))
    fits = {
        "invalid_generation": (score["correct_rate"] < limits.min_valid and score["c_loc"] < enough)
        or (held_back and 1 - score["correct_rate"] >= unlabelled / 2),
        "posterior_collapse": _ignores_trace(score, limits) and (aligned or not agnostic),
        "none": above is None,
        "off_strategy": held_back,
        "generator_mismatch": posterior_ahead
        or (level == "task" and score["steering_task"] < limits.min_steering),
        "globally_inconsistent": level == "problem",
        "prompt_sensitive": score["stability_template"] < limits.min_stability <= score["align_template"],
        "oversplit": pure
        and separation >= limits.min_separation
        and concentration < limits.min_concentration,
        "predictive_unstable": level == "task",
        "undetermined": not len(records.observed),
        "task_agnostic": agnostic,
        "overcompressed": sharp and concentration >= limits.min_concentration and not pure,
        "uninformative": score["align_family_adj"] < limits.uninformative_alignment,
    }
    return next((name for name, holds in fits.items() if holds), "mixed")


def _ignores_trace(score: Scores, limits: Thresholds) -> bool:
    """A posterior that barely moves has not collapsed if its likeliest latent still follows the strategy."""
    follows = _passes(score, {"separation": limits.min_separation, "align_task_adj": limits.min_alignment})
    return score["trace_information"] <= limits.collapse_information and not follows


def _passes(score: Scores, bars: Bars) -> bool:
    defined = [name for name in bars if not math.isnan(score[name])]
    return bool(defined) and all(score[name] >= bars[name] for name in defined)


def _scores(records: Records) -> Scores:
    """Return every score that a verdict reads. NaN stands for undefined, since it fails every comparison."""
    posterior = LatentAssignment(records, records.observed, records.observed.posterior)
    values = alignment_scores(posterior) | stability_scores(posterior) | steering_scores(posterior)
    exact = {
        name: value
        for name, value in (values | coverage_scores(records)).items()
        if not isinstance(value, str)
    }
    if "stability_template" in exact:
        exact["align_template"] = exact["align_family"] / exact["stability_template"]
    exact["trace_information"] = _trace_information(records.observed)
    if len(records.forced):
        exact["valid_rate"] = records.forced.labels.any(axis=1).mean()
        exact["correct_rate"] = records.forced.correct.mean()
    # Rounding lets a score equal its bar.
    return defaultdict(lambda: math.nan, {name: round(float(value), 9) for name, value in exact.items()})


def _trace_information(traces: Observed) -> float:
    """Return I(latent; labels | prompt) / H(labels | prompt), which is 0 if the posterior ignores the trace.

    If no prompt has two sets of labels, families stand in for prompts.
    """
    for groups in (traces.prompt, traces.family) if len(traces) else ():
        cells = grouped(groups, traces.label_set)
        groups = grouped(groups)
        if cells.max() > groups.max():
            outer, inner = np.bincount(groups), np.bincount(cells)
            before, after = (
                share_entropy(sums(parts, traces.posterior) / sizes[:, None]) @ sizes
                for parts, sizes in ((groups, outer), (cells, inner))
            )
            return (before - after) / np.log(outer[groups] / inner[cells]).sum()
    return math.nan


def _outputs_note(score: Scores) -> Note:
    valid, correct = score["valid_rate"], score["correct_rate"]
    shares = {
        "follow a strategy": valid,
        "have the right answer but follow none": correct - valid,
        "are wrong or unreadable": 1 - correct,
    }
    listing = ", ".join(f"{share:.0%} {kind}" for kind, share in shares.items() if share > 0)
    return Note("forced_outputs", f"Of the forced outputs that were judged, {listing}.", scores=["failure"])


def _next_level_note(score: Scores, level: str, short: Bars) -> Note:
    # Rounding down keeps a score that just misses from being shown as its bar.
    needs = (
        f"{name} of {bar:g} (it is {math.floor(round(100 * score[name], 6)) / 100:.2f})"
        for name, bar in short.items()
    )
    message = f"On the split that is judged, the level '{level}' needs {' and '.join(needs)}."
    return Note("next_level", message, scores=["level"])


def _examples(records: Records) -> str:
    """Return Markdown in which all that a user wrote is on indented lines, which are shown as they are."""
    lines = ["# Example traces"]
    for latent, examples in groupby(records.examples, key=lambda example: example.latent):
        lines += ["", f"## Latent {latent}"]
        for example in list(examples)[:MOST_EXAMPLES]:
            heading = f"{example.family}, {example.kind}: {' or '.join(example.strategies) or 'no strategy'}"
            lines += [
                "",
                *(f"    {textwrap.shorten(text, LONGEST_EXAMPLE)}" for text in (heading, example.trace)),
            ]
    return "\n".join([*lines, ""]).encode(errors="replace").decode()
