"""The networks of the trained encoders. Importing this module loads PyTorch.

Each takes or gives a batch of observations in their `Layout.seen` shape.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.training.layout import Layout
from pipeline.training.targets import TARGET, Target, build_target

CONV_MAP = (64, 4, 4)  # what four convolutions of stride 2 leave of 64 x 64 pixels
CONV_HIDDEN = 256
CONV_ROWS_AT_ONCE = 16
LEAST_KEPT_VARIANCE, ROWS_FOR_DETAIL = 1 / 3, 128  # at 16 pixels, dSprites keeps over three quarters
BROADCAST_WIDTH = 32
FIRST_SLOPE = 0.4
COORDINATE_GAIN = 3.0  # sharper functions of the place are learned sooner

Activation = Callable[[], nn.Module]


def relu() -> nn.Module:
    return nn.ReLU(inplace=True)


def dense(widths: Sequence[int], activation: Activation = relu) -> nn.Sequential:
    """Return linear layers between these widths, with no activation after the last."""
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), activation())]
    return nn.Sequential(*layers[:-1])


def encoder_network(
    kind: str | Target, layout: Layout, hidden: Sequence[int], outputs: int, activation: Activation = relu
) -> nn.Module:
    """Return a network from observations to (rows, outputs): dense, conv, or the user's own."""
    if not isinstance(kind, str):
        return UsersNetwork("network", kind, (outputs,), shape=layout.seen, outputs=outputs)
    if kind == "dense":
        return nn.Sequential(
            _Flatten(layout.is_image), *dense([math.prod(layout.seen), *hidden, outputs], activation)
        )
    # The convolutional encoder and decoder are those of disentanglement_lib (Locatello et al. 2019).
    network = nn.Sequential(
        _FewRowsAtOnce(
            *(nn.Conv2d(layout.seen[0], 32, 4, stride=2, padding=1), activation()),
            *(nn.Conv2d(32, 32, 4, stride=2, padding=1), activation()),
        ),
        *(nn.Conv2d(32, 64, 2, stride=2), activation()),
        *(nn.Conv2d(64, 64, 2, stride=2), activation()),
        _Flatten(is_image=True),
        *dense([math.prod(CONV_MAP), CONV_HIDDEN, outputs], activation),
    )
    return _channels_last(with_glorot_weights(network))


def decoder_network(
    kind: str | Target, layout: Layout, hidden: Sequence[int], latents: int, first_output: float
) -> nn.Module:
    """Return a network from latents to observations. The small ones start by giving about `first_output`."""
    if not isinstance(kind, str):
        return UsersNetwork("decoder", kind, layout.seen, shape=layout.seen, latents=latents)
    if kind == "broadcast":
        return BroadcastDecoder(layout.seen, latents, first_output)
    if kind == "dense":
        layers = dense([latents, *reversed(hidden), math.prod(layout.seen)])
        nn.init.constant_(layers[-1].get_parameter("bias"), first_output)
        return nn.Sequential(*layers, _Unflatten(layout.seen, layout.is_image))
    network = nn.Sequential(
        *dense([latents, CONV_HIDDEN, math.prod(CONV_MAP)]),
        *(relu(), _Unflatten(CONV_MAP, is_image=True)),
        *(nn.ConvTranspose2d(64, 64, 4, stride=2, padding=1), relu()),
        _FewRowsAtOnce(
            *(nn.ConvTranspose2d(64, 32, 4, stride=2, padding=1), relu()),
            *(nn.ConvTranspose2d(32, 32, 4, stride=2, padding=1), relu()),
            ToPixels(32, layout.seen[0]),
        ),
    )
    return _channels_last(with_glorot_weights(network))


def with_glorot_weights(network: nn.Sequential) -> nn.Sequential:
    """Return the network with the first weights that TensorFlow gives, which the literature's have."""
    for weight in network.parameters():
        if weight.ndim == 1:
            nn.init.zeros_(weight)
        else:
            nn.init.xavier_uniform_(weight)
    return network


