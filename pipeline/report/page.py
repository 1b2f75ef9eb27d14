"""index.html: the headline, the table, the latents, the figures and their sources, in one file."""

import os
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from pipeline.core import Note
from pipeline.report import legend
from pipeline.report.analysis import Analysis
from pipeline.report.figures import Drawing
from pipeline.report.folder import report_folder
from pipeline.report.headline import headline
from pipeline.report.notes import fact_range
from pipeline.report.one_cell import BEST_LATENTS_KEY, BestLatent, best_latents
from pipeline.report.runs import groups
from pipeline.report.table import text_table
from pipeline.report.text_table import Column, Field, Line, TextTable
from pipeline.report.wording import DASH, listed, number, plain_label
from pipeline.results.cells import RESULT_FILE
from pipeline.results.mlflow_link import read_link
from pipeline.strategy.metrics.labels import MEANINGS, TASK

PAGE_LETTERS, PHONE_LETTERS = 135, 44  # that fit across a table
PADDING, WRAPPED = 3, 24  # in letters: around a field, and the width at which words wrap
MOST_MODELS, MOST_PICTURES, MOST_RUNS, MOST_INPUTS = 30, 400, 1000, 6
CLEAR = 0.5  # the held-out correlation from which the headline names a latent
DIRECTIONS = {"higher": "Higher is better", "lower": "Lower is better", None: "Descriptive"}


def page(analysis: Analysis, notes: Sequence[Note], drawings: Sequence[Drawing]) -> str:
    folder, cells, table = report_folder(analysis.results), analysis.cells, text_table(analysis, worded=True)
    one_line = sum(not line.minor for line in table.lines) == 1 < len(table.columns)
    models = list(analysis.first_runs.items())
    latents = {name: holders for name, run in models[:MOST_MODELS] if (holders := best_latents(run))}
    return _template().render(
        name=analysis.name,
        task=TASK if analysis.on_strategies else "",
        headline=[*headline(analysis), *_clearest(latents)],
        notes=notes,
        caption=legend.caption(analysis),
        table=table.turned() if one_line else table,
        legend=legend.legend(analysis),
        settings=list(legend.settings(analysis)),
        in_parts=lambda table: table.cut(PAGE_LETTERS, _width),
        fits_a_phone=lambda table: len(list(table.cut(PHONE_LETTERS, _width))) == 1,
        wrapped=WRAPPED,
        latents=latents,
        latents_key=BEST_LATENTS_KEY,
        models_left_out=max(0, len(models) - MOST_MODELS),
        scaled=_scaled,
        most_pictures=MOST_PICTURES // max(1, len(latents)),
        words=list(_words(analysis)),
        metrics=list(_metrics(analysis)),
        can_calibrate=bool(fact_range(cells[~cells["calibrated"]], "latents")) and not analysis.on_strategies,
        drawings=drawings,
        slices=dict(_slices(analysis)),
        runs=list(_runs(cells.head(MOST_RUNS), folder)),
        runs_left_out=max(0, len(cells) - MOST_RUNS),
        sources=[(each, _link(each.folder, folder), read_link(each.folder)) for each in analysis.results],
        most_inputs=MOST_INPUTS,
    )


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("pipeline.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": number, "base64": lambda content: b64encode(content).decode()}
    return environment.get_template("page.html")


def _width(heading: str, fields: Sequence[Field]) -> float:
    texts = [*heading.split(), *(field.text + field.detail + field.marks for field in fields)]
    return min(max(map(len, texts)), WRAPPED) + PADDING


def _link(target: Path, report: Path) -> str:
    return quote(Path(os.path.relpath(target, report)).as_posix())


def _clearest(latents: Mapping[str, Sequence[BestLatent]]) -> list[str]:
    """Return a sentence on what the latents of a lone model hold best."""
    holders = [holder for of_model in latents.values() for holder in of_model if not holder.reason]
    holders = [holder for holder in holders if (holder.value or 0) >= CLEAR]
    holders.sort(key=lambda holder: -(holder.value or 0))
    phrases = [f"{holder.latent} holds {holder.name} ({number(holder.value, 2)})" for holder in holders[:3]]
    return [f"Most clearly, {listed(phrases)}."] if len(latents) == 1 and phrases else []


