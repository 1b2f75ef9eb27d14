"""A problem is a state machine, a strategy is a rule for choosing its next move, and the checker is exact."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

SEPARATOR = " ; "


class Move(NamedTuple):
    line: str
    state: Any  # the one it leads to
    span: float
    gain: float


# min and max return the first of equals, so ties go to the earliest move.
RULES: dict[str, Callable[[Sequence[Move]], Move]] = {
    "forward": lambda moves: moves[0],
    "backward": lambda moves: moves[-1],
    "split": lambda moves: min(moves, key=lambda move: move.span),
    "greedy": lambda moves: max(moves, key=lambda move: move.gain),
}
STRATEGIES = tuple(RULES)


class Problem(ABC):
    """One instance of a family. Every path of legal moves ends in a right answer."""

    family: ClassVar[str]
    goal: ClassVar[str]
    sizes: ClassVar[range]  # those of the train and test splits
    strategies: ClassVar[tuple[str, ...]]

    @classmethod
    @abstractmethod
    def propose(cls, size: int, magnitude: float, rng: np.random.Generator) -> Self:
        """A random instance, which may not be well posed."""

    @classmethod
    @abstractmethod
    def parse(cls, data: str) -> Self:
        """The inverse of `data`, ignoring whitespace. Other text gives a ValueError or another instance."""

    @property
    @abstractmethod
    def data(self) -> str:
        """The instance as text."""

    @property
    @abstractmethod
    def size(self) -> int: ...

    @property
    @abstractmethod
    def start(self) -> Any: ...

    @abstractmethod
    def moves(self, state: Any) -> list[Move]:
        """The legal moves, in a fixed order; none once the problem is solved."""

    @abstractmethod
    def answer(self, state: Any) -> str: ...

    def well_posed(self) -> bool:
        return True

    def solve(self, choose: Callable[[Sequence[Move]], Move]) -> str:
        """The trace of the moves that `choose` picks."""
        state, lines = self.start, []
        while moves := self.moves(state):
            move = choose(moves)
            state = move.state
            lines.append(move.line)
        return SEPARATOR.join([*lines, f"answer: {self.answer(state)}"])

    @cached_property
    def traces(self) -> dict[str, str]:
        """The trace of each strategy."""
        return {name: self.solve(RULES[name]) for name in self.strategies}

    def check(self, text: object) -> frozenset[str]:
        """The strategies whose trace is this text, ignoring whitespace. Anything else fits none."""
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
