"""A planted sparse code, with the known faults of sparse autoencoders."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.core import Encoder, InputError, Model, Reads
from pipeline.core.arrays import Array
from pipeline.core.options import Count, Share
from pipeline.core.rows import Rows
from pipeline.core.sparse_arrays import Sparse

ABSORBERS = 32  # for each concept; each is too rare to count as a split


@dataclass(frozen=True)
class SparseCode(Encoder):
    """A wide sparse code with a latent per concept, which can be split, absorbed or missing.

    A concept is present where its factor is over 0.5. One of its `split` latents then fires, except in a
    share `absorbed` of its rows, where one of 32 rare latents fires instead. A share `missing` of the
    concepts has no latent. A share `dead` of all latents never fires, and of the rest, `unrelated` fire in
    each row at random. Every value lies between 0.5 and 1.5.
    """

    latents: Count = 4096
    split: Count = 1
    absorbed: Share = 0.0
    missing: Share = 0.0
    dead: Share = 0.0
    unrelated: Annotated[int, Field(ge=0)] = 32

    reads = Reads.FACTORS

    def fit(self, inputs: Rows, rng: np.random.Generator) -> Model:
        from scipy.sparse import coo_array

        coded = inputs.shape[1] - round(self.missing * inputs.shape[1])
        each = self.split + (ABSORBERS if self.absorbed else 0)
        live = rng.permutation(self.latents)[round(self.dead * self.latents) :]
        if len(live) < (needed := coded * each + self.unrelated):
            raise InputError(
                f"The sparse code needs {needed} live latents and has {len(live)}. "
                "Raise encoder.latents, or lower encoder.dead."
            )
        of_concept, others = live[: coded * each].reshape(coded, each), live[coded * each :]

        def encode(factors: Array, rng: np.random.Generator) -> Sparse:
            rows, present = np.nonzero(factors[:, :coded] > 0.5)
            piece = rng.integers(self.split, size=len(rows))
            absorber = self.split + rng.integers(ABSORBERS, size=len(rows))
            fired = of_concept[present, np.where(rng.random(len(rows)) < self.absorbed, absorber, piece)]
            # One from each of so many runs of the other latents, so that none is drawn twice in a row.
            ends = np.linspace(0, len(others), self.unrelated + 1).astype(np.intp)
            noise = others[rng.integers(ends[:-1], ends[1:], size=(len(factors), self.unrelated))]
            places = (
                np.r_[rows, np.repeat(np.arange(len(factors)), self.unrelated)],
                np.r_[fired, noise.ravel()],
            )
            values = 0.5 + rng.random(len(places[0]), np.float32)
            return coo_array((values, places), shape=(len(factors), self.latents))

        return Model(encode)
