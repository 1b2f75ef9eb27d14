import io
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

from pipeline.core import Data, InputError
from pipeline.core.data import ViewPairs
from pipeline.core.stages import encode, fit
from pipeline.encoders.contrastive import Contrastive
from pipeline.encoders.learned import Ica
from pipeline.encoders.python import Python
from pipeline.encoders.vae import AdaGvae, BetaTcvae, BetaVae, DipVae, FactorVae, Vae
from pipeline.scoring.library import evaluate
from pipeline.training.decodings import LEFT_MARGIN, TOP_MARGIN
from pipeline.training.layout import Layout
from pipeline.worlds.nonlinear import Nonlinear
from pipeline.worlds.sprites import Sprites
from tests.stages import represented

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_workers", "no_report")]
torch = pytest.importorskip("torch")

TINY = {"steps": 20, "training_rows": 256}
TINY_COMMAND = ("encoder.steps=20", "encoder.training_rows=256", "samples=300", "figures=false", "name=x")


def rng(seed=0):
    return np.random.default_rng(seed)


def encoded(encoder, rows):
    data = Data(observations=rows)
    return encode(encoder, fit(encoder, data, 0), data, 0)


@pytest.mark.parametrize("method", [Vae, BetaVae, BetaTcvae, FactorVae, DipVae, AdaGvae])
def test_a_vae_learns_and_hands_on_its_posterior(method):
    data = represented(Sprites(resolution=8), method(steps=200), 200, seed=0)
    errors = data.curves["reconstruction"]
    assert errors[200] < 0.7 * errors[2]
    assert ((data.decode(data.code.dense) - data.inputs) ** 2).mean() < 0.8 * data.inputs.var(axis=0).mean()
    assert data.code.logvar.shape == (200, 6)
    assert data.code.kl.sum() == pytest.approx(data.curves["kl"][200], rel=0.25)
    np.testing.assert_array_equal(data.simulator.encode(data.factors.values, rng()), data.code.dense)


def test_the_pictures_show_random_rows_with_labels():
    sorted_images = np.broadcast_to(np.arange(1000.0)[:, None, None], (1000, 8, 8))
    artifacts = encoded(Vae(steps=0), sorted_images).artifacts
    pictures = {name: np.asarray(Image.open(io.BytesIO(png)))[..., 0] for name, png in artifacts.items()}
    assert pictures["traversals"].shape == (TOP_MARGIN + 6 * 66, LEFT_MARGIN + 9 * 66)
    greys = pictures["reconstructions"][TOP_MARGIN + 30, LEFT_MARGIN + 30 :: 66].astype(int)
    assert len(greys) == 12
    assert set(np.sign(np.diff(greys))) >= {-1, 1}
    for picture in pictures.values():
        assert max(picture[:TOP_MARGIN].min(), picture[:, :LEFT_MARGIN].min()) < 100


@pytest.mark.parametrize("likelihood", ["bernoulli", "gaussian"])
def test_a_regularisers_weight_means_the_same_at_every_resolution(likelihood):
    def first_error(resolution):
        encoder = Vae(decoder="dense", likelihood=likelihood, steps=1, batch_size=256)
        return represented(Sprites(resolution), encoder, 10).curves["reconstruction"][1]

    assert first_error(12) == pytest.approx(first_error(48), rel=0.1)


def test_a_checkpoint_is_the_same_whatever_else_is_kept_and_whatever_torchs_state():
    images, encoder = Sprites().observe(Sprites().sample(100, rng())), FactorVae(**TINY)
    untrained, early, _ = encoder.train(images, rng(), [0, 7, 20])
    torch.manual_seed(5)
    state, threads = torch.get_rng_state(), torch.get_num_threads()
    (alone,) = encoder.train(images, rng(), [7])
    np.testing.assert_equal((alone.weights, alone.curves), (early.weights, early.curves))
    assert not np.array_equal(untrained.weights["encoder.1.weight"], early.weights["encoder.1.weight"])
    assert torch.equal(torch.get_rng_state(), state)
    assert torch.get_num_threads() == threads
    assert np.float32(1e-38) / np.float32(16) > 0  # denormals are back


