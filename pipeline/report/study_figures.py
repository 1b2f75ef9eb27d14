"""Figures of the whole table or of all its runs: tiles, the spread over seeds, and how scores relate."""

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.ticker import PercentFormatter

from pipeline.core import InputError
from pipeline.core.wording import counted
from pipeline.report import canvas, plots
from pipeline.report.analysis import Analysis
from pipeline.report.canvas import Captioned, label
from pipeline.report.keys import METHOD, arrow, in_order, is_number, title
from pipeline.report.palette import COLOURS
from pipeline.report.runs import group_ids, groups
from pipeline.report.statistics import ROUNDING

MOST_PANELS, MOST_IN_LEGEND = 12, 24
LEAST_RUNS = 4  # three runs give a rank correlation of ±0.5 or ±1, whatever the scores
LEAST_PRINTED_SHARE = 0.12  # a narrower bar has no room for its number


def heatmap(analysis: Analysis) -> Captioned:
    """Draw every mean as a tile, for tables with too many scores or settings for panels."""
    entries = analysis.entries
    entries = entries[entries["mean"].notna().groupby(entries["heading"]).transform("any")]
    if entries.empty:
        return None
    keys = analysis.layout_keys
    settings = in_order(entries, keys)
    shown, usual = _without_the_usual(analysis, settings, keys)
    entries = entries.assign(setting=analysis.names.phrases(keys, shown).replace("", "baseline"))
    top = [declared.high or np.nan for declared in entries["declared"]]
    top = pd.Series(top, entries.index).fillna(entries.groupby("heading")["mean"].transform("max").clip(1))
    shade = (entries["mean"] / top).clip(0, 1)
    tiles = entries.assign(shade=shade.where(entries["sign"] >= 0, 1 - shade))
    order = {"index": entries["heading"].unique(), "columns": entries.loc[settings.index, "setting"].unique()}
    means, shades = (
        tiles.pivot(index="heading", columns="setting", values=values)
        .reindex(**order)
        .rename_axis(index="", columns="")
        for values in ("mean", "shade")
    )
    if means.shape[1] > max(len(means), 20):
        means, shades = means.T, shades.T
    figure, _ = plots.heatmaps(
        {usual and f"Unless stated: {usual}": means}, "worse to better", shades=shades, vmin=0, vmax=1
    )
    return figure, (
        "Means over seeds. Colour runs from 0 to 1, or to a score's largest mean if that is more, and is "
        "reversed where lower is better. Grey is skipped or not run."
    )


def _without_the_usual(
    analysis: Analysis, entries: pd.DataFrame, keys: list[str]
) -> tuple[pd.DataFrame, str]:
    """Blank the values that most settings share, to shorten their names. Also return a phrase for those."""
    settings = entries.drop_duplicates(keys) if len(keys) > 2 else entries.head(0)
    counts = {key: settings[key].value_counts() for key in keys}
    usual = {
        key: count.index[0]
        for key, count in counts.items()
        if len(count) and count.iloc[0] > len(settings) / 2
    }
    blanked = entries.assign(
        **{key: entries[key].mask(entries[key] == value, "") for key, value in usual.items()}
    )
    if not usual or group_ids(blanked, keys).nunique() < len(settings):
        return entries, ""
    return blanked, analysis.names.phrase(list(usual), usual)


def seeds(analysis: Analysis) -> Captioned:
    runs, scope = study_runs(analysis)
    if runs.empty or runs.groupby("entry").size().max() < 2:
        return None
    methods, tunings = (list(runs.sort_values("order")[column].unique()) for column in ("method", "tuning"))
    coloured = 1 < len(tunings) <= len(COLOURS)
    hue = {"hue": "tuning", "hue_order": tunings, "palette": COLOURS[: len(tunings)], "dodge": True}
    drawn = groups(runs, ["heading"])
    titles = [rows["heading"].iloc[0] for rows in drawn]
    figure, panels = canvas.panel_grid(titles, 0.6 + 0.3 * len(methods), 1.8, canvas.label_inches(methods))
    for axes, rows in zip(panels, drawn, strict=True):
        common = {"data": rows, "x": "value", "y": "method", "order": methods, "ax": axes}
        sns.boxplot(**common, color="#e4e4e4", linewidth=0.6, whis=0, showfliers=False, showcaps=False)
        sns.stripplot(
            **common, **hue if coloured else {"color": COLOURS[0]}, jitter=False, size=3, legend=False
        )
        axes.set(xlabel="", ylabel="", xlim=canvas.widened(*axes.get_xlim()))
        axes.set_yticks(range(len(methods)), list(map(label, methods)))
        axes.tick_params(axis="y", labelleft=canvas.starts_a_row(axes), length=0)
    if coloured:
        dots = zip(tunings, COLOURS, strict=False)
        canvas.legend_below(
            figure, {name or "default": axes.plot([], "o", color=colour)[0] for name, colour in dots}
        )
    return figure, (
        "Each method's scores, a point for each seed of each setting. A box spans the middle half of the "
        f"method's points, with a line at their median.{scope}"
    )


def rank_correlations(runs: pd.DataFrame) -> pd.DataFrame:
    """Return Spearman's correlation of each pair of scores, over the runs that have both."""
    values = runs.pivot(index=["method", "tuning", "replicate"], columns="heading", values="value")
    return values[runs["heading"].unique()].round(12).corr("spearman", min_periods=LEAST_RUNS)


