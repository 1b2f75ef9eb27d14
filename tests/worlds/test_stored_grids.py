"""The standard image sets, on stand-ins, and a user's own full grid."""

import hashlib
import http.server
import threading
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pipeline import Encoder, Model, evaluate
from pipeline.core import InputError, Kind
from pipeline.worlds.benchmarks import Cars3d, Dsprites, Mpi3d, Shapes3d, SmallNorb
from pipeline.worlds.stored_grid import UsersGrid
from pipeline.worlds.unpacked import Download, cache_folder
from tests.stages import represented
from tests.worlds import stand_ins

QUICK = ("metric=mcc", "samples=400", "figures=false", "name=x")
READER = ("encoder=python", "encoder.function=tests.worlds.stand_ins.read_levels")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")


class Reader(Encoder):
    def fit(self, inputs, rng):
        return Model(lambda batch, rng: stand_ins.read_levels(batch))


@pytest.mark.parametrize(
    ("world", "write", "sizes", "unordered"),
    [
        (Dsprites, stand_ins.dsprites, [3, 6, 40, 32, 32], ["shape"]),
        (Dsprites, stand_ins.dsprites_hdf5, [3, 6, 4, 5, 5], ["shape"]),
        (Shapes3d, stand_ins.shapes3d, [5, 4, 3, 8, 4, 15], ["shape"]),
        (Mpi3d, stand_ins.mpi3d, [6, 6, 2, 3, 3, 40, 40], ["color", "shape", "background"]),
        (Mpi3d, stand_ins.mpi3d_first_release, [4, 4, 2, 3, 3, 40, 40], ["color", "shape", "background"]),
        (Cars3d, stand_ins.cars3d, [4, 24, 5], ["car"]),
        (Cars3d, stand_ins.cars3d_folder, [4, 24, 5], ["car"]),
        (SmallNorb, stand_ins.smallnorb, [5, 9, 18, 6], ["category", "lighting"]),
    ],
)
def test_each_image_is_the_one_that_its_factors_name(tmp_path, world, write, sizes, unordered):
    data = represented(world(path=str(write(tmp_path))), Reader(), 1500, seed=0)
    factors, last = data.factors, np.array(sizes) - 1
    np.testing.assert_allclose(data.code.dense[:, : len(sizes)], factors.values * last, atol=1e-9)
    assert [
        name for name, kind in zip(factors.names, factors.kinds, strict=True) if kind is Kind.CATEGORICAL
    ] == unordered
    intervened = data.simulator.encode(np.eye(len(sizes)), np.random.default_rng(0))
    np.testing.assert_array_equal(intervened[:, : len(sizes)], np.diag(last))


def test_smallnorb_shows_every_toy_whatever_the_scored_factors(tmp_path):
    toys = SmallNorb(path=str(stand_ins.smallnorb(tmp_path))).observe(np.zeros((2000, 4)))[:, 1, 1]
    np.testing.assert_allclose(np.bincount(toys) / 2000, np.full(10, 0.1), atol=0.03)


def test_large_cars_are_shrunk_to_64_pixels(tmp_path):
    from scipy.io import savemat

    image = np.random.default_rng(0).integers(256, size=(128, 128, 3), dtype=np.uint8)
    for car in "ab":
        savemat(
            tmp_path / f"{car}.mat", {"im": np.broadcast_to(image[..., None, None], (128, 128, 3, 24, 4))}
        )
    expected = Image.fromarray(image)
    expected.thumbnail((64, 64), Image.Resampling.LANCZOS)
    np.testing.assert_array_equal(Cars3d(path=str(tmp_path)).observe(np.ones((1, 3)))[0], expected)


@pytest.mark.slow
def test_a_perfect_reader_scores_perfectly(cli, no_workers, tmp_path):
    path = stand_ins.mpi3d(tmp_path)
    outcome = cli("world=mpi3d", f"world.path={path}", *READER, "metric=[mig,factor_vae,mcc]", "name=x")
    assert outcome.code == 0, outcome.err
    scores = {row["score"]: float(row["value"]) for row in cli.rows("x")}
    assert [scores["mig"], scores["factor_vae"], scores["mcc_pearson"]] == pytest.approx([1, 1, 1], abs=0.02)


def own_grid(path, order=slice(None), reading=lambda rows: rows):
    rows = stand_ins.levels(3, 4, 5)[order]
    np.savez_compressed(
        path, pictures=stand_ins.painted(reading(rows), (3, 3)), truth=rows * [1.5, 10, 1] - 4
    )
    return str(path)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_users_grid_is_in_order_or_has_its_factors(tmp_path, shuffled):
    order = np.random.default_rng(0).permutation(60) if shuffled else slice(None)
    options = {"factor_key": "truth"} if shuffled else {"sizes": [3, 4, 5], "observation_key": "pictures"}
    names = {"factor_names": ["a", "b", "c"], "categorical": ["b"]}
    data = represented(UsersGrid(path=own_grid(tmp_path / "g.npz", order), **options, **names), Reader(), 200)
    np.testing.assert_allclose(data.code.dense[:, :3], data.factors.values * [2, 3, 4])
    assert data.factors.kinds == (Kind.DISCRETE, Kind.CATEGORICAL, Kind.DISCRETE)


