import os
import subprocess
import sys
from pathlib import Path

import pytest

import pipeline
from tests.report.stored import Made, run, seeds, store

MADE = Made(Path("outputs/a/report"))


def test_an_unknown_name_lists_those_that_exist(cli):
    store(seeds([0.1]), "first")
    outcome = cli("report", "frist")
    assert outcome.code == 2
    assert "Choose from: first" in outcome.err


def test_flags_override_the_stored_options(cli):
    runs = [run({"mig": 0.123, "dmig": 0.2}, name) for name in "xy"]
    store(runs, "a", report={"rows": ["encoder"], "digits": 1, "scores": ["dmig"], "figures": []})
    assert cli("report", "a", "--columns", "encoder", "--scores", "mig", "--compare", "none").code == 0
    assert MADE.grid == [["score", "x", "y"], ["MIG ↑", "0.1", "0.1"]]


@pytest.mark.parametrize("flags", [["--digits", "-1"], ["--figures", "pie"], ["--scatter", "mig"], []])
def test_a_refusal_is_short_and_writes_nothing(cli, flags):
    store(seeds([0.1, None]), "a")
    outcome = cli("report", "a", *flags, *(["--allow-missing"] if flags else []))
    assert outcome.code == 2 and "Traceback" not in outcome.err
    assert not MADE.folder.exists()


def test_a_figure_that_cannot_be_drawn_is_named(cli):
    store(seeds([0.1]), "a")
    assert "do not allow the figure(s) votes" in cli("report", "a", "--figures", "votes").out


@pytest.mark.slow
def test_the_correlation_experiment_reports_what_it_stored(cli):
    assert cli("experiment=correlation", "seed=0,1", "world.rho=0,0.95", "workers=1", "name=a").code == 0
    stored = [
        float(row["value"]) for row in cli.rows("a") if (row["world.rho"], row["score"]) == ("0.95", "mig")
    ]
    assert float(MADE.entries[2]["mean"]) == pytest.approx(sum(stored) / 2)
    assert "Watcharasupat" in MADE.text() and "6,000 rows" in MADE.text()
    before = MADE.text("table.tex")
    assert cli("report", "a").code == 0
    assert MADE.text("table.tex") == before


@pytest.mark.slow
def test_the_encoders_experiment_draws_its_pictures_and_logs_them(cli):
    from mlflow import MlflowClient

    assert cli("experiment=encoders", "seed=0,1", "samples=600", "workers=1", "name=a").code == 0
    names = ("scores", "mi", "gap", "importance", "probes", "votes")
    figures = {f"{name}.{suffix}" for name in names for suffix in ("pdf", "png")}
    files = {path.name for path in MADE.folder.glob("[!.]*")}
    assert files == {"table.tex", "table.md", "table.csv", "index.html", *figures}
    assert cli("report", "a", tracking=True).code == 0
    client = MlflowClient(f"sqlite:///{Path('mlflow.db').resolve()}")
    runs = client.search_runs([experiment.experiment_id for experiment in client.search_experiments()])
    assert files == {
        Path(file.path).name for run in runs for file in client.list_artifacts(run.info.run_id, "report")
    }


@pytest.mark.slow
def test_an_experiment_gives_the_same_bytes_with_one_worker_and_with_two(tmp_path):
    made = []
    for workers in (1, 2):
        (folder := tmp_path / str(workers)).mkdir()
        arguments = ["experiment=correlation", f"workers={workers}", "tracking.enabled=false"]
        subprocess.run(
            [sys.executable, "-m", "pipeline", *arguments], cwd=folder, check=True, capture_output=True
        )
        names = (
            "results.csv",
            "report/table.tex",
            "report/table.md",
            "report/table.csv",
            "report/scores.pdf",
        )
        made.append([(folder / "outputs" / "correlation" / name).read_bytes() for name in names])
    assert made[0] == made[1]


@pytest.mark.slow
def test_the_report_of_a_single_run_imports_no_plotting_library():
    store(seeds([0.1]), "a")
    program = (
        "import sys, pathlib; from pipeline import report; from pipeline.results.folder import read_results;"
        "report.write_report([read_results(pathlib.Path('outputs/a'))], report.ReportOptions());"
        "print(sorted({'matplotlib', 'seaborn', 'scipy.stats'} & set(sys.modules)))"
    )
    environment = os.environ | {"PYTHONPATH": str(Path(pipeline.__file__).parents[1])}
    assert subprocess.check_output([sys.executable, "-c", program], text=True, env=environment) == "[]\n"
