import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.results.cells import read_table
from tests.faults import processes
from tests.sweep.plugins import IN_PROCESS, calls, write_plugins

COLUMNS = ["metric", "score", "value", "label", "status", "reason", "chance", "ideal", "low", "high"]


def table(name):
    return Path("outputs", name, "results.csv").read_bytes()


def scores(cli, name):
    return {row["score"]: row["value"] for row in cli.rows(name)}


@pytest.mark.slow
def test_the_bare_command_scores_draws_and_warns_of_nothing(cli):
    outcome = cli()
    assert (outcome.code, outcome.err) == (0, "")
    assert "dci_disentanglement (forest)" in outcome.out
    assert float(scores(cli, "default")["mig"]) == pytest.approx(0.71, abs=0.01)
    (folder,) = Path("outputs/default/cells").iterdir()
    for stem in ("per_factor", "mi_matrix", "importance_matrix", "vote_matrix"):
        assert (folder / f"{stem}.png").read_bytes().startswith(b"\x89PNG")
    per_factor = read_table(folder, "per_factor")
    assert per_factor.rows == ["shape", "size", "color", "position"]
    mig = per_factor.values[:, per_factor.columns.index("mig")].mean()
    assert mig == pytest.approx(float(scores(cli, "default")["mig"]), abs=1e-12)


@pytest.mark.slow
def test_scores_do_not_depend_on_workers_or_on_the_order_of_cells(cli):
    sweep = ["-m", "world=correlated", "samples=400", "encoder=rotated", "world.rho=0,0.5"]
    outcome = cli(*sweep, "seed=0,1", "workers=1", "name=one")
    assert outcome.code == 0
    assert "means over 2 seeds ± half the width of a 95% interval" in outcome.out
    assert list(cli.rows("one")[0]) == ["world", "encoder", "seed", "protocol", "world.rho", *COLUMNS]
    cli(*sweep, "seed=1,0", "workers=2", "name=two")
    assert sorted(table("one").splitlines()) == sorted(table("two").splitlines())
    assert Path("outputs/one/summary.png").exists()
    assert not list(Path("outputs/one/cells").glob("*/*.png"))


@pytest.mark.slow
def test_a_metric_scores_the_same_alone_among_others_and_on_any_thread_count(cli):
    common = ["samples=400", "encoder=sinh-scrambled", "figures=false"]
    cli(*common, "name=all", "workers=2")
    cli(*common, "name=reversed", "workers=1", "metric=[factor_vae,probe,dci,dmig,mig]")
    alone = {}
    for metric in ("mig", "dmig", "dci", "probe", "factor_vae"):
        cli(*common, f"metric={metric}", "name=alone")
        alone |= scores(cli, "alone")
    assert alone == scores(cli, "all") == scores(cli, "reversed")


def test_a_file_scores_as_the_library_scores_its_arrays(cli):
    rng = np.random.default_rng(0)
    factors = np.column_stack([rng.integers(0, 4, 500), rng.random(500)])
    latents = factors @ rng.standard_normal((2, 3)) + 0.1 * rng.standard_normal((500, 3))
    np.savez("a.npz", latents=latents, factors=factors)
    line = ["world=file", "world.path=a.npz", "seed=3", "name=a", "figures=false"]
    assert "samples has no effect" in cli(*line, "samples=50").err
    cli(*line)
    expected = pipeline.evaluate(latents, factors, seed=3).scores
    assert {score: float(value) for score, value in scores(cli, "a").items() if value} == expected


def test_a_metric_that_does_not_apply_is_skipped_and_the_others_run(cli):
    outcome = cli("metric=[mig,probe]", "world.factors=1", "samples=200", "name=a", "figures=false")
    assert outcome.code == 0
    assert "Skipped mig: needs at least 2 latents" in outcome.out
    mig, probe, _ = cli.rows("a")
    assert (mig["status"], mig["value"], probe["status"]) == ("skipped", "", "ok")


def test_scoring_nothing_is_a_failure(cli):
    outcome = cli("metric=alignment")
    assert outcome.code == 1
    assert "Nothing could be scored" in outcome.err


@pytest.mark.slow
def test_a_users_world_encoder_and_metric_plug_in(cli):
    flags = write_plugins(".")
    line = ["world=dice", "encoder=scaled", "encoder.by=3", "metric=[spread,mig]", "figures=false", "name=a"]
    assert cli(*flags, *line).code == 0
    assert float(scores(cli, "a")["spread"]) == pytest.approx(3 * np.sqrt(35 / 12), rel=0.02)
    assert float(scores(cli, "a")["mig"]) == pytest.approx(1, abs=0.01)
    assert ",spread]" in cli(*flags, "metric=all", "dry_run=true").out
    listing = cli("list", *flags).out
    assert (
        listing.index("Fair dice.") < listing.index("beta-vae") < listing.index("Models of the strategy task")
    )
    assert listing.index("Models of the strategy task") < listing.index("deaf-generator")
    assert "Mean spread." in listing


ON_A_GPU = """
import os, time
from dataclasses import dataclass
import pipeline

@dataclass(frozen=True)
class Placed(pipeline.Encoder):
    device: str

    def fit(self, inputs, rng):
        with open("places.txt", "a") as file:
            print(os.environ["CUDA_VISIBLE_DEVICES"], os.getpid(), file=file)
        while len({line.split()[0] for line in open("places.txt")}) < 2:  # until both workers have started
            time.sleep(0.05)
        wobble = 1e-5 * os.path.exists("wobble")
        return pipeline.Model(lambda batch, rng: batch * (1 + wobble))
"""


