import numpy as np
import pandas as pd
import pytest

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

SAVERS = {"csv": pd.DataFrame.to_csv, "parquet": pd.DataFrame.to_parquet}
LABELS = {
    "text": IDS,
    "named row numbers": pd.RangeIndex(ROWS, name="index"),
    "scattered numbers": pd.Index(np.arange(ROWS) ** 2 + 500, name="picture"),
    "beyond float64": pd.Index(np.arange(ROWS) + 2**60),
}


@pytest.mark.parametrize("labels", LABELS)
@pytest.mark.parametrize("first", SAVERS)
@pytest.mark.parametrize("second", SAVERS)
def test_rows_are_joined_on_ids(labels, first, second):
    SAVERS[first](LATENTS.set_axis(LABELS[labels]), f"z.{first}")
    SAVERS[second](FACTORS.set_axis(LABELS[labels]).iloc[ORDER], f"f.{second}")
    assert_clean(read(f"z.{first}", f"f.{second}"))


def test_a_named_id_beats_the_row_numbers_that_pandas_adds():
    LATENTS.assign(sample_id=IDS).to_csv("z.csv")
    FACTORS.assign(sample_id=IDS).iloc[ORDER].reset_index(drop=True).to_csv("f.csv")
    assert_clean(read("z.csv", "f.csv"))


def test_an_archive_is_joined_on_its_ids():
    np.savez("z.npz", z=Z, ids=IDS.to_numpy(dtype="S"))
    FACTORS.set_axis(IDS).iloc[ORDER].to_csv("f.csv")
    assert_clean(read("z.npz", "f.csv"))


def test_any_column_can_be_named_as_the_id():
    keys = np.arange(ROWS) / 7
    LATENTS.assign(time=keys).to_csv("z.csv")
    FACTORS.assign(time=keys).iloc[ORDER].reset_index(drop=True).to_csv("f.csv")
    assert_clean(read("z.csv", "f.csv", id_column="time"))


def test_row_numbers_from_0_and_from_1_are_not_joined_one_row_off():
    LATENTS.to_csv("z.csv")
    FACTORS.set_axis(range(1, ROWS + 1)).to_csv("f.csv")
    assert_clean(read("z.csv", "f.csv", drop_missing=True))


def test_the_numbers_that_a_filtered_table_kept_join_nothing():
    np.savez("z.npz", latents=Z, idx=ORDER * 5)
    FACTORS.to_csv("f.csv")
    assert_clean(read("z.npz", "f.csv", drop_missing=True))


def test_row_numbers_do_not_excuse_unequal_row_counts():
    LATENTS[:50].to_csv("z.csv")
    FACTORS.to_csv("f.csv")
    assert refusal("z.csv", "f.csv") == "z.csv has 50 rows but f.csv has 60."


def test_factors_may_cover_more_ids_than_the_latents():
    LATENTS.set_axis(IDS).iloc[ORDER[:50]].to_csv("z.csv")
    FACTORS.set_axis(IDS).to_csv("f.csv")
    data = read("z.csv", "f.csv")
    assert_clean(data, ORDER[:50])
    assert "Left out 10 rows that only f.csv has." in summary("z.csv", "f.csv")


def test_an_unmatched_id_is_named_or_dropped():
    LATENTS.set_axis(IDS).to_csv("z.csv")
    FACTORS.set_axis(IDS).drop("cell-7").to_csv("f.csv")
    assert "'cell-7'" in refusal("z.csv", "f.csv")
    assert_clean(read("z.csv", "f.csv", drop_missing=True), np.arange(ROWS) != 7)


@pytest.mark.parametrize(
    ("ids", "cause"), [(IDS + ".png", "share no ids"), ([*IDS[:-1], IDS[0]], "repeats the id 'cell-0'")]
)
def test_ids_that_cannot_be_joined_name_the_way_out(ids, cause):
    LATENTS.set_axis(IDS).to_csv("z.csv")
    FACTORS.set_axis(ids).to_csv("f.csv")
    message = refusal("z.csv", "f.csv")
    assert cause in message
    assert "world.join=false" in message
    assert_clean(read("z.csv", "f.csv", join=False))


