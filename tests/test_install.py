"""The package as users get it: installed in a fresh environment and run outside the checkout."""

import csv
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MAIN_JOB = ["world=correlated", "metric=dmig", "-m"]
RELEASED_SCORES = Path(__file__).parent / "released/main-job.csv"

pytestmark = pytest.mark.slow


def run(*command, cwd):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW", "PYTHON"))
    }
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def installed(folder, *arguments):
    """The `bin` folder of a fresh environment with these packages."""
    run(sys.executable, "-m", "venv", "--without-pip", "environment", cwd=folder)
    install(folder, *arguments)
    return folder / "environment/bin"


def install(folder, *arguments):
    pip = [sys.executable, "-m", "pip", "--python", folder / "environment/bin/python"]
    run(*pip, "install", "--no-compile", *arguments, cwd=folder)


def scores(path):
    with path.open() as file:
        return {
            (row["encoder"], row["world.rho"], row["seed"]): float(row["value"])
            for row in csv.DictReader(file)
        }


def assert_the_main_job_runs(folder, *program):
    output = run(*program, *MAIN_JOB, "protocol=classic", "name=main", cwd=folder)
    assert scores(folder / "outputs/main/results.csv") == pytest.approx(scores(RELEASED_SCORES), abs=1e-9)
    assert "viewStateShareKey" in output, output  # every run was logged
    assert "DeprecationWarning" not in output and "Migration" not in output, output


def test_a_wheel_at_the_lowest_versions_runs_the_main_job(tmp_path):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    lowest = [requirement.partition(",")[0].replace(">=", "==") for requirement in declared]
    if sys.version_info >= (3, 12):
        pytest.skip("some of the lowest versions have no build for this Python")
    programs = installed(tmp_path, *tmp_path.glob("*.whl"), *lowest)
    assert_the_main_job_runs(tmp_path, programs / "python", "-m", "pipeline")
    run(programs / "pipeline", "metric=all", "samples=300", "figures=false", "name=all", cwd=tmp_path)
    run(programs / "pipeline", "report", "main", cwd=tmp_path)


def test_a_git_url_at_the_newest_versions_runs_the_main_job(tmp_path):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    programs = installed(tmp_path, f"git+{ROOT.as_uri()}")
    assert_the_main_job_runs(tmp_path, programs / "pipeline")
    assert "Verified" in run(programs / "pipeline", "verify", "main", cwd=tmp_path)

    install(tmp_path, "--pre", "hydra-core>=1.4.0rc1,<1.5", "pytest")
    run(programs / "pipeline", *MAIN_JOB, "protocol=classic", "seed=0", "name=next", cwd=tmp_path)
    assert scores(tmp_path / "outputs/next/results.csv") == {
        key: value for key, value in scores(tmp_path / "outputs/main/results.csv").items() if key[2] == "0"
    }
    hydra_tests = ["tests/sweep/test_composition.py", "tests/sweep/test_hydra_features.py"]
    run(programs / "python", "-m", "pytest", "-p", "no:cacheprovider", *hydra_tests, cwd=ROOT)
