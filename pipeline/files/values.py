"""Checks the cells that will be scored, and names the row and column of any that is wrong or doubtful."""

import math
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from pipeline.core import Factors, InputError, Kind
from pipeline.core.arrays import Array, blocks
from pipeline.core.wording import counted
from pipeline.files.disk_array import DiskArray
from pipeline.files.ids import hardly_repeats, holds_labels
from pipeline.files.layout import MISSING
from pipeline.files.options import ReadOptions
from pipeline.files.table import Table, quoted, setting

DROP = "Set world.drop_missing=true to leave such rows out."
GROUP_NAME = re.compile(
    r"(?i)(.*[\W_])?(doc|document|donor|patient|subject|participant|video|session|episode|group|id)s?"
    r"([\W_]?(id|idx|index|name))?"
)
LABEL_NAME = re.compile(r"(?i)f\d+|y|labels?|class(es)?")
LOGGED_NAME = re.compile(r"(?i)split|fold|(is_?)?(train|test)|epoch|checkpoint|(.*[\W_])?(loss|kld?|elbo)")
RUN_NAME = re.compile(r"(?i)(model|method|encoder|run|seed|step)([\W_]?(id|name))?")
MANY_CLASSES = 20
VERY_MANY_CLASSES = 100
FEW_ROWS_PER_CLASS = 30
TEST_WORDS = ("1", "true", "yes", "test")
TRAINING_WORDS = ("0", "false", "no", "train", "training", "val", "valid", "validation")


def latent_values(table: Table) -> Array:
    """Return (rows, latents) floats, with NaN where missing."""
    frame = table.frame
    for name, dtype in frame.dtypes.items():
        if dtype.kind in "cmM":
            raise InputError(f"In {table.source}, the latent '{name}' must hold real numbers, not {dtype}.")
        if not is_numeric_dtype(dtype) and (words := _words(frame[name])).any():
            cure = "Correct it, pick the latents with world.latent_columns, or name it in world.id_column."
            raise _not_a_number(table, name, words, cure)
    precision = np.float32 if (frame.dtypes == np.float32).all() else np.float64
    plain = all(isinstance(dtype, np.dtype) for dtype in set(frame.dtypes))  # others may hold pandas.NA
    return np.ascontiguousarray(
        frame.to_numpy(precision) if plain else frame.to_numpy(precision, na_value=np.nan)
    )


def label_gaps(table: Table, options: ReadOptions) -> Array:
    """Return true for each cell that is missing or infinite, or holds a label such as NA."""
    gaps = np.array(table.frame.isna() | table.frame.isin([np.inf, -np.inf]))
    for place in np.flatnonzero([dtype.kind == "O" for dtype in table.frame.dtypes]):
        column = table.frame.iloc[:, place]
        labels = [label for label in column.unique() if isinstance(label, str)]
        marks = set(MISSING) - {"none"} - ({"-"} if "+" in labels else set())  # those two are classes
        usual = [label for label in labels if label.strip().lower() in marks]
        gaps[:, place] |= column.isin(usual if options.missing_labels is None else options.missing_labels)
    return gaps


def incomplete_rows(table: Table, gaps: Array, drop: bool) -> Array:
    """Return which rows have a gap, given which cells do. Unless they may be dropped, any is an error."""
    rows = np.asarray(gaps.any(axis=1))
    others = "pick the others with world.latent_columns or world.factor_columns."
    if rows.any() and (empty := gaps.all(axis=0)).any():
        raise InputError(
            f"In {table.source}, the column '{table.frame.columns[empty.argmax()]}' has only missing values "
            f"(NaN). {table.on_gaps}To leave it out, {others}"
        )
    if rows.any() and not drop:
        row = int(rows.argmax())
        column = int(gaps[row].argmax())
        cell, cure = table.frame.iat[row, column], f"To leave the column out, {others}"
        problem = "a missing value (NaN)" if pd.isna(cell) else "an infinite value"
        if isinstance(cell, str):
            problem = f"a missing value ({quoted(cell)})"
            cure = "If it is a class, set 'world.missing_labels=[]'."
        raise InputError(
            f"{table.place(row, table.frame.columns[column])} has {problem}; "
            f"{counted(int(rows.sum()), 'row')} of {len(rows):,} cannot be scored. "
            f"{table.on_gaps}{DROP} {cure}"
        )
    return rows


