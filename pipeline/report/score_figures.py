"""The table's own means and intervals: as curves along a key, or as points.

These use Matplotlib alone. Their intervals are already computed, and seaborn takes a second to import.
"""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from matplotlib.axes import Axes

from pipeline.report import canvas
from pipeline.report.analysis import Analysis
from pipeline.report.canvas import Captioned, label
from pipeline.report.entries import of_scores, summarise
from pipeline.report.keys import distinguishing, in_order, is_numeric, model_keys
from pipeline.report.palette import COLOURS
from pipeline.report.runs import group_ids, groups

MOST_PANELS, MOST_CURVES, MOST_POINTS, MOST_OVERLAID = 12, 12, 40, 4
DASHES = ("-", (0, (3, 1.5)), ":", "-.")
REFERENCES = {"chance": "x", "ideal": "+", "published": "D"}
REFERENCE_STYLE: dict[str, Any] = {"color": "#444444", "linestyle": "", "mew": 0.7, "fillstyle": "none"}


def scores(analysis: Analysis) -> Captioned:
    """Draw curves along the swept number with the most values, or points if no number was swept."""
    entries, keys = analysis.numbers, analysis.layout_keys
    if not 0 < entries["heading"].nunique() <= MOST_PANELS:
        return None
    along = _swept_number(entries, keys, keys)
    others = [key for key in keys if key != along]
    if group_ids(entries, others).nunique() > (MOST_CURVES if along else MOST_POINTS):
        return None
    return _curves(analysis, entries, along, others) if along else _points(analysis, entries, others)


def curves(analysis: Analysis) -> Captioned:
    """Draw every step of training, whichever the table shows."""
    runs = analysis.runs
    for step in sorted(runs.roles["step"]):
        if is_numeric(runs.scores[step]):
            entries, _ = summarise(of_scores(runs.scores, analysis.options.scores), runs.keys)
            others = [key for key in distinguishing(runs, entries) if key not in (step, *analysis.qualifiers)]
            return _curves(analysis, analysis.headed(entries), step, others)
    return None


def effect(analysis: Analysis) -> Captioned:
    """Draw the scores along the option `x` or, by default, the model's number that has the most values."""
    entries, keys, along = analysis.entries, analysis.layout_keys, analysis.options.x
    if along is None or along in analysis.runs.roles["step"]:
        along = _swept_number(entries, model_keys(analysis.runs, keys), keys)
    if along not in entries or (entries[along] == "").all():
        return None
    return _curves(analysis, entries, along, [key for key in keys if key != along])


def _swept_number(entries: pd.DataFrame, candidates: Sequence[str], keys: Sequence[str]) -> str:
    """Return the numeric key with the most values, among those that give some curve several points."""
    settings = entries.drop_duplicates(keys) if keys else entries
    counts = {
        key: entries[key].nunique()
        for key in candidates
        if is_numeric(settings[key]) and not group_ids(settings, [k for k in keys if k != key]).is_unique
    }
    return max(counts, key=counts.__getitem__, default="")


def _curves(analysis: Analysis, entries: pd.DataFrame, along: str, others: Sequence[str]) -> Captioned:
    entries = entries[entries["mean"].notna()]
    if entries.empty:
        return None
    entries = entries.assign(series=analysis.names.phrases(others, entries), panel=entries["heading"])
    series = in_order(entries, others).drop_duplicates("series")
    looks = _looks(series.head(MOST_CURVES), others)
    if len(series) == 1 < entries["heading"].nunique() <= MOST_OVERLAID and entries["mean"].abs().max() <= 1:
        entries = entries.assign(series=entries["heading"], panel=entries["series"])
        looks = _looks(entries.drop_duplicates("series"), [])
    every_panel = groups(entries[entries["series"].isin(list(looks))], ["panel"])
    drawn = every_panel[:MOST_PANELS]
    values = [value for value in in_order(entries, [along])[along].unique() if value != ""]
    numeric, name = is_numeric(entries[along]), analysis.names.key(along)
    places = {value: value if numeric else index for index, value in enumerate(values)}
    figure, panels = canvas.panel_grid([rows["panel"].iloc[0] for rows in drawn], 2.0, 2.0)
    handles: dict[str, Any] = {}
    for axes, rows in zip(panels, drawn, strict=True):
        for line in groups(rows.assign(x=rows[along].map(places.get).astype(float)), ["series"]):
            look = looks[line["series"].iloc[0]]
            handles |= _curve(axes, line.sort_values("x"), look if numeric else look | {"linestyle": ""})
        if numeric:
            canvas.number_axis(axes, values)
        else:
            ticks = [label(analysis.names.value(along, value)) for value in values]
            axes.set_xticks(range(len(values)), ticks, rotation=45, ha="right", rotation_mode="anchor")
        axes.set(xlabel=label(name), ylim=canvas.widened(*axes.get_ylim()))
    canvas.legend_below(
        figure, {key: handles[key] for key in (*looks, *REFERENCES) if key and key in handles}
    )
    caption = f"Scores against {name}. {_reading(entries)}"
    caption += " A level line is a model with no such value." * bool((entries[along] == "").any())
    caption += f" The first {MOST_CURVES} of {len(series)} settings are shown." * (len(series) > MOST_CURVES)
    caption += f" The first {MOST_PANELS} scores are shown." * (len(every_panel) > MOST_PANELS)
    return figure, caption


