"""From plain config to worlds, encoders and metrics, with every option checked."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from pydantic_core import PydanticSerializationError, to_jsonable_python

from pipeline.core import Encoder, InputError, Metric, World
from pipeline.core.errors import unknown_name
from pipeline.core.importing import imported
from pipeline.core.options import allows_none, checked_options
from pipeline.metrics import catalogue
from pipeline.results.cells import Cell
from pipeline.scoring.protocols import resolve_options
from pipeline.scoring.requests import Request, check_requests
from pipeline.sweep.interpolations import revealed

Built = TypeVar("Built")

TARGET = "_target_"


def allow_imports_from(folders: Sequence[str]) -> None:
    """Let a config name the modules in the working folder or beside it. A later folder wins."""
    wanted = [str(Path(folder).resolve()) for folder in (".", *reversed(folders))]
    sys.path += [folder for folder in wanted if folder not in sys.path]


def options_of(section: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in section.items() if key != TARGET}


def build(cell: Cell) -> tuple[World, Encoder, list[Request]]:
    """Return a cell's world, encoder and metrics. Its config holds every option already."""
    config, requests = revealed(cell.config, cell.variables), []
    for name, section in config["metric"].items():
        metric = find_metric(name, section)
        options = checked_options(metric.compute, options_of(section), f"metric.{name}.")
        requests.append(Request(name, metric, options, config["protocol"]))
    return build_world(config["world"])[0], build_encoder(config["encoder"])[0], requests


def build_world(section: Any) -> tuple[World, dict[str, Any]]:
    return _build(section, "world", World)  # type: ignore[type-abstract]


def build_encoder(section: Any) -> tuple[Encoder, dict[str, Any]]:
    return _build(section, "encoder", Encoder)  # type: ignore[type-abstract]


def build_requests(sections: Mapping[str, Any], protocol: str) -> list[Request]:
    """Return the metrics of a config, with the options that it leaves open filled in by the protocol."""
    requests = []
    for name, section in sections.items():
        metric = find_metric(name, section)
        options = resolve_options(metric, options_of(section), protocol, name)
        requests.append(Request(name, metric, options, protocol))
    check_requests(requests)
    return requests


def _build(section: Any, group: str, base: type[Built]) -> tuple[Built, dict[str, Any]]:
    """Return the object that a config section describes, and the section with every option, typed."""
    if not isinstance(section, Mapping) or TARGET not in section:
        raise InputError(f"Choose one {group}; its config needs a {TARGET} that names its class.")
    target = locate(section[TARGET])
    if not (isinstance(target, type) and issubclass(target, base)):
        raise InputError(f"{section[TARGET]} is not a subclass of pipeline's {base.__name__}.")
    options = checked_options(target, options_of(section), f"{group}.")
    for name, value in options_of(section).items():
        if value is None and not allows_none(target, name):
            raise InputError(
                f"{group}.{name} cannot be null. Leave it out for its default, {options[name]!r}."
            )
    try:
        return target(**options), {TARGET: section[TARGET], **options}
    except TypeError as error:  # such as a missing abstract method
        raise InputError(f"{section[TARGET]} cannot be built: {error}") from error


def find_metric(name: str, section: Any) -> Metric:
    if not isinstance(section, Mapping):
        raise InputError(
            f"metric.{name} cannot be {section!r}. A metric's yaml has one top key, its name, with "
            f"{TARGET} and the options beneath it."
        )
    if TARGET not in section:
        if name not in catalogue():
            raise unknown_name("metric", name, catalogue())
        return catalogue()[name]
    metric = locate(section[TARGET])
    if not isinstance(metric, Metric):
        raise InputError(f"{section[TARGET]} is not a metric: declare it with @pipeline.metric(...).")
    for word in (name, *metric.scores):
        if not re.fullmatch(r"\w{1,200}", word):  # MLflow refuses most other keys
            raise InputError(
                f"'{word}' cannot name a metric or a score: use letters, digits and underscores."
            )
    return metric


def locate(path: object) -> Any:
    return imported(path, f"{TARGET} '{path}'")


def storable(options: Any) -> Any:
    """Return options as JSON holds them: tuples as lists, paths as text and dataclasses as mappings."""
    try:
        return to_jsonable_python(options)
    except (PydanticSerializationError, ValueError) as error:
        raise InputError(
            f"Options and defaults must be numbers, text, paths, lists, mappings or dataclasses: {error}."
        ) from error
