import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from pipeline.app.tracking.direct import COLUMNS, DirectWriter
from pipeline.app.tracking.location import how_to_open, without_credentials
from tests.app.mlflow_runs import artifact_names, assert_one_finished_run_per_cell, client, runs
from tests.app.plugins import write_plugins

QUICK = ["metric=mig", "samples=300", "figures=false"]


@pytest.fixture(scope="module")
def empty_store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("store")
    client(folder)
    return folder / "mlflow.db"


@pytest.fixture
def tracked(cli, empty_store):
    shutil.copy(empty_store, "mlflow.db")  # creating one costs seconds
    return lambda *arguments: cli(*arguments, tracking=True)


def test_a_run_holds_parameters_scores_versions_and_artifacts(cli):
    outcome = cli("world=correlated", "metric=[mig,alignment]", "calibrate=true", "name=a", tracking=True)
    assert "/runs?workflowType=machine_learning" in outcome.out
    (run,) = runs()
    mig = cli.rows("a")[0]
    assert run.info.run_name == "disentangled seed=0 correlated"
    assert (run.data.metrics["mig"], run.data.metrics["mig.chance"]) == (
        float(mig["value"]),
        float(mig["chance"]),
    )
    expected = {"world": "correlated", "world.rho": "0.5", "metric.mig.bins": "24", "seed": "0"}
    assert expected.items() <= run.data.params.items()
    assert float(run.data.params["world.realised_correlation"]) == pytest.approx(0.707, abs=0.02)
    assert run.data.tags["name"] == "a"
    assert f"numpy {np.__version__}" in run.data.tags["versions"]
    assert "no strategies" in run.data.tags["skipped.align_task"]
    assert {"config.yaml", "mi_matrix.csv", "mi_matrix.png", "per_factor.csv"} <= artifact_names(run)
    assert run.info.artifact_uri.startswith(str(Path.cwd() / "mlruns"))


def test_the_direct_writer_stores_what_mlflows_client_stores(tracked, empty_store, monkeypatch):
    def whole_store():
        (run,) = runs()
        with closing(sqlite3.connect("mlflow.db")) as database:
            lines = [line for line in database.iterdump() if run.info.run_id in line]
        return sorted(line.replace(run.info.run_id, "RUN") for line in lines), artifact_names(run)

    assert DirectWriter.understands(empty_store)
    tracked(*QUICK, "metric=[mig,alignment]", "name=a")
    direct = whole_store()
    client().delete_run(runs()[0].info.run_id)
    monkeypatch.setitem(COLUMNS, "runs", "another schema")
    tracked("sync")
    assert whole_store() == direct


def test_a_repeated_sweep_has_one_run_per_cell_and_one_summary(tracked):
    for more in ([], [], ["force=true"]):
        assert tracked("-m", "seed=0,1", 'name="it\'s `odd`"', *QUICK, *more).code == 0
    assert_one_finished_run_per_cell(2)
    (summary,) = runs(summaries=True)
    assert not summary.data.metrics
    assert {"summary.png", "results.csv", "manifest.json"} <= artifact_names(summary)


def test_a_failed_run_is_replaced_once_the_cell_succeeds(tracked):
    line = [*write_plugins("."), *QUICK, "metric=spread", "metric.spread.at=[0]"]
    tracked(*line)
    assert [run.info.status for run in runs()] == ["FAILED"]
    Path("mended").touch()
    tracked(*line)
    assert_one_finished_run_per_cell(1)


def test_a_half_logged_run_is_finished_rather_than_repeated(tracked):
    tracked(*QUICK)
    (run,) = runs()
    client().update_run(run.info.run_id, status="RUNNING")
    shutil.rmtree(run.info.artifact_uri)
    tracked(*QUICK)
    assert_one_finished_run_per_cell(1)
    assert "config.yaml" in artifact_names(run)


def test_a_deleted_experiment_is_restored(tracked):
    tracked(*QUICK)
    client().delete_experiment(runs()[0].info.experiment_id)
    assert "MLflow at" not in tracked(*QUICK, "seed=1").err
    assert_one_finished_run_per_cell(2)


def test_sync_logs_what_was_not_tracked_and_rebuilds_a_deleted_store(cli, tracked, empty_store):
    cli(*QUICK, "name=a")
    cli(*QUICK, "name=a", "seed=1")
    assert "a: 2 runs logged" in tracked("sync").out
    assert "a: 0 runs logged" in tracked("sync").out
    before = {run.data.tags["cell"]: run.data.metrics for run in runs()}
    client().delete_run(runs()[0].info.run_id)
    assert "a: 1 run logged" in tracked("sync").out
    assert {run.data.tags["cell"]: run.data.metrics for run in runs()} == before


def test_sync_completes_the_table_of_a_command_that_was_killed(cli, tracked):
    cli(*QUICK, "name=a")
    table = Path("outputs/a/results.csv")
    whole = table.read_text()
    table.write_text(whole.splitlines()[0])
    tracked("sync")
    assert table.read_text() == whole


def test_a_broken_store_costs_no_result(cli):
    Path("mlflow.db").write_text("not a database")
    outcome = cli(*QUICK, "name=a", tracking=True)
    assert outcome.code == 0
    assert "pipeline sync" in outcome.err
    assert cli.rows("a")[0]["status"] == "ok"
    assert cli("sync").code == 1


@pytest.mark.parametrize(
    "uri", ["https://ann:s3%2Fcr@t@127.0.0.1:1/ml", "https://127.0.0.1:1/ml?token=s3cret"]
)
def test_credentials_are_never_shown(monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert how_to_open("1").startswith("https://127.0.0.1:1/ml/#/experiments/1/")
    assert "s3" not in without_credentials(f"request to {uri} failed")
