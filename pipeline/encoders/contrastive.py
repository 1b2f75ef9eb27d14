"""An encoder that learns from pairs of views."""

import math
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from pipeline.core import InputError, Model, Reads
from pipeline.core.arrays import Array
from pipeline.core.data import ViewPairs
from pipeline.core.encoder import Fit
from pipeline.core.options import Count
from pipeline.training.layout import Layout, Observations
from pipeline.training.losses import info_nce
from pipeline.training.targets import Target, check_target
from pipeline.training.torch_encoder import AtLeastTwo, Objective, Step, TorchEncoder

if TYPE_CHECKING:
    from torch import Tensor, nn

MOST_DEFAULT_LATENTS = 32
HIDDEN = (64, 64, 64)
NEGATIVE_SLOPE = 0.1
OUTPUT_GAIN = 4.0  # the latents must spread far to tell rows apart, and this saves the steps to get there
STANDARDISING_ROWS = 2048


@dataclass(frozen=True, kw_only=True)
class Contrastive(TorchEncoder[ViewPairs, Model]):
    """InfoNCE on pairs of views (Zimmermann et al. 2021), which pulls a row toward its own second view."""

    latents: Count | None = None  # None is as many as an observation has values, up to 32
    norm: Literal[1, 2] | None = None  # L1 or squared L2 distances; None takes the one that suits the pairs
    observations: Observations | None = None
    network: Literal["dense", "conv"] | Target = "dense"
    hidden: tuple[Count, ...] | None = None
    steps: Step = 3000
    batch_size: AtLeastTwo = 128

    reads = Reads.PAIRS

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.network, dict):
            check_target("network", self.network, shape=(), outputs=self.latents)
        if self.hidden is not None and self.network != "dense":
            raise InputError("encoder.hidden has no effect, since the network is not dense. Remove it.")

    def check_shape(self, shape: tuple[int, ...]) -> None:
        layout = Layout.of(shape, self.observations)
        if self.network == "conv":
            layout.require_conv_size("network")

    def prepare(self, inputs: ViewPairs, rng: np.random.Generator) -> tuple["nn.Module", Objective]:
        network = self._network(inputs.shape, inputs.draw(STANDARDISING_ROWS, rng)[0])
        norm = self.norm or inputs.norm

        def objective(step: int) -> dict[str, "Tensor"]:
            latents = OUTPUT_GAIN * network(np.concatenate(inputs.draw(self.batch_size, rng)))
            first, second = latents.chunk(2)
            return {"loss": info_nce(first, second, norm)}

        return network, objective

    def restore(self, fit: Fit, inputs: ViewPairs) -> Model:
        network = self.load(partial(self._network, inputs.shape), fit)

        def encode(batch: Array, rng: np.random.Generator) -> Array:
            return OUTPUT_GAIN * self.apply(network, batch, math.prod(inputs.shape))

        return Model(encode, notes=fit.notes, curves=fit.curves)

    def _network(self, shape: tuple[int, ...], rows: Array | None = None) -> "nn.Sequential":
        """Return the untrained network, which first standardises observations as it would these rows."""
        from torch import nn

        from pipeline.training.networks import Rescale, encoder_network

        self.check_shape(shape)
        layout = Layout.of(shape, self.observations)
        rescale = Rescale(layout, self.device)
        latents = self.latents or min(math.prod(shape), MOST_DEFAULT_LATENTS)
        hidden = HIDDEN if self.hidden is None else self.hidden
        layers = encoder_network(self.network, layout, hidden, latents, lambda: nn.LeakyReLU(NEGATIVE_SLOPE))
        return nn.Sequential(rescale if rows is None else rescale.standardising(rows), layers)
