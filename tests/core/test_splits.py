import numpy as np
import pytest

from pipeline import NotApplicable
from pipeline.core import Context, Representation
from pipeline.core.splits import Splitter, as_groups


def uneven_groups(seed):
    rng = np.random.default_rng(seed)
    return rng.permutation(np.arange(23).repeat(rng.integers(1, 30, size=23)))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("shuffle", [True, False])
def test_every_division_covers_the_rows_and_keeps_groups_whole(seed, shuffle):
    groups = uneven_groups(seed)
    ctx = Context(Representation.of(np.zeros(len(groups)), groups=groups), seed=seed, shuffle=shuffle)
    train, rng = ctx.split[0], ctx.rng("test")
    divisions = [(ctx.splitter.rows, parts) for parts in (ctx.split, *ctx.folds, ctx.splitter.parts(rng, 7))]
    divisions.append((ctx.splitter.rows, [test for _, test in ctx.folds]))
    divisions += [(train, parts) for parts in ctx.splitter.within(train).folds(rng)]
    for rows, parts in divisions:
        assert sorted(np.concatenate(parts)) == sorted(rows)
        assert sum(len(set(groups[part])) for part in parts) == len(set(groups[rows]))
        assert all(len(part) for part in parts)


def test_a_shuffle_pairs_whole_groups_of_equal_size():
    groups = np.tile(np.arange(30), 4)
    partners = Splitter(np.arange(120), groups).shuffled(np.random.default_rng(0))
    assert sorted(partners) == list(range(120))
    assert len(set(zip(groups, groups[partners], strict=True))) == 30
    assert (groups == groups[partners]).mean() < 0.2


def test_the_names_of_groups_change_nothing():
    groups = uneven_groups(0)
    renamed = np.array([f"donor {99 - number}" for number in groups])
    np.testing.assert_array_equal(as_groups(renamed, len(groups)), as_groups(groups, len(groups)))


def test_test_rows_are_the_only_split():
    ctx = Context(Representation.of(np.zeros(10), test_rows=np.arange(10) >= 8))
    [(train, test)] = ctx.folds
    assert (list(train), list(test)) == (list(range(8)), [8, 9]) == tuple(map(list, ctx.split))


def test_too_few_groups_cannot_be_split():
    with pytest.raises(NotApplicable, match=r"6 groups .* has 3"):
        _ = Context(Representation.of(np.zeros(90), groups=np.arange(90) % 3)).split
