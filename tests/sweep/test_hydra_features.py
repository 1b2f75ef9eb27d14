"""What Hydra's docs promise of a command line holds for ours."""

import ast
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.sweep.plugins import write_plugins

pytestmark = pytest.mark.usefixtures("no_workers")

QUICK = ["metric=mig", "samples=100", "figures=false"]
MODULE = """
import json, os
from dataclasses import dataclass
from pathlib import Path
from hydra.experimental.callback import Callback
import pipeline

@dataclass(frozen=True)
class Arch:
    width: int
    hidden: tuple[int, ...] = (1,)

@dataclass(frozen=True)
class Net(pipeline.Encoder):
    arch: Arch
    hidden: tuple[int, ...] = (8,)
    weights: Path = Path("default.pt")
    patience: int | None = 5
    beta: float = 1.0

    def fit(self, inputs, rng):
        seen = [repr(self.arch), repr(self.hidden), isinstance(self.weights, Path), self.patience, self.beta]
        Path("seen.json").write_text(json.dumps([*seen, os.environ.get("MY_FLAG")]))
        return pipeline.Model(lambda batch, rng: batch)

class Other(Net): ...

class Diary(Callback):
    def note(self, *words):
        with open("diary.txt", "a") as file: print(*words, file=file)
    def on_run_start(self, config, **kwargs): self.note("run")
    def on_multirun_start(self, config, **kwargs): self.note("multirun")
    def on_job_start(self, config, **kwargs): self.note("start", config.seed, config.encoder.noise)
    def on_job_end(self, config, job_return, **kwargs):
        self.note("end", job_return.cfg.seed, config.hydra.job.num, job_return.return_value)
    def on_multirun_end(self, config, **kwargs): self.note("done")
"""
FILES = {
    "nets.py": MODULE,
    "encoder/net.yaml": (
        "defaults: [{arch: small}, _self_]\n_target_: nets.Net\nhidden: [4, 2]\nweights: w.pt\n"
        "patience: 3\nbeta: 2\n"
    ),
    "encoder/unset.yaml": "_target_: nets.Net\narch: {width: 1}\nbeta: ???\n",
    "encoder/arch/small.yaml": "width: 2\n",
    "encoder/arch/big.yaml": "width: 9\nhidden: [5, 6]\n",
}


@pytest.fixture
def run(cli):
    flags = write_plugins(".", **FILES)
    return lambda *words: cli(*flags, *QUICK, *words)


def seen():
    return json.loads(Path("seen.json").read_text())


def test_tuples_paths_dataclasses_null_and_the_environment_reach_the_encoder(run):
    words = [
        "encoder/arch=big",
        "encoder.hidden=[3]",
        "encoder.patience=null",
        "+hydra.job.env_set.MY_FLAG=on",
    ]
    assert run("encoder=net", *words).code == 0
    assert seen() == ["Arch(width=9, hidden=(5, 6))", "(3,)", True, None, 2.0, "on"]
    assert "MY_FLAG" not in os.environ


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("encoder=unset", "encoder.beta must be set"),
        ("encoder=net encoder.beta=???", "encoder.beta must be set"),
        ("metric.mig.bins=???", "metric.mig.bins must be set"),
        ("encoder=net encoder.beta=null", "encoder.beta cannot be null"),
        ("seed=???", "seed must be set"),
        ("encoder=net encoder.arch.width=wide", "encoder.arch.width cannot be 'wide'"),
        ("encoder=net +encoder.arch.depth=1", "Unknown option 'encoder.arch.depth'"),
        ("encoder=net ~encoder.arch.width", "encoder.arch.width must be set"),
        ("encoder=net encoder.hidden=[a]", "encoder.hidden cannot be"),
        ("encoder=net encoder/arch=bigg", "Did you mean 'big'?"),
        ("encoder/arch=big", "Unknown config group 'encoder/arch'"),
        ("seed=${absent}", "absent"),
        ("objective=migg", "Did you mean 'mig'?"),
        ("-m encoder.noise=interval(0,1)", "hydra/sweeper=optuna"),
        ("+hydra.callbacks.a._target_=nets.Absent", "nets.Absent"),
    ],
)
@pytest.mark.slow
def test_a_wrong_value_is_named_before_anything_runs(run, line, cause):
    outcome = run(*line.split())
    assert (outcome.code, cause in outcome.err, "Traceback" in outcome.err) == (2, True, False), outcome.err
    assert not Path("outputs").exists()


@pytest.mark.slow
def test_nested_groups_and_classes_can_be_swept_and_told_apart(run, cli):
    assert run("-m", "encoder=net,rotated", "encoder/arch=small,big", "name=a").code == 0
    assert [row["encoder.arch.width"] for row in cli.rows("a")] == ["2", "9", ""]
    assert run("-m", "encoder=net", "encoder._target_=nets.Net,nets.Other", "name=b").code == 0
    assert [row["encoder._target_"] for row in cli.rows("b")] == ["nets.Net", "nets.Other"]


@pytest.mark.slow
def test_each_world_reads_its_own_file(cli):
    world = "defaults: [file]\npath: ${hydra:runtime.choices.world}.npz\n"
    flags = write_plugins(".", **{"world/a.yaml": world, "world/b.yaml": world})
    factors = np.random.default_rng(0).random((200, 2))
    latents = {"a": factors, "b": factors @ [[1, 1], [1, -1]]}
    for name, values in latents.items():
        np.savez(name, latents=values, factors=factors)
    cli(*flags, "-m", "protocol=default,carbonneau", "world=a,b", "metric=mig", "name=x")
    assert [float(row["value"]) for row in cli.rows("x")] == [
        pipeline.evaluate(latents[name], factors, "mig", protocol=protocol).scores["mig"]
        for protocol in ("default", "carbonneau")
        for name in "ab"
    ]


@pytest.mark.slow
def test_callbacks_hear_of_each_job(run, cli):
    callback = "+hydra.callbacks.diary._target_=nets.Diary"
    assert run("-m", "seed=4,5", "encoder.noise=0.1", "objective=mig", "name=a", callback).code == 0
    first, second = (row["value"] for row in cli.rows("a"))
    diary = ["multirun", "start 4 0.1", "start 5 0.1", f"end 4 0 {first}", f"end 5 1 {second}", "done"]
    assert Path("diary.txt").read_text().splitlines() == diary
    run(callback)
    assert "run" in Path("diary.txt").read_text().splitlines()


@pytest.mark.parametrize(
    "words", [["hydra.run.dir=runs/${seed}"], ["-m", "seed=0,1", "hydra.sweep.dir=runs/0"]]
)
@pytest.mark.slow
def test_results_go_where_hydra_is_told(run, cli, words):
    assert run(*words).code == 0
    assert (Path("runs/0/results.csv").exists(), Path("outputs").exists()) == (True, False)
    assert cli("report", "runs/0").code == 0


@pytest.mark.slow
def test_a_name_from_the_overrides_holds_all_of_them(run):
    for seeds in ("3", "3,4"):
        out = run(
            "-m", "encoder=rotated", f"seed={seeds}", "name=${hydra:job.override_dirname}", "dry_run=true"
        ).out
        assert f"metric=mig,samples=100,seed={seeds}," in out


@pytest.mark.parametrize(
    ("line", "cells"),
    [
        ("+experiment=correlation", "45 cells"),
        ("hydra.mode=MULTIRUN", "15 cells"),
        ('-m +hydra.sweeper.params.seed="0,1" +hydra.sweeper.params.encoder.noise="0,1"', "4 cells"),
        ("-m seed=shuffle(range(0,7))", "7 cells"),
        ("seed=${oc.env:UNSET,7} hydra.launcher.n_jobs=-2 hydra.launcher.verbose=5", "seed=7"),
        ("-cd more world=dice encoder=again hydra.launcher.backend=loky", "1 cell"),
    ],
)
@pytest.mark.slow
def test_hydras_spellings_are_accepted(run, line, cells):
    Path("more/encoder").mkdir(parents=True)
    Path("more/encoder/again.yaml").write_text("defaults: [scaled]\n")
    outcome = run(*line.split(), "dry_run=true")
    assert (outcome.code, outcome.err, cells in outcome.out) == (0, "", True), outcome


@pytest.mark.slow
def test_shuffle_changes_the_order(run):
    out = run("-m", "seed=shuffle(range(0,30))", "dry_run=true").out
    seeds = [int(word[5:]) for word in out.split() if word.startswith("seed=")]
    assert seeds != sorted(seeds) == list(range(30))


@pytest.mark.parametrize(
    "word",
    [
        "hydra.job.chdir=true",
        "hydra.output_subdir=x",
        "+hydra.launcher.timeout=9",
        "+hydra.sweeper.max_batch_size=2",
        "shards=2",
        "objective=mig",
    ],
)
@pytest.mark.slow
def test_a_setting_without_effect_is_refused(run, word):
    outcome = run(word)
    assert (outcome.code, f"{word.partition('=')[0].lstrip('+')} has no effect" in outcome.err) == (2, True)
    assert not Path("outputs").exists()


def test_a_root_config_of_the_users_own_keeps_its_results_in_outputs(cli):
    root = "defaults: [pipeline, _self_]\nsamples: 100\n"
    out = cli(*write_plugins(".", **{"root.yaml": root}), "-cn", "root", "-m", "dry_run=true").out
    assert "15 cells for outputs" in out


@pytest.mark.slow
def test_the_shell_completes_groups_and_keys(cli, monkeypatch):
    for line, word in (("world=corr", "world=correlated"), ("world=correlated world.r", "world.rho=")):
        monkeypatch.setenv("COMP_LINE", f"pipeline {line}")
        assert word in cli("-sc", "query=bash", tracking=True).out.split()


@pytest.mark.parametrize(
    "command", ["cache", "check", "list", "prompts", "report", "score", "sync", "verify"]
)
def test_every_command_has_help(cli, command):
    outcome = cli(command, "--help")
    assert (outcome.code, "usage:" in outcome.out) == (0, True)


def test_no_private_part_of_hydra_is_imported():
    root = Path(pipeline.__file__).parents[1]
    for path in (*root.glob("pipeline/**/*.py"), *root.glob("hydra_plugins/*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                assert "hydra._" not in ast.unparse(node), path


@pytest.mark.slow
def test_another_hydra_app_loads_nothing_of_ours(tmp_path):
    code = (
        "import sys, hydra\nwith hydra.initialize(None, version_base=None): hydra.compose()\n"
        "assert not [name for name in sys.modules if 'disentanglement' in name or name == 'pipeline']"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_list_shows_an_encoder_from_an_installed_search_path_plugin(tmp_path):
    write_plugins(tmp_path)
    (tmp_path / "mine/hydra_plugins").mkdir()
    (tmp_path / "mine/hydra_plugins/theirs.py").write_text(
        "from hydra.plugins.search_path_plugin import SearchPathPlugin\n"
        "class Theirs(SearchPathPlugin):\n"
        f"    def manipulate_search_path(self, path): path.append('theirs', 'file://{tmp_path}/mine')\n"
    )
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "mine")}
    listed = subprocess.check_output(
        [sys.executable, "-m", "pipeline", "list"], cwd=tmp_path, env=environment
    )
    assert b"The observations, scaled." in listed
