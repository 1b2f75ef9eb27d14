import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.metrics import DEFAULT_METRICS, SPARSE_METRICS
from tests.files.samples import FACTORS, LATENTS, F, Z

QUICK = ("metric=mig", "calibrate=false", "figures=false")
RECORDS = Path(__file__).parents[1] / "reference" / "strategy" / "s1.jsonl"


pytestmark = pytest.mark.usefixtures("no_workers")


def mig(latents):
    return pipeline.evaluate(latents, F, metrics="mig").scores["mig"]


def save_models(*names):
    rng = np.random.default_rng(0)
    models = {name: F / F.std(axis=0) + noise * rng.normal(size=F.shape) for noise, name in enumerate(names)}
    for name, latents in models.items():
        Path(name).parent.mkdir(exist_ok=True)
        np.savez(name, latents=latents, factors=F)
    return models


@pytest.mark.slow
def test_awkward_paths_give_one_calibrated_table_and_a_report(cli):
    models = save_models("my model, v2.npz", "beta=4.npz", "lr=0.1/${x} [é].npz")
    outcome = cli("score", *models, "--name", "my table", "metric=mig")
    assert outcome.code == 0, outcome.err
    rows = cli.rows("my table")
    assert {row["world.path"]: float(row["value"]) for row in rows} == {
        name: mig(latents) for name, latents in models.items()
    }
    assert all(row["chance"] and row["ideal"] and row["low"] for row in rows)
    assert Path("outputs/my table/report/index.html").exists()


