"""A world of images that are drawn on demand, so it needs no download and can be intervened on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.core.arrays import Array
from pipeline.worlds.grid import PRESETS
from pipeline.worlds.image_grid import ImageGrid

SIZES = PRESETS["dsprites"]
# In widths of the image. With smaller or sharper sprites, a dense decoder no longer disentangles.
RADII = (0.15, 0.30)
CENTRES = (0.3, 0.7)
EDGE = 1 / 8
PIXELS_AT_ONCE = 2**15  # so that the temporaries stay in the processor's cache


@dataclass(frozen=True)
class Sprites(ImageGrid):
    """Images of a white square, ellipse or triangle on black, with the five factors of dSprites.

    An observation is (resolution, resolution) float32 in [0, 1].
    """

    resolution: Annotated[int, Field(ge=8, le=512)] = 16

    default_pair = ("x", "y")

    def __post_init__(self) -> None:
        _ = self.pair_columns  # which checks the pair

    def factor_sizes(self) -> Mapping[str, int]:
        return SIZES

    def unordered_factors(self) -> Sequence[str]:
        return ["shape"]

    def observe(self, values: Array) -> Array:
        images = np.zeros((len(values), self.resolution, self.resolution), np.float32)
        shapes, batch = np.rint(values[:, 0] * (len(OUTLINES) - 1)), PIXELS_AT_ONCE // self.resolution**2 + 1
        for shape, outline in enumerate(OUTLINES):
            rows = np.flatnonzero(shapes == shape)
            for part in np.split(rows, range(batch, len(rows), batch)):
                distance = outline(*self._sprite_coordinates(values[part]))
                images[part] = np.clip(0.5 - distance / EDGE, 0, 1)
        return images

    def _sprite_coordinates(self, values: Array) -> tuple[Array, Array, Array]:
        """Return each pixel's position across and along each sprite, from its centre, and the radii."""
        _, scale, orientation, x, y = values.astype(np.float32).T[:, :, None, None]
        pixels = (np.arange(self.resolution, dtype=np.float32) + 0.5) / self.resolution
        right, down = pixels - _between(CENTRES, x), pixels[:, None] - _between(CENTRES, y)
        # The last orientation is one step short of a full turn, which would repeat the first.
        angle = orientation * (2 * np.pi * (1 - 1 / SIZES["orientation"]))
        cos, sin = np.cos(angle), np.sin(angle)
        return cos * right + sin * down, cos * down - sin * right, _between(RADII, scale)


def _between(ends: tuple[float, float], share: Array) -> Array:
    return ends[0] + (ends[1] - ends[0]) * share


# Each returns roughly the distance to the shape's outline, negative inside it.
def _square(across: Array, along: Array, radius: Array) -> Array:
    return np.maximum(np.abs(across), np.abs(along)) - 0.75 * radius


def _ellipse(across: Array, along: Array, radius: Array) -> Array:
    return 0.7 * (np.sqrt(across**2 + (along / 0.55) ** 2) - radius)


def _triangle(across: Array, along: Array, radius: Array) -> Array:
    return np.maximum((3**0.5 * np.abs(across) + along) / 2, -along) - radius / 2


OUTLINES = (_square, _ellipse, _triangle)
