"""Where MLflow's store is, and how to speak of it without giving away credentials."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

LOCAL_STORE = "mlflow.db"
SQLITE = "sqlite:///"
LOCAL_UI = "http://127.0.0.1:5000"


def tracking_uri() -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or SQLITE + LOCAL_STORE


def sqlite_file() -> Path | None:
    uri = tracking_uri()
    return Path(uri.removeprefix(SQLITE)).resolve() if uri.startswith(SQLITE) else None


def shown_uri() -> str:
    return re.sub(r"(?<=://).*@", "", tracking_uri()).partition("?")[0]


def without_credentials(text: str) -> str:
    uri = tracking_uri()
    secrets = re.findall(r"://(.*)@", uri) + re.findall(r"://[^:]*:(.*)@", uri) + re.findall(r"\?(.+)", uri)
    for secret in filter(None, secrets):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text


def how_to_open(experiment_id: str) -> str:
    # Without workflowType, MLflow opens on its GenAI tracing page.
    page = f"/#/experiments/{experiment_id}/runs?workflowType=machine_learning"
    if shown_uri().startswith(("http://", "https://")):
        return shown_uri().rstrip("/") + page
    return f"run `mlflow ui` in this folder, then open {LOCAL_UI}{page}"
