import numpy as np
import pytest
from scipy.stats import t

from pipeline import evaluate_strategies
from tests.strategy.oracle import Oracle, random_records
from tests.strategy.samples import forced, observed

METRICS = ["alignment", "coverage", "consistency"]


def oracle(records, everything):
    """The scores of some records, where families still offer the strategies that they do in `everything`."""
    scorer = Oracle(everything)
    scorer.observed = [record for record in scorer.observed if any(record is own for own in records)]
    scorer.forced = [record for record in scorer.forced if any(record is own for own in records)]
    return scorer.scores()


@pytest.mark.parametrize("seed", range(6))
def test_a_slice_is_the_score_of_its_records_alone(seed):
    records = random_records(np.random.default_rng(seed))
    slices = evaluate_strategies(records, METRICS, protocol="classic").slices
    assert slices
    for name, row in slices.items():
        score, field, *part = name.split("/")
        own = [record for record in records if field == "all" or record[field] == part[0]]
        assert row.value == pytest.approx(oracle(own, records)[score], abs=1e-9)


def test_the_interval_of_a_rate_is_the_t_interval_of_its_instances():
    valid = [3, 1, 2, 2, 1, 3, 2, 1]
    records = [forced("a" * (row < count), 0, at) for at, count in enumerate(valid) for row in range(4)]
    row = evaluate_strategies(records, "consistency").slices["valid_rate/all"]
    rates = np.array(valid) / 4
    assert (row.low, row.high) == pytest.approx(t.interval(0.95, 7, rates.mean(), rates.std(ddof=1) / 8**0.5))


@pytest.mark.slow
def test_intervals_cover_the_true_alignment_when_whole_instances_go_wrong():
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        records = [
            observed("ab"[strategy], np.eye(2)[strategy ^ flipped].tolist(), instance)
            for instance, flipped in enumerate(rng.random(60) < 0.2)
            for strategy in rng.integers(2, size=6)
        ]
        row = evaluate_strategies(records, "alignment").slices["align_family_adj/all"]
        covered.append(row.low <= 0.6 <= row.high)
    assert 0.9 <= np.mean(covered) <= 0.99


def test_users_names_stay_apart_and_safe():
    records = [forced("a", 0, family=name) for name in ("A/b", "a_b", "")]
    slices = evaluate_strategies(records, "consistency").slices
    assert {name.rpartition("/")[2] for name in slices} == {"all", "-0", "a_b-1", "a_b"}
    assert slices["valid_rate/family/a_b"].low is None  # one instance has no spread
