"""The base of encoders that learn from solutions, and how their models are represented for the metrics."""

from abc import abstractmethod
from functools import cache

import numpy as np

from pipeline.core import Data, Encoder, Factors, Need, Note, Reads, Representation, Store
from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.metrics import catalogue
from pipeline.strategy.answering import asked, model_records, stored
from pipeline.strategy.models import BatchStrategyModel
from pipeline.strategy.prompts import STRATEGY_FACTOR, draw_strategies
from pipeline.strategy.task import Demonstrations, Task


class TraceEncoder(Encoder[Demonstrations, BatchStrategyModel]):
    """The base of encoders that learn from solutions, for `world=strategy-task`. Subclass it and write `fit`.

    A subclass's fields are its options. docs/own-strategy-model.md has an example.
    """

    reads = Reads.TRACES

    @abstractmethod
    def fit(self, inputs: Demonstrations, rng: np.random.Generator) -> BatchStrategyModel:
        """Return a model learned from (problem, trace) pairs. `inputs.solved` has them with their prompts."""

    def check_task(self, task: Task) -> None:
        """Raise InputError if this encoder cannot run on these problems. It is called before any training."""

    def training_inputs(self, data: Data, seed: int) -> Demonstrations:
        self.check_task(data.task)
        return data.task.training

    def represent(
        self, model: BatchStrategyModel, data: Data, seed: int, member: int, store: Store
    ) -> Representation:
        assert data.factors is not None
        store = store if model.stores_outputs else Store()
        code, factors = _discrete_code(model, data.task, len(data.factors.values), store)
        return Representation.of(
            code,
            factors,
            focus=STRATEGY_FACTOR,
            records=cache(lambda: model_records(model, data.task, store)),
            curves=dict(model.curves),
            notes=(*model.notes, _copied_factors_note()),
        )


def _discrete_code(model: BatchStrategyModel, task: Task, rows: int, store: Store) -> tuple[Array, Factors]:
    """Return latents and factors for metrics such as MIG. The likeliest latent stands in for the strategy.

    The posterior itself would spread one factor over many axes, which MIG punishes in a perfect model.
    """
    tasks, size = task.tasks, model.prompts_per_call
    pool = [prompt for split in ("train", "test") for prompt in tasks.evaluation(task.instances, split)]
    rng, noise = stream(tasks.seed, "world"), stream(tasks.seed, "encoding", 0)
    prompts = [pool[index] for index in rng.integers(len(pool), size=rows)]
    strategies = draw_strategies(prompts, rng)
    solved = [(prompt, prompt.trace(strategy)) for prompt, strategy in zip(prompts, strategies, strict=True)]

    def likeliest() -> list[int]:
        batches = (
            asked(model.posteriors, solved[start : start + size], noise) for start in range(0, rows, size)
        )
        return np.argmax([posterior for batch in batches for posterior in batch], axis=1).tolist()

    values = tasks.factors_of(prompts, strategies)
    code = values.copy()
    latents = np.array(stored(store, "likeliest_latents", likeliest))
    code[:, tasks.factor_names.index(STRATEGY_FACTOR)] = (latents + 0.5) / model.latents
    return code, tasks.describe(values)


def _copied_factors_note() -> Note:
    of_latents = (metric for metric in catalogue().values() if Need.FACTORS in metric.needs)
    return Note(
        "discrete_model",
        "This model has one discrete latent, and the other factors stand in for themselves. Read the score "
        "of the factor 'strategy', not the mean.",
        scores=[name for metric in of_latents for name, score in metric.scores.items() if score.headline],
    )
