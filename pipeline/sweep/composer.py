"""Gives each job the config that Hydra would compose for it, without composing each job afresh.

A composition takes about 100 ms. So Hydra composes once for each choice of groups, and a job's plain
values are set in a copy of that.
"""

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.core.override_parser.types import OverrideType
from hydra.plugins.config_source import ConfigSource
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf, read_write

from pipeline.metrics import bundles
from pipeline.sweep.hydra_setup import ROOT_CONFIG, VERSION_BASE, configured, plain_errors, store
from pipeline.sweep.job import environment
from pipeline.sweep.overrides import GROUPS, key_of, parsed
from pipeline.sweep.settings import CELL_KEYS


@dataclass(frozen=True)
class JobConfig:
    """The part of a job's config that decides its cell, as plain data."""

    values: dict[str, Any]
    raw: dict[str, Any]  # the same, before its interpolations are resolved
    choices: Mapping[str, Any]  # the option chosen in each config group
    env_set: dict[str, str]


class Composer:
    """Use it within `configured`. Each method raises InputError for overrides that Hydra refuses."""

    def __init__(self, config_name: str | None = None) -> None:
        with hydra.initialize(None, **VERSION_BASE):
            self.loader = GlobalHydra.instance().config_loader()
        self.config_name = config_name or ROOT_CONFIG
        self._groups = set(self.loader.list_groups(""))
        self._composed, self._plain = cache(self.compose), cache(self._as_plain)
        everything = list(dict.fromkeys([*bundles()["all"], *self.options("metric")]))  # the user's too
        store("all", {"defaults": everything}, group="metric")

    def options(self, group: str) -> list[str]:
        """Return the options of a config group, without the bundles of metrics."""
        hidden = bundles() if group == "metric" else ()
        return [name for name in self.loader.get_group_options(group) if name not in hidden]

    def source(self, group: str, option: str) -> ConfigSource:
        """Return the folder or package from which Hydra takes this option."""
        return next(source for source in self.loader.get_sources() if source.is_config(f"{group}/{option}"))

    def keys_set_by(self, group: str, option: str) -> dict[str, Any]:
        """Return the keys of an option's file, after those of the options in its group that it builds on."""
        with plain_errors():
            loaded = self.source(group, option).load_config(f"{group}/{option}").config
        keys: Any = OmegaConf.to_container(loaded)
        bases = [name for name in keys.pop("defaults", ()) if name in self.options(group)]
        return {key: value for base in bases for key, value in self.keys_set_by(group, base).items()} | keys

    def compose(self, overrides: Sequence[str], number: int = 0) -> DictConfig:
        """Return Hydra's own composition for the job of this number, with its `hydra` node."""
        with plain_errors():
            config = self.loader.load_configuration(self.config_name, list(overrides), RunMode.RUN)
        with read_write(config.hydra):
            config.hydra.job.id, config.hydra.job.num = str(number), number
        return config

    def bare(self, overrides: Sequence[str]) -> DictConfig:
        """Return the built-in root config with these overrides, whatever root the command names."""
        with plain_errors():
            return self.loader.load_configuration(ROOT_CONFIG, list(overrides), RunMode.RUN)

    def whole(self, overrides: Sequence[str]) -> DictConfig:
        """Return what `compose` does at a tenth of the cost, but for Hydra's own list of the overrides."""
        structure, values = self._split(overrides)
        config = copy.deepcopy(self._composed(structure))
        with plain_errors():
            for override in map(parsed, values):
                key, value = override.key_or_group, override.value()
                OmegaConf.update(config, key, value, force_add=override.is_force_add())
        HydraConfig.instance().set_config(config)
        return config

    def job(self, overrides: Sequence[str], number: int = 0) -> JobConfig:
        """Return the cell's part of what `compose` gives."""
        structure, values = self._split(overrides)
        tree = self._plain(structure)
        for override in map(parsed, values):
            tree = _with_value(tree, override.key_or_group.split("."), override.value())
        raw, env_set = {key: tree[key] for key in CELL_KEYS if key in tree}, tree["hydra"]["job"]["env_set"]
        choices, text = tree["hydra"]["runtime"]["choices"], repr([raw, env_set])
        if "${" not in text and "???" not in text:
            return JobConfig(raw, raw, choices, {name: str(value) for name, value in env_set.items()})
        if "${hydra" in text:  # which may read the job's number or its overrides
            HydraConfig.instance().set_config(config := self.compose(overrides, number))
        else:
            config = OmegaConf.create(tree | {"hydra": {"job": {"env_set": env_set}}})
        variables = resolved(config.hydra.job, ["env_set"])["env_set"]
        variables = {name: str(value) for name, value in variables.items()}
        with environment(variables):
            return JobConfig(resolved(config, CELL_KEYS), raw, choices, variables)

    def applicable(self, overrides: Sequence[str]) -> list[str]:
        """Leave out the overrides of keys and nested groups that the chosen groups do not have."""
        optional = [text for text in overrides if _is_optional(text)]
        left_out = set(optional)
        shaping = [text for text in overrides if self._shapes(text)]
        # Nested groups come first, outermost first, since they bring keys of their own.
        for text in sorted(optional, key=lambda text: (not self._is_group(text), key_of(text).count("/"))):
            tree = self._plain(tuple(other for other in shaping if other not in left_out))
            key = parsed(text).get_key_element()
            if key in tree["hydra"]["runtime"]["choices"] or _has_key(tree, key.split(".")):
                left_out.remove(text)
        return [text for text in overrides if text not in left_out]

    def _as_plain(self, structure: tuple[str, ...]) -> Any:
        return OmegaConf.to_container(self._composed(structure), enum_to_str=True)

    def _split(self, overrides: Sequence[str]) -> tuple[tuple[str, ...], list[str]]:
        """Return the overrides that Hydra must compose, and those that can be applied afterwards."""
        structure: list[str] = []
        for text in reversed(overrides):
            later = (key_of(other) for other in structure if not self._is_group(other))
            if self._shapes(text) or any(_overlap(key_of(text), key) for key in later):
                structure.insert(0, text)
        return tuple(structure), [text for text in overrides if text not in structure]

    def _is_group(self, text: str) -> bool:
        override = parsed(text)
        named = key_of(text) in self._groups or "/" in key_of(text) or bool(override.package)
        return named and not isinstance(override.value(), dict)

    def _shapes(self, text: str) -> bool:
        """Return whether an override does more than put a value under a key."""
        override = parsed(text)
        special = override.is_add() or override.is_delete() or override.is_hydra_override()
        return special or self._is_group(text) or isinstance(override.value(), dict)


