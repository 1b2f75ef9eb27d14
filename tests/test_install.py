"""The package as users get it: installed in a fresh environment and run outside the checkout."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]


def run(*command, cwd):
    environment = {
        name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW", "PYTHON"))
    }
    done = subprocess.run([*map(str, command)], cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_main_job_runs_from_a_fresh_install(source, tmp_path):
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--no-deps", ROOT, cwd=tmp_path)
        (package,) = tmp_path.glob("*.whl")
    elif (ROOT / ".git").exists():
        package = f"git+{ROOT.as_uri()}"
    else:
        pytest.skip("this is not a git checkout")
    run(sys.executable, "-m", "venv", "environment", cwd=tmp_path)
    python = tmp_path / "environment/bin/python"
    run(python, "-m", "pip", "install", "-c", ROOT / "constraints.txt", package, cwd=tmp_path)

    output = run(python, "-m", "pipeline", "world=correlated", "metric=dmig", "-m", "name=main", cwd=tmp_path)
    assert "world.rho" in output
    with (tmp_path / "outputs/main/results.csv").open() as file:
        assert [row["status"] for row in csv.DictReader(file)] == ["ok"] * 135
    assert (tmp_path / "mlflow.db").exists()
    run(python, "-m", "pipeline", "report", "main", cwd=tmp_path)
    assert "Verified" in run(python, "-m", "pipeline", "verify", "main", cwd=tmp_path)
