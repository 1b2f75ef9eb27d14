"""Which entries are bold: the best, and whatever is not significantly worse."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from pipeline.report import statistics
from pipeline.report.entries import FILE, MODEL, Entry
from pipeline.report.keys import grouped, names_a_model

LEAST_SEEDS = 3  # with two, the test has so little power that nearly everything would be bold


@dataclass
class Comparison:
    across: list[str]  # the keys whose values compete
    within: list[str]  # the keys that are held equal
    bold: set[Entry] = field(default_factory=set)
    p_values: dict[Entry, float] = field(default_factory=dict)  # against the best, after Holm's correction
    untested: set[Entry] = field(default_factory=set)


def compare(entries: Sequence[Entry], keys: Sequence[str], across: Sequence[str] | None) -> Comparison:
    """By default models compete on like data; with one model, the worlds do. Protocols never do."""
    if across is None:
        across = [key for key in keys if names_a_model(key)] or [k for k in keys if k.startswith("world")]
    elif MODEL in across:  # a model's name stands in for the paths of its files
        across = [*across, FILE]
    comparison = Comparison(
        [key for key in keys if key in across], [key for key in keys if key not in across]
    )
    by_score: dict[str, list[Entry]] = {}
    for entry in entries:
        if entry.mean is not None and entry.declared.better:
            by_score.setdefault(entry.score, []).append(entry)
    for own in by_score.values():
        for rivals in grouped(own, comparison.within).values():
            if len(rivals) > 1:
                _judge(rivals, comparison)
    return comparison


def _judge(rivals: Sequence[Entry], comparison: Comparison) -> None:
    best = max(rivals, key=lambda entry: entry.merit)
    tests = {entry: _test(best, entry) for entry in rivals if entry is not best}
    tested = {entry: test for entry, test in tests.items() if test}
    adjusted = statistics.holm([p_value for p_value, _ in tested.values()])
    comparison.p_values |= zip(tested, adjusted, strict=True)
    comparison.bold |= {entry for entry in rivals if best.merit - entry.merit <= statistics.ROUNDING}
    comparison.bold |= {
        entry
        for entry, (_, worse) in tested.items()
        if not worse or comparison.p_values[entry] >= statistics.LEVEL
    }
    comparison.untested |= tests.keys() - tested.keys()


def _test(best: Entry, rival: Entry) -> tuple[float, bool] | None:
    """The p-value and whether the rival did worse, or None with too few replicates to tell."""
    if best.trained != rival.trained or best.repeats or rival.repeats:
        return None
    if best.trained:  # one model's first training run has nothing in common with another's
        first, second, test = [*best.values.values()], [*rival.values.values()], statistics.welch_p
    else:
        shared = [seed for seed in best.values if seed in rival.values]
        first, second = [best.values[seed] for seed in shared], [rival.values[seed] for seed in shared]
        test = statistics.paired_p
    if min(len(first), len(second)) < LEAST_SEEDS:
        return None
    return test(first, second), best.sign * (statistics.mean(first) - statistics.mean(second)) > 0
