"""One cluster job: a file of cells, run in a fresh process so that its code is never stale.

The file is also the job's lease: the submitter deletes it as it ends, and the job then stops.
"""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from pipeline.results.cells import CellResult, staged, write_result
from pipeline.sweep import identity
from pipeline.sweep.building import allow_imports_from
from pipeline.sweep.job import Job
from pipeline.sweep.workers import Workers

# The values of the cells' variables reach a job in this one, as JSON by their hashes, and never on disk.
CARRIER = "PIPELINE_SHARD_VARIABLES"
LEASE_CHECK_SECONDS = 2

Ending = tuple[list[CellResult], str]  # what a shard finished, and why it stopped short if it did


@dataclass(frozen=True)
class Shard:
    jobs: list[Job]
    working_folder: str
    config_dirs: list[str]
    cores: int

    def write(self, path: Path) -> None:
        bare = replace(self, jobs=[replace(job, environment={}) for job in self.jobs])
        path.write_bytes(TypeAdapter(Shard).dump_json(bare))

    @staticmethod
    def read(path: Path) -> "Shard":
        return TypeAdapter(Shard).validate_json(path.read_bytes())


def carried(jobs: Sequence[Job]) -> dict[str, str]:
    """Return the environment that brings these jobs' variables to their shards."""
    values = {job.cell.variables[name]: value for job in jobs for name, value in job.environment.items()}
    return {CARRIER: json.dumps(values)} if values else {}


def run_shard(path: Path, carrier: dict[str, str]) -> Ending:
    """Runs on the cluster. The results go back with it, since a shared folder may show new files late."""
    shard = Shard.read(path)
    process = subprocess.run(
        [sys.executable, "-m", __name__, str(path)],
        cwd=shard.working_folder,
        env=os.environ | carrier,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    sys.stderr.write(process.stderr)
    cause = process.stderr.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
    return [result for job in shard.jobs if (result := job.stored())], cause


def shard_task(config: Any) -> Ending:
    """The task function of `hydra.main`. Only a cluster's launcher calls it, with `shard` set to a file."""
    return run_shard(Path(config.shard), {})


def _main(path: Path) -> None:
    shard, values = Shard.read(path), json.loads(os.environ.pop(CARRIER, "{}"))
    if any(job.code != identity.scoring_digest() for job in shard.jobs):
        sys.exit("this node has other versions of pipeline or its numerical packages than the submitter")
    if any(key not in values for job in shard.jobs for key in job.cell.variables.values()):
        sys.exit(f"the cluster did not pass on the variable {CARRIER}, which holds hydra.job.env_set")
    allow_imports_from(shard.config_dirs)
    threading.Thread(target=_exit_without, args=[path], daemon=True).start()
    waiting = {
        job.cell.id: replace(job, environment={name: values[key] for name, key in job.cell.variables.items()})
        for job in shard.jobs
        if not job.stored()  # a requeued shard resumes
    }
    for result in Workers(shard.cores).start(list(waiting.values())):
        if not (job := waiting[result.cell.id]).stored():  # its worker died, which the submitter must hear
            with staged(job.folder) as folder:
                write_result(folder, result)


def _exit_without(lease: Path) -> None:
    while lease.exists():
        time.sleep(LEASE_CHECK_SECONDS)
    os._exit(1)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
