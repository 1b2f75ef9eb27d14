"""Data that lies in more than one file, and files that change."""

import os
from pathlib import Path

import h5py
import numpy as np
import pytest

import pipeline
from pipeline.files import column_roles, dataset, sources
from pipeline.worlds.file import File
from tests.files.samples import FACTORS, LATENTS, ROWS, F, Z, assert_clean, read, refusal


def save_source(values):
    with h5py.File("run/source.h5", "w") as file:
        file["data/z"] = values


def virtual(file, name="source.h5", key="data/z"):
    layout = h5py.VirtualLayout(Z.shape, float)
    layout[:] = h5py.VirtualSource(name, key, Z.shape)
    file.create_virtual_dataset("latents", layout)


def through_a_third_file(file):
    with h5py.File("run/middle.h5", "w") as middle:
        virtual(middle)
    file["latents"] = h5py.ExternalLink("middle.h5", "latents")


LINKS = {
    "virtual": virtual,
    "absolute": lambda file: virtual(file, str(Path("run/source.h5").resolve())),
    "external": lambda file: file.update(latents=h5py.ExternalLink("source.h5", "data/z")),
    "external group": lambda file: file.update(test=h5py.ExternalLink("source.h5", "data")),
    "chain": through_a_third_file,
}


@pytest.mark.parametrize("link", LINKS)
def test_what_an_hdf5_file_links_to_is_an_input(link):
    Path("run").mkdir()
    save_source(Z)
    with h5py.File("run/main.h5", "w") as file:
        file["factors"] = F
        LINKS[link](file)
    assert_clean(read("run/main.h5"))
    assert Path("run/source.h5").resolve() in map(Path.resolve, File(path="run/main.h5").input_files())
    save_source(-Z)
    np.testing.assert_array_equal(read("run/main.h5").latents.values, -Z)
    Path("run/source.h5").unlink()
    if link == "external group":
        assert read("run/main.h5").latents is None
    else:
        assert "is missing" in refusal("run/main.h5")


def test_a_virtual_dataset_whose_source_lacks_the_array_is_not_read_as_zeros():
    Path("run").mkdir()
    save_source(Z)
    with h5py.File("run/main.h5", "w") as file:
        virtual(file, key="renamed")
    assert "'renamed' in run/source.h5, is missing" in refusal("run/main.h5")


def test_raw_storage_is_an_input():
    Path("z.bin").write_bytes(Z.tobytes())
    with h5py.File("main.h5", "w") as file:
        file.create_dataset("z", Z.shape, float, external=[("z.bin", 0, Z.nbytes)])
    np.testing.assert_array_equal(read("main.h5").latents.values, Z)
    assert File(path="main.h5").input_files() == [Path("main.h5"), Path("z.bin")]


def test_soft_links_are_followed():
    with h5py.File("run.h5", "w") as file:
        file["epoch9/z"], file["epoch9/truth"] = Z, F
        file.update(best=h5py.SoftLink("/epoch9"), factors=h5py.SoftLink("/epoch9/truth"))
        file.update({"epoch9/up": h5py.SoftLink("/"), "loop": h5py.SoftLink("/loop")})
    assert "world.latent_key=best/z" in refusal("run.h5")
    assert_clean(read("run.h5", latent_key="best/z"))


def test_the_hdf5_layout_of_dsprites():
    with h5py.File("d.hdf5", "w") as file:
        file["imgs"] = np.zeros((ROWS, 4, 4), np.uint8)
        file["latents/classes"] = file["latents/values"] = np.tile(F[:, 2:], 6)
    assert read("d.hdf5").factors.names == ("color", "shape", "scale", "orientation", "pos_x", "pos_y")


def test_the_parts_of_a_parquet_folder_are_the_inputs():
    Path("z").mkdir()
    for count, part in enumerate([LATENTS[:30], LATENTS[30:]], start=1):
        part.to_parquet(f"z/part.{count}.parquet")
        assert len(File(path="z").input_files()) == count
        assert read("z").latents.shape[0] == 30 * count


@pytest.mark.parametrize("hashed_bytes", [0, sources.MOST_HASHED_BYTES])
def test_a_file_swapped_for_one_of_the_same_size_and_date_is_read_again(hashed_bytes, monkeypatch):
    monkeypatch.setattr(sources, "MOST_HASHED_BYTES", hashed_bytes)
    np.save("z.npy", Z)
    for factors in (F, -F, F):
        np.save("new.npy", factors)
        os.utime("new.npy", ns=(0, 0))
        Path("new.npy").replace("f.npy")
        np.testing.assert_array_equal(read("z.npy", "f.npy").factors.values, factors)


def test_a_file_that_changes_while_it_is_read_is_refused(monkeypatch):
    np.save("z.npy", Z)
    parse = dataset.array_contents
    monkeypatch.setattr(dataset, "array_contents", lambda *given: np.save("z.npy", -Z) or parse(*given))
    assert "z.npy changed while it was being read" in refusal("z.npy")


def test_one_file_of_factors_is_parsed_once_for_many_models(monkeypatch):
    parsed, read_table = [], column_roles.read_table
    monkeypatch.setattr(
        column_roles, "read_table", lambda path, *rest: parsed.append(path) or read_table(path, *rest)
    )
    FACTORS.to_csv("f.csv")
    for number in range(4):
        np.save(f"z{number}.npy", Z)
        assert_clean(read(f"z{number}.npy", "f.csv"))
    assert parsed == [Path("f.csv")]


@pytest.mark.slow
@pytest.mark.usefixtures("no_workers")
def test_a_stored_score_follows_the_source_of_a_virtual_dataset(cli):
    Path("run").mkdir()
    with h5py.File("run/main.h5", "w") as file:
        file["factors"] = F
        virtual(file)
    for latents in (Z, np.hstack([F, Z[:, :1]])):
        save_source(latents)
        cli("world=file", "world.path=run/main.h5", "metric=mig", "name=x", "figures=false")
        assert float(cli.rows("x")[0]["value"]) == pipeline.evaluate(latents, F, "mig").scores["mig"]
