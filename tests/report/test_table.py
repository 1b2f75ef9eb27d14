import random
import re
from pathlib import Path

import pytest

from pipeline.core import InputError
from pipeline.report.report_options import ReportOptions
from pipeline.results.cells import CellResult, write_result
from pipeline.results.folder import read_results
from tests.report.stored import report, run, seeds, store

SKIPPED = {"status": "skipped", "reason": "needs a decoder"}
FAILED = {"status": "failed", "reason": "out of memory"}


def sweep():
    return [
        run({"mig": rho + number, "dci_d": 0.25}, name, world__rho=rho)
        for name, number in (("b", 0.1), ("a", 0.2))
        for rho in (0.5, 0.0)
    ]


def file_run(path, value, **settings):
    return run({"mig": value}, "recorded", world="file", world__path=path, **settings)


def test_what_was_swept_goes_down_and_headline_scores_go_across():
    assert report(sweep(), compare=[], digits=1).grid == [
        ["rho", "encoder", "MIG ↑", "DCI-D ↑"],
        ["0", "b", "0.1", "0.2"],
        ["0", "a", "0.2", "0.2"],
        ["0.5", "b", "0.6", "0.2"],
        ["0.5", "a", "0.7", "0.2"],
    ]


@pytest.mark.parametrize(
    ("options", "headings", "first"),
    [
        ({"columns": ["encoder"]}, ["rho", "score", "b", "a"], ["0", "MIG ↑", "0.100", "0.200"]),
        ({"rows": ["encoder"]}, ["encoder", "MIG ↑, rho=0", "MIG ↑, rho=0.5"], ["b", "0.100", "0.600"]),
        (
            {"rows": ["score"], "columns": ["encoder"]},
            ["score", "rho", "b", "a"],
            ["MIG ↑", "0", "0.100", "0.200"],
        ),
    ],
)
def test_a_key_that_is_left_out_is_placed_rather_than_pooled(options, headings, first):
    made = report(sweep(), scores=["mig"], compare=[], **options)
    assert made.grid[:2] == [headings, first]
    assert len(made.entries) == 4


def test_scores_are_chosen_by_score_or_metric():
    assert report(sweep(), scores=["dci", "mig"]).grid[0][2:] == ["DCI-D ↑", "dci_size ↑", "MIG ↑"]
    assert len(report(sweep(), scores=["all"]).entries) == 12


