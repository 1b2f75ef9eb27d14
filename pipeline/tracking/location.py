"""Where MLflow's store and its pages are, named without giving away credentials."""

import os
import re
import shlex
import sqlite3
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, unquote, urlparse

from pipeline.results.files import digest
from pipeline.results.folder import OUTPUTS

LOCAL_STORE = "mlflow.db"
ARTIFACTS_FOLDER = "mlruns"  # MLflow's default, in the working folder
LOCAL_UI = "http://127.0.0.1:5000"
LOCAL_SCHEMES = ("sqlite", "postgresql", "mysql", "mssql", "file", "")  # the stores that `mlflow ui` serves
LONGEST_CAUSE = 500
MODEL_TRAINING = "workflowType=machine_learning"  # without it, MLflow opens on its GenAI pages


@dataclass(frozen=True)
class Pages:
    """The pages of one results folder in MLflow's UI, as links that are relative to its address."""

    experiment_id: str
    view_key: str

    @property
    def all_runs(self) -> str:
        return f"#/experiments/{self.experiment_id}/runs?{MODEL_TRAINING}"

    @property
    def view(self) -> str:
        return f"{self.all_runs}&viewStateShareKey={self.view_key}"

    def run(self, run_id: str, artifact: str = "") -> str:
        tab = f"/artifacts/{quote(artifact)}" if artifact else ""
        return f"#/experiments/{self.experiment_id}/runs/{run_id}{tab}?{MODEL_TRAINING}"


def short_hash(value: object) -> str:
    """Return 16 hex digits for a JSON value. Stored runs are found by them, so this must never change."""
    return digest(value)[:16]


def folder_key(folder: Path) -> str:
    """Return a hash of a results folder's name, or of its path if it lies outside outputs/."""
    path, project = folder.absolute(), Path().absolute()
    if path.parent.resolve() == OUTPUTS.resolve():
        return short_hash(folder.name)
    return short_hash(f"./{path.relative_to(project).as_posix()}" if project in path.parents else str(path))


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{LOCAL_STORE}"


def is_server() -> bool:
    return urlparse(tracking_uri()).scheme in ("http", "https")


def sqlite_file() -> Path | None:
    """Return the absolute path of the store, or None if it is no SQLite file."""
    if not tracking_uri().startswith("sqlite"):
        return None
    from sqlalchemy import make_url

    url = make_url(tracking_uri())
    plain_file = url.database not in (None, "", ":memory:") and "uri" not in url.query
    return Path(str(url.database)).resolve() if plain_file else None


def sqlite_uri(path: Path) -> str:
    """Return a URI for this file, quoted, with the options (such as `?timeout=30`) of the configured URI."""
    from sqlalchemy import make_url

    url = make_url(tracking_uri()).set(database=path.as_posix())
    if make_url(url.render_as_string()).database != url.database:
        raise ValueError(f"a path such as {path} needs SQLAlchemy 2.1 or later")
    return url.render_as_string()


def artifact_folder(location: str) -> Path | None:
    """Return the folder of an artifact location, or None if it is not on this machine."""
    from urllib.request import url2pathname

    parts = urlparse(location)
    if parts.scheme == "file":
        return Path(url2pathname(f"//{parts.netloc}{parts.path}" if parts.netloc else parts.path))
    if len(parts.scheme) == 1:  # a Windows drive
        return Path(unquote(location.replace("\\", "/")))
    return None if parts.scheme else Path(unquote(location))


def public_uri() -> str:
    """Return the store's URI without its user, password and query."""
    uri = tracking_uri()
    return uri if uri.startswith("sqlite") else re.sub(r"(?<=://).*@", "", uri).partition("?")[0]


def without_credentials(text: str) -> str:
    if (uri := tracking_uri()) == public_uri():
        return text
    secrets = re.findall(r"://(.*)@", uri) + re.findall(r"://[^:]*:(.*)@", uri) + re.findall(r"\?(.+)", uri)
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def ui_address() -> str | None:
    """Return the address of the store's UI, or None if it is unknown, as for Databricks or a plugin."""
    uri = tracking_uri()
    if is_server():
        return f"{public_uri().rstrip('/')}/"
    is_local = urlparse(uri).scheme.partition("+")[0] in LOCAL_SCHEMES or Path(uri).drive
    return f"{LOCAL_UI}/" if is_local and uri not in ("databricks", "databricks-uc") else None


def ui_command() -> str:
    """Return the command that serves this store's UI from the working folder."""
    path = sqlite_file()
    # A bare `mlflow ui` prefers a file store in ./mlruns to ./mlflow.db.
    if path == Path(LOCAL_STORE).resolve() and not any(Path(ARTIFACTS_FOLDER).glob("*/meta.yaml")):
        return "mlflow ui"
    if tracking_uri() != public_uri():
        variable = "%MLFLOW_TRACKING_URI%" if os.name == "nt" else "$MLFLOW_TRACKING_URI"
        return f'mlflow ui --backend-store-uri "{variable}"'
    uri = f'"{tracking_uri()}"' if os.name == "nt" else shlex.quote(tracking_uri())
    return f"mlflow ui --backend-store-uri {uri}"


def root_error(error: BaseException) -> BaseException:
    """Return the system's own error if there is one, such as "Connection refused". MLflow's buries it."""
    inner: BaseException | None = error
    while inner:
        error = inner if isinstance(inner, OSError | sqlite3.Error) else error
        inner = inner.__cause__ or inner.__context__
    return error


def cause_of(error: BaseException) -> str:
    """Return one line that says what went wrong, without credentials."""
    text = str(root_error(error)) or type(error).__name__
    return " ".join(without_credentials(text).split())[:LONGEST_CAUSE]
