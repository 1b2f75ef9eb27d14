"""Reads the solution of a linear system. Every equation in it must follow from the system."""

import re
from collections.abc import Sequence
from fractions import Fraction
from functools import cached_property
from itertools import zip_longest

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
    return found[1] + ", ".join(map(" = ".join, zip_longest(names, map(str.strip, values), fillvalue="?")))


class SystemReader(Reader[LinearSystem]):
    leading_words = (
        "back backwards first json last other second solving substitute substituting third working"
    )
    plain_words = (
        "equation equations hold holds satisfied satisfies satisfy substitution system then three variables"
    )
    wording = rewrites(
        (rf"()[(\[] ?((?:x\d{{1,3}} ?, ?){{1,40}}x\d{{1,3}}) ?[)\]] ?(?:=|is) ?{_TUPLE}", _one_by_one),
        (rf"(\b(?:answer|solution|get|so)(?: is)?:?\s)(?:x ?= ?)?()(?:{_TUPLE}|({_ROW}))", _one_by_one),
        (r'"?\b(x\d{1,3})(?:" ?:|: ?(?=-?[\d/]{1,40}(?:,|\.?$))| ?\|)(?= ?-?\d)', r"\1 ="),
        (r"(?<!of )(?<!on )(?<!for )\b(x\d{1,3}) (?:equals|is|must be) (?=-?\d)", r"\1 = "),
        (r"(?<=\d) equals (?=[-\d(])", " = "),
        (r"(?<=\d),? and (?:then )?(?=x\d)", ", "),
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
        self._valued: dict[int, Span] = {}  # where each variable is last given its value
        self._answer_start = len(self.text)
        for chain in self.true_chains():
            variable = int(chain.sides[0].text[1:]) if re.fullmatch(r"x\d+", chain.sides[0].text) else 0
            if chain.start in self.called and variable:
                self._answer_start = min(self._answer_start, chain.start)
            is_working = variable and state.remaining and not self._lists_the_answer(chain)
            if is_working and any(_solves(side, variable, state.remaining[0]) for side in chain.sides[1:]):
                self.take(WrittenStep(chain.text, variable), chain.start, chain.end)
                state = state.eliminate(variable - 1)
            elif is_working and not self._valued and _is_miscopied(chain.sides[1], variable, state):
                raise self.wrong(chain.text, "is not what the next equation gives")
            if not chain.sides[-1].variables:
                lone = (side for side in chain.sides if re.fullmatch(r"x\d+", side.text))
                self._valued |= {int(side.text[1:]): (chain.start, chain.end) for side in lone}
        self.finished = not state.remaining

    def check_unfinished(self) -> None:
        """Every other equation was checked too, so a system may be finished in any way."""

    def read_answer(self) -> None:
        since = self._answer_start if self._answer_start < len(self.text) else 0
        given = {number for number, (start, _) in self._valued.items() if start >= since}
        if (missing := set(range(1, self.problem.size + 1)) - given) and since:
            raise Wrong(f"The answer is {self.expected}, and the text's lacks x{min(missing)}.")
        if missing:
            raise Unreadable("No final answer was found: not every variable is given a value.")

    def answers(self) -> list[Span]:
        return list(self._valued.values())

    def known(self) -> str:
        return r"\bx\d+\b|\beq(?:uation)?s?\.?(?: ?\(?\d\)?(?:,| and)?)+"

    def _lists_the_answer(self, chain: Chain) -> bool:
        return chain.start >= self._answer_start and "," in self.before(chain.end + 2).rpartition("answer")[2]


def _solved_form(equation: Sequence[int], variable: int) -> Linear:
    """Return what an equation, given as its coefficients and then its total, says that a variable equals."""
    *coefficients, total = equation
    rest = {other: -term for other, term in enumerate(coefficients, 1) if term and other != variable}
    return {
        key: Fraction(term, coefficients[variable - 1]) for key, term in (rest | {CONSTANT: total}).items()
    }


def _solves(side: Side, variable: int, equation: Sequence[int]) -> bool:
    """Return whether "variable = side" is this equation, rearranged."""
    has_variable = variable < len(equation) and equation[variable - 1] != 0
    return has_variable and not any(combined(side.value, _solved_form(equation, variable), -1).values())


def _is_miscopied(side: Side, variable: int, state: Elimination) -> bool:
    """Return whether "variable = side" stands for a step, and is none. It may hold by luck all the same.

    It does if it eliminates nothing, or is a next step but for one coefficient or its variables' names.
    """
    if any(_solves(side, variable, equation) for equation in state.remaining):
        return False
    left = {key for equation in state.remaining for key, term in enumerate(equation[:-1], 1) if term}
    if side.variables and left == {variable, *side.variables}:
        return True
    for pivot in state.pivots():
        step = _solved_form(state.remaining[0], pivot + 1)
        slips = [term for term in combined(side.value, step, -1).values() if term]
        one_coefficient = len(slips) == 1 and side.variables == step.keys() - {CONSTANT}
        if side.number == step[CONSTANT] and (one_coefficient or not sum(slips)):
            return bool(side.variables) or len(state.remaining) == 1
    return False
