"""Gives a verdict on a solution, and says where it departs from the nearest strategy."""

from contextlib import suppress
from difflib import SequenceMatcher
from functools import lru_cache
from itertools import takewhile
from typing import Any

from pipeline.core import InputError
from pipeline.strategy.families import Family, find_family, parse_problem
from pipeline.strategy.families.digits import Addition, BaseConversion
from pipeline.strategy.families.grid_path import GridPath
from pipeline.strategy.families.linear_system import LinearSystem
from pipeline.strategy.families.lists import ListSum, Sorting
from pipeline.strategy.problem import SEPARATOR, Problem, squeezed
from pipeline.strategy.reading.any_family import MoveReader
from pipeline.strategy.reading.divisions import BaseReader
from pipeline.strategy.reading.paths import GridReader
from pipeline.strategy.reading.plain_text import plain_text
from pipeline.strategy.reading.reader import Reader, WrittenStep, quoted
from pipeline.strategy.reading.statement import before_run_on
from pipeline.strategy.reading.substitutions import SystemReader
from pipeline.strategy.reading.sums import AdditionReader, ListSumReader
from pipeline.strategy.reading.swaps import SortingReader
from pipeline.strategy.reading.verdicts import CheckedSolution, Rejection

Steps = list[WrittenStep]

ACCEPTED = ("strategy", "unnamed")
UNNAMED = "Its answer is right and no equation in it is false, but it follows no strategy."

_READERS: dict[Family, type[Reader[Any]]] = {
    Addition: AdditionReader,
    BaseConversion: BaseReader,
    GridPath: GridReader,
    LinearSystem: SystemReader,
    ListSum: ListSumReader,
    Sorting: SortingReader,
}


def check_solution(
    family: str | Family, instance: str, text: str | None, *, strict: bool = False
) -> CheckedSolution:
    """Read a solution as a language model writes it, and say whether it is correct and which strategy it is.

    Prose, thoughts, Markdown, LaTeX, step labels and Unicode operators are read past. A wrong step
    or answer is never forgiven. The time is linear in the length of `text`, which is never run as code.

        >>> check_solution("addition", "367+524", "367+500=867, 867+20=887, 887+4=891").strategies
        ('forward',)

    Args:
        family: a built-in family's name, or a subclass of `Problem` or its import path.
        instance: the problem, as the `instance` of a line of prompts.jsonl.
        text: the model's output. None stands for no output.
        strict: accept only the grammar of the traces, ignoring whitespace.

    Raises:
        ValueError: for an unknown family or a malformed instance. The message shows a valid one.
    """
    for name, value in (("instance", instance), ("text", "" if text is None else text)):
        if not isinstance(value, str):
            raise InputError(f"{name} should be text, and is of type {type(value).__name__}.")
    kind = family if isinstance(family, type) else find_family(str(family))
    return checked(parse_problem(kind, instance), text or "", strict=strict)


def checked(problem: Problem, text: str, *, strict: bool = False) -> CheckedSolution:
    """Return the verdict on a solution of a problem that is already parsed."""
    if exact := problem.check(text):
        return _following([name for name in problem.strategies if name in exact])
    if _is_legal_trace(problem, text):
        traces = {name: _exact_steps(trace) for name, trace in problem.traces.items()}
        return _unnamed(problem, _exact_steps(text), traces)
    read = _read(problem, text)
    if read.verdict not in ACCEPTED and (head := before_run_on(plain_text(text))):
        if (first := _read(problem, head)).verdict == "wrong":
            return first
        if first.verdict in ACCEPTED and read.verdict == "wrong":  # the fault may belong to another problem
            return CheckedSolution("unreadable", (), "It gives the right answer, and then runs on.")
    if strict and read.verdict in ACCEPTED:
        example = quoted(problem.traces[read.nearest or (read.strategies or problem.strategies)[0]])
        return CheckedSolution("unreadable", (), f"It is right, but not in the strict form of {example}.")
    return read


