from itertools import product

import pytest
from scipy import stats

from pipeline.core import InputError
from tests.report.stored import report, run, seeds, store, study, with_cells

FAILED = {"status": "failed", "reason": "the file is cut short"}


def grid(methods=("a", "b"), betas=(1,), count=3, steps=(900, 10000)):
    return {
        (method, beta, seed, step): methods.index(method) / 2 + seed**2 / 100 + step / 1e5
        for method, beta, seed, step in product(methods, betas, range(count), steps)
    }


def column(made, name):
    return [entry[name] for entry in made.entries]


def means(made):
    return pytest.approx([float(mean) for mean in column(made, "mean")])


def test_a_study_pools_its_seeds_at_the_last_step():
    made = report(study(grid()))
    assert [line[0] for line in made.grid] == ["method", "a", "b"]
    assert (column(made, "seeds"), column(made, "step")) == (["3", "3"], ["10000", "10000"])
    assert means(made) == [0.1 + 0.05 / 3, 0.6 + 0.05 / 3]
    welch = stats.ttest_ind([0, 0.01, 0.04], [0.5, 0.51, 0.54], equal_var=False)
    assert float(made.entries[0]["p_holm"]) == pytest.approx(welch.pvalue)
    assert float(made.entries[0]["difference_low"]) == pytest.approx(welch.confidence_interval().low)
    assert made.codes == ["step"]


def test_another_step_can_be_chosen_and_steps_never_compete():
    assert means(report(study(grid()), step=900)) == [0.009 + 0.05 / 3, 0.509 + 0.05 / 3]
    for options in ({"step": "all"}, {"columns": ["run.step"]}):
        assert report(study(grid()), **options).bold("run.step") == ["900", "10000"]
    with pytest.raises(InputError, match="The steps are: 900, 10000"):
        report(study(grid()), step=5)


def test_runs_that_end_early_are_named():
    values = grid()
    del values["b", 1, 2, 10000]
    made = report(study(values))
    assert means(made) == [0.1 + 0.05 / 3, 0.5 + (0.209 + 0.05) / 3]
    assert made.codes == ["uneven_steps"] and "b, seed 2" in made.text()


def test_an_earlier_checkpoint_does_not_stand_in_for_a_failed_one():
    made = report(study(grid() | {("b", 1, 2, 10000): FAILED}), allow_missing=True)
    assert (column(made, "seeds"), float(made.entries[1]["mean"])) == (["3", "2"], pytest.approx(0.605))
    assert report(study(grid() | {("b", 1, 2, 900): FAILED})).entries[1]["seeds"] == "3"


def test_a_trained_encoder_without_a_checkpoint_is_at_its_last_step():
    runs = [run({"mig": x}, "vae", encoder__checkpoint=at) for at, x in [(10, 0.1), (None, 0.9), (20, 0.2)]]
    for cell, _ in runs:
        cell.roles["step"] = "encoder.checkpoint"
    assert (column(report(runs), "mean"), column(report(runs, step=20), "mean")) == (["0.9"], ["0.2"])


@pytest.mark.parametrize("key", ["run.seed", "run.gamma"])
def test_the_replicate_and_an_unknown_field_are_no_keys(key):
    with pytest.raises(InputError, match=key):
        report(study(grid()), x=key)


def test_a_field_that_may_be_a_setting_is_pooled_only_on_request():
    runs = study({("a", beta, seed, None): seed / 10 for seed, beta in enumerate([1, 2, 4])})
    assert column(report(runs), "seeds") == ["1"] * 3
    assert column(report(runs, pool=["run.beta"]), "seeds") == ["3"]
    with pytest.raises(InputError, match="Pool over fewer keys"):
        report(study(grid()), pool=["run.method"])


def test_seeds_are_replicates_only_if_the_latents_or_the_rows_differ():
    runs = seeds([0.5, 0.51, 0.52], encoder="fixed") + seeds([0.1, 0.2, 0.3], encoder="random")

    def fingerprint(cell):
        return {"fingerprint": "same" if cell.encoder == "fixed" else cell.id}

    made = report(with_cells(store(runs), fingerprint))
    assert (column(made, "seeds"), column(made, "p_holm")) == (["1", "3"], ["", ""])
    assert [bool(low) for low in column(made, "low")] == [False, True]
    assert made.codes == ["repeated_seeds"]


def test_copies_of_a_file_count_once():
    values = {("a", 1, seed, None): x for seed, x in enumerate([0.1, 0.1, 0.1, 0.4])}
    made = report(
        with_cells(store(study(values)), lambda cell: {"fingerprint": str(cell.role("replicate") < 3)})
    )
    assert (column(made, "seeds"), means(made)) == (["2"], [0.25])
    assert (
        made.codes == ["copied_files"] and "a-1-0-None.npz = a-1-1-None.npz = a-1-2-None.npz" in made.text()
    )


def test_scores_computed_from_the_other_runs_get_no_interval_and_no_test():
    made = report(study(grid(), "udr", world__peers=lambda *fields: [str(fields)]))
    assert (column(made, "seeds"), column(made, "low"), column(made, "p_holm")) == (
        ["3"] * 2,
        [""] * 2,
        [""] * 2,
    )


@pytest.mark.parametrize(
    ("spread", "text"),
    [(0.01, "0.500 ± 0.025"), (1e-4, "0.5000 ± 0.0002"), (1e-9, "0.500 ± 2e-09"), (0, "0.500 ± 0")],
)
def test_a_narrow_interval_gets_the_digits_that_show_it(spread, text):
    assert report(seeds([0.5 - spread, 0.5, 0.5 + spread])).grid[1][1] == text


def test_differences_can_stand_in_the_table():
    made = report(
        seeds([0.5, 0.6, 0.7], encoder="a") + seeds([0.39, 0.5, 0.61], encoder="b"), differences=True
    )
    assert made.grid[3] == ["&emsp;*minus the best*", "-0.100 [-0.125, -0.075]"]


def test_a_run_table_with_many_logged_metrics_shows_only_the_fields_that_it_needs():
    logged = {f"run__loss{fold}": lambda method, *_, fold=fold: len(method) + fold for fold in range(30)}
    made = report(study({("a", None, None, None): 0.1, ("bb", None, None, None): 0.2}, **logged))
    assert made.grid[0] == ["method", "MIG ↑"]
    assert column(made, "run.loss29") == ["30", "31"]
