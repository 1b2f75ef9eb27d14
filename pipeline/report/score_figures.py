"""The scores themselves: curves along a swept number, points otherwise, and a heatmap when there are many."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from statistics import median
from textwrap import fill
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pipeline.report import style
from pipeline.report.entries import Entry
from pipeline.report.keys import (
    Names,
    arrow,
    distinguishing,
    grouped,
    in_order,
    is_number,
    place,
    qualifying,
    score_heading,
    title,
)

MOST_PANELS, MOST_CURVES, MOST_POINTS, MOST_OVERLAID = 12, 12, 40, 4
LEAST_SPAN = 0.05  # of a curve's axis, so that a flat score looks flat
_LEVELS = {"chance": {"marker": "x"}, "ideal": {"marker": "+"}}


@dataclass(frozen=True)
class Panel:
    """One score: its entries by series, and the swept number that they lie along, if there is one."""

    title: str
    along: str | None
    along_name: str
    series: dict[str, list[Entry]]


def scores_figure(entries: Sequence[Entry], published: Mapping[Entry, float]) -> Figure | None:
    """None when no score is a number, or when there are too many for panels."""
    by_score: dict[tuple[str, str], list[Entry]] = {}
    for entry in entries:
        by_score.setdefault((entry.metric, entry.score), []).extend([entry] * (entry.mean is not None))
    drawable = list(filter(None, by_score.values()))
    if not 0 < len(drawable) <= MOST_PANELS:
        return None
    keys = distinguishing(entries)
    names = Names(entries, keys)
    panels = [_panel(own, keys, names) for own in drawable]
    if any(len(panel.series) > (MOST_CURVES if panel.along else MOST_POINTS) for panel in panels):
        return None
    return _drawn(_overlaid(panels), published)


def _panel(entries: Sequence[Entry], keys: Sequence[str], names: Names) -> Panel:
    along = _swept_number(entries, keys)
    others = [key for key in keys if key != along]
    groups = grouped(entries, others)
    series = {names.phrase(others, values): groups[values] for values in in_order(groups)}
    if not others:
        series = {str(entries[0].settings["encoder"]): list(entries)}
    return Panel(title(entries[0]) + arrow(entries[0]), along, names.key(along or ""), series)


def _swept_number(entries: Sequence[Entry], keys: Sequence[str]) -> str | None:
    """The numeric key with the most values, among those that give some series more than one point."""
    counts = {}
    for key in keys:
        values = {entry.settings.get(key) for entry in entries} - {None}
        joins = len(grouped(entries, [other for other in keys if other != key])) < len(entries)
        if len(values) > 1 and all(map(is_number, values)) and joins:
            counts[key] = len(values)
    return max(counts, key=counts.__getitem__, default=None)


def _overlaid(panels: Sequence[Panel]) -> Sequence[Panel]:
    """A few scores with one curve each are easier to compare on shared axes, if their scales are alike."""
    first = panels[0]
    curves = {panel.title: entries for panel in panels for entries in panel.series.values()}
    alike = all(panel.along == first.along and len(panel.series) == 1 for panel in panels)
    bounded = all(abs(entry.mean or 0) <= 1 for entries in curves.values() for entry in entries)
    if first.along and alike and bounded and 1 < len(curves) == len(panels) <= MOST_OVERLAID:
        return [Panel(next(iter(first.series)), first.along, first.along_name, curves)]
    return panels


def _drawn(panels: Sequence[Panel], published: Mapping[Entry, float]) -> Figure:
    across = len(panels) if len(panels) <= 4 else 3 if len(panels) in (5, 6, 9) else 4
    down = -(-len(panels) // across)
    listed = list(dict.fromkeys(name for panel in panels if not panel.along for name in panel.series))
    curves = list(dict.fromkeys(name for panel in panels if panel.along for name in panel.series))
    height = max(0.7 + 0.16 * len(listed), (2.2 if across == 1 else 1.7) if curves else 1.1)
    narrow = across == 1 and style.label_inches(listed) < 1.5
    figure = style.new_figure(style.COLUMN_WIDTH if narrow else style.PAGE_WIDTH, down * height)
    legend: dict[str, Any] = {}
    for index, panel in enumerate(panels):
        axes = figure.add_subplot(down, across, index + 1)
        axes.set_title(fill(style.label(panel.title), 22 if across > 2 else 44))
        if panel.along:
            axes.set_ylabel("score" if len(panels) == 1 else "")
            legend |= _curves(axes, panel, curves, published)
        else:
            named = index % across == 0 or bool(panels[index - 1].along)
            legend |= _points(axes, panel, listed, published, named)
    if legend:
        style.legend_below(figure, list(legend.values()), list(legend))
    return figure


def _curves(axes: Axes, panel: Panel, order: list[str], published: Mapping[Entry, float]) -> dict[str, Any]:
    legend, extras, seen = {}, {}, set()
    for name, entries in panel.series.items():
        look = style.series_style(order.index(name))
        points = {x: entry for entry in entries if is_number(x := entry.settings.get(panel.along or ""))}
        for baseline in (entry for entry in entries if entry.settings.get(panel.along or "") is None):
            centre, margin = baseline.mean or 0, baseline.margin or 0
            legend[name] = axes.axhline(centre, color=look["color"], linestyle="--")
            axes.axhspan(centre - margin, centre + margin, color=look["color"], alpha=0.2, linewidth=0)
        if points:
            xs = sorted(points)
            line = [points[x] for x in xs]
            means, margins = means_and_margins(line)
            legend[name] = axes.plot(xs, means, markevery=max(1, len(xs) // 12), **look)[0]
            axes.fill_between(xs, means - margins, means + margins, color=look["color"], alpha=0.2, lw=0)
            for level, values, mark in _references(line, published):
                extras[level] = axes.plot(xs, values, **mark)[0]
            seen |= set(xs)
    if min(seen) > 0 and max(seen) > 10 * min(seen) and median(seen) < max(seen) / 3:
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.minorticks_off()
    else:
        axes.xaxis.set_major_locator(
            MaxNLocator(5, steps=[1, 2, 2.5, 5, 10], integer=all(isinstance(x, int) for x in seen))
        )
    low, high = axes.get_ylim()
    padding = max(0, LEAST_SPAN - (high - low)) / 2
    axes.set(xlabel=panel.along_name, ylim=(low - padding, high + padding))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    return legend | extras


def _points(
    axes: Axes, panel: Panel, order: list[str], published: Mapping[Entry, float], named: bool
) -> dict[str, Any]:
    entries = [entries[0] for entries in panel.series.values()]
    rows = np.array([order.index(name) for name in panel.series])
    means, margins = means_and_margins(entries)
    legend: dict[str, Any] = {}
    lows, highs = (
        np.array([entry.calibration.get(end) for entry in entries], float) for end in ("low", "high")
    )
    if np.isfinite(lows).any():
        legend["95% evaluation interval"] = axes.hlines(rows, lows, highs, color="#bbbbbb", linewidth=5)
    if np.isfinite(margins).any():
        legend["95% interval over seeds"] = axes.hlines(
            rows, means - margins, means + margins, color=style.COLOURS[0]
        )
    axes.plot(means, rows, linestyle="", **style.series_style(0))
    for level, values, mark in _references(entries, published):
        legend[level] = axes.plot(values, rows, **mark)[0]
    style.name_ticks(axes, "y", order)
    axes.tick_params(axis="y", labelleft=named, length=0)
    axes.set_ylim(len(order) - 0.5, -0.5)
    # The whole range, or a difference in the third decimal place would fill the panel.
    axes.update_datalim([(0, 0), (entries[0].declared.high or 0, 0)])
    axes.autoscale_view(scaley=False)
    axes.xaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color="#eeeeee", linewidth=0.6)
    axes.set_axisbelow(True)
    return legend


def means_and_margins(entries: Sequence[Entry | None]) -> tuple[Any, Any]:
    """Arrays with NaN where there is none, which Matplotlib leaves undrawn."""
    pairs = np.array([(entry.mean, entry.margin) if entry else (None, None) for entry in entries], float)
    return pairs[:, 0], pairs[:, 1]


def _references(
    entries: Sequence[Entry], published: Mapping[Entry, float]
) -> list[tuple[str, Any, dict[str, Any]]]:
    """The name, values and marks of each level that some entry is to be read against."""
    levels = {
        name: ([entry.calibration.get(name) for entry in entries], mark) for name, mark in _LEVELS.items()
    }
    levels["published"] = [published.get(entry) for entry in entries], {"marker": "D", "fillstyle": "none"}
    return [
        (name, np.array(values, float), {"color": "#444444", "linestyle": "", "markeredgewidth": 0.7, **mark})
        for name, (values, mark) in levels.items()
        if any(value is not None for value in values)
    ]


def heatmap_figure(entries: Sequence[Entry], keys: Sequence[str], printed: bool = True) -> Figure | None:
    """Every mean as a tile, with whichever of scores and conditions is more numerous going down."""
    entries = [entry for entry in entries if not entry.declared.word]
    if all(entry.mean is None for entry in entries):
        return None
    names = Names(entries, keys)
    options = qualifying(entries, keys)
    keys = [key for key in keys if key not in options]
    places = {values: n for n, values in enumerate(in_order(place(entry, keys) for entry in entries))}
    headings = {entry: score_heading(entry, options, names) for entry in entries}
    scores = {(entry.score, heading): entry for entry, heading in headings.items()}
    lines = {score: n for n, score in enumerate(scores)}
    means = np.full((len(scores), len(places)), np.nan)
    for entry, heading in headings.items():
        means[lines[entry.score, heading], places[place(entry, keys)]] = means_and_margins([entry])[0][0]
    rows, (columns, usual) = [heading for _, heading in scores], names.brief_phrases(keys, list(places))
    shades = np.array([_shades(line, entry) for line, entry in zip(means, scores.values(), strict=True)])
    if len(columns) > max(len(rows), 30):
        rows, columns, means, shades = columns, rows, means.T, shades.T
    return _tiles(shades, means if printed else None, rows, columns, usual)


def _shades(means: Any, entry: Entry) -> Any:
    """0 to 1 with 1 the good end; a score that can exceed 1 is first divided by its largest mean."""
    top = entry.declared.high or max(1.0, float(np.nan_to_num(means).max()))
    shades = np.clip(means / top, 0, 1)
    return 1 - shades if entry.declared.better == "lower" else shades


def _tiles(shades: Any, means: Any, rows: Sequence[str], columns: Sequence[str], usual: str) -> Figure:
    width = style.label_inches(rows) + 1 + 0.26 * min(len(columns), style.MOST_TICKS)
    height = 0.7 * style.label_inches(columns) + 0.6 + 0.15 * min(len(rows), style.MOST_TICKS)
    figure = style.new_figure(max(style.COLUMN_WIDTH, width), max(2, height))
    axes = figure.subplots()
    image = style.heatmap(axes, shades, rows, columns, (0, 1))
    if means is not None and max(means.shape) <= style.MOST_TICKS:
        style.print_values(image, means)
    if usual:
        axes.set_title(f"Unless stated: {usual}", wrap=True)
    bar = figure.colorbar(image, ax=axes, ticks=[0, 1], shrink=min(1, 2.5 / height), aspect=25)
    bar.set_ticklabels(["worse", "better"])
    return figure
