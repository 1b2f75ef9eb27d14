"""Everything that a report says, worked out once for the terminal and all formats."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from pipeline.core.errors import InputError, unknown_name
from pipeline.report.comparison import compared, competing_keys
from pipeline.report.entries import at_step, of_scores, summarise
from pipeline.report.keys import SCORE, Names, arrow, distinguishing, model_keys, naming_key, title
from pipeline.report.report_options import ReportOptions
from pipeline.report.runs import NAME, Runs, applies, group_ids, groups, is_metric_option, load
from pipeline.report.tuning import tuned
from pipeline.results.folder import RESULTS_FILE, Results
from pipeline.strategy.metrics.labels import MEANINGS

FIT_ACROSS = 4  # entries with intervals, on a page
MOST_SCORES_ACROSS = 10
MOST_LISTED_FAILURES = 5


@dataclass(frozen=True)
class Analysis:
    results: Sequence[Results]
    options: ReportOptions
    runs: Runs
    scores: pd.DataFrame  # the rows of `runs.scores` at the table's step and selection, of every score
    entries: pd.DataFrame  # see `summarise` and `compared`; `heading` names the score
    replicates: pd.DataFrame
    rows: list[str]
    columns: list[str]
    qualifiers: list[str]  # metric options that go in a score's heading, as in "DCI-D (predictor=lasso)"
    across: list[str]  # the keys whose values compete
    names: Names
    ranked_by: str  # the title of the score that orders the files, if any

    @property
    def name(self) -> str:
        return "+".join(results.name for results in self.results)

    @property
    def keys(self) -> list[str]:
        """The config keys that place an entry in the table."""
        return [key for key in (*self.rows, *self.columns, *self.qualifiers) if key != SCORE]

    @property
    def layout_keys(self) -> list[str]:
        """The config keys of the rows and columns, without those in the scores' headings."""
        return [key for key in self.keys if key not in self.qualifiers]

    @property
    def setting_keys(self) -> list[str]:
        """The keys that tell the table's models and data apart."""
        return [key for key in self.keys if not is_metric_option(key)]

    @property
    def within(self) -> list[str]:
        """The keys that rivals share, other than those in the scores' headings."""
        return [key for key in self.layout_keys if key not in self.across]

    @property
    def shows_steps(self) -> bool:
        return bool(self.runs.roles["step"] & set(self.keys))

    @property
    def numbers(self) -> pd.DataFrame:
        """The entries that have a mean."""
        return self.entries[self.entries["mean"].notna()]

    @property
    def on_strategies(self) -> bool:
        return bool(self.entries["score"].isin(list(MEANINGS)).any())

    @cached_property
    def has_tests(self) -> bool:
        return bool(self.entries["p_holm"].notna().any())

    @cached_property
    def shown(self) -> pd.DataFrame:
        """The rows of `scores` that are behind the table, each with its `entry`."""
        keys = [*(key for key in self.runs.keys if key in self.entries), "metric", "score"]
        return self.scores.merge(self.entries[keys].reset_index(), on=keys)

    @cached_property
    def cells(self) -> pd.DataFrame:
        """The cells behind the table, in its order, each with a `setting_name` and a `run_name`."""
        cells = self.runs.cells.loc[list(dict.fromkeys([*self.entries["cell"], *self.shown["cell"]]))]
        keys = self.setting_keys or [naming_key(self.runs, cells.iloc[0])]
        settings = self.names.phrases(keys, cells)
        seeds = cells["replicate"].mask(cells["replicate"] != cells["file"], "seed " + cells["replicate"])
        several = settings.duplicated(keep=False)
        return cells.assign(setting_name=settings, run_name=settings.mask(several, settings + ", " + seeds))

    @cached_property
    def first_runs(self) -> dict[str, Path]:
        """The folder of each setting's first run, by its name, if the table is about that run's latents."""
        cells = self.cells.drop_duplicates("setting_name")
        return {} if self.on_strategies else dict(cells[["run_name", "folder"]].to_numpy())

    def model_keys(self) -> list[str]:
        """Return the keys that name a model in this table."""
        return model_keys(self.runs, self.keys) or [naming_key(self.runs, self.entries.iloc[0])]

    def on_like_data(self, entries: pd.DataFrame) -> tuple[pd.DataFrame, str]:
        """Return the entries of the first data setting and its last step, and a sentence that names these."""
        keys = [key for key in self.layout_keys if key not in self.model_keys()]
        if entries.empty or not keys:
            return entries, ""
        steps = [key for key in keys if key in self.runs.roles["step"]]
        entries = groups(entries, [key for key in keys if key not in steps])[0]
        last = entries.assign(step=self.runs.cells["step"][entries["cell"]].fillna(math.inf).to_numpy())
        last = last.groupby(group_ids(entries, self.model_keys()))["step"].rank("dense", ascending=False) == 1
        place = self.names.phrase([key for key in keys if key not in steps], entries.iloc[0])
        scope = f" At {place}." * bool(place) + " At each model's last step." * bool(steps)
        return entries[last] if steps else entries, scope

    def headed(self, entries: pd.DataFrame) -> pd.DataFrame:
        return _headed(entries, self.qualifiers, self.names)


