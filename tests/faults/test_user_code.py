"""Whatever the user's code or file system does, the command ends with a score or with a message."""

import errno
import os
import signal
from pathlib import Path

import pytest

from tests.faults.processes import finish, rows, run, start

QUICK = ["metric=mig", "samples=100", "figures=false", "name=a"]
OWN = ["encoder=python", "encoder.function=my_model.encode", *QUICK]
SLOW_TO_CALIBRATE = """
import time
import pipeline

calls = []

@pipeline.metric(scores={"slow": pipeline.Score()})
def slow(ctx):
    if calls:
        time.sleep(200)
    calls.append(1)
    return pipeline.Result({"slow": 0.25})
"""


@pytest.mark.parametrize(
    "code", ["import sys; sys.exit(0)", "import argparse; argparse.ArgumentParser().parse_args()"]
)
@pytest.mark.parametrize("line", [OWN, ["encoder._target_=my_model.Mine"]], ids=["function", "target"])
def test_a_module_that_exits_as_it_loads_is_named(cli, code, line):
    Path("my_model.py").write_text(code)
    outcome = cli(*line)
    assert (outcome.code, "my_model" in outcome.err, "exit" in outcome.err) == (2, True, True)


@pytest.mark.slow
@pytest.mark.parametrize("call", ["os._exit(0)", "sys.exit(0)"])
def test_a_function_that_ends_the_process_fails_its_single_cell(tmp_path, call):
    (tmp_path / "my_model.py").write_text(f"import os, sys\ndef encode(x): {call}\n")
    code, output = run(tmp_path, *OWN, "tracking.enabled=false")
    assert (code, "my_model.py" in output, rows(tmp_path, "a")[0]["status"]) == (1, True, "failed")


def test_a_function_that_changes_folder_is_scored_in_the_right_place(cli, no_workers):
    Path("elsewhere").mkdir()
    moving = f"import os\ndef encode(x):\n    os.chdir({str(Path('elsewhere').resolve())!r})\n    return x\n"
    Path("my_model.py").write_text(moving)
    assert (cli(*OWN).code, cli.rows("a")[0]["status"], [*Path("elsewhere").iterdir()]) == (0, "ok", [])
    assert "computing 0" in cli(*OWN).out


def test_a_huge_error_message_is_cut_and_the_folder_still_opens(cli, no_workers):
    Path("my_model.py").write_text("def encode(x): raise ValueError('x' * 150_000 + '\\udcff')\n")
    assert cli(*OWN).code == 1
    assert len(cli.rows("a")[0]["reason"]) < 2000
    assert next(Path("outputs/a/cells").glob("*/traceback.txt")).stat().st_size > 150_000
    table = Path("outputs/a/results.csv")
    table.write_text(table.read_text().replace("x" * 900, "x" * 150_000))  # as format 1 stored it
    assert "failed" in cli("report", "a").err


def test_a_name_that_is_not_utf8_is_refused(cli):
    outcome = cli("score", "caf\udce9.npz")
    assert (outcome.code, "not valid UTF-8" in outcome.err) == (2, True)


@pytest.mark.parametrize("number", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_file_system_without_locks_costs_a_warning(cli, monkeypatch, number):
    def flock(*arguments):
        raise OSError(number, os.strerror(number))

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    outcome = cli(*QUICK)
    assert (outcome.code, "no file locks" in outcome.err) == (0, True)


@pytest.mark.slow
def test_scores_are_shown_while_a_slow_calibration_runs(tmp_path):
    (tmp_path / "slowly.py").write_text(SLOW_TO_CALIBRATE)
    line = [
        "metric=mig",
        "+metric.slow._target_=slowly.slow",
        "calibrate=true",
        "tracking.enabled=false",
        *QUICK[1:],
    ]
    process = start(tmp_path, *line)
    assert any("0.2500" in line for line in process.stdout)
    os.killpg(process.pid, signal.SIGINT)
    assert (finish(process)[0], rows(tmp_path, "a")) == (130, [])
