"""The world of nonlinear ICA: independent sources, seen through a random invertible network."""

from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Factors, Kind, Reads, SampledWorld
from pipeline.core.arrays import Array
from pipeline.core.data import ViewPairs
from pipeline.core.options import Count, Positive, Seed
from pipeline.core.seeds import stream
from pipeline.worlds.uniform import MOST_FACTORS

NEGATIVE_SLOPE = 0.2
STANDARDISING_ROWS = 10_000
VIEW_NOISE = {"laplace": 0.05, "normal": 0.1}


@dataclass(frozen=True)
class Nonlinear(SampledWorld):
    """Uniform sources mixed by an invertible network, with pairs of views for contrastive learning.

    The network is `layers` random orthogonal maps with leaky ReLUs between them, and its output is
    standardised. In a second view each source moves by `laplace` or `normal` noise, reflected at 0 and 1;
    or, with `content`, the first half of the sources stays and the rest is drawn again.
    """

    factors: Annotated[int, Field(ge=2, le=MOST_FACTORS)] = 5
    layers: Count = 3
    mixing_seed: Seed = 0
    pairs: Literal["laplace", "normal", "content"] = "laplace"
    view_noise: Positive | None = None

    offers = SampledWorld.offers | {Reads.PAIRS}

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.random((rows, self.factors))

    def describe(self, values: Array) -> Factors:
        counts = {"source": self.factors}
        if self.pairs == "content":
            counts = {"content": self._content, "style": self.factors - self._content}
        names = [f"{block}_{index}" for block, count in counts.items() for index in range(count)]
        return Factors.of(values, names, dict.fromkeys(names, Kind.CONTINUOUS))

    def observe(self, values: Array) -> Array:
        mean, spread = self._moments
        return (self._mixed(values) - mean) / spread

    def view_pairs(self) -> ViewPairs:
        def draw(rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
            values = self.sample(rows, rng)
            return self.observe(values), self.observe(self.second_view(values, rng))

        return ViewPairs((self.factors,), draw, norm=2 if self.pairs == "normal" else 1)

    def second_view(self, values: Array, rng: np.random.Generator) -> Array:
        """Return the sources of a second view of each row."""
        if self.pairs == "content":
            return np.where(np.arange(self.factors) < self._content, values, self.sample(len(values), rng))
        noise = rng.laplace if self.pairs == "laplace" else rng.normal
        moved = values + noise(0, self.view_noise or VIEW_NOISE[self.pairs], values.shape)
        return 1 - np.abs(1 - moved % 2)

    @property
    def _content(self) -> int:
        return self.factors // 2

    def _mixed(self, values: Array) -> Array:
        first, *others = self._rotations
        mixed = (2 * values - 1) @ first
        for rotation in others:
            mixed = np.maximum(mixed, NEGATIVE_SLOPE * mixed) @ rotation
        return mixed

    @cached_property
    def _rotations(self) -> Array:
        gaussian = stream(self.mixing_seed, "mixing").standard_normal(
            (self.layers, self.factors, self.factors)
        )
        q, r = np.linalg.qr(gaussian)
        # Fixing the signs makes the maps uniformly distributed, and the same under every LAPACK.
        return q * np.sign(np.diagonal(r, axis1=1, axis2=2))[:, None]

    @cached_property
    def _moments(self) -> tuple[Array, Array]:
        """Of a fixed sample, so that a row's observation does not depend on its batch."""
        mixed = self._mixed(self.sample(STANDARDISING_ROWS, stream(self.mixing_seed, "moments")))
        return mixed.mean(axis=0), mixed.std(axis=0)
