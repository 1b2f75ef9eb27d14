import os
import resource
import shutil
import signal

import psutil
import pytest

from pipeline.results.cells import read_result
from tests.faults.processes import finish, gone, rows, run, start, wait_until
from tests.sweep.plugins import calls, write_plugins
from tests.tracking.mlflow_runs import artifact_names, assert_one_finished_run_per_cell, runs

pytestmark = pytest.mark.slow

CELLS = 12
SWEEP = ["-cd", "mine", "-m", "metric=spread", f"seed=range(0,{CELLS})", "samples=50", "name=a"]


@pytest.fixture
def folder(tmp_path, empty_store):
    write_plugins(tmp_path / "project")
    shutil.copy(empty_store, tmp_path / "project")
    return tmp_path / "project"


def stored(folder):
    return list(folder.glob("outputs/a/cells/[!.]*"))


def assert_recovers(folder, *more):
    """Repeating the command computes only what is missing, and leaves one finished run per cell."""
    finished = {
        result.cell.config["seed"] for result in map(read_result, stored(folder)) if not result.failed
    }
    before = len(calls(folder))
    code, output = run(folder, *SWEEP, *more)
    assert code == 0, output
    assert sorted(seed for seed, _ in calls(folder)[before:]) == sorted(set(range(CELLS)) - finished)
    assert [row["status"] for row in rows(folder, "a")] == ["ok"] * CELLS
    assert_one_finished_run_per_cell(CELLS, folder)
    assert not list(folder.glob("outputs/a/cells/.*"))


@pytest.mark.parametrize(
    ("fault", "workers", "said"),
    [
        ("raise", 2, "is unlucky"),
        ("die", 2, "process died"),
        ("die", 1, "process died"),
    ],
)
def test_failing_cells_are_all_listed_and_block_nothing(folder, fault, workers, said):
    faulty = [f"metric.spread.fault={fault}", "metric.spread.at=[0,5]", f"workers={workers}"]
    for _ in range(2 if fault == "raise" else 1):  # a stored failure is tried again, whatever its kind
        code, output = run(folder, *SWEEP, *faulty)
        assert code == 1
        assert all(text in output for text in (said, "seed=0 ", "seed=5 "))
        assert [row["seed"] for row in rows(folder, "a") if row["status"] != "ok"] == ["0", "5"]
    (folder / "mended").touch()
    assert_recovers(folder, *faulty)


@pytest.mark.parametrize("blow", ["ctrl-c", "kill"])
def test_a_stopped_parent_leaves_no_worker_and_resumes(folder, blow):
    slow = "metric.spread.pause=2"
    process = start(folder, *SWEEP, slow, "workers=2")
    wait_until(lambda: len(stored(folder)) >= 2 and any(folder.glob("mlruns/*/*")))
    children = psutil.Process(process.pid).children(recursive=True)
    assert len(children) >= 2
    if blow == "kill":
        process.kill()
    else:
        os.killpg(process.pid, signal.SIGINT)
    code, output = finish(process)
    wait_until(lambda: gone(children))
    if blow == "ctrl-c":
        assert (code, "Traceback" in output, "Repeat the command" in output) == (130, False, True), output
        assert len(rows(folder, "a")) == len(stored(folder))
    assert_recovers(folder, slow)


def test_a_kill_while_the_store_is_created_leaves_no_broken_store(folder, tmp_path):
    (folder / "mlflow.db").unlink()
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    process = start(folder, *SWEEP, env={"TMPDIR": str(scratch)})
    wait_until(lambda: any(path.stat().st_size > 50_000 for path in scratch.glob("*/mlflow.db")))
    process.kill()
    finish(process)
    assert not (folder / "mlflow.db").exists()
    assert_recovers(folder)


@pytest.mark.parametrize(("room", "said"), [(200, "File too large"), (100_000, "pipeline sync")])
def test_a_full_disk_gives_a_message_and_loses_nothing(folder, room, said):
    def fill():  # a cap on file size fails writes as a full disk does, and needs no privileges
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    run(folder, *SWEEP, "seed=0,1")
    _, output = run(folder, *SWEEP, preexec_fn=fill, env={"PYTHONDONTWRITEBYTECODE": "1"})
    assert said in output
    assert "Traceback" not in output
    assert len(stored(folder)) >= 2
    assert_recovers(folder)


def test_commands_at_once_share_one_new_store(folder):
    (folder / "mlflow.db").unlink()
    processes = [start(folder, *SWEEP, f"name={name}") for name in ("a", "a", "b")]
    assert [finish(process)[0] for process in processes] == [0, 0, 0]
    assert len(calls(folder)) == 2 * CELLS
    assert_one_finished_run_per_cell(2 * CELLS, folder)


def test_a_moved_folder_keeps_its_cells_and_artifacts(folder, tmp_path):
    run(folder, *SWEEP, "seed=0,1")
    moved = folder.rename(tmp_path / "moved here")
    assert_recovers(moved)
    assert all("config.yaml" in artifact_names(logged, moved) for logged in runs(moved))
    assert not folder.exists()


def test_sync_rebuilds_a_deleted_store(folder):
    run(folder, *SWEEP)
    (folder / "mlflow.db").unlink()
    shutil.rmtree(folder / "mlruns")
    assert run(folder, "sync")[0] == 0
    assert_one_finished_run_per_cell(CELLS, folder)
    assert "summary.png" in artifact_names(runs(folder, summaries=True)[0], folder)
