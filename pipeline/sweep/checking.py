"""Checks each job's config, and makes its cell, with the id under which the result is stored."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pipeline.core import Encoder, InputError, World
from pipeline.results.cells import Cell, dotted, roles_of
from pipeline.results.files import as_text, digest
from pipeline.results.folder import CELL_COLUMNS
from pipeline.results.manifest import Declaration
from pipeline.sweep import identity, interpolations
from pipeline.sweep.building import TARGET, build_encoder, build_requests, build_world, storable
from pipeline.sweep.command import Command
from pipeline.sweep.composer import JobConfig
from pipeline.sweep.job import environment
from pipeline.sweep.settings import CellSettings, section

Value = TypeVar("Value")

HASH_LENGTH = 16
LONGEST_LABEL = 48


@dataclass(frozen=True)
class PlannedCell:
    cell: Cell
    inputs: identity.Hashes
    environment: dict[str, str]  # the values of `cell.variables`
    left_open: frozenset[str]  # the options of its metrics that follow the protocol


@dataclass(frozen=True)
class _Pair:
    """A world and an encoder that can run together."""

    sections: dict[str, Any]
    inputs: identity.Hashes
    roles: dict[str, str]
    uses_samples: bool


class CellChecker:
    """Turns configs into cells. Each world, encoder, metric list and file is checked once."""

    def __init__(self, command: Command) -> None:
        self.declarations: dict[str, Declaration] = {}
        self.worlds: dict[str, World] = {}
        self.metric_files: set[str] = set()
        self.variables: set[tuple[str, str]] = set()  # each that any job sets or reads, with its hash
        self.lines: dict[str, None] = {}  # what the worlds say of their data, without repeats
        self._study, self._import_path = command.study, identity.import_path(command.config_dirs)
        self._study_errors: dict[str, InputError | None] = {}  # by encoder; None once a file has passed
        self._done: dict[str, Any] = {}

    def planned(self, job: JobConfig) -> PlannedCell:
        """Return the cell of a job, or raise InputError."""
        names = [_chosen(job.choices, group) for group in ("world", "encoder")]
        settings = section(CellSettings, job.values)
        run, chosen_roles = settings.pop("run"), settings.pop("roles")
        with environment(job.env_set):
            read = interpolations.variables_read(job.raw)
            try:
                pair = self._once(self._pair, names, job.values.get("world"), job.values.get("encoder"))
                metrics, left_open, code = self._metrics_of(job)
            except InputError as error:
                raise InputError(interpolations.scrubbed(str(error), read | job.env_set)) from None
        parts = {**pair.sections, "metric": metrics, **({"run": run} if run else {})}
        parts = interpolations.hidden(parts, job.raw, read)
        secrets = {name: read[name] for name in read if interpolations.placeholder(name) in repr(parts)}
        hashes = {
            name: interpolations.variable_hash(name, value) for name, value in (read | job.env_set).items()
        }
        self.variables |= hashes.items()
        values = secrets | job.env_set

        settings["samples"] = settings["samples"] if pair.uses_samples else None
        config = parts | settings
        roles = roles_of(config, pair.roles) | {role: key for role, key in chosen_roles.items() if key}
        pooled = [roles["run"], *self._study.pooled] if self._study else []
        templates = _templates(job, roles, secrets) if job.raw is not job.values else {}
        variables, inputs = {name: hashes[name] for name in values}, pair.inputs | code
        cell = Cell("", names[0], names[1], config, {}, roles, pooled, templates, variables)
        imports = self._import_path if any(map(identity.is_code, inputs)) else []
        key = digest([names, config, variables, inputs, imports, identity.scoring_digest()])
        return PlannedCell(replace(cell, id=f"{_label(cell)}-{key[:HASH_LENGTH]}"), inputs, values, left_open)

    def uses_peers(self, job: JobConfig) -> bool:
        return any(self.declarations[name].uses_peers for name in self._metrics_of(job)[0])

    def require_a_readable_file(self) -> None:
        """Raise the error of a study's first file if no file passed its check."""
        for error in filter(None, self._study_errors.values()):
            raise error

    def _once(self, function: Callable[..., Value], *arguments: Any) -> Value:
        key = repr((function.__name__, arguments))
        if key not in self._done:
            self._done[key] = function(*arguments)
        return self._done[key]

    def _pair(self, names: list[str], of_world: Any, of_encoder: Any) -> _Pair:
        (world, world_options), (encoder, encoder_options) = build_world(of_world), build_encoder(of_encoder)
        if encoder.reads not in world.offers:
            raise InputError(
                f"encoder={names[1]} reads {encoder.reads.value}, which world={names[0]} does not have."
            )
        self._check(world, encoder, repr(of_encoder))
        inputs = identity.input_hashes([world, encoder])
        for path in inputs:
            if inputs[path] == identity.MISSING and not self._study:
                raise InputError(f"Cannot read {path}.")
        self.worlds[repr(of_world)] = world
        parts = {"world": world, "encoder": encoder}
        roles = {role: f"{group}.{key}" for group, part in parts.items() for role, key in part.roles.items()}
        sections = storable({"world": world_options, "encoder": encoder_options})
        return _Pair(sections, inputs, roles, world.uses_samples)

    def _check(self, world: World, encoder: Encoder, encoder_key: str) -> None:
        """A study has too many files to read twice, so only its first readable one is checked."""
        if self._study_errors.get(encoder_key, True) is None:
            return
        try:
            self.lines |= dict.fromkeys(world.check(encoder))
        except InputError as error:
            if not self._study:
                raise
            self._study_errors.setdefault(encoder_key, error)
        else:
            if self._study:
                self._study_errors[encoder_key] = None

    def _metrics_of(self, job: JobConfig) -> tuple[dict[str, Any], frozenset[str], identity.Hashes]:
        return self._once(self._metrics, job.values.get("metric") or {}, job.values.get("protocol"))

    def _metrics(
        self, sections: Any, protocol: Any
    ) -> tuple[dict[str, Any], frozenset[str], identity.Hashes]:
        """Return every option of each metric, the keys that follow the protocol, and the user's code."""
        requests, complete, left_open = build_requests(sections, str(protocol)), {}, set[str]()
        for request in requests:
            name, given = request.name, sections[request.name]
            target = {TARGET: given[TARGET]} if TARGET in given else {}
            complete[name] = target | storable(dict(request.options))
            left_open |= {f"metric.{name}.{key}" for key in request.options if given.get(key) is None}
            self.declarations[name] = Declaration.of(request.metric)
        code = identity.input_hashes(request.metric for request in requests)
        self.metric_files |= code.keys()
        return complete, frozenset(left_open), code


