"""A table as plain text in rows and columns, which each format then escapes and marks up."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise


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

    @property
    def full_title(self) -> str:
        return ", ".join(filter(None, (self.group, self.title)))


@dataclass(frozen=True)
class TextTable:
    stub: list[str]  # the headings of the columns that name a line
    columns: list[Column]
    lines: list[Line]
    footnotes: dict[str, str] = field(default_factory=dict)  # by letter

    def spans(self) -> list[tuple[str, int]]:
        """Return each shared heading and how many columns it covers, or nothing if there are none."""
        groups = [column.group for column in self.columns]
        return [(name, len(list(run))) for name, run in groupby(groups)] if any(groups) else []

    def turned(self) -> "TextTable":
        """Return a table of one line and its minor lines with its columns going down, which is narrower."""
        columns = [Column(line.stub[-1] if line.minor else ", ".join(line.stub)) for line in self.lines]
        across = zip(self.columns, *(line.fields for line in self.lines), strict=True)
        lines = [Line([column.full_title], fields) for column, *fields in across]
        return replace(self, stub=[""], columns=columns, lines=lines)

    def cut(self, room: float, width: Callable[[str, Sequence[Field]], float]) -> Iterator["TextTable"]:
        """Yield tables of as many columns as fit `room`, given the `width` of a heading and its fields."""
        stubs = zip(*(line.stub for line in self.lines), strict=True)
        room -= sum(
            width(name, list(map(Field, texts))) for name, texts in zip(self.stub, stubs, strict=True)
        )
        fields = zip(*(line.fields for line in self.lines), strict=True)
        widths = [
            width(f"{column.group}\n{column.title}", down)
            for column, down in zip(self.columns, fields, strict=True)
        ]
        for part in even_runs(widths, room):
            lines = [replace(line, fields=line.fields[part]) for line in self.lines]
            lines = [line for line in lines if not line.minor or any(field.text for field in line.fields)]
            yield replace(self, columns=self.columns[part], lines=lines)


def even_runs(sizes: Sequence[float], room: float) -> list[slice]:
    """Cut a sequence into the fewest runs that each fit `room`, and make those about equally full."""

    def starts(limit: float) -> list[int]:
        cuts, used = [0], 0.0
        for index, size in enumerate(sizes):
            if index and used + size > limit:
                cuts, used = [*cuts, index], 0.0
            used += size
        return cuts

    fewest = len(starts(room))
    cuts = next(cuts for percent in range(50, 101, 2) if len(cuts := starts(room * percent / 100)) <= fewest)
    return [slice(*ends) for ends in pairwise([*cuts, len(sizes)])]
