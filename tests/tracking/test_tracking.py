"""What the runs hold, and that each cell has exactly one."""

import hashlib
import json
import shutil
from dataclasses import replace
from html import escape
from pathlib import Path

import numpy as np
import pytest
from markdown_it import MarkdownIt

from pipeline.core import Note
from pipeline.results.cells import read_result, write_curves
from pipeline.results.folder import read_results
from pipeline.tracking import Tracker
from pipeline.tracking.contents import mlflow_key
from tests.sweep.plugins import write_plugins
from tests.tracking.mlflow_runs import (
    QUICK,
    artifact_names,
    assert_one_finished_run_per_cell,
    client,
    runs,
    saved_view,
    viewed_runs,
)

RELEASED = Path(__file__).parents[1] / "released"
RELEASED_STATES = [
    "summary-7cb4293b060832e6::073bbeedf7059764",
    "2034db5de327e4c6:863f1ab131bffb2e:1ae8ef1bdc3d1006",
    "4714a87cd79bdc7f:da5ac75752fe0d5d:1ae8ef1bdc3d1006",
]
DESCRIPTION, NAME, COLOUR = "mlflow.note.content", "mlflow.runName", "mlflow.runColor"
ANNOTATIONS = {DESCRIPTION: "For the paper.", NAME: "my best", COLOUR: "#123456", "notes": "mine"}
ODD_NAME = "it's `a` <b>模型 *x*"


def annotate(run):
    for tag, text in ANNOTATIONS.items():
        client().set_tag(run.info.run_id, tag, text)


def assert_annotated(run):
    stored = client().get_run(run.info.run_id)
    assert stored.info.lifecycle_stage == "active"
    assert ANNOTATIONS.items() <= stored.data.tags.items()


def test_a_run_holds_parameters_scores_versions_and_artifacts(cli, tracked):
    outcome = tracked("world=correlated", "metric=[mig,alignment]", "calibrate=true", "name=a")
    assert "/runs?workflowType=machine_learning" in outcome.out
    (run,) = runs()
    mig = cli.rows("a")[0]
    assert run.info.run_name == "disentangled seed=0 correlated (a)"
    assert (run.data.metrics["mig"], run.data.metrics["mig.chance"]) == (
        float(mig["value"]),
        float(mig["chance"]),
    )
    expected = {"world": "correlated", "world.rho": "0.5", "seed": "0"}
    assert expected.items() <= run.data.params.items()
    assert float(run.data.params["world.realised_correlation"]) == pytest.approx(0.707, abs=0.02)
    assert run.data.tags["name"] == "a"
    assert f"numpy {np.__version__}" in run.data.tags["versions"]
    assert "no strategies" in run.data.tags["skipped.align_task"]
    assert {"config.yaml", "mi_matrix.csv", "per_factor.csv"} <= artifact_names(run)
    assert run.info.artifact_uri.startswith(str(Path.cwd() / "mlruns"))


@pytest.mark.slow
def test_a_repeated_sweep_has_one_run_per_cell_and_one_summary(tracked):
    for more in ([], [], ["force=true"]):
        assert tracked("-m", "seed=0,1", 'name="it\'s `odd`"', *QUICK, *more).code == 0
    assert_one_finished_run_per_cell(2)
    (summary,) = runs(summaries=True)
    assert not summary.data.metrics
    assert {"summary.png", "results.csv", "manifest.json"} <= artifact_names(summary)


@pytest.mark.slow
def test_a_failed_run_is_completed_once_the_cell_succeeds(tracked):
    line = [*write_plugins("."), *QUICK, "metric=spread", "metric.spread.at=[0]"]
    tracked(*line)
    (failed,) = runs()
    assert (failed.info.status, "failed.spread" in failed.data.tags) == ("FAILED", True)
    annotate(failed)
    Path("mended").touch()
    tracked(*line)
    assert_one_finished_run_per_cell(1)
    assert_annotated(failed)
    assert ("spread" in runs()[0].data.metrics, "failed.spread" in runs()[0].data.tags) == (True, False)


def test_other_scores_of_one_cell_get_a_new_run_and_the_old_one_stays(tracked):
    tracked(*QUICK, "name=a")
    (old,) = runs()
    annotate(old)
    client().log_metric(old.info.run_id, "my_own", 1)
    tracked("sync")
    assert len(runs()) == 1
    (stored,) = Path("outputs/a/cells").glob("*/result.json")
    result = json.loads(stored.read_text())
    result["rows"][0]["value"] = 0.125
    stored.write_text(json.dumps(result))
    Path("outputs/a/results.csv").unlink()
    tracked("sync")
    assert [run.data.metrics["mig"] for run in viewed_runs(saved_view())] == [0.125]
    assert_annotated(old)


