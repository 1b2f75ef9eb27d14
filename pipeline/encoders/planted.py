"""Strategy models that are built to succeed, or to fail in one known way. They test the metrics."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.strategy.models import Channel, Demonstrations, StrategyModel, TraceEncoder
from pipeline.strategy.problem import STRATEGIES
from pipeline.strategy.prompts import Prompt

COUNT = len(STRATEGIES)


class _Deaf(Channel):
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        return prompt.demonstrate(rng)


class _Random(_Deaf):
    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        return rng.dirichlet(np.ones(self.latents))

    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        return self.router(prompt, rng)


@dataclass(frozen=True)
class Ideal(TraceEncoder):
    """One latent per strategy, the same everywhere."""

    latents: ClassVar[int] = COUNT
    model: ClassVar[type[Channel]] = Channel

    def assign(self, prompt: Prompt, order: Array) -> Array:
        """The latent of each strategy on this prompt. `order` is one permutation, drawn from the seed."""
        return order

    def fit(self, inputs: Demonstrations, rng: np.random.Generator) -> StrategyModel:  # type: ignore[override]
        order = rng.permutation(COUNT)
        return self.model(self.latents, lambda prompt: self.assign(prompt, order))


class Unstable(Ideal):
    """One latent per strategy, renumbered on every instance."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return stream(0, prompt.problem.family, prompt.problem.data).permutation(order)


class TaskAgnostic(Ideal):
    """A latent that follows the size of the numbers and ignores the strategy."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return np.full(COUNT, int(COUNT * prompt.magnitude))


class FamilyPermuted(Ideal):
    """One latent per strategy, renumbered from family to family."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return np.roll(order, -prompt.family)


class Overcompressed(Ideal):
    """Two strategies on each of two latents."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return order[np.arange(COUNT) // 2]


class PromptSensitive(Ideal):
    """One latent per strategy, renumbered by the wording of the prompt."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return np.roll(order, -prompt.template)


class SplitDrift(Ideal):
    """One latent per strategy, renumbered on instances larger than any in training."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return np.roll(order, -1) if prompt.split == "shifted" else order


class Oversplit(Ideal):
    """Two latents per strategy: one for small numbers and one for large."""

    latents = 2 * COUNT

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return order + COUNT * (prompt.magnitude > 0.5)


class DeafGenerator(Ideal):
    """A perfect posterior, with a generator that ignores its latent."""

    model = _Deaf


class Chance(Ideal):
    """A random posterior and router, with a generator that ignores its latent."""

    model = _Random