def analyse(results: Sequence[Results], options: ReportOptions) -> Analysis:
    """Raise InputError for an option that does not fit the results, or for holes that are not allowed."""
    placed = [key for key in (*(options.rows or ()), *(options.columns or ())) if key != SCORE]
    runs = load(results, placed, _checked_pool(results, options, placed))
    _check_keys(runs, [*placed, *(options.compare or ()), *options.selected, *filter(None, [options.x])])
    scores, keys = _in_table(runs, options, placed)
    entries, replicates = summarise(of_scores(scores, options.scores), keys)
    entries, ranked_by = _ranked(runs, entries)
    free = distinguishing(runs, entries, placed)
    if not placed and all(map(is_metric_option, free)):  # a lone row still says what it is
        free.insert(0, naming_key(runs, entries.iloc[0]))
    qualifiers = [key for key in free if not applies(key, entries).all()]
    rows, columns = _layout(runs, entries, [key for key in free if key not in qualifiers], options)
    keys = [*placed, *free]
    names, across = Names(runs, keys), competing_keys(runs, keys, options.compare)
    entries = compared(entries, replicates, [key for key in keys if key not in across])
    entries = _headed(entries, qualifiers, names).assign(published=_published(runs, entries, options))
    layout = rows, columns, qualifiers, across
    return Analysis(results, options, runs, scores, entries, replicates, *layout, names, ranked_by)


def _in_table(runs: Runs, options: ReportOptions, placed: Sequence[str]) -> tuple[pd.DataFrame, list[str]]:
    """Return the scores at the chosen step and settings, and the keys that tell their entries apart."""
    scores, keys, select = runs.scores, runs.keys, options.selected
    steps_named = runs.roles["step"] & {*placed, *(options.compare or ()), *select}
    if options.step != "all" and not (steps_named and options.step == "last"):
        others = [key for key in keys if key not in runs.roles["step"]]
        scores, keys = at_step(scores, others, options.step), keys if steps_named else others
    if not options.allow_missing:
        needed = [of_scores(scores, options.scores)]
        needed += [of_scores(scores, [name]) for name in (*(options.scatter or ()), options.by) if name]
        _check_complete(runs, pd.concat(needed))
    return tuned(runs, scores, keys, placed, select, options.by) if options.by else (scores, keys)


def _checked_pool(all_results: Sequence[Results], options: ReportOptions, placed: Sequence[str]) -> list[str]:
    known = {key for results in all_results for key in results.manifest.axes}
    for key in options.pool or ():
        if key not in known:
            raise unknown_name("key to pool over", key, known)
    return [key for key in options.pool or () if key not in placed]


def _check_keys(runs: Runs, given: Sequence[str]) -> None:
    known = {SCORE, NAME, *runs.settings, *runs.roles["run"]}
    for key in (key for key in given if key not in known):
        if key in ("seed", *runs.roles["replicate"]):
            raise InputError(
                f"A table averages over seeds, so `{key}` is not a key. results.csv has each seed."
            )
        headings = {other: "file" if other in runs.roles["run"] else other.split(".")[-1] for other in known}
        if meant := sorted(other for other, heading in headings.items() if heading == key):
            raise InputError(
                f"'{key}' is a heading, not a key. Did you mean {' or '.join(map(repr, meant))}?"
            )
        raise unknown_name("key", key, known)


