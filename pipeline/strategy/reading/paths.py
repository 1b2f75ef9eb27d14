"""Reads a path from the cells that it visits and the directions that it names."""

import re

from pipeline.strategy.families.grid_path import GridCell, GridPath
from pipeline.strategy.reading.plain_text import DIGIT_WORDS, rewrites
from pipeline.strategy.reading.reader import Reader, WrittenStep, quoted
from pipeline.strategy.reading.verdicts import Unreadable

LONGEST_CLAUSE = 120

_CELL = re.compile(r"[(\[] ?(-?\d+) ?, ?(-?\d+) ?[)\]]")
_COUNT = re.compile(r"\b(\d+)\b|\b(?:all the way|until|along)\b|[RD] ?[x*] ?(\d+)", re.IGNORECASE)
_DIRECTION = re.compile(r"(?<![A-Za-z'])[RDLU](?![A-Za-z])")
_CLAUSE_END = re.compile(r"[\n;.!?#]|, (?:so|but|then)\b|\b(?:so|but|instead|because|since)\b", re.IGNORECASE)
_UNTAKEN = re.compile(  # a cell that is only considered, or that a move starts from
    r"(?:(?:n't|\b(?:cannot|not|would|could|if|or|either|avoid\w*)\b)(?:(?!\b(?:and|we|I)\b)[^,:]){0,60}"
    r"|\bfrom )\Z",
    re.IGNORECASE,
)
_REFUSED = re.compile(
    r"[ ,:(]{0,3}(?:which |that |as it |it )?(?:is |are )?"
    r"(?:blocked|a dead end|leads|would|off the|out of|or\b)",
    re.IGNORECASE,
)
_LEADS_TO = re.compile(r"(?:->|\bto|\b(?:into|onto|on|at|through|reach\w*|gives)|[RDLU]\)?[ :|]*)[ |]*\Z")


