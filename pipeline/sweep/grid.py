"""Which jobs a command covers: its own sweeps, an experiment's, or the default sweep."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from hydra.types import RunMode
from omegaconf import DictConfig

from pipeline.core.errors import InputError
from pipeline.core.options import parameters
from pipeline.sweep.building import build_world
from pipeline.sweep.composer import resolved
from pipeline.sweep.overrides import by_key, check_size, expanded, is_sweep, key_of, parsed
from pipeline.sweep.plan import Planner
from pipeline.sweep.settings import GridSettings, section

STOCK_ENCODERS = ("disentangled", "rotated", "sinh-scrambled")
DEFAULT_SEEDS = 5


def grid_jobs(planner: Planner, config: DictConfig) -> list[list[str]]:
    """Return the overrides of each job, seeds innermost. The command's own overrides win over all others.

    `config` is the planner's `first_config`.
    """
    command = planner.command
    grids = section(GridSettings, resolved(config, ["grids"]))["grids"]
    experiment = config.hydra.runtime.choices.get("experiment")
    multirun = command.multirun or config.hydra.mode is RunMode.MULTIRUN
    params = resolved(config.hydra.sweeper, ["params"]).get("params") or {}
    if params and not (multirun or experiment):
        raise InputError("hydra.sweeper.params has no effect without -m. Add -m to run the sweep.")
    parts = [by_key([*_pinned(params), *grid, *planner.typed.values()]).values() for grid in grids or [[]]]

    swept = [text for part in parts for text in part if is_sweep(text)]
    if swept and not (multirun or experiment or grids or command.names_files):
        raise _needs_flag(swept[0], planner.composer.options)
    jobs = _products(planner, parts)
    planner.look_at_data(jobs)
    if multirun and not (swept or experiment or grids):
        return _products(planner, [[*_default_sweep(planner, jobs[0]), *jobs[0]]])
    return jobs


def _products(planner: Planner, parts: Sequence[Iterable[str]]) -> list[list[str]]:
    ordered = (sorted(part, key=lambda text: key_of(text) == "seed") for part in parts)
    axes = [[expanded(text, planner.composer.options) for text in part] for part in ordered]
    check_size(sum(math.prod(map(len, part)) for part in axes) * len(planner.command.runs), "The sweep")
    return [list(job) for part in axes for job in product(*part)]


def _pinned(params: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    """Yield hydra.sweeper.params as overrides. A dotted key that the command line added arrives nested."""
    for key, values in params.items():
        if isinstance(values, Mapping):
            yield from _pinned(values, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}={values}"


def _default_sweep(planner: Planner, job: Sequence[str]) -> list[str]:
    """Return sweeps of the stock encoders, the world's own axis and five seeds, less what the job fixes."""
    config, fixed = planner.composer.job(planner.completed(job, planner.command.runs[0])), by_key(job)
    world, options = build_world(config.values.get("world"))
    sweeps, told = [], []
    if "encoder" not in fixed and config.choices["encoder"] in STOCK_ENCODERS:
        sweeps.append(f"encoder={','.join(STOCK_ENCODERS)}")
        told.append(f"{len(STOCK_ENCODERS)} encoders")
    for option, values in world.own_axis.items():
        key = f"world.{option}"
        if key not in fixed and options[option] == parameters(type(world))[option].default:
            sweeps.append(f"{key}={','.join(map(str, values))}")
            told.append(f"{len(values)} values of {key} from {values[0]:g} to {values[-1]:g}")
    if "seed" not in fixed:
        sweeps.append(f"seed=range(0,{DEFAULT_SEEDS})")
        told.append(f"seeds 0 to {DEFAULT_SEEDS - 1}")
    planner.lines.append(f"Default sweep: {' x '.join(told) or 'the command fixes every axis'}.")
    return sweeps


def _needs_flag(text: str, options_of: Callable[[str], Sequence[str]]) -> InputError:
    key, message = key_of(text), f"'{text}' is a sweep: add -m to run it."
    if key == "metric":
        message += " For several metrics in one cell, write 'metric=[a,b]'."
    elif "." in key and all(isinstance(parsed(one).value(), str) for one in expanded(text, options_of)):
        message += f" For a list, write '{key}=[a,b]'; for text with a comma, \"{key}='a,b'\"."
    return InputError(message)