@pytest.mark.parametrize("options", [{"image_size": 16}, {"network": "conv"}])
def test_the_layout_of_images_does_not_matter(options):
    images = rng().integers(256, size=(8, 64, 64, 3), dtype=np.uint8)
    encoder = Vae(steps=2, batch_size=2, **options)
    last, first = (encoded(encoder, each) for each in (images, images.transpose(0, 3, 1, 2)))
    np.testing.assert_allclose(last.code.dense, first.code.dense, atol=1e-4)
    decoded = last.decode(last.code.dense)
    np.testing.assert_allclose(decoded.transpose(0, 3, 1, 2), first.decode(last.code.dense), atol=0.1)
    assert (decoded.shape, decoded.mean()) == (images.shape, pytest.approx(127, abs=15))
    grey, with_channel = (encoded(encoder, each) for each in (images[..., 0], images[..., :1]))
    np.testing.assert_allclose(grey.code.dense, with_channel.code.dense, atol=1e-4)


def test_the_units_of_features_do_not_matter():
    features = np.column_stack([rng().random((300, 3)), np.ones(300)])
    shifted = features * [1000, 1e-3, 1, 5] + [-7, 0, 1e9, 0]
    first, second = (encoded(Vae(steps=30), x) for x in (features, shifted))
    np.testing.assert_allclose(first.code.dense, second.code.dense, atol=1e-3)
    assert second.artifacts["traversals"].values.shape == (6, 4)
    assert encoded(Vae(steps=1), features[:, 0]).artifacts["traversals"].values.shape == (6, 1)


@pytest.mark.parametrize("axis", [1, 3])
def test_the_units_of_an_images_channels_do_not_matter(axis):
    images = rng().random((100, 8, 8, 2))
    pair = (np.moveaxis(x, 3, axis) for x in (images, images * [1000, 1] + [0, 1e9]))
    first, second = (encoded(Vae(steps=10), x) for x in pair)
    np.testing.assert_allclose(first.code.dense, second.code.dense, atol=1e-3)
    decoded = np.moveaxis(second.decode(second.code.dense), axis, 3).astype(float)
    assert decoded.mean((0, 1, 2)) == pytest.approx([500, 1e9], rel=0.1)


def test_windows_of_channels_in_unlike_units_are_features():
    windows = rng().random((300, 20, 3)) * [1, 1, 50] + [0, 0, 1000]
    shaped, flat = (encoded(Vae(steps=30), x) for x in (windows, windows.reshape(300, 60)))
    np.testing.assert_array_equal(shaped.code.dense, flat.code.dense)
    with pytest.raises(InputError, match=r"encoder\.observations=features"):
        Vae().check_shape((100, 12))


def test_a_few_stray_rows_do_not_collapse_the_model():
    generator = rng()
    factors = generator.random((1500, 3))
    clean = factors @ generator.normal(size=(3, 12)) + 0.02 * generator.normal(size=(1500, 12))
    stray = clean.copy()
    stray[[5, 500, 900]] = 150 * np.abs(clean).mean() * generator.normal(size=(3, 12))
    of_clean, of_stray = (
        evaluate(encoded(Vae(steps=400), x).code.dense, factors, ["mcc"]).scores for x in (clean, stray)
    )
    assert of_clean["mcc_weak"] > 0.95
    assert of_stray["mcc_weak"] == pytest.approx(of_clean["mcc_weak"], abs=0.05)


def test_stray_images_do_not_set_the_scale_but_small_bright_objects_and_rare_features_do():
    images = rng().random((200, 16, 16)) / 100
    images[:, 3, 4], images[7] = 1, 1e4
    assert Layout.of((16, 16), None).usual_range(images) == pytest.approx((0, 1), abs=1e-3)
    rare = np.zeros((200, 1))
    rare[:2] = 7
    assert Layout.of((1,), None).usual_range(rare) == (0, 7)


def test_the_literatures_set_up_is_that_of_disentanglement_lib(cli):
    command = ("world=sprites", "world.resolution=64", "encoder=factor-vae-conv")
    options = yaml.safe_load(cli(*command, "--cfg", "job").out)["encoder"]
    encoder = FactorVae(**{name: value for name, value in options.items() if name != "_target_"})
    assert (encoder.steps, encoder.batch_size, encoder.rate_share(300_000)) == (300_000, 64, 1)
    parts, objective = encoder.prepare(rng().integers(2, 200, (4, 64, 64, 3), np.uint8), rng())
    shapes = {name: [w.shape for w in part.parameters() if w.ndim > 1] for name, part in parts.items()}
    assert shapes["encoder"] == [
        (32, 3, 4, 4),
        (32, 32, 4, 4),
        (64, 32, 2, 2),
        (64, 64, 2, 2),
        (256, 1024),
        (20, 256),
    ]
    assert shapes["decoder"] == [
        (256, 10),
        (1024, 256),
        (64, 64, 4, 4),
        (64, 32, 4, 4),
        (32, 32, 4, 4),
        (32, 3, 4, 4),
    ]
    assert shapes["critic"] == [(1000, 10), *[(1000, 1000)] * 5, (2, 1000)]
    assert not any(weight.any() for weight in parts.parameters() if weight.ndim == 1)
    groups = [optimiser.param_groups[0] for optimiser in encoder.optimisers(parts)]
    settings = [(group["lr"], *group["betas"], len(group["params"])) for group in groups]
    assert settings == [(1e-4, 0.9, 0.999, 24), (1e-4, 0.5, 0.9, 14)]
    assert parts["rescale"](np.full((1, 64, 64, 3), 51, np.uint8)).unique().item() == pytest.approx(0.2)
    assert objective(1)["reconstruction"].item() == pytest.approx(64 * 64 * 3 * np.log(2), rel=0.01)


