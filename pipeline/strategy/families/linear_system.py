"""Solving linear equations by substitution, exactly."""

import re
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, Self

import numpy as np

from pipeline.strategy.problem import Move, Problem, centre, squeezed

Equation = tuple[int, ...]  # the coefficients, then the right-hand side


class Elimination(NamedTuple):
    """Each remaining equation is held in whole numbers, as `scale` times its true value.

    That is Bareiss's elimination: it is exact, and many times faster than arithmetic on fractions.
    """

    remaining: tuple[Equation, ...]
    scale: int = 1
    solved: tuple[tuple[int, Equation], ...] = ()  # each variable, with the equation solved for it

    def eliminate(self, variable: int) -> "Elimination":
        first, *others = self.remaining
        pivot = first[variable]
        reduced = tuple(
            tuple(
                (pivot * own - other[variable] * term) // self.scale
                for own, term in zip(other, first, strict=True)
            )
            for other in others
        )
        return Elimination(reduced, pivot, (*self.solved, (variable, first)))

    def pivots(self) -> list[int]:
        """The variables of the first remaining equation."""
        return [variable for first in self.remaining[:1] for variable, term in enumerate(first[:-1]) if term]


@dataclass(frozen=True)
class LinearSystem(Problem):
    """A move solves the first remaining equation for one variable, and substitutes it into the rest."""

    equations: tuple[Equation, ...]

    family = "linear_system"
    goal = "solve the equations"
    sizes = range(3, 5)
    strategies = ("forward", "backward", "greedy")

    @classmethod
    def propose(cls, size: int, magnitude: float, rng: np.random.Generator) -> Self:
        shape = size, size
        matrix = rng.integers(1, 4 + int(7 * magnitude), shape) * (2 * rng.integers(2, size=shape) - 1)
        totals = matrix @ rng.integers(-9, 10, size)
        return cls(tuple(map(tuple, np.column_stack([matrix, totals]).tolist())))

    @classmethod
    def parse(cls, data: str) -> Self:
        equations = []
        for text in squeezed(data).split(","):
            left, right = text.split("=")
            terms = re.findall(r"(?:^|\+|(-))([0-9]*)x", left)
            equations.append((*(int(sign + (digits or "1")) for sign, digits in terms), int(right)))
        return cls(tuple(equations))

    @property
    def data(self) -> str:
        return ", ".join(map(_written, self.equations))

    @property
    def size(self) -> int:
        return len(self.equations)

    def well_posed(self) -> bool:
        if any(len(equation) != self.size + 1 for equation in self.equations):
            return False
        state = self.start
        while pivots := state.pivots():
            state = state.eliminate(pivots[0])
        return not state.remaining

    @property
    def start(self) -> Elimination:
        return Elimination(self.equations)

    def moves(self, state: Elimination) -> list[Move]:
        pivots = state.pivots()
        return [
            Move(
                _solved_for(variable, state.remaining[0]),
                state.eliminate(variable),
                centre(index, len(pivots)),
                abs(state.remaining[0][variable]),  # the scale is common, so it changes no ranking
            )
            for index, variable in enumerate(pivots)
        ]

    def answer(self, state: Elimination) -> str:
        values: dict[int, Fraction] = {}
        for variable, equation in reversed(state.solved):
            known = sum(equation[other] * value for other, value in values.items())
            values[variable] = Fraction(equation[-1] - known, equation[variable])
        return ", ".join(f"x{variable + 1}={value}" for variable, value in sorted(values.items()))


def _written(equation: Equation) -> str:
    *coefficients, total = equation
    terms = (
        f"{'-' if term < 0 else '+'}{'' if abs(term) == 1 else abs(term)}x{variable + 1}"
        for variable, term in enumerate(coefficients)
    )
    return f"{''.join(terms).removeprefix('+')}={total}"


def _solved_for(variable: int, equation: Equation) -> str:
    *coefficients, total = equation
    pivot = coefficients[variable]
    terms = "".join(
        f" + ({Fraction(-term, pivot)})*x{other + 1}"
        for other, term in enumerate(coefficients)
        if term and other != variable
    )
    return f"x{variable + 1} = {Fraction(total, pivot)}{terms}"