def correlations(analysis: Analysis) -> Captioned:
    runs, scope = study_runs(analysis)
    matrix = rank_correlations(runs).rename_axis(index="", columns="").iloc[1:, :-1]
    matrix = matrix.where(np.tri(len(matrix), dtype=bool))
    if matrix.isna().all(axis=None):
        return None
    figure, _ = plots.heatmaps({"": matrix}, "rank correlation", cmap="RdBu", vmin=-1, vmax=1)
    figure.axes[0].set_facecolor("white")
    models = counted(group_ids(runs, ["method", "tuning", "replicate"]).nunique(), "model")
    return figure, (
        f"Spearman's correlation between scores across {models}, one for each seed of each setting. A blank "
        f"marks a score that is constant, or too few models.{scope}"
    )


def variance_shares(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the shares of each score's sum of squares that lie between methods, tunings and seeds."""
    total, method, entry = (
        runs.groupby(keys)["value"].transform("mean") for keys in ("heading", ["heading", "method"], "entry")
    )
    deviations = pd.DataFrame(
        {"method": method - total, "tuning": entry - method, "seed": runs["value"] - entry}
    )
    squares = (deviations**2).groupby(runs["heading"], sort=False).sum()
    settings = runs.groupby("heading")["entry"].agg(["nunique", "size"]).loc[squares.index]
    squares = squares[
        (squares.sum(axis=1) > ROUNDING**2) & settings["nunique"].between(2, settings["size"] - 1)
    ]
    return squares.div(squares.sum(axis=1), axis=0)


def variance(analysis: Analysis) -> Captioned:
    runs, scope = study_runs(analysis)
    if (shares := variance_shares(runs)).empty:
        return None
    names = [*(", ".join(map(analysis.names.key, keys)) for keys in _method_and_tuning(analysis)), "seed"]
    figure, (axes,) = canvas.panel_grid(
        [""], 0.6 + 0.22 * len(shares), 1.8, canvas.label_inches(shares.index)
    )
    handles, starts = {}, shares.cumsum(axis=1) - shares
    for name, source, colour in zip(names, shares, ("#56B4E9", "#E69F00", "#cccccc"), strict=True):
        if name:
            handles[name] = axes.barh(
                shares.index.map(label), shares[source], left=starts[source], color=colour
            )
            texts = [f"{share:.0%}" * (share >= LEAST_PRINTED_SHARE) for share in shares[source]]
            axes.bar_label(handles[name], texts, label_type="center", size=7)
    axes.set(xlim=(0, 1), ylim=(len(shares) - 0.5, -0.5), xlabel="share of variance")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    canvas.legend_below(figure, handles)
    return figure, (
        "Each score's sum of squares across models, split into what lies between methods, between the "
        "settings of one method, and between the seeds of one setting. With few seeds, the first two get a "
        f"share by chance alone.{scope}"
    )


def scatter(analysis: Analysis) -> Captioned:
    """Draw one score against another, with a point for each run."""
    if not analysis.options.scatter:
        return None
    across, up = (analysis.scores[analysis.scores["score"] == score] for score in analysis.options.scatter)
    if any(rows.empty or rows["declared"].iloc[0].word for rows in (across, up)):
        raise InputError(f"scatter needs two scores that are numbers, not {analysis.options.scatter}.")
    keys = [*analysis.model_keys(), *(key for key in analysis.keys if key == "protocol")]
    points = across.assign(
        series=analysis.names.phrases(keys, across), y=across["cell"].map(up.set_index("cell")["value"])
    )
    if (points := points.dropna(subset=["value", "y"])).empty:
        return None
    if points["series"].nunique() > MOST_IN_LEGEND:
        points = points.assign(series=points["protocol"])
    figure, (axes,) = canvas.panel_grid([""], 2.6, canvas.COLUMN_WIDTH)
    handles = {
        rows["series"].iloc[0]: axes.plot(
            rows["value"], rows["y"], ls="", alpha=0.8, **canvas.series_style(index)
        )[0]
        for index, rows in enumerate(groups(points, ["series"]))
    }
    x, y = across.iloc[0], up.iloc[0]
    axes.set(xlabel=label(title(x) + arrow(x)), ylabel=label(title(y) + arrow(y)))
    canvas.legend_below(figure, handles)
    return figure, f"{title(y)} against {title(x)}, one point for each run."


def study_runs(analysis: Analysis) -> tuple[pd.DataFrame, str]:
    """Return each run's `value`, `heading`, `method` and `tuning`, and sentences on what was left out."""
    entries, scope = analysis.on_like_data(analysis.numbers)
    headings = entries["heading"].unique()
    scope += f" The first {MOST_PANELS} of {len(headings)} scores are shown." * (len(headings) > MOST_PANELS)
    entries = entries[entries["heading"].isin(headings[:MOST_PANELS])]
    method, tuning = _method_and_tuning(analysis)
    entries = entries.assign(
        method=analysis.names.phrases(method, entries),
        tuning=analysis.names.phrases(tuning, entries),
        order=group_ids(in_order(entries, [*method, *tuning]), [*method, *tuning]),
    )
    values = analysis.replicates[["entry", "replicate", "value"]]
    return entries[["heading", "method", "tuning", "order"]].reset_index().merge(values), scope


def _method_and_tuning(analysis: Analysis) -> tuple[list[str], list[str]]:
    """Split the model's keys into the one that names a method, if any varies, and its hyperparameters."""
    keys = analysis.model_keys()
    named = [key for key in keys if not any(map(is_number, analysis.entries[key]))]
    method = [METHOD] if METHOD in keys else named[:1]
    return method, [key for key in keys if key not in method]
