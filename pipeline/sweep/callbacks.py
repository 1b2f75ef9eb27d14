"""What Hydra hears of each job: the objective for a sweeper, and the events for the user's callbacks."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus
from hydra.types import HydraContext
from omegaconf import DictConfig, OmegaConf, read_write

from pipeline.scoring.report import ScoreRow
from pipeline.sweep.composer import Composer
from pipeline.sweep.overrides import escaped
from pipeline.sweep.settings import Plan
from pipeline.sweep.shard import shard_task


class NoObjective(Exception):
    """A job has no value of the objective, because its cell failed or the score is undefined."""


def job_return(overrides: Sequence[str], cells: Sequence[Sequence[ScoreRow]], plan: Plan) -> JobReturn:
    """Return the outcome of a job with these cells, one for each of the command's files.

    Its value is the objective's mean over them, a list for several objectives, or with none all the scores.
    """
    returned = JobReturn(overrides=list(overrides), status=JobStatus.COMPLETED)
    rows, wanted = [row for cell in cells for row in cell], plan.objectives
    values: dict[str, list[float]] = {}
    for row in rows:
        if row.value is not None:
            values.setdefault(row.score, []).append(row.value)
    means = {score: fmean(numbers) for score, numbers in values.items() if len(numbers) == len(cells)}
    lacking = [row for row in rows if (row.score in wanted and row.value is None) or row.status == "failed"]
    if set(wanted) - means.keys() or (lacking and not wanted):
        cause = f"{lacking[0].score} has no value: {lacking[0].reason}" if lacking else "a score is missing"
        returned.status, returned.return_value = JobStatus.FAILED, NoObjective(cause)
    elif wanted:
        returned.return_value = means[wanted[0]] if len(wanted) == 1 else [means[name] for name in wanted]
    else:
        returned.return_value = means
    return returned


class JobCallbacks:
    """Calls the user's callbacks, in this process. Without a `context` there are none."""

    def __init__(self, context: HydraContext | None, composer: Composer) -> None:
        self._hydra, self._composer = context.callbacks if context else None, composer
        self._running: dict[str, list[DictConfig]] = {}  # by cell id, the configs of its jobs
        self._jobs_started = 0

    def started(self, jobs: Sequence[tuple[list[str], str]], plan: Plan, results_folder: Path) -> None:
        """Announce these jobs, each given as its overrides and its cell's id."""
        self._plan = plan
        if not self._hydra:
            return
        if not plan.multirun:
            self._hydra.on_run_start(config=plan.config, config_name=self._composer.config_name)
        for overrides, cell_id in jobs:
            config = _with_job_folder(self._composer.compose(overrides, self._jobs_started), results_folder)
            self._jobs_started += 1
            self._running.setdefault(cell_id, []).append(config)
            self._hydra.on_job_start(config=config, task_function=shard_task)

    def ended(self, cell_ids: Iterable[str], rows: Mapping[str, Sequence[ScoreRow]]) -> None:
        for cell_id in cell_ids:
            for config in self._running.pop(cell_id, ()):
                assert self._hydra is not None
                returned = job_return(config.hydra.overrides.task, [rows[cell_id]], self._plan)
                keys: list[Any] = [key for key in config if key != "hydra"]
                returned.cfg = OmegaConf.masked_copy(config, keys)
                returned.hydra_cfg = OmegaConf.masked_copy(config, "hydra")
                returned.working_dir, returned.task_name = str(Path.cwd()), config.hydra.job.name
                self._hydra.on_job_end(config=config, job_return=returned)

    def command_ended(self) -> None:
        if self._hydra and not self._plan.multirun:
            self._hydra.on_run_end(config=self._plan.config, config_name=self._composer.config_name)


def _with_job_folder(config: DictConfig, results_folder: Path) -> DictConfig:
    """Make the folder in which callbacks may write for this job, and name it in the job's config."""
    with read_write(config.hydra):
        config.hydra.sweep.dir = config.hydra.run.dir = escaped(str(results_folder))
        folder = Path(results_folder, str(config.hydra.sweep.subdir)).resolve()
        config.hydra.runtime.output_dir = escaped(str(folder))
    folder.mkdir(parents=True, exist_ok=True)
    HydraConfig.instance().set_config(config)
    return config
