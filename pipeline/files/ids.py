"""Finds the columns that name rows, and pairs the rows of two tables by them."""

import re
from dataclasses import dataclass, replace
from string import digits

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype, is_bool_dtype, is_numeric_dtype

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.core.wording import counted
from pipeline.files.options import ReadOptions, listed
from pipeline.files.table import NO_HEADER, UNNAMED_INDEX, Table, listing, present, quoted, without

# Writers give these names to any index, so two files that both have one need not mean the same by it.
INDEX_NAME = re.compile(r"(?i)index|indices|idx|row[._ ]?names?|level_0")
ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(id|idx|index|name|row|sample|cell|barcode|file|filename|path|uuid)s?)|.*[a-z]I[dD]"
)
ROW_NUMBERS = "Unnamed: 0"
LEAST_DISTINCT_SHARE = 0.9  # not all, so that a repeated row cannot turn an id into a factor
LEAST_ROWS_TO_TELL = 10  # fewer values are often distinct by chance
LEAST_ROWS_PER_CLASS = 5
BY_ORDER = "Name the right ids with world.id_column, or pair rows by their order with world.join=false."


def is_id(name: str, values: pd.Series, among_factors: bool) -> bool:
    """Whether a column is a written index, or has a usual name for ids and labels that hardly repeat."""
    if UNNAMED_INDEX.fullmatch(name):
        return True
    if INDEX_NAME.fullmatch(name):
        return holds_labels(values)
    if name.lower() in ("id", "ids"):  # among factors, one that plainly repeats says whose picture a row is
        return holds_labels(values) and not (
            among_factors and LEAST_ROWS_PER_CLASS * values.nunique() <= len(values)
        )
    return bool(ID_NAME.fullmatch(name)) and hardly_repeats(values, least_rows=2)


def has_id_name(name: str) -> bool:
    return any(pattern.fullmatch(name) for pattern in (UNNAMED_INDEX, INDEX_NAME, ID_NAME))


def holds_labels(values: pd.Series) -> bool:
    """Whether these are text or whole numbers."""
    if is_numeric_dtype(values):
        return not is_bool_dtype(values) and bool((values.dropna() % 1 == 0).all())
    return values.dtype != object or not any(isinstance(cell, float) and cell % 1 > 0 for cell in values)


def hardly_repeats(values: pd.Series, least_rows: int = LEAST_ROWS_TO_TELL) -> bool:
    enough = len(values) >= least_rows and holds_labels(values)
    return enough and values.nunique() > LEAST_DISTINCT_SHARE * len(values)


def with_ids(
    table: Table, options: ReadOptions, other: Table | None = None, first_column: bool = False
) -> Table:
    """Return the table with its ids marked. Those that world.id_column names come first, and alone join rows.

    Unasked, a column is an id by `is_id`, or if it names the rows of `other` too. With `first_column`, so is
    a first column of distinct text or row numbers. A column that an option picks by name is never one.
    """
    frame, among_factors = table.frame, other is not None or not options.factors
    picked = [*listed(options.latent_columns), *listed(options.factor_columns), *listed(options.categorical)]
    free = without(table.names, [*map(str, picked), *options.annotations(), *table.unreadable])
    usual = [name for name in filter(has_id_name, free) if is_id(name, frame[name], among_factors)]
    if first_column and free and free[0] == table.names[0] and _first_column_names_rows(table, among_factors):
        usual.insert(0, free[0])
    if other:
        shared = [
            *(name for name in other.ids if not name.startswith(NO_HEADER)),
            *_shared_text(other, table)[1],
        ]
        usual += [name for name in shared if name in free]
    ids = list(dict.fromkeys([*table.ids, *usual]))
    if not (named := present(frame.columns.tolist(), options.id_column)):
        return replace(table, ids=tuple(ids))
    spare = without(ids, [*named, *options.annotations()])
    table = replace(table, frame=frame.drop(columns=spare), ids=tuple(named))
    return table.remark(f"Also ids, and not scored: {listing(spare)}.") if spare else table


def _first_column_names_rows(table: Table, among_factors: bool) -> bool:
    values, stems = table.frame[table.names[0]], {name.rstrip(digits) for name in table.names[:2]}
    like_the_next = len(stems) == 1 and (stems != {NO_HEADER} or len(table.names) == 1)  # as z0 is like z1
    if like_the_next or not hardly_repeats(values):
        return False
    return not (among_factors and is_numeric_dtype(values)) or _counts_rows(values.sort_values())


