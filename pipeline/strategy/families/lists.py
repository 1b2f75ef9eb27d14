"""Summing and sorting a list."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from pipeline.strategy.problem import STRATEGIES, Move, Problem, centre, listed, numbers_in

Numbers = tuple[int, ...]


@dataclass(frozen=True)
class ListProblem(Problem):
    numbers: Numbers

    @classmethod
    def parse(cls, data: str) -> Self:
        return cls(numbers_in(data))

    @property
    def data(self) -> str:
        return listed(self.numbers)

    @property
    def size(self) -> int:
        return len(self.numbers)


class ListSum(ListProblem):
    """A move adds two neighbours. The state is the terms, and how many of the original ones each covers."""

    family = "list_sum"
    goal = "add up the list"
    sizes = range(3, 8)
    strategies = STRATEGIES

    @classmethod
    def propose(cls, size: int, magnitude: float, rng: np.random.Generator) -> Self:
        return cls(tuple(rng.integers(1, 10 + int(90 * magnitude), size).tolist()))

    def well_posed(self) -> bool:
        return self.size > 1

    @property
    def start(self) -> tuple[Numbers, Numbers]:
        return self.numbers, (1,) * self.size

    def moves(self, state: tuple[Numbers, Numbers]) -> list[Move]:
        moves = []
        for at, (left, right) in enumerate(pairwise(state[0])):
            terms, covered = ((*row[:at], row[at] + row[at + 1], *row[at + 2 :]) for row in state)
            line = f"{left}+{right}={terms[at]} -> {listed(terms)}"
            moves.append(Move(line, (terms, covered), covered[at], terms[at]))
        return moves

    def answer(self, state: tuple[Numbers, Numbers]) -> str:
        return str(state[0][0])


class Sorting(ListProblem):
    """A move swaps two neighbours that are out of order."""

    family = "sorting"
    goal = "sort the list"
    sizes = range(4, 8)
    strategies = ("forward", "backward", "greedy")

    @classmethod
    def propose(cls, size: int, magnitude: float, rng: np.random.Generator) -> Self:
        return cls(tuple((1 + rng.choice(20 + int(80 * magnitude), size, replace=False)).tolist()))

    def well_posed(self) -> bool:
        return list(self.numbers) != sorted(self.numbers)

    @property
    def start(self) -> Numbers:
        return self.numbers

    def moves(self, state: Numbers) -> list[Move]:
        inverted = [(at, left, right) for at, (left, right) in enumerate(pairwise(state)) if left > right]
        moves = []
        for index, (at, left, right) in enumerate(inverted):
            after = (*state[:at], right, left, *state[at + 2 :])
            moves.append(
                Move(f"swap {left},{right} -> {listed(after)}", after, centre(index, len(inverted)), left)
            )
        return moves

    def answer(self, state: Numbers) -> str:
        return listed(state)
