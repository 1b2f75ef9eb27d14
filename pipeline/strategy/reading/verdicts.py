"""What the checker says of a solution."""

from dataclasses import dataclass
from typing import ClassVar, Literal

Verdict = Literal["strategy", "unnamed", "wrong", "unreadable"]


@dataclass(frozen=True)
class CheckedSolution:
    """The outcome of `check_solution`.

    Attributes:
        verdict: `strategy` if its steps are those of a named strategy and its answer is right. `unnamed` if
            its answer is right and no equation in it is false, but it follows no strategy. `wrong` if a
            step or the answer is wrong. `unreadable` if it is cut short, or is not wholly understood.
        strategies: Every strategy that it follows, in the family's order. Empty for the other verdicts.
        reason: One or two sentences. If steps were read that follow no strategy, they name the nearest
            strategy and the first step that departs from it.
        nearest: That nearest strategy, or None.
    """

    verdict: Verdict
    strategies: tuple[str, ...]
    reason: str
    nearest: str | None = None


class Rejection(Exception):
    """Ends the reading of a solution. Its message is the reason."""

    verdict: ClassVar[Verdict]


class Wrong(Rejection):
    verdict = "wrong"


class Unreadable(Rejection):
    verdict = "unreadable"
