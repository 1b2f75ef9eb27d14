"""Groups, test rows, nuisances and dictionaries, from every place in which a file can hold them."""

import numpy as np
import pandas as pd
import pytest

from pipeline.core import InputError
from pipeline.encoders.recorded import Recorded
from pipeline.files.frames import pair_frames
from pipeline.worlds.file import File
from tests.files.samples import (
    BOTH,
    FACTORS,
    IDS,
    LATENTS,
    ORDER,
    ROWS,
    F,
    Z,
    assert_clean,
    read,
    refusal,
    summary,
)
from tests.stages import represented

DONORS = np.arange(ROWS) // 6
DESIGN = pd.DataFrame({"donor": DONORS, "held_out": DONORS >= 7, "batch": np.arange(ROWS) % 2})
NAMED = {"groups": "donor", "test_rows": "held_out", "nuisance": ["batch"]}
LEVELS = pd.MultiIndex.from_arrays([DONORS, np.arange(ROWS) % 6], names=["donor", "cell"])


def save_all():
    BOTH.join(DESIGN).to_csv("both.csv")
    LATENTS.set_axis(IDS).to_csv("z.csv")
    FACTORS.set_axis(IDS).iloc[ORDER].to_csv("f.csv")
    LATENTS.join(DESIGN).set_axis(IDS).to_parquet("design.parquet")
    FACTORS.join(DESIGN).set_axis(IDS).iloc[ORDER].to_csv("design.csv")
    np.save("z.npy", Z)
    np.savez("arrays.npz", latents=Z, factors=F, **DESIGN)
    np.savez("truth.npz", anything=F, **DESIGN)
    np.savez("columns.npz", z=Z, y=np.column_stack([F, DESIGN.astype(int)]), factor_names=[*FACTORS, *DESIGN])


@pytest.mark.parametrize(
    "files",
    [
        ["both.csv"],
        ["design.parquet", "f.csv"],
        ["z.csv", "design.csv"],
        ["arrays.npz"],
        ["z.npy", "truth.npz"],
        ["columns.npz"],
    ],
)
def test_they_come_from_either_file_and_are_never_factors(files):
    save_all()
    data = read(*files, **NAMED)
    assert_clean(data)
    np.testing.assert_array_equal(data.groups, DONORS)
    np.testing.assert_array_equal(data.test_rows, DESIGN["held_out"])
    np.testing.assert_array_equal(data.nuisance.values, DESIGN[["batch"]])
    assert data.nuisance.names == ("batch",)


def test_a_pattern_of_factors_passes_over_them_and_a_nuisance_takes_a_kind():
    save_all()
    data = read("z.csv", "design.csv", factor_columns="*", categorical="batch", **NAMED)
    assert (data.factors.names, data.nuisance.kinds) == (tuple(FACTORS), ("categorical",))


def test_the_summary_and_the_default_metrics_follow_them():
    save_all()
    assert "taken as independent" in summary("z.csv", "f.csv")
    assert "10 groups, by donor" in summary("both.csv", **NAMED)
    assert "18 test rows" in summary("both.csv", **NAMED)
    assert File(path="both.csv", **NAMED).default_choices() == {"+metric": "nuisance"}


@pytest.mark.parametrize(
    "marks", [("train", "test"), ("val", "Test"), (0, 1), ("FALSE", "TRUE"), ("no", "yes")]
)
def test_the_usual_ways_to_mark_test_rows(marks):
    BOTH.assign(split=np.take(marks, DESIGN["held_out"].astype(int))).to_csv("both.csv")
    np.testing.assert_array_equal(read("both.csv", test_rows="split").test_rows, DESIGN["held_out"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (
            {"groups": "donor", "nuisance": "donor"},
            "world.groups and world.nuisance both name the column 'donor'",
        ),
        ({"nuisance": "size", "factor_columns": ["size"]}, "world.nuisance and world.factor_columns both"),
        (
            {"test_rows": "z0", "latent_columns": ["z0", "z1"]},
            "world.test_rows and world.latent_columns both",
        ),
        ({"id_column": "donor", "nuisance": "donor"}, "world.id_column and world.nuisance both"),
        ({"groups": "donner"}, "Did you mean 'donor'?"),
        ({"groups": "s*"}, "must name one column"),
        ({"groups": "always"}, "world.groups=always: All rows are in a single group"),
        ({"test_rows": "always"}, "no training rows"),
        ({"test_rows": "never"}, "no test rows"),
        ({"test_rows": "donor"}, "row 14 (counting the file's first line as 1), column 'donor' holds 2"),
    ],
)
def test_a_wrong_design_names_its_cause(options, cause):
    BOTH.join(DESIGN).assign(always=1, never=0).to_csv("both.csv")
    assert cause in refusal("both.csv", **options)


def test_an_array_of_another_length_or_with_two_roles_is_named():
    np.savez("m.npz", z=Z, y=F, donor=DONORS[1:])
    assert "'donor' in m.npz needs one value for each of the 60 rows" in refusal("m.npz", groups="donor")
    assert "Give it one role" in refusal("m.npz", nuisance="y", factor_key="y")


