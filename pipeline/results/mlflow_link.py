"""Where a results folder's runs are in MLflow. Tracking writes it down, so that reports can link to them."""

import json
from pathlib import Path
from typing import NamedTuple

from pipeline.results.files import write_atomically

LINK_FILE = ".mlflow.json"


class MlflowLink(NamedTuple):
    address: str
    command: str  # that serves the address; empty for a server that is running anyway


def write_link(folder: Path, link: MlflowLink) -> None:
    write_atomically(folder / LINK_FILE, json.dumps(link._asdict()))


def read_link(folder: Path) -> MlflowLink | None:
    """None if the folder was never logged, or the file holds no web address."""
    try:
        link = MlflowLink(**json.loads((folder / LINK_FILE).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return link if str(link.address).startswith(("http://", "https://")) else None
