"""Reads the families whose steps are additions."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cached_property
from heapq import merge
from itertools import pairwise
from typing import NamedTuple

from pipeline.strategy.families.digits import Addition
from pipeline.strategy.families.lists import ListSum, Numbers
from pipeline.strategy.problem import listed, numbers_in
from pipeline.strategy.reading.plain_text import rewrites
from pipeline.strategy.reading.reader import (
    OPERATOR_WORDS,
    THOUSANDS,
    UNLISTED_NUMBER,
    WHOLE,
    Reader,
    Task,
    WrittenStep,
    quoted,
)
from pipeline.strategy.reading.verdicts import Unreadable

_GIVES = (
    r" ?,? ?(?:(?:which|that|this|and|so) )?(?:(?:we|you|I) )?(?:is equal to|is|are|equals?|gives?|giving"
    r"|makes?|making|yields?|(?:to )?(?:get|make|reach|obtain|give|arrive at)"
    r"|getting|results? in|resulting in|comes to"
    r"|(?:brings?|bringing|takes?|taking|gets) (?:\w{1,9} ){1,3}to|for|into|->|=)"
    r"(?: us| you)?(?: a (?:\w{1,9} )?(?:total|sum) of)? ?"
)
_ADD = r"\b(?:add|adding|plus|combine|combining|merge|merging|sum of|summing|then)"
_WORDS = r"(?: [a-z]{1,12}){0,4}?"
_NUMBER = r"(?<![\d.])(\d+)"
_PROSE = (
    (r"^\d{1,2}(?: - |\.)(?=\d+ ?\+)", ""),  # labels that other families could mean as arithmetic
    (r"(?<=[a-z] )\((\d+)\)", r"\1"),
    (r" ?\((?:[a-z]{1,12} ?){1,4}\)(?= ?[+=])", ""),
    (r"(?<=\+ )(?:the )?carr(?:y|ied)(?: of)? (?=\d)|(?<=\d) carr(?:y|ied)(?= ?[+=])", ""),
    *OPERATOR_WORDS,
    (rf"{_NUMBER} ?\| ?\+ ?(\d+) ?\| ?(\d+){WHOLE}", r"\1 + \2 = \3"),
    (rf"(\d ?[-+*] ?\d+)(?:{_GIVES}| ?\| ?)(\d+){WHOLE}", r"\1 = \2"),
    (rf"{_ADD}{_WORDS} (\d+) (?:and|to|with){_WORDS} (\d+){_GIVES}(\d+){WHOLE}", r"; \1 + \2 = \3"),
    (rf"{_NUMBER} and (\d+) (?:makes?|gives?|sum to|add up to) (\d+){WHOLE}", r"\1 + \2 = \3"),
    (
        rf"(?:\b(?:add|adding|plus|then|another){_WORDS},? \(?|(?<![\w)] )(?<![\w)])\+ ?)(\d+)\)?,?"
        rf"(?: more| to (?:that|it|this)| in the \w{{1,9}} place)?(?:{_GIVES}|: ?| ?\| ?)(\d+){WHOLE}",
        r"; +\1 = \2",
    ),
)
_COLUMN = re.compile(r"= ?(\d\d)\b([^\n=]{1,60})")  # a column's total, and what is done with it
_COLUMN_DIGIT = re.compile(r"\b(?:(carry)|write)(?: down| over)?(?: the| a)? (\d)\b", re.IGNORECASE)


class Sum(NamedTuple):
    """A true equation that adds whole numbers."""

    start: int
    end: int
    text: str
    addends: Numbers
    operands: Numbers  # every number on its left, which may hold other arithmetic
    total: int


class _SumReader(Reader[Task]):
    def sums(self) -> Iterator[Sum]:
        """Yield each calculation. In "+20 = 887", the missing addend must be a number that came before."""
        largest = max(numbers_in(self.problem.data))
        for chain in self.true_chains():
            if len(chain.sides) == 2 and chain.sides[0].is_lone and chain.sides[0].number > largest:
                chain.sides.reverse()  # "867 = 367 + 500", but not "524 = 500 + 24"
            pairs = list(pairwise(chain.sides))
            running = all(right.text.startswith(f"{left.number}+") for left, right in pairs[:-1])
            for left, right in pairs if running else [(chain.sides[0], chain.sides[-1])]:
                total, operands = int(left.number), numbers_in(left.text)
                if left.is_lone and left.text.startswith("+") and right.is_lone:
                    total = int(right.number)
                    operands = total - operands[0], operands[0]
                    if self._first_seen.get(operands[0], chain.end) > chain.start:
                        raise self.wrong(chain.text, "does not follow from the numbers before it")
                elif left.is_lone or left.variables:
                    continue
                only_adds = re.fullmatch(r"[\d+()]+", left.text) and sum(operands) == total
                yield Sum(chain.start, chain.end, chain.text, operands if only_adds else (), operands, total)

    def check_statement(self) -> None:
        """Working that holds no step may still reach the answer, but none of it may come to nothing."""
        super().check_statement()
        sums, answer = [] if self.steps else list(self.sums()), int(self.expected)
        used = {answer, *(operand for found in sums for operand in found.operands)}
        column_limit = 10 * len(numbers_in(self.problem.data))  # a column's total is used digit by digit
        for found in sums:
            if found.total >= column_limit and found.total not in used and answer not in found.operands:
                raise Unreadable(f"{quoted(found.text)} does not lead to the answer.")

    @cached_property
    def _first_seen(self) -> dict[int, int]:
        seen = dict.fromkeys([0, *numbers_in(self.problem.data)], 0)
        for found in re.finditer(r"\d+", self.text):
            seen.setdefault(int(found[0]), found.start())
        return seen


class AdditionReader(_SumReader[Addition]):
    wording = rewrites(THOUSANDS, *_PROSE)

    def read_steps(self) -> None:
        state, given = self.problem.start, {self.problem.first, self.problem.second}
        answer, reached = self.problem.first + self.problem.second, set(given)
        self._detour: Sum | None = None  # the first calculation, once under way, that is no step
        for found in self.sums():
            moves = self.problem.moves(state)
            move = next(
                (move for move in moves if sorted(numbers_in(move.line)[:2]) == sorted(found.addends)), None
            )
            if move:
                self.take(WrittenStep(found.text, move.line), found.start, found.end)
                state = move.state
            elif set(found.operands) == given or answer in found.operands:  # the question, or a check
                continue
            if reached.intersection(found.operands):
                reached.add(found.total)
            if not move and reached != given:
                self._detour = self._detour or found
        self.finished = not state[1]
        self._check_carries()
        if self._detour and answer not in reached:
            raise self.wrong(self._detour.text, f"starts a calculation that does not lead to {answer}")

    def _check_carries(self) -> None:
        for column in _COLUMN.finditer(self.text):
            tens, ones = column[1][0], column[1][1]
            for carry, digit in _COLUMN_DIGIT.findall(column[2])[:2]:
                if digit != (tens if carry else ones):
                    raise self.wrong(column[0], f"does not write {ones} and carry {tens}")

    def check_unfinished(self) -> None:
        if not self._detour:
            super().check_unfinished()


class _List(NamedTuple):
    start: int
    end: int
    text: str
    numbers: Numbers


class ListSumReader(_SumReader[ListSum]):
    """Sums wait until the next list, which shows whether they were all made or were only candidates."""

    wording = rewrites((r"-> \(?(\d+(?:, ?\d+)++)(?! ?[+=])\)?", r"-> [\1]"), *_PROSE)

    def answer_shape(self) -> str:
        return UNLISTED_NUMBER

    def read_steps(self) -> None:
        self._states: list[Numbers] = [self.problem.numbers]
        self._stray: Sum | None = None  # the first sum of numbers that the list never held together
        waiting: list[Sum] = []
        lists = re.finditer(r"\[[-\d, ]*\d ?\]", self.text)
        shown = (
            _List(*found.span(), found[0], tuple(map(int, re.findall(r"-?\d+", found[0])))) for found in lists
        )
        events: Iterable[Sum | _List] = merge(self._real_sums(), shown, key=lambda event: event[0])
        for event in events:
            if isinstance(event, Sum):
                waiting.append(event)
            else:
                self._read_list(event, waiting)
                waiting = []
        self._apply(waiting)
        self.finished = len(self._states[-1]) == 1

    def check_unfinished(self) -> None:
        if self._stray:
            raise self.wrong(self._stray.text, "adds numbers that are not in the list")
        super().check_unfinished()

    def _real_sums(self) -> Iterator[Sum]:
        """Leaves out the start of a running total, "0 + 3 = 3", and a sum of the whole list at once."""
        numbers = self.problem.numbers
        for found in self.sums():
            addends = found.addends if 0 in numbers else tuple(filter(None, found.addends))
            if len(addends) != 1 and not (len(addends) > 2 and sorted(addends) == sorted(numbers)):
                yield found._replace(addends=addends)

    def _read_list(self, shown: _List, waiting: list[Sum]) -> None:
        terms = self._states[-1]
        merged = [
            sorted(pair)
            for at, pair in enumerate(pairwise(terms))
            if (*terms[:at], sum(pair), *terms[at + 2 :]) == shown.numbers
        ]
        if merged and (waiting or shown.start not in self.called):
            fresh = [found for found in waiting if not self._repeats(found)]
            made = [found for found in waiting if sorted(found.addends) in merged]
            if fresh and not made:
                raise self.wrong(
                    fresh[-1].text, f"does not turn {listed(terms)} into {listed(shown.numbers)}"
                )
            start = made[-1].start if made else shown.start
            self.take(
                WrittenStep(self.text[start : shown.end], tuple(merged[0]), shown.numbers), start, shown.end
            )
            self._states.append(shown.numbers)
            return
        applied = self._apply(waiting)
        if sorted(shown.numbers) == sorted(self._states[-1]):
            self._states[-1] = shown.numbers
            if applied:
                self.steps[-1] = self.steps[-1]._replace(after=shown.numbers)
        elif (applied and self.before(shown.start).endswith("-> ")) or not self._was_part(shown.numbers):
            raise self.wrong(shown.text, f"is not the list at that point, {listed(self._states[-1])}")

    def _apply(self, sums: list[Sum]) -> bool:
        """Takes each sum whose addends are in the list for a step, and returns whether there was one."""
        before = len(self.steps)
        for found in sums:
            terms = list(self._states[-1])
            if len(found.addends) < 2 or Counter(found.addends) - Counter(terms):
                self._stray = self._stray or (None if self._repeats(found) else found)
                continue
            places = [at for at, pair in enumerate(pairwise(terms)) if pair == found.addends]
            at = places[0] if places else min(map(terms.index, found.addends))
            rest = terms[at:]
            for addend in found.addends:
                rest.remove(addend)
            self._states.append((*terms[:at], found.total, *rest))
            self.take(WrittenStep(found.text, tuple(sorted(found.addends))), found.start, found.end)
        return len(self.steps) > before

    def _repeats(self, found: Sum) -> bool:
        return any(step.move == tuple(sorted(found.addends)) for step in self.steps)

    def _was_part(self, numbers: Numbers) -> bool:
        return any(not Counter(numbers) - Counter(state) for state in self._states)
