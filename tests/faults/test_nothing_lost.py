"""No command replaces a user's file, shows a secret, or takes another command's place."""

import json
from pathlib import Path

import numpy as np
import pytest

from pipeline.cli.commands import score as score_command
from pipeline.sweep.job import run_job
from tests.sweep.plugins import write_plugins

pytestmark = pytest.mark.usefixtures("no_workers", "no_report")

QUICK = ["metric=mig", "samples=100", "figures=false"]
SECRET = "hf_s3cretT0ken"
FACTORS = np.random.default_rng(0).random((200, 2))
KEYED = """
import os
from dataclasses import dataclass
import pipeline

@dataclass(frozen=True)
class Keyed(pipeline.StoredEncoder):
    key: str = "none"
    fails: bool = False

    def train(self, inputs, rng, steps):
        if self.fails:
            raise PermissionError(f"{self.key} and {os.environ['TOKEN']} were refused")
        yield pipeline.Fit({"mixed": self.key != "KEY"[::-1] * 4 or os.environ.get("LAYER") == "1"})

    def restore(self, fit, inputs):
        return pipeline.Model(lambda batch, rng: batch.cumsum(axis=1) if fit.weights["mixed"] else batch)
"""
KEY = "YEK" * 4


def contents(folder="."):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def holders(*secrets):
    return [path for path, data in contents().items() if any(text.encode() in data for text in secrets)]


@pytest.fixture
def keyed(cli, monkeypatch):
    monkeypatch.setenv("KEY", KEY)
    config = "_target_: keyed.Keyed\nkey: ${oc.env:KEY}\nfails: false\n"
    return [*write_plugins(".", **{"keyed.py": KEYED, "encoder/keyed.yaml": config}), "encoder=keyed", *QUICK]


@pytest.mark.parametrize(
    "name", ["results.csv", "manifest.json", "summary.png", "report/table.tex", "cells/x"]
)
def test_a_folder_with_a_users_file_of_one_of_our_names_is_refused(cli, name):
    Path("paper", name).parent.mkdir(parents=True)
    Path("paper", name).write_text("{}")
    before = contents()
    outcome = cli(*QUICK, "hydra.run.dir=paper")
    assert (outcome.code, f"paper/{Path(name).parts[0]}" in outcome.err, contents()) == (2, True, before)


@pytest.mark.slow
def test_a_folder_of_other_files_is_used_and_they_stay(cli):
    Path("paper").mkdir()
    Path("paper/draft.tex").write_text("mine")
    assert [cli(*QUICK, "hydra.run.dir=paper", f"seed={seed}").code for seed in (0, 1)] == [0, 0]
    Path("paper/summary.png").write_text("mine")
    assert cli(*QUICK, "hydra.run.dir=paper").code == 2
    assert Path("paper/draft.tex").read_text() == Path("paper/summary.png").read_text() == "mine"


@pytest.mark.parametrize("used_before", [False, True])
@pytest.mark.slow
def test_an_input_is_never_replaced(cli, used_before):
    if used_before:
        cli(*QUICK, "hydra.run.dir=.")
    np.savetxt("results.csv", np.hstack([FACTORS] * 2), delimiter=",", header="z0,z1,f0,f1", comments="")
    before = contents()
    outcome = cli("score", "results.csv", "hydra.run.dir=.")
    assert (outcome.code, "is an input" in outcome.err, contents()) == (2, True, before)


def test_clearing_a_linked_cache_removes_only_fits(cli):
    for name in ("disk/thesis/step-1.npz", f"disk/{'a' * 24}/notes.txt", "disk/data.npz"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text("mine")
    before = contents("disk")
    Path("outputs").mkdir()
    Path("outputs/.fits").symlink_to(Path("disk").resolve())
    cli("encoder=pca", *QUICK)
    assert "Removed 1 fit" in cli("cache", "clear").out
    assert contents("disk") == before


@pytest.mark.parametrize(
    "setting",
    [
        f"+hydra.job.env_set.TOKEN={SECRET}",
        f"+hydra.job.env_set={{TOKEN:{SECRET}}}",
        f"grids=[['+hydra.job.env_set.TOKEN={SECRET}']]",
    ],
)
def test_no_value_of_a_variable_is_stored_or_shown(cli, keyed, setting):
    outcome = cli(*keyed, setting, "-m", "encoder.fails=false,true")
    assert (outcome.code, "${oc.env:KEY} and ${oc.env:TOKEN} were refused" in outcome.err) == (1, True)
    (folder,) = Path("outputs").glob("[!.]*")
    assert float(cli.rows(folder.name)[0]["value"]) > 0.3  # the encoder got the key itself
    assert not [text for text in (SECRET, KEY) if text in f"{outcome} {list(contents())}"]
    assert holders(SECRET, KEY) == []


@pytest.mark.slow
def test_verify_names_the_variables_that_it_needs_and_those_that_differ(cli, keyed, monkeypatch):
    monkeypatch.setattr("pipeline.sweep.workers.Workers.start", lambda self, jobs: map(run_job, jobs))
    cli(*keyed, "+hydra.job.env_set.LAYER=1", "name=a")
    outcome = cli("verify", "a")
    assert (outcome.code, "the variable LAYER, which is not set" in outcome.out) == (1, True)
    monkeypatch.setenv("LAYER", "2")
    assert "the variable LAYER, which differs" in cli("verify", "a").out
    monkeypatch.setenv("LAYER", "1")
    assert (cli("verify", "a").code, "variable" in cli("verify", "a").out) == (0, False)
    monkeypatch.delenv("KEY")
    outcome = cli("verify", "a")
    assert (outcome.code, "Set the variable KEY" in outcome.err) == (2, True)


@pytest.mark.slow
def test_a_number_or_a_path_from_a_variable_is_a_setting(cli, monkeypatch):
    np.savez("a.npz", latents=FACTORS, factors=FACTORS)
    monkeypatch.setenv("DATA", "a.npz")
    monkeypatch.setenv("SEED", "7")
    cli(
        "world=file",
        "world.path=${oc.env:DATA}",
        "seed=${oc.env:SEED}",
        "metric=mig",
        "figures=false",
        "name=a",
    )
    (cell,) = json.loads(Path("outputs/a/manifest.json").read_text())["cells"]
    assert (cell["config"]["world"]["path"], cell["config"]["seed"], cell["variables"]) == ("a.npz", 7, {})


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("+hydra.job.env_set.LAYER=0", "+hydra.job.env_set.LAYER=1"),
        ("-cd v1", "-cd v2"),
        ("-cd v1 experiment=mine", "-cd v1 experiment=mine protocol=classic"),
    ],
)
@pytest.mark.slow
def test_different_commands_keep_different_tables(cli, first, second):
    for folder in ("v1/experiment", "v2"):
        Path(folder).mkdir(parents=True)
    Path("v1/experiment/mine.yaml").write_text("# @package _global_\nsamples: 100\n")
    tables = []
    for line in (first, second, f"{first} workers=1", second):
        out = cli("metric=mig", "figures=false", *line.split()).out
        tables.append(out.partition("Results: ")[2].split()[0])
    assert (len(set(tables)), tables[:2]) == (2, tables[2:])
    assert "computing 0" in out