@pytest.mark.usefixtures("no_report")
class TestWithoutReports:
    def test_it_prints_what_it_read(self, cli):
        LATENTS.to_csv("z.tsv", sep="\t")
        FACTORS.to_csv("f.csv")
        outcome = cli("score", "z.tsv", "--factors", "f.csv", "--name", "x", *QUICK)
        assert "4 latents from z.tsv" in outcome.out
        assert "shape (categorical, 3 values), size (continuous), count (discrete, 5 values)" in outcome.out
        assert float(cli.rows("x")[0]["value"]) == mig(Z)

    def test_a_folder_stands_for_its_files_but_not_the_factors(self, cli):
        models = save_models("runs/a.npz", "runs/b.npz")
        FACTORS.to_csv("runs/truth.csv")
        assert cli("score", "runs", "--factors", "runs/truth.csv", "name=x", *QUICK).code == 0
        assert [row["world.path"] for row in cli.rows("x")] == list(models)

    def test_seeds_of_one_model_are_marked_and_are_each_others_peers(self, cli):
        save_models("a0.npz", "b0.npz", "c0.npz")
        shutil.copy("a0.npz", "a1.npz")
        options = ["metric=udr", "metric.udr.similarity=spearman", "name=x", *QUICK[1:]]
        cli("score", "--model", "a", "a0.npz", "a1.npz", "--model", "b", "b0.npz", "c0.npz", *options)
        rows = cli.rows("x")
        assert [row["world.model"] for row in rows] == ["a", "a", "b", "b"]
        assert float(rows[0]["value"]) > 0.7 > float(rows[2]["value"])

    def test_peers_of_other_rows_are_refused_by_name(self, cli):
        np.savez("a.npz", latents=Z, factors=F)
        np.savez("b.npz", latents=Z[::-1], factors=F[::-1])
        outcome = cli("score", "a.npz", "b.npz", *QUICK, "metric=[mig,agreement]")
        assert (outcome.code, "b.npz" in outcome.err) == (2, True)

    def test_latents_alone_get_the_metrics_that_need_no_factors(self, cli):
        LATENTS.to_csv("z.csv")
        assert cli("score", "z.csv", "name=x", *QUICK[1:]).code == 0
        assert {(row["metric"], row["status"]) for row in cli.rows("x")} == {("unsupervised", "ok")}

    def test_a_wide_code_beside_a_narrow_one_gets_the_same_metrics(self, cli):
        wide = np.random.default_rng(0).random((len(F), 5000))
        np.savez("pca.npz", latents=Z, factors=F)
        np.savez("sae.npz", latents=wide * (wide > 0.99), factors=F)
        listed = cli("score", "pca.npz", "sae.npz", "dry_run=true").out.splitlines()
        first, second = (line.rpartition(" ")[2] for line in listed if line.startswith("to run"))
        assert first == second == f"metric=[{','.join(SPARSE_METRICS)}]"

    def test_variances_given_as_log_variances_fail_only_the_metric_that_reads_them(self, cli):
        np.savez("a.npz", latents=Z, factors=F, logvar=np.full(Z.shape, 0.01))
        outcome = cli("score", "a.npz", *QUICK, "metric=[mig,mig_posterior]", "name=x")
        assert (outcome.code, "look like variances" in outcome.err) == (1, True)
        assert [row["status"] for row in cli.rows("x")] == ["ok", "failed"]

    def test_a_nuisance_and_a_dictionary_add_their_metrics(self, cli):
        np.savez("a.npz", latents=Z, factors=F, factor_names=["a", "b", "batch"], dictionary=np.eye(4))
        listed = cli("score", "a.npz", "world.nuisance=[batch]", "+metric=sap", "dry_run=true").out
        assert f"metric=[{','.join(DEFAULT_METRICS)},nuisance,dictionary,sap]" in listed

    def test_strategy_records_get_the_strategy_metrics(self, cli):
        outcome = cli("score", RECORDS, "name=x", *QUICK[1:])
        assert outcome.code == 0
        assert len(re.findall(r"c_global ↑ +[\d.]+ +[\d.]+ to [\d.]+", outcome.out)) == 1
        assert outcome.out.count("c_global") == 1
        expected = pipeline.evaluate_strategies(map(json.loads, RECORDS.read_text().splitlines()))
        found = {row["score"]: float(row["value"]) for row in cli.rows("x") if row["value"]}
        assert found == expected.scores | {name: row.value for name, row in expected.slices.items()}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Name a file"),
        (["a.npz", "absent.npz"], "absent.npz does not exist"),
        (["beta=8.npz"], "beta=8.npz does not exist"),
        (["a.npz", "--factors", "short.npy"], "has 60 rows but short.npy has 50"),
        (["a.npz", "transposed.npz"], "world.transpose=latents"),
        (["--model", "a.npz", "a.npz"], "--model takes a name"),
        (["--model", "x", "a.npz", "--model", "y", "a.npz"], "seed of both x and y"),
        (["a.npz", "world.path=b.npz"], "Write the path alone"),
        (["a.npz", "--name", "a", "name=b"], "Give only one"),
        (["a.npz", "-cd", "nowhere"], "nowhere"),
        (["factors.npz"], "--factors"),
        (["a.npz", "f.csv"], "--factors"),
        (["runs"], "Subfolders are not searched"),
    ],
)
@pytest.mark.slow
def test_bad_input_stops_before_any_work(cli, arguments, cause):
    save_models("a.npz")
    Path("runs/first").mkdir(parents=True)
    FACTORS.to_csv("f.csv")
    np.save("short.npy", F[:50])
    np.savez("transposed.npz", latents=Z.T, factors=F)
    np.savez("factors.npz", factors=F)
    outcome = cli("score", *arguments)
    assert outcome.code == 2
    assert cause in outcome.err
    assert not Path("outputs").exists()


@pytest.mark.slow
def test_any_factor_name_survives_into_results_and_mlflow(cli):
    names = ["größe (µm²) 50%", '../a/b, "c" $x^{', "# <b>${d} [red]"]
    LATENTS.join(FACTORS.set_axis(names, axis="columns")).to_csv("both.csv")
    outcome = cli("score", "both.csv", "name=x", "metric=mig", tracking=True)
    assert outcome.code == 0, outcome.err
    for folder in ("outputs", "mlruns"):
        stored = "".join(path.read_text("utf-8") for path in Path(folder).rglob("*.csv"))
        assert all(name.replace('"', '""') in stored for name in names)
