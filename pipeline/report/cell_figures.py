"""Figures of what the cells stored: the matrices and per-factor terms behind the scores, model by model."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.core import Table
from pipeline.report import canvas, plots
from pipeline.report.analysis import Analysis
from pipeline.report.canvas import Captioned, label
from pipeline.report.palette import COLOURS
from pipeline.results.cells import read_table

MOST_MODELS, MOST_FACTORS, USUAL_LATENTS, MOST_RUNS = 6, 40, 10, 40
CLOSE = 0.5  # of a column's largest value
BARS = "Bars are means, with 95% intervals where there are several seeds."
AGREEMENTS = {
    "agreement": {"cka": "CKA", "peer_mcc": "MCC between models"},
    "dictionary_agreement": {"dictionary_peer_mcc": "MCC between dictionaries"},
}


class Lineup:
    """The first few models that have any of some scores, on the first of the table's data settings."""

    def __init__(self, analysis: Analysis, scores: Sequence[str] | None = None) -> None:
        entries = analysis.numbers
        entries, self.scope = analysis.on_like_data(
            entries[entries["score"].isin(scores)] if scores else entries
        )
        names = analysis.names.phrases(analysis.model_keys(), entries)
        self.models = names.unique()[:MOST_MODELS].tolist()
        if names.nunique() > MOST_MODELS:
            self.scope += f" The first {MOST_MODELS} of {names.nunique()} models are shown."
        runs = analysis.replicates.join(names[names.isin(self.models)].rename("model"), "entry", how="inner")
        self.runs = runs[["model", "score", "value", "cell"]].join(
            analysis.cells[["folder", "stored"]], "cell"
        )

    def matrices(self, stem: str) -> dict[str, pd.DataFrame]:
        """Return the part of each model's table that a picture can show, as factors by latents."""
        return {model: _strongest(table).T for model, table in self.tables(stem).items()}

    def tables(self, stem: str) -> dict[str, Table]:
        """Return each model's table for its first seed: latents have no order, so none is averaged."""
        tables: dict[str, Table | None] = dict.fromkeys(self.models)
        for model, folder in self.runs.drop_duplicates("cell")[["model", "folder"]].to_numpy():
            tables[model] = tables[model] or read_table(folder, stem)
        return {model: table for model, table in tables.items() if table}

    def terms(self, score: str) -> pd.DataFrame:
        """Return a score's `value` for each model, seed and factor (`group`)."""
        runs = self.runs[(self.runs["score"] == score) & self.runs["stored"].notna()]
        terms = [
            (model, factor, term)
            for model, stored in zip(runs["model"], runs["stored"], strict=True)
            for factor, term in list(stored.per_factor.get(score, {}).items())[:MOST_FACTORS]
        ]
        return pd.DataFrame(terms, columns=["model", "group", "value"])

    def means(self, titles: dict[str, str]) -> pd.DataFrame:
        """Return these scores' values for `plots.bars`, with a group for each model."""
        runs = self.runs[self.runs["score"].isin(list(titles))]
        return pd.DataFrame(
            {"group": runs["model"], "series": runs["score"].map(titles), "value": runs["value"]}
        )


def mi(analysis: Analysis) -> Captioned:
    caption = "Mutual information of each latent with each factor"
    return _matrices(Lineup(analysis), "mi_matrix", "MI (nats)", caption)


def votes(analysis: Analysis) -> Captioned:
    caption = "FactorVAE's votes on which latent varies least while a factor is held"
    return _matrices(Lineup(analysis, ["factor_vae"]), "vote_matrix", "votes", caption)


def concepts(analysis: Analysis) -> Captioned:
    caption = "How well each latent's firing detects each concept"
    return _matrices(Lineup(analysis, ["concept_f1"]), "concept_f1_matrix", "F1", caption)


def _matrices(lineup: Lineup, stem: str, unit: str, caption: str) -> Captioned:
    if not (matrices := lineup.matrices(stem)):
        return None
    return plots.heatmaps(matrices, unit)[0], f"{caption}, for the first seed.{lineup.scope}"


