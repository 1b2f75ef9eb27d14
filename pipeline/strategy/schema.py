"""The schema of one strategy record, and the reading of JSON Lines files."""

import json
import math
import reprlib
from collections.abc import Iterator, Mapping
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, StrictStr, ValidationError

from pipeline.core import InputError

SUM_TOLERANCE = 0.01 + 1e-9  # 0.33 three times is within 0.01 of 1, though not in floating point

Entry = TypeVar("Entry", bound=BaseModel)


def _whole(value: Any) -> Any:
    """Return 3.0 as 3, since a data frame writes it so once its column has a gap."""
    if isinstance(value, int) or not isinstance(value, Real):
        return value
    return int(value) if value % 1 == 0 else value  # type: ignore[call-overload]


def _name(value: Any) -> Any:
    value = _whole(value)
    return str(value) if type(value) is int else value


def _listed(vector: Any) -> Any:
    """Return NumPy's and PyTorch's arrays as lists."""
    return vector.tolist() if hasattr(vector, "tolist") else vector


def _sums_to_one(vector: list[float]) -> list[float]:
    if abs(sum(vector) - 1) > SUM_TOLERANCE:
        raise ValueError(f"it should sum to 1, and sums to {sum(vector):.6g}")
    return vector


# Plain text, the usual case, is taken without a call back into Python.
Name = Annotated[StrictStr | Annotated[str, BeforeValidator(_name)], Field(union_mode="left_to_right")]
Latent = Annotated[int, Field(strict=True, ge=0, lt=2**31), BeforeValidator(_whole)]
Probability = Annotated[float, Field(strict=True, ge=0, allow_inf_nan=False)]
Distribution = Annotated[list[Probability], AfterValidator(_sums_to_one)]
Coordinate = Annotated[float, Field(strict=True, allow_inf_nan=False, ge=-1e38, le=1e38)]  # as float32 holds
Embedding = Annotated[list[Coordinate], Field(min_length=1), BeforeValidator(_listed)]


class Record(BaseModel):
    model_config = ConfigDict(defer_build=True)

    kind: Literal["observed", "forced", "routed"]
    instance: Name
    family: Name
    template: Name = "default"
    split: Name = "default"
    strategies: frozenset[Name]
    family_strategies: frozenset[str] | None = None
    trace: Any = None  # shown as an example if it is text


class ObservedRecord(Record):
    posterior: Distribution | None = None
    embedding: Embedding | None = None
    router: Distribution | None = None


class OutputRecord(Record):
    verdict: Any = None  # "unnamed" marks an output with the right answer that follows no strategy
    sampling: Any = None  # read only if it is "free" or "legal"
    random_fit: Annotated[float, Field(strict=True, ge=0, le=1 + SUM_TOLERANCE)] = math.nan


class ForcedRecord(OutputRecord):
    latent: Latent
    router: Distribution | None = None


class RoutedRecord(OutputRecord):
    """An output under a latent of any kind, such as a continuous one, that a router drew."""

    draw: Name  # tells apart the latents that were drawn for one instance
    drawn_for: Name | None = None  # the instance whose router drew it; None is the record's own


def as_record(entry: Any) -> Record:
    """Return the record of this entry's kind. Raises InputError, which names the key, if it is malformed."""
    kind = entry.get("kind") if isinstance(entry, Mapping) else None
    if kind is None and isinstance(entry, Mapping) and "output" in entry and "strategies" not in entry:
        raise InputError(
            "this is a model's raw output, not a record. Label the outputs first: "
            "python -m pipeline check OUTPUTS records.jsonl"
        )
    if isinstance(kind, str) and kind in ("forced", "routed"):
        return validated(ForcedRecord if kind == "forced" else RoutedRecord, entry)
    record = validated(ObservedRecord, entry)
    if record.posterior is None and record.embedding is None:
        raise InputError("the key 'posterior' is missing. An observed record needs it, or an 'embedding'.")
    return record


def validated(model: type[Entry], entry: Any) -> Entry:
    if not isinstance(entry, Mapping):
        raise InputError(f"expected one object with keys and values, not {reprlib.repr(entry)}.")
    try:
        return model.model_validate(present(entry))
    except ValidationError as error:
        fault = error.errors()[0]
        key = fault["loc"][0]
        if fault["type"] == "missing":
            raise InputError(f"the key '{key}' is missing.") from None
        cause = fault["msg"].removeprefix("Value error, ").replace("Input should", "it should")
        verb = "hold" if any(isinstance(step, int) for step in fault["loc"]) else "be"
        raise InputError(
            f"'{key}' cannot {verb} {reprlib.repr(fault['input'])}: {cause.replace('frozenset', 'list')}."
        ) from None


def present(entry: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entry without the keys that hold null or NaN, which is how a data frame writes its gaps."""
    return {
        key: value
        for key, value in entry.items()
        if value is not None and not (isinstance(value, float) and math.isnan(value))
    }


def json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Yield the number, from 1, and the value of each line that is not blank."""
    try:
        with path.open("rb") as lines:
            for number, line in enumerate(lines, start=1):
                if not line.isspace():
                    yield number, _parsed(line, path, number)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def _parsed(line: bytes, path: Path, number: int) -> Any:
    try:
        return json.loads(line)
    except UnicodeDecodeError:
        cause = "not UTF-8 text. Save the file as UTF-8"
    except json.JSONDecodeError as error:
        cause = f"bad JSON ({error.msg}, column {error.pos + 1}). Each line must be one whole JSON object"
    except (ValueError, RecursionError) as error:
        cause = f"bad JSON ({error})"
    raise InputError(f"{path}, line {number}: {cause}.")