@pytest.mark.slow
def test_each_gpu_gets_one_worker_and_verify_allows_for_its_rounding(cli, monkeypatch, no_report):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    for module in ("sweep.settings", "cli.commands.verify"):
        monkeypatch.setattr(f"pipeline.{module}.all_cores", lambda: 8)
    files = {"placed.py": ON_A_GPU, "encoder/placed.yaml": "_target_: placed.Placed\ndevice: cuda\n"}
    assert cli(*write_plugins(".", **files), "-m", "encoder=placed", "metric=spread", "name=a").code == 0
    places = set(Path("places.txt").read_text().splitlines())
    assert sorted(place.split()[0] for place in places) == ["3", "5"]
    Path("wobble").touch()
    assert [cli("verify", "a", *more).code for more in ([], ["--tolerance", "1e-9"])] == [0, 1]


@pytest.mark.slow
def test_a_failing_metric_costs_no_other_score_and_is_tried_again(cli):
    line = [*write_plugins("."), "metric=[spread,mig]", "metric.spread.at=[0]", "figures=false", "name=a"]
    outcome = cli(*line)
    assert outcome.code == 1
    assert "RuntimeError: seed 0 is unlucky" in outcome.err
    assert [row["status"] for row in cli.rows("a")] == ["failed", "ok"]
    assert "my_parts.py" in next(Path("outputs/a/cells").glob("*/traceback.txt")).read_text()
    Path("mended").touch()
    assert cli(*line).code == 0


@pytest.mark.slow
class TestResume:
    @pytest.fixture
    def run(self, cli):
        flags = write_plugins(".")

        def run(*more):
            for name in ("my_parts", "my_constants"):
                sys.modules.pop(name, None)
            outcome = cli(*flags, "metric=spread", "figures=false", "name=a", IN_PROCESS, *more)
            assert outcome.code == 0
            return outcome.out

        run()
        return run

    def test_a_repeated_command_computes_nothing_unless_forced(self, run):
        before = table("a")
        assert "Reusing 1 stored cell; computing 0" in run()
        assert (len(calls()), table("a")) == (1, before)
        run("force=true")
        assert (len(calls()), table("a")) == (2, before)

    def test_reusing_a_name_replaces_the_table_but_keeps_the_cells(self, run, cli):
        run("seed=1")
        assert [row["seed"] for row in cli.rows("a")] == ["1"]
        run()
        assert len(calls()) == 2

    def test_a_change_in_a_module_that_the_metric_imports_is_noticed(self, run, cli):
        Path("mine/my_constants.py").write_text("OFFSET = 100\n")
        run()
        assert float(scores(cli, "a")["spread"]) > 100

    def test_a_change_in_an_input_file_is_noticed(self, run, cli):
        for size in (1, 2):
            np.savez("a.npz", latents=size * np.array([[-1.0], [1.0]] * 9), factors=np.arange(18) % 2)
            run("world=file", "world.path=a.npz")
            assert float(scores(cli, "a")["spread"]) == size

    def test_a_damaged_result_is_computed_again(self, run):
        next(Path("outputs/a/cells").glob("*/result.json")).write_text("{")
        run()
        assert len(calls()) == 2


def test_help_and_cfg_show_the_config(cli):
    assert "verify" in cli("--help").out
    assert "rho: 0.25" in cli("world=correlated", "world.rho=0.25", "--cfg", "job").out
    assert "Chen" in cli("list", "mig").out


@pytest.mark.parametrize("line", [["list"], ["metric=all", "dry_run=true"]])
@pytest.mark.slow
def test_quick_commands_load_no_heavy_package(tmp_path, line):
    code = "import sys; from pipeline.cli.main import main; main(sys.argv[1:]); print(*sys.modules)"
    output = subprocess.run(
        [sys.executable, "-c", code, *line], cwd=tmp_path, capture_output=True, check=True
    )
    loaded = set(output.stdout.decode().splitlines()[-1].split())
    assert not loaded & {"mlflow", "numba", "sklearn", "scipy", "pandas", "matplotlib", "filelock"}


@pytest.mark.slow
def test_an_ascii_locale_still_scores_and_reports(tmp_path):
    values = np.random.default_rng(0).random((200, 2))
    np.savez(tmp_path / "a.npz", latents=values, factors=values, factor_names=["größe", "角度"])
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    for words in (
        ["score", "a.npz", "--name", "a", "metric=mig"],
        ["list"],
    ):
        code, output = processes.run(tmp_path, *words, env=ascii_only)
        assert (code, "codec" in output) == (0, False), output
    (per_factor,) = tmp_path.glob("outputs/a/cells/*/per_factor.csv")
    assert read_table(per_factor.parent, "per_factor").rows == ["größe", "角度"]


@pytest.mark.slow
@pytest.mark.usefixtures("no_workers", "no_report")
def test_the_readmes_sweep_warns_of_nothing_and_a_clean_codes_dmig_is_flat(cli):
    outcome = cli("world=correlated", "metric=dmig", "-m", "seed=0", "name=a")
    values = [float(row["value"]) for row in cli.rows("a") if row["encoder"] == "disentangled"]
    assert (outcome.code, outcome.err, len(values)) == (0, "", 9)
    assert max(values) - min(values) < 0.03
