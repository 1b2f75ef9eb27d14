import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

import pipeline
from pipeline.core import InputError, arrays
from pipeline.encoders import learned
from pipeline.encoders.learned import Ica, Pca, Sklearn
from pipeline.encoders.python import Python
from pipeline.encoders.stock import Disentangled
from pipeline.files.disk_array import DiskArray
from pipeline.worlds.file import File
from tests.stages import represented

ROWS = 400
RNG = np.random.default_rng(0)
SOURCES = RNG.random((ROWS, 3))
IMAGES = (SOURCES @ RNG.normal(size=(3, 12)) + 5).reshape(ROWS, 3, 4)

FILE = ("world=file", "world.path=images.npz", "metric=mig", "figures=false", "name=x")
MODULE = """
import numpy as np

def encode(batch):
    assert len(batch) <= 256 and batch.shape[1:] == (3, 4)
    latents = batch[:, 0, :int(open("width.txt").read())].copy()
    batch[:] = 0
    return latents

def decode(latents):
    return np.tile(latents[:, :1], 12)

def layer(batch, row, sparse=False):
    import scipy.sparse
    with open("calls.txt", "a") as calls:
        calls.write(f"{row} ")
    return scipy.sparse.csr_array(batch[:, row]) if sparse else batch[:, row]

def pair(batch):
    return batch, batch

def short(batch):
    return batch[1:]
"""


@pytest.fixture
def world(cli):
    np.savez_compressed("images.npz", images=IMAGES, factors=SOURCES)
    Path("mine.py").write_text(MODULE)
    Path("width.txt").write_text("3")
    return File(path="images.npz")


def best_correlations(latents, targets):
    return np.abs(np.corrcoef(targets.T, latents.T)[:3, 3:]).max(axis=1)


def principal_components(images):
    flat = images.reshape(len(images), -1)
    left, values, _ = np.linalg.svd(flat - flat.mean(axis=0), full_matrices=False)
    return (left * values)[:, :3]


@pytest.mark.parametrize("direct_size", [1024, 0])
def test_pca_is_the_svd_and_stops_at_the_rank(world, monkeypatch, direct_size):
    monkeypatch.setattr(learned, "MOST_DIRECT_SIZE", direct_size)
    data = represented(world, Pca(), 0, seed=0)
    np.testing.assert_allclose(np.abs(data.code.dense), np.abs(principal_components(IMAGES)), atol=1e-9)
    np.testing.assert_allclose(data.decode(data.code.dense), IMAGES)


def test_ica_unmixes_what_pca_cannot(world):
    assert best_correlations(represented(world, Ica(), 0, seed=0).code.dense, SOURCES).min() > 0.99
    assert best_correlations(represented(world, Pca(), 0, seed=0).code.dense, SOURCES).min() < 0.9


@pytest.mark.parametrize("encoder", [Pca(), Ica(), Sklearn("sklearn.kernel_approximation.RBFSampler")])
def test_the_seed_alone_decides_the_latents(world, encoder):
    with threadpool_limits(1):
        first = represented(world, encoder, 0, seed=3).code.dense
    np.testing.assert_array_equal(represented(world, encoder, 0, seed=3).code.dense, first)


def test_a_large_file_is_sampled_and_encoded_in_batches(world, monkeypatch):
    monkeypatch.setattr(learned, "MOST_FIT_BYTES", 200 * 12 * 4)
    monkeypatch.setattr(arrays, "BLOCK_VALUES", 50 * 12)
    sizes, read = [], DiskArray.__getitem__
    monkeypatch.setattr(
        DiskArray, "__getitem__", lambda *given: sizes.append(len(read(*given))) or read(*given)
    )
    latents = represented(world, Pca(), 0, seed=0).code.dense
    assert max(sizes) == 50
    assert latents.shape == (ROWS, 3)
    assert best_correlations(latents, principal_components(IMAGES)).min() > 0.98


@pytest.mark.parametrize("encoder", [Pca(), Ica(), Sklearn("sklearn.decomposition.PCA", {"n_components": 3})])
def test_nothing_is_learned_from_the_test_rows(cli, encoder):
    held_out, codes = np.arange(ROWS) % 4 == 0, []
    for shift in (0, 100):
        np.savez(
            "images.npz", images=IMAGES + shift * held_out[:, None, None], factors=SOURCES, test=held_out
        )
        codes.append(represented(File(path="images.npz", test_rows="test"), encoder).code.dense)
    np.testing.assert_array_equal(codes[0][~held_out], codes[1][~held_out])
    assert not np.allclose(codes[0][held_out], codes[1][held_out])


def test_an_encoder_of_observations_takes_stored_latents_if_there_are_none(cli):
    np.save("z.npy", IMAGES[:, 0])
    latents = represented(File(path="z.npy"), Pca(3), 0, seed=0).code.dense
    np.testing.assert_allclose(np.abs(latents), np.abs(principal_components(IMAGES[:, 0])), atol=1e-9)


def test_a_stock_encoder_gets_the_varying_factors_scaled(cli):
    np.savez("factors.npz", factors=np.column_stack([SOURCES * 900 - 4, np.ones(ROWS)]))
    world = File(path="factors.npz")
    assert world.default_choices() == {"encoder": "disentangled"}
    inputs = represented(world, Disentangled(), 0, seed=0).inputs
    np.testing.assert_allclose(inputs, (SOURCES - SOURCES.min(axis=0)) / np.ptp(SOURCES, axis=0))


