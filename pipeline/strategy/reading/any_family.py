"""Reads a user's family, knowing only how its moves and answers are written."""

import re

from pipeline.strategy.problem import SEPARATOR, Problem, squeezed
from pipeline.strategy.reading.plain_text import plain_text
from pipeline.strategy.reading.reader import Reader, WrittenStep
from pipeline.strategy.reading.verdicts import Unreadable


class MoveReader(Reader[Problem]):
    """Takes any text that differs from a move only in its numbers for a step, which must be legal."""

    last_step_answers = False

    def read_steps(self) -> None:
        self.leading_words = f"{self.problem.goal} {self.problem.family}".lower()
        state, at = self.problem.start, 0
        shapes = {
            _shape(line) for trace in self.problem.traces.values() for line in trace.split(SEPARATOR)[:-1]
        }
        while moves := self.problem.moves(state):
            shapes |= {_shape(move.line) for move in moves}
            longest_first = sorted(shapes, key=lambda shape: (-len(shape), shape))
            if not (found := re.compile("|".join(longest_first), re.IGNORECASE).search(self.text, at)):
                break
            move = next((move for move in moves if _bare(plain_text(move.line)) == _bare(found[0])), None)
            if move is None:
                raise self.wrong(found[0], "is not a legal move here")
            self.take(WrittenStep(found[0], move.line), *found.span())
            state, at = move.state, found.end()
        else:
            self.finished, self.expected = True, self.problem.answer(state)
        if not self.steps and not self.finished:
            raise Unreadable("No step was found in the form that the family writes.")

    def answer_shape(self) -> str:
        return _shape(self.expected)

    def is_right(self, value: str) -> bool:
        return _bare(value) == _bare(plain_text(self.expected))


def _shape(line: str) -> str:
    tokens = re.findall(r"(?:(?<![\w)])-)?(\d+)|([^\W\d]+|\S)", plain_text(line))
    pattern = r"\s?".join(r"-?\d+" if number else re.escape(other) for number, other in tokens)
    return rf"(?<![\w.+*/^])(?<![+*/^] ){pattern}(?!\w|\.\d)"


def _bare(text: str) -> str:
    return squeezed(text).lower()
