import socket

import pytest

from tests.faults.processes import free_port, listening, rows, run, serving, wait_until
from tests.tracking.mlflow_runs import artifact_names, assert_one_finished_run_per_cell, runs

pytestmark = pytest.mark.slow

SWEEP = ["-m", "metric=mig", "seed=0,1,2", "samples=300", "name=a"]
SECRET = "hunter2secret"


def with_password(port):
    return {"MLFLOW_TRACKING_URI": f"http://ann:{SECRET}@127.0.0.1:{port}"}


def assert_secret_kept(folder, output):
    assert SECRET not in output
    assert not [path for path in folder.rglob("*") if path.is_file() and SECRET.encode() in path.read_bytes()]


def test_a_server_that_was_down_catches_up_through_sync(tmp_path, monkeypatch):
    project, server, port = tmp_path / "project", tmp_path / "server", free_port()
    project.mkdir()
    server.mkdir()
    code, down = run(project, *SWEEP, env=with_password(port))
    assert (code, "pipeline sync" in down, len(rows(project, "a"))) == (0, True, 3)
    assert run(project, "sync", env=with_password(port))[0] == 1

    flags = ["server", "--host", "127.0.0.1", "--port", port, "--workers", "1"]
    with serving(server, "mlflow", *flags, env={"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}):
        wait_until(lambda: listening(port))
        code, synced = run(project, "sync", env=with_password(port))
        assert code == 0, synced
        code, more = run(project, *SWEEP, "seed=range(0,5)", env=with_password(port))
        uri = f"http://127.0.0.1:{port}"
        assert f"{uri}/#/experiments/" in more
        assert_one_finished_run_per_cell(5, uri=uri)
        assert all("mi_matrix.csv" in artifact_names(logged, uri=uri) for logged in runs(uri=uri))
    assert_secret_kept(tmp_path, down + synced + more)
    assert not (project / "mlflow.db").exists()


def test_a_silent_server_is_given_up_on(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        code, output = run(tmp_path, *SWEEP, env=with_password(silent.getsockname()[1]))
    assert (code, "pipeline sync" in output, len(rows(tmp_path, "a"))) == (0, True, 3)
    assert_secret_kept(tmp_path, output)
