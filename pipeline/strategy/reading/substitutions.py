"""Reads the solution of a linear system. Every equation in it must follow from the system."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property, lru_cache
from itertools import pairwise

from pipeline.strategy.families.linear_system import Elimination, LinearSystem
from pipeline.strategy.reading.equations import CONSTANT, Chain, Linear, Side, combined
from pipeline.strategy.reading.plain_text import rewrites
from pipeline.strategy.reading.reader import Reader, Span, WrittenStep, rounding
from pipeline.strategy.reading.verdicts import Unreadable, Wrong

_VALUE = r"(?:- ?)?[\d./]{1,40}"
_ROW = rf"(?:{_VALUE}, ?){{2,40}}{_VALUE}"
_TUPLE = rf"[(\[] ?((?:{_VALUE} ?, ?){{1,40}}{_VALUE}) ?[)\]]"


def _one_by_one(found: re.Match[str]) -> str:
    values = (found[3] or found[4]).rstrip(".").split(",")
    names = re.findall(r"x\d+", found[2] or "") or [f"x{number + 1}" for number in range(len(values))]
    return (found[1] or "") + ", ".join(
        f"{name} = {value}" for name, value in zip(names, values, strict=False)
    )


class SystemReader(Reader[LinearSystem]):
    leading_words = "back backwards first json last second solving substitute substituting third working"
    plain_words = "equation equations hold holds satisfies satisfy substitution system then three variables"
    wording = rewrites(
        (rf"()[(\[] ?((?:x\d{{1,3}} ?, ?){{1,40}}x\d{{1,3}}) ?[)\]] ?(?:=|is) ?{_TUPLE}", _one_by_one),
        (
            rf"(\b(?:answer|solution|get|so)(?: is)?:?\s)(?:x ?= ?)?()(?:{_TUPLE}|({_ROW}))",
            _one_by_one,
        ),
        (r'"?\b(x\d{1,3})(?:" ?:|: ?(?=-?[\d/]{1,40}(?:,|\.?$))| ?\|)(?= ?-?\d)', r"\1 ="),
        (r"(?<!of )(?<!on )(?<!for )\b(x\d{1,3}) (?:equals|is|must be) (?=-?\d)", r"\1 = "),
        (r"(?<=\d) equals (?=[-\d(])", " = "),
        (r"(?<=\d) and (?:then )?(?=x\d)", ", "),
    )

    @cached_property
    def _solution(self) -> Linear:
        values = re.findall(r"=([^,]+)", self.expected)
        return {CONSTANT: Fraction(1)} | dict(enumerate(map(Fraction, values), start=1))

    def holds(self, left: Side, right: Side) -> bool:
        difference = combined(left.value, right.value, -1)
        if not difference.keys() <= self._solution.keys():
            return False
        error = sum((term * self._solution[key] for key, term in difference.items()), Fraction(0))
        return abs(error) <= rounding(right)

    def read_steps(self) -> None:
        state = self.problem.start
        self._valued: dict[int, int] = {}  # where each variable is last given its value
        self._answer_start, self._working_end = len(self.text), 0
        for chain in self.true_chains():
            self._working_end = chain.end
            variable = (
                next(iter(chain.sides[0].variables)) if re.fullmatch(r"x\d+", chain.sides[0].text) else None
            )
            if self.is_called_answer(chain.start) and variable:
                self._answer_start = min(self._answer_start, chain.start)
            if variable and self._solves(chain, variable, state) and not self._lists_the_answer(chain):
                self.take(WrittenStep(chain.text, variable), chain.start, chain.end)
                state = state.eliminate(variable - 1)
            elif not self._valued:
                self._check_derivation(chain, state)
            if not chain.sides[-1].variables:
                lone = (side for side in chain.sides if re.fullmatch(r"x\d+", side.text))
                self._valued |= {int(side.text[1:]): chain.start for side in lone}
        self.finished = not state.remaining

    def check_unfinished(self) -> None:
        """Every other equation was checked too, so a system may be finished in any way."""

    def read_answer(self) -> None:
        variables = range(1, self.problem.size + 1)
        if self._answer_start < len(self.text):
            if missing := [
                number for number in variables if self._valued.get(number, -1) < self._answer_start
            ]:
                raise Wrong(f"The answer is {self.expected}, and the text's lacks x{missing[0]}.")
        elif len(self._valued) < len(variables):
            raise Unreadable("No final answer was found: not every variable is given a value.")

    def answers(self) -> list[Span]:
        """Return the equations that give values, from the last list of all the variables on."""
        since = min(self._valued.values(), default=0)
        given = (chain for chain in self.true_chains() if not chain.sides[-1].variables)
        return [(chain.start, chain.end) for chain in given if chain.start >= since]

    def known(self) -> str:
        return r"\bx\d+\b|\beq(?:uation)?s?\.?(?: ?\(?\d\)?(?:,| and)?)+"

    def _lists_the_answer(self, chain: Chain) -> bool:
        return chain.start >= self._answer_start and "," in self.before(chain.end + 2).rpartition("answer")[2]

    def _solves(self, chain: Chain, variable: int, state: Elimination) -> bool:
        """Whether this is the first remaining equation, solved for the variable."""
        return variable - 1 in state.pivots() and any(
            _is_solved_form(side, state.remaining[0], variable) for side in chain.sides[1:]
        )

    def _check_derivation(self, chain: Chain, state: Elimination) -> None:
        """Catches a wrong equation that holds by luck, such as a wrong coefficient of a variable that is 0.

        Until a value is known, an equation that lacks m variables comes from at most m + 1 of the given ones.
        """
        for left, right in pairwise(chain.sides):
            equation = combined(left.value, right.value, -1)
            written = equation.keys() - {CONSTANT}
            is_solved = re.fullmatch(r"x\d+", left.text) is not None
            gives_value = is_solved and not right.variables and not self._lists_the_answer(chain)
            if gives_value and len(state.remaining) == 1 and written != {state.pivots()[0] + 1}:
                raise self.wrong(chain.text, "is not what the last equation gives")
            if is_solved and _is_miscopied(right, min(left.variables), state):
                raise self.wrong(chain.text, "is not what the next equation gives")
            if is_solved or any(not self._solution[key] for key in written):
                kept = written if is_solved else [key for key in written if equation[key]]
                used = sum(
                    sum(equation[key] * row[key - 1] for key in written) != 0
                    for row in _inverse(self.problem)
                )
                if used > self.problem.size - len(kept) + 1:
                    raise self.wrong(chain.text, "does not follow from the equations by elimination")


def _is_solved_form(side: Side, equation: Sequence[Fraction | int], variable: int) -> bool:
    """Whether "variable = side" is this equation, given as its coefficients and then its total."""
    *coefficients, total = equation
    pivot = coefficients[variable - 1]
    rest = {other: Fraction(-term) for other, term in enumerate(coefficients, 1) if other != variable}
    return pivot != 0 and not any(combined(rest | {CONSTANT: Fraction(total)}, side.value, -pivot).values())


def _is_miscopied(side: Side, variable: int, state: Elimination) -> bool:
    """Whether "variable = side" has the next step's constant, and yet is none of the remaining equations."""
    pivots = {pivot + 1 for pivot in state.pivots()}
    return (
        bool(side.variables)
        and {variable, *side.variables} <= pivots
        and side.number * state.remaining[0][variable - 1] == state.remaining[0][-1]
        and not any(_is_solved_form(side, equation, variable) for equation in state.remaining)
    )


@lru_cache(maxsize=256)
def _inverse(problem: LinearSystem) -> list[list[Fraction]]:
    """Row i gives the weight of equation i in the combination that has the given coefficients."""
    weights = []
    for chosen in range(problem.size):
        unit = LinearSystem(tuple((*row[:-1], int(at == chosen)) for at, row in enumerate(problem.equations)))
        answer = unit.solve(lambda moves: moves[0]).rpartition("answer: ")[2]
        weights.append([Fraction(value) for value in re.findall(r"=([^,]+)", answer)])
    return weights
