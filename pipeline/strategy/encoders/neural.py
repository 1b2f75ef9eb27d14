"""A neural strategy model, trained on traces with no labels."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from pipeline.core.encoder import Fit
from pipeline.core.options import Count, Positive
from pipeline.strategy.models import BatchStrategyModel, LatentCount, StrategyModel
from pipeline.strategy.task import Demonstrations, TrainingSet
from pipeline.strategy.trace_encoder import TraceEncoder
from pipeline.training.torch_encoder import Objective, Step, TorchEncoder

if TYPE_CHECKING:
    from torch import Tensor, nn

UNROUTED_SHARE = 0.8  # of the steps, for which the router is held uniform


@dataclass(frozen=True, kw_only=True)
class Neural(TorchEncoder[Demonstrations, BatchStrategyModel], TraceEncoder):
    """A neural policy over the legal moves, with a discrete latent, a router and an exact posterior.

    The loss is -beta log sum_z router(z | x) p(y | x, z)^(1 / beta): the beta-ELBO at its best posterior.
    """

    latents: LatentCount = 4
    beta: Positive = 0.1
    width: Count = 24
    steps: Step = 200
    learning_rate: Positive = 0.01

    decay_share: ClassVar[float] = 0.5  # type: ignore[misc]  # fixed here, and an option of the base
    largest_gradient: ClassVar[float | None] = 1.0

    def prepare(self, inputs: Demonstrations, rng: np.random.Generator) -> tuple["nn.Module", Objective]:
        from pipeline.strategy.step_network import Choices, StepNetwork

        families = _families(inputs)
        network, choices = (
            StepNetwork(len(families), self.latents, self.width),
            Choices(inputs, families, self.device),
        )

        def objective(step: int) -> dict[str, "Tensor"]:
            batch = rng.permutation(len(choices.prompts))[: self.batch_size]
            return choices.terms(network, batch, self.beta, routed=step > UNROUTED_SHARE * self.steps)

        return network, objective

    def restore(self, fit: Fit, inputs: Demonstrations) -> StrategyModel:
        from pipeline.strategy.step_network import NeuralPolicy, StepNetwork

        families = _families(inputs)
        network = self.load(lambda: StepNetwork(len(families), self.latents, self.width), fit)
        assert isinstance(network, StepNetwork)
        return NeuralPolicy(network, families, fit.curves, self.torch_settings)


def _families(inputs: Demonstrations) -> list[str]:
    if isinstance(inputs, TrainingSet):  # spares drawing every problem when the fit is already stored
        return list(inputs.tasks.families)
    return list(dict.fromkeys(problem.family for problem, _ in inputs))
