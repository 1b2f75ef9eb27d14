"""What a reader needs in order to read the table, and to compute it again."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pipeline.core.metric import unread_options
from pipeline.core.wording import counted
from pipeline.report.analysis import Analysis
from pipeline.report.comparison import LEAST_SEEDS
from pipeline.report.keys import RUN_FIELD, SCORE
from pipeline.report.notes import fact_range
from pipeline.report.runs import CONTENTS, groups
from pipeline.report.tuning import chooses_directly
from pipeline.report.wording import listed
from pipeline.results.files import as_text

MOST_VALUES = 8
DIRECTIONS = {1: "↑: higher is better.", -1: "↓: lower is better.", 0: "No arrow: descriptive."}


def caption(analysis: Analysis) -> str:
    titles = analysis.entries["title"].unique()
    keys = [analysis.names.key(key) for key in (*analysis.rows, *analysis.columns) if key != SCORE]
    subject = listed(titles) if len(titles) <= 3 else "Scores"
    return analysis.options.caption or subject + (f" by {listed(keys)}." if keys else ".")


def legend(analysis: Analysis) -> list[str]:
    """Return paragraphs on how to read the table, and the user's own notes."""
    paragraphs = [[*how_to_read(analysis), *_marks(analysis)], _bold(analysis), _holes(analysis)]
    return [*filter(None, map(" ".join, paragraphs)), *(analysis.options.notes or ())]


def how_to_read(analysis: Analysis, *, calibration: bool = True) -> Iterator[str]:
    """Yield sentences on what the numbers of an entry mean."""
    entries, options = analysis.entries, analysis.options
    yield f"Protocol: {listed(entries['protocol'])}."
    counts = set(entries["seeds"]) - {0}
    seeds = counted(max(counts), "seed") if len(counts) == 1 else "seeds"
    if entries["margin"].notna().any():
        yield f"Entries are means over {seeds} ± half the width of a 95% interval (Student's t)."
        if (entries["margin"].notna() & (entries["rows_key"] != "")).any():
            yield "The interval includes the noise of the rows that the seeds share."
    elif len(counts) == 1:
        yield f"Each entry is of {seeds}, with no interval over seeds."
    if entries["trained"].any():
        yield "Each seed is one training run."
    if options.by:
        keys = listed(map(analysis.names.key, options.selected))
        if chooses_directly(analysis.runs, options.by):
            yield f"Each method's {keys} was chosen by its mean {options.by}, which needs no factors."
        else:
            yield f"For each seed, {keys} was chosen by the other seeds' mean {options.by}."
            yield "The intervals are widened for that choice."
    if entries["words"].map(len).max() > 1:
        yield "Where seeds disagree on a word, each is given with its count."
    if calibration and entries["low"].notna().any():
        yield "The evaluation interval (95%) is one run's noise from its finite rows, not spread over seeds."
    if calibration and entries[["chance", "ideal"]].notna().any(axis=None):
        yield "Chance is the score with the rows shuffled; ideal is that of the factors as their own code."


def _marks(analysis: Analysis) -> Iterator[str]:
    entries = analysis.entries
    signs = set(entries.loc[entries["mean"].notna(), "sign"])
    yield from (text for sign, text in DIRECTIONS.items() if sign in signs)
    if analysis.ranked_by:
        yield f"Ranked by {analysis.ranked_by}."
    if entries["published"].notna().any():
        yield f"In parentheses, the published value: {(analysis.options.source or '').rstrip('.')}."


def _bold(analysis: Analysis) -> Iterator[str]:
    entries, name = analysis.entries, analysis.names.key
    if not entries["bold"].any():
        return
    best = f"the best {listed(map(name, analysis.across))}"
    best += f" for each {listed(map(name, analysis.within))}" if analysis.within else ""
    if not analysis.has_tests:
        yield f"A test needs {LEAST_SEEDS} independent seeds, so bold marks only {best}."
        return
    tested = entries[entries["p_holm"].notna()]
    unpaired = np.where(tested["seeds"] > 1, "Welch t tests", "t tests over parts of the rows")
    kinds = listed(np.where(tested["paired"], "t tests paired by seed", unpaired))
    yield (
        f"Bold marks {best}, and whatever is not significantly worse (two-sided {kinds}, at 5% after Holm's "
        "correction over all pairs)."
    )
    if (tested["seeds"] == 1).any():
        yield "A test of single runs is about those runs: another training could rank otherwise."
    if analysis.options.differences:
        yield "The intervals of the differences from the best hold together at 95% (Bonferroni, all pairs)."
    if (entries["untested"] & ~entries["interdependent"]).any():
        yield f"† Too few seeds to tell whether it is worse: a test needs {LEAST_SEEDS} on each side."