def with_axes(planned: Sequence[PlannedCell], searched: set[str]) -> tuple[list[Cell], list[str]]:
    """Return the cells with their axes: the keys that tell them apart, or that a search samples."""
    candidates = [
        dotted(each.cell.config) | dict.fromkeys(each.left_open) | _classes(each.cell) for each in planned
    ]
    values: dict[tuple[str, str], set[str]] = {}
    for each, flat in zip(planned, candidates, strict=True):
        # A class tells cells apart only where the name of its option does not.
        names = {f"world.{TARGET}": each.cell.world, f"encoder.{TARGET}": each.cell.encoder}
        for key, value in flat.items():
            values.setdefault((key, names.get(key, "")), set()).add(as_text(value))
    always = searched | {key for key, _ in values if key.startswith("run.")}
    varying = (key for (key, _), seen in values.items() if len(seen) > 1 or key in always)
    axes = [key for key in dict.fromkeys(varying) if key not in CELL_COLUMNS]
    cells = [
        replace(each.cell, axes={key: flat[key] for key in axes if flat.get(key) is not None})
        for each, flat in zip(planned, candidates, strict=True)
    ]
    return cells, axes


def _classes(cell: Cell) -> dict[str, str]:
    sections = {group: cell.config[group] for group in ("world", "encoder")}
    sections |= {f"metric.{name}": options for name, options in cell.config["metric"].items()}
    return {f"{key}.{TARGET}": options[TARGET] for key, options in sections.items() if TARGET in options}


def _templates(job: JobConfig, roles: Mapping[str, str], secrets: Mapping[str, str]) -> dict[str, str]:
    varying = {"seed", roles["replicate"], roles.get("step", "seed")}
    templates = interpolations.templates(dotted(job.raw), dotted(job.values), varying)
    return interpolations.hidden(templates, templates, secrets)


def _label(cell: Cell) -> str:
    """Return the readable start of a cell's id, such as rotated-seed3. It depends on no other cell."""
    file = cell.role("run")
    fields = [f"{name}-{as_text(value)}" for name, value in cell.config.get("run", {}).items()]
    words = fields or ([str(file).rpartition(".")[0][-LONGEST_LABEL:]] if file else [])
    words += [] if cell.encoder == "recorded" else [cell.encoder, f"seed{cell.config['seed']}"]
    return re.sub(r"[^A-Za-z0-9]+", "-", "-".join(words))[:LONGEST_LABEL].strip("-") or "cell"


def _chosen(choices: Mapping[str, Any], group: str) -> str:
    if not (name := choices.get(group)):
        raise InputError(f"A cell has exactly one {group}. To compare several, sweep them: -m {group}=a,b")
    return str(name)
