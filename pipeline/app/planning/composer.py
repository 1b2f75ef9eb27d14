"""Hydra's config loader, with the user's folders ahead of the built-in one."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hydra import version
from hydra._internal.hydra import Hydra
from hydra._internal.utils import create_config_search_path
from hydra.core.config_search_path import SearchPathQuery
from hydra.core.config_store import ConfigStore
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException, MissingConfigException
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import OmegaConfBaseException
from yaml import YAMLError

from pipeline.app.building import allow_imports_from
from pipeline.app.provenance import PACKAGE
from pipeline.core.errors import InputError, unknown_name
from pipeline.metrics import bundles

ROOT_CONFIG = "pipeline"
GROUPS = ("world", "encoder", "metric", "experiment")
BUILT_IN = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"


@dataclass(frozen=True)
class Composition:
    full: DictConfig  # with Hydra's own node
    config: dict[str, Any]  # without it, and with interpolations unresolved
    choices: dict[str, Any]  # the option chosen in each group


class Composer:
    def __init__(self, config_dirs: Sequence[str] = (), config_name: str | None = None) -> None:
        version.setbase("1.3")
        search_path = create_config_search_path(f"file://{BUILT_IN}")
        for folder in config_dirs:
            if not Path(folder).is_dir():
                raise InputError(f"The config folder '{folder}' does not exist.")
            search_path.prepend("user", f"file://{Path(folder).resolve()}", SearchPathQuery(provider="main"))
        allow_imports_from(config_dirs)
        GlobalHydra.instance().clear()
        self.hydra = Hydra.create_main_hydra2(ROOT_CONFIG, search_path)
        self.config_name = config_name or ROOT_CONFIG
        self._folders = [*map(Path, config_dirs), BUILT_IN]
        self._composed: dict[tuple[str, ...], Composition] = {}

        # Stored under its own name, so that a config.yaml in the user's folder does not replace it.
        ConfigStore.instance().store(ROOT_CONFIG, OmegaConf.load(BUILT_IN / "config.yaml"))
        # Stands in for the stock joblib launcher; `n_jobs` is the name Hydra users know for `workers`.
        ConfigStore.instance().store("joblib", {"n_jobs": None}, group="hydra/launcher")
        for bundle, members in bundles().items():
            own = [name for name in self.options("metric") if name not in members] if bundle == "all" else []
            ConfigStore.instance().store(bundle, {"defaults": [*members, *own]}, group="metric")

    def options(self, group: str) -> list[str]:
        """The options of a config group, without the bundles of metrics."""
        found = self.hydra.config_loader.get_group_options(group)
        return [name for name in found if group != "metric" or name not in bundles()]

    def file(self, group: str, option: str) -> Path:
        return next(path for folder in self._folders if (path := folder / group / f"{option}.yaml").exists())

    def own(self, group: str, option: str) -> dict[str, Any]:
        """The keys that an option's own file sets."""
        with self.plain_errors():
            loaded: Any = OmegaConf.to_container(OmegaConf.load(self.file(group, option)))
        return {key: value for key, value in loaded.items() if key != "defaults"}

    def compose(self, overrides: Sequence[str]) -> Composition:
        key = tuple(overrides)
        if key not in self._composed:
            with self.plain_errors():
                full = self.hydra.config_loader.load_configuration(self.config_name, list(key), RunMode.RUN)
            HydraConfig.instance().set_config(full)  # for ${hydra:...} interpolations
            config: Any = OmegaConf.to_container(
                OmegaConf.masked_copy(full, [*map(str, full.keys() - {"hydra"})])
            )
            self._composed[key] = Composition(full, config, dict(full.hydra.runtime.choices))
        return self._composed[key]

    @contextmanager
    def plain_errors(self) -> Iterator[None]:
        """Hydra's errors as one message each, without its search path or its advice to add a `+`."""
        try:
            yield
        except MissingConfigException as error:
            raise self._missing(error) from error
        except (HydraException, OmegaConfBaseException, YAMLError, ValueError) as error:
            message = re.split(r"\n(?:To append|See https|Config search path|\s+full_key)", str(error))[0]
            cause = str(error.__cause__ or error.__context__ or "").partition("\n")[0]
            raise InputError(f"{message.strip()} {'' if cause in message else cause}".strip()) from error

    def _missing(self, error: MissingConfigException) -> InputError:
        group, _, name = (error.missing_cfg_file or "").rpartition("/")
        if not group:
            return InputError(str(error).partition("\n")[0])
        if name.startswith("submitit"):
            return InputError(f"hydra/launcher={name} needs the `slurm` extra: pip install '.[slurm]'")
        return unknown_name(group, name, self.hydra.config_loader.get_group_options(group))
