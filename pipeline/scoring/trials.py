"""Scores replicates of one context: its shuffles, halves and parts."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache

from pipeline.core import Context, NotApplicable, Result
from pipeline.core.splits import LEAST_TO_SPLIT
from pipeline.scoring import replicates
from pipeline.scoring.requests import Request, run_metric

Repeats = Sequence[tuple[Request, int]]  # each metric, with the number of replicates that it gets

# A test needs several parts more than it needs large ones.
LEAST_SHARED_PARTS, LEAST_SHARED_PART_ROWS = 4, 50


class Trials:
    """Runs metrics on replicates, and never twice on the same one.

    Attributes:
        failures: by metric, the first exception that a replicate raised.
        on_replicate: is called after each replicate.
    """

    def __init__(self, ctx: Context) -> None:
        peers = ctx.data.peers and cache(ctx.data.peers)  # fitted once, not for each replicate
        self.ctx = ctx.derived(replace(ctx.data, peers=peers))
        self.failures: dict[str, str] = {}
        self.on_replicate: Callable[[], None] = lambda: None
        self._results: dict[tuple[object, ...], Result] = {}

    def repeat(
        self, repeats: Repeats, make: Callable[..., Context | None], *arguments: int
    ) -> dict[str, list[Result]]:
        """Return each metric's results on `make(ctx, 0, *arguments)`, `make(ctx, 1, *arguments)` and so on.

        A replicate is scored by all the metrics that need it, which share their work on it, and is let go.
        """
        results: dict[str, list[Result]] = {request.name: [] for request, _ in repeats}
        for index in range(most(repeats)):
            replicate = cache(lambda index=index: self._made(make, index, *arguments))
            for request in (request for request, times in repeats if index < times):
                if (key := (request.name, make, index, *arguments)) not in self._results:
                    self._results[key] = self.run(replicate(), request)
                results[request.name].append(self._results[key])
            self.on_replicate()
        return results

    def run(self, replicate: Context | None, request: Request) -> Result:
        """Return the metric's scores and noise scales on a replicate, or none if they are undefined there."""
        try:
            result = run_metric(replicate, request) if replicate else Result()
        except NotApplicable:
            return Result()
        except Exception as error:  # the score itself is sound, and must not be lost with its calibration
            self.failures.setdefault(request.name, f"{type(error).__name__}: {error}")
            return Result()
        return Result(result.scores, noise_scales=result.noise_scales)

    def on_shared_parts(self, requests: Sequence[Request]) -> tuple[dict[str, list[float | None]], str]:
        """Return each score on disjoint parts of the rows, and a hash of what decides those parts."""
        data = self.ctx.data
        count = max(replicates.part_count(self.ctx, LEAST_SHARED_PART_ROWS), LEAST_SHARED_PARTS)
        if too_small := self.ctx.splitter.units < count * LEAST_TO_SPLIT:
            repeats = [(request, len(replicates.QUARTER_PAIRS)) for request in requests]
            results = self.repeat(repeats, replicates.two_quarters)
        else:
            results = self.repeat([(request, count) for request in requests], replicates.part, count)
        scores = {
            name: [result.scores.get(name) for result in results[request.name]]
            for request in requests
            for name in request.metric.scores
        }
        if too_small:
            scores = {name: _of_quarters(halves) for name, halves in scores.items()}
        key = hashlib.sha256(str(self.ctx.code.shape[0]).encode())
        for array in (data.factors.values if data.factors else None, data.groups, data.test_rows):
            key.update(b"-" if array is None else array.tobytes())
        defined = {name: values for name, values in scores.items() if values.count(None) < count}
        return defined, key.hexdigest()[:16]

    def _made(self, make: Callable[..., Context | None], *arguments: int) -> Context | None:
        with suppress(NotApplicable):  # too few rows or groups to divide
            return make(self.ctx, *arguments)
        return None


def _of_quarters(halves: Sequence[float | None]) -> list[float | None]:
    """Return the scores of four parts that are too small to score, given those of each pair of them.

    A pair's score is taken as the mean of its two parts'.
    """
    known = {
        pair: value for pair, value in zip(replicates.QUARTER_PAIRS, halves, strict=True) if value is not None
    }
    if len(known) < len(halves):
        return [None] * 4
    mean = sum(known.values()) / len(known)
    return [sum(value for pair, value in known.items() if part in pair) - 2 * mean for part in range(4)]


def most(repeats: Repeats) -> int:
    """Return how many replicates these metrics need between them."""
    return max((times for _, times in repeats), default=0)