def _is_optional(text: str) -> bool:
    override = parsed(text)
    changes = override.type is OverrideType.CHANGE and not override.is_hydra_override()
    return changes and override.key_or_group not in GROUPS


def _overlap(first: str, second: str) -> bool:
    return f"{first}.".startswith(f"{second}.") or second.startswith(f"{first}.")


def _has_key(tree: Any, path: Sequence[str]) -> bool:
    with suppress(LookupError, TypeError, ValueError):
        for key in path:
            tree = tree[int(key) if isinstance(tree, list) else key]
        return True
    return False


def _with_value(tree: Any, path: Sequence[str], value: Any) -> Any:
    """Return the tree with a value set. Only the containers along its path are copied."""
    if not path:
        return value
    if isinstance(tree, list) and _has_key(tree, path[:1]):
        tree = list(tree)
        tree[int(path[0])] = _with_value(tree[int(path[0])], path[1:], value)
        return tree
    tree = tree if isinstance(tree, dict) else {}
    return tree | {path[0]: _with_value(tree.get(path[0]), path[1:], value)}


def resolved(config: DictConfig, keys: Iterable[str]) -> dict[str, Any]:
    """Return those of these keys that the config has, as plain data. Raises InputError for a `???`."""

    def plain(node: Any) -> Any:
        is_nested = OmegaConf.is_config(node)
        return OmegaConf.to_container(node, resolve=True, throw_on_missing=True) if is_nested else node

    present = set(config)
    with plain_errors():
        return {key: plain(config[key]) for key in keys if key in present}


@contextmanager
def open_composer(config_dirs: Sequence[str] = (), config_name: str | None = None) -> Iterator[Composer]:
    with configured(config_dirs):
        yield Composer(config_name)
