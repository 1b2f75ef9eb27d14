import io
import pickle
import sys
import zipfile
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import pytest

from pipeline.files import arrays, formats, tables
from tests.files.samples import FACTORS, ROWS, F, Z, assert_clean, read, refusal, summary

IMAGES = np.random.default_rng(1).integers(0, 256, (ROWS, 4, 5), dtype=np.uint8)

NUMBERS = [np.array([57, 2, 30, 2]), np.array([12, 10, 11]), np.array([], int)]


class Trap:
    """Leaves a file behind if it is ever unpickled."""

    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def npy_header(shape, dtype):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": dtype, "fortran_order": False, "shape": shape})
    return header.getvalue()


@pytest.mark.parametrize("keys", [("latents", "factors"), ("codes", "gts"), ("z", "y"), ("mus", "ys")])
def test_usual_keys(keys):
    np.savez("model.npz", **dict(zip(keys, (Z, F), strict=True)), loss=np.ones(3))
    data = read("model.npz")
    assert_clean(data)
    assert "Not used from model.npz: loss." in summary("model.npz")


@pytest.mark.parametrize("latents", [Z, np.asfortranarray(Z), Z.astype(">f8"), Z[:, :, None, None]])
def test_an_npy_pair(latents):
    np.save("z.npy", latents)
    np.save("f.npy", F)
    assert_clean(read("z.npy", "f.npy"))


def test_a_structured_array_names_its_factors():
    np.save("z.npy", Z)
    np.save("f.npy", FACTORS.to_records(index=False, column_dtypes={"shape": "U10"}))
    data = read("z.npy", "f.npy")
    assert_clean(data)
    assert data.factors.names == tuple(FACTORS)


def test_nested_hdf5_keys():
    with h5py.File("run.h5", "w") as file:
        file["test/latents"], file["train/latents"], file["truth/factors"] = Z, Z + 1, F
        file["truth/factor_names"] = ["größe", "b", "c"]
    assert "world.latent_key=test/latents" in refusal("run.h5")
    data = read("run.h5", latent_key="/test/latents")
    assert_clean(data)
    assert data.factors.names == ("größe", "b", "c")


def test_hdf5_without_its_extra_says_what_to_install(monkeypatch):
    Path("run.h5").write_bytes(b"\x89HDF")
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "`hdf5` extra" in refusal("run.h5")


def test_unusual_keys_are_listed_and_can_be_picked():
    np.savez("model.npz", Z, F)
    assert "arr_0 (60, 4), arr_1 (60, 3). Choose one with world.latent_key" in refusal("model.npz")
    assert_clean(read("model.npz", latent_key="arr_0", factor_key="arr_1"))
    assert "Did you mean 'arr_" in refusal("model.npz", latent_key="arr_2")


def test_stored_names_and_kinds_follow_the_picked_columns():
    np.savez("model.npz", z=Z, y=F, factor_names=["a", "b", "c"], factor_is_categorical=[True, False, False])
    factors = read("model.npz", factor_columns=["c", "a"]).factors
    assert (factors.names, factors.kinds) == (("c", "a"), ("discrete", "categorical"))
    assert read("model.npz", discrete="a").factors.kinds[0] == "discrete"


@pytest.mark.parametrize(
    ("latents", "factors", "setting"),
    [(Z.T, F, "latents"), (Z, F.T, "factors"), (Z.T, F.T, "both"), (Z[:, :3].T, F.T, "both")],
)
def test_transposed_arrays_are_refused_and_never_reshaped(latents, factors, setting):
    np.savez("model.npz", latents=latents, factors=factors, factor_names=["a", "b", "c"])
    assert f"transposed: each row must be one sample. Set world.transpose={setting}," in refusal("model.npz")
    data = read("model.npz", transpose=setting)
    np.testing.assert_array_equal(data.latents.values, Z[:, : min(latents.shape)])
    np.testing.assert_array_equal(data.factors.values, F)


def test_very_wide_latents_with_no_factors_need_their_orientation_stated():
    np.save("z.npy", Z.T)
    assert "world.transpose=latents" in refusal("z.npy")
    assert read("z.npy", transpose="neither").latents.values.shape == (4, ROWS)


def test_a_missing_value_is_located():
    np.savez("model.npz", latents=np.where(Z[7, 2] == Z, np.nan, Z), factors=F)
    assert "row 7 (counting from 0), column 'z2' has a missing value" in refusal("model.npz")


def test_collapsed_latents_are_found_by_kl_or_else_by_spread():
    means, logvar = Z * [1, 0.01, 0.01, 1], np.zeros_like(Z)
    logvar[:, 2] = -8  # small, but precise enough to carry information
    np.savez("vae.npz", mu=means, logvar=logvar)
    np.save("means.npy", means)
    data = read("vae.npz", drop_collapsed=True)
    assert data.latents.names == ("z0", "z2", "z3")
    np.testing.assert_allclose(data.latents.kl[1], (np.mean(means[:, 2] ** 2) + np.exp(-8) - 1 + 8) / 2)
    np.testing.assert_array_equal(read("means.npy", drop_collapsed=True).latents.values, Z[:, [0, 3]])


