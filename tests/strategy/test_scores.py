import json
import math

import numpy as np
import pytest

import pipeline
from pipeline.strategy import chance
from pipeline.strategy.match_sums import match
from tests.strategy.oracle import Oracle, brute_match, random_records
from tests.strategy.samples import REFERENCE, forced, observed, reference_records

EXPECTED = json.loads((REFERENCE / "expected.json").read_text())


def crowded_records(rng, latents=4):
    """Too many records per prompt for chance to be enumerated."""
    return [
        observed(
            rng.choice(list("abcd"), rng.integers(1, 3), replace=False).tolist(),
            rng.dirichlet(np.arange(latents) + 1).tolist(),
            instance,
        )
        for instance in range(4)
        for _ in range(9)
    ]


@pytest.mark.parametrize("name", EXPECTED)
def test_reference_values(name):
    report = pipeline.evaluate_strategies(reference_records(name), protocol="classic")
    found = report.scores | report.labels | dict.fromkeys(report.skipped)
    assert {key: found[key] for key in EXPECTED[name]} == pytest.approx(EXPECTED[name], abs=1e-8)
    assert all(report.skipped.values())


@pytest.mark.parametrize("seed", range(25))
def test_every_score_equals_its_definition(seed):
    records = random_records(np.random.default_rng(seed))
    found = pipeline.evaluate_strategies(
        records, ["alignment", "consistency", "coverage", "router", "stability"], protocol="classic"
    )
    assert found.scores == pytest.approx(Oracle(records).scores(), abs=1e-9)


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (3, 3), (6, 2), (4, 6), (7, 7), (8, 8)])
def test_matching_equals_brute_force(shape):
    rng = np.random.default_rng(0)
    count = 2 if min(shape) > 6 else 20
    tables = np.concatenate([rng.random((count, *shape)), rng.integers(0, 3, (count, *shape))])
    assert match(tables) == pytest.approx([brute_match(table) for table in tables])


@pytest.mark.parametrize("source", ["s2.jsonl", "s3.jsonl", "crowded"])
def test_renumbering_latents_and_reordering_records_change_nothing(source):
    rng = np.random.default_rng(1)
    records = crowded_records(rng) if source == "crowded" else reference_records(source)
    before = pipeline.evaluate_strategies(records)
    order = np.roll(
        np.arange(next(len(record["posterior"]) for record in records if "posterior" in record)), 1
    )
    for record in records:
        record |= {key: np.array(record[key])[order] for key in ("posterior", "router") if key in record}
        if "latent" in record:
            record["latent"] = np.argsort(order)[record["latent"]]
    after = pipeline.evaluate_strategies(records[index] for index in rng.permutation(len(records)))
    assert after.scores == pytest.approx(before.scores, abs=1e-12)
    assert (after.labels, after.skipped) == (before.labels, before.skipped)


@pytest.mark.parametrize("drawn_records", [2**21, 2**14])
def test_drawn_chance_is_close_to_enumerated_chance(monkeypatch, drawn_records):
    records = crowded_records(np.random.default_rng(0))
    monkeypatch.setattr(chance, "DRAWN_RECORDS", drawn_records)
    drawn = pipeline.evaluate_strategies(records).scores["align_task_chance"]
    monkeypatch.setattr(chance, "MOST_OUTCOMES", 4**9)
    assert 1e-8 < abs(drawn - pipeline.evaluate_strategies(records).scores["align_task_chance"]) < 0.005


