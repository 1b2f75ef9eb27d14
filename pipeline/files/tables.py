"""Reads a table of any format into named columns: text, a workbook, Parquet or JSON Lines."""

import csv
import warnings
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.core import InputError
from pipeline.core.errors import missing_extra, unknown_name
from pipeline.core.wording import counted
from pipeline.files import layout
from pipeline.files.formats import (
    BYTES_PER_VALUE,
    MOST_LOADED_BYTES,
    MOST_TEXT_BYTES,
    MOST_WORKBOOK_BYTES,
    TABLE_FORMATS,
    Format,
    check_loadable,
    check_size,
    check_width,
    data_suffix,
    format_of,
    parquet_parts,
    reading,
)
from pipeline.files.table import NO_HEADER, UNNAMED_INDEX, Table, listing, setting

COUNTING = "counting the file's first line as 1"
SUMMARIES = ("total", "totals", "sum", "mean", "average")
LINES_AT_ONCE = 2**14
RECALCULATE = "If its cells hold formulas, open the workbook, recalculate and save it. "


@dataclass(frozen=True)
class Hints:
    """What settles the doubts of a text table or a workbook."""

    decimal: str | None = None
    split_on_spaces: bool | None = None
    sheet: str | None = None
    sheet_option: str = "latent_key"  # the option that names the sheet
    expected_rows: int | None = None  # of the other file


def read_table(path: Path, hints: Hints) -> Table:
    """Return every column of a table. Raises InputError if it is none, or cannot be read."""
    form = format_of(path)
    if form not in TABLE_FORMATS:
        endings = ", ".join(suffix for table in TABLE_FORMATS for suffix in table.value)
        raise InputError(f"{path} is not a table. Its name must end in one of: {endings}.")
    with reading(path):
        if form in (Format.TEXT, Format.WORKBOOK):
            table = _text(path, hints) if form is Format.TEXT else _workbook(path, hints)
        else:
            table = _parquet(path) if form is Format.PARQUET else _json_lines(path)
    if not table.rows:
        raise InputError(f"{table.source} has no rows of data.")
    return table


def read_frame(path: Path) -> pd.DataFrame:
    """Return a table's columns, with no role given to any. The index is each row's number in the file.

    In text and workbooks an empty cell is missing, and a column of numbers becomes floats.
    """
    table = read_table(path, Hints())
    return table.frame.drop(columns=list(filter(UNNAMED_INDEX.fullmatch, table.ids)))


def _text(path: Path, hints: Hints) -> Table:
    lines, source = _lines(path), str(path)
    start = layout.preamble_length(lines)
    above, lines = [line for line in lines[:start] if line.strip()], lines[start:]
    separator = layout.find_separator(lines, source, hints.split_on_spaces, data_suffix(path) == ".txt")
    cells = layout.split_lines(lines, separator, source, start + 1)
    return _table_of_cells(source, cells, hints, separator, above)


def _lines(path: Path) -> list[str]:
    """Return the lines of UTF-8 text, which may be compressed."""
    source = pa.input_stream(path) if path.suffix.lower() == ".zst" else path  # pandas needs a package for it
    lines, size = list[str](), 0
    with pd.read_csv(
        source,
        sep=layout.ONE_COLUMN,
        names=["line"],
        quoting=csv.QUOTE_NONE,
        dtype=object,
        na_filter=False,
        skip_blank_lines=False,
        encoding="utf-8-sig",
        chunksize=LINES_AT_ONCE,
    ) as chunks:
        for chunk in chunks:
            lines += chunk["line"].tolist()
            size += sum(map(len, chunk["line"])) + BYTES_PER_VALUE * len(chunk)
            check_size(f"{path}, once expanded,", size, MOST_TEXT_BYTES)
    return lines


def _workbook(path: Path, hints: Hints) -> Table:
    with ZipFile(path) as archive:
        expanded = sum(member.file_size for member in archive.infolist())
    check_size(f"{path}, once expanded,", expanded, MOST_WORKBOOK_BYTES)
    try:
        with warnings.catch_warnings(action="ignore"):  # of styles
            sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="openpyxl")
    except ImportError as error:
        raise missing_extra(f"Reading {path}", "formats", error) from error
    filled = [name for name, cells in sheets.items() if not cells.empty]
    if hints.sheet is None and len(filled) > 1:
        choice = setting(hints.sheet_option, filled[0])
        raise InputError(f"{path} has several sheets: {listing(filled)}. Choose one, as in {choice}.")
    name = hints.sheet or [*filled, *sheets][0]
    if name not in sheets:
        raise InputError(f"world.{hints.sheet_option}: {unknown_name(f'sheet of {path},', name, sheets)}")
    source = f"sheet '{name}' of {path}" if len(sheets) > 1 else str(path)
    cells = enumerate((list(map(str, row)) for row in sheets[name].to_numpy()), start=1)
    rows = {number: row for number, row in cells if any(map(str.strip, row))}
    if len(rows) < 2:
        raise InputError(f"{source} has no rows of data. {RECALCULATE}".strip())
    decimal = None if hints.decimal == "comma" else hints.decimal  # str() wrote the numbers with points
    table = _table_of_cells(source, rows, replace(hints, decimal=decimal), "\t", [])
    return replace(table, on_gaps=RECALCULATE)


