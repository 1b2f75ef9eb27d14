"""The files that go to and come back from a user's own model: prompts out, and raw outputs in."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from pipeline.core import InputError
from pipeline.core.seeds import stream
from pipeline.strategy.families import FAMILIES, parse_problem
from pipeline.strategy.models import labelled
from pipeline.strategy.problem import Problem
from pipeline.strategy.prompts import Prompt, Tasks
from pipeline.strategy.schema import json_lines, present, validated

Line = dict[str, Any]

CARRIED = ("template", "split", "latent", "posterior", "router")  # from an output to its record


def training_lines(tasks: Tasks, count: int) -> Iterator[Line]:
    """One solved prompt a line, with no label."""
    for prompt, trace in tasks.demonstrations(count):
        yield prompt.identity | {"question": prompt.text, "trace": trace}


def prompt_lines(tasks: Tasks, observations: Iterable[tuple[Prompt, list[str]]]) -> Iterator[Line]:
    """One evaluation prompt a line, after a worked example of each of its family's strategies."""
    candidates = {family: _worked_examples(tasks, family) for family in FAMILIES}
    rng = stream(tasks.seed, "examples")
    for prompt, traces in observations:
        examples = []
        for strategy, pair in candidates[prompt.problem.family].items():
            shown = next(problem for problem in pair if problem != prompt.problem)
            examples.append(
                {"strategy": strategy, "question": prompt.worded(shown), "trace": shown.traces[strategy]}
            )
        # Shuffled, because a language model tends to copy the example that it read last.
        worked = [
            f"{examples[at]['question']}\n{examples[at]['trace']}\n\n"
            for at in rng.permutation(len(examples))
        ]
        text = "".join([*worked, prompt.text, "\n"])
        yield prompt.identity | {
            "prompt": text,
            "question": prompt.text,
            "examples": examples,
            "observed": traces,
        }


def _worked_examples(tasks: Tasks, family: str) -> dict[str, list[Problem]]:
    """Training problems on which a strategy's trace is its own: two, in case one is the question itself."""
    problems = (prompt.problem for prompt in tasks.draw(family, "train", "examples"))
    found: dict[str, list[Problem]] = {strategy: [] for strategy in FAMILIES[family].strategies}
    for strategy, pair in found.items():
        while len(pair) < 2:
            problem = next(problems)
            if problem.check(problem.traces[strategy]) == {strategy} and problem not in pair:
                pair.append(problem)
    return found


class _Output(BaseModel):
    model_config = ConfigDict(defer_build=True)

    family: str
    instance: str
    kind: Literal["observed", "forced"] | None = None


def checked_outputs(path: Path) -> Iterator[tuple[int, Line]]:
    """The line number and the record of each raw output."""
    for number, entry in json_lines(path):
        try:
            yield number, _record(entry)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None


def _record(entry: Any) -> Line:
    output = validated(_Output, entry)
    if "output" not in entry:
        raise InputError("the key 'output' is missing. It holds the text to check.")
    text = "" if entry["output"] is None else entry["output"]  # null: the model gave nothing
    if not isinstance(text, str):
        raise InputError(f"'output' should be text, and is of type {type(text).__name__}.")
    carried = {key: value for key, value in present(entry).items() if key in CARRIED}
    if output.kind is None and ("latent" in carried) == ("posterior" in carried):
        raise InputError(
            "give either 'latent' (for text generated under it) or 'posterior' (for an observed trace). "
            "With both, 'kind' must say which: 'forced' or 'observed'."
        )
    kind = output.kind or ("forced" if "latent" in carried else "observed")
    problem = parse_problem(output.family, output.instance)
    return labelled(problem, text, family=problem.family, instance=problem.data, kind=kind, **carried)
