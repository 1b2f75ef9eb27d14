from pathlib import Path

import pytest

from tests.sweep.plugins import write_plugins
from tests.tracking.mlflow_runs import assert_one_finished_run_per_cell

pytest.importorskip("optuna")
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_workers", "no_report")]

SEARCH = ["-m", "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "metric=mig", "samples=500"]
NOISE = "encoder.noise=interval(0.01,0.5)"
MAXIMISE = ["objective=mig", "hydra.sweeper.direction=maximize"]
LUCK = """
import numpy as np
import pipeline

@pipeline.metric(scores={"luck": pipeline.Score(None, None)})
def luck(ctx):
    return pipeline.Result({"luck": np.random.default_rng(ctx.latents[0].view("u8")).normal()})
"""


def test_a_search_gives_a_run_a_trial_reports_the_best_from_a_fresh_seed_and_resumes(cli, tracked):
    outcome = tracked(*SEARCH, *MAXIMISE, NOISE, "name=a")
    assert outcome.code == 0, outcome.err
    assert len({row["encoder.noise"] for row in cli.rows("a")}) == 4
    best, (again,) = max(cli.rows("a"), key=lambda row: float(row["value"])), cli.rows("a-best")
    assert (again["encoder.noise"], best["seed"], again["seed"]) == (best["encoder.noise"], "0", "1")
    assert (
        f"Best trial: mig {float(again['value']):.4f} with encoder.noise={best['encoder.noise']}"
        in outcome.out
    )
    assert_one_finished_run_per_cell(5)
    assert cli(*SEARCH, *MAXIMISE, NOISE, "name=a").out.count("computing 0") == 3


def test_the_best_of_equal_trials_is_reported_without_its_luck(cli):
    flags = write_plugins(".", **{"lucky.py": LUCK, "metric/luck.yaml": "luck: {_target_: lucky.luck}"})
    line = [*flags, *SEARCH, *MAXIMISE, NOISE, "metric=luck", "objective=luck", "hydra.sweeper.n_trials=20"]
    chosen, reported = [], []
    for seed in range(0, 12, 2):
        cli(*line, "hydra.sweeper.n_jobs=20", f"seed={seed}", "name=a")
        chosen.append(max(float(row["value"]) for row in cli.rows("a")))
        reported.append(float(cli.rows("a-best")[0]["value"]))
    assert abs(sum(reported)) / 6 < 1.0 < sum(chosen) / 6


def test_several_objectives_score_every_unbeaten_trial_again_under_a_name_of_their_own(cli):
    cli(*SEARCH, *MAXIMISE, NOISE)
    both = ["metric=[mig,dmig]", "objective=[mig,dmig]", "hydra.sweeper.direction=[maximize,minimize]"]
    assert cli(*SEARCH, NOISE, *both).out.count("Best trial") > 1
    cli(*SEARCH, NOISE, both[0], *MAXIMISE)
    assert len(list(Path("outputs").glob("*-best"))) == 3


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([*MAXIMISE, "encoder.nois=interval(0,1)"], "Did you mean 'encoder.noise'?"),
        ([NOISE], "needs objective=SCORE"),
        ([NOISE, "objective=mig"], "hydra.sweeper.direction=maximize"),
        ([NOISE, *MAXIMISE, "metric=[mig,dmig]", "objective=[mig,dmig]"], "direction=[maximize,maximize]"),
        ([NOISE, *MAXIMISE, "hydra.sweeper.storage=sqlite:///s.db"], "storage cannot be used"),
    ],
)
def test_a_wrong_search_is_refused_before_any_trial(cli, words, cause):
    outcome = cli(*SEARCH, *words)
    assert (outcome.code, cause in outcome.err, list(Path().iterdir())) == (2, True, []), outcome.err


@pytest.mark.parametrize(("rate", "said"), [(0, "needs at least 2 latents"), (1, "there is no best one")])
def test_a_search_without_values_ends_with_a_message(cli, rate, said):
    outcome = cli(*SEARCH, *MAXIMISE, NOISE, "world.factors=1", f"hydra.sweeper.max_failure_rate={rate}")
    assert (outcome.code, said in outcome.err, "Traceback" in outcome.err) == (1, True, False)
