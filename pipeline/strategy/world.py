"""Problems that have several correct solutions, one for each strategy."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from pipeline.core import Data, Encoder, Factors, InputError, Reads, SampledWorld
from pipeline.core.arrays import Array
from pipeline.core.errors import unknown_name
from pipeline.core.options import Count, Share
from pipeline.strategy.families import FAMILIES, find_family, largest_size
from pipeline.strategy.models import LatentCount
from pipeline.strategy.problem import Problem
from pipeline.strategy.prompts import SIZE_FACTORS, STRATEGY_FACTOR, Tasks
from pipeline.strategy.readout import read_out_records
from pipeline.strategy.task import Task, TrainingSet
from pipeline.strategy.trace_encoder import TraceEncoder

MOST_INSTANCES = 5000  # the test split of base_conversion runs short of new ones beyond this


@dataclass(frozen=True)
class StrategyTask(SampledWorld):
    """Families of problems, each solved step by step under several strategies."""

    strategy_dependence: Share = 0.5
    training_instances: Count = 300
    instances: Annotated[int, Field(ge=1, le=MOST_INSTANCES)] = 20
    traces: Count = 5
    readout_latents: LatentCount = 4
    families: Annotated[list[str], Field(min_length=1)] | None = None  # names or import paths; None: all six
    sizes: dict[str, tuple[Count, Count]] | None = None  # family to its smallest and largest size
    largest_magnitude: Share = 1.0  # 0 keeps to each family's smallest numbers

    offers = SampledWorld.offers | {Reads.TRACES}
    scoring_options = frozenset({"instances", "traces", "readout_latents"})
    own_axis: ClassVar[Mapping[str, Sequence[float]]] = {"strategy_dependence": [0.0, 0.5, 0.9]}

    def tasks(self, seed: int = 0) -> Tasks:
        """Return the prompts of one seed. Raises InputError for a wrong family or size."""
        kinds = [find_family(name) for name in self.families or FAMILIES]
        families = {kind.family: kind for kind in kinds}
        if len(families) < len(kinds):
            raise InputError(f"Two of the families have the same name: {', '.join(self.families or ())}.")
        sizes = {}
        for name, (smallest, largest) in (self.sizes or {}).items():
            if name not in families:
                raise unknown_name("family in sizes", name, families)
            # Shifted instances are larger still, and the checker must take those too.
            limit = int(largest_size(families[name]) / SIZE_FACTORS["shifted"][1])
            if not smallest <= largest <= limit:
                raise InputError(
                    f"The sizes of {name} cannot be {smallest} to {largest}: give the smallest, and then the "
                    f"largest, up to {limit}."
                )
            sizes[name] = range(smallest, largest + 1)
        return Tasks(seed, self.strategy_dependence, families, sizes, self.largest_magnitude)

    def check(self, encoder: Encoder) -> Sequence[str]:
        self.check_families()
        if isinstance(encoder, TraceEncoder):
            encoder.check_task(self._task(seed=0))
        return super().check(encoder)

    def check_families(self) -> None:
        """Raise InputError if the chosen families and sizes give too few instances, or unreadable ones."""
        if self.families or self.sizes:
            for prompt, _ in self.tasks().observations(self.instances, traces=1):
                _check_round_trip(prompt.problem)

    def input_files(self) -> Sequence[Path]:
        added = [kind for kind in self.tasks().families.values() if kind not in FAMILIES.values()]
        return [Path(inspect.getfile(kind)) for kind in added]

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return self.tasks().sample_factors(rows, rng)

    def describe(self, values: Array) -> Factors:
        return self.tasks().describe(values)

    def load(self, samples: int, seed: int) -> Data:
        task = self._task(seed)
        return replace(
            super().load(samples, seed),
            focus=STRATEGY_FACTOR,
            task=task,
            records=partial(read_out_records, task, self.readout_latents),
        )

    def _task(self, seed: int) -> Task:
        tasks = self.tasks(seed)
        return Task(tasks, TrainingSet(tasks, self.training_instances), self.instances, self.traces)


def _check_round_trip(problem: Problem) -> None:
    """Raise InputError for a family whose instances or steps could not be read back from text."""
    name = type(problem).__name__
    if type(problem).parse(problem.data) != problem:
        raise InputError(
            f"{name}.parse({problem.data!r}) does not equal the instance that has this data. "
            "Make the class a frozen dataclass, and parse the inverse of data."
        )
    for move in problem.moves(problem.start):
        if ";" in move.line:
            raise InputError(f"A step of {name} cannot hold ';', which separates steps: {move.line!r}.")