def _holes(analysis: Analysis) -> Iterator[str]:
    if failed := analysis.shown.loc[analysis.shown["status"] == "failed", "cell"].nunique():
        yield f"Incomplete: {failed} failed or missing cell(s) are left out."
    if strays := sum(results.strays for results in analysis.results):
        yield f"{strays} stored row(s) that belong to no cell or contradict another row are left out."
    if any(results.manifest.code != analysis.results[0].manifest.code for results in analysis.results):
        yield "These results come from different revisions of the code."


def settings(analysis: Analysis) -> Iterator[str]:
    """Yield sentences with the options that the table does not show: each world's, encoder's and metric's."""
    cells = analysis.cells
    if sizes := fact_range(cells, "rows"):
        yield f"Sample size: {' to '.join(sizes)} rows of latents."
    elif samples := _values(analysis, cells, "samples"):
        yield f"Sample size: {samples} rows."
    if not cells["shuffle"].all():
        yield f"Rows shuffled before splitting: {_values(analysis, cells, 'shuffle')}."
    for part in ("world", "encoder"):
        for alike in groups(cells, [part]):
            options = _options(analysis, alike, f"{part}.")
            if options or part not in analysis.keys:
                yield f"{part.capitalize()} {alike[part].iloc[0]}{': ' * bool(options)}{', '.join(options)}."
    if fields := _options(analysis, cells, RUN_FIELD):
        few = len(fields) <= MOST_VALUES
        yield f"Runs: {', '.join(fields)}." if few else "table.csv has the runs' fields."
    for metric, rows in analysis.shown.groupby("metric", sort=False):
        scored = cells.loc[rows["cell"].unique()]
        read_when = rows["declaration"].iloc[0].read_when
        unread = [unread_options(read_when, cell.config["metric"][metric]) for cell in scored["spec"]]
        never_read = [f"metric.{metric}.{name}" for name in set.intersection(*map(set, unread))]
        scored = scored.drop(columns=never_read, errors="ignore")
        if options := _options(analysis, scored, f"metric.{metric}."):
            yield f"Metric {metric}: {', '.join(options)}."


def meanings(analysis: Analysis) -> Iterator[str]:
    """Yield a line on what each score measures."""
    scores = analysis.entries.drop_duplicates(["metric", "score"])
    titles: dict[str, list[str]] = {}
    for entry in scores.to_dict("records"):
        titles.setdefault(entry["declared"].meaning or entry["declaration"].summary, []).append(
            entry["title"]
        )
    return (f"{', '.join(names)}: {text}" for text, names in titles.items() if text)


def _options(analysis: Analysis, cells: pd.DataFrame, prefix: str) -> list[str]:
    roles = analysis.runs.roles
    hidden = {*analysis.keys, *analysis.options.selected, *roles["step"]}
    hidden |= roles["model"] if roles["run"] & hidden else set()
    keys = [
        key for key in cells if key.startswith(prefix) and key not in hidden and not key.endswith(CONTENTS)
    ]
    return [f"{key.removeprefix(prefix)}={text}" for key in keys if (text := _values(analysis, cells, key))]


def _values(analysis: Analysis, cells: pd.DataFrame, key: str) -> str:
    """Return a key's value or, if it follows a key of the table, each value with where it holds."""
    column = cells[key][cells[key] != ""]
    values = column.drop_duplicates()
    if len(values) > MOST_VALUES:
        return f"{len(values)} values"
    for leader in analysis.setting_keys if len(values) > 1 and key not in analysis.keys else ():
        pairs = cells.loc[column.index, [key, leader]].drop_duplicates()
        if pairs[leader].is_unique:
            return " or ".join(
                f"{as_text(alike[key].iloc[0])} ({listed(analysis.names.phrases([leader], alike))})"
                for alike in groups(pairs, [key])
            )
    return " or ".join(map(as_text, values))