def test_the_dsprites_layout_gives_factors_and_leaves_its_pickle_alone():
    classes = np.column_stack([np.zeros(ROWS), *[F[:, 2]] * 5])
    np.savez_compressed(
        "d.npz", imgs=IMAGES, latents_classes=classes, latents_values=classes, metadata=Trap()
    )
    data = read("d.npz")
    assert data.latents is None
    assert data.factors.names == ("color", "shape", "scale", "orientation", "pos_x", "pos_y")
    assert not Path("unpickled").exists()


def save_hdf5(images):
    with h5py.File("images.h5", "w") as file:
        file.create_dataset("images", data=images, chunks=(16, 2, 2), compression="gzip")


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("images.npz", lambda images: np.savez_compressed("images.npz", imgs=images)),
        ("images.npz", lambda images: np.savez("images.npz", imgs=np.asfortranarray(images))),
        ("images.npz", lambda images: np.savez("images.npz", other=np.ones(3), imgs=images)),
        ("images.npz", lambda images: np.savez_compressed("images.npz", imgs=np.asfortranarray(images))),
        ("images.npy", lambda images: np.save("images.npy", images)),
        ("images.h5", save_hdf5),
    ],
)
def test_observations_are_sliced_from_disk_in_any_order(name, save):
    images = IMAGES.astype(np.float32)
    images[9, 1, 2] = np.nan
    save(images)
    assert "row 9, column 7" in refusal(name)
    observations, kept = read(name, drop_missing=True).observations, np.delete(images, 9, axis=0)
    assert observations.shape == kept.shape
    for rows in [slice(40, 99), slice(3, 20), slice(20, 25), slice(5, 5), slice(None), *NUMBERS]:
        np.testing.assert_array_equal(observations[rows], kept[rows])


@pytest.mark.parametrize("name", ["model.pt", "model.pkl", "model.npy", "model.npz", "renamed.npz"])
def test_pickles_are_never_loaded(name):
    np.save("model.npy", Trap())
    np.savez("model.npz", latents=Z, factors=np.array([Trap()] * ROWS))
    if not Path(name).exists():
        Path(name).write_bytes(pickle.dumps(Trap()))
    assert ("not a zip file" if name == "renamed.npz" else "numpy.savez") in refusal(name)
    assert not Path("unpickled").exists()


def test_pickled_names_are_passed_over():
    np.savez("model.npz", latents=Z, factors=F, factor_names=np.array([Trap()] * 3))
    assert "names were not read" in summary("model.npz")
    assert not Path("unpickled").exists()


@pytest.mark.parametrize("name", ["model.npz", "model.npy", "model.parquet", "model.h5"])
def test_a_file_cut_short_is_named(name):
    np.savez("model.npz", latents=Z)
    np.save("model.npy", IMAGES)
    FACTORS.to_parquet("model.parquet")
    with h5py.File("model.h5", "w") as file:
        file["latents"] = Z
    Path(name).write_bytes(Path(name).read_bytes()[:-300])
    assert name in refusal(name)


@pytest.mark.parametrize(("name", "cause"), [("absent.npz", "does not exist"), (".", "is not a file")])
def test_a_wrong_path(name, cause):
    assert cause in refusal(name)


def test_a_text_file_past_the_limit_is_refused_unread():
    with Path("huge.csv").open("wb") as file:
        file.truncate(formats.MOST_TEXT_BYTES + 1)
    assert "the limit is 2 GiB" in refusal("huge.csv")


@pytest.mark.parametrize(
    ("key", "shape", "limit"), [("latents", (2**28, 8), 8), ("imgs", (2**25, 64, 64), 64)]
)
def test_an_array_past_the_limit_is_refused_from_its_header(key, shape, limit):
    with zipfile.ZipFile("huge.npz", "w") as archive:
        archive.writestr(f"{key}.npy", npy_header(shape, "|u1"))
    with h5py.File("huge.h5", "w") as file:
        file.create_dataset(key, shape, "u1", chunks=True)
    assert f"the limit is {limit} GiB" in refusal("huge.npz")
    assert f"the limit is {limit} GiB" in refusal("huge.h5")


def test_an_archive_is_measured_as_expanded(monkeypatch):
    monkeypatch.setattr(arrays, "MOST_STORED_BYTES", 10**5)
    monkeypatch.setattr(tables, "MOST_LOADED_BYTES", 10**5)
    np.savez_compressed("zeros.npz", latents=Z, padding=np.zeros(10**5))
    pd.DataFrame({"z0": np.zeros(10**5)}).to_parquet("zeros.parquet")
    for name in ("zeros.npz", "zeros.parquet"):
        assert Path(name).stat().st_size < 10**4
        assert "once expanded, is too large" in refusal(name)


def test_a_file_is_read_again_only_when_it_changes():
    np.save("z.npy", Z)
    assert read("z.npy").latents is read("z.npy").latents
    np.save("z.npy", Z[:30])
    assert read("z.npy").latents.shape[0] == 30


def test_the_codes_of_a_category_are_not_taken_for_latents():
    with h5py.File("run.h5", "w") as file:
        file["projection"], file["meta/shape/codes"], file["y"] = Z, F[:, 0].astype(np.int8), F
    with pytest.raises(ValueError, match=r"Choose among projection with world\.latent_key"):
        summary("run.h5")
