"""Language models as strategy models: one that learns its latent, and one that is shown an example."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import lru_cache
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Fit, InputError, Note
from pipeline.core.options import Count, NonNegative, Positive, Share
from pipeline.strategy.language.tokenisers import PretrainedTokeniser, SmallTokeniser, Tokeniser, model_files
from pipeline.strategy.models import BatchStrategyModel, LatentCount
from pipeline.strategy.task import Task, TrainingSet
from pipeline.strategy.trace_encoder import TraceEncoder
from pipeline.training.torch_encoder import AtLeastTwo, Objective, Step, TorchEncoder

if TYPE_CHECKING:
    from torch import Tensor, nn
    from torch.optim import Optimizer

    from pipeline.strategy.language.causal import Batch, CausalModel

Sampling = Literal["free", "legal"]

BETAS = {"elbo": 1.0, "beta": 0.1, "directed": 0.01}
SMALL_RATES = {"base_learning_rate": 0.005, "learning_rate": 0.002}
ADAPTER_RATE = 0.001
STEERING_RATE = 0.05  # far above the network's, so that a latent takes on a simple meaning first
SMALL_SCALE = Note(
    "small_scale",
    "This is a small transformer, trained from scratch. It shows the effect of the loss at small scale, "
    "and its scores are not comparable with those of a large model.",
)

_pretrained_tokeniser = lru_cache(maxsize=1)(PretrainedTokeniser)


@dataclass(frozen=True, kw_only=True)
class BaseLanguageModel(TorchEncoder[Any, Any]):
    """A causal model fitted to solved questions, with no latent. `LanguageModel` starts from it."""

    model: str | None = None
    width: Annotated[int, Field(ge=4, multiple_of=4)] = 64
    layers: Count = 2
    rank: Count = 16
    batch_size: AtLeastTwo = 16
    decay_share: Share = 0.5

    largest_gradient: ClassVar[float | None] = 1.0

    def input_files(self) -> Sequence[Path]:
        return [*super().input_files(), *model_files(self.model)]

    def prepare(self, inputs: TrainingSet, rng: np.random.Generator) -> tuple["nn.Module", Objective]:
        tokeniser = self.tokeniser(inputs)
        network, draw = self.network(tokeniser), self.batches(inputs, tokeniser, rng)
        return network, lambda step: {"loss": network.surprisal(draw())[0].sum(1).mean()}

    def restore(self, fit: Fit, inputs: TrainingSet) -> Any:
        return self.load(lambda: self.network(self.tokeniser(inputs)), fit)

    def tokeniser(self, inputs: TrainingSet) -> Tokeniser:
        if self.model:
            return _pretrained_tokeniser(self.model)
        return SmallTokeniser(text for prompt, trace in inputs.solved for text in (prompt.text, trace))

    def network(self, tokeniser: Tokeniser) -> "CausalModel":
        from pipeline.strategy.language.pretrained import PretrainedModel
        from pipeline.strategy.language.small import SmallTransformer

        if isinstance(tokeniser, SmallTokeniser):
            return SmallTransformer(len(tokeniser.words), self.width, self.layers)
        return PretrainedModel(str(self.model), self.rank)

    def batches(
        self, inputs: TrainingSet, tokeniser: Tokeniser, rng: np.random.Generator
    ) -> Callable[[], "Batch"]:
        """Return a source of batches. Each is of one family, so that every family must use every latent."""
        from pipeline.strategy.language.causal import Batch

        for prompt, trace in inputs.solved:
            tokeniser.check_fits(prompt.text, [trace])
        families = [list(solved) for _, solved in groupby(inputs.solved, key=lambda pair: pair[0].family)]

        def draw() -> Batch:
            solved = families[rng.integers(len(families))]
            chosen = (solved[index] for index in rng.integers(len(solved), size=self.batch_size))
            pairs = [(tokeniser.prompt(prompt.text), tokeniser.solution(trace)) for prompt, trace in chosen]
            return Batch.of(pairs, self.device)

        return draw

    def stored_state(self, network: "nn.Module") -> Mapping[str, "Tensor"]:
        state = network.state_dict()
        return {name: weight for name, weight in state.items() if "inner." not in name or "lora_" in name}

    def optimisers(self, network: "nn.Module") -> list["Optimizer"]:
        """Return Muon for the small transformer's inner matrices, and Adam for all else."""
        from pipeline.strategy.language.muon import Muon

        trained = {name: weight for name, weight in network.named_parameters() if weight.requires_grad}
        optimisers: list[Optimizer] = []
        if "steering" in trained:
            optimisers.append(self.make_optimiser([trained.pop("steering")]))
            optimisers[0].param_groups[0]["lr"] = STEERING_RATE
        if self.model is None and self.optimiser is None:
            inner = [name for name in trained if "blocks." in name and name.endswith(".weight")]
            optimisers.append(Muon([trained.pop(name) for name in inner], self.learning_rate))
        return [*optimisers, self.make_optimiser(list(trained.values()))]


