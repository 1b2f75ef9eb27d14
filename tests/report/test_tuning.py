from itertools import product

import pytest

from pipeline.core import InputError
from tests.report.stored import Made, report, run, store, study

# Seed 0 alone prefers beta=4, and by so much that beta=4 has the best mean.
MIG = {1: [0.30, 0.32, 0.34], 4: [0.90, 0.20, 0.25]}
BASELINE = {("pca", None, seed, None): {"mig": 0.1 + seed / 100, "udr": 0.9} for seed in range(3)}


def runs(udr={1: 0.8, 4: 0.5}):  # noqa: B006
    tuned = {
        ("vae", beta, seed, None): {"mig": MIG[beta][seed], "udr": udr[beta]}
        for beta in MIG
        for seed in range(3)
    }
    return study(tuned | BASELINE)


def outcome(made):
    rows = [entry for entry in made.entries if entry["score"] == "mig"]
    return [(entry["chosen"], entry["seeds"], pytest.approx(float(entry["mean"]))) for entry in rows]


def test_a_score_that_needs_factors_chooses_for_each_seed_on_the_others():
    made = report(runs(), select="run.beta", by="mig")
    assert outcome(made) == [("beta=4 (2); beta=1 (1)", "3", (0.30 + 0.20 + 0.25) / 3), ("", "3", 0.11)]
    assert [line[:2] for line in made.grid] == [
        ["method", "chosen"],
        ["vae", "beta=4 (2); beta=1 (1)"],
        ["pca", ""],
    ]


@pytest.mark.parametrize(("udr", "beta"), [({1: 0.8, 4: 0.5}, 1), ({1: 0.5, 4: 0.8}, 4)])
def test_a_score_that_needs_no_factors_chooses_directly(udr, beta):
    assert outcome(report(runs(udr), select="run.beta", by="udr"))[0] == (
        f"beta={beta}",
        "3",
        sum(MIG[beta]) / 3,
    )


def test_each_method_has_one_row_however_many_scores():
    more = dict.fromkeys(["dmig", "dci_d", "error", "used"], 0.5)
    values = {(name, beta, 0, None): {"udr": beta / 10, **more} for name in "ab" for beta in (1, 2)}
    grid = report(study(values), select="run.beta", by="udr").grid
    assert [line[:2] for line in grid[1:]] == [["a", "beta=2"], ["b", "beta=2"]]


def test_the_step_can_be_chosen_and_lower_can_be_better():
    errors = {100: 0.5, 200: 0.2, 300: 0.4}
    values = {
        ("a", None, seed, step): {"error": errors[step], "mig": step / 1000}
        for seed, step in product(range(3), errors)
    }
    assert outcome(report(study(values), select="run.step", by="error")) == [("step=200", "3", 0.2)]


def test_methods_may_have_hyperparameters_of_their_own_on_each_world():
    sweep = [
        run(
            {"mig": rho + weight * (-1) ** (rho > 0) / 100},
            name,
            seed,
            world__rho=rho,
            **{f"encoder__{key}": weight},
        )
        for (name, key), rho, weight, seed in product(
            [("vae", "beta"), ("tc", "gamma")], (0, 0.5), (1, 2), range(2)
        )
    ]
    made = report(sweep, select="encoder.beta,encoder.gamma", by="mig")
    assert [entry["chosen"] for entry in made.entries] == ["beta=2", "gamma=2", "beta=1", "gamma=1"]


def test_trainings_with_seeds_of_their_own_still_choose_for_each_other():
    values = {("vae", beta, 10 * beta + seed, None): MIG[beta][seed] for beta in MIG for seed in range(3)}
    assert outcome(report(study(values), select="run.beta", by="mig"))[0][1:] == ("3", 0.25)


def test_a_seed_whose_chosen_run_failed_gets_the_next_best():
    values = {("vae", beta, seed, None): beta / 10 for beta in (1, 2) for seed in range(3)}
    values["vae", 2, 0, None] = {"status": "failed", "reason": "cut short"}
    made = report(study(values), select="run.beta", by="mig", allow_missing=True)
    assert outcome(made) == [("beta=2 (2); beta=1 (1)", "3", 0.5 / 3)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"select": "run.beta"}, "go together"),
        ({"select": "run.bta", "by": "mig"}, "Did you mean 'run.beta'"),
        ({"select": "run.beta", "by": "mgi"}, "Did you mean 'mig'"),
        ({"select": "run.beta", "by": "used"}, "no better direction"),
        ({"select": "samples", "by": "mig"}, "nothing to select"),
        ({"select": "run.beta", "by": "mig", "rows": ["run.beta"]}, "no row or column"),
        ({"select": "run.beta", "by": "mig"}, "only one seed"),
    ],
)
def test_a_choice_that_cannot_be_made_fairly_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        report(study({("vae", beta, 0, None): {"mig": 0.1, "used": 1} for beta in MIG}), **options)


def test_the_command_takes_the_selected_key_out_of_a_stored_layout(cli):
    results = store(runs(), "a", report={"rows": ["run.method", "run.beta"], "figures": []})
    done = cli("report", "a", "--select", "run.beta", "--by", "udr")
    assert done.code == 0 and "vae [beta=1] leads on MIG" in done.out
    assert len(Made(results.folder / "report").grid) == 3
