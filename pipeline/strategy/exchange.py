"""The files that go to and come back from a user's own model: prompts out, and raw outputs in."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from pipeline.core import InputError
from pipeline.core.errors import unknown_name
from pipeline.core.seeds import stream
from pipeline.strategy.answering import labelled
from pipeline.strategy.checker import checked
from pipeline.strategy.families import Family, parse_problem
from pipeline.strategy.prompts import Prompt, Tasks
from pipeline.strategy.reading.verdicts import CheckedSolution
from pipeline.strategy.records import RecordCheck
from pipeline.strategy.schema import json_lines, present, validated

JsonObject = dict[str, Any]

# The keys that go from an output to its record.
CARRIED = ("template", "split", "latent", "posterior", "embedding", "router", "draw", "drawn_for", "sampling")


def training_lines(tasks: Tasks, count: int) -> Iterator[JsonObject]:
    """Yield a line for each solved prompt, with no label."""
    for prompt, trace in tasks.demonstrations(count):
        yield prompt.identity | {"question": prompt.text, "trace": trace}


def prompt_lines(tasks: Tasks, observations: Iterable[tuple[Prompt, list[str]]]) -> Iterator[JsonObject]:
    """Yield a line for each evaluation prompt, with a worked example of each of its family's strategies."""
    rng = stream(tasks.seed, "examples")
    for prompt, traces in observations:
        examples = [
            {"strategy": strategy, "question": question, "trace": trace}
            for strategy, (question, trace) in tasks.worked_examples(prompt).items()
        ]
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


class _Output(BaseModel):
    model_config = ConfigDict(defer_build=True)

    family: str
    instance: str
    kind: Literal["observed", "forced", "routed"] | None = None


def checked_outputs(
    path: Path, families: Mapping[str, Family], *, strict: bool = False
) -> Iterator[tuple[int, JsonObject, CheckedSolution]]:
    """Yield the line number, the record and the verdict of each raw output, one line at a time."""
    check = RecordCheck(path)
    for number, entry in json_lines(path):
        try:
            record, outcome = _record(entry, families, strict)
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
        check.record(record, number)
        yield number, record, outcome
    check.finish()


def _record(entry: Any, families: Mapping[str, Family], strict: bool) -> tuple[JsonObject, CheckedSolution]:
    output = validated(_Output, entry)
    if "output" not in entry:
        raise InputError("the key 'output' is missing. It holds the text to check.")
    text = "" if entry["output"] is None else entry["output"]  # null: the model gave nothing
    if not isinstance(text, str):
        raise InputError(f"'output' should be text, and is of type {type(text).__name__}.")
    carried = {key: value for key, value in present(entry).items() if key in CARRIED}
    kind = output.kind or _kind(carried)
    if output.family not in families:
        unknown = unknown_name("family", output.family, families)
        raise InputError(f"{unknown} For a family of your own, add --families MODULE.CLASS.")
    problem = parse_problem(families[output.family], output.instance)
    if kind == "routed" and "drawn_for" in carried:
        carried["drawn_for"] = parse_problem(type(problem), str(carried["drawn_for"])).data
    outcome = checked(problem, text, strict=strict)
    record = {"family": problem.family, "instance": problem.data, "kind": kind, **carried}
    return record | labelled(problem, text, outcome) | {"reason": outcome.reason}, outcome


def _kind(keys: JsonObject) -> str:
    """Return the kind of record that these keys imply."""
    forced, observed = "latent" in keys, "posterior" in keys or "embedding" in keys
    if forced != observed:
        return "forced" if forced else "observed"
    if "draw" in keys and not forced:
        return "routed"
    raise InputError(
        "give either 'latent' or 'draw' (for text generated under it), or 'posterior' or 'embedding' (for an "
        "observed trace). With both, 'kind' must say which: 'forced', 'routed' or 'observed'."
    )