def _looks(series: pd.DataFrame, keys: Sequence[str]) -> dict[str, dict[str, Any]]:
    """Where several keys vary, dashes and markers show the first, and colour shows the rest."""
    firsts, rests = group_ids(series, keys[:1]), group_ids(series, keys[1:])
    if 0 < firsts.max() < len(DASHES) and 0 < rests.max() < len(COLOURS):
        return {
            name: canvas.series_style(first) | {"color": COLOURS[rest], "linestyle": DASHES[first]}
            for name, first, rest in zip(series["series"], firsts, rests, strict=True)
        }
    return {name: canvas.series_style(index) for index, name in enumerate(series["series"])}


def _curve(axes: Axes, line: pd.DataFrame, look: dict[str, Any]) -> dict[str, Any]:
    """Draw one series, and return its handles for the legend."""
    band, handles = {"color": look["color"], "alpha": 0.18, "linewidth": 0}, {}
    name, points = line["series"].iloc[0], line[line["x"].notna()]
    for mean, margin in line.loc[line["x"].isna(), ["mean", "margin"]].fillna(0).to_numpy():
        axes.axhspan(mean - margin, mean + margin, **band)
        unmarked: dict[str, Any] = look | {"marker": ""}
        handles[name] = axes.axhline(mean, **unmarked)
    x, mean, margin = (points[column].to_numpy() for column in ("x", "mean", "margin"))
    if len(x) > 1 and look.get("linestyle") != "":
        axes.fill_between(x, mean - margin, mean + margin, **band)
    else:
        axes.vlines(x, mean - margin, mean + margin, color=look["color"])
    if len(x):
        handles[name] = axes.plot(x, mean, markevery=max(1, len(x) // 10), **look)[0]
    for level, values in _references(points).items():
        handles[level] = axes.plot(x, values, marker=REFERENCES[level], **REFERENCE_STYLE)[0]
    return handles


def _points(analysis: Analysis, entries: pd.DataFrame, keys: Sequence[str]) -> Captioned:
    """Draw a panel for each score with a point for each setting or, of one setting, all scores in one."""
    entries = entries.assign(name=analysis.names.phrases(keys, entries), panel=entries["heading"])
    in_table = analysis.names.phrases(keys, in_order(analysis.entries, keys))
    order = in_table[in_table.isin(entries["name"])].unique().tolist()
    if len(order) == 1 and entries["mean"].abs().max() <= 1:
        entries = entries.assign(name=entries["heading"], panel=entries["name"])
        order = entries["name"].tolist()
    drawn, labels = groups(entries, ["panel"]), [label(name) for name in order]
    height = 0.7 + 0.16 * len(order) * max(text.count("\n") + 1 for text in labels)
    titles = [rows["panel"].iloc[0] for rows in drawn]
    figure, panels = canvas.panel_grid(titles, max(1.1, height), 1.3, canvas.label_inches(order))
    handles: dict[str, Any] = {}
    for axes, rows in zip(panels, drawn, strict=True):
        y, mean, margin = rows["name"].map(order.index), rows["mean"], rows["margin"]
        if rows["low"].notna().any():
            handles["95% evaluation interval"] = axes.hlines(y, rows["low"], rows["high"], "#bbbbbb", lw=5)
        if margin.notna().any():
            handles["95% interval of the mean"] = axes.hlines(y, mean - margin, mean + margin, COLOURS[0])
        axes.plot(mean, y, linestyle="", **canvas.series_style(0))
        for level, values in _references(rows).items():
            handles[level] = axes.plot(values, y, marker=REFERENCES[level], **REFERENCE_STYLE)[0]
        # The whole range, or a difference in the third decimal place would fill the panel.
        axes.update_datalim([(0, 0), (max(declared.high or 0 for declared in rows["declared"]), 0)])
        axes.autoscale_view()
        axes.set_yticks(range(len(order)), labels)
        axes.tick_params(axis="y", labelleft=canvas.starts_a_row(axes), length=0)
        axes.set(ylim=(len(order) - 0.5, -0.5), axisbelow=True)
        axes.grid(axis="y", color="#eeeeee", linewidth=0.6)
    canvas.legend_below(figure, handles)
    return figure, _reading(entries)


def _references(entries: pd.DataFrame) -> pd.DataFrame:
    """Return the levels that some of these entries are to be read against."""
    return entries.filter(REFERENCES).astype(float).dropna(axis="columns", how="all")


def _reading(entries: pd.DataFrame) -> str:
    if entries["margin"].notna().any():
        return "Each point is a mean over seeds, with its 95% interval."
    return "Each point is a mean over seeds." if entries["seeds"].max() > 1 else "Each point is of one run."
