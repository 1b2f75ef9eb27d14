"""Hands shards of cells to Dask or to a Hydra launcher, and collects results from the shared folder."""

import threading
import uuid
from collections.abc import Callable, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

from hydra._internal.callbacks import Callbacks
from hydra.core.plugins import Plugins
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf

from pipeline.app.engine.local import Stream
from pipeline.app.engine.shard import run_shard, write_shard
from pipeline.app.engine.worker import Job
from pipeline.app.planning.plan import Plan
from pipeline.core.errors import InputError
from pipeline.store.results import OUTPUTS

SHARDS = OUTPUTS / ".shards"  # the lists of cells, and the launcher's logs
DEFAULT_SHARDS = 16
POLL_SECONDS = 1.0
DASK_CONNECT_SECONDS = 10


def check_launcher(plan: Plan) -> None:
    if plan.launcher != "dask":
        return
    if OmegaConf.is_missing(plan.hydra_config.hydra.launcher, "address"):
        raise InputError("hydra.launcher.address must be set to the Dask scheduler's address.")
    if find_spec("distributed") is None:
        raise InputError("hydra/launcher=dask needs the `dask` extra: pip install '.[dask]'")


def run_on_cluster(jobs: Sequence[Job], plan: Plan) -> Stream:
    if not jobs:
        return
    launch = _launch_on_dask if plan.launcher == "dask" else _launch_with_hydra
    shards = _write_shards(jobs, plan)
    problems: list[str] = []
    launcher = threading.Thread(
        target=_note_problems, args=(partial(launch, shards, plan), problems), daemon=True
    )
    launcher.start()
    yield None
    waiting, running = list(jobs), True
    while running:
        launcher.join(POLL_SECONDS)
        running = launcher.is_alive()
        stored = [(job, job.stored()) for job in waiting]
        waiting = [job for job, result in stored if result is None]
        yield from (result for _, result in stored if result)
    reason = "; ".join(dict.fromkeys(filter(None, problems))) or "is this folder shared with the cluster?"
    yield from (job.failure(f"its shard left no result: {reason}") for job in waiting)


def _write_shards(jobs: Sequence[Job], plan: Plan) -> list[Path]:
    on_this_machine = plan.launcher in ("submitit_local", "basic")
    count = min(len(jobs), plan.settings.shards or (plan.cores if on_this_machine else DEFAULT_SHARDS))
    cores = plan.hydra_config.hydra.launcher.get("cpus_per_task") or 1
    folder = (SHARDS / uuid.uuid4().hex[:12]).resolve()
    folder.mkdir(parents=True)
    shards = [folder / f"{index}.json" for index in range(count)]
    for index, shard in enumerate(shards):
        write_shard(shard, jobs[index::count], plan.manifest.config_dirs, cores)
    return shards


def _note_problems(launch: Callable[[], list[str]], problems: list[str]) -> None:
    try:
        problems += launch()
    except Exception as error:
        problems.append(f"{type(error).__name__}: {' '.join(str(error).split())[:300]}")


def _launch_on_dask(shards: Sequence[Path], plan: Plan) -> list[str]:
    from distributed import Client
    from joblib import Parallel, delayed, parallel_config

    address = plan.hydra_config.hydra.launcher.address
    with Client(address, timeout=DASK_CONNECT_SECONDS), parallel_config(backend="dask"):
        return Parallel(n_jobs=-1, batch_size=1)(delayed(run_shard)(shard, Path.cwd()) for shard in shards)


def _launch_with_hydra(shards: Sequence[Path], plan: Plan) -> list[str]:
    logs = f"hydra.sweep.dir={SHARDS / shards[0].parent.name}"
    typed = plan.hydra_config.hydra.overrides
    config = plan.composer.compose([logs, *typed.hydra, *typed.task]).full
    launcher = Plugins.instance().instantiate_launcher(
        hydra_context=HydraContext(plan.composer.hydra.config_loader, Callbacks(config)),
        task_function=partial(_run_numbered_shard, shards, Path.cwd()),
        config=config,
    )
    returns = launcher.launch([[f"+shard={index}"] for index in range(len(shards))], initial_job_idx=0)
    return [returned.return_value for returned in returns]


def _run_numbered_shard(shards: Sequence[Path], working_folder: Path, config: DictConfig) -> str:
    return run_shard(shards[config.shard], working_folder)
