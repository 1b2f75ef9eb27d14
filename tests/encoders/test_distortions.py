import numpy as np
import pytest

from pipeline.encoders import distortions as d

FACTORS = np.random.default_rng(0).random((5000, 4))
ALL = d.Distortion.__subclasses__()


def coded(encoder):
    """The latents and the decoder."""
    model = encoder.fit(FACTORS, np.random.default_rng(1))
    return model.encode(FACTORS, np.random.default_rng(2)), model.decode


@pytest.mark.parametrize("encoder", ALL)
def test_strength_zero_is_the_perfect_code(encoder):
    latents, decode = coded(encoder(strength=0))
    np.testing.assert_array_equal(latents, FACTORS)
    np.testing.assert_array_equal(decode(latents), FACTORS)


@pytest.mark.parametrize(
    "encoder",
    [
        d.Mixed(),
        d.Warped(),
        d.Duplicated(strength=1.5),
        d.DeadLatents(),
        d.NoiseLatents(),
        d.Angular(strength=0.5),
    ],
)
def test_decoders_are_exact(encoder):
    latents, decode = coded(encoder)
    np.testing.assert_allclose(decode(latents), FACTORS, atol=1e-9)


@pytest.mark.parametrize("encoder", [d.Noisy(strength=1), d.Mixed(strength=0.5), d.Dropped()])
def test_a_map_that_loses_information_has_no_decoder(encoder):
    assert coded(encoder)[1] is None


@pytest.mark.parametrize(
    ("encoder", "expected"),
    [
        (d.Mixed(strength=0.3), 0.7 * FACTORS + 0.3 * FACTORS[:, [1, 2, 3, 0]]),
        (d.Duplicated(strength=3), np.tile(FACTORS, 4)),
        (d.Dropped(strength=0.25), FACTORS[:, :3]),
        (d.Dropped(strength=1), FACTORS[:, :1]),
        (d.DeadLatents(strength=0.5), np.hstack([FACTORS, np.zeros((5000, 2))])),
        (d.Angular(), np.hstack([np.cos(2 * np.pi * FACTORS), np.sin(2 * np.pi * FACTORS)])),
    ],
)
def test_formulas(encoder, expected):
    np.testing.assert_allclose(coded(encoder)[0], expected)


def test_noise_is_uniform_and_decodes_without_bias():
    latents, decode = coded(d.Noisy(strength=0.25))
    noise = (latents - 0.75 * FACTORS) / 0.25
    assert (noise.min(), noise.mean(), noise.max()) == pytest.approx((0, 0.5, 1), abs=0.01)
    assert (decode(latents) - FACTORS).mean() == pytest.approx(0, abs=0.005)


def test_noise_latents_are_as_wide_as_the_factors_and_unrelated():
    latents = coded(d.NoiseLatents())[0]
    np.testing.assert_allclose(np.cov(latents.T) * 12, np.eye(8), atol=0.06)


def test_the_warp_keeps_the_order_and_crowds_the_middle():
    latents = coded(d.Warped(strength=1))[0]
    np.testing.assert_array_equal(latents.argsort(axis=0), FACTORS.argsort(axis=0))
    assert (np.abs(latents - 0.5) < 0.05).mean() > 0.6
