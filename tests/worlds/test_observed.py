"""The worlds whose observations differ from their factors."""

import numpy as np
import pytest
from scipy import stats

from pipeline import Encoder, Model
from pipeline.core import InputError, Kind
from pipeline.encoders.learned import Pca
from pipeline.worlds.nonlinear import Nonlinear
from pipeline.worlds.sprites import Sprites
from tests.stages import represented


def rng():
    return np.random.default_rng(0)


class Watcher(Encoder):
    """Keeps what it is fitted to."""

    def __init__(self, rows=None):
        self.rows = rows

    def fresh_rows(self):
        return self.rows

    def fit(self, inputs, rng):
        self.seen = inputs[:]
        return Model(lambda batch, rng: centres(batch))


def centres(images):
    pixels = (np.arange(images.shape[1]) + 0.5) / images.shape[1]
    mass = images.sum(axis=(1, 2))
    return np.column_stack([images.sum(axis=1) @ pixels / mass, images.sum(axis=2) @ pixels / mass])


def test_a_sprite_lies_where_its_factors_say():
    world = Sprites(resolution=32)
    values = world.sample(300, rng())
    images = world.observe(values)
    assert (images.shape, images.min(), images.max()) == ((300, 32, 32), 0, 1)
    np.testing.assert_allclose(centres(images), 0.3 + 0.4 * values[:, 3:], atol=0.01)
    assert world.describe(values).kinds == (Kind.CATEGORICAL, *[Kind.DISCRETE] * 4)


@pytest.mark.parametrize(("shape", "area"), [(0, 1.5**2), (0.5, np.pi * 0.55), (1, 3 * 3**0.5 / 4)])
@pytest.mark.parametrize(("scale", "radius"), [(0, 0.15), (1, 0.3)])
def test_a_sprite_has_the_area_of_its_shape(shape, area, scale, radius):
    (image,) = Sprites(resolution=256).observe(np.array([[shape, scale, 0.3, 0.5, 0.5]]))
    assert (image > 0.5).mean() == pytest.approx(area * radius**2, rel=0.02)


def test_ten_steps_of_orientation_are_a_quarter_turn():
    upright, turned = Sprites().observe(np.array([[1, 1, step / 39, 0.5, 0.5] for step in (0, 10)]))
    np.testing.assert_allclose(turned, np.rot90(upright, -1), atol=1e-5)


@pytest.mark.parametrize("world", [Sprites(), Nonlinear()])
def test_an_observation_does_not_depend_on_its_batch(world):
    values = world.sample(500, rng())
    np.testing.assert_allclose(world.observe(values)[-3:], world.observe(values[-3:]), atol=1e-6)


@pytest.mark.parametrize("rows", [None, 900])
@pytest.mark.parametrize("independent", [False, True])
def test_only_training_is_correlated_when_the_scored_rows_are_independent(rows, independent):
    encoder = Watcher(rows)
    data = represented(Sprites(sigma=0.1, score_independent=independent), encoder, 800, seed=0)
    assert len(encoder.seen) == (rows or 800)
    assert np.corrcoef(centres(encoder.seen).T)[0, 1] > 0.9
    assert np.corrcoef(data.code.dense.T)[0, 1] == pytest.approx(0 if independent else 0.94, abs=0.1)


def test_a_pair_is_named_or_numbered():
    named, numbered = (Sprites(sigma=0.2, pair=pair).sample(50, rng()) for pair in (["scale", "x"], [1, 3]))
    np.testing.assert_array_equal(named, numbered)
    with pytest.raises(InputError, match="Did you mean 'scale'"):
        Sprites(pair=["scal", "x"])


def test_an_intervention_on_many_images_is_encoded_as_the_scored_rows_were(monkeypatch):
    monkeypatch.setattr("pipeline.core.arrays.BLOCK_VALUES", 30 * 256)
    data = represented(Sprites(), Pca(3), 200, seed=0)
    np.testing.assert_allclose(data.simulator.encode(data.factors.values, rng()), data.code.dense, atol=1e-9)


@pytest.mark.parametrize(("layers", "linear"), [(1, True), (3, False)])
def test_the_mixing_is_standardised_and_nonlinear_from_two_layers(layers, linear):
    world = Nonlinear(layers=layers)
    values = world.sample(5000, rng())
    seen = world.observe(values)
    np.testing.assert_allclose([seen.mean(axis=0), seen.std(axis=0) - 1], 0, atol=0.06)
    residuals = np.linalg.lstsq(np.column_stack([values, np.ones(5000)]), seen)[1]
    assert (residuals.mean() / 5000 < 0.01) == linear
    assert not np.allclose(seen, Nonlinear(layers=layers, mixing_seed=1).observe(values))


@pytest.mark.parametrize(
    ("pairs", "noise"), [("laplace", stats.laplace(0, 0.05)), ("normal", stats.norm(0, 0.1))]
)
def test_a_second_view_moves_by_its_noise_and_stays_uniform(pairs, noise):
    world, generator = Nonlinear(pairs=pairs), rng()
    moves = world.second_view(np.full((2000, 5), 0.5), generator) - 0.5
    assert stats.kstest(moves.ravel(), noise.cdf).pvalue > 0.01
    wide = Nonlinear(pairs=pairs, view_noise=2).second_view(world.sample(2000, generator), generator)
    assert stats.kstest(wide.ravel(), "uniform").pvalue > 0.01


def test_a_second_view_keeps_the_content_and_draws_the_style_again():
    world, generator = Nonlinear(factors=4, pairs="content"), rng()
    first = world.sample(2000, generator)
    related = np.corrcoef(first.T, world.second_view(first, generator).T).diagonal(4)
    np.testing.assert_allclose(related, [1, 1, 0, 0], atol=0.07)
    assert world.describe(first).names == ("content_0", "content_1", "style_0", "style_1")


@pytest.mark.parametrize("world", ["sprites", "nonlinear"])
@pytest.mark.parametrize(
    "encoder", [["encoder=pca"], ["encoder=ica"], ["encoder=python", "encoder.function=numpy.tanh"]]
)
@pytest.mark.slow
def test_interventions_work_through_every_encoder_of_observations(cli, no_workers, no_report, world, encoder):
    small = ["samples=300", "metric=factor_vae", "metric.factor_vae.train_examples=20", "figures=false"]
    assert cli(f"world={world}", *encoder, *small, "name=x").code == 0
    assert {row["status"] for row in cli.rows("x")} == {"ok"}