def importance(analysis: Analysis) -> Captioned:
    titles = {"dci_disentanglement": "DCI-D", "dci_completeness": "DCI-C"}
    lineup = Lineup(analysis, list(titles))
    if not (matrices := lineup.matrices("importance_matrix")):
        return None
    figure, (axes,) = plots.heatmaps(matrices, "importance", more_panels=["D and C"])
    means = lineup.means(titles)
    canvas.legend_below(figure, plots.bars(axes, means, means["series"].unique().tolist()))
    return figure, f"DCI's importance of each latent to each factor, for the first seed. {BARS}{lineup.scope}"


def gap(analysis: Analysis) -> Captioned:
    lineup = Lineup(analysis, ["mig"])
    matrices = {model: _frame(table).T for model, table in lineup.tables("mi_matrix").items()}
    terms = lineup.terms("mig")
    if not matrices or terms.empty:
        return None
    figure, panels = canvas.panel_grid([*matrices, "MIG per factor"], *_bar_panel(terms))
    for axes, (model, matrix) in zip(panels, matrices.items(), strict=False):
        ranked = matrix.iloc[0].nlargest(USUAL_LATENTS)
        axes.bar(range(len(ranked)), ranked, color=COLOURS[lineup.models.index(model)])
        axes.set_xticks(range(len(ranked)), ranked.index.map(label), rotation=90)
        first, second = ranked.iloc[0], ranked.iloc[:2].min()
        axes.errorbar(1, (first + second) / 2, (first - second) / 2, color="black", capsize=2, linewidth=0.8)
        axes.annotate(f"gap {first - second:.2f}", (1.5, (first + second) / 2), size=7, va="bottom")
        axes.set_ylabel(label(f"MI with {matrix.index[0]} (nats)", 28))
        axes.sharey(panels[0])
    canvas.legend_below(figure, plots.bars(panels[-1], terms.assign(series=terms["model"]), lineup.models))
    return figure, (
        "Latents ranked by their information about one factor, for the first seed, and the gap between the "
        f"first two. MIG is such a gap, normalised and averaged over the factors. {BARS}{lineup.scope}"
    )


def probes(analysis: Analysis) -> Captioned:
    titles = {"probe_linear": "linear probe", "probe_forest": "forest probe"}
    lineup = Lineup(analysis, [*titles, "dci_disentanglement"])
    by_probe = [lineup.terms(score).assign(series=name) for score, name in titles.items()]
    if any(terms.empty for terms in by_probe):
        return None
    terms, dci = pd.concat(by_probe), lineup.means({"dci_disentanglement": "DCI-D"})
    models = [model for model in lineup.models if model in set(terms["model"])]
    figure, panels = canvas.panel_grid(models + ["DCI-D"] * (not dci.empty), *_bar_panel(terms))
    for axes, model in zip(panels, models, strict=False):
        handles = plots.bars(axes, terms[terms["model"] == model], list(titles.values()))
        axes.sharey(panels[0])
    panels[0].set_ylabel("held-out R² or accuracy")
    if not dci.empty:
        plots.bars(panels[-1], dci, ["DCI-D"])
        for bar in panels[-1].patches:
            bar.set_color(COLOURS[2])
    canvas.legend_below(figure, handles)
    return figure, (
        "How well a linear map and a forest decode each factor. A code can be decodable without being "
        f"disentangled. {BARS}{lineup.scope}"
    )


