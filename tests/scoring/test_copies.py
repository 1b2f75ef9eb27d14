import numpy as np
import pytest
from scipy.sparse import csr_array

from pipeline import Need, Result, Score, evaluate, metric

RNG = np.random.default_rng(0)
CONTINUOUS = RNG.random((300, 3))
NOISE = RNG.normal(size=(300, 3))
GRID = RNG.integers([3, 4, 5], size=(3000, 3))
CUBE = RNG.integers(10, size=(3000, 3))
SPRITES = RNG.integers([3, 6, 40, 32, 32], size=(15_000, 5))
LINE = RNG.random((10_000, 1))
MOSTLY_OFF = RNG.random((3000, 5)) * (RNG.random((3000, 5)) < 0.1)
CODEBOOK = RNG.normal(size=(200, 8))


def network(factors):
    return np.tanh(0.1 * factors @ np.random.default_rng(1).normal(size=(factors.shape[1], 6)))


def last_bits(latents):
    return latents * (1 + 1e-7 * (RNG.random((len(latents), 1)) < 0.1))


DISTINCT = {
    "continuous factors": (NOISE, CONTINUOUS),
    "a noiseless code of continuous factors": (CONTINUOUS, CONTINUOUS),
    "so few that copies look discrete": (NOISE[:50], CONTINUOUS[:50]),
    "one label": (NOISE, GRID[:300, 0]),
    "a small grid": (NOISE, GRID[:300]),
    "a grid that is partly filled": (NOISE, CUBE[:300]),
    "a grid that is nearly empty": (NOISE, SPRITES[:300]),
    "latents that are mostly 0": (np.eye(300) * NOISE[:, :1], GRID[:300]),
    "sparse latents": (csr_array(np.eye(300, 2000) * NOISE[:, :1]), GRID[:300]),
}
RIGHTLY_REPEATED = {
    "the factors themselves": (GRID, GRID),
    "a network of a small grid": (network(GRID), GRID),
    "a network that varies between batches": (last_bits(network(GRID)), GRID),
    "a network of a larger grid": (network(CUBE), CUBE),
    "a network of dSprites": (network(SPRITES), SPRITES),
    "a network of one factor": (network(SPRITES[:, 2:3]), SPRITES[:, 2]),
    "a network of one-hot factors": (network(np.eye(40)[SPRITES[:, 2]]), np.eye(40)[SPRITES[:, 2]]),
    "a network of more factors than are scored": (network(GRID), GRID[:, :2]),
    "a rounded noisy code": (np.rint(GRID + 0.4 * RNG.normal(size=GRID.shape)), GRID),
    "tight clusters": (GRID + 1e-4 * RNG.normal(size=GRID.shape), GRID),
    "a perfect code of one continuous factor": (LINE, LINE),
    "a codebook": (CODEBOOK[60 * GRID[:, 0] + RNG.integers(80, size=3000)], GRID[:, 0]),
    "rows of zeros": (MOSTLY_OFF, MOSTLY_OFF),
    "rows of zeros with concepts": (csr_array(MOSTLY_OFF), MOSTLY_OFF > 0),
}


def groups_seen(latents, factors, **settings):
    seen = []

    @metric(scores={"one": Score()}, needs=[Need.LATENTS])
    def spy(ctx):
        seen.append((ctx.code.shape[0], ctx.data.groups))
        return Result({"one": 1.0})

    codes = [note.code for note in evaluate(latents, factors, spy, **settings).notes]
    [(rows, groups)] = seen
    assert rows == latents.shape[0]
    assert ("copy_groups" in codes) == (groups is not None and "groups" not in settings)
    return groups


@pytest.mark.parametrize("copies", [2, 5])
@pytest.mark.parametrize("case", DISTINCT)
def test_copies_of_a_row_are_one_group(case, copies):
    rows = np.tile(np.arange(DISTINCT[case][0].shape[0]), copies)
    groups = groups_seen(*(array[rows] for array in DISTINCT[case]))
    np.testing.assert_array_equal(groups, groups[rows])
    assert groups.max() >= 0.98 * rows.max()


@pytest.mark.parametrize("jitter", [1e-7, 1e-5, 3e-4])
def test_near_copies_are_one_group(jitter):
    rows = np.arange(300).repeat(5)
    latents = NOISE[rows] + jitter * np.random.default_rng(1).normal(size=(1500, 3))
    np.testing.assert_array_equal(groups_seen(latents * [1, 1e4, 1e-4], GRID[rows, 0]), rows)


@pytest.mark.parametrize("case", RIGHTLY_REPEATED)
def test_rows_that_repeat_by_nature_stay_independent(case):
    assert groups_seen(*RIGHTLY_REPEATED[case]) is None


def test_a_few_copies_among_many_rows_are_found():
    factors = np.random.default_rng(0).random((50_000, 3))
    rows = np.r_[:50_000, :600]
    groups = groups_seen(factors[rows], factors[rows])
    np.testing.assert_array_equal(groups[50_000:], groups[:600])
    assert groups.max() > 49_700


def test_stated_groups_and_the_other_protocols_infer_nothing():
    rows = np.arange(300).repeat(5)
    assert groups_seen(NOISE[rows], GRID[rows], protocol="classic") is None
    assert groups_seen(NOISE[rows], GRID[rows], groups=np.arange(1500)).max() == 1499


@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_copied_noise_predicts_at_chance(jitter):
    rng, rows = np.random.default_rng(2), np.arange(400).repeat(5)
    latents = rng.normal(size=(400, 5))[rows] + jitter * rng.normal(size=(2000, 5))
    scores = evaluate(latents, rng.integers(2, size=400)[rows], "probe", factor_kinds=["categorical"]).scores
    assert scores["probe_forest"] == pytest.approx(0.5, abs=0.1)


def test_a_noiseless_code_of_discrete_factors_scores_perfectly():
    scores = evaluate(GRID[:, ::-1], GRID, ["mig", "dci"]).scores
    assert list(scores.values()) == pytest.approx([1] * 4, abs=0.01)
