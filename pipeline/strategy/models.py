"""Models that explain a trace with a discrete latent, and the records that they are scored on."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from pipeline.core import Encoder, Reads
from pipeline.core.arrays import Array
from pipeline.strategy.problem import STRATEGIES, Problem
from pipeline.strategy.prompts import Prompt, pick

SMOOTHING = 0.02

Names = tuple[str, ...] | frozenset[str]
LatentCount = Annotated[int, Field(ge=1, le=256)]
Demonstrations = Iterable[tuple[Problem, str]]  # problems and their traces, with no labels


class StrategyModel(ABC):
    latents: int

    @abstractmethod
    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        """p(latent | prompt)."""

    @abstractmethod
    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        """q(latent | prompt, trace)."""

    @abstractmethod
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        """A trace written under this latent."""


class TraceEncoder(Encoder):
    """An encoder of solutions. Worlds tell it from an encoder of rows by `reads`."""

    reads = Reads.TRACES

    @abstractmethod
    def fit(self, inputs: Demonstrations, rng: np.random.Generator) -> StrategyModel:  # type: ignore[override]
        """The demonstrations are made as they are read, so a model that needs none costs nothing."""


class Channel(StrategyModel):
    """The model implied by the latent that each strategy gets on each prompt."""

    def __init__(self, latents: int, assign: Callable[[Prompt], Array]) -> None:
        self.latents = latents
        self._assign, self._given = cache(assign), cache(self._given_labels)

    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        return self._given(prompt, STRATEGIES)

    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        return self._given(prompt, prompt.problem.check(trace))

    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        own = (self._assign(prompt) == latent) & _among(prompt.problem.strategies)
        # At dependence 1 the prior rules out all strategies but one. `own` is the limit from below, and
        # without it no model could obey its latent there.
        weights = next(weights for weights in (prompt.prior * own, own, prompt.prior) if weights.any())
        return prompt.trace(int(pick(weights, rng)))

    def _given_labels(self, prompt: Prompt, labels: Names) -> Array:
        weights = np.bincount(self._assign(prompt), prompt.prior * _among(labels), self.latents)
        return weights * ((1 - SMOOTHING) / weights.sum()) + SMOOTHING / self.latents


@cache
def _among(names: Names) -> Array:
    return np.isin(STRATEGIES, list(names))


def model_records(
    model: StrategyModel, observations: Iterable[tuple[Prompt, list[str]]], rng: np.random.Generator
) -> Iterator[dict[str, Any]]:
    """A record for each observed trace and each forced latent. All labels come from the checker."""
    for prompt, traces in observations:
        router = model.router(prompt, rng).tolist()
        for trace in traces:
            posterior = model.posterior(prompt, trace, rng).tolist()
            yield prompt.identity | labelled(
                prompt.problem, trace, kind="observed", posterior=posterior, router=router
            )
        for latent in range(model.latents):
            trace = model.generate(prompt, latent, rng)
            yield prompt.identity | labelled(prompt.problem, trace, kind="forced", latent=latent)


def labelled(problem: Problem, trace: str, **keys: Any) -> dict[str, Any]:
    """The keys of a record, with those that the checker supplies."""
    labels = sorted(problem.check(trace))
    return keys | {"strategies": labels, "family_strategies": problem.strategies, "trace": trace}
