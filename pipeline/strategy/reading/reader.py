"""The reading that all families share: true equations, and a final answer that is stated and right."""

import re
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import ClassVar, Generic, NamedTuple, TypeVar

from pipeline.strategy.problem import Problem
from pipeline.strategy.reading import statement
from pipeline.strategy.reading.equations import Chain, Side, chains
from pipeline.strategy.reading.plain_text import DIGIT_WORDS, Rewrite, plain_text, rewritten
from pipeline.strategy.reading.statement import KNOWN, LINK, RIGHT, TRUE, Span
from pipeline.strategy.reading.verdicts import Unreadable, Wrong

Task = TypeVar("Task", bound=Problem)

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

# Its group is the stretch in which a value that is called the answer may start.
_ANSWER_CUE = re.compile(
    r"\b(?:answer|ans)\b(?=((?:\b(?:is|be|equals?|to|of|would|will|should|must|therefore|thus|then|just|simply)\b"
    r"|->|[-:=,\"'(\[\s]){0,12}))",
    re.IGNORECASE,
)
_LINKED = re.compile(rf"{LINK}\Z", re.IGNORECASE)
_CHECK = re.compile(r"check|verif|confirm|indeed", re.IGNORECASE)
_COUNT = r"\b\d+ (?:steps?|moves?|swaps?|additions?|numbers|terms)\b|\b(?:steps|moves|swaps): \d+\b"
_WORDED_NUMBER = re.compile(
    rf"\b(?:eleven|twelve|[a-z]{{3,5}}teen|(?:twen|thir|for|fif|six|seven|eigh|nine)ty"
    rf"|(?:plus|minus) (?:{'|'.join(DIGIT_WORDS)}))\b",
    re.IGNORECASE,
)
_COMPARISON = re.compile(
    r"(?<![\w.^*/+-])(?<![-+*/] )(?<!if )(?<!whether )(\d+) ?(?:(<|is (?:less|smaller|lower) than)|>|exceeds"
    r"|is (?:more|\w+er) than)(=| or equal to)? ?"
    r"(?=(\d++)(?!\w|\.\d| ?[-+*/^] ?\d|\)?\?|\W{1,3}(?:is )?(?:false|no)\b))",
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

    def read(self) -> None:
        if re.search(rf"(?<!\d)\d{{{LONGEST_NUMBER}}}", self.text):
            raise Unreadable("It holds a number that is too large to check.")
        for compared in _COMPARISON.finditer(self.text):
            low, high = map(int, compared.group(1, 4) if compared[2] else compared.group(4, 1))
            if low > high or (low == high and not compared[3]):
                raise self.wrong(compared[0] + compared[4], "is false")
        self.read_steps()
        self.read_answer()
        if self.steps and not self.finished:
            self.check_unfinished()
        self.check_statement()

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
                if left.is_lone and right.is_lone and len(chain.sides) == 2:  # "pass 1 = 8" is no arithmetic
                    continue
                # "1+2 = 3+4 = 7" is a running total.
                runs_on = right is not chain.sides[-1] and right.text.startswith(f"{left.number}+")
                if not (self.holds(left, right) or (runs_on and not left.is_lone and not left.variables)):
                    raise self.wrong(chain.text, "is false")
                self.equation_ends.add(chain.end)
            yield chain

    def holds(self, left: Side, right: Side) -> bool:
        """Whether two sides are equal. A decimal may be rounded."""
        return bool(left.variables or right.variables) or abs(left.number - right.number) <= rounding(right)

    @cached_property
    def expected(self) -> str:
        """The right answer."""
        return next(iter(self.problem.traces.values())).rpartition("answer: ")[2]

    def answer_shape(self) -> str:
        """Return a pattern for any value that could be an answer."""
        return NUMBER

    def is_right(self, value: str) -> bool:
        return re.fullmatch(rf"0*{self.expected}(?:\.0+|_10)?", value) is not None

    @cached_property
    def called(self) -> set[int]:
        """The places at which a value would be called the answer."""
        spans = (cue.span(1) for cue in _ANSWER_CUE.finditer(self.text))
        return {place for start, end in spans for place in range(start, end + 1)}

    def before(self, start: int) -> str:
        return self.text[max(0, start - CUE_LENGTH) : start]

    def read_answer(self) -> None:
        """Raise Wrong if a value given as the answer is not right, or Unreadable if none is given."""
        first, last = self.span
        stated = any(end <= first or start >= last or start in self.called for start, end in self.answers())
        for value in reversed([*re.finditer(self.answer_shape(), self.text, re.IGNORECASE)]):
            start, end = value.span()
            is_final = not stated and start >= last and end not in self.equation_ends
            is_given = start in self.called or (is_final and _LINKED.search(self.before(start)))
            # In "Answer: 59 in base 3 is 2012", the first value only leads to the answer.
            if is_given and not re.match(
                f".{{0,{CUE_LENGTH}}}{RIGHT}", self._masked[start : end + CUE_LENGTH]
            ):
                raise Wrong(f"The answer is {self.expected}, not {quoted(value[0])}.")
        implied = self.finished and self.last_step_answers and "answer" not in self.text[last:].lower()
        if not (stated or implied):
            raise Unreadable("No final answer was found.")

    def answers(self) -> list[Span]:
        """Return where the right answer is written."""
        values = re.finditer(self.answer_shape(), self.text, re.IGNORECASE)
        return [value.span() for value in values if self.is_right(value[0])]

    def known(self) -> str:
        """Return a pattern for what may stand beside the answer, such as the problem itself."""
        return r"\b" + r"(?:\W{1,3}|,? and )".join(re.findall(r"\d+", self.problem.data)) + r"\b"

    def check_statement(self) -> None:
        """Raise Unreadable unless the answer is stated plainly, and no working had to be passed over."""
        leading = statement.LEADING_WORDS | {*self.leading_words.split()}
        anywhere = statement.PLAIN_WORDS | {*self.plain_words.split()}
        for start, end in statement.doubtful(self._masked, self.expected, self.span, leading, anywhere):
            raise Unreadable(f"It says {quoted(self.text[start:end].strip())}, which may change the answer.")
        unread = not (self.steps or self.equation_ends) and re.search(r"\d[\d, ]*\d", self._masked)
        if unread := unread or _WORDED_NUMBER.search(self.text):
            raise Unreadable(f"It holds working, such as {quoted(unread[0])}, that cannot be checked.")

    @cached_property
    def _masked(self) -> str:
        """The text with marks over what was checked. After the answer, only a check may hold equations."""
        answers, marks = self.answers(), list(self.text)
        ends, check = {end for _, end in answers}, _CHECK.search(self.text, self.span[1])
        unchecked = range(max(ends, default=0) + 1, check.end() if check else len(marks) + 1)
        true = [(chain.start, chain.end) for chain in self.true_chains() if chain.end in self.equation_ends]
        equations = [span for span in true if span[1] not in unchecked]
        known = [found.span() for found in re.finditer(f"{self.known()}|{_COUNT}", self.text, re.IGNORECASE)]
        answers += [span for span in equations if span[1] in ends]
        for spans, mark in ((known, KNOWN), (equations, TRUE), (answers, RIGHT)):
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