class BroadcastDecoder(nn.Module):
    """One small network gives each pixel from the latents and its coordinates (Watters et al. 2019)."""

    coordinates: Tensor

    def __init__(self, shape: tuple[int, ...], latents: int, first_output: float) -> None:
        super().__init__()
        channels, *sides = shape
        self.of_latents, self.of_place = nn.Linear(latents, BROADCAST_WIDTH), nn.Linear(2, BROADCAST_WIDTH)
        # Units that start along the diagonals lead Adam, more often, to latents along the image's own axes.
        self.of_place.weight.data.sign_().mul_(FIRST_SLOPE)
        self.pixel = nn.Sequential(relu(), *dense([BROADCAST_WIDTH, BROADCAST_WIDTH, channels]))
        nn.init.constant_(self.pixel[-1].get_parameter("bias"), first_output)
        self.as_image = _Unflatten(shape, is_image=True)
        coordinates = torch.cartesian_prod(*(torch.linspace(-1, 1, side) for side in sides))
        self.register_buffer("coordinates", coordinates, persistent=False)

    def forward(self, latents: Tensor) -> Tensor:
        # The first layer is linear, so its two parts are computed apart and not for every pixel of every row.
        hidden = self.of_latents(latents)[:, None] + COORDINATE_GAIN * self.of_place(self.coordinates)
        return self.as_image(self.pixel(hidden.flatten(0, 1)).reshape(len(latents), -1))


class ToPixels(nn.ConvTranspose2d):
    """A 4 x 4 transposed convolution of stride 2, in a form that is quick for few output channels.

    Each 2 x 2 block of pixels depends on 2 x 2 places of the input. So one plain convolution gives the
    blocks, with four times the channels, which fills the processor's vectors better.
    """

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, 4, stride=2, padding=1)

    def forward(self, input: Tensor, output_size: list[int] | None = None) -> Tensor:
        assert self.bias is not None
        inputs, outputs = self.in_channels, self.out_channels
        # The axes are (input, output, place down, pixel down, place across, pixel across).
        kernel = self.weight.reshape(inputs, outputs, 2, 2, 2, 2).flip(2, 4).permute(3, 5, 1, 0, 2, 4)
        blocks = functional.conv2d(input, kernel.reshape(-1, inputs, 2, 2), self.bias.repeat(4), padding=1)
        rows, _, down, across = blocks.shape
        lines = blocks.permute(0, 2, 3, 1).reshape(rows, down, across, 2, 2 * outputs).transpose(2, 3)
        return lines.reshape(rows, 2 * down, 2 * across, outputs)[:, 1:-1, 1:-1].permute(0, 3, 1, 2)


class Critic(nn.Sequential):
    """Gives the log-odds that latents are as the encoder gave them, and not shuffled."""

    def __init__(self, latents: int, hidden: Sequence[int], logits: int) -> None:
        super().__init__(*dense([latents, *hidden, logits], lambda: nn.LeakyReLU(0.2)))

    def forward(self, latents: Tensor) -> Tensor:
        logits = super().forward(latents)
        return logits if logits.shape[1] == 1 else logits[:, :1] - logits[:, 1:]


class UsersNetwork(nn.Module):
    """The module that an option names, with a check of what it gives."""

    def __init__(self, option: str, target: Target, gives: tuple[int, ...], **arguments: object) -> None:
        super().__init__()
        self.name, self.gives = f"encoder.{option}: {target[TARGET]}", gives
        self.module = build_target(option, target, **arguments)
        if not isinstance(self.module, nn.Module):
            raise InputError(f"{self.name} must give a torch.nn.Module, not a {type(self.module).__name__}.")

    def forward(self, batch: Tensor) -> Tensor:
        precision = next(self.module.parameters(), batch).dtype  # such as bfloat16
        output, expected = self.module(batch.to(precision).contiguous()), (len(batch), *self.gives)
        given = tuple(output.shape) if isinstance(output, Tensor) else f"a {type(output).__name__}"
        if given != expected:
            raise InputError(f"{self.name} must return one tensor of shape {expected}, and returned {given}.")
        return output.float()


