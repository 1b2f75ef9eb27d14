import csv
import shlex
import shutil
from collections import ChainMap, Counter
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.cli.pattern import matching_files
from pipeline.cli.run_table import Question, RunFile, study_table
from pipeline.core import InputError
from pipeline.results.manifest import read_manifest
from tests.report.stored import Made

PATTERN = "runs/{method}/beta{beta}_s{seed}/ckpt-{step}.npz"
QUICK = ("--factors", "runs/factors.npy", "name=x", "metric=mig", "report.figures=[]", "workers=1")
MADE = Made(Path("outputs/x/report"))
F = np.random.default_rng(0).random((200, 2))
RUNS = list(product(["tc", "vae"], [0.5], range(3), [900, 10000]))


@pytest.fixture(autouse=True)
def no_summary_figure(monkeypatch, no_workers):
    """Drawing takes most of a small command's time."""
    monkeypatch.setattr("pipeline.cli.sweeping.draw_summary", lambda *arguments: False)


def latents(method, beta, seed, step):
    noise = np.random.default_rng([seed, step, len(method)]).normal(size=F.shape)
    return F + noise * len(method) / 20


def save(runs=RUNS):
    for run in runs:
        path = Path(path_of(run))
        path.parent.mkdir(parents=True, exist_ok=True)
        np.savez(path, latents=latents(*run))
    np.save("runs/factors.npy", F)


def path_of(run):
    return PATTERN.format(**dict(zip(["method", "beta", "seed", "step"], run, strict=True)))


def mig(run):
    return pipeline.evaluate(latents(*run), F, "mig").scores["mig"]


