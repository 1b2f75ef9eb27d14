from itertools import combinations

import numpy as np
import pytest
from scipy import stats

from pipeline.core import InputError
from pipeline.report import statistics
from tests.report.stored import report, run, seeds, store, with_cells


def test_holm_steps_down_and_never_decreases():
    assert statistics.holm(np.array([0.04, 0.01, 0.03, 0.005])) == pytest.approx([0.06, 0.03, 0.06, 0.02])
    assert statistics.holm(np.array([0.9, 0.6])).tolist() == [1, 1]


def test_the_table_holds_scipys_interval_and_corrected_p_values():
    values = {
        "best": [0.70, 0.52, 0.91, 0.64, 0.80],
        "always-behind": [0.69, 0.508, 0.899, 0.631, 0.79],  # only pairing can show this
        "borderline": [0.66, 0.51, 0.85, 0.635, 0.77],  # significant until it is corrected
        "noisy": [0.75, 0.40, 0.95, 0.50, 0.85],
    }
    made = report([cell for name, own in values.items() for cell in seeds(own, encoder=name)])
    tests = [stats.ttest_rel(second, first) for first, second in combinations(values.values(), 2)]
    raw = sorted(test.pvalue for test in tests)
    assert tests[1].pvalue < 0.05
    for entry, test in zip(made.entries[1:], tests, strict=False):
        holm = max((6 - rank) * p for rank, p in enumerate(raw) if p <= test.pvalue)
        assert float(entry["p_holm"]) == pytest.approx(min(1, holm))
        low, high = test.confidence_interval(1 - 0.05 / 6)
        ours = [float(entry[f"difference{end}"]) for end in ("_low", "", "_high")]
        assert (ours, entry["best"]) == (pytest.approx([low, (low + high) / 2, high]), "best")
    assert made.bold() == ["best", "borderline", "noisy"]
    for entry, own in zip(made.entries, values.values(), strict=True):
        expected = stats.t.interval(0.95, 4, np.mean(own), stats.sem(own))
        assert (float(entry["low"]), float(entry["high"])) == pytest.approx(expected)
    assert made.grid[1] == ["best", "**0.714** ± 0.185"]
    assert "5 seeds" in made.text()


def test_pairs_are_matched_by_seed_not_by_position():
    best, behind = [0.2, 0.9, 0.5, 0.7], [0.19, 0.889, 0.491, 0.69]
    made = report(seeds(best, encoder="a") + seeds(behind, encoder="b")[::-1])
    assert made.bold() == ["a"]


def test_a_rival_that_wins_on_the_shared_seeds_is_not_worse():
    made = report(seeds([0.5, 0.51, 0.52, 0.99, 0.99], encoder="a") + seeds([0.6, 0.61, 0.62], encoder="b"))
    assert made.bold() == ["a", "b"]


def test_direction_decides_what_is_best():
    runs = [
        run({"error": value + seed / 100, "used": value, "level": "task"}, name, seed)
        for name, value in (("small", 1.0), ("large", 2.0))
        for seed in range(3)
    ]
    made = report(runs)
    assert made.grid[0] == ["encoder", "Error ↓", "Used", "Level"]
    assert (made.bold(), made.bold("score")) == (["small"], ["error"])


@pytest.mark.parametrize("count", [1, 2])
def test_too_few_seeds_is_said(count):
    made = report(seeds([0.7, 0.8][:count], encoder="a") + seeds([0.69, 0.6][:count], encoder="b"))
    assert made.bold() == ["a"]
    assert all("needs 3" in made.text(name) for name in ("table.md", "table.tex", "index.html"))


def test_one_untestable_entry_is_marked():
    made = report(
        seeds([0.7, 0.8, 0.9], encoder="a") + seeds([0.1] * 3, encoder="b") + seeds([0.6], encoder="c")
    )
    assert made.grid[3] == ["c", "1", "0.600<sup>†</sup>"]
    assert "† Too few seeds" in made.text()


def test_encoders_compete_only_on_like_data():
    levels = {(0.0, "a"): 0.9, (0.0, "b"): 0.8, (0.5, "a"): 0.1, (0.5, "b"): 0.2}
    runs = [
        cell for (rho, name), x in levels.items() for cell in seeds([x] * 3, encoder=name, world__rho=rho)
    ]
    assert report(runs).bold("mean") == ["0.9", "0.2"]
    assert report(runs, compare=["world.rho"]).bold("mean") == ["0.9", "0.8"]
    assert report(runs, compare=[]).bold() == []


def test_a_models_files_are_unpaired_replicates_that_count_once():
    values = {"vae": [0.1, 0.3, 0.2], "tc": [0.5, 0.45, 0.6, 0.52]}
    runs = [
        run(
            {"mig": value + shift},
            "recorded",
            seed,
            "file",
            world__path=f"{model}{n}.npz",
            world__model=model,
        )
        for model, own in values.items()
        for n, value in enumerate(own)
        for seed, shift in enumerate((-0.01, 0.01))
    ]
    made = report(runs)
    assert [line[:2] for line in made.grid] == [["model", "seeds"], ["tc", "4"], ["vae", "3"]]
    welch = stats.ttest_ind(*values.values(), equal_var=False).pvalue
    assert float(made.entries[1]["p_holm"]) == pytest.approx(welch)
    assert "Welch" in made.text()
    assert len(report(runs, rows=["world.path"]).entries) == 7


