"""The encoder of a model that has already run."""

from dataclasses import dataclass

import numpy as np

from pipeline.core import Encoder, Model, Reads
from pipeline.core.representation import Rows


@dataclass(frozen=True)
class Recorded(Encoder):
    """The latents stored in a file, as they are."""

    reads = Reads.LATENTS

    def fit(self, inputs: Rows, rng: np.random.Generator) -> Model:
        return Model(lambda latents, rng: latents)
