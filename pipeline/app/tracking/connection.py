"""Opens MLflow's store: created safely, repaired after a move, and quick to give up on a dead server."""

import logging
import os
import sqlite3
from contextlib import AbstractContextManager, closing, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pipeline.app.tracking.location import SQLITE, sqlite_file, tracking_uri
from pipeline.store.files import write_atomically

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

ARTIFACTS = "mlruns"
# MLflow's own defaults wait 4 minutes for a server that is down and 20 for one that is silent.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "5",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_CONFIGURE_LOGGING": "false",
}


def writer_lock() -> AbstractContextManager[object]:
    """SQLite takes one writer at a time, and gives up on a busy database; this waits instead."""
    from filelock import FileLock

    path = sqlite_file()
    return FileLock(f"{path}.lock", poll_interval=0.005) if path else nullcontext()


def connect() -> "MlflowClient":
    """Call it under the writer lock."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    for name in ("mlflow", "alembic", "urllib3"):  # their messages may quote a URI with its password
        logging.getLogger(name).setLevel(logging.CRITICAL)
    from mlflow import MlflowClient

    path = sqlite_file()
    if path is None:
        return MlflowClient(tracking_uri())
    if not path.exists():
        _create(path)
    _follow_move(path)
    return MlflowClient(_uri(path))


def open_experiment(client: "MlflowClient", name: str) -> "Experiment":
    experiment = client.get_experiment_by_name(name) or client.get_experiment(client.create_experiment(name))
    if experiment.lifecycle_stage == "deleted":  # it keeps its name, so no other can be made
        client.restore_experiment(experiment.experiment_id)
    return experiment


def _uri(path: Path) -> str:
    return f"{SQLITE}{path}"


def _create(path: Path) -> None:
    """MLflow's schema migrations are not atomic, and an interrupted store is broken for good."""
    from mlflow import MlflowClient

    with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        built = Path(scratch, path.name)
        MlflowClient(_uri(built))
        write_atomically(path, built.read_bytes())


def _follow_move(path: Path) -> None:
    """MLflow stores artifact paths whole, so after a move it would read and write the old folder."""
    with closing(sqlite3.connect(path, timeout=60)) as database, database:
        for number, old in database.execute(
            "SELECT experiment_id, artifact_location FROM experiments"
        ).fetchall():
            new = path.parent / ARTIFACTS / str(number)
            was_local = Path(old or "").is_absolute() and Path(old).parts[-2:] == new.parts[-2:]
            if was_local and Path(old) != new and new.exists():
                database.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", (str(new), number)
                )
                database.execute(
                    "UPDATE runs SET artifact_uri = replace(artifact_uri, ?, ?) WHERE experiment_id = ?",
                    (old, str(new), number),
                )
