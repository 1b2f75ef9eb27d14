"""A result is stored, and reused, only under the bytes and the code that produced it."""

import os
import shutil
from pathlib import Path

import numpy as np
import pytest

import pipeline
from tests.faults.processes import rows, run
from tests.sweep.plugins import write_plugins

QUICK = ["metric=mig", "samples=300", "figures=false", "tracking.enabled=false", "name=a"]
SWAPPER = '''
import os, shutil
import pipeline

@pipeline.metric(scores={"swap": pipeline.Score()})
def swap(ctx):
    """Stands for another program that replaces the file during seed 1, and puts it back, times and all."""
    if ctx.seed == 1 and os.path.exists("other.npz"):
        shutil.copy2("d.npz", "kept.npz")
        shutil.copyfile("other.npz", "d.npz")
        shutil.copy2("kept.npz", "d.npz")
    return pipeline.Result({"swap": 0.0})
'''
STORED = """
import numpy as np
import helper, pipeline

class Mine(pipeline.StoredEncoder):
    def __init__(self, noise: float): ...
    def train(self, inputs, rng, steps):
        yield pipeline.Fit({"matrix": helper.mix(np.eye(inputs.shape[1]))})
    def restore(self, fit, inputs):
        return pipeline.Model(lambda batch, rng: batch @ fit.weights["matrix"])
"""
LOADERS = {
    "import_module": "import importlib; helper = importlib.import_module('hel' + 'per')",
    "path_insert": "import sys; sys.path.insert(0, 'lib'); import helper",
    "from_file": (
        "import importlib.util as u; spec = u.spec_from_file_location('x', 'lib/helper.py');"
        " helper = u.module_from_spec(spec); spec.loader.exec_module(helper)"
    ),
}


def test_a_cell_fails_if_its_file_changes_under_it_and_is_right_on_repeating(cli, no_workers):
    factors = np.random.default_rng(0).random((300, 2))
    np.savez("d.npz", latents=factors, factors=factors)
    np.savez("other.npz", latents=factors[::-1], factors=factors)
    flags = write_plugins(
        ".", **{"swapper.py": SWAPPER, "metric/swap.yaml": "swap: {_target_: swapper.swap}"}
    )
    line = [*flags, "-m", "world=file", "world.path=d.npz", "metric=[mig,swap]", "seed=0,1,2", "name=a"]
    outcome = cli(*line)
    assert (outcome.code, "d.npz changed" in outcome.err) == (1, True)
    assert [row["status"] for row in cli.rows("a") if row["score"] == "mig"] == ["ok", "failed", "ok"]
    Path("other.npz").unlink()
    assert "Reusing 2 stored cells; computing 1" in cli(*line).out
    right = pipeline.evaluate(factors, factors, "mig").scores["mig"]
    assert [float(row["value"]) for row in cli.rows("a") if row["score"] == "mig"] == pytest.approx(
        [right] * 3
    )


@pytest.mark.slow
@pytest.mark.parametrize("loader", LOADERS)
def test_an_edit_to_a_module_is_noticed_however_it_was_loaded(tmp_path, loader):
    (tmp_path / "lib").mkdir()
    helper = tmp_path / "lib/helper.py"
    helper.write_text("def mix(x): return x\n")
    (tmp_path / "model.py").write_text(f"{LOADERS[loader]}\ndef encode(x): return helper.mix(x)\n")
    (tmp_path / "unused.py").write_text("")
    line = ["encoder=python", "encoder.function=model.encode", *QUICK]
    env = {"PYTHONPATH": str(helper.parent)} if loader == "import_module" else {}
    assert run(tmp_path, *line, env=env)[0] == 0
    before = float(rows(tmp_path, "a")[0]["value"])
    if loader == "import_module":
        (tmp_path / "unused.py").write_text("# edited\n")
        assert "computing 0" in run(tmp_path, *line, env=env)[1]
    helper.write_text("def mix(x): return x.cumsum(axis=1)\n")
    if loader == "import_module":
        assert "the file lib/helper.py" in run(tmp_path, "verify", "a", env=env)[1]
    assert run(tmp_path, *line, env=env)[0] == 0
    assert float(rows(tmp_path, "a")[0]["value"]) < before - 0.2


@pytest.mark.slow
def test_an_edit_to_this_package_makes_stale_only_what_it_can_change(tmp_path):
    source = Path(pipeline.__file__).parents[1]
    for folder in ("pipeline", "conf", "hydra_plugins"):
        shutil.copytree(source / folder, tmp_path / folder)
    run(tmp_path, "encoder=pca", *QUICK)
    for edited, reused, fits in (
        (["report/palette.py", "cli/main.py"], True, 1),
        (["metrics/information/mig.py", "scoring/run.py", "estimators/binning.py"], False, 1),
        (["encoders/learned.py"], False, 2),
    ):
        for path in (tmp_path / "pipeline" / name for name in edited):
            path.write_text(path.read_text() + "# a comment\n")
        assert ("Reusing 1" in run(tmp_path, "encoder=pca", *QUICK)[1]) == reused
        assert len(list(tmp_path.glob("outputs/.fits/*/step-*"))) == fits


@pytest.mark.slow
@pytest.mark.parametrize("shared", [False, True])
def test_another_folders_equal_module_is_not_taken_for_this_one(tmp_path, shared):
    for folder, body in (("v1", "x"), ("v2", "x.cumsum(axis=1)")):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "helper.py").write_text(f"def mix(x): return {body}\n")
        (tmp_path / ("." if shared else folder) / "m.py").write_text(STORED)
    scores = []
    for folder in ("v1", "v2"):
        assert run(tmp_path, "-cd", folder, "encoder._target_=m.Mine", *QUICK)[0] == 0
        scores.append(float(rows(tmp_path, "a")[0]["value"]))
    assert scores[1] < scores[0] - 0.2


@pytest.mark.slow
def test_a_part_added_to_a_folder_of_data_is_fitted_too(cli, no_workers):
    pandas, _ = pytest.importorskip("pandas"), pytest.importorskip("pyarrow")
    factors = np.random.default_rng(0).random((2, 150, 2))
    Path("parts").mkdir()
    line = [
        "world=file",
        "world.path=parts",
        "encoder=pca",
        "encoder.components=1",
        "metric=mcc",
        "figures=false",
    ]
    for part, scales in enumerate(([1, 0.1], [1, 50])):
        values = np.hstack([factors[part] * scales, factors[part]])
        pandas.DataFrame(values, columns=["z0", "z1", "f0", "f1"]).to_parquet(f"parts/part-{part}.parquet")
        assert cli(*line, f"name=after-{part + 1}").code == 0
    cli(*line, "name=forced", "force=true")
    assert cli.rows("after-2") == cli.rows("forced")


@pytest.mark.slow
def test_a_damaged_artifact_is_repaired_by_repeating_the_command(cli):
    cli(*QUICK)
    (matrix,) = Path("outputs/a/cells").glob("*/mi_matrix.csv")
    whole = matrix.read_bytes()
    os.truncate(matrix, 0)
    outcome = cli("report", "a", "--figures", "mi")
    assert "mi_matrix.csv is damaged" in outcome.out + outcome.err
    assert (cli(*QUICK).code, matrix.read_bytes()) == (0, whole)