def incomplete_sparse_rows(source: object, matrix: Any, drop: bool) -> Array:
    """Return which rows of a CSR array hold NaN or infinity. Unless they may be dropped, any is an error."""
    if matrix.dtype.kind not in "biuf":
        raise InputError(f"{source} must hold real numbers, not {matrix.dtype}.")
    gaps = np.flatnonzero(~np.isfinite(matrix.data))
    rows = np.searchsorted(matrix.indptr, gaps, side="right") - 1
    if len(gaps) and not drop:
        raise _not_finite(source, rows[0], matrix.indices[gaps[0]])
    return np.bincount(rows, minlength=matrix.shape[0]) > 0


def incomplete_observations(stored: DiskArray, drop: bool) -> Array:
    """Return which rows hold NaN or infinity. Unless they may be dropped, any is an error."""
    if stored.sparse:
        return incomplete_sparse_rows(stored, stored.load(), drop)
    rows = np.zeros(stored.shape[0], dtype=bool)
    for batch in blocks(len(rows), math.prod(stored.shape[1:])) if stored.dtype.kind == "f" else ():
        gaps = ~np.isfinite(stored[batch].reshape(batch.stop - batch.start, -1))
        rows[batch] = gaps.any(axis=1)
        if gaps.any() and not drop:
            row, column = np.argwhere(gaps)[0]
            raise _not_finite(stored, batch.start + row, column)
    return rows


def as_factors(table: Table, kinds: Mapping[str, str]) -> Factors:
    """Return complete columns as factors. Text that may be something else needs a declared kind."""
    table = replace(table, frame=table.frame.copy())
    for name, dtype in table.frame.dtypes.items():
        if dtype.kind == "O" and dtype != "category":
            table.frame[name] = _with_one_encoding(table.frame[name])
            if kinds.get(name) != Kind.CATEGORICAL:
                _check_classes(table, name, f"set {setting('categorical', name)}")
                table.frame[name] = _with_fractions_read(table.frame[name])
    try:
        return Factors.of(table.frame, kinds={name: kinds[name] for name in table.names if name in kinds})
    except InputError as error:
        hint = "See world.factor_columns, world.id_column and world.categorical."
        raise InputError(f"{table.source}: {error} {hint}") from error


def _with_fractions_read(labels: pd.Series) -> pd.Series:
    """Read text such as "0.25" as numbers. NumPy makes it of every column in an array that has any text."""
    numbers = pd.to_numeric(labels, errors="coerce")
    is_measured = numbers.notna().all() and any("." in str(label) for label in labels.unique())
    return numbers if is_measured and numbers.nunique() == labels.nunique() else labels


def _with_one_encoding(labels: pd.Series) -> pd.Series:
    """Make one class of labels that look the same: with an accent encoded two ways, or a no-break space."""
    firsts: dict[str, str] = {}
    same = {
        label: firsts.setdefault(unicodedata.normalize("NFC", label).replace("\xa0", " "), label)
        for label in labels.unique()
        if isinstance(label, str)
    }
    return labels if len(firsts) == len(same) else labels.map(lambda label: same.get(label, label))


