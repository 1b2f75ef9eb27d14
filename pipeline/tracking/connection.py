"""Opens MLflow's client and the experiment to log to."""

import gc
import logging
import os
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from pipeline.core.console import say
from pipeline.results.files import write_atomically
from pipeline.results.locks import locked
from pipeline.tracking.location import (
    ARTIFACTS_FOLDER,
    LOCAL_STORE,
    artifact_folder,
    short_hash,
    sqlite_file,
    sqlite_uri,
    tracking_uri,
)

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

DEFAULT_EXPERIMENT = "disentanglement"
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


def writer_lock(store: Path | None) -> AbstractContextManager[object]:
    """Wait for other commands that write to this SQLite file, where SQLite would give up."""
    return locked(Path(f"{store}.lock")) if store else nullcontext()


def connect() -> "MlflowClient":
    """Return a client of the configured store, which is created if need be. Hold the writer lock."""
    for name, value in ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    for name in ("mlflow", "alembic", "urllib3"):  # their messages may quote a URI with its password
        logging.getLogger(name).setLevel(logging.CRITICAL)
    if "mlflow" in sys.modules or not gc.isenabled():
        return _client()
    # Loading MLflow makes a million lasting objects, which the collector would search again and again.
    gc.disable()
    try:
        return _client()
    finally:
        gc.freeze()
        gc.enable()


def _client() -> "MlflowClient":
    from mlflow import MlflowClient

    store = sqlite_file()
    if store is None:
        return MlflowClient(tracking_uri())
    if not store.exists() or not store.stat().st_size:
        with TemporaryDirectory(ignore_cleanup_errors=True) as scratch:  # a kill would leave it unusable
            MlflowClient(sqlite_uri(Path(scratch, LOCAL_STORE)))
            store.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(store, Path(scratch, LOCAL_STORE).read_bytes())
    return MlflowClient(sqlite_uri(store))


def open_experiment(client: "MlflowClient", name: str) -> "Experiment":
    """Return the active experiment of this name. Without a name, MLflow's variables choose it."""
    name = name or _name_from_environment(client)
    experiment = client.get_experiment_by_name(name) or _create_experiment(client, name)
    if experiment.lifecycle_stage == "deleted":  # it keeps its name, so no other can be made
        client.restore_experiment(experiment.experiment_id)
        say(f"Restored the MLflow experiment {name}, which had been deleted.")
    if _was_moved(experiment):  # MLflow cannot change where an experiment keeps its files
        old_name = f"{name} (before move {experiment.experiment_id})"
        client.rename_experiment(experiment.experiment_id, old_name)
        experiment = _create_experiment(client, name)
        say(
            f"This folder has moved, so its earlier MLflow runs stay in the experiment '{old_name}'. "
            "`python -m pipeline sync` logs all stored results to the new one."
        )
    return experiment


def _name_from_environment(client: "MlflowClient") -> str:
    name, number = os.environ.get("MLFLOW_EXPERIMENT_NAME"), os.environ.get("MLFLOW_EXPERIMENT_ID")
    return name or (client.get_experiment(number).name if number else DEFAULT_EXPERIMENT)


def _create_experiment(client: "MlflowClient", name: str) -> "Experiment":
    root = Path(ARTIFACTS_FOLDER).absolute()
    # MLflow reads its default location as a URI without having quoted it as one.
    needs_quoting = sqlite_file() is not None and bool(set("%?#") & set(str(root)))
    location = (root / short_hash(name)).as_uri() if needs_quoting else None
    return client.get_experiment(client.create_experiment(name, location))


def _was_moved(experiment: "Experiment") -> bool:
    """Return whether the store is in this project, but keeps its files where the project once was."""
    store, old = sqlite_file(), artifact_folder(experiment.artifact_location)
    if not (store and old and store.is_relative_to(Path().resolve()) and old.parent.name == ARTIFACTS_FOLDER):
        return False
    here = Path(ARTIFACTS_FOLDER, old.name).absolute()
    return old.resolve() != here.resolve() and (here.exists() or not old.parents[1].exists())
