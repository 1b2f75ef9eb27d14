"""Writes the runs of one results folder. It deletes none, and changes nothing that a user has edited."""

import json
import math
import sys
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.tracking.connection import connect, open_experiment, writer_lock
from pipeline.tracking.contents import CELL_TAG, LABEL_TAGS, NAME_TAG, SUMMARY_KEYS_TAG, RunContents, Scores
from pipeline.tracking.location import folder_key, is_server, short_hash, sqlite_file

if TYPE_CHECKING:
    from mlflow.entities import Run

FOLDER_TAG = "pipeline.folder"  # a hash, since MLflow's filters cannot quote every name
WRITTEN_TAG = "pipeline.labels"  # a hash of each label as it was last written here, to notice a user's edit
NO_FILES_TAG = "pipeline.without_files"
CURRENT_TAG = "current"  # "true" while the run belongs to its name's results.csv
REWRITTEN_TAGS = ("pipeline.", "failed.", "command")  # any other, such as `notes`, may be a user's
SUPERSEDED = "[superseded] "
RUNS_PER_REQUEST = 200  # a server can take longer than the time limit to send 1,000
LONGEST_DATASET_NAME, LONGEST_DATASET_DIGEST, DATASETS_PER_REQUEST = 500, 36, 1000  # MLflow's limits


@dataclass(slots=True)
class LoggedRun:
    """The little that is kept in memory of a run in MLflow."""

    run_id: str
    name: str
    started_ms: int
    status: str
    deleted: bool
    current: bool
    has_files: bool
    scores: dict[str, float]
    unedited: dict[str, str]  # the labels that are still as they were written here: tag to hash

    @classmethod
    def of(cls, run: "Run") -> "LoggedRun":
        info, tags = run.info, run.data.tags
        written = zip(LABEL_TAGS, tags.get(WRITTEN_TAG, "").split(":"), strict=False)
        return cls(
            run_id=info.run_id,
            name=info.run_name,
            started_ms=info.start_time,
            status=info.status,
            deleted=info.lifecycle_stage == "deleted",
            current=tags.get(CURRENT_TAG) == "true",
            has_files=NO_FILES_TAG not in tags,
            scores={sys.intern(key): value for key, value in run.data.metrics.items()},
            unedited={tag: digest for tag, digest in written if digest == short_hash(tags.get(tag, ""))},
        )

    def contradicts(self, scores: Scores) -> bool:
        """Return whether it holds another value for one of these scores. MLflow cannot correct that."""
        return any(
            value is None or not math.isclose(value, self.scores[key])
            for key, value in scores.items()
            if key in self.scores
        )


def folder_filter(folder: Path) -> str:
    """Return MLflow's filter for the runs of one results folder."""
    return f"tags.`{FOLDER_TAG}` = '{folder_key(folder)}'"