class Rescale(nn.Module):
    """Takes an array of observations to the float32 tensor that a network sees. The fit stores its scale.

    A value becomes (x - origin) / unit. One that lies further from the usual range than that range is wide
    is first moved to that distance, so that a stray row cannot swamp the loss.
    """

    def __init__(self, layout: Layout, device: str) -> None:
        super().__init__()
        self.layout, self.device = layout, device
        self.scale = np.array([[0], [1], [-np.inf], [np.inf]])  # origin, unit, least and most of each value
        self.register_buffer("seen", torch.tensor(layout.seen))  # so that a stored fit knows its size

    def to_unit_range(self, low: Array, high: Array) -> "Rescale":
        """Map each channel's usual range to [0, 1], and return self. A constant is only shifted."""
        width = np.where(high > low, high - low, 1)
        self.scale = np.array([self.layout.by_value(row) for row in (low, width, low - width, high + width)])
        return self

    def keep_detail(self, rows: Array) -> Layout:
        """Double the side of shrunk images until a third of their variance is left. Return that layout."""
        stored, side = self.layout.stored, max(self.layout.seen[1:])

        def variance(side: int | None) -> float:
            self.layout = Layout.of(stored, "images", side)
            return self(rows[:: 1 + len(rows) // ROWS_FOR_DETAIL]).var(0).mean().item()

        least = LEAST_KEPT_VARIANCE * variance(None)
        while variance(side) < least:
            side *= 2
        self.seen = torch.tensor(self.layout.seen)
        return self.layout

    def standardising(self, rows: Array) -> "Rescale":
        """Give each channel of these rows a mean of 0 and a standard deviation of 1, and return self."""
        self.to_unit_range(*self.layout.usual_range(rows))
        clipped = rows.reshape(len(rows), -1).clip(*self.scale[2:])
        values = self.layout.by_channel(clipped.reshape(rows.shape))
        mean, spread = values.mean((0, 2)), values.std((0, 2))
        self.scale[:2] = self.layout.by_value(mean), self.layout.by_value(np.where(spread > 0, spread, 1))
        return self

    def forward(self, rows: Array) -> Tensor:
        # In the rows' own precision, lest a large offset round the differences away. Some GPUs lack float64.
        origin, unit, least, most = self.scale.astype(np.result_type(rows, np.float32))
        values = (rows.reshape(len(rows), -1).clip(least, most) - origin) / unit
        if np.isnan(values).any():
            raise InputError("An observation has a missing value.")
        scaled = torch.from_numpy(values.astype(np.float32, copy=False).reshape(rows.shape)).to(self.device)
        if not self.layout.is_image:
            return scaled
        images = scaled.permute(0, 3, 1, 2) if self.layout.channels_last else scaled
        images = images.reshape(len(rows), *self.layout.full_size)
        if self.layout.is_shrunk:
            return functional.interpolate(images, self.layout.seen[1:], mode="area")
        return images

    def undo(self, scaled: Tensor) -> Tensor:
        """Return what a decoder gave, in the shape and the units of the stored observations."""
        scaled = scaled.cpu()
        if self.layout.is_image:
            scaled = functional.interpolate(scaled, self.layout.full_size[1:], mode="nearest-exact")
            scaled = scaled.permute(0, 2, 3, 1) if self.layout.channels_last else scaled
        origin, unit, *_ = torch.tensor(self.scale)
        values = scaled.reshape(len(scaled), -1) * unit + origin
        return values.reshape(len(values), *self.layout.stored)

    def get_extra_state(self) -> Tensor:
        return torch.tensor(self.scale)

    def set_extra_state(self, state: Tensor) -> None:
        self.scale = state.numpy()


def _channels_last(network: nn.Sequential) -> nn.Module:
    """Return the network with a pixel's channels side by side in memory, where convolutions are fastest."""
    return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]


class _FewRowsAtOnce(nn.Sequential):
    """Layers with large maps. On a CPU, a few rows at a time keep them in its cache."""

    def forward(self, batch: Tensor) -> Tensor:
        parts = batch.split(CONV_ROWS_AT_ONCE if batch.is_cpu else len(batch))
        return torch.cat([*map(super().forward, parts)])


class _Flatten(nn.Module):
    """Flattens each row. An image is read pixel by pixel, which needs no copy if its channels lie last."""

    def __init__(self, is_image: bool) -> None:
        super().__init__()
        self.is_image = is_image

    def forward(self, rows: Tensor) -> Tensor:
        return (rows.permute(0, 2, 3, 1) if self.is_image else rows).reshape(len(rows), -1)


class _Unflatten(nn.Module):
    """The inverse of `_Flatten`."""

    def __init__(self, shape: tuple[int, ...], is_image: bool) -> None:
        super().__init__()
        self.shape, self.is_image = shape, is_image

    def forward(self, rows: Tensor) -> Tensor:
        if not self.is_image:
            return rows.reshape(len(rows), *self.shape)
        channels, height, width = self.shape
        return rows.reshape(len(rows), height, width, channels).permute(0, 3, 1, 2)
