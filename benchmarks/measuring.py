"""Timing, and the table that the speed benchmark prints."""

import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

Scores = Mapping[str, float]

HEADER = "| Work | Measured | Figure | Target | Agreement | Met |\n|---|---|---|---|---|---|"


class Timing(NamedTuple):
    seconds: float
    scores: Scores


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    figure: float
    at_least: float | None = None
    at_most: float | None = None
    unit: str = "x"
    difference: float | None = None  # the largest between our scores and the peer's
    tolerance: float | None = None

    @property
    def met(self) -> bool:
        return (
            (self.at_least is None or self.figure >= self.at_least)
            and (self.at_most is None or self.figure <= self.at_most)
            and (
                self.tolerance is None or (self.difference is not None and self.difference <= self.tolerance)
            )
        )

    def __str__(self) -> str:
        limits = {"at least": self.at_least, "at most": self.at_most}
        target = "".join(
            f"{words} {limit:g}{self.unit}" for words, limit in limits.items() if limit is not None
        )
        agreement = "" if self.difference is None else f"{self.difference:.2g}"
        agreement += f" (limit {self.tolerance:g})" if self.tolerance else ""
        verdict = "" if not target else "yes" if self.met else "NO"
        figure = f"{self.figure:.3g}{self.unit}"
        return f"| {' | '.join([self.work, self.measured, figure, target, agreement, verdict])} |"


def timed(*works: Callable[[], Scores], repeats: int = 1) -> list[Timing]:
    """The median CPU time of each. They take turns, so that a busy spell slows them alike."""
    rounds = [[_once(work) for work in works] for _ in range(repeats)]
    return [Timing(median(run.seconds for run in runs), runs[0].scores) for runs in zip(*rounds, strict=True)]


def speed_up(
    work: str, ours: Timing, peer: Timing, at_least: float | None = None, tolerance: float | None = None
) -> Row:
    difference = max(abs(ours.scores[name] - value) for name, value in peer.scores.items())
    ratio = peer.seconds / ours.seconds
    return Row(work, times(ours, peer), ratio, at_least, difference=difference, tolerance=tolerance)


def times(first: Timing, second: Timing) -> str:
    return f"{first.seconds:.3g} s against {second.seconds:.3g} s"


def _once(work: Callable[[], Scores]) -> Timing:
    start = time.process_time()
    scores = work()
    return Timing(time.process_time() - start, scores)