def leading_id(table: Table, named: bool) -> str | None:
    """Return the first column of an id that takes several, or that the user `named`, if it repeats."""
    ids = _telling_ids(table)
    if not ids or (len(ids) < 2 and not named) or (is_index(ids[0]) and not all(map(is_index, ids))):
        return None
    values = table.frame[ids[0]]
    return ids[0] if 1 < values.nunique() < len(values) and values.notna().all() else None


@dataclass(frozen=True, eq=False)
class Pairing:
    positions: Array  # for each row of the first table, its row in the second, or -1
    ids: tuple[str, ...] = ()  # the columns that joined them; none if they were paired by order
    unmatched: str = ""  # says which rows found no partner, if any

    @property
    def reorders(self) -> bool:
        return bool((np.diff(self.positions[self.positions >= 0]) < 0).any())


def pair_rows(left: Table, right: Table, join: bool | None, cure: str = BY_ORDER) -> Pairing:
    """Pair rows on the ids that both tables have, or else by order. `join` is the option world.join.

    Raises InputError, ending in `cure`, if the ids cannot be joined or leave it open which rows go together.
    """
    left, right = _numbered_like(left, right), _numbered_like(right, left)
    ours, theirs = ([], []) if join is False else _joining_ids(left, right, cure)
    if ours and not _only_count_rows(left, ours, right, theirs, join):
        return _joined(left.only(ours), right.only(theirs), cure)
    for table in (left, right):
        if table.regrouped and join is None:
            raise InputError(
                f"{table.source} is partitioned, which regroups its rows, and no ids join it to the other "
                "file. Save both with an id column, or confirm the order with world.join=false."
            )
    if left.rows != right.rows:
        hint = " Check for a title row or a missing header." if abs(left.rows - right.rows) == 1 else ""
        raise InputError(f"{left.source} has {left.rows} rows but {right.source} has {right.rows}.{hint}")
    return Pairing(np.arange(left.rows))


def _numbered_like(table: Table, other: Table) -> Table:
    """Number the rows of a table without ids if the other's ids are shuffled row numbers."""
    if table.ids or table.rows != other.rows or len(ids := _telling_ids(other)) != 1:
        return table
    if not is_numeric_dtype(numbers := other.frame[ids[0]]) or _counts_rows(numbers):
        return table
    if not _counts_rows(in_order := numbers.sort_values()):
        return table
    return replace(table, frame=table.frame.assign(**{ROW_NUMBERS: in_order.to_numpy()}), ids=(ROW_NUMBERS,))


def _joining_ids(left: Table, right: Table, cure: str) -> tuple[list[str], list[str]]:
    """Return each table's columns to join on: those named alike, else shared text, else its only id."""
    ids = dict.fromkeys([*left.ids, *right.ids])
    alike = [name for name in ids if name in left.frame and name in right.frame and not is_index(name)]
    if not all(_counts_rows(left.frame[name]) for name in alike):
        return alike, alike
    if (text := _shared_text(left, right))[0] or alike:
        return text if text[0] else (alike, alike)
    ours, theirs = _telling_ids(left), _telling_ids(right)
    if len(ours) == len(theirs) and (len(ours) == 1 or all(map(is_index, ours + theirs))):
        return ours, theirs
    if not (ours and theirs) or any(_is_row_numbers(*side) for side in [(left, ours), (right, theirs)]):
        return [], []
    raise InputError(
        f"{left.source} has the ids {listing(ours)} and {right.source} has {listing(theirs)}, so it is "
        f"unclear which to join. {cure}"
    )


def _only_count_rows(
    left: Table, ours: list[str], right: Table, theirs: list[str], join: bool | None
) -> bool:
    """Whether these ids say nothing, because a writer may have numbered the rows after any shuffle."""
    left_plain, right_plain = _is_row_numbers(left, ours), _is_row_numbers(right, theirs)
    if not (left_plain or right_plain) or (ours == theirs and not is_index(ours[0])):
        return False
    overlap = _keys(left.frame[ours]).isin(_keys(right.frame[theirs])).mean()
    as_many = left.rows == right.rows  # then mostly other numbers are those of a table that was filtered
    if overlap <= 0.5 * as_many or (left_plain and (right_plain or right.rows > left.rows)):
        return True
    plain, name, other = (left, ours[0], right) if left_plain else (right, theirs[0], left)
    if _is_unnamed(name) and join is None and as_many:
        raise InputError(
            f"{plain.source} has no named ids, and {other.source} numbers its rows in another order, so "
            "it is unclear which rows go together. If the files match row for row, set world.join=false. "
            "To join them on these numbers, set world.join=true."
        )
    return False


