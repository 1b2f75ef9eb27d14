"""The table as plain text in rows and columns, which each format then escapes and marks up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, groupby, product
from string import ascii_lowercase

from pipeline.report.analysis import Analysis
from pipeline.report.entries import Entry
from pipeline.report.keys import SCORE, Place, in_order, score_heading
from pipeline.report.notes import caption, notes
from pipeline.store.files import as_text

DASH = "\N{EN DASH}"
NOT_RUN = "Not run."


@dataclass(frozen=True)
class Field:
    text: str = ""
    detail: str = ""  # follows the text, in smaller type
    bold: bool = False
    marks: str = ""  # the letters of its footnotes


@dataclass(frozen=True)
class Line:
    stub: list[str]
    fields: list[Field]
    minor: bool = False  # it qualifies the line above
    starts_group: bool = False


@dataclass(frozen=True)
class Column:
    title: str
    group: str = ""  # a heading that it shares with its neighbours


@dataclass(frozen=True)
class Sheet:
    name: str
    caption: str
    stub: list[str]
    columns: list[Column]
    lines: list[Line]
    footnotes: dict[str, str]  # by letter
    notes: list[str]


@dataclass
class _Footnotes:
    letters: dict[str, str] = field(default_factory=dict)  # by reason
    unused: Iterator[str] = field(
        default_factory=lambda: (
            "".join(word) for n in count(1) for word in product(ascii_lowercase, repeat=n)
        )
    )

    def marks(self, reasons: Sequence[str]) -> str:
        for reason in reasons:
            if reason not in self.letters:
                self.letters[reason] = next(self.unused)
        return ",".join(self.letters[reason] for reason in reasons)


def build_sheet(analysis: Analysis) -> Sheet:
    headings = _score_headings(analysis)
    grid = {
        (_spot(entry, analysis.rows, headings), _spot(entry, analysis.columns, headings)): entry
        for entry in analysis.entries
    }
    rows, columns = in_order(row for row, _ in grid), in_order(column for _, column in grid)
    counted = analysis.seeds is None  # otherwise the notes give the one number of seeds
    footnotes = _Footnotes()
    lines: list[Line] = []
    for previous, row in zip([rows[0], *rows], rows, strict=False):
        entries = [grid.get((row, column)) for column in columns]
        stub = [analysis.names.value(key, value) for key, value in zip(analysis.rows, row, strict=True)] or [
            ""
        ]
        seeds = max(entry.count for entry in entries if entry)
        fields = [_field(entry, seeds, analysis, footnotes) for entry in entries]
        new_group = bool(lines) and (lines[-1].minor or (len(row) > 1 and row[0] != previous[0]))
        lines.append(Line(stub, [Field(str(seeds))] * counted + fields, starts_group=new_group))
        lines += _calibration_lines([None] * counted + entries, len(stub), analysis.options.digits)
    return Sheet(
        "+".join(results.name for results in analysis.results),
        caption(analysis),
        [analysis.names.key(key) for key in analysis.rows] or [""],
        [Column("seeds")] * counted + [_column(analysis, column) for column in columns],
        lines,
        {letter: reason for reason, letter in footnotes.letters.items()},
        notes(analysis),
    )


def spans(columns: Sequence[Column]) -> list[tuple[str, int]]:
    """Each shared heading and how many columns it covers; empty when there are none."""
    groups = [column.group for column in columns]
    return [(name, len(list(run))) for name, run in groupby(groups)] if any(groups) else []


def _score_headings(analysis: Analysis) -> dict[Entry, str]:
    """Two scores that share a title are told apart by their names."""
    headings = {
        entry: score_heading(entry, analysis.qualifiers, analysis.names) for entry in analysis.entries
    }
    owners = {heading: (entry.metric, entry.score) for entry, heading in headings.items()}
    return {
        entry: heading if owners[heading] == (entry.metric, entry.score) else f"{heading} ({entry.score})"
        for entry, heading in headings.items()
    }


def _spot(entry: Entry, keys: Sequence[str], headings: dict[Entry, str]) -> Place:
    return tuple(headings[entry] if key == SCORE else entry.settings.get(key) for key in keys)


def _column(analysis: Analysis, values: Place) -> Column:
    keys, names = analysis.columns, analysis.names
    if len(keys) < 2:
        return Column(names.phrase(keys, values) or (DASH if keys else "mean"))
    return Column(names.phrase(keys[1:], values[1:]), names.phrase(keys[:1], values[:1]))


def _field(entry: Entry | None, seeds: int, analysis: Analysis, footnotes: _Footnotes) -> Field:
    if entry is None:
        return Field(DASH, marks=footnotes.marks([NOT_RUN]))
    number = _formatter(analysis.options.digits)
    text = words_text(entry) or (DASH if entry.mean is None else number(entry.mean))
    details = [
        f"± {number(entry.margin)}" if entry.margin is not None else "",
        f"n={entry.count}" if 0 < entry.count < seeds else "",
        f"({as_text(analysis.published[entry])})" if entry in analysis.published else "",
    ]
    comparison = analysis.comparison
    undecided = "†" if comparison.p_values and entry in comparison.untested else ""
    marks = footnotes.marks(entry.reasons) + undecided
    return Field(text, " ".join(filter(None, details)), entry in comparison.bold, marks)


def words_text(entry: Entry) -> str:
    """The word that all seeds gave, or each word with its count."""
    if len(entry.words) == 1:
        return next(iter(entry.words))
    counted = sorted(entry.words.items(), key=lambda item: (-item[1], item[0]))
    return ", ".join(f"{word} ({times})" for word, times in counted)


def _calibration_lines(entries: Sequence[Entry | None], stub_width: int, digits: int) -> Iterator[Line]:
    """Evaluation noise has a line of its own, so that it cannot be taken for the spread over seeds."""
    number = _formatter(digits)
    for name, parts, pattern in (
        ("evaluation interval", ("low", "high"), "[{}, {}]"),
        ("chance / ideal", ("chance", "ideal"), "{} / {}"),
    ):
        fields = []
        for entry in entries:
            values = [entry.calibration.get(part) for part in parts] if entry else []
            texts = [DASH if value is None else number(value) for value in values]
            fields.append(Field(pattern.format(*texts) if set(texts) - {DASH} else ""))
        if any(each.text for each in fields):
            yield Line([""] * (stub_width - 1) + [name], fields, minor=True)


def _formatter(digits: int) -> Callable[[float], str]:
    return lambda value: f"{value:z.{digits}{'f' if abs(value) < 1e6 else 'e'}}"
