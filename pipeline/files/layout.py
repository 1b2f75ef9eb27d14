"""Finds a text table's separator, titles, header and decimal mark. No library does this safely."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import islice, pairwise, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.files.formats import MOST_TEXT_BYTES
from pipeline.files.vectors import is_printed_vector

Row = list[str]
Rows = dict[int, Row]  # the rows that are not blank, by their line in the file

SEPARATORS = "\t;,|"  # a tie goes to the earlier, since a comma may be a decimal mark
SPACES = " "
ONE_COLUMN = "\x1f"  # a separator that no table holds
HEAD = 100  # so many rows show the layout
LEAST_COUNTED_ROWS = 4
MISSING = ("", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none", "missing", "?", "-", ".")
LARGEST_EXACT_WHOLE = 2**53

_PREAMBLE = re.compile(r"\s*(#|$|sep=.$)")  # a comment, a blank line, or Excel's note of the separator
_ENCLOSED = re.compile(r'(?<![^\s,;|])"(?:[^"]+|"")*+(?:"|\Z)|\[[^][\n]*\]|\([^()\n]*\)')
_LONE_NUMBER = re.compile(r"\s*-?\d+(,\d+([eE][-+]?\d+)?)?\s*")
_MINUS = "\N{MINUS SIGN}"
_GAPS = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"
_GROUPING = {"point": f"[,{_GAPS}]", "comma": f"[.{_GAPS}]"}
_NUMBER = {
    name: rf"(?i)^[-+{_MINUS}]?(((\d+|[1-9]\d?\d?({_GROUPING[name]}\d\d\d)+)({mark}\d*)?|{mark}\d+)"
    rf"(e[-+]?\d+)?([{_GAPS}]?%)?|inf|infinity)$"
    for name, mark in [("point", r"\."), ("comma", ",")]
}


def preamble_length(lines: list[str]) -> int:
    """Return how many lines stand above the cells: comments, blank lines and a count of the rows."""
    start = next((number for number, line in enumerate(lines) if not _PREAMBLE.match(line)), 0)
    first, second = (re.findall(r"[^\s,;|]+", line) for line in [*lines[start : start + 2], "", ""][:2])
    if not 0 < len(first) <= 2 or not all(word.isdecimal() and len(word) < 20 for word in first):
        return start
    # CelebA's files start with the number of rows, and word2vec's add that of the columns.
    rows, *columns = map(int, first)
    if rows < LEAST_COUNTED_ROWS or (columns and len(second) - columns[0] not in (0, 1)):
        return start
    too_narrow = len(first) < len(second) and not _LONE_NUMBER.fullmatch(lines[start + 1])
    counts = 1 <= len(lines) - start - rows <= 3 and bool(columns or not "".join(second).isdecimal())
    return start + (too_narrow or counts)


def find_separator(lines: list[str], source: str, spaces: bool | None, spaces_usual: bool) -> str:
    """Return the separator that cuts most lines into equally many cells; else SPACES or ONE_COLUMN.

    `spaces` is world.split_on_spaces. Raises InputError if it is unset and words could be read either way.
    """
    head = [line for line in _ENCLOSED.sub("0", "\n".join(lines[:HEAD])).split("\n") if line.strip()]
    if len(head) > 1 and "," not in head[0] and all(map(_LONE_NUMBER.fullmatch, head[1:])):
        return ONE_COLUMN  # a name above numbers, perhaps with decimal commas
    votes = {
        separator: max(Counter(line.count(separator) for line in head if separator in line).values())
        for separator in SEPARATORS
        if 2 * sum(separator in line for line in head) >= len(head) > 0
    }
    if votes:
        return max(votes, key=votes.__getitem__)
    if spaces is None:
        spaces = bool(head) and _is_spaced([line.split() for line in head], source, spaces_usual)
    return SPACES if spaces else ONE_COLUMN


def _is_spaced(rows: list[Row], source: str, usual: bool) -> bool:
    width, last = len(rows[-1]), rows[-1][:HEAD]
    fractions = sum(_is_number(cell) and "." in cell for cell in last)
    if width < 2 or fractions > 1 or all(_is_number(cell) or cell.lower() in MISSING for cell in last):
        return width > 1
    row_names = len(rows[0]) == width - 1 and len({row[0] for row in rows}) == len(rows)
    if any(len(row) != width for row in rows[1:]) or not (len(rows[0]) == width or row_names):
        return False
    fixed_word = any(len(set(column)) == 1 for column in zip(*rows[1:], strict=True))  # as in 'T cell'
    if fractions or (usual and not fixed_word):
        return True
    if row_names and not usual:
        return False
    raise InputError(
        f"Each line of {source} has {width} words, which may be one label or {width} columns. "
        "Set world.split_on_spaces=true for columns, or world.split_on_spaces=false."
    )


def split_lines(lines: list[str], separator: str, source: str, first_line: int = 1) -> Rows:
    """Return the cells of the lines. A quoted cell may span lines."""
    csv.field_size_limit(MOST_TEXT_BYTES - 1)
    if separator == SPACES:
        lines = [line.strip().expandtabs() for line in lines]
    reader = csv.reader((f"{line}\n" for line in [*lines, ""]), delimiter=separator, skipinitialspace=True)
    rows, number = {}, first_line
    for row in reader:
        if any(map(str.strip, row)):
            rows[number] = row
        last, number = number, first_line + reader.line_num
    if row:  # the blank line added above is inside a cell
        raise InputError(f"{source}, line {last}, opens a quotation mark that is never closed.")
    return rows


def without_titles(rows: Rows) -> Rows:
    """Leave out the first rows, while they start with a word and fill at most half of the usual cells."""
    filled = {number: [*filter(str.strip, row)] for number, row in islice(rows.items(), HEAD)}
    usual = max(Counter(map(len, filled.values())).items(), key=lambda item: item[::-1])[0]
    for start, cells in filled.items():
        unnamed_index = not rows[start][0].strip() and len(cells) == usual - 1
        if 2 * len(cells) > usual or unnamed_index or _is_value(cells[0].strip()):
            break
    return {number: row for number, row in rows.items() if number >= start}


def find_header(rows: Rows, expected_rows: int | None, commented: bool) -> Row | None:
    """Return the first row as a name for each column, or None if that row is data.

    Where its cells could be either, the other file's `expected_rows` decide, or a `commented` header above.
    """
    first, *body = ([cell.strip() for cell in row] for row in islice(rows.values(), HEAD))
    if body and all(len(row) == len(first) + 1 and row[-1] for row in body):
        first = ["", *first]  # R writes no cell above its row names
    columns = list(zip(first, zip_longest(*body, fillvalue=""), strict=False))
    numeric = [(top, below) for top, below in columns if 2 * sum(map(_is_value, below)) > len(below)]
    if numeric:
        verdict = _names_numbers(first, numeric)
    else:  # words that recur below are more likely labels
        later = islice(rows.values(), 1, None)
        recurs = any(
            top and top == cell.strip() for row in later for top, cell in zip(first, row, strict=False)
        )
        verdict = None if recurs or commented else True
    if verdict is None:
        verdict = len(rows) - 1 == expected_rows or (len(rows) != expected_rows and not commented)
    return first if verdict else None


def _names_numbers(first: Row, numeric: list[tuple[str, tuple[str, ...]]]) -> bool | None:
    """Whether the first row names the columns of numbers below it, or None if its cells do not show."""
    tops = [top for top, _ in numeric if top.lower() not in MISSING]
    numbers = list(filter(_is_value, tops))
    whole = [int(top) for top in numbers if top.isdecimal()]
    if len(whole) < len(numbers):
        return 2 * len(numbers) <= len(tops)
    if len(numbers) < len(tops) or not first[0]:
        return True
    # pandas numbers the columns that have no names.
    fractional = any(not cell.lstrip("-").isdecimal() for _, below in numeric for cell in below if cell)
    if fractional and len(whole) > 1:
        return all(left < right for left, right in pairwise(whole))
    counts_up = bool(whole) and whole[0] in (0, 1) and whole == list(range(whole[0], whole[0] + len(whole)))
    return None if counts_up and not fractional else counts_up


def commented_header(line: str, separator: str, width: int) -> Row | None:
    """Return the names in a comment just above the table, as numpy.savetxt writes them."""
    if line.lstrip().startswith("#"):
        for text in (re.sub(r"^\s*# +", "", line), line):  # the # may itself name a column of row numbers
            cells = next(csv.reader([text.strip(" ")], delimiter=separator, skipinitialspace=True))
            if len(cells) == width and all(cells[1:]):
                return [cell.strip() for cell in cells]
    return None


def _is_number(cell: str) -> bool:
    return any(re.match(pattern, cell) for pattern in _NUMBER.values())


def _is_value(cell: str) -> bool:
    return _is_number(cell) or is_printed_vector(cell)


def decimal_mark(columns: Sequence[pa.Array], separator: str, source: str, declared: str | None) -> str:
    """Return 'point' or 'comma': the one under which more cells are numbers. Raises InputError if in doubt.

    A `declared` mark holds unless most numbers contradict it, as they do when it was meant for another file.
    """
    cells = pa.chunked_array(columns)
    has_commas = pc.any(pc.match_substring(cells, ",")).as_py()
    if not has_commas and separator != ";" and declared != "comma":
        return "point"
    point, comma = (pc.match_substring_regex(cells, pattern) for pattern in _NUMBER.values())
    counts = {"point": pc.sum(point).as_py(), "comma": pc.sum(comma).as_py()}
    if declared and 2 * counts[declared] >= max(counts.values()):
        return declared
    if counts["point"] != counts["comma"]:
        return max(counts, key=counts.__getitem__)
    # 1,234 and 1.234 are numbers either way, but semicolons go with decimal commas, and the rest with points.
    unusual = "." if separator == ";" else ","
    if len(doubtful := cells.filter(pc.and_(point, pc.match_substring(cells, unusual)))):
        raise InputError(
            f"In {source}, the '{unusual}' of {doubtful[0]} may mark decimals or thousands. "
            "Name the decimal mark: world.decimal=point or world.decimal=comma."
        )
    return "comma" if separator == ";" and has_commas else "point"


def typed(cells: pa.Array, decimal: str) -> Array:
    """Return floats, with NaN where missing; or text, with None. Words among mostly numbers stay in place."""
    numbers, words = _numbers_and_words(cells, decimal)
    if words.sum() > (~np.isnan(numbers)).sum():
        return _as_text(cells)
    if words.any():
        return np.where(words, _as_text(cells), numbers.astype(object))
    if (np.abs(numbers) > LARGEST_EXACT_WHOLE).any() and pc.all(pc.ascii_is_decimal(cells)).as_py():
        return _as_text(cells)  # long ids, which floats would round into one another
    return numbers


def _as_text(cells: pa.Array) -> Array:
    return np.asarray(pc.if_else(pc.equal(cells, ""), None, cells))


def _numbers_and_words(cells: pa.Array, decimal: str) -> tuple[Array, Array]:
    """Return each cell's number or NaN, and whether it is neither a number nor missing."""
    if decimal == "point":
        with suppress(pa.ArrowInvalid):  # a plain column needs none of the patterns, which are slow
            return cells.cast(pa.float64()).to_numpy(), np.zeros(len(cells), dtype=bool)
    numeric = np.asarray(pc.match_substring_regex(cells, _NUMBER[decimal]))
    missing = np.asarray(pc.is_in(pc.utf8_lower(cells), pa.array(MISSING)))
    written = cells.filter(numeric)
    plain = pc.replace_substring_regex(written, f"%|{_GROUPING[decimal]}", "")
    plain = pc.replace_substring(pc.replace_substring(plain, ",", "."), _MINUS, "-")
    numbers = np.full(len(cells), np.nan)
    numbers[numeric] = plain.cast(pa.float64()).to_numpy() / np.where(pc.ends_with(written, "%"), 100, 1)
    return numbers, ~numeric & ~missing