def agreement_matrices(analysis: Analysis) -> dict[str, pd.DataFrame]:
    """Return a matrix of the first runs by their peers, for each score of agreement that is stored."""
    entries, _ = analysis.on_like_data(analysis.entries)
    behind = analysis.shown.loc[analysis.shown["entry"].isin(entries.index), "cell"]
    cells = analysis.cells[analysis.cells.index.isin(behind)]
    names = dict(zip(cells["file"], cells["run_name"], strict=True))
    rows: dict[str, dict[str, pd.Series]] = {}
    for cell in cells.head(MOST_RUNS).to_dict("records"):
        for stem, titles in AGREEMENTS.items():
            if table := read_table(cell["folder"], stem):
                peers = _frame(table).rename(index=names).filter(titles).rename(columns=titles)
                for title, values in peers.items():
                    rows.setdefault(str(title), {})[cell["run_name"]] = values
    matrices = {title: pd.DataFrame(by_run).T.rename_axis(columns="") for title, by_run in rows.items()}
    return {
        title: matrix.reindex(columns=matrix.index) if matrix.columns.isin(matrix.index).any() else matrix
        for title, matrix in matrices.items()
    }


def agreement(analysis: Analysis) -> Captioned:
    if not (matrices := agreement_matrices(analysis)):
        return None
    return plots.heatmaps(matrices, "agreement", vmin=0, vmax=1)[0], (
        "How well each run agrees with each of its peers. CKA ignores rotations, while MCC needs the same "
        "latents up to order, sign and scale. Grey pairs were not compared."
    )


def draw_table(table: Table, path: Path) -> None:
    """Write a PNG of the kind that `table.figure` names."""
    with canvas.paper_style():
        if table.values.size and table.figure in (None, "heatmap"):
            figure, _ = plots.heatmaps({table.title: _strongest(table, MOST_FACTORS).T}, "")
        else:
            frame = _frame(table).iloc[:, : len(COLOURS)]
            tall = 0.7 * canvas.label_inches(table.rows[:MOST_FACTORS]) * (table.figure == "bars")
            figure, (axes,) = canvas.panel_grid([table.title], 2.6 + tall, 4.5)
            if table.figure == "bars" and frame.size:
                values = frame.head(MOST_FACTORS).rename_axis(index="group", columns="series").stack()
                handles = plots.bars(axes, values.reset_index(name="value"), list(frame.columns))
            else:
                numbers = pd.to_numeric(frame.index, errors="coerce")
                x = frame.index.map(label) if numbers.hasnans else numbers
                lines = enumerate(frame.items())
                handles = {str(name): axes.plot(x, y, **canvas.series_style(i))[0] for i, (name, y) in lines}
            axes.set_xlabel(label(table.row_title))
            canvas.legend_below(figure, handles)
        path.write_bytes(canvas.rendered(figure, ["png"])["png"])


def _bar_panel(terms: pd.DataFrame) -> tuple[float, float]:
    """Return the height and width of a panel with room for each group's bars and slanted name."""
    names = set(terms["group"])
    lines = max(label(name).count("\n") + 1 for name in names)
    return 1.9 + 0.7 * canvas.label_inches(names), max(1.6, 0.2 * lines * len(names))


def _frame(table: Table) -> pd.DataFrame:
    rows, columns = pd.Index(map(str, table.rows), name=table.row_title), pd.Index(map(str, table.columns))
    return pd.DataFrame(np.asarray(table.values, float), rows, columns)


def _strongest(table: Table, rows: int = USUAL_LATENTS) -> pd.DataFrame:
    """Cut a table down to what a picture can show. The axis says so.

    Each column keeps its best row, and a close runner-up, which shows that it is split over latents.
    """
    whole = _frame(table)
    sizes = whole.abs().fillna(0).reset_index(drop=True).set_axis(range(whole.shape[1]), axis="columns")
    columns = sizes.max().nlargest(MOST_FACTORS).index.sort_values()
    places = sizes[columns].rank(ascending=False, method="first")
    close = (places == 2) & (sizes[columns] > CLOSE * sizes[columns].max())
    places = places.mask(close, 1).min(axis="columns")
    kept = places.nsmallest(max(rows, int((places == 1).sum()))).index.sort_values()
    title = table.row_title + f" (the {len(kept)} strongest)" * (len(kept) < len(whole))
    if len(columns) < whole.shape[1]:
        title += f", for {len(columns)} of {whole.shape[1]:,} {table.column_title}s"
    return whole.iloc[kept, columns].rename_axis(index=label(title))
