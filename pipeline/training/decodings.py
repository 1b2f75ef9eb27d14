"""What a decoder has learned, as artifacts: its reconstructions, and a traversal of each latent."""

import io
from collections.abc import Callable, Sequence

import numpy as np

from pipeline.core import Table
from pipeline.core.arrays import Array, as_array
from pipeline.core.rows import Rows
from pipeline.core.seeds import stream
from pipeline.training.layout import Layout

ROWS_DECODED = 256
IMAGES_SHOWN = 12
TRAVERSED = np.linspace(-2, 2, 9)  # in standard deviations of the prior
LEAST_TILE_PIXELS = 64
GAP_PIXELS, LEFT_MARGIN, TOP_MARGIN = 2, 90, 18

Map = Callable[[Array], Array]


def decodings(scored: Rows, layout: Layout, encode: Map, decode: Map) -> dict[str, Table | bytes]:
    """Return pictures of some random rows if they are images, and tables by feature otherwise.

    `reconstructions` shows images above their reconstructions. `traversals` has a line for each latent, which
    runs from -2 to 2 while the others keep their values for the first of those images.
    """
    count = min(IMAGES_SHOWN if layout.is_image else ROWS_DECODED, scored.shape[0])
    numbers = stream(0, "decodings").choice(scored.shape[0], count, replace=False)
    rows = as_array(scored[numbers], "observations")
    latents = encode(rows)
    swept = np.eye(latents.shape[1], dtype=bool)[:, None]
    traversals = np.stack([decode(path) for path in np.where(swept, TRAVERSED[:, None], latents[0])])
    latent_names = [f"z{j}" for j in range(len(traversals))]
    if not layout.is_image:
        return _tables(rows.reshape(count, -1).astype(np.float64), decode(latents), traversals, latent_names)
    black, white = float(rows.min()), float(rows.max())

    def picture(grid: Array, lines: Sequence[str], columns: Sequence[str]) -> bytes:
        return _mosaic(_as_rgb((grid - black) / (white - black or 1), layout), lines, columns)

    pairs, row_names = np.stack([rows, decode(latents)]), [f"row {number}" for number in numbers]
    return {
        "reconstructions": picture(pairs, ["image", "reconstruction"], row_names),
        "traversals": picture(traversals, latent_names, [f"{value:g}" for value in TRAVERSED]),
    }


def _tables(rows: Array, rebuilt: Array, traversals: Array, latents: list[str]) -> dict[str, Table | bytes]:
    features = [f"x{j}" for j in range(rows.shape[1])]
    spread = np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.nan)
    r2 = 1 - ((rebuilt.reshape(rows.shape) - rows) ** 2).mean(axis=0) / spread**2
    ranges = np.ptp(traversals, axis=1).reshape(len(latents), -1) / spread
    return {
        "reconstructions": Table(r2[:, None], features, ["R²"], row_title="feature", figure=None),
        "traversals": Table(ranges, latents, features, column_title="feature", figure=None),
    }


def _as_rgb(grid: Array, layout: Layout) -> Array:
    """Return (lines, columns, height, width, 3) bytes, from lines and columns of images on [0, 1]."""
    if not layout.channels_last:
        grid = np.moveaxis(grid.reshape(*grid.shape[:2], *layout.full_size), 2, -1)
    colours = [0, 1, 2] if grid.shape[-1] >= 3 else [0, 0, 0]
    return np.rint(255 * grid[..., colours].clip(0, 1)).astype(np.uint8)


def _mosaic(tiles: Array, lines: Sequence[str], columns: Sequence[str]) -> bytes:
    """Return a PNG of the tiles, with a label left of each line and above each column."""
    from PIL import Image, ImageDraw

    zoom = -(-LEAST_TILE_PIXELS // tiles.shape[3])
    tiles = tiles.repeat(zoom, axis=2).repeat(zoom, axis=3)
    down, across = tiles.shape[2] + GAP_PIXELS, tiles.shape[3] + GAP_PIXELS
    picture = Image.new("RGB", (LEFT_MARGIN + across * len(columns), TOP_MARGIN + down * len(lines)), "white")
    pen = ImageDraw.Draw(picture)
    for column, label in enumerate(columns):
        pen.text((LEFT_MARGIN + across * column + (across - pen.textlength(label)) / 2, 3), label, "black")
    for line, label in enumerate(lines):
        top = TOP_MARGIN + down * line
        pen.text((LEFT_MARGIN - 6 - pen.textlength(label), top + down / 2 - 6), label, "black")
        for column, tile in enumerate(tiles[line]):
            picture.paste(Image.fromarray(tile), (LEFT_MARGIN + across * column, top))
    buffer = io.BytesIO()
    picture.save(buffer, "PNG")
    return buffer.getvalue()