def _table_of_cells(source: str, cells: layout.Rows, hints: Hints, separator: str, above: list[str]) -> Table:
    """Return the table in rows of text. `above` are the comments and counts that came before them."""
    if not cells:
        raise InputError(f"{source} is empty.")
    rows = layout.without_titles(cells)
    titles, width = len(above) + len(cells) - len(rows), max(map(len, rows.values()))
    check_width(source, width)
    check_loadable(source, len(rows) * width)
    commented = layout.commented_header(above[-1], separator, width) if above else None
    if header := layout.find_header(rows, hints.expected_rows, commented is not None):
        del rows[next(iter(rows))]
    elif header := commented:
        titles -= 1
    if not rows:
        raise InputError(f"{source} has no rows of data.")
    names, columns = zip(*_named_columns(rows, header, source), strict=True)
    decimal = layout.decimal_mark(columns, separator, source, hints.decimal)
    values = [layout.typed(column, decimal) for column in columns]
    frame = pd.DataFrame(dict(enumerate(values)), list(rows)).set_axis(list(names), axis="columns")
    remarks = {
        f"Skipped {counted(titles, 'title row')} of {source}.": titles,
        f"{source} has no header: its first row is data.": not header,
        f"{source} has decimal commas.": decimal == "comma",
    }
    table = Table(source, frame, counting=COUNTING, remarks=tuple(filter(remarks.get, remarks)))
    last = frame.iat[-1, 0]
    if isinstance(last, str) and last.lower().rstrip(":") in SUMMARIES and (values[0] == last).sum() == 1:
        raise InputError(f"{table.place(-1)}, starts with '{last}', so it is a summary, not data. Delete it.")
    return table


def _named_columns(rows: layout.Rows, header: layout.Row | None, source: str) -> list[tuple[str, pa.Array]]:
    """Return each column that has a name or a value, as trimmed text, with its name."""
    named = []
    columns = zip_longest(header or (), zip_longest(*rows.values(), fillvalue=""))
    for place, (name, cells) in enumerate(columns):
        column = pc.utf8_trim_whitespace(pa.array(cells or [""] * len(rows), pa.large_string()))
        if not name and (first_value := pc.index(pc.not_equal(column, ""), True).as_py()) < 0:
            continue
        if header and name is None:
            row = list(rows)[first_value]
            raise InputError(f"{source}, row {row} ({COUNTING}), has more cells than the header.")
        if header and not any(header[: place + 1]):  # an index, perhaps beside one that pandas read back
            name = f"Unnamed: {place}" + ".1" * (f"Unnamed: {place}" in header)
        named.append((name or f"{NO_HEADER}{place + 1}", column))
    return named


def _json_lines(path: Path) -> Table:
    from pyarrow import json

    whole = json.ReadOptions(block_size=min(path.stat().st_size, MOST_TEXT_BYTES - 2) + 1)  # for long lines
    return Table.of_frame(str(path), frame_of_arrow(json.read_json(path, whole)), with_index=False)


def _parquet(path: Path) -> Table:
    import pyarrow.dataset as ds

    files = [str(file) for file in (parquet_parts(path) if path.is_dir() else [path])]
    hive = {"partitioning": "hive", "partition_base_dir": str(path)} if path.is_dir() else {}
    stored = ds.dataset(files, format="parquet", **hive)
    parts = list(stored.get_fragments())
    schemas = [part.physical_schema for part in parts]
    for file, schema in zip(files, schemas, strict=True):
        if differing := sorted(set(schema.names) ^ set(schemas[0].names)):
            raise InputError(
                f"{files[0]} and {file} are not parts of one table: only one has {listing(differing)}."
            )
    groups = [part.metadata.row_group(number) for part in parts for number in range(part.num_row_groups)]
    chunks = [group.column(number) for group in groups for number in range(group.num_columns)]
    size = sum(max(chunk.num_values * BYTES_PER_VALUE, chunk.total_uncompressed_size) for chunk in chunks)
    check_size(f"{path}, once expanded,", size, MOST_LOADED_BYTES)
    schema = pa.unify_schemas([stored.schema, *schemas], promote_options="permissive")
    # Part by part, since each has its own index in its metadata.
    frames = [
        frame_of_arrow(part.to_table(schema).replace_schema_metadata(part.physical_schema.metadata))
        for part in parts
    ]
    frame = pd.concat(frames).astype(dict.fromkeys(frames[0].select_dtypes("category"), "category"))
    counts_each_part = len(parts) > 1 and frame.index.names == [None] and not frame.index.is_unique
    has_index = bool((schemas[0].pandas_metadata or {}).get("index_columns")) and not counts_each_part
    table = replace(Table.of_frame(str(path), frame, has_index), regrouped=len(schema) > len(schemas[0]))
    return table.remark(f"The {len(parts):,} Parquet files in {path} are one table.") if parts[1:] else table


def frame_of_arrow(table: pa.Table) -> pd.DataFrame:
    """Return the columns and the fields of structs, with the index and categories that pandas saved."""
    saved = (table.schema.pandas_metadata or {}).get("columns", [])
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    plain = [field.with_type(_plain_type(field.type)) for field in table.schema]
    frame = table.cast(pa.schema(plain, table.schema.metadata)).to_pandas()
    categories = {
        column["name"]: pd.CategoricalDtype(ordered=column["metadata"]["ordered"])
        for column in saved
        if column["pandas_type"] == "categorical" and column["name"] in frame
    }
    return frame.astype(categories) if categories else frame


def _plain_type(kind: pa.DataType) -> pa.DataType:
    if isinstance(kind, pa.BaseExtensionType):  # such as a tensor, which is stored as a list
        return kind.storage_type
    if pa.types.is_dictionary(kind):  # a way to store repeats, which does not make numbers unordered
        return kind.value_type
    return pa.float64() if pa.types.is_decimal(kind) else kind