def touch(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()


@pytest.mark.slow
def test_a_pattern_goes_to_a_pooled_table_and_new_checkpoints_are_added(cli):
    save()
    shutil.copy(path_of(RUNS[0]), "runs/tc/beta0.5_s0/ckpt-best.npz")
    command = ["score", "--pattern", PATTERN, *QUICK[:2], *QUICK[3:]]
    outcome = cli(*command)
    assert outcome.code == 0, outcome.err
    assert "Left out 1 file whose step is not a number" in outcome.out
    assert outcome.out.count("Read runs") == 1
    (folder,) = Path("outputs").glob("study-runs-*")
    fields = [
        tuple(row[f"run.{key}"] for key in ("method", "beta", "seed", "step"))
        for row in cli.rows(folder.name)
    ]
    assert fields == [tuple(map(str, run)) for run in RUNS]
    made = Made(folder / "report")
    expected = [np.mean([mig((method, 0.5, seed, 10000)) for seed in range(3)]) for method in ("tc", "vae")]
    assert [float(entry["mean"]) for entry in made.entries] == pytest.approx(expected)
    assert made.grid[1][1].replace("*", "") in outcome.out  # the terminal shows the same mean and interval

    save([("tc", 0.5, 0, 20000)])
    outcome = cli(*command)
    assert "Reusing 12 stored cells; computing 1." in outcome.out


@pytest.mark.slow
def test_a_corrupt_checkpoint_fails_only_itself(cli):
    save()
    for run in (RUNS[0], RUNS[1]):
        Path(path_of(run)).write_bytes(b"PK\x03\x04 cut short" * (run is RUNS[1]))
    outcome = cli("score", "--pattern", PATTERN, *QUICK, "metric=[mig,udr]", "metric.udr.similarity=spearman")
    assert outcome.code == 1 and "Traceback" not in outcome.err
    assert [row["status"] for row in cli.rows("x")] == ["failed"] * 4 + ["ok"] * 20
    assert [entry["seeds"] for entry in MADE.entries] == ["2", "2", "3", "3"]
    assert cli("report", "x", "--step", "900", "--figures", "none").code == 0


@pytest.mark.slow
def test_udr_compares_a_run_with_the_other_seeds_of_its_setting_at_its_step(cli):
    save()
    options = {"udr": {"similarity": "spearman"}}
    cli("score", "--pattern", PATTERN, *QUICK, "metric=udr", "metric.udr.similarity=spearman")
    peers = [latents("vae", 0.5, seed, 10000) for seed in (0, 1)]
    expected = pipeline.evaluate(latents(*RUNS[-1]), F, options, peers=peers).scores["udr"]
    assert float(cli.rows("x")[-1]["value"]) == pytest.approx(expected)


@pytest.mark.slow
def test_a_table_of_runs_keeps_its_text_and_other_fields_can_take_the_roles(cli):
    save()
    names = {"tc": "=1+1 ${x} <b>_&", "vae": "None"}
    with Path("runs/runs.csv").open("w", newline="") as file:
        rows = [
            [path_of(run)[5:], names[run[0]], "0,5", run[2], run[3], f"id{n}"] for n, run in enumerate(RUNS)
        ]
        csv.writer(file, delimiter=";").writerows(
            [["Path", "method", "learning rate", "trial", "epoch", "id"], *rows]
        )
    outcome = cli(
        "score", "--runs", "runs/runs.csv", "--replicate-field", "trial", "--step-field", "epoch", *QUICK
    )
    assert outcome.code == 0, outcome.err
    assert [(e["run.method"], e["seeds"], e["step"]) for e in MADE.entries] == [
        (name, "3", "10000") for name in names.values()
    ]
    assert (cli.rows("x")[0]["run.method"], cli.rows("x")[0]["run.learning_rate"]) == (
        f"'{names['tc']}",
        "0.5",
    )
    assert r"=1+1 \$\{x\} \textless{}b\textgreater{}\_\&" in MADE.text("table.tex")


@pytest.mark.parametrize(
    ("words", "settings"),
    [
        (["encoder.rotation_seed=${seed}", "seed=0,1,2"], 1),
        (["encoder.rotation_seed=${seed}", "encoder.noise=${.rotation_seed}", "seed=0,1,2"], 1),
        (["grids=[[seed\\=1,encoder.rotation_seed\\=1],[seed\\=2,encoder.rotation_seed\\=2]]"], 2),
    ],
)
@pytest.mark.slow
def test_an_option_is_pooled_only_if_it_was_made_from_the_seed(cli, words, settings):
    outcome = cli("-m", "encoder=rotated", *words, "samples=200", *QUICK[2:])
    assert outcome.code == 0, outcome.err
    assert len({str(cell.setting()) for cell in read_manifest(Path("outputs/x")).cells}) == settings


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--pattern", "runs/{method}/b{beta}/s{seed}/ckpt-{step}.npz"], "runs/tc/beta0.5_s0/ckpt-900.npz"),
        (
            ["--pattern", "rusn/{method}/beta{beta}_s{seed}/ckpt-{step}.npz"],
            "runs/tc/beta0.5_s0/ckpt-900.npz",
        ),
        (
            ["--pattern", "runs/{method}/beta{beta}_s{seed}/*.npz"],
            "same fields (method=tc, beta=0.5, seed=0)",
        ),
        (["--pattern", "runs/{method"], "Cannot read the pattern"),
        (["--pattern", "runs/*/*/*.npz"], "needs fields in braces"),
        (["--pattern", "runs/{step}/*/ckpt-{at}.npz"], "must be a number"),
        (["--pattern", PATTERN, "--step-field", "epoch"], "Unknown field 'epoch'"),
        (["--pattern", PATTERN, "--step-field", "seed"], "both the replicate and the step"),
        (["--pattern", PATTERN, "report.x=run.betta"], "Did you mean 'beta'"),
        (["--pattern", PATTERN, "a.npz"], "in one way only"),
        (["a.npz", "--step-field", "epoch"], "have fields"),
        (["--runs", "missing.csv"], "missing.csv, row 3, names gone.npz, which does not exist"),
        (["--runs", "pathless.csv"], "needs a column named path"),
        (["--runs", "gap.csv"], "has no seed"),
        (["--runs", "absent.csv"], "does not exist"),
    ],
)
def test_bad_input_stops_before_any_scoring(cli, arguments, cause):
    save(RUNS[:2])
    Path("missing.csv").write_text(f"path,seed\n{path_of(RUNS[0])},0\ngone.npz,1\n")
    Path("pathless.csv").write_text("file name,seed\na.npz,0\nb.npz,1\n")
    Path("gap.csv").write_text(f"path,seed\n{path_of(RUNS[0])},0\n{path_of(RUNS[1])},\n")
    outcome = cli("score", *arguments, *QUICK)
    assert (outcome.code, cause in outcome.err) == (2, True), outcome.err
    assert not Path("outputs").exists()


@pytest.mark.usefixtures("cli")
@pytest.mark.parametrize(
    ("pattern", "path", "fields"),
    [
        ("{method}_{beta}.npz", "beta_vae_1e-3.npz", {"method": "beta_vae", "beta": "1e-3"}),
        ("{method}-{lr}.npz", "beta-vae-1e-05.npz", {"method": "beta-vae", "lr": "1e-05"}),
        ("run{id}e{epoch}.npz", "run1e5.npz", {"id": "1", "epoch": "5"}),
        ("./r [1]/**/{seed:02d}-*.npz", "r [1]/a/b/07-x.npz", {"seed": "07"}),
        ("{method}/{method}{seed}.npz", "tc/tc12.npz", {"method": "tc", "seed": "12"}),
        ("s{seed}/e={epoch}*.npz", "s1/e=12.npz", {"seed": "1", "epoch": "12"}),
    ],
)
def test_patterns(pattern, path, fields):
    touch(path, "tc/vae3.npz")
    assert matching_files(pattern, None) == [(path, fields)]


def settings_of(name="x"):
    """How many replicates each setting has, by its fields."""
    cells = read_manifest(Path("outputs", name)).cells
    settings = (tuple(value for key, value in cell.setting().items() if key[:4] == "run.") for cell in cells)
    return dict(Counter(settings))


