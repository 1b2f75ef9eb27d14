"""Invertible maps of the factors, from clean to tangled, each followed by Gaussian noise."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pipeline.core import Encoder, InputError, Model, Reads
from pipeline.core.arrays import Array
from pipeline.core.options import Count, NonNegative, Seed
from pipeline.core.rows import Rows
from pipeline.estimators.scaling import standard_frame

Map = Callable[[Array], Array]

ORDER_OF_FOUR = np.array([2, 0, 3, 1])
SCALES = np.array([1.0, 1.4, 0.7, 1.1])
SINH_GAIN = 4.0


@dataclass(frozen=True)
class FactorMap(Encoder):
    """An encoder that is a known function of the factors."""

    noise: NonNegative = 0.02

    reads = Reads.FACTORS

    @abstractmethod
    def maps(self, factors: Array) -> tuple[Map, Map | None]:
        """Return the noiseless map, and its exact inverse if it has one."""

    def disturb(self, latents: Array, rng: np.random.Generator) -> Array:
        """Return the latents with the encoder's randomness, which comes before the Gaussian noise."""
        return latents

    def fit(self, inputs: Rows, rng: np.random.Generator) -> Model:
        forward, inverse = self.maps(inputs[:])

        def encode(factors: Array, rng: np.random.Generator) -> Array:
            latents = self.disturb(forward(factors), rng)
            return latents + self.noise * rng.standard_normal(latents.shape) if self.noise else latents

        return Model(encode, inverse)


@dataclass(frozen=True)
class Disentangled(FactorMap):
    """One latent per factor, permuted and scaled."""

    def maps(self, factors: Array) -> tuple[Map, Map]:
        count = factors.shape[1]
        order = np.concatenate([ORDER_OF_FOUR + start for start in range(0, count, 4)])
        order, scales = order[order < count], np.resize(SCALES, count)
        return (lambda f: f[:, order] * scales), (lambda z: (z / scales)[:, np.argsort(order)])


@dataclass(frozen=True)
class Rotated(FactorMap):
    """A rotation of the factors: linearly decodable, yet every latent mixes them all."""

    rotation_seed: Seed = 7

    def maps(self, factors: Array) -> tuple[Map, Map]:
        count = factors.shape[1]
        rotation = np.linalg.qr(np.random.default_rng(self.rotation_seed).standard_normal((count, count))).Q
        return (lambda f: (f - 0.5) @ rotation), (lambda z: z @ rotation.T + 0.5)


@dataclass(frozen=True)
class SinhScrambled(Rotated):
    """The rotation, then a steep sinh: decodable, but not linearly."""

    def maps(self, factors: Array) -> tuple[Map, Map]:
        rotate, unrotate = super().maps(factors)
        # Fixed at fitting: a spread taken per batch would undo every intervention.
        spread = rotate(factors).std(axis=0)
        return (
            lambda f: np.sinh(SINH_GAIN * rotate(f) / spread),
            lambda z: unrotate(np.arcsinh(z) * spread / SINH_GAIN),
        )


@dataclass(frozen=True)
class BlockMixed(FactorMap):
    """A rotation and a tanh inside each block of neighbouring factors: identifiable only by block."""

    sizes: list[Count] | None = None

    def maps(self, factors: Array) -> tuple[Map, None]:
        from scipy.fft import dct
        from scipy.linalg import block_diag

        count = factors.shape[1]
        sizes = self.sizes or [size for size in (count // 2, count - count // 2) if size]
        if sum(sizes) != count:
            raise InputError(f"encoder.sizes adds up to {sum(sizes)}, but the world has {count} factors.")
        # A random rotation can be close to a permutation; this one spreads each factor over its whole block.
        rotation = block_diag(*(dct(np.eye(size), type=4, norm="ortho") for size in sizes))
        origin, unit = standard_frame(factors)
        return (lambda f: np.tanh((f - origin) / unit @ rotation)), None
