"""What `world=strategy-task` loads: solved problems to learn from, and the prompts to score."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property

from pipeline.strategy.problem import Problem
from pipeline.strategy.prompts import Prompt, Tasks

Demonstrations = Iterable[tuple[Problem, str]]  # problems, each with one correct trace and no label
Observation = tuple[Prompt, list[str]]  # a prompt to score, and the traces that the posterior reads


@dataclass(frozen=True)
class TrainingSet:
    """`count` solved problems of each family. Iterating gives (problem, trace) pairs, drawn at first use."""

    tasks: Tasks
    count: int

    @cached_property
    def solved(self) -> list[tuple[Prompt, str]]:
        """The same pairs with the whole prompt, whose `text` is the question."""
        return list(self.tasks.demonstrations(self.count))

    def __iter__(self) -> Iterator[tuple[Problem, str]]:
        return ((prompt.problem, trace) for prompt, trace in self.solved)


@dataclass(frozen=True)
class Task:
    """The problems of one seed. Each part is drawn at its first use."""

    tasks: Tasks
    training: TrainingSet
    instances: int  # scored for each family and split
    traces: int  # observed for each prompt

    @cached_property
    def observations(self) -> list[Observation]:
        return list(self.tasks.observations(self.instances, self.traces))