def _joined(left: Table, right: Table, cure: str) -> Pairing:
    """Join two tables that hold only their ids."""
    ours, theirs, ids = _keys(left.frame), _keys(right.frame), tuple(dict.fromkeys(left.names + right.names))
    if ours.equals(theirs):
        return Pairing(np.arange(left.rows), ids)
    if not ours.isin(theirs).any():
        raise InputError(
            f"{left.source} and {right.source} share no ids: they start with {quoted(ours[0])} and "
            f"{quoted(theirs[0])}. {cure}"
        )
    for table, keys in [(left, ours), (right, theirs)]:
        if not keys.is_unique:
            row = int(keys.duplicated().argmax())
            raise InputError(
                f"{table.place(row)}, repeats the id {quoted(keys[row])}, so rows cannot be joined. {cure}"
            )
    positions = theirs.get_indexer(ours)
    if not len(lone := np.flatnonzero(positions < 0)):
        return Pairing(positions, ids)
    unmatched = (
        f"{counted(len(lone), 'row')} of {left.source} found no match in {right.source}. The first is "
        f"{left.place(lone[0])}, with the id {quoted(ours[lone[0]])}."
    )
    return Pairing(positions, ids, unmatched)


def _shared_text(left: Table, right: Table) -> tuple[list[str], list[str]]:
    """Return a column of each table, of any name, that holds mostly the same distinct text as the other."""

    def distinct_text(table: Table) -> dict[str, pd.Index]:
        columns = [name for name, dtype in table.frame.dtypes.items() if dtype.kind == "O"]
        text = [name for name in columns if infer_dtype(table.frame[name]) in ("string", "bytes")]
        return {name: _keys(table.frame[[name]]) for name in text if hardly_repeats(table.frame[name])}

    ours = distinct_text(left)
    for theirs, right_keys in distinct_text(right).items() if ours else ():
        for name, left_keys in ours.items():
            if 2 * left_keys.isin(right_keys).sum() > min(left.rows, right.rows):
                return [name], [theirs]
    return [], []


def _telling_ids(table: Table) -> list[str]:
    """Return the ids, without plain row numbers if there are any others."""
    return [name for name in table.ids if not _counts_rows(table.frame[name])] or list(table.ids[:1])


def _keys(columns: pd.DataFrame) -> pd.Index:
    """Return each row's id as text, so that 7, 7.0, '7', b'7' and '007' are one id."""
    parts = []
    for _, values in columns.items():
        plain = [int(key) if isinstance(key, float) and key.is_integer() else key for key in values.tolist()]
        keys = [key.decode(errors="replace") if isinstance(key, bytes) else str(key) for key in plain]
        if not is_numeric_dtype(values) and all(map(str.isdecimal, keys)):  # a text table reads 007 as 7
            unpadded = [key.lstrip("0") or "0" for key in keys]
            keys = unpadded if len(set(unpadded)) == len(set(keys)) else keys
        parts.append(keys)
    return pd.Index(list(map(", ".join, zip(*parts, strict=True))), dtype=object)


def _is_unnamed(name: str) -> bool:
    return bool(UNNAMED_INDEX.fullmatch(name)) or name.startswith(NO_HEADER)


def is_index(name: str) -> bool:
    return _is_unnamed(name) or bool(INDEX_NAME.fullmatch(name))


def _is_row_numbers(table: Table, ids: list[str]) -> bool:
    return len(ids) == 1 and _counts_rows(table.frame[ids[0]])


def _counts_rows(values: pd.Series) -> bool:
    """Whether these are 0, 1, 2... or 1, 2, 3..."""
    if not is_numeric_dtype(values) or values.isna().any():
        return False
    return values.iloc[0] in (0, 1) and bool((np.diff(values.to_numpy()) == 1).all())
