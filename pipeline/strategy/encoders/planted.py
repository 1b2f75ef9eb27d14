"""Strategy models that are built to succeed, or to fail in one known way. They test the metrics."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.strategy.models import Channel, StrategyModel
from pipeline.strategy.problem import STRATEGIES
from pipeline.strategy.prompts import Prompt
from pipeline.strategy.task import Demonstrations, TrainingSet
from pipeline.strategy.trace_encoder import TraceEncoder

SPOILED_SHARE = 0.4  # of the outputs of a generator that is planted to go astray


class _Deaf(Channel):
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        return prompt.demonstrate(rng)


class _Random(_Deaf):
    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        return rng.dirichlet(np.ones(self.latents))

    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        return self.router(prompt, rng)


class _Crossed(Channel):
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        return super().generate(prompt, (latent + 1) % self.latents, rng)


class _Drifting(Channel):
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        return super().generate(prompt, _renumbered(prompt, np.arange(self.latents))[latent], rng)


class _Sloppy(Channel):
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        return super().generate(prompt, latent, rng) + ("0" if rng.random() < SPOILED_SHARE else "")


class _Wandering(Channel):
    def generate(self, prompt: Prompt, latent: int, rng: np.random.Generator) -> str:
        if rng.random() < SPOILED_SHARE:
            return prompt.problem.solve(lambda moves: moves[int(rng.integers(len(moves)))])
        return super().generate(prompt, latent, rng)


class _Collapsed(Channel):
    def router(self, prompt: Prompt, rng: np.random.Generator) -> Array:
        return np.full(self.latents, 1 / self.latents)

    def posterior(self, prompt: Prompt, trace: str, rng: np.random.Generator) -> Array:
        return self.router(prompt, rng)


def _renumbered(prompt: Prompt, order: Array) -> Array:
    return stream(0, prompt.problem.family, prompt.problem.data).permutation(order)


@dataclass(frozen=True)
class Ideal(TraceEncoder):
    """One latent per strategy, the same everywhere."""

    latents_per_strategy: ClassVar[int] = 1
    model: ClassVar[type[Channel]] = Channel

    def assign(self, prompt: Prompt, order: Array) -> Array:
        """Return the latent of each strategy on this prompt. `order` is a permutation drawn from the seed."""
        return order

    def fit(self, inputs: Demonstrations, rng: np.random.Generator) -> StrategyModel:
        count = len(inputs.tasks.strategies if isinstance(inputs, TrainingSet) else STRATEGIES)
        order = rng.permutation(count)
        return self.model(self.latents_per_strategy * count, lambda prompt: self.assign(prompt, order))


class Unstable(Ideal):
    """One latent per strategy, renumbered on every instance."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return _renumbered(prompt, order)


class TaskAgnostic(Ideal):
    """A latent that follows the size of the numbers and ignores the strategy."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return np.full(len(order), int(len(order) * prompt.magnitude))


class FamilyPermuted(Ideal):
    """One latent per strategy, renumbered from family to family."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return np.roll(order, -prompt.family)


class Overcompressed(Ideal):
    """Two strategies on each of two latents."""

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return order[np.arange(len(order)) // 2]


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

    latents_per_strategy = 2

    def assign(self, prompt: Prompt, order: Array) -> Array:
        return order + len(order) * (prompt.magnitude > 0.5)


class DeafGenerator(Ideal):
    """A perfect posterior, with a generator that ignores its latent."""

    model = _Deaf


class CrossedGenerator(Ideal):
    """A perfect posterior, with a generator that always writes the next latent's strategy."""

    model = _Crossed


class DriftingGenerator(Ideal):
    """A perfect posterior, with a generator that renumbers its latents on every instance."""

    model = _Drifting


class SloppyGenerator(Ideal):
    """A perfect posterior, with a generator that often ends on a wrong answer."""

    model = _Sloppy


class WanderingGenerator(Ideal):
    """A perfect posterior, with a generator that often takes legal moves at random."""

    model = _Wandering


class CollapsedPosterior(Ideal):
    """A perfect generator, with a posterior that stays uniform whatever the trace."""

    model = _Collapsed


class Chance(Ideal):
    """A random posterior and router, with a generator that ignores its latent."""

    model = _Random
