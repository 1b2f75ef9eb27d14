"""Draws the problems of each split, words them, and says how likely each strategy is on them."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.strategy.families import FAMILIES
from pipeline.strategy.problem import STRATEGIES, Problem

TEMPLATES = (
    "Task: {goal}. Input: {data}. Show each step.",
    "Given {data}, {goal}, one step at a time.",
    "Q: Can you {goal}? Here it is: {data} A:",
    "{data} | {goal} | steps:",
)
SIZE_FACTORS = {"train": (0, 1), "test": (0, 1), "shifted": (1, 1.6)}  # by split
ONE_TEST_IN = 5
CATEGORIES = {"strategy": len(STRATEGIES), "family": len(FAMILIES), "template": len(TEMPLATES)}
FACTOR_NAMES = (*CATEGORIES, "size", "magnitude")


@dataclass(frozen=True, eq=False)
class Prompt:
    """One problem under one template."""

    problem: Problem
    split: str
    size: float  # the two factors that the problem was drawn from
    magnitude: float
    prior: Array  # P(strategy | problem), over STRATEGIES
    template: int

    @property
    def text(self) -> str:
        return self.worded(self.problem)

    def worded(self, problem: Problem) -> str:
        """Any problem under this prompt's template."""
        return TEMPLATES[self.template].format(goal=problem.goal, data=problem.data)

    @cached_property
    def family(self) -> int:
        return list(FAMILIES).index(self.problem.family)

    @cached_property
    def identity(self) -> dict[str, object]:
        """The keys that every record of this prompt has."""
        return {
            "family": self.problem.family,
            "instance": self.problem.data,
            "template": f"t{self.template}",
            "split": self.split,
        }

    def trace(self, strategy: int) -> str:
        return self.problem.traces[STRATEGIES[strategy]]

    def demonstrate(self, rng: np.random.Generator) -> str:
        """The trace of a strategy drawn from the prior."""
        return self.trace(int(pick(self.prior, rng)))


@dataclass(frozen=True)
class Tasks:
    """The prompts of one seed. Each family and split has its own stream, so asking for more only adds."""

    seed: int
    dependence: float

    def training(self, count: int) -> Iterator[Prompt]:
        """`count` prompts of each family to learn from. Small instances repeat, as in any sample."""
        for family in FAMILIES:
            yield from islice(self.draw(family, "train", "training"), count)

    def demonstrations(self, count: int) -> Iterator[tuple[Prompt, str]]:
        """The training prompts, with one trace each."""
        rng = stream(self.seed, "world", "demonstrations")
        return ((prompt, prompt.demonstrate(rng)) for prompt in self.training(count))

    def evaluation(self, count: int, split: str) -> list[Prompt]:
        """`count` different instances of each family, under every template."""
        chosen: list[Prompt] = []
        for family in FAMILIES:
            distinct: dict[Problem, Prompt] = {}
            prompts = self.draw(family, split, "evaluation")
            while len(distinct) < count:
                prompt = next(prompts)
                distinct.setdefault(prompt.problem, prompt)
            chosen += distinct.values()
        return [replace(prompt, template=template) for prompt in chosen for template in range(len(TEMPLATES))]

    def observations(self, instances: int, traces: int) -> Iterator[tuple[Prompt, list[str]]]:
        """The evaluation prompts of every split, with traces drawn from the prior."""
        for split in SIZE_FACTORS:
            rng = stream(self.seed, "world", "observed", split)
            for prompt in self.evaluation(instances, split):
                yield prompt, [prompt.trace(strategy) for strategy in draw_strategies([prompt] * traces, rng)]

    def draw(self, family: str, split: str, purpose: str) -> Iterator[Prompt]:
        """Endless prompts under random templates."""
        kind, rng = FAMILIES[family], stream(self.seed, "world", purpose, family, split)
        priors = strategy_priors(kind, self.dependence)
        while True:
            size, magnitude = rng.uniform(*SIZE_FACTORS[split]), rng.random()
            step = int(size * len(kind.sizes))
            while not (problem := kind.propose(kind.sizes.start + step, magnitude, rng)).well_posed():
                pass
            if split == "shifted" or is_test(problem) == (split == "test"):
                prior = priors[min(step, len(priors) - 1)]
                yield Prompt(problem, split, size, magnitude, prior, int(rng.integers(len(TEMPLATES))))


def is_test(problem: Problem) -> bool:
    """Decided by the instance alone, so that no seed ever trains on another's test instances."""
    digest = hashlib.sha256(f"{problem.family}: {problem.data}".encode()).digest()
    return int.from_bytes(digest) % ONE_TEST_IN == 0


def strategy_priors(kind: type[Problem], dependence: float) -> Array:
    """(sizes, STRATEGIES): uniform over the family's strategies, mixed with the one that the size prefers."""
    offered = np.array([STRATEGIES.index(name) for name in kind.strategies])
    steps = np.arange(len(kind.sizes))
    priors = np.zeros((len(steps), len(STRATEGIES)))
    priors[:, offered] = (1 - dependence) / len(offered)
    priors[steps, offered[steps * len(offered) // len(steps)]] += dependence
    return priors


def sample_factors(rows: int, dependence: float, rng: np.random.Generator) -> Array:
    """The factors of examples from the train and test splits together, which needs no instances."""
    family, template = rng.integers(len(FAMILIES), size=rows), rng.integers(len(TEMPLATES), size=rows)
    size, magnitude = rng.random((2, rows))
    priors = np.zeros((rows, len(STRATEGIES)))
    for index, kind in enumerate(FAMILIES.values()):
        own = family == index
        priors[own] = strategy_priors(kind, dependence)[(size[own] * len(kind.sizes)).astype(int)]
    return _scaled(pick(priors, rng), family, template, size, magnitude)


def draw_strategies(prompts: Sequence[Prompt], rng: np.random.Generator) -> list[int]:
    return pick(np.array([prompt.prior for prompt in prompts]), rng).tolist()


def factors_of(prompts: Sequence[Prompt], strategies: Sequence[int]) -> Array:
    """The factors of each prompt when it is solved with its strategy."""
    own = [(prompt.family, prompt.template, prompt.size, prompt.magnitude) for prompt in prompts]
    return _scaled(strategies, *zip(*own, strict=True))


def _scaled(*columns: ArrayLike) -> Array:
    """The columns of FACTOR_NAMES side by side, each category at the middle of its share of [0, 1]."""
    values = np.array(columns, dtype=float).T
    values[:, : len(CATEGORIES)] = (values[:, : len(CATEGORIES)] + 0.5) / list(CATEGORIES.values())
    return values


def pick(weights: Array, rng: np.random.Generator) -> Array:
    """An index along the last axis, drawn in proportion to the weights: the winner of an exponential race."""
    return (weights / rng.standard_exponential(weights.shape)).argmax(axis=-1)