def _check_complete(runs: Runs, scores: pd.DataFrame) -> None:
    """Refuse results with holes, since a mean over the seeds that survived can mislead."""
    advice = "Repeat the command that made them, or report what there is with --allow-missing."
    for results in runs.cells["results"]:
        if results.strays:
            raise InputError(
                f"{results.folder / RESULTS_FILE} has {results.strays} row(s) that belong to no cell or "
                f"contradict another row. {advice}"
            )
    failed = scores[scores["status"] == "failed"].drop_duplicates("cell")
    if len(failed):
        lines = [
            f"  {runs.cells.at[row['cell'], 'spec']}, {row['metric']}: {row['reason']}"
            for row in failed.head(MOST_LISTED_FAILURES).to_dict("records")
        ]
        more = [f"  and {len(failed) - len(lines)} more"] * (len(failed) > len(lines))
        heading = f"No table was made: {len(failed)} cell(s) failed or are missing."
        raise InputError("\n".join([heading, *lines, *more, advice]))


def _ranked(runs: Runs, entries: pd.DataFrame) -> tuple[pd.DataFrame, str]:
    """Order files by the first score that has a direction, best first. Also return that score's title."""
    files = group_ids(entries, sorted(runs.roles["run"] & set(entries)))
    judges = entries[entries["merit"].notna() & (entries["sign"] != 0)]
    if judges.empty or files.max() == 0:
        return entries, ""
    judge = judges.iloc[0]
    judged = (entries["score"] == judge["score"]) & (entries["protocol"] == judge["protocol"])
    order = pd.DataFrame(
        {"rank": -entries["merit"].where(judged).groupby(files).transform("mean"), "file": files}
    )
    return entries.loc[order.sort_values(["rank", "file"]).index], title(judge)


def _layout(
    runs: Runs, entries: pd.DataFrame, free: list[str], options: ReportOptions
) -> tuple[list[str], list[str]]:
    """Return the keys of the rows and columns. If only `rows` is set, the other keys become columns."""
    rows, columns = options.rows, options.columns
    if rows is None and columns is None:
        scores, settings = entries["score"].nunique(), group_ids(entries, free).nunique()
        ranking = options.select or runs.roles["run"] & set(free)  # it reads downwards
        tall = (settings <= FIT_ACROSS < scores and not ranking) or scores > max(MOST_SCORES_ACROSS, settings)
        return ([SCORE], free) if tall else (free, [SCORE])
    score = [] if SCORE in (*(rows or ()), *(columns or ())) else [SCORE]
    if columns is None:
        return list(rows or ()), [*score, *free]
    if rows is None:
        return [*free, *score], columns
    return [*rows, *free], [*score, *columns]


def _headed(entries: pd.DataFrame, qualifiers: Sequence[str], names: Names) -> pd.DataFrame:
    """Add each entry's `title`, its `qualifier` such as " (bins=10)", its `arrow`, and all as `heading`."""
    scores = entries[["score", "declared"]].to_dict("records")
    titles = pd.Series(map(title, scores), entries.index)
    ambiguous = entries["score"].groupby(titles).transform("nunique") > 1
    titles = titles.mask(ambiguous, titles + " (" + entries["score"] + ")")
    qualifier = [f" ({phrase})" if phrase else "" for phrase in names.phrases(qualifiers, entries)]
    entries = entries.assign(title=titles, qualifier=qualifier, arrow=list(map(arrow, scores)))
    return entries.assign(heading=entries["title"] + entries["qualifier"] + entries["arrow"])


def _published(runs: Runs, entries: pd.DataFrame, options: ReportOptions) -> pd.Series:
    """Return each entry's published value, or None. Of two items that match, the later wins."""
    published = pd.Series([None] * len(entries), entries.index, object)
    cells = runs.cells.loc[entries["cell"]].set_index(entries.index)
    for item in options.published or ():
        matches = pd.Series(True, entries.index)
        for key, value in item.get("where", {}).items():
            matches &= cells.get(key, "") == ("" if value is None else value)
        for score, value in item["scores"].items():
            published[matches & (entries["score"] == score)] = value
    return published
