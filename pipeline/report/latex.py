"""table.tex. It needs only booktabs, and is cut into parts that fit a page."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from textwrap import wrap

from pipeline.report.folder import LATEX_MARK
from pipeline.report.latex_text import escape
from pipeline.report.text_table import Field, Line, TextTable, even_runs

# Sizes are in letters and lines of \footnotesize in a 10-point article, which is narrower than most venues.
PAGE_LETTERS, PAGE_LINES, GAP, SMALL = 82, 46, 2, 0.86
HEADING_LETTERS, FIELD_LETTERS, STUB_LETTERS, NOTE_LETTERS = 14, 28, 44, 90  # on one line
PARTS_IN_FLIGHT = 10  # LaTeX can hold back only so many floats


def latex(
    table: TextTable, name: str, caption: str, paragraphs: Sequence[str], comments: Sequence[str]
) -> str:
    """Return the source. `paragraphs` are printed under the table, and `comments` are for its author."""
    table = _wrapped(table)
    tabulars = [part for columns in table.cut(PAGE_LETTERS, _width) for part in _pages(columns)]
    floats = [tabulars[run] for run in even_runs([_height(part.lines) + 5 for part in tabulars], PAGE_LINES)]
    texts = [rf"\textsuperscript{{{letter}}}{escape(text)}" for letter, text in table.footnotes.items()]
    texts += map(escape, paragraphs)
    notes = [r"\par\smallskip\raggedright\scriptsize", *(rf"{text}\par" for text in texts)]
    used = sum(_height(part.lines) + 5 for part in floats[-1])
    notes_fit = used + sum(1 + len(text) // NOTE_LETTERS for text in texts) <= PAGE_LINES
    label = re.sub(r"[^A-Za-z0-9]+", "-", name)
    source = [rf"{LATEX_MARK} It needs \usepackage{{booktabs}}."]
    for number, parts in enumerate(floats, 1):
        last = number == len(floats)
        source += [
            r"\begin{table}[htbp]",
            rf"\caption{{{escape(caption)}{f' Part {number} of {len(floats)}.' * (len(floats) > 1)}}}",
            rf"\label{{tab:{label}{f'-{number}' * (number > 1)}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}\smallskip",
            "\n\\par\\medskip\n".join(map(_tabular, parts)),
            *notes * (last and notes_fit),
            r"\end{table}",
        ]
        if number % PARTS_IN_FLIGHT == 0 or (last and number > 1 and not notes_fit):
            source.append(r"\clearpage")
    source += [r"\begingroup", *notes, r"\endgroup"] * (not notes_fit)
    return "\n".join([*source, *(f"% {escape(text)}" for text in comments)]) + "\n"


def _wrapped(table: TextTable) -> TextTable:
    """Break long texts into lines. The stub's columns share their room, and the short ones need less."""
    longest = [max(len(line.stub[index]) for line in table.lines) for index in range(len(table.stub))]
    fitting = (
        most
        for most in range(STUB_LETTERS, 8, -1)
        if sum(min(size, most) + GAP for size in longest) <= STUB_LETTERS
    )
    stub_letters = next(fitting, 8)
    lines = [
        replace(
            line,
            stub=[_broken(text, stub_letters) for text in line.stub],
            fields=[replace(field, text=_broken(field.text, FIELD_LETTERS)) for field in line.fields],
        )
        for line in table.lines
    ]
    columns = [
        replace(column, title=_heading(column.title), group=_heading(column.group))
        for column in table.columns
    ]
    return replace(
        table, stub=[_broken(name, stub_letters) for name in table.stub], columns=columns, lines=lines
    )


def _broken(text: str, letters: int) -> str:
    return "\n".join(wrap(re.sub(" (?=[↑↓])", "\N{NO-BREAK SPACE}", text), letters))


def _heading(text: str) -> str:
    return _broken(
        text, min(max([HEADING_LETTERS, *(len(word) + 2 for word in text.split())]), FIELD_LETTERS)
    )


def _width(heading: str, fields: Sequence[Field]) -> float:
    def letters(text: str) -> float:  # capitals are wide, and a script without a font is spelt out
        return max(
            sum(8 if letter > "\u2e7f" else 1.45 if letter.isupper() else 1 for letter in line)
            for line in text.split("\n")
        )

    widths = {1.05 * letters(field.text) + SMALL * len(field.detail + field.marks) for field in fields}
    return max(letters(heading), *widths) + GAP


def _height(lines: Sequence[Line]) -> float:
    return sum(
        1
        + max(text.count("\n") for text in (*line.stub, *(field.text for field in line.fields)))
        + line.starts_group / 4
        for line in lines
    )


def _pages(table: TextTable) -> list[TextTable]:
    """Cut a table into runs of lines that fit a page. A line stays with the minor lines that qualify it."""
    starts = [index for index, line in enumerate(table.lines) if not line.minor] + [len(table.lines)]
    heights = [_height(table.lines[start:stop]) for start, stop in pairwise(starts)]
    runs = even_runs(heights, PAGE_LINES - 5)
    return [replace(table, lines=table.lines[starts[run.start] : starts[run.stop]]) for run in runs]


def _tabular(table: TextTable) -> str:
    source = [
        rf"\begin{{tabular}}{{@{{}}{'l' * len(table.stub)}{'c' * len(table.columns)}@{{}}}}",
        r"\toprule",
    ]
    if spans := table.spans():
        cells, rules, before = [""] * len(table.stub), "", len(table.stub)
        for name, span in spans:
            cells.append(rf"\multicolumn{{{span}}}{{c}}{{{_stacked(name, 'b', 'c')}}}")
            rules += rf"\cmidrule(lr){{{before + 1}-{before + span}}}" if name else ""
            before += span
        source += [_row(cells), rules]
    titles = [_stacked(column.title, "b", "c") for column in table.columns]
    source += [_row([*(_stacked(name, "b", "l") for name in table.stub), *titles]), r"\midrule"]
    for number, line in enumerate(table.lines):
        cells = [*(_stacked(text, "t", "l") for text in line.stub), *map(_field, line.fields)]
        if line.minor:
            cells = [cell and rf"{{\scriptsize {cell}}}" for cell in cells]
        source += [r"\addlinespace[2pt]"] * (number > 0 and line.starts_group) + [_row(cells)]
    return "\n".join([*source, r"\bottomrule", r"\end{tabular}"])


def _stacked(text: str, anchor: str, align: str) -> str:
    lines = r"\\".join(map(escape, text.split("\n")))
    return (
        rf"\begin{{tabular}}[{anchor}]{{@{{}}{align}@{{}}}}{lines}\end{{tabular}}" if "\n" in text else lines
    )


def _field(field: Field) -> str:
    text = _stacked(_typeset(field.text), "t", "l")
    text = rf"\textbf{{{text}}}" if field.bold else text
    text += rf"\,{{\scriptsize {escape(_typeset(field.detail))}}}" if field.detail else ""
    return text + (rf"\textsuperscript{{{escape(field.marks)}}}" if field.marks else "")


def _typeset(numbers: str) -> str:
    return re.sub(r"(?<!\w)-(?=\d)", "\N{MINUS SIGN}", numbers).replace("± ", "±\N{THIN SPACE}")


def _row(cells: Sequence[str]) -> str:
    return " & ".join(cells) + r" \\"