@pytest.mark.parametrize("channels", [1, 3])
def test_the_last_convolution_equals_pytorchs_transposed_one(channels):
    from pipeline.training.networks import ToPixels

    layer, maps = ToPixels(5, channels), torch.randn(2, 5, 4, 7)
    expected = torch.nn.functional.conv_transpose2d(maps, layer.weight, layer.bias, stride=2, padding=1)
    torch.testing.assert_close(layer(maps), expected)


OWN_NETWORK = """
import math
from torch import nn

def network(shape, outputs, extra=0):
    return nn.Sequential(nn.Flatten(), nn.Linear(math.prod(shape), outputs + extra), nn.{}())
"""


@pytest.mark.parametrize("method", ["factor-vae", "contrastive"])
def test_the_users_network_and_optimiser_are_trained_and_an_edit_is_noticed(cli, method):
    own = ("encoder.network={_target_:own.network}", "encoder.optimiser={_target_:torch.optim.RMSprop}")
    command = ("world=sprites", f"encoder={method}", *own, "encoder.steps=5", "metric=mcc", *TINY_COMMAND[2:])
    scores = []
    for activation in ("Identity", "Tanh"):
        Path("own.py").write_text(OWN_NETWORK.format(activation))
        sys.modules.pop("own", None)
        outcome = cli(*command)
        assert outcome.code == 0, outcome.err
        scores.append({row["value"] for row in cli.rows("x")})
    assert scores[1] - scores[0]
    assert "must return one tensor of shape" in cli(*command, "+encoder.network.extra=1").err


def test_a_missing_observation_is_named():
    features = rng().random((50, 3))
    features[17, 1] = np.nan
    with pytest.raises(InputError, match="row 17"):
        Vae(steps=1).fit(features, rng())
    with pytest.raises(InputError, match="missing value"):
        Contrastive(steps=9).fit(ViewPairs.of_rows(np.nan_to_num(features), features), rng())


def test_contrastive_learning_identifies_the_sources_that_ica_cannot():
    def mcc(encoder):
        data = represented(Nonlinear(), encoder, 2000, seed=0)
        return evaluate(data.code.dense, data.factors.values, ["mcc"]).scores["mcc_pearson"]

    assert mcc(Contrastive()) > 0.97
    assert mcc(Ica()) < 0.9


def test_pairs_of_stored_rows_stay_paired():
    rows = rng().random((40, 3))
    first, second = ViewPairs.of_rows(rows, -rows).draw(30, rng())
    np.testing.assert_array_equal(first, -second)
    assert len(np.unique(first, axis=0)) == 30
    with pytest.raises(InputError, match="second view of its own shape"):
        ViewPairs.of_rows(rows, rows[1:])


@dataclass(frozen=True, kw_only=True)
class Unlucky(Vae):
    def regulariser(self, q):
        return q.kl * (np.nan if q.step == 13 else 1)


def test_a_loss_that_becomes_nan_names_its_step():
    with pytest.raises(FloatingPointError, match="NaN at step 13"):
        represented(Sprites(), Unlucky(**TINY), 50, seed=0)


def test_a_diverged_cell_fails_and_is_not_cached(cli):
    outcome = cli("world=sprites", "encoder=vae", "encoder.learning_rate=1e6", "metric=mig", *TINY_COMMAND)
    assert outcome.code == 1
    assert " at step " in cli.rows("x")[0]["reason"]
    assert "holds 0 fits" in cli("cache").out


def test_a_collapsed_model_is_scored_with_a_warning(cli):
    collapsing = ("encoder=beta-vae", "encoder.beta=1e5", "encoder.steps=200")
    outcome = cli("world=sprites", *collapsing, "metric=mig", *TINY_COMMAND[1:])
    assert (outcome.code, cli.rows("x")[0]["status"]) == (0, "ok")
    assert "collapsed" in outcome.err


