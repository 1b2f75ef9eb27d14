"""The look of every figure: sized for a paper, colour-blind safe, and the same bytes on every run."""

import io
import re
from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cache
from statistics import median
from textwrap import fill
from typing import Any

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, fontManager, get_font
from matplotlib.text import Text
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from pipeline.report.palette import COLOURS

Captioned = tuple[Figure, str] | None  # None if the results do not allow the figure

COLUMN_WIDTH, PAGE_WIDTH = 3.3, 6.75  # inches
LETTER_WIDTH = 0.06  # of a tick label, in inches
MARKERS = "os^DvPX"  # one fewer than the colours, so that pairs repeat only after 56 series
LEAST_SPAN = 0.05  # of a score's axis, so that a flat score looks flat
_FONT = "DejaVu Sans"
_CJK_FONTS = ("Noto Sans CJK JP", "WenQuanYi Zen Hei", "Arial Unicode MS", "Microsoft YaHei")
_RC: dict[str, Any] = {
    "font.family": _FONT,
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.titley": 1,  # to place a title itself, Matplotlib measures every label
    "xtick.labelsize": 7,
    "ytick.labelsize": 7,
    "legend.fontsize": 7,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.6,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "text.parse_math": False,  # names with $ or \ stay text
    "pdf.fonttype": 42,  # many publishers refuse the default, Type 3
    "figure.dpi": 200,
}


def paper_style() -> AbstractContextManager[None]:
    """Build and save figures inside this, so that the user's matplotlibrc has no effect on them."""
    return matplotlib.style.context(["default", _RC])


def panel_grid(
    titles: Sequence[str], height: float, width: float = 1.6, margin: float = 0.0
) -> tuple[Figure, list[Axes]]:
    """Return a figure with a titled panel for each title.

    Args:
        height, width: the inches that each panel needs.
        margin: the inches for names at the left of each row of panels.
    """
    most = max(1, int((PAGE_WIDTH - margin) // width))
    down = -(-len(titles) // most)
    across = -(-len(titles) // down)
    needed = margin + across * width
    inches = COLUMN_WIDTH if needed <= COLUMN_WIDTH else max(PAGE_WIDTH, needed)
    figure = Figure(figsize=(inches, down * height), layout="constrained")
    letters = int((inches - margin) / across / (1.25 * LETTER_WIDTH))
    panels = [figure.add_subplot(down, across, index + 1) for index in range(len(titles))]
    for axes, title in zip(panels, titles, strict=True):
        axes.set_title(label(title, letters))
    return figure, panels


def starts_a_row(axes: Axes) -> bool:
    place = axes.get_subplotspec()
    return place is None or place.is_first_col()


def rendered(figure: Figure, suffixes: Sequence[str]) -> dict[str, bytes]:
    """Return the figure's file of each format."""
    for text in figure.findobj(Text):  # only where needed, since each further font slows every text
        if not all(character.isascii() or _has(_FONT, character) for character in text.get_text()):
            text.set_fontfamily(_fonts())
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)  # with any engine, Matplotlib draws each file twice
    files = {}
    for suffix in suffixes:
        buffer = io.BytesIO()
        figure.savefig(buffer, format=suffix, metadata={"CreationDate": None} if suffix == "pdf" else None)
        files[suffix] = buffer.getvalue()
    return files


def series_style(index: int) -> dict[str, Any]:
    """Series differ in marker as well as in colour, so they survive printing in grey."""
    return {"color": COLOURS[index % len(COLOURS)], "marker": MARKERS[index % len(MARKERS)]}


def label(text: object, letters: int = 40) -> str:
    """Return a whole name in lines of at most so many letters, all of which the fonts have."""
    text = re.sub(r"(?<==)-?\d+\.\d{7,}\b", lambda number: f"{float(number[0]):.4g}", str(text))
    return fill(re.sub(" (?=[↑↓])", "\N{NO-BREAK SPACE}", "".join(map(_glyph, text))), letters)


def label_inches(names: Collection[object]) -> float:
    """Return roughly the width of the longest of these labels."""
    return LETTER_WIDTH * max((len(line) for name in names for line in label(name).split("\n")), default=0)


def legend_below(figure: Figure, handles: Mapping[str, Any]) -> None:
    if not handles:
        return
    across = max(1, int(figure.get_figwidth() // (label_inches(handles) + 0.5)))
    lines = -(-len(handles) // across)
    figure.set_figheight(figure.get_figheight() + 0.17 * lines)
    # Matplotlib hides a label that starts with an underscore.
    labels = ["\N{ZERO WIDTH SPACE}" * name.startswith("_") + label(name) for name in handles]
    figure.legend(handles.values(), labels, loc="outside lower center", ncols=-(-len(handles) // lines))


def number_axis(axes: Axes, values: Collection[float]) -> None:
    """Give the x axis of a swept number round ticks, on a log scale if the values are spread like that."""
    positive = [value for value in set(values) if value > 0]
    low, high = min(positive, default=0), max(positive, default=0)
    if min(values) >= 0 and high > 10 * low and median(positive) < high / 3:
        if 0 in values:
            axes.set_xscale("symlog", linthresh=low, linscale=0.5)
        else:
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(LogLocator(subs=(1, 3) if high < 300 * low else (1,), numticks=6))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        whole = all(value % 1 == 0 for value in values)
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=3))
    axes.xaxis.set_major_formatter(lambda value, _: f"{value / 1000:g}k" if value >= 1e4 else f"{value:zg}")


def widened(low: float, high: float) -> tuple[float, float]:
    """Return the limits of a score's axis."""
    padding = max(0, LEAST_SPAN - (high - low)) / 2
    return low - padding, high + padding


@cache
def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [_FONT, *(name for name in _CJK_FONTS if name in installed)]


@cache
def _glyph(character: str) -> str:
    """Spell a character that no font has by its number, since empty boxes all look alike."""
    if not character.isprintable():
        return " "
    return character if any(_has(font, character) for font in _fonts()) else f"[U+{ord(character):04X}]"


@cache
def _has(font: str, character: str) -> bool:
    return bool(get_font(findfont(font)).get_char_index(ord(character)))
