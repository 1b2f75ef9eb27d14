"""Draws the problems of each split, words them, and says how likely each strategy is on them."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice

import numpy as np
from numpy.typing import ArrayLike

from pipeline.core import Factors, InputError, Kind
from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.strategy.families import FAMILIES, Family, well_posed_instance
from pipeline.strategy.problem import STRATEGIES, Problem

TEMPLATES = (
    "Task: {goal}. Input: {data}. Show each step.",
    "Given {data}, {goal}, one step at a time.",
    "Q: Can you {goal}? Here it is: {data} A:",
    "{data} | {goal} | steps:",
)
SIZE_FACTORS = {"train": (0, 1), "test": (0, 1), "shifted": (1, 1.6)}  # by split
ONE_TEST_IN = 5
MOST_FRUITLESS_DRAWS = 5000  # in a row, before a family is taken to have run out of instances
STRATEGY_FACTOR = "strategy"
CONTINUOUS_FACTORS = ("size", "magnitude")


@dataclass(frozen=True, eq=False)
class Prompt:
    """One problem in one wording. A model should read only `problem` and `text`."""

    problem: Problem
    split: str
    size: float  # the two factors that the problem was drawn from
    magnitude: float
    prior: Array  # P(strategy | problem), over `strategies`
    template: int
    family: int  # its place among the families of the task
    strategies: tuple[str, ...]  # those of all families

    @property
    def text(self) -> str:
        return self.worded(self.problem)

    def worded(self, problem: Problem) -> str:
        """Return any problem as a question under this prompt's template."""
        return TEMPLATES[self.template].format(goal=problem.goal, data=problem.data)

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
        return self.problem.traces[self.strategies[strategy]]

    def demonstrate(self, rng: np.random.Generator) -> str:
        """Return the trace of a strategy drawn from the prior."""
        return self.trace(int(pick(self.prior, rng)))


