"""Seeded simulations of many tables at once, one for each value of `world.table`. `-s` prints the rates."""

from itertools import product

import numpy as np
import pytest

from pipeline.report import ReportOptions
from pipeline.report.analysis import analyse
from tests.report.stored import in_memory, run

pytestmark = pytest.mark.slow

TABLES, SEEDS, PARTS = 1000, 5, 8


def entries_of(values, parts=None, *, files, **options):
    """Analyse scores given as (tables, methods, settings, seeds), and optionally each on its parts."""
    runs, stored = [], {}
    for at in product(*map(range, values.shape)):
        table, method, beta, seed = at
        if files:
            fields = {
                "run__method": f"m{method}",
                "run__beta": beta,
                "run__seed": seed,
                "world__path": str(at),
            }
            runs.append(run({"mig": values[at]}, "recorded", 0, "file", world__table=table, **fields))
        else:
            runs.append(run({"mig": values[at]}, f"m{method}", seed, world__table=table, encoder__beta=beta))
        stored[runs[-1][0].id] = (
            {} if parts is None else {"parts": {"mig": list(parts[at])}, "rows_key": "rows"}
        )
    return analyse([in_memory(runs, lambda cell: stored[cell.id])], ReportOptions(**options)).entries


def differing(entries):
    """The share of tables in which some method loses its bold."""
    return 1 - entries.groupby("world.table")["bold"].all().mean()


def covering(entries, truth=0):
    return ((entries["mean"] - truth).abs() <= entries["margin"]).mean()


def scored_on_parts(share, gap=0.0, tables=TABLES, seeds=SEEDS):
    """Two methods whose runs have errors of variance 1, of which a method's seeds have `share` in common.

    The common error comes from the rows. The rest is half from the rows and half from training.
    """
    rng, own = np.random.default_rng([round(100 * share), seeds]), ((1 - share) / 2) ** 0.5
    common = share**0.5 * rng.normal(size=(tables, 2, 1, 1, PARTS))
    of_rows = PARTS**0.5 * (common + own * rng.normal(size=(tables, 2, 1, seeds, PARTS)))
    parts = of_rows + own * rng.normal(size=(tables, 2, 1, seeds, 1))
    parts[:, 1] += gap
    return parts.mean(axis=-1), parts


@pytest.mark.parametrize(("share", "files"), [(0, True), (0.5, True), (0.9, True), (0.5, False)])
def test_equal_methods_on_the_same_rows_seldom_differ(share, files):
    entries = entries_of(*scored_on_parts(share), files=files)
    print(f"\nshared {share:.0%}: {differing(entries):.1%} differ, {covering(entries):.1%} cover")
    assert differing(entries) <= 0.07
    assert 0.92 <= covering(entries) <= 0.99


def test_the_spread_over_seeds_alone_would_call_them_different():
    assert differing(entries_of(scored_on_parts(0.9, tables=100)[0], files=True)) > 0.4


@pytest.mark.parametrize("share", [0, 0.5, 0.9])
def test_a_real_difference_is_still_found(share):
    """A gap of 3.5 standard errors, which a test that knew the variances would find 94% of the time."""
    gap = 3.5 * (2 * (share + (1 - share) / SEEDS)) ** 0.5
    found = differing(entries_of(*scored_on_parts(share, gap, tables=200), files=True))
    print(f"\nshared {share:.0%}: {found:.1%} found")
    assert found >= 0.7


def test_equal_single_files_on_the_same_rows_seldom_differ():
    assert 0.03 <= differing(entries_of(*scored_on_parts(1, seeds=1), files=True)) <= 0.07


@pytest.mark.parametrize("files", [False, True])
def test_ten_equal_models_keep_their_bold(files):
    entries = entries_of(np.random.default_rng(0).normal(size=(200, 10, 1, SEEDS)), files=files)
    print(f"\nten models: {differing(entries):.1%} differ, {covering(entries):.1%} cover")
    assert differing(entries) <= 0.07 and 0.93 <= covering(entries) <= 0.97


def test_the_best_of_25_equal_settings_is_unbiased_and_its_interval_covers():
    values = np.random.default_rng(0).normal(size=(150, 2, 25, SEEDS))
    entries = entries_of(values, files=True, select="run.beta", by="mig")
    bias, naive = entries["mean"].mean(), values.mean(axis=-1).max(axis=-1).mean()
    print(f"\nbias {bias:.3f} ({naive:.3f}), {differing(entries):.1%} differ, {covering(entries):.1%} cover")
    assert naive > 0.8 and abs(bias) < 2.5 * entries["mean"].sem() < 0.12
    assert covering(entries) >= 0.9 and differing(entries) <= 0.1
