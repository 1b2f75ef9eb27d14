"""Messages for keys that do not exist, and for settings that have no effect."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

from omegaconf import DictConfig, OmegaConf

from pipeline.core.errors import InputError, unknown_name
from pipeline.results.cells import Cell
from pipeline.sweep.building import TARGET
from pipeline.sweep.composer import Composer
from pipeline.sweep.settings import Plan

LOCAL_OPTIONS = (TARGET, "n_jobs", "backend", "verbose", "batch_size", "pre_dispatch")
NO_JOB_FOLDERS = ("hydra/job_logging", "hydra.job_logging", "hydra.output_subdir", "hydra.sweep.subdir")


def unknown_key(key: str, composed: DictConfig, composer: Composer) -> InputError:
    """Return the error for a key that no cell has, with its likeliest cause. `composed` is one such cell."""
    config: Any = OmegaConf.to_container(composed)
    del config["hydra"]
    group, *rest = key.split(".")
    if group == "metric" and len(rest) > 1 and rest[0] not in config.get("metric", {}):
        listed = ", ".join(config.get("metric", {}))
        return InputError(f"{key} is set, but '{rest[0]}' is not among the metrics ({listed}).")
    if group in ("world", "encoder") and len(rest) == 1:
        owners = [name for name in composer.options(group) if rest[0] in composer.keys_set_by(group, name)]
        if owners:
            return InputError(f"{key} is an option of another {group}. Add {group}={' or '.join(owners)}.")
    if "/" in key:
        groups = [name for name in composed.hydra.runtime.choices if not name.startswith("hydra/")]
        return unknown_name("config group", key, groups)
    keys = [*_dotted_keys(config), "experiment"]
    parent = key.rpartition(".")[0]
    beside = [known for known in keys if known.rpartition(".")[0] == parent]
    if rest and not beside and parent in keys:
        return InputError(
            f"Unknown option '{key}': the yaml of {parent} lists none. To add it, write +{key}."
        )
    deeper = [known for known in keys if known.endswith(f".{key}")]
    return unknown_name("option", key, deeper or beside or keys)


def _dotted_keys(config: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in config.items():
        if key != TARGET:
            yield f"{prefix}{key}"
        if isinstance(value, Mapping):
            yield from _dotted_keys(value, f"{prefix}{key}.")


def refuse_without_effect(plan: Plan, typed_keys: Collection[str], cells: Sequence[Cell]) -> None:
    """Raise InputError for a setting that this command would ignore."""
    for key, reason in _without_effect(plan, typed_keys, cells):
        raise InputError(f"{key} has no effect: {reason}. Leave it out.")


def _without_effect(plan: Plan, typed: Collection[str], cells: Sequence[Cell]) -> Iterator[tuple[str, str]]:
    hydra = plan.config.hydra
    if hydra.job.chdir:
        yield "hydra.job.chdir", "cells run in this folder, where their paths were checked"
    for key in typed:
        if key.startswith(NO_JOB_FOLDERS) and not hydra.callbacks:
            yield key, "a cell's files are in cells/ID, with no Hydra folder or log"
    if "samples" in typed and not any(cell.config["samples"] for cell in cells):
        yield "samples", f"world={cells[0].world} is scored on all its rows"
    if "workers" in typed and not plan.uses_this_machine:
        yield "workers", "on a cluster, `shards` and the launcher's options set the number of processes"
    if plan.launcher == "local":
        if "shards" in typed:
            yield "shards", "only a cluster's launcher splits a sweep"
        for option in set(hydra.launcher) - set(LOCAL_OPTIONS):
            yield f"hydra.launcher.{option}", "cells store their own results"
        if hydra.launcher.backend not in ("loky", "sequential"):
            yield f"hydra.launcher.backend={hydra.launcher.backend}", "cells run on loky or sequential"
    if plan.search and plan.settings.grids:
        yield "grids", "a search takes its space from the command or from hydra.sweeper.params"
    if not plan.search:
        if "objective" in typed and not hydra.callbacks:
            yield "objective", "only a search, such as hydra/sweeper=optuna, or a callback reads it"
        for key in typed:
            if key.startswith("hydra.sweeper.") and not key.startswith("hydra.sweeper.params"):
                yield key, "a grid's cells are all checked and run together"
