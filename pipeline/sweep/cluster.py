"""Hands shards of cells to Dask or to a Hydra launcher, and collects their results."""

import threading
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from queue import SimpleQueue

from hydra.core.hydra_config import HydraConfig
from hydra.core.plugins import Plugins
from hydra.experimental.callback import Callback
from hydra.plugins.launcher import Launcher
from hydra.types import HydraContext
from omegaconf import OmegaConf, open_dict, read_write

from pipeline.core.errors import InputError, missing_extra
from pipeline.results.cells import CellResult
from pipeline.results.folder import OUTPUTS
from pipeline.sweep.composer import Composer
from pipeline.sweep.job import Job, environment
from pipeline.sweep.overrides import escaped, literal
from pipeline.sweep.settings import Plan
from pipeline.sweep.shard import Ending, Shard, carried, run_shard, shard_task

SHARDS = OUTPUTS / ".shards"  # the lists of cells, and the launcher's logs
DEFAULT_SHARDS = 16
DASK_CONNECT_SECONDS = 10
LONGEST_CAUSE = 300

Launch = Callable[[], Ending]


class Cluster:
    """The launcher that the plan chooses. Raises InputError if it lacks an address or a package."""

    def __init__(self, plan: Plan, composer: Composer, config_dirs: Sequence[str]) -> None:
        self._plan, self._composer, self._config_dirs = plan, composer, list(config_dirs)
        self._options = plan.config.hydra.launcher
        self._submitted = ExitStack()
        if plan.launcher == "dask" and OmegaConf.is_missing(self._options, "address"):
            raise InputError("hydra.launcher.address must be set to the Dask scheduler's address.")
        if plan.launcher == "dask" and find_spec("distributed") is None:
            raise missing_extra("hydra/launcher=dask", "dask")

    def start(self, jobs: Sequence[Job], display: object = None) -> Iterator[CellResult]:
        """Submit the jobs now. The iterator gives one result for each; a dead shard fails only its own."""
        if not jobs:
            return iter(())
        usual = self._plan.cores if self._plan.uses_this_machine else DEFAULT_SHARDS
        count = min(len(jobs), self._plan.settings.shards or usual)
        folder = (SHARDS / uuid.uuid4().hex[:12]).resolve()
        folder.mkdir(parents=True)
        shards = {folder / f"{index}.json": list(jobs[index::count]) for index in range(count)}
        cores = self._options.get("cpus_per_task") or 1
        for path, share in shards.items():
            self._submitted.callback(path.unlink, missing_ok=True)
            Shard(share, str(Path.cwd()), self._config_dirs, cores).write(path)
        launches: list[Launch]
        if self._plan.launcher == "dask":
            launches = [partial(self._on_dask, path, carried(share)) for path, share in shards.items()]
        else:
            self._submitted.enter_context(environment(carried(jobs)))
            launches = self._with_hydra(list(shards))
        endings = SimpleQueue[list[CellResult]]()
        for launch, share in zip(launches, shards.values(), strict=True):
            threading.Thread(target=_collect, args=(launch, share, endings.put), daemon=True).start()
        return (result for _ in shards for result in endings.get())

    def stop(self) -> None:
        """End the leases, so that running shards stop and queued ones do nothing."""
        self._submitted.close()

    def _on_dask(self, path: Path, carrier: dict[str, str]) -> Ending:
        from distributed import Client

        with Client(self._options.address, timeout=DASK_CONNECT_SECONDS, set_as_default=False) as client:
            return client.submit(run_shard, path, carrier, pure=False).result()

    def _with_hydra(self, shards: Sequence[Path]) -> list[Launch]:
        """Each shard has a launch of its own, since a launcher stops waiting at the first job that dies."""
        turns = threading.Semaphore(self._options.get("array_parallelism") or len(shards))
        # A launcher writes its config to disk, so it gets one without the command's variables.
        logs = escaped(literal("hydra.sweep.dir", str(shards[0].parent)))
        config = self._composer.bare([f"hydra/launcher={self._plan.launcher}", logs])
        with read_write(config.hydra), open_dict(config.hydra):
            config.hydra.sweep.dir = escaped(str(shards[0].parent))
            config.hydra.launcher = self._options
        HydraConfig.instance().set_config(config)
        context = HydraContext(self._composer.loader, Callback())  # type: ignore[arg-type]

        def launch(launcher: Launcher, number: int, path: Path) -> Ending:
            with turns:
                return launcher.launch([[literal("+shard", str(path))]], number)[0].return_value

        instantiate = partial(Plugins.instance().instantiate_launcher, context, shard_task, config)
        return [partial(launch, instantiate(), number, path) for number, path in enumerate(shards)]


def _collect(launch: Launch, jobs: Sequence[Job], deliver: Callable[[list[CellResult]], None]) -> None:
    try:
        results, cause = launch()
    except Exception as error:  # from the launcher, the scheduler or the job
        results = [result for job in jobs if (result := job.stored())]
        cause = f"{type(error).__name__}: {' '.join(str(error).split())[:LONGEST_CAUSE]}"
    with suppress(OSError):  # listing a folder makes a network file system look for its new files
        list(jobs[0].folder.parent.iterdir())
    finished = {result.cell.id for result in results}
    lost = [job.failure(f"its shard left no result: {cause}") for job in jobs if job.cell.id not in finished]
    deliver([*results, *lost])
