"""Timing, and the table that the speed benchmark prints."""

import resource
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from statistics import median
from typing import NamedTuple

Scores = Mapping[str, float]

HEADER = "| Work | Measured | Figure | Differs |\n|---|---|---|---|"


class Timing(NamedTuple):
    seconds: float
    scores: Scores


@dataclass(frozen=True)
class Row:
    work: str
    measured: str
    figure: float
    unit: str = "x"
    difference: float | None = None  # the largest between our scores and the peer's

    def __str__(self) -> str:
        differs = "" if self.difference is None else f"{self.difference:.2g}"
        return f"| {self.work} | {self.measured} | {self.figure:.3g}{self.unit} | {differs} |"


def timed(*works: Callable[[], Scores], repeats: int = 1) -> list[Timing]:
    """Return the median CPU time of each, with that of the processes it waits for.

    They take turns, so that a busy spell slows them alike.
    """
    rounds = [[_once(work) for work in works] for _ in range(repeats)]
    return [Timing(median(run.seconds for run in runs), runs[0].scores) for runs in zip(*rounds, strict=True)]


def speed_up(work: str, ours: Timing, peer: Timing) -> Row:
    """Return the row that says how many times quicker we are, and how far the scores differ."""
    difference = max((abs(ours.scores[name] - value) for name, value in peer.scores.items()), default=None)
    return Row(work, times(ours, peer), peer.seconds / ours.seconds, difference=difference)


def growth(work: str, large: Timing, small: Timing) -> Row:
    """Return the row that says how many times longer the large work takes."""
    return Row(work, times(large, small), large.seconds / small.seconds)


def times(first: Timing, second: Timing) -> str:
    return f"{first.seconds:.3g} s against {second.seconds:.3g} s"


def peak_bytes() -> int:
    """Return the most memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def _once(work: Callable[[], Scores]) -> Timing:
    start = _cpu_seconds()
    scores = work()
    return Timing(_cpu_seconds() - start, scores)


def _cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime
