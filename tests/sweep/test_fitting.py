"""The cache of fits, with a user's stored encoder that notes each training in a file."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from pipeline.results.fits import FITS_FOLDER
from pipeline.results.locks import LOCK_FILE, locked
from tests.sweep.plugins import write_plugins

MODULE = """
import os
import time
from dataclasses import dataclass
from pathlib import Path

import pipeline

WOBBLED = pipeline.Note("wobbled", "It wobbled.", "warning")


@dataclass(frozen=True)
class Walk(pipeline.StoredEncoder):
    steps: int = 3
    checkpoint: int | None = None
    fails_at: int | None = None

    roles = {"step": "checkpoint"}
    scoring_options = frozenset({"checkpoint"})

    def scored_step(self):
        return self.steps if self.checkpoint is None else self.checkpoint

    def train(self, inputs, rng, steps):
        with open("trainings.txt", "a") as file:
            file.write(f"{list(steps)}\\n")
        time.sleep(float(os.environ.get("PAUSE", 0)))
        matrix = 0
        for step in range(1, steps[-1] + 1):
            if step == self.fails_at:
                raise FloatingPointError(f"lost at step {step}")
            matrix = matrix + rng.normal(size=(inputs.shape[1], 3)) + inputs[:1].T
            if step in steps:
                yield pipeline.Fit({"matrix": matrix}, {"size": {step: abs(matrix).sum()}}, (WOBBLED,))

    def restore(self, fit, inputs):
        matrix = fit.weights["matrix"]
        return pipeline.Model(lambda batch, rng: batch @ matrix, curves=fit.curves, notes=fit.notes)


class Helped(Walk):
    def train(self, inputs, rng, steps):
        import walk_helper

        return super().train(inputs, rng, steps)


class Resumed(Walk):
    def starts_from(self):
        return Walk(steps=1)

    def resume(self, inputs, rng, steps, store, base):
        if not store.read("state"):
            store.write("state", base)
            raise TimeoutError("pre-empted")
        store.write("state", pipeline.Fit({}))
        return self.train(inputs, rng, steps)

    def represent(self, model, data, seed, member, store):
        if not store.read("rows/all"):
            Path("encoded.txt").open("a").write("x")
            store.write("rows/all", pipeline.Fit({"done": 1}))
        return super().represent(model, data, seed, member, store)


class Reader(Walk):
    def input_files(self):
        return [Path("weights")]


class Boxed(Walk):
    def train(self, inputs, rng, steps):
        yield pipeline.Fit({"matrix": object()})
"""
CONFIG = "_target_: walker.Walk\nsteps: 3\ncheckpoint: null\nfails_at: null\n"
COMMAND = ("-cd", "mine", "encoder=walk", "figures=false", "tracking.enabled=false")


@pytest.fixture
def run(cli):
    Path("mine/encoder").mkdir(parents=True)
    Path("mine/encoder/walk.yaml").write_text(CONFIG)
    Path("mine/walker.py").write_text(MODULE)

    def run(*arguments, code=0):
        given = {argument.partition("=")[0] for argument in arguments}
        if "workers" not in given:
            arguments += ("hydra.launcher.backend=sequential",)
        usual = [f"{key}={value}" for key, value in [("metric", "mcc"), ("samples", 200)] if key not in given]
        usual = [word for word in usual if word != "samples=200" or "world=file" not in arguments]
        outcome = cli(*COMMAND, *usual, *arguments)
        assert outcome.code == code, outcome.err
        return outcome

    return run


def trainings():
    return Path("trainings.txt").read_text().splitlines()


def values(cli, name):
    return [row["value"] for row in cli.rows(name)]


def stored():
    return sorted(path.name for path in FITS_FOLDER.glob("*/*.npz"))


@pytest.mark.slow
def test_another_metric_protocol_or_name_trains_nothing_and_scores_the_same(cli, run):
    run("name=a")
    assert "It wobbled." in run("name=b").err
    run("metric=mig", "protocol=classic", "calibrate=true", "encoder.checkpoint=3", "name=c")
    assert trainings() == ["[3]"]
    assert values(cli, "a") == values(cli, "b")
    first, second = (next(Path("outputs", name).glob("cells/*/curves.csv")).read_text() for name in "ab")
    assert first == second


@pytest.mark.slow
@pytest.mark.parametrize(
    "change",
    [
        "seed=1",
        "samples=201",
        "world.factors=3",
        "encoder.fails_at=9",
        "force=true",
        "+hydra.job.env_set.A=1",
    ],
)
def test_what_a_fit_depends_on_trains_it_again(run, change):
    run()
    run(change)
    assert len(trainings()) == 2


@pytest.mark.slow
def test_an_edited_module_or_data_file_trains_again(run):
    file = ("world=file", "world.path=data.npz")
    rows = np.random.default_rng(0).random((3, 100, 3))
    np.savez("data.npz", observations=rows[0], factors=rows[1])
    run(*file, "name=a")
    np.savez("data.npz", observations=rows[2], factors=rows[1])
    run(*file, "name=b")
    Path("mine/walker.py").write_text(MODULE + "# edited\n")
    run(*file, "name=c", "workers=1")
    run(*file, "name=d", "workers=1")
    assert len(trainings()) == 3


@pytest.mark.slow
def test_a_cell_that_reused_a_fit_goes_stale_with_a_module_that_only_training_imports(run):
    helped = ("encoder._target_=walker.Helped", "workers=1")
    Path("mine/walk_helper.py").write_text("")
    run(*helped, "name=a")
    run(*helped, "name=b")
    assert len(trainings()) == 1
    Path("mine/walk_helper.py").write_text("# edited")
    run(*helped, "name=b")
    assert len(trainings()) == 2


@pytest.mark.slow
def test_an_edit_to_the_users_metric_or_its_helper_keeps_the_trained_model(run):
    write_plugins(".")
    line = ("metric=spread", "workers=1", "name=a")
    run(*line)
    for name in ("my_parts.py", "my_constants.py"):
        Path("mine", name).write_text(Path("mine", name).read_text() + "# edited\n")
        assert "Reusing" not in run(*line).out
    assert len(trainings()) == 1


@pytest.mark.slow
def test_state_base_fits_and_encodings_are_kept_until_forced(run):
    resumed = "encoder._target_=walker.Resumed"
    assert "pre-empted" in run(resumed, code=1).err
    assert "pre-empted" in run(resumed, "force=true", code=1).err
    run(resumed)
    run(resumed, "metric=mig")
    assert (trainings(), Path("encoded.txt").read_text()) == (["[1]", "[1]", "[3]"], "x")
    assert "kept-state.npz" not in stored()
    run(resumed, "encoder.steps=4", code=1)
    assert len(trainings()) == 3  # it shares the base


@pytest.mark.slow
def test_a_change_behind_a_declared_folder_or_its_links_trains_again(run):
    for folder in ("weights", "elsewhere"):
        Path(folder).mkdir()
    Path("weights/linked").symlink_to(Path("elsewhere").resolve())
    Path("weights/loop").symlink_to(Path("weights").resolve())
    for text in ("old", "old", "newer"):
        Path("elsewhere/part.bin").write_text(text)
        run("encoder._target_=walker.Reader")
    assert len(trainings()) == 2


@pytest.mark.slow
def test_a_peer_file_gets_a_fit_of_its_own(run):
    rows = np.random.default_rng(0).random((3, 100, 3))
    for name, observations in zip("ab", rows[:2], strict=True):
        np.savez(name, observations=observations, factors=rows[2])
    run("world=file", "world.path=a.npz")
    run("world=file", "world.path=a.npz", "world.peers=[b.npz]", "metric=udr")
    assert len(trainings()) == 2


@pytest.mark.slow
def test_calibrated_udr_fits_each_model_once(run):
    run("metric=udr", "calibrate=true", "name=a")
    run("metric=udr", "metric.udr.similarity=spearman", "name=b")
    assert len(trainings()) == 5


@pytest.mark.slow
def test_parallel_cells_share_one_training_and_verify_trains_afresh(cli, run, monkeypatch):
    monkeypatch.setenv("PAUSE", "1")
    run("-m", "encoder.checkpoint=2,1,3", "protocol=default,classic", "seed=0", "workers=2", "name=a")
    assert trainings() == ["[1, 2, 3]"]
    assert cli("verify", "a").code == 0
    assert trainings() == ["[1, 2, 3]"] * 2
    cli("cache", "clear")
    run("encoder.checkpoint=2", "name=b")
    assert values(cli, "b") == values(cli, "a")[: len(values(cli, "b"))] != []


@pytest.mark.slow
def test_a_fault_fails_only_the_checkpoints_after_it(cli, run):
    run("-m", "encoder.checkpoint=1,3", "encoder.fails_at=2", "seed=0", "workers=1", "name=a", code=1)
    assert {(row["encoder.checkpoint"], row["status"]) for row in cli.rows("a")} == {
        ("1", "ok"),
        ("3", "failed"),
    }
    assert stored() == ["step-1.npz"]


@pytest.mark.slow
def test_a_killed_training_leaves_no_fit_and_no_lock(run):
    command = [sys.executable, "-m", "pipeline", *COMMAND, "metric=mcc", "samples=200"]
    with subprocess.Popen(command, env=os.environ | {"PAUSE": "60"}, start_new_session=True) as process:
        while not Path("trainings.txt").exists():
            assert process.poll() is None
            time.sleep(0.05)
        os.killpg(process.pid, signal.SIGKILL)
    assert stored() == []
    run()
    assert stored() == ["step-3.npz"]


@pytest.mark.slow
@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-40], lambda data: data[::-1]])
def test_a_damaged_fit_is_trained_again(cli, run, damage):
    run("name=a")
    (path,) = FITS_FOLDER.glob("*/*.npz")
    path.write_bytes(damage(path.read_bytes()))
    run("name=b")
    assert values(cli, "a") == values(cli, "b")


@pytest.mark.slow
def test_objects_are_never_pickled(run):
    assert "without pickle" in run("encoder._target_=walker.Boxed", code=1).err
    assert stored() == []


@pytest.mark.slow
def test_the_command_shows_and_clears_the_cache_but_spares_a_running_training(cli):
    assert "holds 0 fits" in cli("cache").out
    for encoder in ("pca", "ica"):
        assert cli(f"encoder={encoder}", "metric=mcc", "samples=200", "figures=false", "name=a").code == 0
    assert "holds 2 fits" in cli("cache").out
    with locked(next(FITS_FOLDER.iterdir()) / LOCK_FILE):
        assert "Kept the files of 1 training" in cli("cache", "clear").out
    assert "Removed 1 fit" in cli("cache", "clear").out
    assert list(FITS_FOLDER.iterdir()) == []
    assert cli.rows("a")
