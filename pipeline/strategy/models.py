"""The bases of models that explain a solution with a discrete latent."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from types import MappingProxyType
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.core import Note
from pipeline.core.arrays import Array
from pipeline.core.model import Curves
from pipeline.strategy.prompts import Prompt, pick

SMOOTHING = 0.02

StrategyNames = tuple[str, ...] | frozenset[str]
LatentCount = Annotated[int, Field(ge=1, le=256)]


class BatchStrategyModel(ABC):
    """A fitted model that answers lists of prompts. Each method returns one result for each item, in order.

    Attributes:
        latents: how many values its latent has, numbered from 0.
        prompts_per_call: the most different prompts in one list.
        sampling: "free" if it writes any text, or "legal" if it chooses among the legal moves.
        stores_outputs: whether the command line keeps what it returns, for other metrics.
        curves: the terms of its loss, each as {step: value}.
        notes: what to say beside the scores.
    """

    latents: int
    prompts_per_call: int = 256
    sampling: str | None = None
    stores_outputs: bool = True
    curves: Curves = MappingProxyType({})
    notes: tuple[Note, ...] = ()

    @abstractmethod
    def routers(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Sequence[Array]:
        """Return p(latent | prompt) for each prompt."""

    @abstractmethod
    def posteriors(self, solved: Sequence[tuple[Prompt, str]], rng: np.random.Generator) -> Sequence[Array]:
        """Return q(latent | prompt, trace) for each prompt and correct trace."""

    @abstractmethod
    def solutions(self, forced: Sequence[tuple[Prompt, int]], rng: np.random.Generator) -> Sequence[str]:
        """Return a solution for each prompt and latent. It is read as by `check_solution`."""


class StrategyModel(BatchStrategyModel):
    """A fitted model that answers one prompt at a time. Set `latents`, and write its three methods."""

    prompts_per_call = 1

    @abstractmethod
    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        """Return p(latent | prompt): one probability for each latent."""

    @abstractmethod
    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        """Return q(latent | prompt, trace) for a correct trace: one probability for each latent."""

    @abstractmethod
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        """Return a solution written under this latent. It is read as by `check_solution`."""

    def routers(self, prompts: Sequence[Prompt], rng: np.random.Generator) -> Sequence[Array]:
        return [self.router(prompt, rng) for prompt in prompts]

    def posteriors(self, solved: Sequence[tuple[Prompt, str]], rng: np.random.Generator) -> Sequence[Array]:
        return [self.posterior(prompt, trace, rng) for prompt, trace in solved]

    def solutions(self, forced: Sequence[tuple[Prompt, int]], rng: np.random.Generator) -> Sequence[str]:
        return [self.generate(prompt, latent, rng) for prompt, latent in forced]


class Channel(StrategyModel):
    """The model implied by `assign(prompt)`, which gives the latent of each of `prompt.strategies`."""

    stores_outputs = False

    def __init__(self, latents: int, assign: Callable[[Prompt], Array]) -> None:
        self.latents = latents
        self._assign, self._given = cache(assign), cache(self._given_labels)

    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        return self._given(prompt, prompt.strategies)

    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        return self._given(prompt, prompt.problem.check(trace))

    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        meant = (self._assign(prompt) == latent) & _among(prompt.strategies, prompt.problem.strategies)
        # At dependence 1 the prior rules out all strategies but one. `meant` is the limit from below, and
        # without it no model could obey its latent there.
        weights = next(weights for weights in (prompt.prior * meant, meant, prompt.prior) if weights.any())
        return prompt.trace(int(pick(weights, rng)))

    def _given_labels(self, prompt: Prompt, labels: StrategyNames) -> Array:
        likely = prompt.prior * _among(prompt.strategies, labels)
        weights = np.bincount(self._assign(prompt), likely, self.latents)
        return weights * ((1 - SMOOTHING) / weights.sum()) + SMOOTHING / self.latents


@cache
def _among(strategies: tuple[str, ...], names: StrategyNames) -> Array:
    return np.isin(strategies, list(names))