class GridReader(Reader[GridPath]):
    leading_words = "directions following move string taken"
    plain_words = "at cell cells corner destination ends from goes start takes target to us"
    wording = rewrites(
        (r"\b(?:top|bottom|upper|lower)[- ](?:left|right)\b", "corner"),
        (rf"\b(?:{'|'.join(DIGIT_WORDS[2:])})\b", lambda word: str(DIGIT_WORDS.index(word[0].lower()))),
        (r"\b[rd]{3,200}\b", lambda found: found[0].upper()),
        (r"\(x ?= ?(\d+), ?y ?= ?(\d+)\)", r"(\1,\2)"),
        (r"\b(?:rightwards?|right|east)\b(?!-)(?: ?\(R\))?", "R"),
        (r"\b(?:downwards?|down|south)\b(?: ?\(D\))?|\u2193", "D"),
        (r"\b(?:left|west)(?:wards?)?\b(?=\W{0,3}(?:$|[,(]|to \())|\u2190", "L"),
        (r"\b(?:up|north)(?:wards?)?\b(?=\W{0,3}(?:$|[,(]|to \())|\u2191", "U"),
        (r"(?-i:\b([RD]) ?\(\1\))", r"\1"),
        (
            r"(?<![\w'])(?-i:([RDLU]))(?:[: |]{1,3}|,? from )(\(\d{1,9}, ?\d{1,9}\)) (?:->|to) (?=\()",
            r"; \2 \1 -> ",
        ),
    )

    def answer_shape(self) -> str:
        between = r"(?:,? then |,? and (?:then )?|[,;] ?| -> |-| )?"
        return rf"(?<!\w)(?-i:[RDLU](?:{between}[RDLU]){{1,200}}+)(?!\w| (?:-> |to )?\(\d+,)"

    def is_right(self, value: str) -> bool:
        letters = "".join(re.findall("[RDLU]", value))
        return letters.startswith(self._path) and self._is_path(letters)

    def known(self) -> str:
        visited = [_end_of(self._path[:count]) for count in range(len(self._path) + 1)]
        cells = (rf"[(\[] ?{x} ?, ?{y} ?[)\]]" for x, y in [*visited, self._goal, *self.problem.blocked])
        return "|".join([*cells, r"(?:avoid\w*|never touches|around)(?: (?:the|any|all|both))*(?: blocked)?"])

    def _is_path(self, letters: str) -> bool:
        is_whole = _end_of(letters) == self._goal and len(letters) == self.problem.size
        return is_whole and all(
            _end_of(letters[:count]) in self.problem.paths for count in range(len(letters))
        )

    def read_steps(self) -> None:
        self._path, self._goal = "", (self.problem.width, self.problem.height)
        cells = list(_CELL.finditer(self.text))
        for at, found in enumerate(cells):
            start = cells[at - 1].end() if at else 0
            end = cells[at + 1].start() if at + 1 < len(cells) else len(self.text)
            clause = _CLAUSE_END.split(self.text[start : found.start()])[-1][-LONGEST_CLAUSE:]
            self._read_cell(found, clause, self.text[found.end() : end])
        if not self.steps:
            for found in re.finditer(r"^(?:; )?(?:(?i:move|go|step) )?([RD])\.?$", self.text, re.MULTILINE):
                self._advance(found[1], found[0], *found.span())
        self.expected = self._path if self.finished else f"a path such as {self.expected}"

    def _read_cell(self, found: re.Match[str], clause: str, following: str) -> None:
        cell, here = (int(found[1]), int(found[2])), _end_of(self._path)
        text, start = (clause + found[0]).strip(" ,|"), found.start() - len(clause)
        if _UNTAKEN.search(clause) or _REFUSED.match(following):
            leaves = clause.lower().endswith("from ") and re.match(
                r",? (?:(?:\w+ ){0,3}[RD] )?to ", following
            )
            if leaves and self.steps and not self.finished and cell != here:
                raise self.wrong(text, f"is not where the path is, {_shown(here)}")
            return
        if self.finished:  # a summary may name the cells again
            if not self._visited(cell) and (cell not in self.problem.blocked or _LEADS_TO.search(clause)):
                raise Unreadable(f"It goes on to {quoted(found[0])}, which is not on its path.")
            return
        named = _DIRECTION.findall(clause)[-1:] if _LEADS_TO.search(clause) else []
        # In "(0,0) -> (1,0) (R)" the direction comes last.
        trailing = re.match(r" ?[(|:] ?(?:move |go )?([RDLU]) ?(?:[)|]|$)", following, re.MULTILINE)
        if trailing and not re.search(r"[RDLU] ?(?:->|to)", clause):
            named = [trailing[1]] if "->" in clause or " to " in clause else []
        across, down = cell[0] - here[0], cell[1] - here[1]
        straight = (
            "R" * across + "D" * down if 0 < max(across, down) == across + down <= self.problem.size else ""
        )
        if named:
            # "3 R and 2 D to (3,2)" is a plan, and no step.
            is_plan = not self.steps and not straight and cell == self._goal
            if not (is_plan and (_COUNT.search(clause) or len(_DIRECTION.findall(clause)) > 1)):
                self._read_move(named[0], straight, clause, text, start, found.end())
        elif (
            len(straight) == 1
            and (cell not in self.problem.blocked or "->" in clause)
            and self._continues(clause)
        ):
            self._advance(straight, text, start, found.end())
        elif cell != here and clause.strip() == "->" and (self._path or cell != self._goal):
            raise self.wrong(text, f"is not one step from {_shown(here)}")
        elif self.steps and following.startswith((" ->", " R ->", " D ->")) and not self._visited(cell):
            raise self.wrong(text, f"is not where the path is, {_shown(here)}")

    def _visited(self, cell: GridCell) -> bool:
        return cell == _end_of(self._path[: max(0, sum(cell))])

    def _continues(self, clause: str) -> bool:
        """Whether a cell next to the last one is named as a step, and not in passing."""
        return (
            re.fullmatch(r"[ ,|]*(?:and |then |and then )?|.*(?:->|\bto|:) ", clause, re.DOTALL) is not None
        )

    def _read_move(self, direction: str, straight: str, clause: str, text: str, start: int, end: int) -> None:
        count = _COUNT.search(clause)
        times = int(count[1] or count[2] or len(straight)) if count else 1
        repeated = "".join(_DIRECTION.findall(clause))
        if straight and straight in (direction * min(times, len(straight) + 1), repeated, direction):
            for letter in straight:
                self._advance(letter, text, start, end)
        else:
            raise self.wrong(text, f"is not where {direction} leads from {_shown(_end_of(self._path))}")

    def _advance(self, letter: str, text: str, start: int, end: int) -> None:
        if self._path + letter not in (move.state for move in self.problem.moves(self._path)):
            raise self.wrong(text, "enters a cell that is blocked, off the grid or a dead end")
        self.take(WrittenStep(text, letter), start, end)
        self._path += letter
        self.finished = len(self._path) == self.problem.size


def _end_of(path: str) -> GridCell:
    return path.count("R"), path.count("D")


def _shown(cell: GridCell) -> str:
    return f"({cell[0]},{cell[1]})"
