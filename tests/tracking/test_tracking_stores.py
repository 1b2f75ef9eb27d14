"""Where the runs go: paths, URIs, environment variables, and stores that are old, moved or damaged."""

import errno
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from pipeline.results.mlflow_link import read_link
from pipeline.tracking import location
from tests.tracking.mlflow_runs import QUICK, artifact_names, assert_one_finished_run_per_cell, client, runs


@pytest.mark.parametrize("name", ["a%20b", "a?b#c"])
@pytest.mark.slow
def test_a_project_path_that_looks_like_a_uri_keeps_everything_inside(tracked, tmp_path, monkeypatch, name):
    (project := tmp_path / name).mkdir()
    shutil.move("mlflow.db", project)
    monkeypatch.chdir(project)
    for _ in range(2):
        outcome = tracked(*QUICK)
        assert ("MLflow at" in outcome.err, "has moved" in outcome.out) == (False, False)
    assert_one_finished_run_per_cell(1)
    assert "config.yaml" in artifact_names(runs()[0])
    assert list(project.glob("mlruns/*/*/artifacts/config.yaml"))
    assert list(tmp_path.iterdir()) == [project]


@pytest.mark.parametrize("uri", ["sqlite:///mlflow.db?timeout=30", "sqlite+pysqlite:///./mlflow.db"])
@pytest.mark.slow
def test_a_uri_with_options_names_the_same_file(tracked, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert "run `mlflow ui` in" in tracked(*QUICK).out
    assert_one_finished_run_per_cell(1)
    assert {path.name for path in Path().iterdir()} <= {"mlflow.db", "mlflow.db.lock", "mlruns", "outputs"}


def test_the_printed_command_opens_the_store_that_was_written(cli, monkeypatch):
    assert location.ui_command() == "mlflow ui"
    Path("mlruns/0").mkdir(parents=True)
    Path("mlruns/0/meta.yaml").touch()
    assert location.ui_command() == "mlflow ui --backend-store-uri sqlite:///mlflow.db"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "sqlite:///my runs/x.db")
    assert location.ui_command() == "mlflow ui --backend-store-uri 'sqlite:///my runs/x.db'"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "postgresql://ann:s3cret@127.0.0.1:1/ml")
    assert location.ui_command() == 'mlflow ui --backend-store-uri "$MLFLOW_TRACKING_URI"'


@pytest.mark.parametrize(
    "uri", ["https://ann:s3%2Fcr@t@127.0.0.1:1/ml", "https://127.0.0.1:1/ml?token=s3cret"]
)
def test_credentials_are_never_shown(monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    assert location.ui_address() == "https://127.0.0.1:1/ml/"
    assert "s3" not in location.without_credentials(f"request to {uri} failed")


@pytest.mark.parametrize(
    "uri", ["file:///C:/my%20work/mlruns/1", r"C:\my work\mlruns\1", "C:/my work/mlruns/1"]
)
def test_a_windows_location_is_a_local_folder(uri):
    assert location.artifact_folder(uri).as_posix().lstrip("/") == "C:/my work/mlruns/1"
    assert location.artifact_folder("s3://bucket/mlruns/1") is None


@pytest.mark.parametrize("variable", ["MLFLOW_EXPERIMENT_NAME", "MLFLOW_EXPERIMENT_ID"])
@pytest.mark.slow
def test_mlflows_variables_choose_the_experiment_unless_the_config_does(tracked, monkeypatch, variable):
    mine = client().create_experiment("mine")
    monkeypatch.setenv(variable, "mine" if variable.endswith("NAME") else mine)
    tracked(*QUICK, "name=a")
    tracked(*QUICK, "name=b", "tracking.experiment=other")
    names = {run.data.tags["name"]: client().get_experiment(run.info.experiment_id).name for run in runs()}
    assert names == {"a": "mine", "b": "other"}


def test_an_experiment_made_by_a_server_takes_scores_and_says_how_to_add_files(tracked):
    client().create_experiment("disentanglement", "mlflow-artifacts:/1")
    for outcome in (tracked(*QUICK), tracked("sync")):
        assert (outcome.code, "MLFLOW_TRACKING_URI" in outcome.err) == (0, True)
    assert_one_finished_run_per_cell(1)
    assert "mig" in runs()[0].data.metrics


@pytest.mark.slow
def test_a_moved_project_keeps_its_old_runs_and_writes_nothing_to_its_old_place(
    tracked, tmp_path, monkeypatch
):
    (old := tmp_path / "old").mkdir()
    shutil.move("mlflow.db", old)
    monkeypatch.chdir(old)
    tracked(*QUICK, "name=a")
    (before,) = runs()
    client().set_tag(before.info.run_id, "verdict", "mine")
    monkeypatch.chdir(old.rename(tmp_path / "new"))
    assert "has moved" in tracked(*QUICK, "name=b").out
    assert "has moved" not in tracked("sync").out
    assert_one_finished_run_per_cell(2)
    after = client().get_run(before.info.run_id)
    assert (after.info.lifecycle_stage, after.data.tags["verdict"]) == ("active", "mine")
    assert all("config.yaml" in artifact_names(run) for run in runs())
    assert not old.exists()


@pytest.mark.parametrize("uri", ["databricks", "databricks://profile", "databricks-uc", "plugin://store"])
def test_a_store_whose_pages_are_unknown_gets_no_link(tracked, monkeypatch, uri):
    """The runs go to the local file, so that nothing is contacted."""
    tracked(*QUICK, "name=a")
    local = client()
    monkeypatch.setattr("pipeline.tracking.runs.connect", lambda: local)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri)
    outcome = tracked("sync")
    assert (outcome.code, uri in outcome.out, "http" in outcome.out) == (0, True, False)
    assert read_link(Path("outputs/a")) is None


@pytest.mark.parametrize("damage", [lambda content: content[: len(content) // 2], lambda _: b"no database"])
def test_a_damaged_store_costs_no_result_and_is_left_alone(cli, tracked, damage):
    store = Path("mlflow.db")
    store.write_bytes(content := damage(store.read_bytes()))
    outcome, synced = tracked(*QUICK, "name=a"), tracked("sync")
    assert (outcome.code, synced.code, cli.rows("a")[0]["status"]) == (0, 1, "ok")
    assert all("damaged: move it away" in each.err for each in (outcome, synced))
    assert store.read_bytes() == content


def test_sync_does_not_advise_sync(cli, tracked, monkeypatch):
    cli(*QUICK)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "no-such-scheme://store")
    outcome = tracked("sync")
    assert (outcome.code, "pipeline sync" in outcome.err) == (1, False)


def test_a_file_system_without_locks_gets_a_message_and_its_runs(tracked, monkeypatch):
    def refuse(*arguments):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr("fcntl.flock", refuse)
    assert "lock" in tracked(*QUICK).err
    assert_one_finished_run_per_cell(1)


def test_a_store_of_another_schema_is_left_to_mlflows_own_upgrade(tracked):
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("update alembic_version set version_num = '451aebb31d03'")
    before = Path("mlflow.db").read_bytes()
    outcome = tracked(*QUICK)
    assert (outcome.code, "mlflow db upgrade" in outcome.err) == (0, True)
    assert Path("mlflow.db").read_bytes() == before