@pytest.mark.slow
def test_a_half_logged_run_is_finished_rather_than_repeated(tracked):
    tracked(*QUICK)
    (run,) = runs()
    client().update_run(run.info.run_id, status="RUNNING")
    shutil.rmtree(run.info.artifact_uri)
    tracked(*QUICK)
    assert_one_finished_run_per_cell(1)
    assert "config.yaml" in artifact_names(run)


@pytest.mark.slow
def test_a_deleted_experiment_is_restored(tracked):
    tracked(*QUICK)
    client().delete_run(runs()[0].info.run_id)
    tracked(*QUICK)
    client().delete_experiment(runs()[0].info.experiment_id)
    assert "MLflow at" not in tracked(*QUICK, "seed=1").err
    assert_one_finished_run_per_cell(2)


@pytest.mark.slow
def test_sync_logs_what_was_not_tracked_and_rebuilds_a_deleted_store(cli, tracked):
    cli(*QUICK, "name=a")
    cli(*QUICK, "name=a", "seed=1")
    assert "a: 2 runs logged" in tracked("sync").out
    assert "a: 0 runs logged" in tracked("sync").out
    before = {run.data.tags["cell"]: run.data.metrics for run in runs()}
    client().delete_run(runs()[0].info.run_id)
    assert "a: 1 run logged" in tracked("sync").out
    assert {run.data.tags["cell"]: run.data.metrics for run in runs()} == before


@pytest.mark.slow
def test_sync_completes_the_table_of_a_command_that_was_killed(cli, tracked):
    cli(*QUICK, "name=a")
    table = Path("outputs/a/results.csv")
    whole = table.read_text()
    table.write_text(whole.splitlines()[0])
    tracked("sync")
    assert table.read_text() == whole


def test_a_description_holds_the_warnings_and_users_text_stays_text(cli, tracked):
    cli(*QUICK, f'name="{ODD_NAME}"')
    results = read_results(next(Path("outputs").glob("*/manifest.json")).parent)
    result = read_result(results.cell_folder(results.manifest.cells[0]))
    warning = Note("any", "See [this](x) <b>now</b>.", "warning")
    Tracker(results.folder, "").log_cell(replace(result, notes=[warning]), results.manifest)
    (run,) = runs()
    assert run.data.tags["warnings"] == warning
    description = MarkdownIt().render(run.data.tags[DESCRIPTION])
    assert escape(ODD_NAME, quote=False) in description
    assert escape(warning, quote=False) in description


@pytest.mark.slow
def test_files_of_one_name_get_two_run_names_and_their_own_datasets(tracked, no_report):
    for folder, width in (("wide", 5), ("narrow", 2)):
        Path(folder).mkdir()
        values = np.random.default_rng(width).random((300, width))
        np.savez(f"{folder}/out.npz", latents=values, factors=values[:, :2])
    quick = [word for word in QUICK if not word.startswith("samples=")]  # a file's rows are fixed
    outcome = tracked("score", "wide/out.npz", "narrow/out.npz", *quick, "calibrate=false")
    assert outcome.code == 0, outcome.err
    assert {run.info.run_name.split()[0] for run in runs()} == {"wide", "narrow"}
    for run in runs():
        path = run.data.params["world.path"]
        digests = {given.dataset.name: given.dataset.digest for given in run.inputs.dataset_inputs}
        assert digests[path] == hashlib.sha256(Path(path).read_bytes()).hexdigest()[:36]


def test_curves_are_logged_by_step_and_any_name_makes_a_key(cli, tracked):
    cli(*QUICK, "name=a")
    results = read_results(Path("outputs/a"))
    folder = results.cell_folder(results.manifest.cells[0])
    write_curves(folder, {"loss": {0: 3.0, 10: 2.0, 20: float("inf")}, "KL (z)": {10: 0.5}})
    result = read_result(folder)
    cell = replace(
        result.cell, config=result.cell.config | {"run": {"lr@0": 0.1}}, axes={"encoder/arch": "big"}
    )
    tracker = Tracker(results.folder, "")
    tracker.log_cell(replace(result, cell=cell, notes=[Note("any", "A note.")]), results.manifest)
    tracker.finish(results)
    (run,) = runs()
    history = client().get_metric_history(run.info.run_id, "train/loss")
    assert [(point.step, point.value) for point in history] == [(0, 3.0), (10, 2.0)]
    assert run.data.metrics[mlflow_key("train/KL (z)")] == 0.5
    assert (run.data.params[mlflow_key("run.lr@0")], run.data.params["encoder/arch"]) == ("0.1", "big")
    assert run.data.tags["notes"] == "A note."
    assert "train/loss" in [chart.get("metricKey") for chart in saved_view()["compareRunCharts"]]