def test_a_vae_trains_on_a_file_and_feeds_the_metrics_of_posteriors_and_decoders(cli):
    factors = Sprites().sample(300, rng())
    np.savez("own.npz", images=(255 * Sprites().observe(factors)).astype(np.uint8), factors=factors[:, 3:])
    chosen = ("encoder=vae", "metric=[mig_posterior,traversal]", *TINY_COMMAND[:2])
    assert cli("score", "own.npz", *chosen, "name=x").code == 0
    assert {row["status"] for row in cli.rows("x")} == {"ok"}
    written = {path.name for path in Path("outputs/x").glob("cells/*/*")}
    assert written >= {"curves.csv", "reconstructions.png", "traversals.png"}


def test_a_long_training_reports_its_progress(monkeypatch, capsys):
    monkeypatch.setattr("pipeline.training.loop.SECONDS_BETWEEN_REPORTS", 0)
    represented(Sprites(), Vae(**TINY), 50, seed=0)
    assert "Training Vae: step 12 of 20, loss" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("world=sprites encoder=vae encoder.checkpoint=4001", "beyond the last step"),
        ("world=independent encoder=ada-gvae", "pairs of views"),
        ("world=grid world.preset=shapes3d encoder=beta-vae", "world=shapes3d"),
        ("world=correlated encoder=vae", "only factors"),
        ("world=nonlinear encoder=vae encoder.decoder=broadcast", "needs images"),
        ("world=sprites encoder=vae encoder.likelihood=bernoulli encoder.noise=0.2", "no effect"),
        ("world=sprites encoder=vae encoder.network={_target_:torch.nn.Linear}", "cannot be called"),
        ("world=sprites encoder=vae encoder.optimiser={momentum:0.9}", "_target_"),
        ("world=sprites encoder=vae encoder.optimiser={_target_:torch.optim.SGD,lr:1}", "optimiser.lr"),
        ("world=sprites encoder=vae encoder.network=conv", "world.resolution=64"),
        ("world=nonlinear encoder=contrastive encoder.network=conv", "shape (5,)"),
        ("world=sprites encoder=vae encoder.device=gpu", "is not a device"),
    ],
)
def test_a_wrong_command_stops_before_training(cli, arguments, cause):
    outcome = cli(*arguments.split())
    assert outcome.code == 2
    assert cause in outcome.err
    assert not Path("outputs").exists()


def test_planning_a_training_does_not_load_pytorch(tmp_path):
    plan = "main(['world=sprites', 'encoder=factor-vae', 'dry_run=true'])"
    script = f"from pipeline.cli.main import main; assert not {plan}; "
    script += "import sys; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


def test_a_function_may_return_a_bfloat16_tensor_with_gradients(monkeypatch):
    def corner(images):
        return torch.tensor(images[:, 6:8, 6:8], requires_grad=True).bfloat16()

    monkeypatch.setattr(torch, "corner", corner, raising=False)
    data = represented(Sprites(), Python("torch.corner"), 300, seed=0)
    np.testing.assert_allclose(data.code.dense, data.inputs[:, 6:8, 6:8].reshape(300, 4), atol=2**-8)


def test_contrastive_learning_takes_its_pairs_from_a_file(cli):
    world = Nonlinear(factors=2)
    sources = world.sample(2000, rng())
    views = world.observe(world.second_view(sources, rng(1)))
    np.savez("own.npz", observations=world.observe(sources), later=views, factors=sources)
    command = ("world=file", "world.path=own.npz", "encoder=contrastive", "encoder.steps=300", "metric=mcc")
    assert cli(*command).code == 2
    assert cli(*command, "world.view_key=later", "figures=false", "name=x").code == 0
    assert {row["score"]: float(row["value"]) for row in cli.rows("x")}["mcc_weak"] > 0.95


def test_images_are_shrunk_unasked_only_for_the_default_networks_and_if_little_is_lost(monkeypatch):
    def linear(shape, outputs):
        return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(32 * 32, outputs)).bfloat16()

    def notes(images, **options):
        return [note.code for note in encoded(Vae(steps=2, batch_size=2, **options), images).notes]

    monkeypatch.setattr(torch, "linear", linear, raising=False)
    stripes = np.broadcast_to(rng().random((20, 1, 1)) * (-1) ** np.arange(32), (20, 32, 32))
    assert notes(stripes) == notes(stripes, network={"_target_": "torch.linear"}) == []
    assert notes(stripes, image_size=16) == notes(np.abs(stripes)) == ["shrunk_images"]
