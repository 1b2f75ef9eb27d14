"""Runs jobs on this machine's joblib workers, and outlives any of them."""

import os
import signal
import threading
import time
import uuid
import warnings
from collections.abc import Generator, Sequence
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

from pipeline.app.engine.worker import Job, run_job
from pipeline.store.cells import CellResult, clear_unfinished

PARENT_CHECK_SECONDS = 0.25
DIED = "the worker process died, as it does when memory runs out or native code crashes"

Stream = Generator[CellResult | None, None, None]


def run_here(jobs: Sequence[Job], cores: int) -> Stream:
    """In this process, where a debugger reaches it and no worker has to start."""
    yield None
    for job in jobs:
        yield run_job(job, cores)


def run_on_workers(jobs: Sequence[Job], cores: int) -> Stream:
    """Yields None once the work has started, then one result per job as they finish."""
    waiting = {job.cell.id: job for job in jobs}
    suspects: list[Job] = []
    while waiting:
        batch = [suspects.pop()] if suspects else list(waiting.values())
        try:
            for result in _parallel(batch, cores):
                if result:
                    del waiting[result.cell.id]
                yield result
        except BrokenProcessPool:
            in_flight = clear_unfinished(Path(batch[0].results_folder), waiting)
            # joblib drops the results that it had not handed over, but they are on disk.
            for job in (job for job in batch if job.cell.id in waiting):
                if result := job.stored() or (job.failure(DIED) if len(batch) == 1 else None):
                    del waiting[job.cell.id]
                    yield result
            if len(batch) > 1:  # each suspect gets a run by itself, so that only the guilty one fails
                suspects = [waiting[name] for name in in_flight if name in waiting] or [*waiting.values()][:1]


def _parallel(jobs: Sequence[Job], cores: int) -> Stream:
    from joblib import Parallel, delayed, parallel_config

    workers = min(cores, len(jobs))
    # joblib runs n_jobs=1 in this process, which a crash would take down; so two workers take turns.
    dispatch = {"pre_dispatch": 1, "batch_size": 1} if workers == 1 else {}
    # The token keeps joblib from reusing workers that hold another command's modules and folder.
    start = {"initializer": _start_worker, "initargs": (os.getpid(), uuid.uuid4())}
    with parallel_config("loky", inner_max_num_threads=1, **start):
        parallel = Parallel(max(workers, 2), return_as="generator_unordered", **dispatch)
        results = parallel(delayed(run_job)(job, cores // workers) for job in jobs)
    try:
        yield None
        for result in results:  # noqa: UP028 - `yield from` would close it outside the filter below
            yield result
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that Ctrl-C cancels
            results.close()


def _start_worker(parent: int, token: uuid.UUID) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()


def _exit_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(PARENT_CHECK_SECONDS)
    os._exit(1)