class Runs:
    """The runs of one results folder. Its methods raise whatever MLflow's client does."""

    def __init__(self, folder: Path, experiment: str) -> None:
        self._folder_tags = {"name": folder.name, FOLDER_TAG: folder_key(folder)}
        self._store = sqlite_file()
        self._by_key: dict[str, list[LoggedRun]] = defaultdict(list)
        with writer_lock(self._store):
            self._client = connect()
            self.experiment = open_experiment(self._client, experiment)
            for run in self._search(folder_filter(folder)):
                logged, tags = LoggedRun.of(run), run.data.tags
                for key in (tags.get(CELL_TAG) or tags.get(SUMMARY_KEYS_TAG, "")).split(":"):
                    self._by_key[key].append(logged)
        # An experiment that was made through a server takes files through that server only.
        proxied = self.experiment.artifact_location.startswith("mlflow-artifacts:")
        self.takes_files = is_server() or not proxied
        self.written = 0  # runs that MLflow lacked, in whole or in part
        self.restored = 0

    def find(self, key: str, scores: Scores) -> LoggedRun | None:
        """Return the best run of this key that agrees with these scores. It may be deleted or unfinished."""
        return max(
            (run for run in self._by_key[key] if not run.contradicts(scores)),
            key=lambda run: (not run.deleted, run.status == "FINISHED", run.current, run.started_ms),
            default=None,
        )

    def log(self, contents: RunContents) -> LoggedRun:
        """Return the run of these contents, after creating, restoring or completing it as needed."""
        run = self.find(contents.key, contents.scores)
        if run and (self._is_complete(run, contents) or (run.deleted and not contents.current)):
            return run
        with writer_lock(self._store):
            if run is None:
                run = self._create(contents)
                self._fill(run, contents, contents.parameters, {})
            else:
                self._complete(run, contents)
        self.written += 1
        return run

    def update(self, run: LoggedRun, contents: RunContents) -> None:
        """Log the files of an existing run again."""
        with writer_lock(self._store):
            self._complete(run, contents)

    def relabel(self, run: LoggedRun, labels: Mapping[str, str], *, current: bool = True) -> None:
        """Refresh the run's `current` tag, and those of the given labels that no user has edited."""
        from mlflow.entities import RunTag

        name = labels.get(NAME_TAG, run.name.removeprefix(SUPERSEDED))
        changed = {
            tag: text
            for tag, text in {**labels, NAME_TAG: name if current else SUPERSEDED + name}.items()
            if tag in run.unedited and run.unedited[tag] != short_hash(text)
        }
        if run.deleted or not (changed or run.current != current):
            return
        with writer_lock(self._store):
            # Read it again, since somebody may have edited it while this command ran.
            run.unedited = LoggedRun.of(self._client.get_run(run.run_id)).unedited
            changed = {tag: text for tag, text in changed.items() if tag in run.unedited}
            run.unedited |= {tag: short_hash(text) for tag, text in changed.items()}
            run.name, run.current = changed.get(NAME_TAG, run.name), current
            tags = changed | {CURRENT_TAG: json.dumps(current)}
            if changed:
                tags[WRITTEN_TAG] = ":".join(run.unedited.get(tag, "") for tag in LABEL_TAGS)
            self._client.log_batch(run.run_id, tags=[RunTag(*tag) for tag in tags.items()], synchronous=True)

    def supersede_all_but(self, run_ids: Container[str]) -> None:
        for runs in self._by_key.values():
            for run in runs:
                if run.run_id not in run_ids:
                    self.relabel(run, {}, current=False)

    def set_experiment_tag(self, key: str, value: str) -> None:
        if self.experiment.tags.get(key) != value:
            with writer_lock(self._store):
                self._client.set_experiment_tag(self.experiment.experiment_id, key, value)

    def _search(self, query: str) -> Iterator["Run"]:
        from mlflow.entities import ViewType

        experiments, token = [self.experiment.experiment_id], None
        while True:
            page = self._client.search_runs(
                experiments, query, ViewType.ALL, RUNS_PER_REQUEST, page_token=token
            )
            yield from page
            if not (token := page.token):
                return

    def _is_complete(self, run: LoggedRun, contents: RunContents) -> bool:
        has_scores = all(key in run.scores for key, value in contents.scores.items() if value is not None)
        has_files = run.has_files or not self.takes_files
        return not run.deleted and run.status == contents.status and has_scores and has_files

    def _create(self, contents: RunContents) -> LoggedRun:
        tags = contents.tags | contents.labels | self._folder_tags | {CURRENT_TAG: "true"}
        tags[WRITTEN_TAG] = ":".join(short_hash(tags.get(tag, "")) for tag in LABEL_TAGS)
        if not self.takes_files:
            tags[NO_FILES_TAG] = "true"
        started_ms = round(1000 * contents.started)
        run = LoggedRun.of(
            self._client.create_run(self.experiment.experiment_id, started_ms, tags, tags[NAME_TAG])
        )
        self._by_key[contents.key].append(run)
        return run

    def _complete(self, run: LoggedRun, contents: RunContents) -> None:
        """Fill a run that was deleted, failed or half logged, so that it keeps its id and a user's notes."""
        if run.deleted:
            self._client.restore_run(run.run_id)
            run.deleted = False
            self.restored += 1
        stored = self._client.get_run(run.run_id).data
        outdated = {f"failed.{score}" for score in contents.scores} - contents.tags.keys()
        for tag in (outdated | ({NO_FILES_TAG} if self.takes_files else set())) & stored.tags.keys():
            self._client.delete_tag(run.run_id, tag)
        parameters = {key: text for key, text in contents.parameters.items() if key not in stored.params}
        tags = {
            tag: text
            for tag, text in contents.tags.items()
            if tag not in stored.tags or tag.startswith(REWRITTEN_TAGS)
        }
        self._fill(run, contents, parameters, tags)

    def _fill(
        self, run: LoggedRun, contents: RunContents, parameters: Mapping[str, str], tags: Mapping[str, str]
    ) -> None:
        """The status goes last, since it says that the run is whole."""
        from mlflow.entities import Metric, Param, RunTag

        if self.takes_files:
            for path, subfolder in contents.files.items():
                upload = self._client.log_artifacts if path.is_dir() else self._client.log_artifact
                upload(run.run_id, str(path), subfolder)
            run.has_files = True
        self._log_inputs(run, contents.inputs)
        scores = {key: value for key, value in contents.scores.items() if value is not None}
        points = [*((key, 0, value) for key, value in scores.items()), *contents.curves()]
        self._client.log_batch(
            run.run_id,
            # With the run's own start as timestamp, logging a score again adds no second point.
            [Metric(key, value, run.started_ms, step) for key, step, value in points],
            [Param(*parameter) for parameter in parameters.items()],
            [RunTag(*tag) for tag in tags.items()],
            synchronous=True,
        )
        ended_ms = run.started_ms + round(1000 * contents.seconds)
        self._client.set_terminated(run.run_id, contents.status, ended_ms)
        run.status, run.scores = contents.status, run.scores | scores

    def _log_inputs(self, run: LoggedRun, inputs: Mapping[str, str]) -> None:
        from mlflow.entities import Dataset, DatasetInput

        datasets = [
            Dataset(
                name=path[-LONGEST_DATASET_NAME:],
                digest=sha256[:LONGEST_DATASET_DIGEST],
                source_type="local",
                source=json.dumps({"uri": path}),
                profile=json.dumps({"sha256": sha256}),
            )
            for path, sha256 in inputs.items()
        ]
        for start in range(0, len(datasets), DATASETS_PER_REQUEST):
            batch = datasets[start : start + DATASETS_PER_REQUEST]
            self._client.log_inputs(run.run_id, [DatasetInput(dataset) for dataset in batch])