def test_without_variance_any_difference_is_certain_and_rounding_is_none():
    made = report(
        [
            cell
            for name, x in (("a", 0.1 + 0.2), ("b", 0.3), ("c", 0.1))
            for cell in seeds([x] * 3, encoder=name)
        ]
    )
    assert [(entry["p_holm"], entry["low"]) for entry in made.entries[1:]] == [("1.0", "0.3"), ("0.0", "0.1")]


@pytest.mark.parametrize(
    "options", [{}, {"rows": ["name"]}, {"compare": ["name", "encoder"], "rows": ["name"]}]
)
def test_protocols_are_named_and_never_pooled_or_compared(options):
    made = report(seeds([0.1] * 3), seeds([0.9] * 3, protocol="classic", encoder="other"), **options)
    assert [(entry["protocol"], entry["bold"]) for entry in made.entries] == [
        ("default", "false"),
        ("classic", "false"),
    ]
    assert all(
        "Protocol: default and classic." in made.text(name)
        for name in ("table.md", "table.tex", "index.html")
    )


@pytest.mark.parametrize(
    "options", [{"compare": ["protocol"]}, {"pool": ["protocol"]}, {"select": "protocol", "by": "mig"}]
)
def test_no_option_mixes_protocols(options):
    with pytest.raises(InputError, match=r"(?i)protocol"):
        report(seeds([0.1]) + seeds([0.9], protocol="classic"), **options)


def on_parts(parts, rows_key=lambda model: "rows", trained=True):
    """The report of files whose score is its mean over parts. `parts[model]` is (seeds, parts)."""
    runs, stored = [], {}
    for model, by_seed in parts.items():
        for seed, values in enumerate(by_seed):
            named = {"world__model": model} if trained else {}
            mean = float(np.nanmean(values))
            runs.append(
                run({"mig": mean}, "recorded", world="file", world__path=f"{model}{seed}.npz", **named)
            )
            defined = [None if np.isnan(value) else float(value) for value in values]
            stored[runs[-1][0].id] = {"parts": {"mig": defined}, "rows_key": rows_key(model)}
    return report(with_cells(store(runs), lambda cell: stored[cell.id]))


def mean_squares(table):
    """Those of seeds, of parts and of their interaction, in a two-way analysis of variance."""
    (count, parts), by_seed, by_part = table.shape, table.mean(axis=1), table.mean(axis=0)
    residuals = table - by_seed[:, None] - by_part + table.mean()
    interaction = np.square(residuals).sum() / (count - 1) / (parts - 1)
    return parts * by_seed.var(ddof=1), count * by_part.var(ddof=1), interaction


def test_an_interval_adds_the_variance_component_of_the_rows():
    rng = np.random.default_rng(0)
    table = 0.5 + 0.02 * rng.normal(size=(5, 8)) + 0.05 * rng.normal(size=8)
    of_seeds, of_parts, interaction = np.array(mean_squares(table)) / table.size
    variance = of_seeds + of_parts - interaction
    freedom = variance**2 / (of_seeds**2 / 4 + (of_parts - interaction) * of_parts / 7)
    entry = on_parts({"a": table}).entries[0]
    assert (float(entry["low"]), float(entry["high"])) == pytest.approx(
        stats.t.interval(0.95, freedom, table.mean(), variance**0.5)
    )


def test_luck_of_the_rows_that_both_methods_share_cancels():
    rng = np.random.default_rng(1)
    luck = 0.1 * rng.normal(size=8)
    parts = {
        name: level + luck + 0.002 * rng.normal(size=(4, 8)) for name, level in (("a", 0.51), ("b", 0.5))
    }
    assert on_parts(parts).bold("world.path") == ["a"]
    assert on_parts(parts, rows_key=str).bold("world.path") == ["a", "b"]


def test_single_files_get_a_paired_test_over_the_parts_that_both_have():
    rng = np.random.default_rng(2)
    a = 0.6 + 0.1 * rng.normal(size=(1, 8))
    b = a - 0.02 + 0.01 * rng.normal(size=(1, 8))
    a[0, 3] = b[0, 3] = np.nan
    made = on_parts({"a": a, "b": b}, trained=False)
    assert float(made.entries[1]["p_holm"]) == pytest.approx(
        stats.ttest_rel(a[0], b[0], nan_policy="omit").pvalue
    )


def test_a_method_with_one_training_left_is_not_tested_against_one_with_many():
    rng = np.random.default_rng(3)
    made = on_parts({"many": rng.normal(0.6, 0.01, (4, 8)), "one": rng.normal(0.5, 0.01, (1, 8))})
    assert made.entries[1]["p_holm"] == ""
