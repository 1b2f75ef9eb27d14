"""What a network is given of an observation: an image or features, at which size, and on which scale."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from pipeline.core import InputError
from pipeline.core.arrays import Array

Observations = Literal["images", "features"]

MOST_CHANNELS = 4
LEAST_IMAGE_SIDE = 8
CONV_SIDE = 64
STRAY_SHARE = 0.025  # of the rows, at each end of a feature, that may lie far from the rest
ROWS_FOR_QUANTILES = 10_000


@dataclass(frozen=True)
class Layout:
    """The shape of one observation as it is stored, and as the network sees it."""

    stored: tuple[int, ...]
    seen: tuple[int, ...]  # (channels, height, width) of an image; the stored shape of features
    is_image: bool

    @classmethod
    def of(cls, shape: tuple[int, ...], declared: Observations | None, side: int | None = None) -> "Layout":
        """Return the layout of such observations. Images are shrunk until no side is longer than `side`.

        Raises InputError if the shape does not tell images from features, and nothing is `declared`.
        """
        shape = tuple(shape)
        if (declared or _plain_kind(shape)) == "features":
            return cls(shape, shape, is_image=False)
        if not _could_be_image(shape):
            raise InputError(
                f"encoder.observations=images, but an observation has shape {shape}. An image has a height "
                f"and a width, and up to {MOST_CHANNELS} channels before or after them."
            )
        channels, *sides = _channels_first(shape)
        shrinking = max(1, max(sides) / side) if side else 1
        return cls(shape, (channels, *(max(1, round(length / shrinking)) for length in sides)), is_image=True)

    @property
    def channels_last(self) -> bool:
        """Whether images are stored with a channel axis after their height and width."""
        return self.is_image and _has_channels_last(self.stored)

    @property
    def full_size(self) -> tuple[int, ...]:
        """(channels, height, width) of an image before it is shrunk."""
        return _channels_first(self.stored)

    @property
    def is_shrunk(self) -> bool:
        return self.is_image and self.seen != self.full_size

    def require_conv_size(self, option: str) -> None:
        if not (self.is_image and self.seen[1:] == (CONV_SIDE, CONV_SIDE)):
            raise InputError(
                f"encoder.{option}=conv needs images of {CONV_SIDE} x {CONV_SIDE} pixels, and it would be "
                f"given shape {self.seen}. Use encoder.{option}=dense or, on sprites, "
                f"world.resolution={CONV_SIDE}. A VAE shrinks larger images with "
                f"encoder.image_size={CONV_SIDE}."
            )

    def by_channel(self, rows: Array) -> Array:
        """Return the rows as (rows, channels, pixels). A feature is a channel with one pixel."""
        if not self.is_image:
            return rows.reshape(len(rows), -1, 1)
        rows = np.moveaxis(rows, -1, 1) if self.channels_last else rows
        return rows.reshape(len(rows), self.seen[0], -1)

    def by_value(self, of_channels: Array) -> Array:
        """Return each channel's number repeated for its pixels, in the order of a flattened observation."""
        if self.channels_last:
            return np.tile(of_channels, math.prod(self.stored) // len(of_channels))
        return of_channels.repeat(math.prod(self.stored) // len(of_channels))

    def usual_range(self, rows: Array) -> tuple[Array, Array]:
        """Return the least and the greatest value of each feature or channel, without stray rows.

        A value is stray if it lies further outside the central 95% of the rows than that range is wide.
        """
        values = self.by_channel(rows)
        lows, highs = (values.min(2), values.max(2)) if self.is_image else (values[..., 0], values[..., 0])
        if self.is_image and rows.dtype == np.uint8:  # the colours of a picture have one unit
            lows, highs = lows.min(1, keepdims=True), highs.max(1, keepdims=True)
        some = slice(None, None, 1 + len(rows) // ROWS_FOR_QUANTILES)
        bottom = np.quantile(lows[some].astype(np.float64), STRAY_SHARE, axis=0, method="lower")
        top = np.quantile(highs[some].astype(np.float64), 1 - STRAY_SHARE, axis=0, method="higher")
        reach = np.where(top > bottom, top - bottom, np.inf)  # a rare feature is all in its tail
        low = np.min(lows, 0, where=lows >= bottom - reach, initial=lows.max())
        high = np.max(highs, 0, where=highs <= top + reach, initial=highs.min())
        return low.astype(np.float64), high.astype(np.float64)


def _plain_kind(shape: tuple[int, ...]) -> Observations:
    if not _could_be_image(shape):
        return "features"
    short, long = sorted(_channels_first(shape)[1:])
    if short < LEAST_IMAGE_SIDE:
        return "features"
    if short == long or (len(shape) == 3 and long <= 2 * short):
        return "images"
    raise InputError(
        f"An observation has shape {shape}, which could be an image or a series of several channels. Set "
        "encoder.observations=images to give all its pixels one scale, or encoder.observations=features to "
        "give each its own."
    )


def _could_be_image(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 or (len(shape) == 3 and min(shape[0], shape[2]) <= MOST_CHANNELS)


def _has_channels_last(shape: tuple[int, ...]) -> bool:
    return len(shape) == 3 and shape[2] <= MOST_CHANNELS


def _channels_first(shape: tuple[int, ...]) -> tuple[int, ...]:
    if len(shape) == 2:
        return (1, *shape)
    return (shape[2], *shape[:2]) if _has_channels_last(shape) else shape
