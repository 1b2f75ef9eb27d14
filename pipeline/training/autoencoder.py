"""The variational autoencoder. Its relatives change only `regulariser` or `posteriors`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Literal

import numpy as np

from pipeline.core import Data, InputError, Model, Note, Reads, Table, ViewPairs
from pipeline.core.arrays import Array, as_array
from pipeline.core.encoder import Fit
from pipeline.core.options import Count, Positive
from pipeline.core.rows import Rows
from pipeline.training.decodings import decodings
from pipeline.training.layout import Layout, Observations
from pipeline.training.losses import Posterior
from pipeline.training.rows import FreshRows, random_rows
from pipeline.training.targets import Target, check_target
from pipeline.training.torch_encoder import AtLeastTwo, Objective, Step, TorchEncoder

if TYPE_CHECKING:
    from torch import Tensor, nn

    from pipeline.training.networks import Rescale

VaeInputs = Rows | FreshRows | ViewPairs

STANDARD_PIXELS = 64 * 64  # the size for which papers state their weights
SMALL_SIDE = 16
IMAGE_HIDDEN, FEATURE_HIDDEN = (128, 64), (64, 64)
GAUSSIAN_NOISE = 0.1
ROWS_FOR_SCALE = 2048
MOST_TRAINING_BYTES = 4 * 2**30
LEAST_PROBABILITY = 1e-3


@dataclass(frozen=True, kw_only=True)
class Vae(TorchEncoder[VaeInputs, Model]):
    """The variational autoencoder (Kingma & Welling 2014).

    The loss is the reconstruction error plus `regulariser`. The latents are the posterior means, and the
    metrics also get the log-variances. To add a method, subclass it:

        @dataclass(frozen=True, kw_only=True)
        class Capacity(Vae):
            nats: float = 5.0

            def regulariser(self, q):
                return 30 * (q.kl - self.nats).abs()

    With `reads = Reads.PAIRS`, a batch holds the first views of `batch_size` pairs and then their second
    views, so `q.mean.chunk(2)` parts them. conf/encoder/vae.yaml explains the options.
    """

    latents: Count = 6
    observations: Observations | None = None
    image_size: Count | None = None
    network: Literal["dense", "conv"] | Target = "dense"
    decoder: Literal["broadcast", "dense", "conv"] | Target | None = None
    hidden: tuple[Count, ...] | None = None
    likelihood: Literal["gaussian", "bernoulli"] | None = None
    noise: Positive | None = None
    training_rows: AtLeastTwo | None = None
    steps: Step = 4000
    batch_size: AtLeastTwo = 32
    learning_rate: Positive = 5e-3

    def regulariser(self, q: Posterior) -> "Tensor":
        """Return the scalar that is added to the reconstruction error of this batch."""
        return q.kl

    def posteriors(self, mean: "Tensor", logvar: "Tensor") -> tuple["Tensor", "Tensor"]:
        """Return the means and log-variances that training samples from. By default, the network's own."""
        return mean, logvar

    def critic(self) -> "nn.Module | None":
        """Return a further network for `regulariser` to train, if the method has one."""
        return None

    def reconstruction_error(self, decoded: "Tensor", scaled: "Tensor", layout: Layout) -> "Tensor":
        """Return -log p(x | z) up to a constant, averaged over the batch.

        An image counts as 64 x 64 pixels whatever its size, so a regulariser's weight keeps its meaning.
        """
        from torch.nn import functional

        weight = STANDARD_PIXELS / math.prod(layout.seen[1:]) if layout.is_image else 1
        if self._is_bernoulli(layout):
            error = functional.binary_cross_entropy_with_logits(decoded, scaled.clamp(0, 1), reduction="sum")
            return error * weight / len(scaled)
        variance = (self.noise or GAUSSIAN_NOISE) ** 2 / weight
        return functional.mse_loss(decoded, scaled, reduction="sum") / (2 * variance * len(scaled))

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.network, dict):
            check_target("network", self.network, shape=(), outputs=2 * self.latents)
        if isinstance(self.decoder, dict):
            check_target("decoder", self.decoder, shape=(), latents=self.latents)
        if self.noise and self.likelihood == "bernoulli":
            raise InputError("encoder.noise has no effect with encoder.likelihood=bernoulli. Remove one.")
        if self.training_rows and self.reads is Reads.PAIRS:
            raise InputError("encoder.training_rows has no effect on an encoder of pairs. Remove it.")

    def check_shape(self, shape: tuple[int, ...]) -> None:
        layout = self._layout(shape)
        decoder = self._decoder_kind(layout.is_image)
        for option, kind in (("network", self.network), ("decoder", decoder)):
            if kind == "conv":
                layout.require_conv_size(option)
        if not layout.is_image and (self.image_size or decoder == "broadcast"):
            option = "image_size" if self.image_size else "decoder=broadcast"
            raise InputError(f"encoder.{option} needs images, and the observations are {shape} features.")
        if self.hidden is not None and "dense" not in (self.network, decoder):
            raise InputError("encoder.hidden has no effect, since neither network is dense. Remove it.")

    def fresh_rows(self) -> int:
        return self.training_rows or ROWS_FOR_SCALE

    def training_inputs(self, data: Data, seed: int) -> VaeInputs:
        if data.sampler is None or self.training_rows or self.reads is not Reads.OBSERVATIONS:
            return super().training_inputs(data, seed)
        world = data.sampler.training_world()
        shape = data.inputs(self.reads).shape[1:]
        return FreshRows(shape, lambda count, rng: world.observe(world.sample(count, rng)))

    def prepare(self, inputs: VaeInputs, rng: np.random.Generator) -> tuple["nn.Module", Objective]:
        import torch

        layout = self._layout(_observation_shape(inputs))
        rows, row_count, draw_batch = self._batches(inputs, rng)
        rescale = self._rescale(layout, rows)
        if layout.is_shrunk and self.image_size is None:
            layout = rescale.keep_detail(rows)
        parts = self._parts(rescale, rescale(rows.mean(0, np.float64)[None]).mean().item())
        critic = dict(parts.items()).get("critic")

        def objective(step: int) -> dict[str, "Tensor"]:
            scaled = rescale(draw_batch())
            mean, logvar = self.posteriors(*parts["encoder"](scaled).chunk(2, dim=1))
            sample = mean + (logvar / 2).exp() * torch.randn_like(mean)
            q = Posterior(mean, logvar, sample, row_count, step, critic)
            error = self.reconstruction_error(parts["decoder"](sample), scaled, layout)
            return {"loss": error + self.regulariser(q), "reconstruction": error, "kl": q.kl, **q.terms}

        return parts, objective

    def restore(self, fit: Fit, inputs: VaeInputs) -> Model:
        import torch

        from pipeline.training.networks import Rescale

        seen = tuple(fit.weights["rescale.seen"].tolist())
        layout = replace(self._layout(_observation_shape(inputs)), seen=seen)
        rescale, values_each = Rescale(layout, self.device), math.prod(layout.stored)
        parts = self.load(partial(self._parts, rescale, 0.5), fit)

        def posterior(half: int, batch: Array) -> Array:
            both = self.apply(lambda rows: parts["encoder"](rescale(rows)), batch, values_each)
            return np.ascontiguousarray(np.hsplit(both, 2)[half])

        def decoded(latents: Array) -> "Tensor":
            output = parts["decoder"](torch.tensor(latents, dtype=torch.float32, device=self.device))
            return rescale.undo(output.sigmoid() if self._is_bernoulli(layout) else output)

        def decode(latents: Array) -> Array:
            return self.apply(decoded, np.ascontiguousarray(latents), values_each)

        def artifacts(scored: Rows) -> dict[str, Table | bytes]:
            return decodings(scored, layout, mean, decode)

        mean, logvar = partial(posterior, 0), partial(posterior, 1)
        notes = list(fit.notes)
        if layout.is_shrunk:
            sides = " x ".join(map(str, layout.seen[1:]))
            notes.append(Note("shrunk_images", f"The network saw images shrunk to {sides} pixels."))
        return Model(lambda batch, rng: mean(batch), decode, tuple(notes), logvar, fit.curves, artifacts)

    def _batches(self, inputs: VaeInputs, rng: np.random.Generator) -> tuple[Array, int, Callable[[], Array]]:
        """Return some rows to take the scale from, the size of the training set, and what draws a batch."""
        drawn = max(2, self.steps * self.batch_size)
        if isinstance(inputs, FreshRows):
            return inputs.draw(ROWS_FOR_SCALE, rng), drawn, partial(inputs.draw, self.batch_size, rng)
        if isinstance(inputs, ViewPairs):
            first_views = inputs.draw(ROWS_FOR_SCALE, rng)[0]
            return first_views, 2 * drawn, lambda: np.concatenate(inputs.draw(self.batch_size, rng))
        first = as_array(inputs[:1], "observations")
        count = min(inputs.shape[0], self.training_rows or max(2, MOST_TRAINING_BYTES // first.nbytes))
        rows = random_rows(inputs, count, first.dtype, rng)
        return rows, count, lambda: rows[rng.integers(count, size=self.batch_size)]

    def _rescale(self, layout: Layout, rows: Array) -> "Rescale":
        from pipeline.training.networks import Rescale

        low, high = layout.usual_range(rows)
        if self.network == "conv" and rows.dtype == np.uint8 and high.max() > 1:  # papers divide bytes by 255
            low, high = np.zeros(1), np.full(1, 255.0)
        return Rescale(layout, self.device).to_unit_range(low, high)

    def _parts(self, rescale: "Rescale", mean_value: float) -> "nn.ModuleDict":
        """Return the untrained networks. `mean_value` is the mean of the scaled observations."""
        from torch import nn

        from pipeline.training.networks import decoder_network, encoder_network

        layout = rescale.layout
        self.check_shape(layout.stored)
        if self._is_bernoulli(layout):
            probability = min(max(mean_value, LEAST_PROBABILITY), 1 - LEAST_PROBABILITY)
            mean_value = math.log(probability / (1 - probability))
        usual_hidden = IMAGE_HIDDEN if layout.is_image else FEATURE_HIDDEN
        hidden, decoder = (
            usual_hidden if self.hidden is None else self.hidden,
            self._decoder_kind(layout.is_image),
        )
        parts = {
            "rescale": rescale,
            "encoder": encoder_network(self.network, layout, hidden, 2 * self.latents),
            "decoder": decoder_network(decoder, layout, hidden, self.latents, mean_value),
            "critic": self.critic(),
        }
        return nn.ModuleDict({name: part for name, part in parts.items() if part is not None})

    def _layout(self, shape: tuple[int, ...]) -> Layout:
        small = self.network == "dense" and self._decoder_kind(is_image=True) == "broadcast"
        return Layout.of(shape, self.observations, self.image_size or (SMALL_SIDE if small else None))

    def _decoder_kind(self, is_image: bool) -> str | Target:
        if self.decoder is not None:
            return self.decoder
        if self.network == "conv":
            return "conv"
        return "broadcast" if is_image else "dense"

    def _is_bernoulli(self, layout: Layout) -> bool:
        return self.likelihood == "bernoulli" if self.likelihood else layout.is_image and not self.noise


def _observation_shape(inputs: VaeInputs) -> tuple[int, ...]:
    return inputs.shape if isinstance(inputs, FreshRows | ViewPairs) else inputs.shape[1:]
