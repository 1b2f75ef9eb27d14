"""Keeps exactly one run per entry of a results folder, whatever was interrupted before."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.app.provenance import digest
from pipeline.app.tracking.connection import connect, open_experiment, writer_lock
from pipeline.app.tracking.direct import DirectWriter
from pipeline.app.tracking.entries import Entry
from pipeline.app.tracking.location import sqlite_file

if TYPE_CHECKING:
    from mlflow.entities import Run

FOLDER_TAG = "pipeline.folder"  # a hash of the name, since MLflow's filters cannot quote every name
STATE_TAG = "pipeline.state"  # the entry's key and digests
PAGE = 1000


@dataclass(frozen=True)
class Logged:
    run_id: str
    artifact_uri: str
    started_ms: int
    ended: bool
    key: str
    scores_digest: str
    files_digest: str

    @classmethod
    def of(cls, run: "Run") -> "Logged":
        key, scores, files = [*run.data.tags.get(STATE_TAG, "").split(":"), "", ""][:3]
        ended = run.info.status in ("FINISHED", "FAILED")
        return cls(run.info.run_id, run.info.artifact_uri, run.info.start_time, ended, key, scores, files)


def _state(entry: Entry) -> str:
    return f"{entry.key}:{entry.scores_digest}:{entry.files_digest}"


class RunWriter:
    def __init__(self, name: str, experiment: str) -> None:
        self.tags = {"name": name, FOLDER_TAG: digest(name)[:16]}
        self.lock = writer_lock()
        with self.lock:
            self.client = connect()
            opened = open_experiment(self.client, experiment)
            self.experiment_id, self.artifact_root = opened.experiment_id, Path(opened.artifact_location)
            self.logged = {run.key: run for run in map(Logged.of, self._stored_runs())}
            store = sqlite_file()
            self._direct = None
            if store and self.artifact_root.is_absolute() and DirectWriter.understands(store):
                self._direct = DirectWriter(store, self.experiment_id)

    def write(self, entry: Entry) -> bool:
        """Whether MLflow lacked any of it."""
        run = self.logged.get(entry.key)
        same_scores = run is not None and run.scores_digest == entry.scores_digest
        if run and same_scores and run.ended and run.files_digest == entry.files_digest:
            return False
        with self.lock:
            if run and same_scores:  # reopened, so that an interruption is noticed next time
                self.client.update_run(run.run_id, status="RUNNING")
                self._fill(run, entry)
                return True
            if run:
                self.client.delete_run(run.run_id)
            self._create(entry)
        return True

    def _stored_runs(self) -> Iterator["Run"]:
        query, token = f"tags.`{FOLDER_TAG}` = '{self.tags[FOLDER_TAG]}'", None
        while True:
            page = self.client.search_runs([self.experiment_id], query, max_results=PAGE, page_token=token)
            yield from page
            if not (token := page.token):
                return

    def _create(self, entry: Entry) -> None:
        tags = entry.tags | self.tags | {STATE_TAG: _state(entry)}
        if self._direct:
            run_id = uuid.uuid4().hex
            artifact_uri = str(self.artifact_root / run_id / "artifacts")
            self._log_artifacts(artifact_uri, entry)
            self._direct.add(run_id, entry, tags, artifact_uri)
        else:
            run = self.client.create_run(self.experiment_id, entry.times_ms()[0], tags, entry.title)
            self._fill(Logged.of(run), entry)

    def _fill(self, run: Logged, entry: Entry) -> None:
        from mlflow.entities import Metric, Param, RunTag

        # With the run's own start as timestamp, logging a score again adds no second point.
        scores = [Metric(name, value, run.started_ms, 0) for name, value in entry.scores.items()]
        parameters = [Param(key, value) for key, value in entry.parameters.items()]
        tags = [] if run.files_digest == entry.files_digest else [RunTag(STATE_TAG, _state(entry))]
        self.client.log_batch(run.run_id, scores, parameters, tags)
        self._log_artifacts(run.artifact_uri, entry)
        start, end = entry.times_ms()
        self.client.set_terminated(run.run_id, entry.status, run.started_ms + end - start)

    def _log_artifacts(self, artifact_uri: str, entry: Entry) -> None:
        """The client's own artifact calls would first fetch the whole run again."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        repository = get_artifact_repository(artifact_uri, self.client.tracking_uri)
        for path, subfolder in entry.artifacts.items():
            (repository.log_artifacts if path.is_dir() else repository.log_artifact)(str(path), subfolder)
