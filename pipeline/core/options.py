"""A signature is its schema: options are checked against the annotations of what receives them."""

import inspect
from collections.abc import Callable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from pipeline.core.errors import InputError, unknown_name

Count = Annotated[int, Field(ge=1)]
Bins = Annotated[int, Field(ge=2, le=1024)]
Seed = Annotated[int, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
NonNegative = Annotated[float, Field(ge=0)]
Positive = Annotated[float, Field(gt=0)]

_STRICT = ConfigDict(strict=True, allow_inf_nan=False, arbitrary_types_allowed=True)


@cache
def parameters(target: Callable[..., Any]) -> dict[str, inspect.Parameter]:
    """The options of a class (all its parameters) or of a function (the keyword-only ones)."""
    declared = inspect.signature(target, eval_str=True).parameters.values()
    kinds: set[object] = {inspect.Parameter.KEYWORD_ONLY}
    if inspect.isclass(target):
        kinds.add(inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return {parameter.name: parameter for parameter in declared if parameter.kind in kinds}


def checked_options(target: Callable[..., Any], given: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """Every option of `target`, typed, with defaults for those that are absent or None.

    `prefix` is what precedes an option's name in messages, such as "metric.mig.".
    """
    declared = parameters(target)
    for name in given:
        if name not in declared:
            raise unknown_name("option", f"{prefix}{name}", (prefix + known for known in declared))
    options = {}
    for name, parameter in declared.items():
        if given.get(name) is not None:
            options[name] = _checked(_adapter(target, name), _plain(given[name]), prefix + name)
        elif parameter.default is not parameter.empty:
            options[name] = parameter.default
        else:
            raise InputError(f"{prefix}{name} must be set.")
    return options


@cache
def _adapter(target: Callable[..., Any], name: str) -> TypeAdapter[Any]:
    annotation = parameters(target)[name].annotation
    return TypeAdapter(Any if annotation is inspect.Parameter.empty else annotation, config=_STRICT)


def _checked(adapter: TypeAdapter[Any], value: Any, key: str) -> Any:
    try:
        return adapter.validate_python(value)
    except ValidationError as error:
        causes = dict.fromkeys(
            detail["msg"].replace("Input should", "it should") for detail in error.errors()
        )
        raise InputError(f"{key} cannot be {value!r}: {', or '.join(causes)}.") from None


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, Path) else value
