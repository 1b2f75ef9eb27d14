"""Options that name the user's own class, such as `optimiser: {_target_: torch.optim.SGD, momentum: 0.9}`."""

import inspect
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pipeline.core import InputError
from pipeline.core.importing import imported

TARGET = "_target_"

Target = dict[str, Any]  # `_target_`, the import path of a class or function, and its keyword arguments


def check_target(option: str, target: Mapping[str, Any], *args: Any, **supplied: Any) -> None:
    """Raise InputError unless `build_target` could make this call. Nothing is built."""
    if TARGET not in target:
        raise InputError(f"encoder.{option} needs a {TARGET} that names a class, such as my_module.MyClass.")
    if repeated := sorted(supplied.keys() & target.keys()):
        raise InputError(f"Remove encoder.{option}.{repeated[0]}: the encoder's own options decide it.")
    try:
        inspect.signature(_located(option, target)).bind(*args, **supplied, **_arguments(target))
    except TypeError as error:
        given = ", ".join([*supplied, *_arguments(target)])
        raise InputError(
            f"encoder.{option}: {target[TARGET]} cannot be called with {given}: {error}."
        ) from None


def build_target(option: str, target: Mapping[str, Any], *args: Any, **supplied: Any) -> Any:
    """Call the class that the option names, with the arguments in the config and those supplied here."""
    return _located(option, target)(*args, **supplied, **_arguments(target))


def source_files(option: str, value: object) -> list[Path]:
    """Return the file that defines what an option's `_target_` names, or none for any other option."""
    if not (isinstance(value, Mapping) and TARGET in value):
        return []
    file = getattr(inspect.getmodule(_located(option, value)), "__file__", None)
    return [Path(file)] if file else []


def _located(option: str, target: Mapping[str, Any]) -> Any:
    return imported(target[TARGET], f"encoder.{option}.{TARGET}={target[TARGET]}")


def _arguments(target: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in target.items() if name != TARGET}
