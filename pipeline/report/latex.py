"""table.tex: it needs only booktabs, and is cut into parts that fit a page."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby
from textwrap import wrap

from pipeline.report.latex_text import escape
from pipeline.report.sheet import Field, Line, Sheet

# Lengths are in points, for \footnotesize in a 10-point article, whose text is narrower than most venues'.
TEXT_WIDTH, CHARACTER, SMALL_CHARACTER, GAP, SEEDS_WIDTH = 345, 4.3, 3.6, 6, 28
WIDEST_STUB = 170
LONGEST_HEADING = 14  # characters on one line
PAGE_LINES, NOTE_CHARACTERS = 46, 80
PARTS_IN_FLIGHT = 10  # LaTeX can hold back only so many floats


def latex(sheet: Sheet) -> str:
    stub = _stub_widths(sheet)
    blocks = [(lines, columns) for columns in _across(sheet, sum(stub)) for lines in _down(sheet.lines)]
    parts = _packed([_tabular(sheet, lines, columns, stub) for lines, columns in blocks])
    notes = [rf"\textsuperscript{{{letter}}}{escape(text)}" for letter, text in sheet.footnotes.items()]
    notes += map(escape, sheet.notes)
    note_lines = sum(1 + len(note) // NOTE_CHARACTERS for note in notes)
    note_block = [r"\par\smallskip\raggedright\footnotesize", *(rf"\noindent {note}\par" for note in notes)]
    inside = len(parts[-1]) + note_lines <= PAGE_LINES
    source = [r"% Made by `python -m pipeline report`. It needs \usepackage{booktabs}."]
    for number, part in enumerate(parts, 1):
        last = number == len(parts)
        source += _float(sheet, [*part, *(note_block if last and inside else ())], number, len(parts))
        source += [r"\clearpage"] * (number % PARTS_IN_FLIGHT == 0 and not last)
    if not inside:
        source += [r"\begingroup", *note_block, r"\endgroup"]
    return "\n".join(source) + "\n"


def _float(sheet: Sheet, body: Sequence[str], number: int, total: int) -> list[str]:
    caption = sheet.caption + (f" Part {number} of {total}." if total > 1 else "")
    label = re.sub(r"[^A-Za-z0-9]+", "-", sheet.name) + (f"-{number}" if number > 1 else "")
    return [
        r"\begin{table}[htbp]",
        rf"\caption{{{escape(caption)}}}",
        rf"\label{{tab:{label}}}",
        r"\centering\footnotesize\setlength{\tabcolsep}{3pt}\smallskip",
        *body,
        r"\end{table}",
    ]


def _packed(tabulars: Sequence[list[str]]) -> list[list[str]]:
    """As many tabulars in each float as fit a page. A line of source is about a line of print."""
    parts = [tabulars[0]]
    for tabular in tabulars[1:]:
        if len(parts[-1]) + len(tabular) <= PAGE_LINES:
            parts[-1] = [*parts[-1], r"\par\medskip", *tabular]
        else:
            parts.append(tabular)
    return parts


def _stub_widths(sheet: Sheet) -> list[float]:
    texts = zip(sheet.stub, *(line.stub for line in sheet.lines), strict=True)
    return [CHARACTER * max(map(len, column)) + GAP for column in texts]


def _across(sheet: Sheet, stub_width: float) -> Iterator[range]:
    """Runs of columns that fit the width of the text, about equally wide."""
    room = TEXT_WIDTH - SEEDS_WIDTH - stub_width
    widths = [_column_width(sheet, index) for index in range(len(sheet.columns))]
    start, used = 0, 0.0
    for index, width in enumerate(widths):
        if index > start and used + width > room:
            yield range(start, index)
            start, used = index, 0.0
        used += width
    yield range(start, len(widths))


def _column_width(sheet: Sheet, index: int) -> float:
    column = sheet.columns[index]
    heading = [*_heading_lines(column.title), *_heading_lines(column.group)]
    widths = [CHARACTER * 1.1 * len(text) for text in heading]
    for line in sheet.lines:
        field = line.fields[index]
        text = len(field.text) * (SMALL_CHARACTER if line.minor else CHARACTER)
        widths.append(text + SMALL_CHARACTER * (len(field.detail) + len(field.marks)))
    return max(widths) + GAP


def _down(lines: Sequence[Line]) -> Iterator[Sequence[Line]]:
    """Runs of lines that fit a page. A line stays with the minor lines that qualify it."""
    start = 0
    for index, line in enumerate(lines):
        if index - start >= PAGE_LINES - 6 and not line.minor:
            yield lines[start:index]
            start = index
    yield lines[start:]


def _tabular(sheet: Sheet, lines: Sequence[Line], columns: range, stub: Sequence[float]) -> list[str]:
    source = [rf"\begin{{tabular}}{{@{{}}{'l' * len(stub)}r{'c' * len(columns)}@{{}}}}", r"\toprule"]
    groups = [
        (name, len(list(run))) for name, run in groupby(sheet.columns[index].group for index in columns)
    ]
    if any(name for name, _ in groups):
        source += _group_headings(groups, len(stub) + 1)
    titles = [_heading(sheet.columns[index].title) for index in columns]
    source += [_row([*map(escape, sheet.stub), "seeds", *titles]), r"\midrule"]
    for number, line in enumerate(lines):
        cells = [*map(escape, line.stub), line.seeds, *(_field(line.fields[index]) for index in columns)]
        if line.minor:
            cells = [cell and rf"{{\scriptsize {cell}}}" for cell in cells]
        source.append(r"\addlinespace[2pt] " * (number > 0 and line.starts_group) + _row(cells))
    return [*source, r"\bottomrule", r"\end{tabular}"]


def _group_headings(groups: Sequence[tuple[str, int]], before: int) -> list[str]:
    cells, rules = [""] * before, ""
    for name, span in groups:
        cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_heading(name)}}}")
        rules += rf"\cmidrule(lr){{{before + 1}-{before + span}}}"
        before += span
    return [_row(cells), rules]


def _heading_lines(text: str) -> list[str]:
    tied = re.sub(" (?=[↑↓])", "\N{NO-BREAK SPACE}", text)
    return wrap(tied, LONGEST_HEADING, break_long_words=False)


def _heading(text: str) -> str:
    lines = [escape(line) for line in _heading_lines(text)]
    stacked = r"\\".join(lines)
    return rf"\begin{{tabular}}[b]{{@{{}}c@{{}}}}{stacked}\end{{tabular}}" if len(lines) > 1 else stacked


def _field(field: Field) -> str:
    text = _with_minus(field.text)
    text = rf"\textbf{{{text}}}" if field.bold else text
    text += rf"\,{{\scriptsize {_with_minus(field.detail)}}}" if field.detail else ""
    return text + (rf"\textsuperscript{{{escape(field.marks)}}}" if field.marks else "")


def _with_minus(text: str) -> str:
    return escape(re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", text).replace("± ", "±\N{THIN SPACE}"))


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
