"""Encoders that each spoil a perfect code in one way. At strength 0 the latents are the factors."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.core.arrays import Array
from pipeline.core.options import NonNegative, Share
from pipeline.encoders.stock import FactorMap, Map

PerFactor = Annotated[float, Field(ge=0, le=1024)]

STEEPEST_WARP = 8.0
UNIFORM_SPREAD = 12**-0.5  # the standard deviation of a factor that is uniform on [0, 1]


@dataclass(frozen=True)
class Distortion(FactorMap):
    noise: NonNegative = 0.0  # none by default, since it would be a second distortion
    strength: Share = 0.5

    def count(self, factors: int) -> int:
        """Return the strength as a number of columns."""
        return int(self.strength * factors + 0.5)


@dataclass(frozen=True)
class Noisy(Distortion):
    """(1 - strength) * factor + strength * uniform noise; pure noise at strength 1."""

    def maps(self, factors: Array) -> tuple[Map, Map | None]:
        kept = 1 - self.strength
        return (lambda f: kept * f), ((lambda z: (z - self.strength / 2) / kept) if kept else None)

    def disturb(self, latents: Array, rng: np.random.Generator) -> Array:
        return latents + self.strength * rng.random(latents.shape)


@dataclass(frozen=True)
class Mixed(Distortion):
    """(1 - strength) * factor + strength * the next factor; most mixed at strength 0.5."""

    strength: Share = 0.25

    def maps(self, factors: Array) -> tuple[Map, Map | None]:
        identity = np.eye(factors.shape[1])
        mixing = (1 - self.strength) * identity + self.strength * np.roll(identity, 1, axis=0)
        if np.linalg.matrix_rank(mixing) < len(mixing):
            return (lambda f: f @ mixing), None
        unmixing = np.linalg.inv(mixing)
        return (lambda f: f @ mixing), (lambda z: z @ unmixing)


@dataclass(frozen=True)
class Warped(Distortion):
    """An increasing sinh of each factor, which crowds the rows into the middle of the range."""

    def maps(self, factors: Array) -> tuple[Map, Map]:
        gain = STEEPEST_WARP * self.strength
        if not gain:
            return np.copy, np.copy
        return (
            lambda f: (1 + np.sinh(gain * (2 * f - 1)) / np.sinh(gain)) / 2,
            lambda z: (1 + np.arcsinh((2 * z - 1) * np.sinh(gain)) / gain) / 2,
        )


@dataclass(frozen=True)
class Duplicated(Distortion):
    """The factors, with `strength` further copies of each."""

    strength: PerFactor = 1.0

    def maps(self, factors: Array) -> tuple[Map, Map]:
        width = factors.shape[1]
        sources = np.arange(width + self.count(width)) % width
        copies = sources[:, None] == np.arange(width)
        return (lambda f: f[:, sources]), (lambda z: z @ copies / copies.sum(axis=0))


@dataclass(frozen=True)
class Dropped(Distortion):
    """The factors, without the last share `strength` of them; one is always kept."""

    def maps(self, factors: Array) -> tuple[Map, Map | None]:
        width = factors.shape[1]
        kept = max(1, width - self.count(width))
        return (lambda f: f[:, :kept]), (np.copy if kept == width else None)


@dataclass(frozen=True)
class DeadLatents(Distortion):
    """The factors, with `strength` constant latents added for each."""

    strength: PerFactor = 1.0

    def maps(self, factors: Array) -> tuple[Map, Map]:
        width = factors.shape[1]
        return (lambda f: np.pad(f, [(0, 0), (0, self.count(width))])), (lambda z: z[:, :width])


@dataclass(frozen=True)
class NoiseLatents(Distortion):
    """The factors, with `strength` latents of Gaussian noise, as wide as a factor, added for each."""

    strength: PerFactor = 1.0

    def maps(self, factors: Array) -> tuple[Map, Map]:
        width = factors.shape[1]
        return np.copy, (lambda z: z[:, :width])

    def disturb(self, latents: Array, rng: np.random.Generator) -> Array:
        rows, width = latents.shape
        return np.hstack([latents, rng.normal(0, UNIFORM_SPREAD, (rows, self.count(width)))])


@dataclass(frozen=True)
class Angular(Distortion):
    """The first share `strength` of the factors as angles, each coded by its cos and sin."""

    strength: Share = 1.0

    def maps(self, factors: Array) -> tuple[Map, Map]:
        count = self.count(factors.shape[1])

        def forward(values: Array) -> Array:
            angles = 2 * np.pi * values[:, :count]
            return np.hstack([np.cos(angles), np.sin(angles), values[:, count:]])

        def inverse(latents: Array) -> Array:
            cosines, sines, others = np.split(latents, [count, 2 * count], axis=1)
            return np.hstack([np.arctan2(sines, cosines) / (2 * np.pi) % 1, others])

        return forward, inverse
