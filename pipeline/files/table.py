"""Named columns from any format, which remember where each row came from."""

import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import count, takewhile

import pandas as pd

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.core.errors import unknown_name
from pipeline.files.options import Columns, Names, listed

NO_HEADER = "column "  # followed by its number, this names a column that has no header
UNNAMED_INDEX = re.compile(r"Unnamed: \d+(\.\d+)?|\.\.\.\d+|")  # as pandas and R name theirs
MOST_NAMES_LISTED = 8
MOST_CHOICES_LISTED = 60
LONGEST_QUOTE = 60


@dataclass(frozen=True, eq=False)
class Table:
    """The columns of one table or array, with what a message needs to point at a cell."""

    source: str  # the file, and the array or sheet in it
    frame: pd.DataFrame  # its index is each row's number in the source
    ids: tuple[str, ...] = ()  # the columns that name rows, and are never scored
    counting: str = "counting from 0"
    remarks: tuple[str, ...] = ()  # how it was read, for the summary
    unreadable: Mapping[str, str] = field(default_factory=dict)  # by column, the error if it is used
    regrouped: bool = False  # the writer did not keep the order of the rows
    on_gaps: str = ""  # a likely cause of missing values in this format

    def __post_init__(self) -> None:
        if not self.frame.columns.is_unique:
            name, times = Counter(self.frame.columns).most_common(1)[0]
            raise InputError(f"{self.source} has {times} columns named {quoted(name)}. Rename one.")

    @classmethod
    def of_frame(cls, source: str, frame: pd.DataFrame, with_index: bool = True) -> "Table":
        """Return a data frame's columns. The levels of its index become the ids."""
        columns = frame.copy(deep=False)
        columns.index, columns.columns = pd.RangeIndex(len(frame)), pd.Index(list(map(str, frame.columns)))
        levels = {
            f"Unnamed: {level}" if name is None else str(name): frame.index.get_level_values(level).array
            for level, name in enumerate(frame.index.names if with_index else ())
        }
        # pandas reads an unnamed index back as a column, which a second index then stands beside.
        ids = {name + ".1" * (name in columns): values for name, values in levels.items()}
        return cls(source, pd.concat([pd.DataFrame(ids), columns], axis=1) if ids else columns, tuple(ids))

    @property
    def rows(self) -> int:
        return len(self.frame)

    @cached_property
    def names(self) -> list[str]:
        """The columns other than ids."""
        return without(self.frame.columns.tolist(), self.ids)

    def only(self, names: Sequence[str]) -> "Table":
        """Return these columns, with none as an id. Raises InputError if one could not be read."""
        for name in self.unreadable.keys() & set(names):
            raise InputError(self.unreadable[name])
        same = list(names) == self.frame.columns.tolist()
        return replace(self, frame=self.frame if same else self.frame[list(names)], ids=())

    def renamed(self, names: Sequence[str]) -> "Table":
        return replace(self, frame=self.frame.set_axis(list(names), axis="columns"))

    def take(self, positions: Array) -> "Table":
        return replace(self, frame=self.frame.iloc[positions])

    def remark(self, remark: str) -> "Table":
        return replace(self, remarks=(*self.remarks, remark))

    def place(self, position: int, column: str | None = None) -> str:
        """Return where a row or a cell is, for a message."""
        row = f"{self.source}, row {self.frame.index[position]} ({self.counting})"
        return row if column is None else f"{row}, column '{listing([column])}'"


def matching(names: Sequence[str], column: str | int) -> list[str]:
    """Return the names that one entry of an option means: a name, position, pattern or vector."""
    known, typed = set(names), str(column)
    for name in (typed, typed.lstrip("/").removeprefix("obs/")):
        if name in known:
            return [name]
    if isinstance(column, int):
        return [names[column]] if 0 <= column < len(names) else []
    parts = takewhile(known.__contains__, (f"{column}_{number}" for number in count()))
    return [name for name in names if fnmatchcase(name, column)] or list(parts)


def present(names: Sequence[str], columns: Columns | Names | None) -> list[str]:
    """Return the names that an option picks, passing over entries that may belong to the other file."""
    return list(dict.fromkeys(name for column in listed(columns) for name in matching(names, column)))


def select(names: Sequence[str], columns: Columns | Names | None, option: str) -> list[str]:
    """Return the names that an option picks. Raises InputError for an entry that picks none."""
    for column in listed(columns):
        if matching(names, column):
            continue
        if len(names) > MOST_CHOICES_LISTED:
            raise InputError(f"world.{option}: Unknown column '{column}'. Choose from: {listing(names)}.")
        raise InputError(f"world.{option}: {unknown_name('column', column, map(_cut, names))}")
    return present(names, columns)


def without(names: Iterable[str], others: Iterable[str]) -> list[str]:
    excluded = set(others)
    return [name for name in names if name not in excluded]


def quoted(cell: object) -> str:
    """Return a cell's value for a message, cut short if long."""
    return repr(_cut(cell)) if isinstance(cell, str) else _cut(str(cell))


def listing(names: Iterable[object], most: int = MOST_NAMES_LISTED) -> str:
    """Return names for a message, cut short if there are many."""
    words = ["(unnamed)" if UNNAMED_INDEX.fullmatch(str(name)) else _cut(str(name)) for name in names]
    return ", ".join(words if len(words) <= most else [*words[: most // 2 - 1], "...", words[-1]])


def setting(option: str, value: str | Sequence[str], *, swept: bool = False) -> str:
    """Return an override as it must be typed in a shell, such as "world.id_column=[video,frame]"."""
    names = [value] if isinstance(value, str) else value
    text = ",".join(
        name if re.fullmatch(r"[A-Za-z_][\w/]*", name, re.ASCII) else repr(name) for name in names
    )
    override = f"world.{option}={text if swept or isinstance(value, str) else f'[{text}]'}"
    if re.search(r"[$`\"!\\]", override):  # a shell expands these inside double quotes
        return shlex.quote(override)
    return override if override == shlex.quote(override) else f'"{override}"'


def _cut(text: str) -> str:
    return text if len(text) <= LONGEST_QUOTE else f"{text[:LONGEST_QUOTE]}..."
