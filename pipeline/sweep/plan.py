"""Everything that is decided before a cell runs. Planning writes no result."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hydra.core.hydra_config import HydraConfig
from hydra.types import RunMode
from omegaconf import DictConfig, OmegaConf

from pipeline.core import InputError
from pipeline.core.errors import unknown_name
from pipeline.metrics import bundles
from pipeline.results.manifest import Manifest
from pipeline.sweep import identity, mistakes, naming
from pipeline.sweep.building import build_world
from pipeline.sweep.checking import CellChecker, PlannedCell, with_axes
from pipeline.sweep.command import Command, Run
from pipeline.sweep.composer import Composer, resolved
from pipeline.sweep.interpolations import scrubbed, variables_read
from pipeline.sweep.overrides import (
    GROUPS,
    by_key,
    expanded,
    is_sweep,
    key_of,
    literal,
    parsed,
    top_key,
    typed_overrides,
    with_metrics_joined,
)
from pipeline.sweep.search import check_objective
from pipeline.sweep.settings import CELL_KEYS, COMMAND_KEYS, CommandSettings, Plan, section

Overrides = Sequence[str]


class Planner:
    """Turns batches of jobs into checked cells. Each method raises InputError for a wrong command."""

    def __init__(self, command: Command, composer: Composer) -> None:
        self.command, self.composer, self.checker = command, composer, CellChecker(command)
        self.typed = typed_overrides(command)
        self.cells: dict[str, PlannedCell] = {}
        self.lines: list[str] = []  # what was decided, to be shown first
        self.searched: set[str] = set()  # the keys that a search samples
        self.implied: list[str] = []  # the defaults that suit the data
        self._jobs_seen = 0

    def first_config(self) -> DictConfig:
        """Return the config of the command's first job, as far as it is known before any sweeper runs."""
        texts = (text for text in self.typed.values() if not is_sweep(text) or key_of(text) in GROUPS)
        first = [expanded(text, self.composer.options)[0] for text in texts]
        return self.composer.whole(self.completed(first, self.command.runs[0]))

    def completed(self, job: Overrides, run: Run) -> list[str]:
        """Return the overrides that Hydra composes for a job on one file, less the options that it lacks."""
        return self.composer.applicable(self._asked(job, run))

    def look_at_data(self, jobs: Sequence[Overrides]) -> None:
        """Let the data choose the metrics and the encoder that the command leaves open, for all cells."""
        open_groups = {"metric", "encoder"} - {key_of(text) for text in jobs[0] if not parsed(text).is_add()}
        worlds = {tuple(text for text in job if top_key(key_of(text)) == "world"): job for job in jobs}
        if not open_groups or "experiment" in self.typed:
            return
        self._require_known_keys(list(worlds.values()), "world.")
        choices = [choice for job in worlds.values() for choice in self._default_choices(job)]
        if "encoder" in open_groups and len(encoders := {each.get("encoder") for each in choices}) == 1:
            self.implied += [f"encoder={name}" for name in encoders if name]
        if "metric" in open_groups and any(each.keys() - {"encoder"} for each in choices):
            unchanged = [text for text in jobs[0] if top_key(key_of(text)) != "metric"]
            usual = self.composer.job(self.completed(unchanged, self.command.runs[0])).values["metric"]
            self.implied.append(f"metric=[{','.join(_common_metrics(choices, usual))}]")

    def add(self, jobs: Sequence[Overrides]) -> list[tuple[list[str], str]]:
        """Check each job on each of the command's files. Return its final overrides and its cell's id."""
        self._require_known_keys(jobs)
        added = [self._added(job, run) for run in self.command.runs for job in jobs]
        self.checker.require_a_readable_file()
        return added

    def trial(self, sampled: Overrides) -> list[str]:
        """Return a job of a search, with the fixed overrides as they were typed."""
        fixed = [text for text in self.typed.values() if not is_sweep(text)]
        taken = {parsed(text).get_key_element() for text in fixed}
        chosen = [text for text in sampled if text.partition("=")[0] not in taken]
        self.searched |= set(map(key_of, chosen))
        return [*fixed, *chosen]

    def plan(self, overrides: Overrides, *, search: bool = False) -> Plan:
        """Return the settings of the whole command, taken from one of its jobs."""
        config = self.composer.whole(overrides)
        naming.describe_command(config, list(self.typed.values()))
        HydraConfig.instance().set_config(config)
        for key in set(map(str, config)) - {"hydra", *CELL_KEYS, *COMMAND_KEYS}:
            raise unknown_name("option", key, [*CELL_KEYS, *COMMAND_KEYS])
        settings = CommandSettings(**section(CommandSettings, resolved(config, COMMAND_KEYS)))
        self._refuse_shown_variables(config)
        asked_for_many = self.command.multirun or config.hydra.mode is RunMode.MULTIRUN
        multirun = asked_for_many or search or len(self.cells) > 1
        key = naming.command_key(self.command, self.typed.values(), self.checker.variables)
        names = [settings.name] if settings.name else naming.default_names(self.command, self.typed, key)
        folders = [naming.results_folder_of(config, name, multirun=multirun) for name in names]
        report = self.command.names_files or bool(config.hydra.runtime.choices.get("experiment"))
        plan = Plan(folders, key, settings, config, multirun, search, report)
        check_objective(
            plan, self.checker.declarations, direction_typed="hydra.sweeper.direction" in self.typed
        )
        mistakes.refuse_without_effect(plan, self.typed, [each.cell for each in self.cells.values()])
        return plan

    def manifest(self, plan: Plan) -> Manifest:
        """Return the record of all the cells added so far."""
        planned = list(self.cells.values())
        cells, axes = with_axes(planned, self.searched)
        experiment = plan.settings.tracking.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME", "")
        return Manifest(
            command=self.command.line,
            cells=cells,
            metrics=dict(self.checker.declarations),
            axes=axes,
            inputs={path: sha256 for each in planned for path, sha256 in each.inputs.items()},
            versions=dict(identity.versions()),
            code={"revision": identity.revision(), "source": identity.source_digest()},
            config_dirs=list(self.command.config_dirs),
            mlflow_experiment=experiment,
            report=plan.settings.report,
            command_key=plan.command_key,
        )

    def _asked(self, job: Overrides, run: Run) -> list[str]:
        literals = (
            literal(f"++{key}" if key[:4] == "run." else key, value) for key, value in run.values.items()
        )
        return with_metrics_joined(by_key([*self.implied, *job, *literals]))

    def _added(self, job: Overrides, run: Run) -> tuple[list[str], str]:
        overrides = self.completed(job, run)
        config = self.composer.job(overrides, self._jobs_seen)
        if run.peers and "world.peers" not in self.typed and self.checker.uses_peers(config):
            overrides.append(literal("world.peers", list(run.peers)))
            config = self.composer.job(overrides, self._jobs_seen)
        self._jobs_seen += 1
        planned = self.checker.planned(config)
        return overrides, self.cells.setdefault(planned.cell.id, planned).cell.id

    def _require_known_keys(self, jobs: Sequence[Overrides], prefix: str = "") -> None:
        """Raise InputError for an option that starts with `prefix`, and that none of the jobs has."""
        run, used, unused = self.command.runs[0], set[str](), dict[str, list[str]]()
        for job in jobs:
            if not used.issuperset(map(key_of, job)):
                overrides = self.completed(job, run)
                used |= set(map(key_of, overrides))
                unused |= dict.fromkeys(set(map(key_of, job)) - used, overrides)
        for key in sorted(unused.keys() - used):
            # An experiment's option lapses when the command picks another world, encoder or metric.
            lapsed = key not in self.typed and top_key(key) in self.typed
            if key.startswith(prefix) and not lapsed and top_key(key) not in self.searched:
                raise mistakes.unknown_key(key, self.composer.whole(unused[key]), self.composer)

    def _refuse_shown_variables(self, config: DictConfig) -> None:
        """A name or a caption cannot hide its text, so it may take none from an environment variable."""
        raw: Any = OmegaConf.to_container(config)
        variables = variables_read(raw) | next(iter(self.cells.values())).environment
        for key, value in resolved(config, ("name", "report", "tracking")).items():
            if "${" in repr(raw[key]) and scrubbed(repr(value), variables) != repr(value):
                raise InputError(
                    f"{key} would store the value of an environment variable. If it is no secret, write it "
                    "out or let the shell expand it, as in name=$NAME."
                )

    def _default_choices(self, job: Overrides) -> list[Mapping[str, str]]:
        """Return what the job's world suggests, on the first readable file of each setting."""
        choices: dict[str, Mapping[str, str]] = {}
        for run in (run for run in self.command.runs if run.setting not in choices):
            world = build_world(self.composer.job(self.completed(job, run)).values.get("world"))[0]
            try:
                choices[run.setting] = world.default_choices()
            except InputError:
                if not self.command.study:
                    raise
        return list(choices.values())


def _common_metrics(choices: Sequence[Mapping[str, str]], usual: Iterable[str]) -> list[str]:
    """Return one list of metrics for all the files of a table, so that they can be compared."""
    chosen = [choice.get("metric") for choice in choices]
    # The metrics for wide codes suit any code, while the usual ones would skip a wide one.
    names = [choice["first_metric"] for choice in choices if "first_metric" in choice]
    names += usual if None in chosen and "sparse" not in chosen else []
    names += filter(None, chosen)
    names += [name for choice in choices for name in choice.get("+metric", "").split(",") if name]
    return list(dict.fromkeys(member for name in names for member in bundles().get(name, [name])))