def test_latents_under_an_unusual_key_are_never_replaced_by_synthetic_ones(cli):
    np.savez("model.npz", hidden=SOURCES, factors=SOURCES)
    outcome = cli("world=file", "world.path=model.npz")
    assert outcome.code == 2
    assert "Choose among hidden with world.latent_key" in outcome.err


@pytest.mark.slow
@pytest.mark.usefixtures("no_workers", "no_report")
def test_a_transformer_takes_parameters_from_the_command(cli, world):
    cli(*FILE, "encoder=pca", "encoder.components=2")
    expected = float(cli.rows("x")[0]["value"])
    transformer = ("encoder=sklearn", "encoder.transformer=sklearn.decomposition.PCA")
    for params in ("encoder.params={n_components:2}", "+encoder.params.n_components=2"):
        assert cli(*FILE, *transformer, params).code == 0
        assert float(cli.rows("x")[0]["value"]) == pytest.approx(expected)


def test_a_function_encodes_batches_and_cannot_spoil_them(world, monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    data = represented(world, Python("mine.encode", decoder="mine.decode"), 0, seed=0)
    np.testing.assert_array_equal(data.code.dense, IMAGES[:, 0, :3])
    np.testing.assert_array_equal(data.inputs[:], IMAGES)
    assert data.decode(data.code.dense).shape == IMAGES.shape
    for name, cause in [("mine.pair", "returned a tuple"), ("mine.short", "one row for each")]:
        with pytest.raises(InputError, match=cause):
            represented(world, Python(name), 0, seed=0)


@pytest.mark.slow
@pytest.mark.usefixtures("no_workers", "no_report")
@pytest.mark.parametrize("sparse", [False, True])
def test_a_sweep_gives_arguments_and_another_metric_calls_nothing(cli, world, sparse):
    command = ["-m", "world=file", "world.path=images.npz", "figures=false", "encoder=python"]
    command += ["encoder.function=mine.layer", "encoder.batch_size=400", f"+encoder.params.sparse={sparse}"]
    for metric, score in [("mig", "mig"), ("mcc", "mcc_pearson")]:
        assert cli(*command, "+encoder.params.row=0,2", f"metric={metric}", f"name={metric}").code == 0
        assert sorted(Path("calls.txt").read_text().split()) == ["0", "2"]
        values = [float(row["value"]) for row in cli.rows(metric) if row["score"] == score]
        codes = [csr_array(IMAGES[:, row]) if sparse else IMAGES[:, row] for row in (0, 2)]
        assert values == pytest.approx([pipeline.evaluate(z, SOURCES, metric).scores[score] for z in codes])


@pytest.mark.parametrize(("file", "text"), [("width.txt", "2"), ("mine.py", MODULE + "# edited")])
@pytest.mark.slow
@pytest.mark.usefixtures("no_workers", "no_report")
def test_a_change_in_the_users_code_or_weights_makes_scores_stale(cli, world, file, text):
    command = (*FILE, "encoder=python", "encoder.function=mine.encode", "encoder.files=width.txt")
    assert cli(*command).code == 0
    assert "Reusing" in cli(*command).out
    Path(file).write_text(text)
    del sys.modules["mine"]  # as in a new process
    assert "Reusing" not in cli(*command).out
    width = 2 if file == "width.txt" else 3
    expected = pipeline.evaluate(IMAGES[:, 0, :width], SOURCES, "mig").scores["mig"]
    assert float(cli.rows("x")[0]["value"]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "Choose an encoder, such as encoder=pca"),
        (["encoder=python"], "encoder.function must be set"),
        (["encoder=python", "encoder.function=absent.encode"], "No module named 'absent'"),
        (["encoder=python", "encoder.function=mine.encod"], "no attribute 'encod'"),
        (["encoder=python", "encoder.function=mine.np"], "is not a function"),
        (["encoder=python", "encoder.function=mine.encode", "encoder.files=[w.pt]"], "w.pt"),
        (["encoder=python", "encoder.function=mine.encode", "+encoder.params.depth=2"], "argument 'depth'"),
        (["encoder=sklearn", "encoder.transformer=sklearn.manifold.TSNE"], "no transform method"),
        (["encoder=sklearn", "encoder.transformer=sklearn.decomposition.NMF", "encoder.params={k:2}"], "'k'"),
    ],
)
@pytest.mark.slow
def test_a_wrong_encoder_stops_before_any_work(cli, world, arguments, cause):
    outcome = cli(*FILE, *arguments)
    assert outcome.code == 2
    assert cause in outcome.err
    assert not Path("outputs").exists()


def test_a_fit_that_does_not_converge_says_so(world, monkeypatch):
    assert not represented(world, Ica(), 0, seed=0).notes
    monkeypatch.setattr(learned, "ICA_ITERATIONS", 1)
    assert [note.code for note in represented(world, Ica(), 0, seed=0).notes] == ["fit_warning"]


def test_a_function_that_returns_sparse_latents_keeps_them_sparse(cli):
    np.savez("rows.npz", observations=SOURCES.round(), factors=SOURCES)
    code = represented(File(path="rows.npz"), Python("scipy.sparse.csr_array"), 0, seed=0).code
    assert code.is_sparse
    np.testing.assert_array_equal(code.dense, SOURCES.round())