def test_keys_are_legal_and_distinct(tracked):
    names = [
        "a=b",
        "a[b",
        "a_b",
        "/a",
        "a//b",
        "a/../b",
        "..",
        "..a",
        "",
        "x" * 300,
        "x" * 301,
        "模型",
        "a:b",
    ]
    keys = {mlflow_key(name) for name in names}
    assert len(keys) == len(names)
    assert {"a_b", "模型"} <= keys
    run_id = client().create_run("0").info.run_id
    for key in keys:
        client().log_metric(run_id, key, 1)
    assert client().get_run(run_id).data.metrics.keys() == keys


@pytest.mark.slow
def test_the_view_selects_sorts_and_charts_the_sweep(tracked):
    tracked(*QUICK, "name=other")
    outcome = tracked("-m", *QUICK, "encoder=mixed,disentangled", "world.factors=3,4", f'name="{ODD_NAME}"')
    view = saved_view(outcome.out)
    assert set(view["selectedColumns"]) == {"metrics.`mig`", "params.`encoder`", "params.`world.factors`"}
    assert [run.data.params["encoder"] for run in viewed_runs(view)] == ["disentangled"] * 2 + ["mixed"] * 2
    axes = [(chart["xaxis"]["key"], chart["yaxis"]["key"]) for chart in view["compareRunCharts"]]
    assert axes == [("world.factors", "mig"), ("encoder", "mig")]
    assert len({run.info.run_name for run in runs()}) == 5
    note = runs(summaries=True)[0].data.tags[DESCRIPTION]
    assert "python -m pipeline -m metric=mig" in note
    assert "mixed, disentangled" in note


def test_a_sweep_that_the_ui_loads_in_part_opens_no_chart_of_its_runs(tracked, no_report, monkeypatch):
    monkeypatch.setattr("pipeline.tracking.view.RUNS_PER_PAGE", 1)
    output = tracked("-m", *QUICK, "seed=0,1").out
    assert ("artifacts/summary.png" in output, "compareRunsMode" in output) == (True, False)
    assert [section["display"] for section in saved_view()["compareRunSections"]] == [False]


@pytest.mark.slow
def test_no_value_of_a_variable_reaches_the_store(tracked, monkeypatch):
    monkeypatch.setenv("GIVEN", "second-secret")
    variables = ["+hydra.job.env_set.HF_TOKEN=first-secret", "+hydra.job.env_set.OTHER=${oc.env:GIVEN}"]
    assert tracked("-m", *QUICK, "seed=0,1", "name=a", *variables).code == 0
    assert "HF_TOKEN" in runs(summaries=True)[0].data.tags["command"]
    stored = [Path("mlflow.db"), *filter(Path.is_file, Path("mlruns").rglob("*"))]
    assert [path for path in stored if b"-secret" in path.read_bytes()] == []


def test_a_refused_view_costs_a_warning_and_no_score(tracked, monkeypatch):
    def refuse(*arguments):
        raise PermissionError("read-only experiment")

    monkeypatch.setattr("mlflow.MlflowClient.set_experiment_tag", refuse)
    outcome = tracked(*QUICK)
    assert (outcome.code, "read-only experiment" in outcome.err) == (0, True)
    assert "workflowType" in outcome.out
    assert "viewStateShareKey" not in outcome.out
    assert_one_finished_run_per_cell(1)


@pytest.mark.slow
def test_runs_of_other_settings_are_marked_superseded_until_they_are_run_again(tracked):
    def state():
        return {
            run.data.params["seed"]: (run.data.tags["current"], run.info.run_name.startswith("[superseded]"))
            for run in runs()
        }

    tracked(*QUICK, "name=a", "seed=0")
    tracked(*QUICK, "name=a", "seed=1")
    assert state() == {"0": ("false", True), "1": ("true", False)}
    assert [run.data.params["seed"] for run in viewed_runs(saved_view())] == ["1"]
    tracked(*QUICK, "name=a", "seed=0")
    assert state() == {"0": ("true", False), "1": ("false", True)}


