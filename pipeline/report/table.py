"""The entries laid out as a table of text, and as table.csv."""

from collections import Counter
from itertools import compress, count, product
from string import ascii_lowercase
from typing import Any

import pandas as pd

from pipeline.report import notes
from pipeline.report.analysis import Analysis
from pipeline.report.keys import RUN_FIELD, SCORE, Row, in_order
from pipeline.report.runs import group_ids
from pipeline.report.statistics import ROUNDING
from pipeline.report.text_table import Column, Field, Line, TextTable
from pipeline.report.wording import DASH, number, plain_label
from pipeline.results.files import as_text, csv_text

Entry = dict[Any, Any]  # a row of `Analysis.entries`

NOT_RUN = {"reasons": ["Not run."]}
MOST_EXTRA_DIGITS = 3  # to show a narrow interval; a narrower one is written with an exponent
# Each kind of interval has a line of its own, so that none can be taken for the spread over seeds.
MINOR_LINES = {
    "minus the best": ("{} [{}, {}]", ("difference", "difference_low", "difference_high")),
    "evaluation interval": ("[{}, {}]", ("low", "high")),
    "chance / ideal": ("{} / {}", ("chance", "ideal")),
}


def text_table(
    analysis: Analysis, *, titled: bool = True, worded: bool = False, calibration: bool = True
) -> TextTable:
    """Lay the entries out.

    Args:
        titled: whether scores go by their titles, or by their names in results.csv.
        worded: whether scores that are words are put in plain words, or as stored.
        calibration: whether lines give the evaluation intervals and the chance and ideal levels.
    """
    entries, names = analysis.entries, analysis.names
    grid = _grid(analysis, titled)
    # If all entries have the same number of seeds, the legend gives it.
    leading = ["seeds"] * (entries.loc[entries["seeds"] > 0, "seeds"].nunique() > 1)
    minor = list(compress(MINOR_LINES, [analysis.options.differences, calibration, calibration]))
    if "chosen" in entries:
        one_to_a_row = all(len({entry["chosen"] for entry in across if entry}) == 1 for across in grid)
        (leading if one_to_a_row else minor).insert(0, "chosen")
    reasons = (reason for across in grid for entry in across for reason in (entry or NOT_RUN)["reasons"])
    letters = ("".join(word) for size in count(1) for word in product(ascii_lowercase, repeat=size))
    marks = dict(zip(dict.fromkeys(reasons), letters, strict=False))
    lines: list[Line] = []
    for across in grid:
        fullest = max(filter(None, across), key=lambda entry: entry["seeds"])
        stub = [names.value(key, fullest["place"][key]) for key in analysis.rows] or [""]
        fields = [Field(str(fullest[name])) for name in leading]
        fields += [_field(entry, fullest["seeds"], marks, analysis, worded) for entry in across]
        new_group = bool(lines) and (lines[-1].minor or (len(stub) > 1 and stub[0] != lines[-1].stub[0]))
        lines.append(Line(stub, fields, starts_group=new_group))
        for name in minor:
            texts = [""] * len(leading) + [
                _minor_text(name, entry, analysis.options.digits) for entry in across
            ]
            if any(texts):
                lines.append(Line([*[""] * (len(stub) - 1), name], list(map(Field, texts)), minor=True))
    tops = [next(filter(None, down))["place"] for down in zip(*grid, strict=True)]
    columns = [*map(Column, leading), *(_column(analysis, top) for top in tops)]
    footnotes = {letter: reason for reason, letter in marks.items()}
    return TextTable([names.key(key) for key in analysis.rows] or [""], columns, lines, footnotes)


def _grid(analysis: Analysis, titled: bool) -> list[list[Entry | None]]:
    """Return the entries by row and column. Each one's `place` has the values that head these."""
    entries = analysis.entries
    headings = entries["heading"] if titled else entries["score"] + entries["qualifier"] + entries["arrow"]
    placed = entries.assign(**{SCORE: headings})
    rows, columns = (group_ids(in_order(placed, keys), keys) for keys in (analysis.rows, analysis.columns))
    grid: list[list[Entry | None]] = [[None] * (columns.max() + 1) for _ in range(rows.max() + 1)]
    places = rows[entries.index], columns[entries.index]
    for entry, heading, row, column in zip(entries.to_dict("records"), headings, *places, strict=True):
        grid[row][column] = entry | {"place": entry | {SCORE: heading}}
    return grid