def _scaled(holder: BestLatent) -> dict[str, list[float]]:
    """Return the latent's quantiles at each level of its factor, on a scale from 0 to 100."""
    values = [value for quantiles in holder.profile.values() for value in quantiles]
    low, span = min(values), max(values) - min(values) or 1
    return {
        level: [round(100 * (value - low) / span, 1) for value in quantiles]
        for level, quantiles in holder.profile.items()
    }


def _words(analysis: Analysis) -> Iterator[dict[str, Any]]:
    """For each score that is a word, yield its words in their declared order, and who gets each."""
    for entries in groups(analysis.entries[analysis.entries["score"].isin(list(MEANINGS))], ["score"]):
        score, names = entries["score"].iloc[0], analysis.names.phrases(analysis.keys, entries)
        words = []
        for word, meaning in MEANINGS[score].items():
            holders = [
                name + f" ({counts[word]} of {counts.total()} seeds)" * (len(counts) > 1)
                for name, counts in zip(names, entries["words"], strict=True)
                if word in counts
            ]
            words += [(plain_label(score, word), meaning, holders)] * bool(holders or score == "level")
        yield {"title": entries["title"].iloc[0], "ranked": score.startswith("level"), "words": words}


def _metrics(analysis: Analysis) -> Iterator[dict[str, Any]]:
    """For each metric, yield its declaration and a line on each of its scores in the table."""
    for entries in groups(analysis.entries[analysis.entries["seeds"] > 0], ["metric"]):
        lines = {}
        for entry in entries.drop_duplicates("score").to_dict("records"):
            score = entry["declared"]
            bounds = {" from": score.low, " up to": score.high}
            ends = [f"{word} {end:g}" for word, end in bounds.items() if end is not None]
            direction = f"{DIRECTIONS[score.better]}{',' * bool(ends)}{''.join(ends)}."
            lines[entry["title"]] = f"{score.meaning} {'' if score.word else direction}".strip()
        yield {"declaration": entries["declaration"].iloc[0], "lines": lines}


def _slices(analysis: Analysis) -> Iterator[tuple[str, TextTable]]:
    """For each setting that was also scored by family and split, yield a table of slices by scores."""
    headings = dict(zip(analysis.entries["score"], analysis.entries["heading"], strict=True))
    records = [
        (cell["setting_name"], headings[score], part.replace("/", " "), row.value, row.low, row.high)
        for cell in analysis.cells.to_dict("records")
        for row in cell["results"].rows.get(cell["spec"].id, ())
        for score, _, part in [row.score.partition("/")]
        if part not in ("", "all") and score in headings and row.value is not None
    ]
    frame = pd.DataFrame(records, columns=["setting", "heading", "part", "value", "low", "high"])
    means = frame.groupby(["setting", "part", "heading"], sort=False).agg(
        value=("value", "mean"), runs=("value", "size"), low=("low", "first"), high=("high", "first")
    )
    digits, tables = analysis.options.digits, dict[str, dict[str, dict[str, Field]]]()
    for (setting, part, heading), value, runs, low, high in means.itertuples():
        interval = f"[{number(low, digits)}, {number(high, digits)}]" if runs == 1 and pd.notna(low) else ""
        tables.setdefault(setting, {}).setdefault(part, {})[heading] = Field(number(value, digits), interval)
    for setting, parts in tables.items():
        across = [heading for heading in headings.values() if any(heading in row for row in parts.values())]
        lines = [Line([part], [row.get(name, Field(DASH)) for name in across]) for part, row in parts.items()]
        yield setting, TextTable(["slice"], list(map(Column, across)), lines)


def _runs(cells: pd.DataFrame, report: Path) -> Iterator[tuple[str, dict[str, str]]]:
    """Yield each stored run's name, and a link to each of its files."""
    for cell in cells[cells["stored"].notna()].to_dict("records"):
        folder, files = _link(cell["folder"], report), (RESULT_FILE, *cell["stored"].files)
        yield cell["run_name"], {name: f"{folder}/{quote(name)}" for name in files}