def test_a_first_column_that_may_be_an_id_is_never_guessed():
    np.save("z.npy", Z)
    FACTORS.set_axis(LABELS["scattered numbers"]).to_csv("f.csv")
    assert "world.id_column=picture" in refusal("z.npy", "f.csv")
    assert_clean(read("z.npy", "f.csv", id_column="picture"))
    assert read("z.npy", "f.csv", factor_columns="*").factors.names == ("picture", *FACTORS)


def test_factors_that_are_only_named_like_ids_are_scored():
    LATENTS.assign(subject_id=F[:, 2], refractive_index=F[:, 1]).to_csv("both.csv")
    assert read("both.csv").factors.names == ("subject_id", "refractive_index")


@pytest.mark.parametrize("pattern", ["z_{}", "mu{}", "latent {}", "PC{}", "{}", "z[{}]"])
def test_one_table_is_split_by_the_latents_names(pattern):
    BOTH.rename(columns={f"z{n}": pattern.format(n) for n in range(4)}).to_csv("both.csv", index=False)
    assert_clean(read("both.csv"))


@pytest.mark.parametrize("names", [list("abcd"), ["z0", "z1", "mu0", "mu1"], ["z0", "z1", "est0", "est1"]])
def test_other_names_need_an_option(names):
    BOTH.set_axis([*names, *FACTORS], axis="columns").to_csv("both.csv")
    assert "world.latent_columns" in refusal("both.csv")
    assert_clean(read("both.csv", latent_columns=names))
    assert_clean(read("both.csv", latent_columns=[0, 1, 2, 3], factor_columns=["s*", "count"]))


def test_picking_the_factors_leaves_the_rest_as_latents():
    BOTH.set_axis([*"abcd", *FACTORS], axis="columns").to_csv("both.csv")
    assert_clean(read("both.csv", factor_columns=list(FACTORS)))


def test_a_stray_column_beside_the_latents_is_never_scored_as_one():
    LATENTS.assign(loss=F[:, 1]).to_csv("z.csv")
    FACTORS.to_csv("f.csv")
    assert "loss" in refusal("z.csv", "f.csv")
    assert_clean(read("z.csv", "f.csv", latent_columns="z*"))
    LATENTS.assign(remarks="fine").to_csv("z.csv")
    assert "Not used from z.csv: remarks." in summary("z.csv", "f.csv")


def test_logvar_columns_give_the_kl_and_are_not_factors():
    BOTH.assign(**{f"logvar_{n}": 0.0 for n in range(4)}).to_csv("both.csv")
    data = read("both.csv")
    assert_clean(data)
    np.testing.assert_allclose(data.latents.kl, (Z**2).mean(axis=0) / 2)


def test_a_parquet_column_of_lists_holds_the_latents():
    FACTORS.astype({"shape": "category"}).assign(embedding=list(Z)).to_parquet("both.parquet")
    assert_clean(read("both.parquet"))


def test_a_table_with_one_latent_per_row_is_transposed_on_request():
    LATENTS.set_axis(IDS).T.to_csv("z.csv")
    FACTORS.set_axis(IDS).iloc[ORDER].to_csv("f.csv")
    assert "world.transpose=latents" in refusal("z.csv", "f.csv")
    data = read("z.csv", "f.csv", transpose="latents")
    assert_clean(data)
    assert data.latents.names == tuple(LATENTS)


def test_factors_are_renamed_and_given_kinds():
    BOTH.to_csv("both.csv")
    factors = read("both.csv", factor_names=["a", "b", "c"], categorical="c", discrete=["b"]).factors
    assert factors.names == ("a", "b", "c")
    assert factors.kinds == ("categorical", "discrete", "categorical")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"factor_columns": "sise"}, "Did you mean 'size'?"),
        ({"id_column": "key"}, "world.id_column: Unknown column 'key'"),
        ({"factor_names": ["a"]}, "has 1 name, but both.csv has 3 factors"),
        ({"categorical": "count", "continuous": "c*"}, "both name the factor 'count'"),
        ({"continuous": "shape"}, "is text"),
        ({"latent_columns": "*", "factor_columns": "size"}, "both pick size"),
        ({"latent_columns": "*"}, "column 'shape' holds"),
        ({"latent_key": "z"}, "a table has columns, not keys"),
    ],
)
def test_a_wrong_option_names_its_fault(options, cause):
    BOTH.to_csv("both.csv")
    assert cause in refusal("both.csv", **options)


