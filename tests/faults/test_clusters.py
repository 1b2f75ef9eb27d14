import os
import signal

import psutil
import pytest

from tests.faults.processes import finish, free_port, gone, listening, rows, run, serving, start, wait_until
from tests.sweep.plugins import calls, write_plugins
from tests.tracking.mlflow_runs import assert_one_finished_run_per_cell

pytestmark = pytest.mark.slow

SWEEP = [
    "-cd",
    "mine",
    "-m",
    "metric=[mig,spread]",
    "encoder=rotated,scaled",
    "seed=0,1,2",
    "samples=500",
]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    write_plugins(folder)
    assert run(folder, *SWEEP, "name=local", "tracking.enabled=false")[0] == 0
    return folder


def table(folder, name):
    return (folder / "outputs" / name / "results.csv").read_bytes()


def test_submitit_shards_give_the_local_results_and_store_no_variable(project):
    secret = ["+hydra.job.env_set.PLACE=${oc.env:TOKEN}", "+hydra.job.env_set.OTHER=an0ther-secret"]
    launcher = ["hydra/launcher=submitit_local", "shards=2", "name=submitit"]
    code, output = run(project, *SWEEP, *launcher, *secret, env={"TOKEN": "s3cret-place"})
    assert code == 0, output
    assert table(project, "submitit") == table(project, "local")
    assert_one_finished_run_per_cell(6, project)
    assert (project / "s3cret-place").exists()  # the cells had it
    assert run(project, "report", "submitit", "--figures", "none", "--no-tracking")[0] == 0
    files = [path for path in project.rglob("*") if path.is_file()]
    assert [
        path for path in files if b"s3cret-pl" in path.read_bytes() or b"an0ther" in path.read_bytes()
    ] == []


def test_ctrl_c_stops_the_shards_and_the_repeat_is_whole(tmp_path):
    write_plugins(tmp_path)
    line = [*SWEEP, "hydra/launcher=submitit_local", "shards=1", "tracking.enabled=false", "name=a"]
    process = start(tmp_path, *line, env={"PAUSE": "200"})
    wait_until(lambda: calls(tmp_path))
    children = psutil.Process(process.pid).children(recursive=True)
    os.kill(process.pid, signal.SIGINT)
    assert finish(process)[0] == 130
    wait_until(lambda: gone(children), seconds=100)
    assert run(tmp_path, *line)[0] == 0
    assert {row["status"] for row in rows(tmp_path, "a")} == {"ok"}


def test_a_cell_that_kills_its_worker_does_not_cost_its_shard(project):
    fault = ["metric.spread.fault=die", "metric.spread.at=[1]", "tracking.enabled=false"]
    code, output = run(project, *SWEEP, *fault, "hydra/launcher=submitit_local", "shards=1", "name=died")
    assert (code, "process died" in output) == (1, True)
    assert {row["seed"] for row in rows(project, "died") if row["status"] == "failed"} == {"1"}


def test_a_dead_shard_fails_only_its_own_cells(project):
    fault = ["metric.spread.fault=shard", "metric.spread.at=[0]", "metric.spread.pause=2", "name=dead"]
    launcher = ["hydra/launcher=submitit_local", "shards=3", "tracking.enabled=false"]
    code, output = run(project, *SWEEP, *fault, *launcher)
    assert (code, "its shard left no result" in output) == (1, True), output
    assert {row["seed"] for row in rows(project, "dead") if row["status"] == "failed"} == {"0"}


def test_dask_gives_the_local_results(project, tmp_path):
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    quiet = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with serving(tmp_path, "distributed.cli.dask_scheduler", "--port", port, *quiet):
        wait_until(lambda: listening(port))
        worker = ["distributed.cli.dask_worker", address, "--nthreads", 1, *quiet]
        with serving(tmp_path, *worker, env={"PLACE": str(tmp_path / "on-the-cluster")}):
            dask = ["hydra/launcher=dask", f"hydra.launcher.address={address}", "shards=3"]
            variable = "+hydra.job.env_set.UNUSED=1"
            code, output = run(project, *SWEEP, *dask, variable, "name=dask", "tracking.enabled=false")
    assert code == 0, output
    assert (tmp_path / "on-the-cluster").exists()
    assert table(project, "dask") == table(project, "local")


def test_an_absent_scheduler_is_reported(project):
    dask = ["hydra/launcher=dask", f"hydra.launcher.address=tcp://127.0.0.1:{free_port()}"]
    code, output = run(project, *SWEEP, *dask, "name=absent", "tracking.enabled=false")
    assert (code, "trying to connect" in output, "Traceback" in output) == (1, True, False)
