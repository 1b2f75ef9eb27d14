import numpy as np
import pytest
from scipy import sparse

from pipeline import Latents, evaluate
from pipeline.worlds.file import File
from tests.files.samples import BOTH, FACTORS, ROWS, F, Z, read, refusal

WIDTH = 50
INDICES = np.random.default_rng(2).permuted(np.tile(np.arange(WIDTH), (ROWS, 1)), axis=1)[:, :4]
CODES = np.zeros((ROWS, WIDTH))
np.put_along_axis(CODES, INDICES, Z, axis=1)


def assert_codes(data, expected=CODES):
    assert data.latents.is_sparse
    np.testing.assert_array_equal(data.latents.dense, expected)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr"])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csr_matrix])
def test_save_npz(kind, layout):
    sparse.save_npz("z.npz", kind(CODES).asformat(layout))
    sparse.save_npz("f.npz", kind(F).asformat(layout))
    data = read("z.npz", "f.npz")
    assert_codes(data)
    np.testing.assert_array_equal(data.factors.values, F)


def test_a_code_too_wide_to_be_dense_gets_the_sparse_metrics():
    sparse.save_npz("z.npz", sparse.csr_array((Z[:, 0], INDICES[:, 0], np.arange(ROWS + 1)), (ROWS, 2**20)))
    np.save("f.npy", F)
    assert read("z.npz").latents.shape == (ROWS, 2**20)
    assert File(path="z.npz").default_choices() == {"metric": "sparsity"}
    assert File(path="z.npz", factors="f.npy").default_choices() == {"metric": "sparse"}


def test_options_act_on_sparse_latents():
    sparse.save_npz("z.npz", sparse.csr_array(np.where(Z[7, 2] == CODES, np.nan, CODES).T))
    np.save("f.npy", F)
    assert "world.transpose=latents" in refusal("z.npz", "f.npy")
    assert f"row 7, column {INDICES[7, 2]} " in refusal("z.npz", "f.npy", transpose="latents")
    assert_codes(read("z.npz", "f.npy", transpose="latents", drop_missing=True), np.delete(CODES, 7, axis=0))
    sparse.save_npz("z.npz", sparse.csr_array(CODES))
    picked = read("z.npz", latent_columns=["z9", 2])
    assert_codes(picked, CODES[:, [9, 2]])
    assert tuple(picked.latents.names) == ("z9", "z2")


def test_an_index_out_of_range_is_refused():
    np.savez("z.npz", format="csr", shape=(2, 3), data=[1.0, 2.0], indices=[0, 10**6], indptr=[0, 1, 2])
    assert "must be < 3" in refusal("z.npz")
    np.savez("z.npz", values=Z, indices=INDICES)
    assert "out of range" in refusal("z.npz", latent_count=10)


@pytest.mark.parametrize(
    ("values", "indices"),
    [("values", "indices"), ("top_acts", "top_indices"), ("latent_acts", "feature_ids")],
)
def test_top_k_under_usual_names(values, indices):
    np.savez("m.npz", factors=F, **{values: Z, indices: INDICES})
    table = FACTORS.assign(**{values: Z.tolist(), indices: INDICES.tolist()})
    table.to_parquet("m.parquet")
    table.to_csv("m.csv")
    for name in ("m.npz", "m.parquet", "m.csv"):
        data = read(name, latent_count=WIDTH + 3)
        assert_codes(data, np.pad(CODES, [(0, 0), (0, 3)]))
        np.testing.assert_array_equal(data.factors.values, F)


def test_columns_named_like_a_top_k_code_do_not_displace_plain_latents():
    BOTH.assign(values0=F[:, 2], idx0=F[:, 2]).to_csv("both.csv")
    np.testing.assert_array_equal(read("both.csv").latents.values, Z)


def test_the_dead_share_of_a_top_k_code_needs_its_width():
    def sparsity(**options):
        return evaluate(read("z.npz", **options).latents, metrics="sparsity")

    dead = pytest.approx(1 - len(np.unique(INDICES)) / (WIDTH + 7))
    np.savez("z.npz", values=Z, indices=INDICES, dictionary=np.ones((WIDTH + 7, 2)))
    assert sparsity().scores["dead_share"] == dead
    np.savez("z.npz", values=Z, indices=INDICES)
    assert sparsity(latent_count=WIDTH + 7).scores["dead_share"] == dead
    in_python = evaluate(Latents.from_top_k(INDICES, Z), metrics="sparsity")
    for report in (sparsity(), sparsity(drop_collapsed=True), in_python):
        assert list(report.scores) == ["l0"]
        assert "world.latent_count" in report.skipped["dead_share"]


def test_top_values_under_other_names_are_never_scored_as_dense():
    np.savez("z.npz", latents=Z, chosen=INDICES)
    assert "world.latent_indices=chosen" in refusal("z.npz")
    assert_codes(read("z.npz", latent_indices="chosen", latent_count=WIDTH))
    np.savez("z.npz", latents=Z, attributes=INDICES % 3)
    np.testing.assert_array_equal(read("z.npz").latents.values, Z)