def _column(analysis: Analysis, place: Row) -> Column:
    keys, names = analysis.columns, analysis.names
    if len(keys) < 2:
        return Column(names.phrase(keys, place) or (DASH if keys else "mean"))
    return Column(names.phrase(keys[1:], place), names.phrase(keys[:1], place))


def _field(
    entry: Entry | None, seeds: int, letters: dict[str, str], analysis: Analysis, worded: bool
) -> Field:
    marks = ",".join(letters[reason] for reason in (entry or NOT_RUN)["reasons"])
    if entry is None:
        return Field(DASH, marks=marks)
    mean, margin = _mean_and_margin(entry["mean"], entry["margin"], analysis.options.digits)
    details = [
        f"± {margin}" if margin else "",
        f"n={entry['seeds']}" if 0 < entry["seeds"] < seeds else "",
        "" if entry["published"] is None else f"({as_text(entry['published'])})",
    ]
    words = Counter({_plain_word(analysis, entry, word): n for word, n in entry["words"].items()})
    return Field(
        _words_text(words if worded else entry["words"]) or mean,
        " ".join(filter(None, details)),
        entry["bold"],
        marks + "†" * (entry["untested"] and analysis.has_tests and not entry["interdependent"]),
    )


def _plain_word(analysis: Analysis, entry: Entry, word: str) -> str:
    """A word that names a score, as a diagnosis does, is given as that score's title."""
    metrics = analysis.cells.at[entry["cell"], "results"].manifest.metrics.values()
    titles = (metric.scores[word].title for metric in metrics if word in metric.scores)
    return next(titles, "") or plain_label(entry["score"], word)


def _mean_and_margin(mean: float, margin: float, digits: int) -> tuple[str, str]:
    """Return both as text, with more than `digits` decimals if the margin would otherwise show as zero."""
    if not margin > ROUNDING:
        return number(mean, digits), "" if pd.isna(margin) else "0"
    for places in range(digits, digits + MOST_EXTRA_DIGITS + 1):
        if round(margin, places):
            return number(mean, places), number(margin, places)
    return number(mean, digits), f"{margin:.0e}"


def _words_text(words: Counter[str]) -> str:
    """Return the word that all seeds gave, or each word with its count."""
    ranked = sorted(words, key=lambda word: (-words[word], word))
    return ranked[0] if len(ranked) == 1 else ", ".join(f"{word} ({words[word]})" for word in ranked)


def _minor_text(name: str, entry: Entry | None, digits: int) -> str:
    if entry is None or name == "chosen":
        return entry["chosen"] if entry else ""
    pattern, columns = MINOR_LINES[name]
    numbers = [number(entry[column], digits) for column in columns]
    return "" if set(numbers) == {DASH} else pattern.format(*numbers)


def table_csv(analysis: Analysis) -> str:
    """Return table.csv: one row for each entry, in full precision."""
    entries, runs = in_order(analysis.entries, analysis.keys), analysis.runs
    left_out = {*runs.roles["step"], *analysis.options.selected}
    fields = [key for key in runs.settings if key.startswith(RUN_FIELD) and key not in left_out]
    cells = runs.cells.loc[entries["cell"]].set_index(entries.index)
    best = analysis.names.phrases(analysis.across, entries).reindex(entries["best"]).to_numpy()
    columns = {key: entries.get(key, cells[key]) for key in (*analysis.keys, *fields)} | {
        "score": entries["score"],
        "better": [None if declared.word else declared.better for declared in entries["declared"]],
        "seeds": entries["seeds"],
        "mean": entries["mean"],
        "low": entries["mean"] - entries["margin"],
        "high": entries["mean"] + entries["margin"],
        "label": entries["words"].map(_words_text),
        **{name: entries[name] for name in ("bold", "p_holm", "chance", "ideal")},
        "evaluation_low": entries["low"],
        "evaluation_high": entries["high"],
        "published": entries["published"],
        "reason": entries["reasons"].map(" ".join),
        "best": pd.Series(best, entries.index).where(entries["p_holm"].notna()),
        **{name: entries[name] for name in ("difference", "difference_low", "difference_high")},
        "step": entries["step"],
        **notes.by_entry(analysis),
        **entries.filter(["protocol", "chosen"]),
    }
    frame = pd.DataFrame(columns, entries.index).astype(object)
    return csv_text([list(columns), *frame.where(frame.notna(), None).to_numpy().tolist()])
