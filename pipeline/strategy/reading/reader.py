"""The reading that all families share: true equations, and a final answer that is stated and right."""

import re
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Generic, NamedTuple, TypeVar

from pipeline.strategy.problem import Problem
from pipeline.strategy.reading.equations import Chain, Side, chains
from pipeline.strategy.reading.plain_text import Rewrite, plain_text, rewritten
from pipeline.strategy.reading.statement import KNOWN, LEADING_WORDS, PLAIN_WORDS, VALUE, claims, is_plain
from pipeline.strategy.reading.verdicts import Unreadable, Wrong

Task = TypeVar("Task", bound=Problem)
Span = tuple[int, int]

LONGEST_NUMBER = 1000  # in digits
LONGEST_QUOTE = 120
CUE_LENGTH = 70  # the characters before a value that may say what it is

# A number that is neither part of an expression nor a count, as in "3 steps".
WHOLE = r"(?![\d^]|[.,]\d| ?[+*/=%]| ?- ?\d| (?:\w{1,12} )?(?:steps?|moves?|swaps?|additions?|digits?|places?"
WHOLE += r"|numbers|terms|times|tens|hundreds|thousands|ones|units|carry)\b)"
NUMBER = rf"(?<![\w.^+*/])(?<![+*/] )(?<!\d-)(?<!\d - )(?<!base )-?\d+(?:\.\d+|_\d+)?{WHOLE}(?!\w)"
UNLISTED_NUMBER = rf"(?<!\d[, ])(?<!\d, ){NUMBER}(?!(?:, ?| )\d)"
OPERATOR_WORDS = (
    (r"(?<=\d) plus (?=\d)", " + "),
    (r"(?<=\d) minus (?=\d)", " - "),
    (r"(?<=\d) ?(?:x|times) ?(?=\d)", " * "),
)
THOUSANDS = (r"(?<=\d),(?=\d{3}(?!\d))", "")

_LINK = r"(?:\b(?:is|are|was|be|equals?|to|of|would|will|should|must|therefore|thus|then|so|just|simply)\b"
_LINK += r"|in base \d{1,2}|\(base \d{1,2}\)|->|[-:=,\"'(\[\s]){0,12}"
# Each matches the words before a value, with a group for the stretch in which the value may start.
_ANSWER_CUE = rf"\b(?:answer|ans)\b(?=({_LINK}))"
_RESULT_CUE = rf"\b(?:sum|total|result|solution|path|route|sorted(?: list)?|in base \d+ is)\b(?=({_LINK}))"
_COUNT = r"\b(?:\d+|two|three|four|five|six) (?:steps?|moves?|swaps?|additions?|numbers|terms)\b"
_COUNT += r"|\b(?:steps|moves|swaps): \d+\b"
_NUMBER_WORD = r"(?:one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w+ty|hundred)"
_WORDED_SUM = re.compile(
    rf"\b{_NUMBER_WORD} (?:plus|minus)\b|\b(?:plus|minus) {_NUMBER_WORD}\b", re.IGNORECASE
)
_COMPARISON = re.compile(
    r"(?<![\w.^*/+-])(?<![-+*/] )(?<!if )(?<!whether )(\d+) ?(?:(<|is (?:less|smaller) than)|>|is (?:greater"
    r"|larger|bigger) than) ?(?=(\d++)(?!\w|\.\d| ?[-+*/^] ?\d|\)?\?|\W{1,3}(?:is )?(?:false|no)\b))",
    re.IGNORECASE,
)


class WrittenStep(NamedTuple):
    """A correct step as it was written."""

    text: str
    move: Hashable  # what it does, however it is worded
    after: Hashable = None  # the state that it shows, if it shows one

    def agrees_with(self, other: "WrittenStep") -> bool:
        return self.move == other.move and (None in (self.after, other.after) or self.after == other.after)


