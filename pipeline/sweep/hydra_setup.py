"""Sets Hydra up for one command, and turns its errors into plain messages."""

import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import hydra
from hydra.core.config_store import ConfigStore
from hydra.core.plugins import Plugins
from hydra.core.utils import env_override
from hydra.errors import HydraException, MissingConfigException
from hydra.types import TaskFunction
from omegaconf import OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException
from yaml import YAMLError

from hydra_plugins import _disentanglement as plugins
from pipeline.core.errors import InputError, missing_extra, unknown_name
from pipeline.metrics import bundles
from pipeline.sweep.building import allow_imports_from
from pipeline.sweep.identity import PACKAGE

ROOT_CONFIG = "pipeline"
BUILT_IN = PACKAGE / "conf" if (PACKAGE / "conf").is_dir() else PACKAGE.parent / "conf"
# Each of Hydra 1.3 and 1.4 warns without its own argument, and objects to the other's.
IS_HYDRA_13 = hydra.__version__.startswith("1.3")
VERSION_BASE: dict[str, Any] = {"version_base": "1.3"} if IS_HYDRA_13 else {}
REPLACING: dict[str, Any] = {} if IS_HYDRA_13 else {"replace": True}
EXTRAS = {"hydra/launcher/submitit": "slurm", "hydra/sweeper/optuna": "optuna"}


def store(name: str, config: Any, group: str | None = None) -> None:
    """Put a config in Hydra's store, in place of any of that name."""
    ConfigStore.instance().store(name, config, group, **REPLACING)


@contextmanager
def configured(config_dirs: Sequence[str]) -> Iterator[None]:
    """Within this, Hydra finds the user's folders, then the built-in configs, and has our plugins."""
    for folder in config_dirs:
        if not Path(folder).is_dir():
            raise InputError(f"The config folder '{folder}' does not exist.")
    allow_imports_from(config_dirs)
    for plugin in (plugins.FoldersFirst, plugins.GridSweeper, plugins.CellLauncher):
        Plugins.instance().register(plugin)
    # Stored under its own name, so that a config.yaml in the user's folder does not replace it.
    store(ROOT_CONFIG, OmegaConf.load(BUILT_IN / "config.yaml"))
    for bundle, members in bundles().items():
        store(bundle, {"defaults": list(members)}, group="metric")
    token = plugins.config_folders.set([BUILT_IN, *(Path(folder).resolve() for folder in config_dirs)])
    try:
        yield
    finally:
        plugins.config_folders.reset(token)


def run_hydra(task: TaskFunction, arguments: Sequence[str], config_name: str | None) -> None:
    """Call `hydra.main` on these command-line arguments. Its errors are raised, not printed."""
    typed, sys.argv = sys.argv, [sys.argv[0], *arguments]
    try:
        with env_override({"HYDRA_FULL_ERROR": "1"}):
            hydra.main(None, config_name or ROOT_CONFIG, **VERSION_BASE)(task)()
    finally:
        sys.argv = typed


CONFIG_ERRORS = (HydraException, OmegaConfBaseException, YAMLError, ValueError)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Raise InputError in place of an error in composing or resolving a config."""
    try:
        yield
    except InputError:
        raise
    except CONFIG_ERRORS as error:
        raise plain_error(error) from error


def plain_error(error: Exception) -> InputError:
    """Return Hydra's error as one message, without its search path or its advice to add a `+`."""
    if isinstance(error, MissingMandatoryValue):
        return InputError(f"{error.full_key} must be set.")
    if isinstance(error, MissingConfigException):
        missing = error.missing_cfg_file or ""
        for start, extra in EXTRAS.items():
            if missing.startswith(start):
                return missing_extra("=".join(missing.rsplit("/", 1)), extra)
        group, _, name = missing.rpartition("/")
        if group:
            files = (
                file for folder in plugins.config_folders.get() for file in folder.glob(f"{group}/*.yaml")
            )
            return unknown_name(group, name, error.options or {file.stem for file in files})
        return InputError(str(error).partition("\n")[0])
    message = re.split(r"\n(?:To append|See https|Config search path|\s*full_key)", str(error))[0].strip()
    cause = str(error.__cause__ or error.__context__ or "").partition("\n")[0]
    key = f"{error.full_key}: " if isinstance(error, OmegaConfBaseException) and error.full_key else ""
    return InputError(f"{key}{message} {'' if cause in message else cause}".strip())