@dataclass(frozen=True, kw_only=True)
class LanguageModel(BaseLanguageModel, TraceEncoder):
    """A language model, fitted to unlabelled solutions and then split into a router and a generator.

    Without `model` it is a small transformer, trained from scratch. docs/language-models.md has the losses.
    """

    objective: Literal["elbo", "beta", "directed"] = "directed"
    latents: LatentCount = 4
    beta: Positive | None = None  # None is the objective's own, from BETAS
    alpha: Share = 0.05
    gamma: NonNegative = 0.25
    sampling: Sampling = "free"
    base_steps: Step = 3500
    base_learning_rate: Positive | None = None  # None, here and below, is from SMALL_RATES or ADAPTER_RATE
    steps: Step = 600
    learning_rate: Positive | None = None  # type: ignore[assignment]

    scoring_options: ClassVar[frozenset[str]] = frozenset({"checkpoint", "sampling"})
    warm_up_steps: ClassVar[int] = 50

    def __post_init__(self) -> None:
        for name, rate in SMALL_RATES.items():
            if getattr(self, name) is None:
                object.__setattr__(self, name, ADAPTER_RATE if self.model else rate)
        super().__post_init__()
        other_kind = ["width", "layers"] if self.model else ["rank"]
        unread = dict.fromkeys(other_kind, f"encoder.model={self.model or 'null'}")
        if self.objective != "directed":
            unread |= dict.fromkeys(["alpha", "gamma"], f"encoder.objective={self.objective}")
        if self.objective == "elbo":
            unread["beta"] = "encoder.objective=elbo"
        for name, cause in unread.items():
            if getattr(self, name) != getattr(LanguageModel, name):
                raise InputError(f"encoder.{name} has no effect with {cause}. Leave it out.")

    def check_task(self, task: Task) -> None:
        tokeniser = _pretrained_tokeniser(self.model) if self.model else SmallTokeniser([])
        for prompt, _ in task.observations:  # these include problems longer than any in training
            tokeniser.check_fits(prompt.text, prompt.problem.traces.values())

    def starts_from(self) -> BaseLanguageModel:
        shared = {field.name: getattr(self, field.name) for field in fields(BaseLanguageModel)}
        base = {"steps": self.base_steps, "learning_rate": self.base_learning_rate, "checkpoint": None}
        shared.update(base)
        return BaseLanguageModel(**shared)

    def prepare_from(
        self, inputs: TrainingSet, rng: np.random.Generator, base: Fit | None
    ) -> tuple["nn.Module", Objective]:
        import torch

        from pipeline.strategy.language.causal import SplitModel
        from pipeline.strategy.language.objectives import bound, directed_cost, plain_cost

        tokeniser = self.tokeniser(inputs)
        network, draw = self.network(tokeniser), self.batches(inputs, tokeniser, rng)
        if base:
            self.load_state(network, {name: torch.tensor(array) for name, array in base.weights.items()})
        frozen = {
            name: weight.to(self.device, copy=True) for name, weight in self.stored_state(network).items()
        }
        model = SplitModel(network, self.latents)

        def objective(step: int) -> Mapping[str, "Tensor"]:
            batch = draw()
            log_router, surprisal = model(batch)
            if self.objective == "directed":
                base_surprisal = network.surprisal_under(frozen, batch)
                cost = directed_cost(surprisal, base_surprisal, batch.in_solution, self.alpha, self.gamma)
            else:
                cost = plain_cost(surprisal)
            return bound(cost, log_router, self.beta or BETAS[self.objective])

        return model, objective

    def restore(self, fit: Fit, inputs: TrainingSet) -> BatchStrategyModel:
        from pipeline.strategy.language.causal import SplitModel
        from pipeline.strategy.language.policies import SteeredPolicy

        tokeniser = self.tokeniser(inputs)
        model = self.load(lambda: SplitModel(self.network(tokeniser), self.latents), fit)
        policy = SteeredPolicy(model, tokeniser, self.sampling, self.device, self.torch_settings)
        policy.curves, policy.notes = fit.curves, () if self.model else (SMALL_SCALE,)
        return policy


@dataclass(frozen=True, kw_only=True)
class FewShot(TraceEncoder):
    """A pretrained language model, untrained here, whose latent is the worked example that it is shown."""

    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"
    sampling: Sampling = "free"
    device: str = "cpu"
    threads: Count = 1

    def input_files(self) -> Sequence[Path]:
        return model_files(self.model)

    def check_task(self, task: Task) -> None:
        tokeniser = _pretrained_tokeniser(self.model)
        self._runner()
        for prompt, _ in task.observations:
            for example in task.tasks.worked_examples(prompt).values():
                tokeniser.check_fits(prompt.text, prompt.problem.traces.values(), example)

    def fit(self, inputs: Any, rng: np.random.Generator) -> BatchStrategyModel:
        from pipeline.strategy.language.policies import ExamplePolicy
        from pipeline.strategy.language.pretrained import PretrainedModel

        network, tokeniser = PretrainedModel(self.model).to(self.device), _pretrained_tokeniser(self.model)
        settings = self._runner().torch_settings
        return ExamplePolicy(inputs.tasks, network, tokeniser, self.sampling, self.device, settings)

    def _runner(self) -> BaseLanguageModel:
        """Return an encoder that checks the device, and holds PyTorch's settings."""
        return BaseLanguageModel(model=self.model, device=self.device, threads=self.threads)