def score_table(cli, header, *lines, flags=()):
    """Scores a table of runs whose first column is added here."""
    for number in range(len(lines)):
        np.savez(f"{number}.npz", latents=latents("m", 0, number, 0), factors=F)
    text = "\n".join([f"path,{header}", *(f"{number}.npz,{line}" for number, line in enumerate(lines))])
    Path("runs.csv").write_text(text, encoding="utf-8")
    return cli("score", "--runs", "runs.csv", *QUICK[2:], *flags)


SEEDS = [f"{method},{seed}" for method in ("vae", "tc") for seed in range(3)]
POOLED = {("vae",): 3, ("tc",): 3}


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("header", "lines", "flags", "expected"),
    [
        (
            "method,seed,Name,Runtime",
            [f"{run},run-{n},{[45, 45, 47, 46, 45, 45][n]}" for n, run in enumerate(SEEDS)],
            "--settings method",
            POOLED,
        ),
        ("method,seed,loss", [f"{run},0.{n}" for n, run in enumerate(SEEDS)], "--settings method", POOLED),
        ("method,params.seed", SEEDS, "--replicate-field params_seed", POOLED),
        ("seed,id", ["0,a", "1,b"], "--settings none", {(): 2}),
        ("lr,a,b,c,d", ["1,5,5,5,5", "2,6,6,6,6"], "--settings lr", {(1,): 1, (2,): 1}),
        ("seed,Epoch", ["0,1", "0,2"], "--step-field Epoch", {(): 2}),
        ("random_state,globalStep", ["0,1", "1,2"], "random_state --step-field globalStep", {(): 2}),
    ],
)
@pytest.mark.slow
def test_an_ambiguous_table_stops_and_prints_the_command_that_works(cli, header, lines, flags, expected):
    outcome = score_table(cli, header, *lines)
    printed = next(line for line in outcome.err.splitlines() if "python -m pipeline" in line)
    assert (outcome.code, printed.endswith(flags), Path("outputs").exists()) == (2, True, False), outcome.err
    assert cli(*shlex.split(printed)[3:]).code == 0
    assert settings_of() == expected


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(
    ("header", "lines", "expected"),
    [
        ("method,seed,id", [f"{run},x{n}" for n, run in enumerate(SEEDS)], POOLED),
        ("method,seed", ["vae,11", "vae,52", "tc,7", "tc,90"], {("vae",): 2, ("tc",): 2}),
        ("method,seed,beta", ["vae,0,4", "vae,1,4", "pca,0,"], {("vae", 4): 2, ("pca",): 1}),
        ("method,seed", ["caf\u00e9,0", "cafe\u0301,1"], {("caf\u00e9",): 2}),
    ],
)
@pytest.mark.slow
def test_a_plain_table_needs_no_flag(cli, header, lines, expected):
    assert score_table(cli, header, *lines).code == 0
    assert settings_of() == expected


def test_two_spellings_of_a_method_are_a_question(cli):
    outcome = score_table(cli, "method,seed", *SEEDS[1:], "VAE,0")
    assert (outcome.code, "both 'vae' and 'VAE'" in outcome.err) == (2, True)


@pytest.mark.usefixtures("no_report")
def test_a_patterns_field_is_a_setting_though_no_two_seeds_share_it(cli):
    save([("vae", beta, seed, 1) for seed, beta in enumerate([1, 4, 16])])
    cli("score", "--pattern", PATTERN, *QUICK)
    assert settings_of() == {("vae", 1): 1, ("vae", 4): 1, ("vae", 16): 1}


def test_checkpoints_given_as_seeds_are_refused(cli):
    save()
    outcome = cli("score", "--model", "vae", *map(path_of, RUNS[:2]), *QUICK)
    assert (outcome.code, "--pattern 'runs/tc/beta0.5_s0/ckpt-{step}.npz'" in outcome.err) == (2, True)
    outcome = cli("score", "--model", "vae", "epoch=3-step=100.npz", "epoch=4-step=200.npz")
    assert "--pattern 'epoch=*-step={step}.npz'" in outcome.err


@pytest.mark.parametrize("seeds", [[{}], [{"seed": "0"}], [{"seed": "0"}, {"seed": "1"}]])
def test_an_epoch_beside_the_step_is_not_taken_for_a_setting(seeds):
    fields = product([{"lr": "1"}, {"lr": "2"}], seeds, [{"epoch": n, "step": f"{n}00"} for n in "12"])
    files = [RunFile(str(parts), dict(ChainMap(*parts))) for parts in fields]
    with pytest.raises(Question) as caught:
        study_table(files, {}, None, [], exported=False)
    assert list(caught.value.answers) == ["--settings lr"]


def test_abbreviated_steps_are_numbers():
    files = [RunFile(step, {"step": step}) for step in ("900", "2.5k", "10K", "1M", "best")]
    table = study_table(files, {}, None, [], exported=False)
    assert [file.fields["step"] for file in table.files] == [900, 2500, 10_000, 1_000_000]


@pytest.mark.usefixtures("cli")
def test_a_name_with_two_readings_is_refused():
    touch("beta_vae_small.npz")
    with pytest.raises(InputError, match="can read beta_vae_small"):
        matching_files("{method}_{size}.npz", None)