@dataclass(frozen=True)
class Tasks:
    """The prompts of one seed. Each family and split has its own stream, so asking for more only adds."""

    seed: int
    dependence: float
    families: Mapping[str, Family] = field(default_factory=FAMILIES.copy)
    sizes: Mapping[str, range] = field(default_factory=dict)  # by family, in place of its own
    largest_magnitude: float = 1.0

    @cached_property
    def strategies(self) -> tuple[str, ...]:
        """The strategies of all families, the built-in ones first."""
        offered = [name for kind in self.families.values() for name in kind.strategies]
        return tuple(name for name in dict.fromkeys([*STRATEGIES, *offered]) if name in offered)

    def sizes_of(self, family: str) -> range:
        return self.sizes.get(family, self.families[family].sizes)

    def priors(self, family: str) -> Array:
        """Return P(strategy | size) as (sizes, strategies): uniform, mixed with the size's own."""
        offered = np.array([self.strategies.index(name) for name in self.families[family].strategies])
        steps = np.arange(len(self.sizes_of(family)))
        priors = np.zeros((len(steps), len(self.strategies)))
        priors[:, offered] = (1 - self.dependence) / len(offered)
        priors[steps, offered[steps * len(offered) // len(steps)]] += self.dependence
        return priors

    def training(self, count: int) -> Iterator[Prompt]:
        """Yield `count` prompts of each family to learn from. Small instances repeat, as in any sample."""
        for family in self.families:
            yield from islice(self.draw(family, "train", "training"), count)

    def demonstrations(self, count: int) -> Iterator[tuple[Prompt, str]]:
        """Yield the training prompts, with one trace each."""
        rng = stream(self.seed, "world", "demonstrations")
        return ((prompt, prompt.demonstrate(rng)) for prompt in self.training(count))

    def evaluation(self, count: int, split: str) -> list[Prompt]:
        """Return `count` different instances of each family, under every template."""
        chosen: list[Prompt] = []
        for family in self.families:
            distinct: dict[Problem, Prompt] = {}
            prompts = self.draw(family, split, "evaluation")
            while len(distinct) < count:
                drawn = islice(prompts, MOST_FRUITLESS_DRAWS)
                prompt = next((prompt for prompt in drawn if prompt.problem not in distinct), None)
                if prompt is None:
                    raise _too_few(family, split, len(distinct))
                distinct[prompt.problem] = prompt
            chosen += distinct.values()
        return [replace(prompt, template=template) for prompt in chosen for template in range(len(TEMPLATES))]

    def observations(self, instances: int, traces: int) -> Iterator[tuple[Prompt, list[str]]]:
        """Yield the evaluation prompts of every split, with traces drawn from the prior."""
        for split in SIZE_FACTORS:
            rng = stream(self.seed, "world", "observed", split)
            for prompt in self.evaluation(instances, split):
                yield prompt, [prompt.trace(strategy) for strategy in draw_strategies([prompt] * traces, rng)]

    def worked_examples(self, prompt: Prompt) -> dict[str, tuple[str, str]]:
        """Return, for each strategy of the prompt's family, another question and the trace that solves it."""
        examples = {}
        for strategy, pair in self._example_problems[prompt.problem.family].items():
            problem = next(problem for problem in pair if problem != prompt.problem)
            examples[strategy] = prompt.worded(problem), problem.traces[strategy]
        return examples

    @cached_property
    def _example_problems(self) -> dict[str, dict[str, list[Problem]]]:
        """By family and strategy, two problems, in case one is the question itself."""
        examples = {}
        for family, kind in self.families.items():
            problems = (prompt.problem for prompt in self.draw(family, "train", "examples"))
            examples[family] = {name: _unambiguous_pair(problems, name) for name in kind.strategies}
        return examples

    def draw(self, family: str, split: str, purpose: str) -> Iterator[Prompt]:
        """Yield endless prompts under random templates."""
        kind, rng = self.families[family], stream(self.seed, "world", purpose, family, split)
        sizes, priors, place = self.sizes_of(family), self.priors(family), list(self.families).index(family)
        misses = 0
        while misses < MOST_FRUITLESS_DRAWS:
            size, magnitude = rng.uniform(*SIZE_FACTORS[split]), rng.random()
            step = int(size * len(sizes))
            scale = magnitude * self.largest_magnitude
            problem = well_posed_instance(kind, sizes.start + step * sizes.step, scale, rng)
            misses += 1
            if split == "shifted" or is_test(problem) == (split == "test"):
                prior, template = priors[min(step, len(priors) - 1)], int(rng.integers(len(TEMPLATES)))
                yield Prompt(problem, split, size, magnitude, prior, template, place, self.strategies)
                misses = 0
        raise _too_few(family, split, 0)

    @cached_property
    def _categories(self) -> dict[str, Sequence[str]]:
        templates = [str(number) for number in range(len(TEMPLATES))]
        return {STRATEGY_FACTOR: self.strategies, "family": list(self.families), "template": templates}

    @cached_property
    def factor_names(self) -> tuple[str, ...]:
        """The names of the factors. With a single family, `family` is not one."""
        names = (*self._categories, *CONTINUOUS_FACTORS)
        return tuple(name for name in names if name != "family" or len(self.families) > 1)

    def describe(self, values: Array) -> Factors:
        """Return rows of factor values with their names and kinds."""
        names = self.factor_names
        kinds = {name: Kind.CONTINUOUS if name in CONTINUOUS_FACTORS else Kind.CATEGORICAL for name in names}
        labels = {
            name: {(place + 0.5) / len(classes): label for place, label in enumerate(classes)}
            for name, classes in self._categories.items()
        }
        return replace(Factors.of(values, names, kinds), labels=labels)

    def sample_factors(self, rows: int, rng: np.random.Generator) -> Array:
        """Return the factors of examples from the train and test splits together. It draws no instances."""
        family, template = (rng.integers(len(kinds), size=rows) for kinds in (self.families, TEMPLATES))
        size, magnitude = rng.random((2, rows))
        priors = np.zeros((rows, len(self.strategies)))
        for index, name in enumerate(self.families):
            chosen = family == index
            priors[chosen] = self.priors(name)[(size[chosen] * len(self.sizes_of(name))).astype(int)]
        return self._scaled(pick(priors, rng), family, template, size, magnitude)

    def factors_of(self, prompts: Sequence[Prompt], strategies: Sequence[int]) -> Array:
        """Return the factors of each prompt when it is solved with its strategy."""
        others = [(prompt.family, prompt.template, prompt.size, prompt.magnitude) for prompt in prompts]
        return self._scaled(strategies, *zip(*others, strict=True))

    def _scaled(self, *columns: ArrayLike) -> Array:
        """Return the columns side by side, with each category at the middle of its share of [0, 1]."""
        values, counts = np.array(columns, dtype=float).T, list(map(len, self._categories.values()))
        values[:, : len(counts)] = (values[:, : len(counts)] + 0.5) / counts
        return values if "family" in self.factor_names else np.delete(values, 1, axis=1)


def _unambiguous_pair(problems: Iterator[Problem], strategy: str) -> list[Problem]:
    """Return the next two problems on which no other strategy writes this one's trace."""
    pair: list[Problem] = []
    for problem in islice(problems, MOST_FRUITLESS_DRAWS):
        if problem.check(problem.traces[strategy]) == {strategy} and problem not in pair:
            pair.append(problem)
        if len(pair) == 2:
            return pair
    raise InputError(
        f"{problem.family} has no worked examples of '{strategy}': at these sizes, another strategy always "
        "writes the same trace."
    )


def _too_few(family: str, split: str, count: int) -> InputError:
    return InputError(
        f"{family} gave only {count} different instances for the split '{split}'. "
        "Ask for fewer instances, or for larger sizes."
    )


def is_test(problem: Problem) -> bool:
    """Return whether an instance is held out. No seed has a say, so none trains on another's test set."""
    digest = hashlib.sha256(f"{problem.family}: {problem.data}".encode()).digest()
    return int.from_bytes(digest) % ONE_TEST_IN == 0


def draw_strategies(prompts: Sequence[Prompt], rng: np.random.Generator) -> list[int]:
    return pick(np.array([prompt.prior for prompt in prompts]), rng).tolist()


def pick(weights: Array, rng: np.random.Generator) -> Array:
    """Return an index along the last axis, drawn in proportion to the weights (by an exponential race)."""
    return (weights / rng.standard_exponential(weights.shape)).argmax(axis=-1)
