"""The Hydra plugins of `python -m pipeline`.

Hydra's scan skips a module whose name starts with an underscore, so other Hydra apps never import this one.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hydra.core.config_search_path import ConfigSearchPath
from hydra.core.plugins import Plugins
from hydra.core.utils import JobReturn
from hydra.plugins.launcher import Launcher
from hydra.plugins.search_path_plugin import SearchPathPlugin
from hydra.plugins.sweeper import Sweeper
from hydra.types import HydraContext, TaskFunction
from omegaconf import DictConfig

if TYPE_CHECKING:
    from pipeline.sweep.session import Session

# Hydra builds plugins from config alone, so the running command reaches them through these.
config_folders: ContextVar[Sequence[Path]] = ContextVar("config_folders", default=())
session: "ContextVar[Session]" = ContextVar("session")


class FoldersFirst(SearchPathPlugin):
    """Puts the command's config folders ahead of all others. A later folder wins over an earlier one."""

    def manipulate_search_path(self, search_path: ConfigSearchPath) -> None:
        for folder in config_folders.get():
            search_path.prepend("pipeline", f"file://{folder}")


class GridSweeper(Sweeper):
    """Launches the command's whole grid as one batch, so that every cell is checked before any runs."""

    def __init__(self, **options: Any) -> None:
        """The options are read from the composed config, in which an experiment may have set them."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        self.launcher = Plugins.instance().instantiate_launcher(hydra_context, task_function, config)

    def sweep(self, arguments: list[str]) -> list[Sequence[JobReturn]]:
        assert self.launcher is not None
        return [self.launcher.launch(session.get().grid, initial_job_idx=0)]


class CellLauncher(Launcher):
    """Computes, stores and logs the cells that any sweeper asks for, and returns their objectives."""

    def __init__(self, **options: Any) -> None:
        """The options are read from the composed config, in which a cluster's launcher may be chosen."""

    def setup(self, *, hydra_context: HydraContext, task_function: TaskFunction, config: DictConfig) -> None:
        session.get().attach(hydra_context, config)

    def launch(self, job_overrides: Sequence[Sequence[str]], initial_job_idx: int) -> Sequence[JobReturn]:
        return session.get().launch(job_overrides)
