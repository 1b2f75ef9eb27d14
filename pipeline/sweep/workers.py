"""Runs jobs on this machine's joblib workers, and outlives any of them."""

import gc
import os
import signal
import tempfile
import threading
import time
import warnings
from collections.abc import Generator, Iterator, Mapping, Sequence
from concurrent.futures.process import BrokenProcessPool
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from pipeline.results.cells import CellResult, clear_unfinished, is_alive
from pipeline.results.locks import Lock, locked
from pipeline.sweep.identity import watch_imports
from pipeline.sweep.job import Display, Job, run_job

PARENT_CHECK_SECONDS = 0.25

_held_by_worker = ExitStack()


class Workers:
    """The worker processes of one command. `options` go to `joblib.Parallel`.

    There is one for each core, or for each GPU if the encoders use any, unless the user `chose` the number.
    """

    def __init__(self, cores: int, options: Mapping[str, Any] | None = None, *, chose: bool = False) -> None:
        self.cores, self._options, self._chose = cores, dict(options or {}), chose
        self._running: Generator[CellResult] | None = None
        # A new name also keeps joblib from reusing workers that hold another command's modules.
        self._scratch = tempfile.TemporaryDirectory(ignore_cleanup_errors=True)

    def start(self, jobs: Sequence[Job], display: Display | None = None) -> Iterator[CellResult]:
        """Start the jobs now. The iterator gives one result for each, as they finish."""
        if jobs:
            self._submit(jobs, display)
        return self._results(jobs)

    def stop(self) -> None:
        """Cancel whatever is still running."""
        if self._running:
            with warnings.catch_warnings(action="ignore"):  # joblib warns of the tasks that it cancels
                self._running.close()
        self._scratch.cleanup()

    def _submit(self, jobs: Sequence[Job], display: Display | None = None) -> None:
        from joblib import Parallel, delayed, parallel_config

        named = {device for job in jobs if (device := gpu_of(job.cell.config))}
        shared_out = visible_gpus() if named == {"cuda"} else []
        workers = min(self.cores, len(jobs))
        if named and not self._chose:
            workers = min(workers, len(shared_out or named))
        # joblib runs n_jobs=1 in this process, which a crash would take down; so two workers take turns.
        options = self._options | ({"pre_dispatch": 1, "batch_size": 1} if workers == 1 else {})
        start = {"initializer": _start_worker, "initargs": (os.getpid(), self._scratch.name, shared_out)}
        with parallel_config("loky", inner_max_num_threads=1, **start):
            parallel = Parallel(max(workers, 2), return_as="generator_unordered", **options)
            threads = self.cores // workers
            self._running = parallel(delayed(run_job)(job, threads, display) for job in jobs)

    def _results(self, jobs: Sequence[Job]) -> Iterator[CellResult]:
        waiting = {job.cell.id: job for job in jobs}
        batch, suspects = list(jobs), []
        while waiting:
            try:
                for result in self._running or ():
                    del waiting[result.cell.id]
                    yield result
            except BrokenProcessPool:
                in_flight = clear_unfinished(Path(batch[0].results_folder))
                # joblib drops the results that it had not handed over, but they are on disk.
                for job in (job for job in batch if job.cell.id in waiting):
                    if outcome := job.stored() or (job.failure(_died(job)) if len(batch) == 1 else None):
                        del waiting[job.cell.id]
                        yield outcome
                if len(batch) > 1:  # each suspect gets a run by itself, so that only the guilty one fails
                    suspects = [waiting[name] for name in in_flight if name in waiting]
                    suspects = suspects or [*waiting.values()][:1]
            if waiting:
                batch = [suspects.pop()] if suspects else list(waiting.values())
                self._submit(batch)


def gpu_of(config: Mapping[str, Any]) -> str | None:
    """Return the `device` option of a cell's encoder, if it names a GPU."""
    device = config["encoder"].get("device")
    return device if isinstance(device, str) and device.startswith(("cuda", "mps")) else None


def visible_gpus() -> list[str]:
    """Return the CUDA devices, as CUDA_VISIBLE_DEVICES names them."""
    if listed := os.environ.get("CUDA_VISIBLE_DEVICES"):
        return listed.split(",")
    with suppress(ImportError):
        import torch

        return [str(number) for number in range(torch.cuda.device_count())]
    return []


def _died(job: Job) -> str:
    users_code = f", or the code in {', '.join(job.user_code)} ends it" if job.user_code else ""
    return f"the worker process died, as it does when memory runs out or native code crashes{users_code}"


def _start_worker(parent: int, scratch: str, gpus: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    if gpus:  # joblib does not number its workers, so each takes the first number that no other holds
        number = 0
        while _held_by_worker.enter_context(locked(Path(scratch, str(number)), wait=False)) is Lock.BUSY:
            number += 1
        os.environ["CUDA_VISIBLE_DEVICES"] = gpus[number % len(gpus)]

    def exit_with_parent() -> None:
        while is_alive(parent):
            time.sleep(PARENT_CHECK_SECONDS)
        os._exit(1)

    is_alive(parent)  # imports psutil now, so that it is not taken for the user's
    threading.Thread(target=exit_with_parent, daemon=True).start()
    watch_imports()
    gc.freeze()  # the libraries' objects last, so the collector need not search them