def test_a_first_latent_saved_as_text_is_not_taken_for_an_id():
    BOTH.assign(z0=[f"about {value}" for value in Z[:, 0]]).to_csv("both.csv", index=False)
    assert "column 'z0' holds 'about " in refusal("both.csv")


def test_text_that_never_repeats_is_not_scored_as_a_factor():
    BOTH.assign(day=pd.date_range("2020", periods=ROWS)).to_csv("both.csv")
    assert "'day' is text that hardly repeats" in refusal("both.csv")
    assert_clean(read("both.csv", id_column="day"))


def test_latents_in_the_file_of_factors_are_not_scored_as_factors():
    LATENTS.to_csv("z.csv")
    BOTH.to_csv("both.csv")
    assert "world.factor_columns" in refusal("z.csv", "both.csv")
    assert_clean(read("z.csv", "both.csv", factor_columns=list(FACTORS)))
    assert_clean(read("both.csv", "both.csv"))


def test_an_id_that_repeats_is_a_factor_unless_the_latents_have_it_too():
    people = np.arange(ROWS) % 4
    BOTH.assign(id=people).to_csv("both.csv")
    LATENTS.to_csv("z.csv")
    FACTORS.assign(id=people).to_csv("f.csv")
    assert read("both.csv").factors.names == read("z.csv", "f.csv").factors.names == (*FACTORS, "id")
    LATENTS.assign(id=people).to_csv("z.csv")
    assert_clean(read("z.csv", "f.csv"))


LEVELS = pd.MultiIndex.from_product([range(6), range(10)], names=["video", "frame"])