def test_many_scores_of_few_encoders_go_down():
    made = report([run({"mig": 0, "dmig": 0, "dci_d": 0, "error": 0, "used": 0}, name) for name in "ab"])
    assert made.grid[0] == ["score", "a", "b"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scores": ["mgi"]}, "Did you mean 'mig'"),
        ({"rows": ["rho"]}, "Did you mean 'world.rho'"),
        ({"compare": ["encodr"]}, "Did you mean 'encoder'"),
        ({"columns": ["seed"]}, "averages over seeds"),
        ({"rows": ["encoder"], "columns": ["encoder"]}, "named twice"),
        ({"scatter": ["mig", "dci"]}, "two scores"),
        ({"published": [{"scores": {"mig": 0.1}}]}, "report.source"),
        ({"published": [{"scores": {"mig": "high"}}], "source": "a paper"}, "needs numbers"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(InputError, match=message):
        report(sweep(), **options)


@pytest.mark.parametrize(
    "setting",
    [
        {"samples": 100},
        {"protocol": "classic"},
        {"metric__mig__bins": 10},
        {"encoder__noise": 0.5},
        {"shuffle": False},
        {"metric__mig__newer_option": 1},
    ],
)
def test_unlike_settings_are_never_pooled(setting):
    other = [run({"mig": 0.9}, seed=seed, **setting) for seed in (2, 3)]
    made = report(seeds([0.1, 0.1]), other)
    assert sorted((entry["mean"], entry["seeds"]) for entry in made.entries) == [("0.1", "2"), ("0.9", "2")]


def test_two_versions_of_one_file_are_never_pooled():
    old = store([file_run("z.npz", 0.1, seed=0)], "old", inputs={"z.npz": "a" * 64})
    new = store([file_run("z.npz", 0.9, seed=1)], "new", inputs={"z.npz": "b" * 64})
    assert [entry["mean"] for entry in report(old, new).entries] == ["0.1", "0.9"]


def test_like_settings_pool_across_names_and_a_repeated_seed_counts_once():
    more = [
        run({"mig": 0.2, "dmig": 0.5}, seed=1),
        run({"mig": 0.6}, seed=2),
        run({"mig": 0.6, "dmig": 0.5}, seed=2),
    ]
    mig = report(seeds([0.1, 0.2]), more).entries[0]
    assert (mig["seeds"], float(mig["mean"])) == ("3", pytest.approx(0.3))


def test_names_that_disagree_on_a_seed_are_refused_or_kept_apart():
    with pytest.raises(InputError, match="sweep0 and sweep1 disagree on mig"):
        report(seeds([0.1]), seeds([0.2]))
    assert report(seeds([0.1]), seeds([0.2]), rows=["name"]).bold("name") == ["sweep1"]


def test_one_name_fills_anothers_failure():
    assert report(seeds([0.1, FAILED]), [run({"mig": 0.3}, seed=1)]).entries[0]["mean"] == "0.2"


def test_keys_that_follow_others_go_in_the_notes():
    made = report(seeds([0.1]) + seeds([0.2], protocol="carbonneau", metric__mig__bins=10))
    assert made.grid[0] == ["protocol", "MIG ↑"]
    assert "bins=24 (protocol=default) or 10 (protocol=carbonneau)" in made.text()


def test_an_option_of_one_metric_among_several_qualifies_its_scores():
    made = report([run({"mig": 0.1, "dci_d": 0.2}), run({"dci_d": 0.3}, metric__dci__predictor="lasso")])
    assert made.grid == [
        ["encoder", "MIG ↑", "DCI-D (predictor=forest) ↑", "DCI-D (predictor=lasso) ↑"],
        ["disentangled", "0.100", "0.200", "0.300"],
    ]


def test_the_note_states_protocol_bins_predictor_and_sample_size():
    made = report(sweep())
    for fact in ("Protocol: default", "bins=24", "predictor=forest", "6000 rows", "two most informative"):
        assert all(fact in made.text(name) for name in ("table.md", "table.tex", "index.html"))


@pytest.mark.parametrize(
    ("paths", "names"),
    [
        (["runs/a/z.npz", "runs/b/z.npz"], ["b", "a"]),
        (["/data/vae_1.csv", "/data/vae_2.csv"], ["vae_2", "vae_1"]),
        (["z.csv", "z.npz"], ["z.npz", "z.csv"]),
        (["z.npz", "old/z.npz"], ["old/z", "z"]),
    ],
)
def test_files_are_ranked_under_short_names(paths, names):
    runs = [file_run(path, n / 10, world__peers=[paths[1 - n]]) for n, path in enumerate(paths)]
    assert [line[:-1] for line in report(runs).grid] == [["file"], *([name] for name in names)]


def test_calibration_is_kept_apart_from_the_spread_over_seeds():
    rows = [
        {"value": x, "low": x - 0.01, "high": x + 0.01, "chance": 0.05, "ideal": None} for x in (0.4, 0.6)
    ]
    made = report(seeds(rows, calibrate=True))
    assert [line[1] for line in made.grid[1:]] == ["0.500 ± 1.271", "[0.490, 0.510]", "0.050 / \N{EN DASH}"]


def test_words_are_counted_over_seeds():
    made = report(
        seeds(["task"] * 3, "level", encoder="a") + seeds(["none", "task", "task"], "level", encoder="b")
    )
    assert made.grid[1:] == [["a", "task"], ["b", "task (2), none (1)"]]


def test_a_skip_is_a_dash_with_its_reason():
    runs = [
        run({"mig": 0.5, "dmig": SKIPPED if seed else 0.1, "error": SKIPPED}, seed=seed) for seed in range(2)
    ]
    made = report([*runs, run({"mig": 0.5}, "other")], compare=[])
    assert made.grid[1][3:] == ["0.100 n=1<sup>a</sup>", "\N{EN DASH}<sup>a</sup>"]
    assert made.grid[2][3:] == ["\N{EN DASH}<sup>b</sup>"] * 2
    assert "<sup>a</sup> Skipped: needs a decoder\n\n<sup>b</sup> Not run." in made.text()


def test_a_table_of_nothing_but_skips_is_still_made():
    assert report(seeds([SKIPPED]), figures=None).entries[0]["reason"] == "Skipped: needs a decoder"


@pytest.mark.parametrize(
    ("hole", "reason"),
    [(FAILED, "out of memory"), (None, "no stored result"), (float("nan"), "no stored result")],
)
def test_holes_stop_the_table_unless_allowed(hole, reason):
    results = store(seeds([0.1, hole, 0.3]))
    with pytest.raises(InputError, match=f"seed=1, mig: .*{reason}\n.*--allow-missing"):
        report(results)
    assert not (results.folder / "report").exists()
    made = report(results, allow_missing=True)
    assert (made.entries[0]["seeds"], made.entries[0]["mean"]) == ("2", "0.2")
    assert reason in made.text() and "Incomplete: 1 failed" in made.text()


def test_stray_rows_stop_the_table_unless_allowed():
    folder = store(seeds([0.1])).folder
    path = folder / "results.csv"
    path.write_text(path.read_text() + path.read_text().splitlines()[1].replace("0.1", "0.9") + "\n")
    with pytest.raises(InputError, match="1 row"):
        report(read_results(folder))
    assert "1 stored row(s)" in report(read_results(folder), allow_missing=True).text()


def test_published_values_stand_beside_ours():
    published = [
        {"scores": {"mig": 0.3, "sap": 1}},
        {"where": {"encoder": "a", "world.rho": 0}, "scores": {"mig": 0.25}},
    ]
    made = report(sweep(), scores=["mig"], compare=[], published=published, source="Doe 2020")
    assert [line[2] for line in made.grid[1:]] == [
        "0.100 (0.3)",
        "0.200 (0.25)",
        "0.600 (0.3)",
        "0.700 (0.3)",
    ]
    assert "Doe 2020" in made.text()


def test_the_factor_that_a_world_singles_out_stands_beside_the_mean():
    results = store(seeds([0.5, 0.7]))
    for cell, term in zip(results.manifest.cells, (0.1, 0.3), strict=True):
        results.cell_folder(cell).mkdir(parents=True)
        terms = {"mig": {"size": 0.9, "strategy": term}}
        write_result(results.cell_folder(cell), CellResult(cell, [], {}, 0, 0, terms, focus="strategy"))
    made = report(results)
    assert made.grid[0][1:] == ["MIG ↑", "MIG of strategy ↑"]
    assert [(entry["score"], entry["mean"]) for entry in made.entries] == [
        ("mig", "0.6"),
        ("mig.strategy", "0.2"),
    ]


def test_a_combination_leaves_each_report_alone_and_a_rerun_keeps_the_users_files():
    first, second = store(seeds([0.1]), "a"), store(seeds([0.2], encoder="rotated"), "b")
    own = report(first, figures=["scores"])
    (own.folder / "paper.tex").write_text("mine")
    assert report(first, second).folder.as_posix() == "outputs/a/report+b"
    assert len(own.entries) == 1
    report(first)
    assert own.text("paper.tex") == "mine"
    assert not (own.folder / "scores.png").exists()


def test_the_config_lists_every_option_with_its_default():
    from omegaconf import OmegaConf

    config = OmegaConf.load(Path(__file__).parents[2] / "conf" / "config.yaml")
    assert OmegaConf.to_container(config.report) == vars(ReportOptions())


@pytest.mark.parametrize("seed", range(12))
def test_any_union_of_grids_shows_every_mean_once_in_any_layout(seed):
    rng = random.Random(seed)
    choices = {
        "encoder": ["a", "b"],
        "protocol": ["default", "classic"],
        "samples": [100, 200],
        "world__rho": [0.0, 0.5, None],
        "encoder__kind": ["x", True, [1, 2], None],
        "metric__mig__bins": [10, 20],
    }
    drawn = [{key: rng.choice(values) for key, values in choices.items()} for _ in range(rng.randint(1, 8))]
    distinct = {str(settings): settings for settings in drawn}.values()
    runs = [run({"mig": 100.0 + n, "dmig": 0.5}, **settings) for n, settings in enumerate(distinct)]
    keys = rng.sample(["score", "name", *(key.replace("__", ".") for key in choices)], 3)
    made = report(runs, rows=rng.choice([None, [], keys[:2]]), columns=rng.choice([None, [], keys[2:]]))
    assert sorted(re.findall(r"\b(1\d\d)\.000", made.text())) == [str(100 + n) for n in range(len(runs))]
    assert len({len(line) for line in made.grid}) == 1


def test_seeds_that_score_the_same_file_get_no_test_and_no_interval():
    made = report(
        [
            run({"mig": value + 0.001 * seed}, "recorded", seed, "file", world__path=path)
            for path, value in [("a.npz", 0.5), ("b.npz", 0.51)]
            for seed in range(5)
        ]
    )
    assert made.bold("world.path") == ["b.npz"]
    assert not any(entry["p_holm"] or entry["low"] for entry in made.entries)
    assert "±" not in made.text() and "significant" not in made.text()
    assert made.codes == ["repeated_seeds"]


@pytest.mark.parametrize(
    ("heading", "key"), [("file", "world.path"), ("model", "world.model"), ("rho", "world.rho")]
)
def test_a_heading_given_as_a_key_is_told_its_key(heading, key):
    with pytest.raises(InputError, match=f"Did you mean '{key}'"):
        report([file_run("a.npz", 0.5, world__model="vae", world__rho=0.5)], rows=[heading])


def test_models_can_be_compared_by_their_key():
    runs = [file_run(f"{name}.npz", value, world__model=name) for name, value in [("a", 0.1), ("b", 0.2)]]
    assert report(runs, compare=["world.model"]).bold("world.path") == ["b"]
