"""Pairs of views and held-out combinations, on a grid whose observation is its levels."""

from dataclasses import dataclass

import numpy as np
import pytest

from pipeline.core import Reads
from pipeline.worlds.image_grid import ImageGrid


@dataclass(frozen=True, kw_only=True)
class Bare(ImageGrid):
    def factor_sizes(self):
        return {"a": 8, "b": 15, "c": 2, "d": 4}

    def observe(self, values):
        return self.levels_of(values)


def pairs(**options):
    return Bare(**options).load(10, 0).training_pairs().draw(6000, np.random.default_rng(0))


@pytest.mark.parametrize("count", [1, 2, 4])
def test_views_differ_in_exactly_so_many_factors_and_in_each_as_often(count):
    first, second = pairs(changed_factors=count)
    assert ((first != second).sum(axis=1) == count).all()
    np.testing.assert_allclose((first != second).mean(axis=0), count / 4, atol=0.025)
    np.testing.assert_allclose(np.bincount(second[:, 3]) / 6000, 0.25, atol=0.025)


def test_a_random_number_of_factors_changes_but_never_none_or_all():
    first, second = pairs(changed_factors="random")
    np.testing.assert_allclose(np.bincount((first != second).sum(axis=1)) / 2000, [0, 1, 1, 1], atol=0.08)


@pytest.mark.parametrize("pair", [["a", "b"], ["b", "a"]])
def test_second_views_keep_the_correlation_of_training(pair):
    for view in pairs(sigma=0.2, pair=pair, score_independent=True, changed_factors=2):
        assert np.corrcoef(view.T)[0, 1] == pytest.approx(0.81, abs=0.07)


def test_held_out_combinations_are_the_test_rows_and_training_never_sees_them():
    def held(rows):
        return ((rows[:, 2] == 1) & (rows[:, 1] >= 10)) | (np.isin(rows[:, 0], [0, 5]) & (rows[:, 3] <= 1))

    hold_out = [{"c": 1, "b": {"from": 10}}, {"a": [0, 5], "d": {"to": 1}}]
    data = Bare(hold_out=hold_out).load(3000, 0)
    np.testing.assert_array_equal(data.test_rows, held(data.inputs(Reads.OBSERVATIONS)))
    assert data.test_rows.mean() == pytest.approx(1 - 5 / 6 * 7 / 8, abs=0.03)
    fresh, like_scored = (data.training_rows(Reads.OBSERVATIONS, 0, count)[:] for count in (20_000, None))
    assert not any(held(rows).any() for rows in (fresh, like_scored, *pairs(hold_out=hold_out)))
    assert len(np.unique(fresh, axis=0)) == 960 * 35 // 48  # all the rest


@pytest.mark.parametrize(
    ("option", "cause"),
    [
        ("world.hold_out={shap:0}", "Did you mean 'shape'"),
        ("world.hold_out={x:32}", "0 to 31"),
        ("world.hold_out={x:{from:9,to:3}}", "0 to 31"),
        ("world.hold_out={shape:[0,1,2]}", "Hold out less"),
        ("world.changed_factors=6", "5 factors"),
    ],
)
def test_an_impossible_option_is_refused(cli, option, cause):
    outcome = cli("world=sprites", option)
    assert outcome.code == 2
    assert cause in outcome.err
