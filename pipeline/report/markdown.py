"""table.md, as GitHub renders it."""

import html
import re
from collections.abc import Iterable

from pipeline.report.sheet import Field, Sheet

# An underscore inside a word is never markup, nor is a bracket that no link follows.
_MARKUP = re.compile(r"[\\`*|$~#]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])")


def markdown(sheet: Sheet) -> str:
    titles = [", ".join(filter(None, (column.group, column.title))) for column in sheet.columns]
    table = [
        _row(map(_escape, [*sheet.stub, "seeds", *titles])),
        _row(["---"] * len(sheet.stub) + ["---:"] * (1 + len(titles))),
        *(_row([*map(_escape, line.stub), line.seeds, *map(_field, line.fields)]) for line in sheet.lines),
    ]
    footnotes = [f"<sup>{letter}</sup> {_escape(text)}" for letter, text in sheet.footnotes.items()]
    return (
        "\n\n".join([_escape(sheet.caption), "\n".join(table), *footnotes, *map(_escape, sheet.notes)]) + "\n"
    )


def _escape(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", html.escape(" ".join(text.split()), quote=False))


def _field(field: Field) -> str:
    text = f"**{_escape(field.text)}**" if field.bold else _escape(field.text)
    text += f" {_escape(field.detail)}" if field.detail else ""
    return text + (f"<sup>{field.marks}</sup>" if field.marks else "")


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
