"""Reads a user's file, and perhaps a second one of factors, into rows that are ready to score."""

import json
from collections.abc import Hashable
from dataclasses import dataclass, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import Data, InputError, Latents, Note
from pipeline.core.arrays import Array, as_matrix, as_numbers
from pipeline.core.rows import chosen_rows
from pipeline.core.wording import counted
from pipeline.estimators.collapse import without_collapsed
from pipeline.files import consistency, labels, summary, values
from pipeline.files.array_roles import array_contents, array_factors
from pipeline.files.column_roles import table_contents, table_factors
from pipeline.files.contents import Contents
from pipeline.files.formats import TABLE_FORMATS, Format, format_of
from pipeline.files.ids import BY_ORDER, Pairing, pair_rows
from pipeline.files.options import ReadOptions
from pipeline.files.sources import MOST_HASHED_BYTES, version_of
from pipeline.files.table import Table


@dataclass(frozen=True, eq=False)
class Dataset:
    """The complete rows of a user's files, in the main file's order."""

    data: Data
    labels: Table  # the ids and text of those rows, by which a peer's rows are found
    candidates: tuple[str, ...]  # unused arrays that could be latents or observations
    lines: tuple[str, ...]  # what was read and inferred


def read_dataset(options: ReadOptions) -> Dataset:
    """Return the rows to score. Files that this process has just read are parsed again only if they changed.

    Raises InputError, naming the file and the option that would help, if they are wrong or ambiguous.
    """
    paths = [Path(name).expanduser() for name in (options.path, options.factors) if name is not None]
    for path in paths:
        format_of(path)
    version, size = version_of(paths)
    settings = json.dumps({option.name: getattr(options, option.name) for option in fields(ReadOptions)})
    return (_read_small if size <= MOST_HASHED_BYTES else _read_large)(settings, tuple(paths), version)


def _read_version(settings: str, paths: tuple[Path, ...], version: Hashable) -> Dataset:
    dataset = _read(ReadOptions(**json.loads(settings)), *paths)
    if version_of(paths)[0] != version:
        raise InputError(
            f"{' or '.join(map(str, paths))} changed while it was being read. Repeat the command."
        )
    return dataset


# A cell reads its file several times, and the cells of one setting read each other's as peers.
_read_small, _read_large = lru_cache(maxsize=16)(_read_version), lru_cache(maxsize=2)(_read_version)


def _read(options: ReadOptions, path: Path, factors: Path | None = None) -> Dataset:
    if factors and path.samefile(factors):
        options, factors = replace(options, factors=None), None
    if format_of(path) is Format.WORKBOOK and options.factor_key and not factors:  # on a sheet of their own
        options, factors = replace(options, factors=options.path), path
    main = (table_contents if format_of(path) in TABLE_FORMATS else array_contents)(path, options)
    second = main
    if factors:
        read_factors = table_factors if format_of(factors) in TABLE_FORMATS else array_factors
        second = read_factors(factors, options, main.labels)
        main, second = consistency.with_equal_counts(main, second)
        consistency.check_shared_columns(main, second, options)
    consistency.check_options_apply(main, second, options)
    consistency.check_orientation(main, second.factors, options)
    if factors:
        pairing = pair_rows(main.labels, second.labels, options.join)
    else:
        pairing = pair_rows(main.labels, main.factors or main.labels, join=False)
    if pairing.unmatched and not options.drop_missing:
        raise InputError(f"{pairing.unmatched} Drop them with world.drop_missing=true. {BY_ORDER}")
    return _dataset(main, second, pairing, options)


def _dataset(main: Contents, second: Contents, pairing: Pairing, options: ReadOptions) -> Dataset:
    """Drop or refuse incomplete rows, and give the others their types. `second` holds the factors."""
    columns = labels.columns_by_role(
        [(main.labels, np.arange(main.labels.rows)), (second.labels, pairing.positions)], options
    )
    if second.factors:
        columns["factors"] = [(second.factors, pairing.positions)]
    latents = values.latent_values(main.latents) if main.latents else main.sparse
    usable = (pairing.positions >= 0) & ~_incomplete_inputs(main, latents, options.drop_missing)
    kept = labels.complete_rows(columns, np.flatnonzero(usable), options)
    if len(kept) < 2 and main.labels.rows:
        raise InputError(
            f"{options.path} has {counted(len(kept), 'complete row')}; scoring needs at least two."
        )
    tables = {role: labels.on_rows(sides, kept) for role, sides in columns.items()}
    data = labels.labelled_data(tables, second.categorical, options)

    notes, dropped = list[Note](), main.labels.rows - len(kept)
    streamed: list[Any] = [main.observations, main.views]
    if dropped:
        message = f"Dropped {counted(dropped, 'incomplete row')} of {main.labels.rows:,} in {options.path}."
        notes.append(Note("rows_dropped", message))
        latents = None if latents is None else latents[kept]
        streamed = [array and chosen_rows(array, kept) for array in streamed]
    code = None if latents is None else _code(main, latents, kept)
    if options.drop_collapsed:
        if code is None:
            raise InputError("world.drop_collapsed applies to stored latents, and there are none.")
        code, note = without_collapsed(code, data.factors)
        notes.append(note)
    data = replace(
        data,
        latents=code,
        observations=streamed[0],
        views=streamed[1],
        source=options.path,
        notes=tuple(notes),
        **_dictionaries(main, second),
    )
    lines = summary.what_was_read(options.path, main, second, pairing, data, tables)
    unscored = main.labels.frame.drop(columns=main.latents.names if main.latents else [], errors="ignore")
    return Dataset(data, replace(main.labels, frame=unscored).take(kept), main.candidates, tuple(lines))


def _incomplete_inputs(main: Contents, latents: Any, drop: bool) -> Array:
    rows, streamed = main.labels.rows, [array for array in (main.observations, main.views) if array]
    for array in streamed:
        if array.shape[0] != rows:
            raise InputError(f"{main.labels.source} has {rows} rows but {array} has shape {array.shape}.")
    if main.latents:
        return values.incomplete_rows(main.latents, ~np.isfinite(latents), drop)
    if latents is not None:
        return values.incomplete_sparse_rows(main.labels.source, latents, drop)
    return np.any(
        [np.zeros(rows, bool), *(values.incomplete_observations(each, drop) for each in streamed)], axis=0
    )


def _code(main: Contents, latents: Any, kept: Array) -> Latents:
    """Return the latents. Log-variances that cannot be used are an error only where a score reads them."""
    code = Latents.of(latents, names=main.latents.names if main.latents else main.sparse_names)
    if main.logvar is None:
        return replace(code, logvar_problem=main.logvar_problem, width_known=main.width_known)
    try:
        return Latents.of(code, main.logvar.frame.iloc[kept])
    except InputError as error:
        return replace(code, logvar_problem=f"{main.logvar.source}: {error}")


def _dictionaries(main: Contents, second: Contents) -> dict[str, Any]:
    stored, loaded = {**main.dictionaries, **second.dictionaries}, {}
    for name, array in stored.items():
        if len(array.shape) != 2:
            raise InputError(f"{array} must hold one direction in each row, and has the shape {array.shape}.")
        matrix = as_matrix(array.load(), f"directions of {array}")
        loaded[name] = as_numbers(
            matrix, [str(column) for column in range(matrix.shape[1])], f"{array}, column"
        )
    if len({array.shape[1] for array in stored.values()}) > 1:
        widths = " but ".join(f"{array} has width {array.shape[1]}" for array in stored.values())
        raise InputError(f"The directions differ in width: {widths}. Save one direction in each row.")
    return loaded
