import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pipeline
from pipeline.worlds.file import File
from tests.files.samples import FACTORS, IDS, LATENTS, ORDER, ROWS, F, Z, assert_clean, read, refusal

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]
COUNTS = sparse.csr_matrix(np.where(Z > 0.5, Z, 0))


@pytest.fixture
def save():
    anndata = pytest.importorskip("anndata")

    def write(name="cells.h5ad", index=IDS, obs=FACTORS, **parts):
        with pd.option_context("future.infer_string", False):
            obs = obs.set_axis(pd.Index(list(index), dtype=object))
            obs = obs.astype(
                {column: object for column in obs if pd.api.types.is_string_dtype(obs[column].dtype)}
            )
            cells = anndata.AnnData(obs=obs, **{"X": COUNTS, "obsm": {"X_scVI": Z}} | parts)
            cells.write_zarr(name) if name.endswith("zarr") else cells.write_h5ad(name)
        return name

    return write


@pytest.mark.parametrize("name", ["cells.h5ad", "cells.h5", "cells.zarr"])
def test_the_only_embedding_is_scored_against_obs(save, name):
    data = read(save(name), factor_columns="*")
    assert_clean(data)
    assert data.factors.names == tuple(FACTORS)
    assert data.factors.kinds == ("categorical", "continuous", "discrete")
    np.testing.assert_array_equal(data.observations[5:9], COUNTS[5:9].toarray())


def test_several_embeddings_need_a_choice(save):
    save(obsm={"X_pca": Z, "X_umap": Z[:, :2]})
    assert '"world.factor_columns=[shape]" world.latent_key=obsm/X_pca,obsm/X_umap' in refusal("cells.h5ad")
    assert "obsm/X_pca, obsm/X_umap. Choose one" in refusal("cells.h5ad", factor_columns="shape")
    assert_clean(read("cells.h5ad", latent_key="obsm/X_pca", factor_key="obs"))


def test_with_no_embedding_labels_are_not_latents(save):
    assert read(save(obsm={}), factor_columns="*").latents is None


@pytest.mark.parametrize(
    "index", [IDS, [str(row) for row in range(ROWS)], [f"{row:04}" for row in range(ROWS)]]
)
def test_the_index_joins_to_another_file_either_way(save, index):
    FACTORS.set_axis(index).iloc[ORDER].to_csv("f.csv")
    assert_clean(read(save(index=index), "f.csv", join=True))
    LATENTS.set_axis(index).iloc[ORDER].to_csv("z.csv")
    assert_clean(read("z.csv", "cells.h5ad", factor_columns="*", join=True), ORDER)


def test_a_column_of_obs_can_be_the_id(save):
    FACTORS.assign(well=IDS + "w").iloc[ORDER].to_csv("f.csv", index=False)
    assert_clean(read(save(obs=FACTORS.assign(well=IDS + "w")), "f.csv", id_column="well"))


def test_a_category_of_numbers_is_unordered_and_may_have_gaps(save):
    save(obs=pd.DataFrame({"cluster": pd.Categorical(FACTORS["count"].mask(FACTORS.index == 7))}))
    assert "row 7 (counting from 0), column 'cluster' has a missing value" in refusal("cells.h5ad")
    data = read("cells.h5ad", drop_missing=True)
    assert data.factors.kinds == ("categorical",)
    np.testing.assert_array_equal(data.factors.values[:, 0], np.delete(F[:, 2], 7))


@pytest.mark.parametrize(("key", "column"), [("obs/shape", 0), ("/obs/size", 1), ("size", 1)])
def test_a_key_can_name_one_column_of_obs(save, key, column):
    np.testing.assert_array_equal(read(save(), factor_key=key).factors.values, F[:, [column]])


@pytest.mark.parametrize("layout", ["csr", "csc"])
@pytest.mark.parametrize("key", ["X", "layers/sae", "obsm/sae"])
def test_sparse_entries_stay_sparse(save, key, layout):
    matrix = COUNTS.asformat(layout)
    code = read(
        save(X=matrix, layers={"sae": matrix}, obsm={"sae": matrix}), latent_key=key, factor_columns=[]
    ).latents
    assert code.is_sparse
    np.testing.assert_array_equal(code.dense, COUNTS.toarray())


def test_a_frame_in_obsm_names_its_latents_and_logvar_gives_their_kl(save):
    frame = pd.DataFrame(Z, pd.Index(IDS, dtype=object), pd.Index(list("abcd"), dtype=object))
    code = read(save(obsm={"scvi": frame, "logvar": np.zeros_like(Z)}), factor_columns=[]).latents
    assert code.names == tuple("abcd")
    np.testing.assert_allclose(code.kl, (Z**2).mean(axis=0) / 2)


def test_without_the_extra_the_error_names_it(save, monkeypatch):
    save()
    monkeypatch.setitem(sys.modules, "anndata", None)
    assert "`anndata` extra" in refusal("cells.h5ad")


@pytest.mark.usefixtures("no_workers")
@pytest.mark.parametrize("name", ["my cells.h5ad", "cells.zarr"])
def test_several_columns_of_obs_stop_with_a_command_that_runs(save, cli, name):
    save(name, obs=FACTORS.assign(batch=["a", "b"] * 30))
    outcome = cli("score", name)
    assert outcome.code == 2
    assert "shape, size, count, batch" in " ".join(outcome.err.split())
    command = shlex.split(outcome.err.partition("python -m pipeline ")[2])
    assert command == ["score", name, "world.factor_columns=[shape]", "world.nuisance=[batch]"]
    assert cli(*command, "metric=mig", "calibrate=false", "figures=false", "--name", "x").code == 0
    assert float(cli.rows("x")[0]["value"]) == pipeline.evaluate(Z, FACTORS["shape"], "mig").scores["mig"]


def test_the_one_column_of_obs_without_another_role_is_the_factor(save):
    data = read(save(), groups="obs/count", nuisance="size")
    assert (data.factors.names, data.nuisance.names, data.groups.max()) == (("shape",), ("size",), 4)


def test_every_file_of_a_zarr_store_is_an_input(save):
    inputs = File(path=save("cells.zarr")).input_files()
    assert set(inputs) == {path for path in Path("cells.zarr").rglob("*") if path.is_file()}
    for latents in (Z, -Z):
        save("cells.zarr", obsm={"X_scVI": latents})
        np.testing.assert_array_equal(read("cells.zarr", factor_columns="*").latents.values, latents)


@pytest.mark.slow
@pytest.mark.usefixtures("no_workers")
def test_the_suggested_command_compares_embeddings_by_their_classes_with_donors_whole(save, cli):
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=600)
    obs = pd.DataFrame(
        {"donor": np.char.add("d", (np.arange(600) // 50).astype(str)), "type": np.array(list("BTN"))[kind]}
    )
    clean = np.eye(3)[kind] + 0.1 * rng.normal(size=(600, 3))
    save("a.h5ad", map(str, range(600)), obs, X=None, obsm={"X_a": rng.permutation(clean), "X_b": clean})
    command = shlex.split(cli("score", "a.h5ad").err.partition("python -m pipeline ")[2])
    assert "world.groups=donor" in command
    outcome = cli(*command, "calibrate=false", "report.figures=[]")
    assert "X_b leads on LMS" in outcome.out
    assert "The lead is real" in outcome.out