def test_a_row_with_no_group_is_located_or_dropped():
    BOTH.assign(donor=np.where(np.arange(ROWS) == 7, np.nan, DONORS)).to_csv("both.csv")
    assert "column 'donor' has a missing value" in refusal("both.csv", groups="donor")
    data = read("both.csv", groups="donor", drop_missing=True)
    assert_clean(data, np.arange(ROWS) != 7)
    np.testing.assert_array_equal(data.groups, np.delete(DONORS, 7))


def test_the_leading_column_of_a_compound_id_is_a_group():
    BOTH.set_axis(LEVELS).to_parquet("both.parquet")
    BOTH.set_axis(LEVELS).reset_index().to_csv("both.csv")
    for data in (read("both.parquet"), read("both.csv", id_column=["donor", "cell"])):
        assert_clean(data)
        assert data.groups is None
        np.testing.assert_array_equal(data.implied_groups, DONORS)
    assert read("both.parquet", groups=False).implied_groups is None
    assert read("both.parquet", nuisance="donor").implied_groups is None
    np.testing.assert_array_equal(read("both.parquet", groups="cell").groups, np.arange(ROWS) % 6)


def test_an_index_that_concatenation_repeated_is_no_group():
    BOTH.set_axis(np.arange(ROWS) % 30).assign(sample_id=IDS).to_csv("both.csv")
    assert read("both.csv").implied_groups is None


def test_the_compound_index_of_either_frame_is_a_group():
    for latents, factors in [
        (Z, FACTORS.set_axis(LEVELS)),
        (LATENTS.set_axis(LEVELS), FACTORS.set_axis(LEVELS).iloc[ORDER]),
    ]:
        paired = pair_frames(latents, factors)
        np.testing.assert_array_equal(paired.implied_groups, DONORS)
        np.testing.assert_array_equal(paired.factors["size"], F[:, 1])
    assert pair_frames(LATENTS, FACTORS.set_axis(IDS)).implied_groups is None


@pytest.mark.slow
@pytest.mark.usefixtures("no_workers", "no_report")
def test_a_nuisance_is_measured_by_default_and_holding_it_is_worse(cli):
    rng = np.random.default_rng(0)
    kind, batch = rng.integers(0, 3, 300), rng.choice(["a", "b"], 300)
    clean = np.eye(3)[kind] + 0.2 * rng.normal(size=(300, 3))
    for name, latents in [("clean", clean), ("raw", clean + (batch == "a")[:, None])]:
        np.savez(name, latents=latents, labels=kind, batch=batch)
    assert (
        cli("score", "clean.npz", "raw.npz", "world.nuisance=[batch]", "calibrate=false", "name=x").code == 0
    )
    leakage = {
        row["world.path"]: float(row["value"]) for row in cli.rows("x") if row["score"] == "nuisance_leakage"
    }
    assert leakage == pytest.approx({"clean.npz": 0, "raw.npz": 1}, abs=0.1)


DIRECTIONS = np.random.default_rng(1).normal(size=(4, 7))


def test_dictionaries_are_read_by_their_names_and_peers_keep_their_own():
    np.savez("a.npz", hidden=Z, dictionary=DIRECTIONS, true_dictionary=DIRECTIONS[:3])
    np.savez("b.npz", hidden=Z, dictionary=-DIRECTIONS)
    world = File(path="a.npz", latent_key="hidden", peers=["b.npz"])
    assert world.default_choices() == {"metric": "unsupervised", "+metric": "dictionary"}
    own = represented(world, Recorded())
    np.testing.assert_array_equal(own.dictionary, DIRECTIONS)
    np.testing.assert_array_equal(own.true_dictionary, DIRECTIONS[:3])
    np.testing.assert_array_equal(own.peers(1)[0].dictionary, -DIRECTIONS)


def test_a_file_may_hold_nothing_but_directions():
    np.savez("a.npz", dictionary=DIRECTIONS)
    np.savez("b.npz", dictionary=DIRECTIONS[:2])
    world = File(path="a.npz", peers=["b.npz"])
    world.check(Recorded())
    assert world.default_choices() == {"metric": "dictionary"}
    np.testing.assert_array_equal(represented(world, Recorded()).peers(1)[0].dictionary, DIRECTIONS[:2])


def test_directions_of_another_width_name_their_file():
    np.savez("a.npz", z=Z, dictionary=DIRECTIONS)
    np.savez("b.npz", z=Z, dictionary=DIRECTIONS.T)
    np.savez("truth.npz", y=F, true_dictionary=DIRECTIONS.T)
    assert "'true_dictionary' in truth.npz has width 4" in refusal("a.npz", "truth.npz")
    with pytest.raises(InputError, match=r"in b\.npz have width 4"):
        File(path="a.npz", peers=["b.npz"]).check(Recorded())
