"""Reads a sort from the swaps that it names and the lists that it shows."""

import re

from pipeline.strategy.families.lists import Numbers, Sorting
from pipeline.strategy.problem import listed, numbers_in
from pipeline.strategy.reading.plain_text import rewrites
from pipeline.strategy.reading.reader import Reader, WrittenStep, quoted
from pipeline.strategy.reading.verdicts import Unreadable

_PAIR = r"\(?(\d+)(?: ?, ?| and (?:the )?| with (?:the )?| ?<-> ?| past | )(\d+)(?!\d| ?, ?\d)\)?"
_SWAP = r"\b(?:swap|exchang|switch)[a-z]{0,4}"
_NEGATED = re.compile(
    r"(?:\b(?:no|not|never|without|could|or|either|if)|n't)\b(?: [a-z]+){0,3} ?\Z", re.IGNORECASE
)
_FINAL = re.compile(r"\b(?:sorted|final)\b[a-z ]{0,20}[:=]?\s?\Z", re.IGNORECASE)


class SortingReader(Reader[Sorting]):
    leading_words = "adjacent inversions more pass smallest sort sorting swapping"
    plain_words = "array ascending increasing order sorted swaps"
    wording = rewrites((r"\| ?\(?(\d+) ?(?:,|and) ?(\d+)\)? ?\|(?= ?\[)", r"| swap \1,\2 |"))

    def answer_shape(self) -> str:
        more, rest = r"(?:(?:, ?| ?< ?| ?\| ?| )\d+)", max(2, self.problem.size - 1)
        bare = rf"(?<!\d)(?<!\d, )(?<!\d,)\d+(?:{more}{{{rest},}}|{more}{{{rest - 1}}},? and \d+)"
        return rf"\[[-\d, ]*\d ?\]|{bare}"

    def is_right(self, value: str) -> bool:
        return "-" not in value.replace("->", "") and numbers_in(value) == self._goal

    def read_steps(self) -> None:
        self._goal = tuple(sorted(self.problem.numbers))
        self._state = self.problem.numbers
        self._seen, self._swapped = {self._state}, frozenset[int]()
        self._unshown = False  # whether the last swap still lacks its list
        self._line_end = 0  # of the last list that was shown before its swap was named
        events = re.compile(
            rf"(?P<swap>{_SWAP}(?: (?:the|pair|of|adjacent|numbers|elements|values))*+[:,]?(?: of)? ?{_PAIR}"
            rf"|(?<!\d)(\d+) ?<-> ?(\d+))|(?P<list>{self.answer_shape()})|(?P<verb>{_SWAP})"
            r"|(?P<compared>(?<!\d)(\d+)(?: ?> ?| and | vs\.? | is \w{1,9} than )(\d+))|[\n;]",
            re.IGNORECASE,
        )
        compared = None
        for found in events.finditer(self.text):
            if found["list"]:
                self._read_list(found)
            elif (named := found if found["swap"] else found["verb"] and compared) and not _NEGATED.search(
                self.before(found.start())
            ):
                self._read_swap(numbers_in(named[0]), named.start(), found.end())
            compared = found if found["compared"] else None

    def _read_swap(self, pair: Numbers, start: int, end: int) -> None:
        text = self.text[start:end]
        shows_list = re.match(r"[^\n;.]{0,40}?\d+ ?[, ] ?\d", self.text[end : end + 60]) is not None
        if frozenset(pair) == self._swapped:  # the last swap, named again
            self._unshown |= shows_list
            return
        if start < self._line_end and not shows_list:
            raise self.wrong(text, "is not the swap that the list shows")
        self._check_unsorted(text)
        if pair[0] == pair[1] or not set(pair) <= set(self._state):
            raise self.wrong(text, f"does not name two numbers of {listed(self._state)}")
        first, second = map(self._state.index, pair)
        after = list(self._state)
        after[first], after[second] = after[second], after[first]
        self._move(tuple(after), text, start, end)
        self._swapped, self._unshown = frozenset(pair), True

    def _read_list(self, found: re.Match[str]) -> None:
        numbers, start = numbers_in(found[0]), found.start()
        if numbers == self._state and "-" not in found[0]:
            if self._unshown:  # the list is part of the step, and no final answer
                self.span = self.span[0], found.end()
            self._unshown = False
            return
        if len(numbers) == 1 and not self._unshown:
            return
        if start in self.called or (_FINAL.search(self.before(start)) and not self._unshown):
            return
        # "swap 9,2: [7,9,2] -> [7,2,9]" shows the list before the swap as well.
        in_passing = self.text.startswith((" ->", " becomes"), found.end()) and numbers in self._seen
        whole = len(numbers) >= len(self._state) or self.before(start).endswith("-> ")
        if self._unshown and whole and not in_passing:
            raise self.wrong(found[0], f"is not the list after that swap, {listed(self._state)}")
        if "-" in found[0] or not set(numbers) <= set(self._state):
            raise self.wrong(found[0], "holds a number that is not in the list")
        if len(numbers) < len(self._state) or self._unshown:
            return
        if tuple(sorted(numbers)) != self._goal:
            raise self.wrong(found[0], "is not a reordering of the list")
        if numbers not in self._seen:
            self._check_unsorted(found[0])
            moved = frozenset(old for old, new in zip(self._state, numbers, strict=True) if old != new)
            self._move(numbers, found[0], *found.span())
            rest_of_line = re.split(r"[\n;.]", self.text[found.end() : found.end() + 40])[0]
            self._swapped, self._line_end = moved, found.end() + len(rest_of_line)

    def _check_unsorted(self, text: str) -> None:
        """Raise Unreadable at a step after the last. A lone first step was the result, given in advance."""
        if self.finished and (len(self.steps) > 1 or len(self._swapped) == 2):
            raise Unreadable(f"It goes on to {quoted(text)} after the list is sorted.")
        if self.finished:
            self.steps, self._state, self._seen = [], self.problem.numbers, {self.problem.numbers}

    def _move(self, after: Numbers, text: str, start: int, end: int) -> None:
        self.take(WrittenStep(text, after), start, end)
        self._state, self.finished = after, after == self._goal
        self._seen.add(after)
