"""Works out, from the first lines of a text table, its separator, its title rows and its header."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import pairwise, zip_longest

from pipeline.readers.numbers import MISSING, is_number

SEPARATORS = "\t;,|"  # a tie goes to the earlier, since a comma may be a decimal mark
SPACES = " "
ONE_COLUMN = "\x1f"  # a separator that no table holds

Row = list[str]


@dataclass(frozen=True)
class Layout:
    separator: str
    start: int  # rows above the table, blank ones included
    titles: int  # those that are not blank
    width: int  # cells in the longest row seen
    header: Row | None  # a name for each column, blank where it has none
    doubtful: bool  # the header could as well be a row of data


def find_layout(lines: list[str]) -> Layout:
    """`lines` must hold at least one cell."""
    separator = _separator([line for line in lines if line.strip()])
    every_row = _split(lines, separator)
    rows = {number: row for number, row in enumerate(every_row) if any(row)}
    filled = max(Counter(_filled(row) for row in rows.values()).items(), key=lambda item: item[::-1])[0]
    start = next((number for number, row in rows.items() if not _is_title(row, filled)), min(rows))
    first, *body = (row for number, row in rows.items() if number >= start)
    header = _aligned(first, body)
    is_header, doubtful = _judge_header(header, body)
    width = max(map(len, every_row[start:]))
    return Layout(separator, start, len(rows) - len(body) - 1, width, header if is_header else None, doubtful)


def _split(lines: list[str], separator: str) -> list[Row]:
    if separator == SPACES:
        lines = [line.strip() for line in lines]
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return [[cell.strip() for cell in row] for row in rows]


def _separator(lines: list[str]) -> str:
    """The one that cuts most lines into the same number of cells."""
    if "," not in lines[0] and all(
        re.fullmatch(r"\s*-?\d+(,\d+([eE][-+]?\d+)?)?\s*", ln) for ln in lines[1:]
    ):
        return ONE_COLUMN if len(lines) > 1 else ","  # a name above numbers, perhaps with decimal commas
    unquoted = re.sub(r'"[^"]*"', "0", "".join(lines)).splitlines()
    votes = {
        separator: max(Counter(line.count(separator) for line in unquoted if separator in line).values())
        for separator in SEPARATORS
        if 2 * sum(separator in line for line in unquoted) >= len(unquoted)
    }
    if votes:
        return max(votes, key=votes.__getitem__)
    cells = unquoted[-1].split()
    spaced = len(cells) > 1 and all(is_number(cell) or cell.lower() in MISSING for cell in cells)
    return SPACES if spaced else ONE_COLUMN


def _filled(row: Row) -> int:
    return sum(map(bool, row))


def _is_title(row: Row, usual_cells: int) -> bool:
    words = next(cell for cell in row if cell)
    nameless_index = not row[0] and _filled(row) == usual_cells - 1
    return not is_number(words) and not nameless_index and 2 * _filled(row) <= usual_cells


def _aligned(first: Row, body: list[Row]) -> Row:
    """The first row with each cell above its column."""
    width = len(body[0]) if body else len(first)
    if first[0] == "#" and len(first) > width:  # numpy.savetxt makes a comment of its header
        return first[1:]
    if len(first) == width - 1 and all(len(row) == width and row[-1] for row in body):
        return ["", *first]  # R writes no cell above its row names
    return first


def _judge_header(first: Row, body: list[Row]) -> tuple[bool, bool]:
    """Whether the first row is a header, and whether that is in doubt."""
    columns = list(zip(first, zip_longest(*body, fillvalue=""), strict=False))
    numeric = [(top, below) for top, below in columns if 2 * sum(map(is_number, below)) > len(below)]
    if not numeric:
        return True, any(top in below for top, below in columns if top)
    tops = [top for top, _ in numeric if top.lower() not in MISSING]
    numbers = [top for top in tops if is_number(top)]
    whole = [int(top) for top in numbers if top.isdecimal()]
    if len(whole) < len(numbers):
        return 2 * len(numbers) <= len(tops), False
    if len(numbers) < len(tops) or not first[0]:
        return True, False
    # pandas numbers the columns that have no names.
    fractional = any(not cell.lstrip("-").isdecimal() for _, below in numeric for cell in below if cell)
    if fractional and len(whole) > 1:
        return all(left < right for left, right in pairwise(whole)), False
    return whole in (list(range(len(whole))), list(range(1, len(whole) + 1))) and bool(whole), not fractional
