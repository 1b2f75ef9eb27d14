"""One command's cells, from the sweeper's first batch to the last. Hydra's plugins call into this."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cached_property, partial
from itertools import chain
from pathlib import Path
from typing import Any

from hydra.core.utils import JobReturn
from hydra.types import HydraContext
from omegaconf import DictConfig, read_write

from hydra_plugins import _disentanglement as plugins
from pipeline.core.console import say, with_progress
from pipeline.core.wording import counted
from pipeline.results.cells import CellResult, clear_unfinished
from pipeline.results.files import digest
from pipeline.results.folder import Results, write_results
from pipeline.results.locks import exclusive
from pipeline.sweep import naming, resuming, search
from pipeline.sweep.callbacks import JobCallbacks, job_return
from pipeline.sweep.cluster import Cluster
from pipeline.sweep.grid import grid_jobs
from pipeline.sweep.hydra_setup import run_hydra
from pipeline.sweep.job import Job, run_job
from pipeline.sweep.overrides import GROUPS, escaped, is_sweep, key_of, parsed, top_key
from pipeline.sweep.plan import Overrides, Planner
from pipeline.sweep.settings import CELL_KEYS, COMMAND_KEYS, Plan
from pipeline.sweep.shard import shard_task
from pipeline.sweep.vanished import keep_vanished
from pipeline.sweep.workers import Workers
from pipeline.tracking import Tracker


class DryRun(Exception):
    """Stops the sweeper once the cells have been listed."""


class Session(ExitStack):
    """Call `run` within it. It holds the results folder's lock and the workers until it ends.

    `display`, given the results, is the `Display` of a lone cell's scores while they are being calibrated.
    """

    plan: Plan
    folder: Path
    grid: list[list[str]]  # every job of the command, unless it is a search
    _engine: Workers | Cluster

    def __init__(self, planner: Planner, display: Callable[..., Any]) -> None:
        super().__init__()
        self.planner, self._display = planner, display
        self.results: Results | None = None  # None until the first batch has passed its checks
        self.callbacks = JobCallbacks(None, planner.composer)
        self.trials: list[tuple[Overrides, JobReturn]] = []  # of a search
        self._finished: dict[str, CellResult | None] = {}
        self._searching = False
        self._mark = uuid.uuid4().hex  # of the fits that force=true has made anew
        self._sweeper_config: DictConfig | None = None

    def run(self) -> None:
        """Compute the command's cells. Raises InputError, before anything is written, if it is wrong."""
        config = self.planner.first_config()
        self._searching = search.is_search(config)
        arguments = [*_first_arguments(self.planner), *search.sweeper_defaults(config)]
        self.grid = [] if self._searching else grid_jobs(self.planner, config)
        self.callback(plugins.session.reset, plugins.session.set(self))
        run_hydra(shard_task, arguments, self.planner.command.config_name)

    def run_again(self, searched: "Session", jobs: Sequence[Overrides]) -> list[JobReturn]:
        """Compute some jobs with the settings of a search, into the folder NAME-best beside its own."""
        self.planner.implied, self.planner.searched = searched.planner.implied, searched.planner.searched
        name = f"{searched.folder.name}-best"
        key = digest(name)
        folders = [searched.folder.with_name(name), searched.folder.with_name(f"{name}-{key[:6]}")]
        return self._launch(jobs, lambda first: replace(searched.plan, folders=folders, command_key=key))

    def attach(self, context: HydraContext, config: DictConfig) -> None:
        """Take what Hydra gives a launcher. `config` is the one that the sweeper sees."""
        self._sweeper_config = config
        self.callbacks = JobCallbacks(context if config.hydra.callbacks else None, self.planner.composer)

    def launch(self, batch: Sequence[Overrides]) -> list[JobReturn]:
        """Check a batch of jobs, compute what is not stored, and return each job's objective."""
        if self._searching:
            batch = [self.planner.trial(job) for job in batch]
            if self.results is None:
                self.planner.look_at_data(batch)
        returns = self._launch(batch, partial(self.planner.plan, search=self._searching))
        if self._searching:
            self.trials += zip(batch, returns, strict=True)
        return returns

    @cached_property
    def tracker(self) -> Tracker:
        assert self.results is not None
        enabled = self.plan.settings.tracking.enabled
        return Tracker(self.folder, self.results.manifest.mlflow_experiment, enabled=enabled)

    def _launch(self, batch: Sequence[Overrides], plan_of: Callable[[Overrides], Plan]) -> list[JobReturn]:
        added = self.planner.add(batch)
        kept = self._open(plan_of(added[0][0])) if self.results is None else []
        manifest = self.planner.manifest(self.plan)
        done = self._finished.keys() | {result.cell.id for result in kept}
        wanted = [cell for cell in manifest.cells if cell.id not in done]
        forced = self._mark if self.plan.settings.force else None
        stored, jobs = resuming.stored_and_missing(self.planner, self.plan, self.folder, wanted, forced)
        stored += kept
        if self.plan.settings.dry_run:
            _list_cells(Results(self.folder, manifest, {result.cell.id: result.rows for result in stored}))
            raise DryRun
        if jobs:
            for world in self.planner.checker.worlds.values():
                world.fetch()
        rows = {result.cell.id: result.rows for result in (*self._finished.values(), *stored) if result}
        self.results = results = Results(self.folder, manifest, rows, loaded=self._finished)
        resuming.start_folder(results, changing=bool(jobs))
        if stored:
            say(f"Reusing {counted(len(stored), 'stored cell')}; computing {len(jobs):,}.")

        self.callbacks.started(added, self.plan, self.folder)
        try:
            computed = chain(stored, self._start(jobs, results))
            for result in with_progress(computed, len(stored) + len(jobs), "Scoring"):
                self._finished[result.cell.id], rows[result.cell.id] = result, result.rows
                self.tracker.log_cell(result, manifest)
                self.callbacks.ended([result.cell.id], rows)
        except KeyboardInterrupt:
            self._engine.stop()
            rows |= {job.cell.id: whole.rows for job in jobs if (whole := job.stored())}
            raise
        finally:
            write_results(results)
        self.callbacks.ended(rows, rows)  # those that an earlier batch computed
        return [
            job_return(job, [rows[name] for _, name in added[at :: len(batch)] if name in rows], self.plan)
            for at, job in enumerate(batch)
        ]

    def _open(self, plan: Plan) -> list[CellResult]:
        """Say what was decided, and take the results folder. Return the results of vanished files."""
        self.plan, planner = plan, self.planner
        if plan.launcher == "local":
            self._engine = Workers(plan.cores, plan.joblib_options, chose=bool(plan.workers))
        else:
            self._engine = Cluster(plan, planner.composer, planner.command.config_dirs)
        self.callback(self._engine.stop)
        for line in (*planner.checker.lines, *planner.lines):
            say(line)
        inputs = {path for planned in planner.cells.values() for path in planned.inputs}
        self.folder = naming.chosen_folder(plan, planner.command.line)
        naming.require_ours(self.folder, inputs)
        kept = keep_vanished(planner, self.folder)
        if not plan.settings.dry_run:
            self._lock()
            free = naming.chosen_folder(plan, planner.command.line)
            if free != self.folder:  # another command came first
                naming.require_ours(free, inputs)
                self.folder = free
                self._lock()
        if self.folder != plan.folders[0]:
            say(f"These results go to {self.folder}, since {plan.folders[0]} holds another command's.")
        if kept:
            files = counted(len({result.cell.role("run") for result in kept}), "file")
            say(f"Keeping the scores of {files} that have gone. Use a new --name to leave them out.")
        if self._sweeper_config:
            with read_write(self._sweeper_config.hydra):  # a sweeper stores its own results there
                self._sweeper_config.hydra.sweep.dir = escaped(str(self.folder))
        return kept

    def _lock(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.enter_context(exclusive(self.folder))
        self.callback(clear_unfinished, self.folder)
        self.callback(self._engine.stop)  # before the lock goes

    def _start(self, jobs: Sequence[Job], results: Results) -> Iterator[CellResult]:
        alone = len(results.manifest.cells) == 1 and not self._searching
        display = partial(self._display, results) if alone else None
        # A single cell needs no worker, unless the user's code could end the process.
        needs_no_worker = alone and self.plan.launcher == "local" and not any(job.user_code for job in jobs)
        if self.plan.sequential or needs_no_worker:
            return (run_job(job, self.plan.cores, display) for job in jobs)
        computed = self._engine.start(jobs, display)
        _ = self.tracker  # MLflow loads while the others compute
        return computed


def _first_arguments(planner: Planner) -> list[str]:
    """Return Hydra's command line. It always asks for a multirun on our launcher, which holds the engine.

    Hydra composes once before the sweep, and would refuse an option of a swept group. So options are held
    back, as is the choice of a cluster; the planner adds them to each job.
    """
    passed = ["--multirun", "hydra.mode=MULTIRUN", "hydra/launcher=local"]
    for text in planner.typed.values():
        key = key_of(text)
        if top_key(key) == "hydra":
            held_back = key == "hydra.mode" or key.startswith(("hydra/launcher", "hydra.launcher"))
        else:
            known = key in (*GROUPS, *CELL_KEYS, *COMMAND_KEYS) or ("." not in key and parsed(text).is_add())
            held_back = not known and not is_sweep(text)
        passed += [] if held_back else [text]
    return passed


def _list_cells(results: Results) -> None:
    cells = results.manifest.cells
    for cell in cells:
        state = "stored" if cell.id in results.rows else "to run"
        print(f"{state}  {cell} metric=[{','.join(cell.config['metric'])}]")
    say(f"Dry run: {counted(len(cells), 'cell')} for {results.folder}, {len(results.rows):,} stored.")
