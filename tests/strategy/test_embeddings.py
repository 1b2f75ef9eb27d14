import json
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from pipeline import evaluate_strategies
from tests.strategy.samples import forced, observed

NAMES = "abc"


def embedded(direction, instances=12):
    """Each family lies far from the others, and `direction(family, strategy)` is the axis of a strategy."""
    rng = np.random.default_rng(0)
    offsets = 10 * rng.standard_normal((3, 12))
    return [
        observed(NAMES[strategy], None, instance, f"f{family}")
        | {"embedding": offsets[family] + 0.05 * rng.standard_normal(12) + direction(family, strategy)}
        for family, instance, strategy in product(range(3), range(instances), range(3))
    ]


def axis(number):
    return np.eye(12)[number]


def test_shared_directions_transfer_and_cluster_globally():
    report = evaluate_strategies(embedded(lambda family, strategy: axis(strategy)))
    assert report.scores["embedding_within"] == report.scores["embedding_across"] == 1
    assert (report.labels["level"], report.scores["latents_used"]) == ("global", pytest.approx(3))
    assert report.slices["embedding_across/family/f2"].value == 1
    assert "clustered" in [note.code for note in report.notes]


def test_families_with_names_of_their_own_are_clustered_apart():
    rng, records = np.random.default_rng(0), []
    for family, count in enumerate([2, 3, 5]):
        centres = (family + 1) * rng.standard_normal((count, 4))
        for instance, strategy in enumerate(rng.integers(count, size=60)):
            vector = centres[strategy] + 0.05 * rng.standard_normal(4)
            records.append(observed([f"{family}-{strategy}"], None, instance, family, embedding=vector))
    report = evaluate_strategies(records, ["alignment", "diagnosis"])
    assert report.scores["align_family_adj"] == pytest.approx(1)
    assert (report.labels["level"], report.labels["failure"]) == ("problem", "none")
    assert "share a strategy name" in report.skipped["align_global_adj"]


def test_directions_that_change_with_the_family_do_not_transfer():
    report = evaluate_strategies(embedded(lambda family, strategy: axis((strategy + family) % 3)))
    assert report.scores["embedding_within"] == 1
    assert report.scores["embedding_across"] == pytest.approx(-0.5, abs=0.1)  # never right, among three
    assert report.labels["level"] == "problem"


def test_an_embedding_that_only_knows_the_instance_scores_at_chance():
    rng = np.random.default_rng(0)
    records = [
        observed(NAMES[strategy], None, instance, embedding=vector.tolist())
        for instance, (strategy, vector) in enumerate(
            zip(rng.integers(3, size=90), rng.normal(size=(90, 60)), strict=True)
        )
        for _ in range(4)
    ]
    report = evaluate_strategies(records, "embedding")
    within = report.slices["embedding_within/all"]
    assert within.low < 0 < within.high < 0.3
    assert "no family shares" in report.skipped["embedding_across"]


def test_the_order_of_records_changes_nothing():
    records = embedded(lambda family, strategy: 0.05 * axis(strategy), instances=6)
    before, after = (
        evaluate_strategies(rows, ["embedding", "alignment"]) for rows in (records, records[::-1])
    )
    assert 0 < before.scores["embedding_within"] < 1
    assert after.scores == pytest.approx(before.scores)


def test_the_number_of_clusters_is_an_option():
    records = embedded(lambda family, strategy: axis(strategy), instances=3)
    assert evaluate_strategies(records, "alignment", clusters=1).scores["latents_used"] == 1
    with pytest.raises(ValueError, match="clusters cannot be 0"):
        evaluate_strategies(records, clusters=0)


def test_forced_latents_are_not_taken_for_clusters():
    records = embedded(lambda family, strategy: axis(strategy), instances=3)
    report = evaluate_strategies([*records, forced("a", 7, 0, "f0")], ["alignment", "steering"])
    assert report.scores["align_global"] == 1
    assert "clusters" in report.skipped["steering_global"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"embedding": [1, 2, 3]}, "'embedding' has length 3, but the first embedding has length 2"),
        ({"embedding": [1, float("inf")]}, "'embedding' cannot hold inf"),
        ({"embedding": []}, "'embedding' cannot be"),
        ({"posterior": [1]}, "the key 'posterior' is here"),
    ],
)
def test_a_bad_embedding_names_its_record(keys, cause):
    good = observed("a", None, embedding=[1, 2])
    with pytest.raises(ValueError, match=f"Record 3: {cause}"):
        evaluate_strategies([good, good, good | keys])


def test_check_carries_embeddings(cli):
    line = {"family": "addition", "instance": "12+30", "output": "12 + 30 = 42", "embedding": [0.5, 2]}
    Path("outputs.jsonl").write_text(json.dumps(line))
    assert cli("check", "outputs.jsonl").code == 0
    record = json.loads(Path("records.jsonl").read_text())
    assert (record["kind"], record["embedding"]) == ("observed", [0.5, 2])
