import csv
import os
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from pipeline.cli.main import main
from tests.tracking.mlflow_runs import client

os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"


@dataclass
class Outcome:
    code: int
    out: str
    err: str


class Cli:
    """Runs `python -m pipeline ...` in this process, in an empty folder, with tracking off unless asked."""

    def __init__(self, capfd, monkeypatch):
        self.capfd = capfd
        self.monkeypatch = monkeypatch

    def __call__(self, *arguments, tracking=False):
        arguments = [str(argument) for argument in arguments]
        first = arguments[0] if arguments else ""
        if not tracking and (first == "score" or not first.isidentifier()):
            arguments.append("tracking.enabled=false")
        if not tracking and first == "report" and "--no-tracking" not in arguments:
            arguments.append("--no-tracking")
        self.monkeypatch.setattr(sys, "argv", ["pipeline", *arguments])
        self.capfd.readouterr()
        try:
            code = main(arguments)
        except SystemExit as stop:
            code = stop.code
        return Outcome(code, *self.capfd.readouterr())

    def rows(self, name):
        with Path("outputs", name, "results.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    for name in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr("pipeline.sweep.identity._executed", {})  # an earlier test's files may have changed
    yield Cli(capfd, monkeypatch)
    for name, module in list(sys.modules.items()):  # the next test may have a module of the same name
        if str(vars(module).get("__file__")).startswith(str(tmp_path)):
            del sys.modules[name]


@pytest.fixture
def no_workers(monkeypatch):
    """Runs cells in this process, since starting a worker costs more than all of a test's cells."""
    monkeypatch.setattr("pipeline.sweep.settings.Plan.sequential", True)


@pytest.fixture
def no_report(monkeypatch):
    """Skips the summary figure and the report, since drawing takes most of a small command's time."""
    monkeypatch.setattr("pipeline.cli.sweeping._write_figures", lambda *arguments: True)


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    client(folder)
    return folder / "mlflow.db"


@pytest.fixture
def tracked(cli, empty_store):
    """Like `cli`, but it logs to ./mlflow.db."""
    shutil.copy(empty_store, "mlflow.db")  # creating one costs seconds
    return lambda *arguments: cli(*arguments, tracking=True)
