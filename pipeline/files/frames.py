"""The library's data frames: ids are never scored, and rows are paired by label where labels differ."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pipeline.core import InputError, Note
from pipeline.core.arrays import Array
from pipeline.files.ids import has_id_name, is_id, leading_id, pair_rows
from pipeline.files.table import Table
from pipeline.files.tables import frame_of_arrow
from pipeline.files.vectors import with_vectors_spread

BY_ORDER = "To pair rows by their order, pass arrays of the values alone, as .to_numpy() gives."


class PairedFrames(NamedTuple):
    latents: Any
    factors: Any
    implied_groups: Array | None  # the leading column of a compound id, for each row of the latents
    notes: tuple[Note, ...]


def pair_frames(latents: Any, factors: Any, labels: Collection[str] = ()) -> PairedFrames:
    """Return the latents and factors row for row, without their ids.

    A column of vectors becomes a column for each value, unless `labels` names it. Anything but a pandas or
    Arrow object is returned as it is. Raises InputError if rows cannot be paired.
    """
    latents, factors = (
        frame_of_arrow(pa.table(data)) if _is_arrow(data) else data for data in (latents, factors)
    )
    ours = _table(latents, "latents", (), ())
    theirs = _table(factors, "factors", labels, ours.ids if ours else ())
    notes = [
        Note("id_column", f"The column '{name}' is an id, so it was not scored.")
        for table, data in [(ours, latents), (theirs, factors)]
        if table and data.ndim == 2
        for name in table.ids
        if name in data.columns
    ]
    if ours and theirs and ours.ids and theirs.ids:
        pairing = pair_rows(ours, theirs, True, BY_ORDER)
        if pairing.unmatched:
            raise InputError(f"{pairing.unmatched} {BY_ORDER}")
        if not np.array_equal(pairing.positions, np.arange(theirs.rows)):
            message = "The factors' rows differ from the latents' in order or number, so ids paired them."
            notes.append(Note("rows_joined", message))
            theirs = theirs.take(pairing.positions)
    elif ours and theirs:
        _refuse_shuffled_index(latents.index, factors.index)
    leading = (
        table.frame[name] for table in (ours, theirs) if table and (name := leading_id(table, named=False))
    )
    groups = next((pd.factorize(column)[0] for column in leading), None)
    return PairedFrames(_values(ours, latents), _values(theirs, factors), groups, tuple(notes))


def _is_arrow(data: Any) -> bool:
    return isinstance(data, pa.Table | pa.RecordBatch)


def _table(data: Any, role: str, labels: Collection[str], known_ids: Collection[str]) -> Table | None:
    """Return a frame or series with its ids marked. A default index is no id."""
    if not isinstance(data, pd.DataFrame | pd.Series) or data.empty:
        return None
    frame = data if data.ndim == 2 else data.to_frame(role if data.name is None else data.name)
    if role == "latents" and not frame.columns.is_unique:  # as after pd.concat(axis=1)
        repeats = frame.columns.map(str).to_series().groupby(level=0).cumcount()
        frame = frame.set_axis(
            [f"{name}.{times}" if times else name for name, times in repeats.items()], axis=1
        )
    default = frame.index.names == [None] and frame.index.equals(pd.RangeIndex(len(frame)))
    table = with_vectors_spread(Table.of_frame(f"the frame of {role}", frame, not default), labels)
    names = [name for name in table.names if name not in labels]
    ids = [
        name
        for name in names
        if name in known_ids or (has_id_name(name) and is_id(name, table.frame[name], role == "factors"))
    ]
    return table if len(ids) == len(table.names) else replace(table, ids=(*table.ids, *ids))


def _values(table: Table | None, data: Any) -> Any:
    """Return the columns to score. A series with no name stays one."""
    if table is None:
        return data
    frame = table.only(table.names).frame
    nameless = data.ndim == 1 and data.name is None and frame.shape[1] == 1
    return frame.iloc[:, 0].rename(None) if nameless else frame


def _refuse_shuffled_index(ours: pd.Index, theirs: pd.Index) -> None:
    """Latents computed from a shuffled frame pair by order, and any others by label. Nothing shows which."""
    if len(ours) == len(theirs) and not ours.equals(theirs) and set(ours) == set(theirs):
        raise InputError(
            "The latents and the factors have the same index in different orders, so it is unclear which "
            f"rows go together. To pair them by index, pass factors.loc[latents.index]. {BY_ORDER}"
        )
