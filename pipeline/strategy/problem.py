"""A problem is a state machine, a strategy is a rule for choosing its next move, and the checker is exact."""

import math
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from pipeline.core import InputError

SEPARATOR = " ; "
MOST_STEPS = 10_000  # a family whose moves never run out would otherwise hang


class Move(NamedTuple):
    """One legal step of a solution."""

    line: str  # the step as text, on one line and with no semicolon
    state: Any  # the state that it leads to
    span: float = 0  # the strategy `split` takes the smallest
    gain: float = 0  # the strategy `greedy` takes the largest


# min and max return the first of equals, so ties go to the earliest move.
RULES: dict[str, Callable[[Sequence[Move]], Move]] = {
    "forward": lambda moves: moves[0],
    "backward": lambda moves: moves[-1],
    "split": lambda moves: min(moves, key=lambda move: move.span),
    "greedy": lambda moves: max(moves, key=lambda move: move.gain),
}
STRATEGIES = tuple(RULES)


class Problem(ABC):
    """The base of a task family. The class is the family, and an object is one instance of it.

    Write a subclass as a frozen dataclass, so that equal instances compare and hash as equal. A solution
    goes from `start` through `moves` until none is left, and every such path must end in a right answer.
    The checker follows from the moves. docs/own-strategy-model.md has a whole example.
    """

    family: ClassVar[str]  # its name in records and scores
    goal: ClassVar[str]  # what a prompt asks for, such as "sort the list"
    sizes: ClassVar[range]  # those of the train and test splits
    strategies: ClassVar[tuple[str, ...]]  # the names that `choose` knows

    @classmethod
    @abstractmethod
    def propose(cls, size: int, magnitude: float, rng: np.random.Generator) -> Self:
        """Return a random instance of this size. `magnitude`, from 0 to 1, may scale its numbers."""

    @classmethod
    @abstractmethod
    def parse(cls, data: str) -> Self:
        """Return the instance that has this `data`. For other text, raise ValueError or return any other."""

    @property
    @abstractmethod
    def data(self) -> str:
        """The instance as text, as prompts show it."""

    @property
    @abstractmethod
    def size(self) -> int:
        """The size that `propose` was given."""

    @property
    @abstractmethod
    def start(self) -> Any:
        """The state before the first move."""

    @abstractmethod
    def moves(self, state: Any) -> list[Move]:
        """Return the legal moves in a fixed order, or none once the problem is solved."""

    @abstractmethod
    def answer(self, state: Any) -> str:
        """Return the final answer of a solved state."""

    def well_posed(self) -> bool:
        """Return False to have a proposed instance drawn again."""
        return True

    def choose(self, strategy: str, moves: Sequence[Move]) -> Move:
        """Return the move that a strategy takes. Override it to add strategies to the four of `RULES`."""
        if strategy not in RULES:
            raise InputError(
                f"{type(self).__name__} offers the strategy '{strategy}', so it must define "
                f"choose(strategy, moves). Only {', '.join(RULES)} are built in."
            )
        return RULES[strategy](moves)

    def solve(self, choose: Callable[[Sequence[Move]], Move]) -> str:
        """Return the trace of the moves that `choose` picks."""
        state, lines = self.start, []
        while moves := self.moves(state):
            move = choose(moves)
            state = move.state
            lines.append(move.line)
            if len(lines) > MOST_STEPS:
                raise InputError(f"{self.family} {self.data} is still not solved after {MOST_STEPS} moves.")
        return self.written(lines, state)

    def written(self, lines: Sequence[str], solved: Any) -> str:
        """Return the trace of these steps, which end in the state `solved`."""
        return SEPARATOR.join([*lines, f"answer: {self.answer(solved)}"])

    def replay(self, trace: str) -> Iterator[tuple[list[Move], int]]:
        """Yield the legal moves at each step of a correct trace, and the index of the one that it took."""
        state = self.start
        for line in squeezed(trace).split(";")[:-1]:  # the last is the answer
            moves = self.moves(state)
            chosen = [squeezed(move.line) for move in moves].index(line)
            yield moves, chosen
            state = moves[chosen].state

    @cached_property
    def traces(self) -> dict[str, str]:
        """The trace of each strategy."""
        return {name: self.solve(partial(self.choose, name)) for name in self.strategies}

    @cached_property
    def random_fit(self) -> float:
        """The chance that legal moves, each chosen at random, follow some strategy."""
        return sum(math.prod(1 / len(moves) for moves, _ in self.replay(trace)) for trace in self._labels)

    def check(self, text: object) -> frozenset[str]:
        """Return the strategies whose trace equals this text, ignoring whitespace."""
        if not isinstance(text, str):
            return frozenset()
        return self._labels.get(squeezed(text), frozenset())

    @cached_property
    def _labels(self) -> dict[str, frozenset[str]]:
        traces = self.traces
        return {
            squeezed(trace): frozenset(name for name in traces if traces[name] == trace)
            for trace in traces.values()
        }


def squeezed(text: str) -> str:
    return "".join(text.split())


def centre(index: int, count: int) -> int:
    """How far a move is from the middle of `count` moves."""
    return abs(2 * index - (count - 1))


def listed(numbers: Sequence[int]) -> str:
    return f"[{','.join(map(str, numbers))}]"


def numbers_in(text: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]+", text)))