class Reader(ABC, Generic[Task]):
    """Reads one solution. `read` raises a `Rejection`, and `steps` then holds those that came before it."""

    wording: ClassVar[Sequence[Rewrite]] = ()  # turns this family's prose into symbols
    last_step_answers: ClassVar[bool] = True  # whether finished steps may stand for a stated answer
    leading_words = ""  # this family's own, which are harmless before its answer
    plain_words = ""  # those that are harmless after it too

    def __init__(self, problem: Task, text: str) -> None:
        self.problem = problem
        self.text = rewritten(plain_text(text), self.wording)
        self.steps: list[WrittenStep] = []
        self.finished = False  # whether the steps reach the answer
        self.span = 0, 0  # from the first step to the end of the last
        self.fault = ""  # the text of a wrong step
        self.equation_ends: set[int] = set()  # of those that `true_chains` has checked
        self._cued: dict[str, set[int]] = {}

    def read(self) -> None:
        if re.search(rf"(?<!\d)\d{{{LONGEST_NUMBER}}}", self.text):
            raise Unreadable("It holds a number that is too large to check.")
        for compared in _COMPARISON.finditer(self.text):
            left, right = int(compared[1]), int(compared[3])
            if not (left < right if compared[2] else left > right):
                raise self.wrong(compared[0] + compared[3], "is false")
        self.read_steps()
        self.read_answer()
        if self.steps and not self.finished:
            self.check_unfinished()
        self.check_statement()
        if worded := _WORDED_SUM.search(self.text):
            raise Unreadable(f"It holds arithmetic in words, {quoted(worded[0])}, which is not checked.")

    @abstractmethod
    def read_steps(self) -> None:
        """Pass each step to `take`, and set `finished` if they solve the problem."""

    def check_unfinished(self) -> None:
        """Reject a right answer that the steps do not reach, unless the text reaches it in another way."""
        raise Unreadable(f"No step was found after {quoted(self.steps[-1].text)}, short of the answer.")

    def take(self, step: WrittenStep, start: int, end: int) -> None:
        self.span = self.span[0] if self.steps else start, end
        self.steps.append(step)

    def wrong(self, text: str, why: str) -> Wrong:
        self.fault = text
        return Wrong(f"{quoted(text)} {why}.")

    def true_chains(self) -> Iterator[Chain]:
        """Yield the equations in order, and raise Wrong at the first that is false."""
        for chain in chains(self.text):
            for left, right in pairwise(chain.sides):
                if left.is_lone and right.is_lone:  # such as "pass 1 = 8", which states no arithmetic
                    continue
                if not self.holds(left, right):
                    raise self.wrong(chain.text, "is false")
                self.equation_ends.add(chain.end)
            yield chain

    def holds(self, left: Side, right: Side) -> bool:
        """Whether two sides are equal. A decimal may be rounded, and "1+2 = 3+4 = 7" is a running total."""
        if left.variables or right.variables:
            return True
        if right.text.startswith(f"{left.number}+") and not left.is_lone:
            return True
        return abs(left.number - right.number) <= rounding(right)

    @cached_property
    def expected(self) -> str:
        """The right answer."""
        return next(iter(self.problem.traces.values())).rpartition("answer: ")[2]

    def answer_shape(self) -> str:
        """Return a pattern for any value that could be an answer."""
        return NUMBER

    def is_right(self, value: str) -> bool:
        return re.fullmatch(rf"0*{self.expected}(?:\.0+|_10)?", value) is not None

    def is_called_answer(self, start: int) -> bool:
        return start in self._after(_ANSWER_CUE)

    def _after(self, cue: str) -> set[int]:
        """The places at which a value would follow this cue."""
        if cue not in self._cued:
            spans = (found.span(1) for found in re.finditer(cue, self.text, re.IGNORECASE))
            self._cued[cue] = {place for start, end in spans for place in range(start, end + 1)}
        return self._cued[cue]

    def before(self, start: int) -> str:
        return self.text[max(0, start - CUE_LENGTH) : start]

    def read_answer(self) -> None:
        """Raise Wrong if a value given as the answer is not right, or Unreadable if none is given."""
        (first, last), given, stated = self.span, re.findall(r"\d+", self.problem.data), False
        final = None  # the last value after the steps, other than the problem's own numbers
        for value in re.finditer(self.answer_shape(), self.text, re.IGNORECASE):
            start, end = value.span()
            outside = end <= first or start >= last
            if self.is_right(value[0]):
                stated = stated or outside or self.is_called_answer(start)
            elif value[0] not in given or not self.text.startswith((" in ", " to ", " (", " and "), end):
                named = (
                    outside and 2 * len(value[0]) > len(self.expected) and start in self._after(_RESULT_CUE)
                )
                if self.is_called_answer(start) or (
                    named and self.steps and not stated and end not in self.equation_ends
                ):
                    raise self._wrong_answer(value[0])
                final = value[0] if start >= last and end not in self.equation_ends else final
        if not stated and final:
            raise self._wrong_answer(final)
        if not (
            stated or (self.finished and self.last_step_answers and "answer" not in self.text[last:].lower())
        ):
            raise Unreadable("No final answer was found.")

    def _wrong_answer(self, value: str) -> Wrong:
        return Wrong(f"The answer is {self.expected}, not {quoted(value)}.")

    def answers(self) -> list[Span]:
        """Return where the right answer is written."""
        values = re.finditer(self.answer_shape(), self.text, re.IGNORECASE)
        return [value.span() for value in values if self.is_right(value[0])]

    def known(self) -> str:
        """Return a pattern for what may stand beside the answer, such as the problem itself."""
        return r"\b" + r"(?:\W{1,3}|,? and )".join(re.findall(r"\d+", self.problem.data)) + r"\b"

    def check_statement(self) -> None:
        """Raise Unreadable unless all is understood from the sentence that states the answer to the end."""
        masked, (first, last) = self._masked(), self.span
        leading, anywhere = (
            LEADING_WORDS | {*self.leading_words.split()},
            PLAIN_WORDS | {*self.plain_words.split()},
        )
        mention = re.compile(rf"{VALUE}|(?<!\d){re.escape(self.expected)}(?!\d)")
        opening = [span for span in claims(masked, 0, first) if mention.search(masked, *span)]
        closing = claims(masked, last, len(masked))
        stating = [at for at, span in enumerate(closing) if mention.search(masked, *span)] or [0]
        closing = closing[stating[0 if self.steps else -1] :]  # unread working may mention the answer too
        sentences, cues = claims(masked, 0, len(masked)), sorted(self._after(_ANSWER_CUE))
        called = [(cues[at], end) for start, end in sentences if (at := bisect_left(cues, start)) < len(cues)]
        called = [span for span in called if mention.search(masked, *span)]
        for start, end in [*opening, *closing, *called]:
            factorial = re.search(r"\d!", self.text[max(0, start - 1) : end])
            if factorial or not is_plain(masked[start:end], leading, anywhere):
                raise Unreadable(
                    f"It says {quoted(self.text[start:end].strip())}, which may change the answer."
                )

    def _masked(self) -> str:
        """Return the text with marks written over each right answer, and over what else was checked."""
        answers, marks = self.answers(), list(self.text)
        ends, chains = {end for _, end in answers}, [(chain.start, chain.end) for chain in self.true_chains()]
        latest = max(ends, default=0)
        known = [found.span() for found in re.finditer(f"{self.known()}|{_COUNT}", self.text, re.IGNORECASE)]
        known += [(start, end) for start, end in chains if end < latest]
        for spans, mark in ((known, KNOWN), (answers + [span for span in chains if span[1] in ends], VALUE)):
            for start, end in spans:
                marks[start:end] = mark * (end - start)
        return "".join(marks)


def rounding(side: Side) -> Fraction:
    """Return how far a side that is one decimal, such as 19.67, may lie from the exact value."""
    decimals = re.fullmatch(r"-?\d+\.(\d+)", side.text)
    return Fraction(1, 10 ** len(decimals[1])) * Fraction(99, 100) if decimals else Fraction(0)


def quoted(text: str) -> str:
    """Return a model's text, shortened, and escaped so that it cannot steer a terminal."""
    return ascii(text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}...")
