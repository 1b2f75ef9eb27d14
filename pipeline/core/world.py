"""The public bases of worlds. A world loads rows, and knows nothing of how they are encoded."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.component import Component
from pipeline.core.data import Data, Reads, ViewPairs
from pipeline.core.encoder import Encoder
from pipeline.core.errors import InputError
from pipeline.core.factors import Factors
from pipeline.core.seeds import stream


class World(Component, ABC):
    """A source of rows to score. Subclass `SampledWorld` if the factors can be drawn at will.

    Example, for fixed data:

        class Iris(World):
            offers = frozenset({Reads.OBSERVATIONS})

            def load(self, samples, seed):
                features, species = sklearn.datasets.load_iris(return_X_y=True)
                return Data(observations=features, factors=Factors.of(species))
    """

    offers: ClassVar[frozenset[Reads]]
    uses_samples: ClassVar[bool] = False  # whether `samples` sets its number of rows
    own_axis: ClassVar[Mapping[str, Sequence[float]]] = {}  # an option, and its values in a bare `-m` sweep

    @abstractmethod
    def load(self, samples: int, seed: int) -> Data:
        """Return this world's rows. A world of fixed data ignores `samples` and `seed`."""

    def check(self, encoder: Encoder) -> Sequence[str]:
        """Raise InputError if this encoder cannot run here, or return lines to print before any cell runs."""
        return ()

    def fetch(self) -> None:
        """Download what `load` will need, or raise InputError. A command calls it once, before any cell."""

    def default_choices(self) -> Mapping[str, str]:
        """Return the config groups that suit the data, such as {"metric": "strategy"}. The command wins."""
        return {}


class SampledWorld(World):
    """A world that draws factors at will, and so can intervene on them. Subclass it and write `sample`.

    Example, where each observation is a bump at the position that the one factor gives:

        @dataclass(frozen=True)
        class Bumps(SampledWorld):
            width: float = 0.1

            def sample(self, rows, rng):
                return rng.random((rows, 1))

            def observe(self, values):
                return np.exp(-(((np.linspace(0, 1, 32) - values) / self.width) ** 2))
    """

    offers = frozenset({Reads.FACTORS, Reads.OBSERVATIONS})
    uses_samples = True

    @abstractmethod
    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        """Return (rows, factors) values, best scaled to about [0, 1]."""

    def describe(self, values: Array) -> Factors:
        """Return the sampled values with their names and kinds. By default both are inferred."""
        return Factors.of(values)

    def observe(self, values: Array) -> Array:
        """Return the observation of each row of factor values. By default it is the values themselves."""
        return values

    def facts(self, values: Array) -> Mapping[str, float]:
        """Return measurements of the sampled values, to be logged beside the parameters."""
        return {}

    def training_world(self) -> "SampledWorld":
        """Return the world whose rows encoders are fitted to, if it is not the one they are scored on."""
        return self

    def held_out(self, values: Array) -> Array | None:
        """Return true for each row that `training_world` never draws, if there are such rows."""
        return None

    def view_pairs(self) -> ViewPairs:
        """Return the pairs that a contrastive encoder learns from. Needed if `offers` has `Reads.PAIRS`."""
        raise NotImplementedError(f"{type(self).__name__} offers pairs of views, so it needs view_pairs().")

    def observation_shape(self) -> tuple[int, ...]:
        """Return the shape of one observation."""
        return self.observe(self.sample(1, stream(0, "check"))).shape[1:]

    def check(self, encoder: Encoder) -> Sequence[str]:
        self.require_observations(encoder)
        if encoder.reads is Reads.PAIRS:
            encoder.check_shape(self.view_pairs().shape)
        elif encoder.reads is Reads.OBSERVATIONS and encoder.fresh_rows():
            encoder.check_shape(self.observation_shape())
        return ()

    def require_observations(self, encoder: Encoder, instead: str = "sprites") -> None:
        """Raise InputError if a network would be trained on the factors themselves, for want of `observe`."""
        trains_on_observations = encoder.reads is Reads.OBSERVATIONS and encoder.fresh_rows()
        if trains_on_observations and type(self).observe is SampledWorld.observe:
            raise InputError(
                f"{type(encoder).__name__} learns from observations, and this world has only factors. "
                f"Use world={instead}, which has images, or give a world of your own an observe method."
            )

    def load(self, samples: int, seed: int) -> Data:
        # The world's stream omits the encoder, so that encoders are compared on the same rows.
        values = self.sample(samples, stream(seed, "world"))
        return Data(
            factors=self.describe(values),
            factor_values=values,
            test_rows=self.held_out(values),
            sampler=self,
            facts=self.facts(values),
        )
