"""What a release offered or stored keeps working. Files here are added to, never edited."""

import shutil
from pathlib import Path

import pytest

from tests.report.stored import Made
from tests.tracking.mlflow_runs import assert_one_finished_run_per_cell

HERE = Path(__file__).parent


@pytest.mark.parametrize("folder", sorted(HERE.glob("format-*")), ids=lambda folder: folder.name)
@pytest.mark.slow
def test_stored_results_open_whole(cli, folder):
    shutil.copytree(folder, "outputs/old")
    assert cli("verify", "old", "--tolerance", "1e-9").code == 0
    assert cli("report", "old").code == 0
    assert "rotated" in Path("outputs/old/report/table.md").read_text()
    assert cli("sync").code == 0
    assert_one_finished_run_per_cell(len(list(folder.glob("cells/*"))))


@pytest.fixture
def table_of(cli):
    """Copies in the manifest and results.csv that a reviewer would get, and returns the report's entries."""

    def table_of(name, *more):
        shutil.copytree(HERE / "tables-2" / name, f"outputs/{name}")
        assert cli("report", name, *more, "--figures", "none").code == 0
        return Made(next(Path("outputs", name).glob("report*"))).entries

    return table_of


@pytest.mark.parametrize("name", ["strategy", "trained"])
@pytest.mark.slow
def test_moved_classes_and_changed_defaults_verify(cli, table_of, name):
    if name == "trained":
        pytest.importorskip("torch")
    assert table_of(name)
    outcome = cli("verify", name, "--tolerance", "1e-4")  # training rounds differently on another processor
    assert outcome.code == 0, outcome.out


@pytest.mark.slow
def test_a_retired_protocol_reports_and_verify_says_what_it_cannot_recompute(cli, table_of):
    entries = table_of("retired")
    assert [(entry["protocol"], entry["seeds"]) for entry in entries] == [("classic", "2"), ("robust", "2")]
    outcome = cli("verify", "retired", "--tolerance", "1e-9")
    assert (outcome.code, "2 cells agree" in outcome.out, "robust is retired" in outcome.out) == (
        1,
        True,
        True,
    )


@pytest.mark.slow
def test_the_old_default_is_never_pooled_with_the_new(cli, table_of):
    line = ["encoder=rotated", "encoder.rotation_seed=${seed}", "seed=2", "metric=mig", "samples=200"]
    cli(*line, "figures=false", "name=new")
    seeds = {entry["protocol"]: entry["seeds"] for entry in table_of("retired", "new")}
    assert seeds == {"classic": "2", "robust": "2", "default": "1"}


def test_an_old_study_is_pooled_as_it_was(table_of):
    assert [(entry["run.method"], entry["seeds"]) for entry in table_of("study")] == [("a", "2"), ("b", "2")]
