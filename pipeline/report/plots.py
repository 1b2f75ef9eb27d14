"""Heatmaps and bars, as every figure draws them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pipeline.report import canvas, statistics
from pipeline.report.canvas import label
from pipeline.report.palette import COLOURS
from pipeline.report.wording import number

MOST_TICKS, MOST_PRINTED, MOST_FAINT, FAINT = 80, 1500, 150, 0.1
TILE_WIDTH, TILE_HEIGHT = 0.25, 0.16  # inches


def heatmaps(
    matrices: Mapping[str, pd.DataFrame],
    unit: str,
    *,
    shades: pd.DataFrame | None = None,
    more_panels: Sequence[str] = (),
    **style: Any,
) -> tuple[Figure, list[Axes]]:
    """Draw each matrix under its title, on one scale of colour, with whole names and its values in print.

    Args:
        unit: the label of the colour bar.
        shades: the colours' values, if they are not those of the one matrix.
        more_panels: the titles of empty panels to add, which are returned.
        style: for `seaborn.heatmap`.
    """
    frames = list(matrices.values())
    rows, columns = (min(max(frame.shape[axis] for frame in frames), MOST_TICKS) for axis in (0, 1))
    left, below = (max(canvas.label_inches(frame.axes[axis]) for frame in frames) for axis in (0, 1))
    same_rows = all(frame.index.equals(frames[0].index) for frame in frames)
    lines = max(label(name).count("\n") + 1 for frame in frames for name in frame.index)
    height = max(1.9 if more_panels else 1.3, 0.75 + 0.7 * below + TILE_HEIGHT * rows * lines)
    width = max(1.5, TILE_WIDTH * columns) + left * (not same_rows)
    figure, panels = canvas.panel_grid([*matrices, *more_panels], height, width, left * same_rows + 0.6)
    every = pd.concat([frame.stack() for frame in frames]).dropna()
    style = {"cmap": "viridis", "vmin": min(0, every.min()), "vmax": max(1e-9, every.max())} | style
    style |= {"fmt": "", "annot_kws": {"size": 5.5, "in_layout": False}, "cbar": False}
    digits = 0 if (every % 1 == 0).all() else 2
    # Where a few large values matter, a crowd of small ones would hide them.
    least = FAINT * style["vmax"] if len(every) > MOST_FAINT and shades is None else 0
    for axes, frame in zip(panels, frames, strict=False):
        texts = frame.map(lambda value: number(value, digits if abs(value) < 100 else 0))
        y, x = (-(-size // MOST_TICKS) for size in frame.shape)  # every so many get a name
        colours = (frame if shades is None else shades).rename(index=label, columns=label)
        printed = (
            texts.where(frame.abs() >= least, "") if x == y == 1 and frame.size <= MOST_PRINTED else False
        )
        sns.heatmap(colours, ax=axes, annot=printed, xticklabels=x, yticklabels=y, **style)
        axes.set(facecolor="#dddddd", ylabel="")
        axes.tick_params(length=0, labelrotation=0, labelleft=canvas.starts_a_row(axes) or not same_rows)
        _slant(axes, canvas.label_inches(frame.columns) > TILE_WIDTH)
    figure.colorbar(
        panels[0].collections[0], ax=panels[len(frames) - 1], label=unit, shrink=min(1, 2.5 / height)
    )
    return figure, panels[len(frames) :]


def bars(axes: Axes, frame: pd.DataFrame, series: Sequence[str]) -> dict[str, Any]:
    """Draw the mean `value` of each `group` and `series` with its 95% interval. Return legend handles."""
    palette = [COLOURS[index % len(COLOURS)] for index in range(len(series))]
    frame = frame.assign(group=frame["group"].map(label))
    look = {"palette": palette, "saturation": 1, "err_kws": {"linewidth": 0.7}, "legend": False}
    sns.barplot(
        frame, x="group", y="value", hue="series", hue_order=series, errorbar=_interval, ax=axes, **look
    )
    axes.set(xlabel="", ylabel="")
    _slant(axes, frame["group"].nunique() * canvas.label_inches(set(frame["group"])) > 1.2)
    return {name: axes.fill([], [], colour)[0] for name, colour in zip(series, palette, strict=True)}


def _interval(values: pd.Series) -> tuple[float, float]:
    mean = statistics.means(
        statistics.Samples(values.to_numpy()[None], np.empty((1, len(values), 0)), np.ones(1))
    )
    return mean.value[0] - mean.margins()[0], mean.value[0] + mean.margins()[0]


def _slant(axes: Axes, crowded: bool) -> None:
    for tick in axes.get_xticklabels() if crowded else ():
        tick.set(rotation=45, ha="right", rotation_mode="anchor")
