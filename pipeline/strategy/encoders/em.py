"""Strategy models that are learned from traces, with no labels."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from pipeline.core.options import Count
from pipeline.strategy.mixture import Policies, fit_mixture
from pipeline.strategy.models import LatentCount, StrategyModel
from pipeline.strategy.task import Demonstrations
from pipeline.strategy.trace_encoder import TraceEncoder


@dataclass(frozen=True)
class EmShared(TraceEncoder):
    """Step policies learned by EM and shared by all families."""

    latents: LatentCount = 4
    restarts: Count = 5

    def fit(self, inputs: Demonstrations, rng: np.random.Generator) -> StrategyModel:
        solved = list(inputs)
        mixture = fit_mixture(solved, self.latents, self.restarts, rng)
        return Policies(self.latents, {problem.family: mixture for problem, _ in solved})


@dataclass(frozen=True)
class EmPerFamily(EmShared):
    """Step policies learned by EM for each family alone."""

    def fit(self, inputs: Demonstrations, rng: np.random.Generator) -> StrategyModel:
        by_family = defaultdict(list)
        for problem, trace in inputs:
            by_family[problem.family].append((problem, trace))
        mixtures = {
            name: fit_mixture(solved, self.latents, self.restarts, rng) for name, solved in by_family.items()
        }
        return Policies(self.latents, mixtures)