def _check_classes(table: Table, name: str, declare: str) -> None:
    """Refuse text that may be numbers with words among them, ids, measurements, or misspelt labels."""
    column = table.frame[name]
    words, labels = _words(column), [label for label in column.unique() if isinstance(label, str)]
    if words.any() and (2 * words.sum() <= len(column) or column[~words].nunique() > MANY_CLASSES):
        cure = f"Correct it, or empty such cells and set world.drop_missing=true. For classes, {declare}."
        raise _not_a_number(table, name, words, cure)
    if words.any() and hardly_repeats(column):
        raise InputError(
            f"In {table.source}, the factor '{name}' is text that hardly repeats, like an id. Name it in "
            "world.id_column or world.categorical, or pick the others with world.factor_columns."
        )
    numbered = words.any() and 2 * sum(bool(re.match(r"\W*\d", label)) for label in labels) > len(labels)
    if numbered and len(labels) > max(MANY_CLASSES, len(column) / FEW_ROWS_PER_CLASS):
        raise InputError(
            f"In {table.source}, the factor '{name}' is text, such as {quoted(labels[0])}, with "
            f"{len(labels):,} values in {len(column):,} rows. Save dates and measurements as plain numbers. "
            f"For classes, {declare}."
        )
    spellings: dict[str, str] = {}
    for label in labels:
        plain = " ".join(unicodedata.normalize("NFKC", label).split())
        plain = plain.casefold().rstrip(".") if len(plain) > 1 else plain  # a and A differ
        if (first := spellings.setdefault(plain, label)) != label:
            raise InputError(
                f"In {table.source}, the factor '{name}' has the labels {quoted(first)} and {quoted(label)}, "
                f"which differ only in case, spacing or form. Spell them alike or, to keep both, {declare}."
            )


def check_are_factors(table: Table, names: list[str], declared: Mapping[str, str]) -> None:
    """Ask about a column that a trainer logs, or that may say which document or donor a row comes from."""
    classes = table.frame.nunique()
    for column, name in zip(table.names, names, strict=True):
        values, count, others = table.frame[column], classes[column], classes.drop(column)
        stacks_runs = RUN_NAME.fullmatch(name) and values.value_counts().nunique() == 1 and count < table.rows
        if name not in declared and count > 1 and (stacks_runs or LOGGED_NAME.fullmatch(name)):
            raise InputError(
                f"In {table.source}, the column '{column}' may be no factor. Name the factors in "
                "world.factor_columns. To hold out test rows, name their column in world.test_rows. Save "
                "each model or checkpoint in a file of its own."
            )
        if name in declared or not MANY_CLASSES < count <= table.rows / 2 or not holds_labels(values):
            continue
        in_runs = (values != values.shift()).sum() == count and not LABEL_NAME.fullmatch(name)
        stands_out = count >= VERY_MANY_CLASSES and len(others) > 0 and (in_runs or others.max() <= 2)
        if GROUP_NAME.fullmatch(name) or stands_out:
            raise InputError(
                f"In {table.source}, the column '{column}' has {count:,} values that repeat. Is it a "
                "factor, an id or a group? If rows with the same value belong together, set "
                f"{setting('groups', column)}. For an id, set {setting('id_column', column)}. For a factor, "
                "name it in world.categorical, world.discrete or world.factor_columns."
            )


def as_test_mask(table: Table) -> Array:
    """Return true for the rows that the table's one column marks as true, 1, yes or test."""
    [(name, column)] = table.frame.items()
    words = column.astype(str).str.strip().str.lower().str.removesuffix(".0")
    if not (known := words.isin([*TEST_WORDS, *TRAINING_WORDS])).all():
        row = int(known.argmin())
        raise InputError(
            f"{table.place(row, str(name))} holds {quoted(column.iloc[row])}. For world.test_rows it must "
            f"be one of {', '.join(TEST_WORDS)} in a test row, and else one of {', '.join(TRAINING_WORDS)}."
        )
    return words.isin(TEST_WORDS).to_numpy()


def _words(column: pd.Series) -> Array:
    return (pd.to_numeric(column.astype(object), errors="coerce").isna() & column.notna()).to_numpy()


def _not_finite(source: object, row: int, column: int) -> InputError:
    return InputError(
        f"{source}, row {row}, column {column} (counting from 0) has a missing (NaN) or infinite value. "
        + DROP
    )


def _not_a_number(table: Table, name: str, words: Array, cure: str) -> InputError:
    position = int(words.argmax())
    if position < 2:
        cure += " If that row is the header, delete the title above it."
    value = quoted(table.frame[name].iloc[position])
    return InputError(f"{table.place(position, name)} holds {value}, which is not a number. {cure}")