@pytest.mark.slow
def test_cells_that_arrive_in_batches_are_all_current(cli, tracked):
    cli("-m", *QUICK, "seed=0,1,2", "name=a")
    results = read_results(Path("outputs/a"))
    tracker = Tracker(results.folder, "")
    for count, cell in enumerate(results.manifest.cells, 1):
        so_far = replace(results.manifest, cells=results.manifest.cells[:count])
        tracker.log_cell(read_result(results.cell_folder(cell)), so_far)
    tracker.finish(results)
    tracked("sync")
    assert len({run.info.run_name for run in viewed_runs(saved_view())}) == 3
    assert len(runs(summaries=True)) == 1


@pytest.mark.slow
def test_an_annotated_summary_takes_later_reports_and_outlives_its_sweep(tracked):
    tracked("-m", *QUICK, "metric=[mig,mcc]", "seed=0,1", "name=a")
    (summary,) = runs(summaries=True)
    annotate(summary)
    for scores in (["--figures", "scores"], ["--scores", "mcc", "--figures", "none"]):
        assert tracked("report", "a", *scores).code == 0
    assert [run.info.run_id for run in runs(summaries=True)] == [summary.info.run_id]
    logged = Path(summary.info.artifact_uri, "report", "index.html")
    assert logged.read_bytes() == Path("outputs/a/report/index.html").read_bytes()
    tracked("-m", *QUICK, "seed=0,1,2", "name=a")
    assert_annotated(summary)
    (current,) = (run for run in runs(summaries=True) if run.data.tags["current"] == "true")
    assert "report" not in artifact_names(current)


def test_a_widened_sweep_refreshes_names_colours_and_links_but_no_edit(tracked, no_report):
    tracked("-m", *QUICK, "encoder=rotated", "seed=0,1,2", "name=a")
    edited = runs()[0]
    annotate(edited)
    tracked("-m", *QUICK, "encoder=disentangled,rotated", "seed=0,1,2", "world.factors=3,4", "name=a")
    assert_one_finished_run_per_cell(12)
    assert_annotated(edited)
    others = [run for run in runs() if run.info.run_id != edited.info.run_id]
    assert all(f"factors={run.data.params['world.factors']}" in run.info.run_name for run in others)
    colours = {(run.data.params["encoder"], run.data.tags[COLOUR]) for run in others}
    assert len(colours) == len({colour for _, colour in colours}) == 2
    (summary,) = (run for run in runs(summaries=True) if run.data.tags["current"] == "true")
    assert all(summary.info.run_id in run.data.tags[DESCRIPTION] for run in others)


def test_runs_are_read_in_small_pages_and_all_are_found(tracked, no_report, monkeypatch):
    monkeypatch.setattr("pipeline.tracking.runs.RUNS_PER_REQUEST", 2)
    tracked("-m", *QUICK, "seed=range(0,4)", "name=a")
    assert "a: 0 runs logged" in tracked("sync").out


def test_a_deleted_run_is_restored_with_its_notes_and_never_doubled(tracked):
    tracked(*QUICK)
    (first,) = runs()
    annotate(first)
    client().delete_run(first.info.run_id)
    assert "Restored 1 run" in tracked(*QUICK).out
    assert "Restored" not in tracked(*QUICK).out
    assert_one_finished_run_per_cell(1)
    assert_annotated(first)


def test_of_two_runs_of_one_cell_both_stay_and_one_is_current(tracked):
    tracked(*QUICK)
    (first,) = runs()
    second = client().create_run(first.info.experiment_id, first.info.start_time, first.data.tags)
    annotate(second)
    tracked(*QUICK)
    assert_annotated(second)
    assert [run.info.run_id for run in viewed_runs(saved_view())] == [first.info.run_id]


def test_the_runs_of_the_first_release_are_found_and_not_doubled(tracked):
    """The tags are those that the release gave to this folder's runs."""
    shutil.copytree(RELEASED / "format-1", "outputs/old")
    experiment = client().create_experiment("disentanglement")
    logged = set()
    for state in RELEASED_STATES:
        tags = {"name": "old", "pipeline.folder": "d6d13014ef18d450", "pipeline.state": state}
        tags |= {"summary": "true"} if state.startswith("summary") else {"cell": state[:16]}
        logged.add(run_id := client().create_run(experiment, tags=tags).info.run_id)
        client().set_terminated(run_id)
    assert tracked("sync").code == 0
    assert {run.info.run_id for run in [*runs(), *runs(summaries=True)]} == logged
    assert len(viewed_runs(saved_view())) == 2