@pytest.mark.parametrize("order", [np.arange(ROWS), ORDER])
def test_a_multi_index_in_a_text_table_is_never_scored(order):
    LATENTS.set_axis(LEVELS).to_csv("z.csv")
    FACTORS.set_axis(LEVELS).iloc[order].to_csv("f.csv")
    assert "world.id_column=[video,frame]" in refusal("z.csv", "f.csv")
    assert "world.id_column" in refusal("z.csv", "f.csv", latent_columns="z*")
    assert_clean(read("z.csv", "f.csv", id_column=["video", "frame"]))
    np.savez("z.npz", z=Z, video=np.arange(ROWS) // 10, frame=np.arange(ROWS) % 10)
    assert_clean(read("z.npz", "f.csv", id_column=["video", "frame"]))


@pytest.mark.parametrize(
    ("form", "names"), [("parquet", LEVELS.names), ("parquet", [None, None]), ("csv", [None, None])]
)
@pytest.mark.parametrize("order", [ORDER, np.arange(ROWS).reshape(6, 10)[:, ::-1].ravel()])
def test_a_multi_index_is_joined_on_all_its_levels(form, names, order):
    SAVERS[form](LATENTS.set_axis(LEVELS.set_names(names)), f"z.{form}")
    SAVERS[form](FACTORS.set_axis(LEVELS.set_names(names)).iloc[order], f"f.{form}")
    assert_clean(read(f"z.{form}", f"f.{form}"))


def test_a_grid_of_factors_in_both_files_is_not_taken_for_ids():
    grid = LEVELS.to_frame(index=False)
    LATENTS.join(grid).to_csv("z.csv", index=False)
    grid.to_csv("f.csv", index=False)
    assert read("z.csv", "f.csv").factors.names == ("video", "frame")


def test_measurements_saved_with_their_unit_need_a_declared_kind():
    BOTH.assign(size=[f"{number // 2} mm" for number in range(ROWS)]).to_csv("both.csv")
    assert "with 30 values in 60 rows" in refusal("both.csv")
    assert len(read("both.csv", categorical="size").factors.class_names(1)) == 30


def test_many_classes_with_plain_names_need_nothing():
    BOTH.assign(shape=[f"class {number % 30}" for number in range(ROWS)]).to_csv("both.csv")
    assert len(read("both.csv").factors.class_names(0)) == 30


def test_several_ids_with_no_name_in_common_are_listed():
    LATENTS.assign(sample_id=ORDER + 5, image_id=ORDER + 7).to_csv("z.csv", index=False)
    FACTORS.assign(file_id=ORDER + 7).iloc[::-1].to_csv("f.csv", index=False)
    assert "has the ids sample_id, image_id and f.csv has file_id" in refusal("z.csv", "f.csv")
    assert_clean(read("z.csv", "f.csv", id_column=["image_id", "file_id"]))


@pytest.mark.parametrize("name", ["z.npz", "z.csv"])
@pytest.mark.parametrize("label", ["spot", "image", ""])
def test_labels_under_any_name_are_ids_if_the_other_file_has_them(name, label):
    np.savez("z.npz", latents=Z, spot=IDS.to_numpy(str))
    LATENTS.assign(spot=IDS).to_csv("z.csv", index=False)
    FACTORS.assign(**{label: IDS}).iloc[ORDER].to_csv("f.csv", index=False)
    assert_clean(read(name, "f.csv"))
    assert_clean(read(name, "f.csv", factor_columns=list(FACTORS)))


def test_an_array_of_numbers_is_an_id_only_under_the_other_files_name():
    np.savez("z.npz", latents=Z[ORDER], image_id=ORDER + 5)
    FACTORS.set_axis(FACTORS.index + 5).to_csv("f.csv", index_label="image_id")
    assert_clean(read("z.npz", "f.csv"), ORDER)
    np.savez("other.npz", latents=Z, rank=ORDER + 5)
    assert_clean(read("other.npz", "f.csv"))


def test_distinct_text_that_the_other_file_lacks_joins_nothing():
    np.savez("z.npz", latents=Z, caption=[f"picture {number}" for number in ORDER])
    FACTORS.set_axis(IDS).to_csv("f.csv")
    assert_clean(read("z.npz", "f.csv"))


def test_measurements_that_are_mostly_text_are_not_scored_as_classes():
    signed = [f"({row / 7})" if row % 3 else row / 7 for row in range(ROWS)]
    BOTH.assign(balance=signed).to_csv("both.csv", index=False)
    assert "'balance' is text that hardly repeats" in refusal("both.csv")


def test_shuffled_row_numbers_beside_a_file_without_ids_are_a_question():
    np.savez("z.npz", latents=Z[ORDER], indices=ORDER)
    np.save("f.npy", F)
    assert "world.join=true" in refusal("z.npz", "f.npy")
    assert_clean(read("z.npz", "f.npy", join=True), ORDER)
    np.save("z.npy", Z[ORDER])
    FACTORS.iloc[ORDER].to_csv("f.csv")
    assert "world.join=false" in refusal("z.npy", "f.csv")
    assert_clean(read("z.npy", "f.csv", join=False), ORDER)


@pytest.mark.parametrize("name", ["split", "is_test", "epoch", "recon_loss"])
def test_a_logged_column_is_a_factor_only_if_it_is_named(name):
    BOTH.assign(**{name: ORDER % 2}).to_csv("a.csv")
    assert f"'{name}' may be no factor" in refusal("a.csv")
    assert_clean(read("a.csv", factor_columns=list(FACTORS)))
    assert read("a.csv", factor_columns=[name]).factors.names == (name,)


def test_numbers_in_an_array_of_text_keep_their_order():
    sizes = (ORDER % 12) * 1.5
    np.savez("a.npz", latents=Z, factors=np.column_stack([FACTORS["shape"].to_numpy(str), sizes]))
    factors = read("a.npz").factors
    assert factors.kinds == ("categorical", "discrete")
    np.testing.assert_array_equal(factors.values[:, 1], sizes)


def test_a_table_that_stacks_models_is_a_question():
    pd.concat([BOTH.assign(model="vae"), BOTH.assign(model="ica")]).to_csv("a.csv", index=False)
    assert "'model' may be no factor" in refusal("a.csv")
    BOTH.assign(model=np.where(ORDER % 7, "coupe", "van")).to_csv("a.csv", index=False)
    assert "model" in read("a.csv").factors.names


def test_another_splits_factors_are_not_taken_unasked():
    np.savez("a.npz", **{"train/z": Z, "train/y": F, "test/z": Z[ORDER]})
    assert "world.factor_key=train/y" in refusal("a.npz", latent_key="test/z")
    assert_clean(read("a.npz", latent_key="train/z"))