def test_chance_of_a_long_prompt_has_its_closed_form():
    # With one label, Match is the larger of two binomial counts.
    size = 400
    records = [observed("a", [row % 2, 1 - row % 2]) for row in range(size)]
    expected = 0.5 + math.comb(size, size // 2) / 2 ** (size + 1)
    assert pipeline.evaluate_strategies(records).scores["align_task_chance"] == pytest.approx(expected)


def test_one_record_per_prompt_cannot_beat_chance():
    report = pipeline.evaluate_strategies([observed("a", [1, 0], "x"), observed("b", [0, 1], "y")])
    assert report.scores["align_task"] == 1
    assert "chance cannot be beaten" in report.skipped["align_task_adj"]


def test_a_strategy_that_never_appears_counts_once_it_is_declared():
    records = [forced("a", 0), forced("b", 1)]
    assert pipeline.evaluate_strategies(records).scores["c_loc"] == 1
    assert pipeline.evaluate_strategies(records, strategies={"f": [*"abcd"]}).scores["c_loc"] == 0.5
    carried = [record | {"family_strategies": [*"abcd"]} for record in records]
    assert pipeline.evaluate_strategies(carried).scores["c_loc"] == 0.5


def test_a_huge_latent_number_needs_no_huge_table():
    assert pipeline.evaluate_strategies([forced("a", 0), forced("b", 2**31 - 1)]).scores["c_loc"] == 1


def test_forced_records_alone_leave_a_failure_undetermined():
    report = pipeline.evaluate_strategies(
        [forced("a", k, at) for k in (0, 1) for at in range(5)], strategies={"f": [*"ab"]}
    )
    assert (report.labels["level"], report.labels["failure"]) == ("none", "undetermined")
    assert "needs observed records" in report.skipped["align_task"]


def test_a_score_equal_to_its_threshold_passes():
    records = [forced("" if row == 0 else "abc"[row % 3], row % 3, row // 3) for row in range(10 * 3)]
    records[3]["strategies"] = records[6]["strategies"] = []
    report = pipeline.evaluate_strategies(records)
    assert report.scores["c_family"] == pytest.approx(0.9)
    assert report.labels["level"] == "problem"
    assert "level_partly_tested" in [note.code for note in report.notes]


def test_thresholds_are_options():
    lenient = {"diagnosis": {"min_alignment": 0.1, "min_coverage": 0.5, "min_instances": 1, "split": "all"}}
    assert pipeline.evaluate_strategies(REFERENCE / "s1.jsonl", lenient).labels["level"] == "global"


def test_tables_hold_the_counts_and_shares():
    artifacts = pipeline.evaluate_strategies(REFERENCE / "s1.jsonl").artifacts
    table = artifacts["latent_strategy_addition"]
    assert (table.columns, table.values.tolist()) == (("backward", "forward"), [[3, 1], [1, 3]])
    coverage = dict(zip(artifacts["coverage"].rows, artifacts["coverage"].values.tolist(), strict=True))
    assert coverage["list_sum: forward"] == [1, 0]
    assert coverage["addition: forward"] == pytest.approx([1 / 3, 2 / 3])


def test_hits_are_shown_by_entropy():
    sure = [observed("a", [1, 0])] * 3 + [observed("b", [0, 1])] * 3
    unsure = [observed("b", [0.6, 0.4]), observed("a", [0.4, 0.6])] * 2
    table = pipeline.evaluate_strategies(sure + unsure).artifacts["posterior_entropy_alignment"]
    assert (table.rows, table.values.tolist()) == (["0.000 to 0.000", "0.971 to 0.971"], [[1], [0]])


def test_users_text_stays_out_of_file_names_and_markup():
    names = ["../up", "__up", "A", "a"]
    records = [observed("s", [1.0], family=name, trace="# x\n<script>\ud800") for name in names]
    artifacts = pipeline.evaluate_strategies(records).artifacts
    stems = [stem.lower() for stem in artifacts if stem.startswith("latent_strategy")]
    assert len(set(stems)) == len(names)
    assert all(stem.replace("-", "_").isidentifier() for stem in stems)
    assert "\n    # x <script>?\n" in artifacts["example_traces"]


def test_strategy_metrics_are_skipped_without_strategies():
    values = np.random.default_rng(0).random((20, 2))
    report = pipeline.evaluate(values, values, "strategy")
    assert not report.scores
    assert len(report.skipped) == 10
    assert all("no strategies" in reason for reason in report.skipped.values())


def test_a_collapsed_posterior_over_many_label_sets_is_at_chance():
    records = [observed([f"s{number}"], [1, 0]) for number in [0, *range(70)]]
    scores = pipeline.evaluate_strategies(records).scores
    assert scores["align_task"] == scores["align_task_chance"] == pytest.approx(2 / 71)