def save_checkpoints(*steps):
    for step in steps:
        for seed in (0, 1):
            noise = np.random.default_rng([seed, step]).normal(size=FACTORS.shape) / step
            np.savez(f"s{seed}-{step}.npz", latents=FACTORS + noise, factors=FACTORS)


@pytest.mark.parametrize("way", [["--pattern", "s{seed}-{step}.npz"], ["--runs", "runs.csv"]])
@pytest.mark.slow
def test_scored_steps_stay_when_their_files_go(cli, way):
    def score(*steps):
        lines = (f"s{seed}-{step}.npz,{seed},{step}\n" for seed in (0, 1) for step in steps)
        Path("runs.csv").write_text("path,seed,step\n" + "".join(lines))
        assert cli("score", *way, "metric=mig", "name=a").code == 0
        return cli.rows("a")

    save_checkpoints(10, 20)
    before = score(10, 20)
    for seed in (0, 1):
        Path(f"s{seed}-10.npz").unlink()
    save_checkpoints(30)
    after = score(10, 20, 30)
    assert [row for row in after if row["run.step"] != "30"] == before
    assert score(20, 30) == after
    assert len(after) == 6


def test_a_file_that_moved_or_changed_its_fields_is_shown_once(cli):
    def score(folder, method):
        lines = (f"{folder}s{seed}-10.npz,{method},{seed}\n" for seed in (0, 1))
        Path("runs.csv").write_text("path,method,seed\n" + "".join(lines))
        assert cli("score", "--runs", "runs.csv", "metric=mig", "name=a").code == 0
        return [(row["run.method"], row["run.seed"]) for row in cli.rows("a")]

    save_checkpoints(10)
    score("", "typo")
    Path("moved").mkdir()
    for path in Path().glob("*.npz"):
        path.rename("moved" / path)
    for method in ("vea", "vae"):
        assert score("moved/", method) == [(method, "0"), (method, "1")]
    Path("moved/s0-10.npz").unlink()
    assert score("moved/", "VAE") == [("VAE", "0"), ("VAE", "1")]


def test_a_deleted_step_is_not_mixed_with_scores_on_other_factors(cli):
    line = ["score", "--pattern", "s{seed}-{step}.npz", "--factors", "f.npy", "metric=mig", "name=a"]
    for step in (10, 20):
        np.savez(f"s0-{step}.npz", latents=FACTORS**step)
    np.save("f.npy", FACTORS)
    cli(*line)
    Path("s0-10.npz").unlink()
    np.save("f.npy", FACTORS[::-1])
    assert "before f.npy changed" in cli(*line).out
    assert [row["run.step"] for row in cli.rows("a")] == ["20"]


@pytest.mark.parametrize(
    ("key", "code"),
    [("+run.tag", 0), ("name", 2), ("report.caption", 2), ("tracking.experiment", 2), ("encoder.noise", 2)],
)
def test_a_label_from_a_variable_is_hidden_or_refused(cli, monkeypatch, key, code):
    monkeypatch.setenv("TOKEN", SECRET)
    outcome = cli(*QUICK, f"{key}=${{oc.env:TOKEN}}")
    assert (outcome.code, holders(SECRET)) == (code, [])
    assert SECRET[3:] not in f"{outcome} {list(contents())}"


def test_a_file_that_goes_during_planning_fails_only_itself(cli, monkeypatch):
    def run_command(command):
        Path("s0-10.npz").unlink()
        return real(command)

    real = score_command.run_command
    monkeypatch.setattr(score_command, "run_command", run_command)
    save_checkpoints(10, 20)
    assert cli("score", "--pattern", "s{seed}-{step}.npz", "metric=mig", "name=a").code == 1
    assert [row["status"] for row in cli.rows("a")] == ["failed", "ok", "ok", "ok"]
