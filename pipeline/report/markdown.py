"""table.md, as GitHub renders it."""

import html
import re
from collections.abc import Iterable, Sequence

from pipeline.report.text_table import Field, Line, TextTable

# An underscore inside a word is never markup, nor is a bracket that no link follows.
_MARKUP = re.compile(r"[\\`*|$~#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")


def markdown(table: TextTable, caption: str, paragraphs: Sequence[str]) -> str:
    titles = [column.full_title for column in table.columns]
    lines = [
        _row(map(_escape, [*table.stub, *titles])),
        _row(["---"] * len(table.stub) + ["---:"] * len(titles)),
        *map(_line, table.lines),
    ]
    footnotes = [f"<sup>{letter}</sup> {_escape(text)}" for letter, text in table.footnotes.items()]
    return "\n\n".join([_escape(caption), "\n".join(lines), *footnotes, *map(_escape, paragraphs)]) + "\n"


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def _line(line: Line) -> str:
    stub = [f"&emsp;*{name}*" if line.minor and name else _escape(name) for name in line.stub]
    return _row([*stub, *map(_field, line.fields)])


def _field(field: Field) -> str:
    text = f"**{_escape(field.text)}**" if field.bold else _escape(field.text)
    text += f" {_escape(field.detail)}" if field.detail else ""
    return text + (f"<sup>{field.marks}</sup>" if field.marks else "")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