@pytest.mark.parametrize("order", ["C", "F"])
def test_an_npy_file_is_read_in_either_memory_order(tmp_path, order):
    features = np.random.default_rng(0).random((6, 5))
    np.save(tmp_path / "g.npy", np.asarray(features, ">f8", order=order))
    world = UsersGrid(path=str(tmp_path / "g.npy"), sizes=[2, 3])
    np.testing.assert_array_equal(world.observe(np.array([[1, 0.5], [0, 1]])), features[[4, 2]])


def test_a_changed_file_is_unpacked_and_scored_again(cli, no_workers):
    def score(reading):
        own_grid("g.npz", reading=reading)
        assert (
            cli("world=stored-grid", "world.path=g.npz", "world.factor_key=truth", *READER, *QUICK).code == 0
        )
        return {row["score"]: float(row["value"]) for row in cli.rows("x")}["mcc_pearson"]

    assert score(lambda rows: rows) == pytest.approx(1)
    assert score(np.random.default_rng(0).permutation) < 0.4
    assert len(list(cache_folder().glob("*/*.bin"))) == 1


def test_a_damaged_cache_is_unpacked_again(tmp_path):
    options = {"path": own_grid(tmp_path / "g.npz"), "factor_key": "truth"}
    UsersGrid(**options).grid.file.write_bytes(b"cut")
    np.testing.assert_array_equal(UsersGrid(**options).observe(np.ones((1, 3)))[0, 0], [2, 3, 4])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("world=dsprites world.path=g.npz", "no array 'imgs', but pictures (60, 3, 3)"),
        ("world=dsprites world.path=subset.npz", "world=file"),
        ("world=dsprites world.path=absent.npz", "does not exist"),
        ("world=shapes3d world.path=text.h5", "3dshapes.h5"),
        ("world=mpi3d world.path=subset.npz", "1,036,800"),
        ("world=mpi3d world.path=cut.npz", "1,036,800"),
        ("world=cars3d world.path=g.npz", "(height, width, 3, 24, 4)"),
        ("world=cars3d world.path=.", "a.mat"),
        ("world=smallnorb world.path=.", "smallnorb-*-dat.mat"),
        ("world=stored-grid world.path=g.npz", "world.factor_key"),
        ("world=stored-grid world.path=g.npz world.sizes=[6,10]", "world.observation_key"),
        ("world=stored-grid world.path=g.npz world.sizes=[6,9] world.observation_key=pictures", "54 rows"),
        ("world=stored-grid world.path=g.npz world.factor_key=truth world.factor_names=[a]", "3 different"),
    ],
)
def test_a_file_of_another_layout_is_refused_with_what_was_expected(cli, arguments, cause):
    contents = Path(own_grid("g.npz")).read_bytes()
    rows = stand_ins.levels(2, 2, 2, 2, 2)[1:]
    np.savez("subset.npz", imgs=rows, images=rows, latents_classes=rows)
    for name, data in {
        "text.h5": b"text",
        "cut.npz": contents[:200],
        "a.mat": b"x" * 200,
        "b.mat": b"",
    }.items():
        Path(name).write_bytes(data)
    outcome = cli(*arguments.split(), *READER, *QUICK)
    assert (outcome.code, Path("outputs").exists()) == (2, False)
    assert cause in outcome.err
    assert not list(cache_folder().glob("*/unfinished*"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a stand-in of MPI3D on loopback, in place of the official address."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    contents = stand_ins.mpi3d(tmp_path).read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            served.requests += 1
            if served.fault == "no answer":
                return
            self.send_response(404 if served.fault == "missing" else 200)
            self.send_header("Content-Length", str(len(contents)))
            self.end_headers()
            bodies = {"cut": contents[:1000], "checksum": contents[::-1], "missing": b""}
            self.wfile.write(bodies.get(served.fault, contents))

        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as served:
        served.requests, served.fault = 0, None
        served.address = f"http://127.0.0.1:{served.server_port}/mpi3d_toy.npz"
        download = Download(served.address, f"md5:{hashlib.md5(contents).hexdigest()}")
        monkeypatch.setattr(Mpi3d, "downloads", lambda self: [download])
        threading.Thread(target=served.serve_forever, args=[0.01], daemon=True).start()
        yield served
        served.shutdown()


def test_the_official_file_is_downloaded_once_and_not_for_a_dry_run(cli, no_workers, server):
    assert cli("world=mpi3d", *READER, *QUICK, "dry_run=true").code == 0
    assert server.requests == 0
    assert cli("world=mpi3d", *READER, *QUICK).code == 0
    data = represented(Mpi3d(), Reader(), 300, seed=1)
    assert evaluate(data.code.dense, data.factors.values, ["mcc"]).scores["mcc_pearson"] == pytest.approx(1)
    assert server.requests == 1


@pytest.mark.parametrize("fault", ["no answer", "missing", "cut", "checksum"])
def test_a_failed_download_names_its_address_and_leaves_no_file(server, fault):
    server.fault = fault
    with pytest.raises(InputError, match=rf"(?s){server.address}.*world\.path"):
        Mpi3d().fetch()
    assert [file.name for file in cache_folder().glob("*/*") if file.name != ".lock"] == []