def _read(problem: Problem, text: str) -> CheckedSolution:
    reader = _reader(problem, text)
    try:
        reader.read()
    except Rejection as rejection:
        nearest, departure = _departure(problem, reader.steps, reader.fault, _strategy_steps(problem))
        return CheckedSolution(rejection.verdict, (), f"{rejection}{departure}", nearest)
    strategies = _strategy_steps(problem)
    if followed := [
        name
        for name, own in strategies.items()
        if len(own) == len(reader.steps) == _shared(reader.steps, own)
    ]:
        return _following(followed)
    return _unnamed(problem, reader.steps, strategies)


def _reader(problem: Problem, text: str) -> Reader[Any]:
    return _READERS.get(type(problem), MoveReader)(problem, text)


def _following(strategies: list[str]) -> CheckedSolution:
    reason = f"Its answer is right, and its steps follow {' and '.join(strategies)}."
    return CheckedSolution("strategy", tuple(strategies), reason)


def _unnamed(problem: Problem, steps: Steps, strategies: dict[str, Steps]) -> CheckedSolution:
    nearest, departure = _departure(problem, steps, "", strategies)
    reason = UNNAMED + (departure if steps else " No step of one was found outside its thoughts.")
    return CheckedSolution("unnamed", (), reason, nearest)


def _is_legal_trace(problem: Problem, text: str) -> bool:
    """Return whether the text is, in the strict grammar, some path of legal moves and its answer."""
    with suppress(ValueError):
        moves = [legal[chosen] for legal, chosen in problem.replay(text)]
        if moves and not problem.moves(moves[-1].state):
            return squeezed(text) == squeezed(problem.written([move.line for move in moves], moves[-1].state))
    return False


def _exact_steps(trace: str) -> Steps:
    return [WrittenStep(line.strip(), squeezed(line)) for line in trace.split(";")[:-1]]


@lru_cache(maxsize=4096)
def _strategy_steps(problem: Problem) -> dict[str, Steps]:
    """Return each strategy's trace as the reader sees it, which is what a text is compared with."""
    readers = {name: _reader(problem, trace) for name, trace in problem.traces.items()}
    for reader in readers.values():
        with suppress(Rejection):  # a user's moves may not survive as plain text; no text then matches them
            reader.read_steps()
    return {name: reader.steps for name, reader in readers.items() if reader.finished}


def _shared(steps: Steps, others: Steps) -> int:
    """Return the number of steps before the first on which two solutions differ."""
    return sum(takewhile(bool, map(WrittenStep.agrees_with, steps, others)))


def _departure(
    problem: Problem, steps: Steps, fault: str, strategies: dict[str, Steps]
) -> tuple[str | None, str]:
    """Return the strategy that the steps follow for longest, and a sentence on the first that differs.

    `fault` is the text of a wrong step that came next. Among equals, the strategy whose next step is spelt
    most like the text's is the nearest.
    """
    if not strategies or not (steps or fault):
        return None, ""
    written = [*(step.text for step in steps), *filter(None, [fault])]
    lines = {name: trace.split(SEPARATOR)[:-1] for name, trace in problem.traces.items()}

    def nearness(name: str) -> tuple[int, float]:
        at = _shared(steps, strategies[name])
        ours, theirs = (squeezed("".join(texts[at : at + 1]))[:200] for texts in (written, lines[name]))
        return at, SequenceMatcher(None, ours, theirs).ratio()

    nearest = max(strategies, key=nearness)
    if (at := nearness(nearest)[0]) == len(lines[nearest]):
        return nearest, f" Its steps follow {nearest}."
    step, found = quoted(lines[nearest][at]), quoted(written[at]) if at < len(written) else "none"
    departure = f"whose step {at + 1} is {step}; the text has {found}"
    return nearest, f" The nearest strategy is {nearest}, {departure}."
