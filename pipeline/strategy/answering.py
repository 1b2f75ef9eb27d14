"""Runs a model on the scored prompts, and labels what it returns as records."""

import json
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from pipeline.core import Fit, InputError, Store
from pipeline.core.seeds import stream
from pipeline.strategy.checker import checked
from pipeline.strategy.models import BatchStrategyModel
from pipeline.strategy.problem import Problem
from pipeline.strategy.reading.verdicts import CheckedSolution
from pipeline.strategy.record_arrays import Records
from pipeline.strategy.records import as_records
from pipeline.strategy.task import Observation, Task

Item = TypeVar("Item")
Answer = tuple[list[float], list[list[float]], list[str]]  # a prompt's router, posteriors and solutions


def model_records(model: BatchStrategyModel, task: Task, store: Store) -> Records:
    """Return a record for each observed trace and each forced latent. All labels come from the checker."""
    answers = stored(store, "answers", lambda: _answers(model, task))
    check = lru_cache(maxsize=1024)(checked)  # the wordings of one instance often get the same text

    def records() -> Iterator[dict[str, Any]]:
        for (prompt, traces), (router, posteriors, solutions) in zip(task.observations, answers, strict=True):
            problem = prompt.problem
            for trace, posterior in zip(traces, posteriors, strict=True):
                keys: dict[str, Any] = {"kind": "observed", "posterior": posterior, "router": router}
                yield prompt.identity | keys | labelled(problem, trace, check(problem, trace))
            for latent, text in enumerate(solutions):
                keys = {"kind": "forced", "latent": latent, "sampling": model.sampling}
                yield prompt.identity | keys | labelled(problem, text, check(problem, text))

    return as_records(records())


def labelled(problem: Problem, trace: str, outcome: CheckedSolution) -> dict[str, Any]:
    """Return the keys of a record that come from the checker."""
    return {
        "verdict": outcome.verdict,
        "strategies": sorted(outcome.strategies),
        "family_strategies": problem.strategies,
        "random_fit": problem.random_fit,
        "trace": trace,
    }


def stored(store: Store, name: str, compute: Callable[[], Item]) -> Item:
    """Return the lists of numbers and text that `compute` gives, calling it only if `store` lacks them."""
    if kept := store.read(name):
        return json.loads(kept.weights["json"].item())
    value = compute()
    store.write(name, Fit({"json": np.array(json.dumps(value).encode())}))
    return value


def asked(
    method: Callable[[Sequence[Item], np.random.Generator], Sequence[Any]],
    items: Sequence[Item],
    rng: np.random.Generator,
) -> Sequence[Any]:
    """Call a model's method on a list. Raises InputError unless it returns one result for each item."""
    results = method(items, rng)
    if len(results) != len(items):
        raise InputError(f"{method.__qualname__} returned {len(results)} results for {len(items)} items.")
    return results


def _answers(model: BatchStrategyModel, task: Task) -> list[Answer]:
    rng, size = stream(task.tasks.seed, "records"), model.prompts_per_call
    batches = (task.observations[start : start + size] for start in range(0, len(task.observations), size))
    return [answer for batch in batches for answer in _batch_answers(model, batch, rng)]


def _batch_answers(
    model: BatchStrategyModel, batch: Sequence[Observation], rng: np.random.Generator
) -> Iterator[Answer]:
    prompts = [prompt for prompt, _ in batch]
    solved = [(prompt, trace) for prompt, traces in batch for trace in traces]
    forced = [(prompt, latent) for prompt in prompts for latent in range(model.latents)]
    routers = asked(model.routers, prompts, rng)
    posteriors = (np.asarray(vector).tolist() for vector in asked(model.posteriors, solved, rng))
    solutions = (text or "" for text in asked(model.solutions, forced, rng))
    for router, (_, traces) in zip(routers, batch, strict=True):
        yield (
            np.asarray(router).tolist(),
            list(islice(posteriors, len(traces))),
            list(islice(solutions, model.latents)),
        )
