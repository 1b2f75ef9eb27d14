"""The encoder of a model that has already run."""

from dataclasses import dataclass

import numpy as np

from pipeline.core import Data, Encoder, Model, Reads, Representation, Store


@dataclass(frozen=True)
class Recorded(Encoder[None]):
    """The latents or strategy records stored in a file, as they are."""

    reads = Reads.LATENTS

    def training_inputs(self, data: Data, seed: int) -> None:
        return None

    def fit(self, inputs: None, rng: np.random.Generator) -> Model:
        return Model(lambda latents, rng: latents)

    def represent(self, model: Model, data: Data, seed: int, member: int, store: Store) -> Representation:
        return Representation.of_data(data, data.latents)
