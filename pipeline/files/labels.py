"""Makes factors, nuisances, groups and test rows of the columns that have those roles."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from pipeline.core import Data, InputError, Kind
from pipeline.core.arrays import Array
from pipeline.core.splits import as_groups, as_test_rows, check_whole_groups
from pipeline.core.wording import counted
from pipeline.files import values
from pipeline.files.column_roles import two_roles
from pipeline.files.ids import leading_id
from pipeline.files.options import ANNOTATIONS, ReadOptions
from pipeline.files.table import Table, listing, select

Side = tuple[Table, Array]  # some columns of one file, and their row for each row of the main file


def columns_by_role(sides: list[Side], options: ReadOptions) -> dict[str, list[Side]]:
    """Return the columns of the groups, test rows and nuisances, from whichever file has each.

    Raises InputError for a column that is unknown or has two roles.
    """
    owners = {name: side for side in reversed(sides) for name in side[0].frame.columns}
    ids = select(list(owners), options.id_column, "id_column")
    roles = dict.fromkeys(ids if len(ids) == 1 else (), "id_column")  # a part of an id may have another role
    for role in ANNOTATIONS:
        names = select(list(owners), getattr(options, role), role)
        if len(names) > 1 and role != "nuisance":
            raise InputError(f"world.{role} must name one column, and names {listing(names)}.")
        for name in names:
            if name in roles and (roles[name], role) != ("id_column", "groups"):
                raise two_roles(name, roles[name], role)
            roles[name] = role
    for table, _ in sides:
        leader = options.groups is None and leading_id(table, named=bool(ids))
        if leader and roles.get(leader) in (None, "id_column"):
            roles[leader] = "implied_groups"
            break
    columns: dict[str, list[Side]] = {}
    for name, role in roles.items():
        if role != "id_column":
            columns.setdefault(role, []).append((owners[name][0].only([name]), owners[name][1]))
    return columns


def complete_rows(columns: Mapping[str, list[Side]], candidates: Array, options: ReadOptions) -> Array:
    """Return the numbers of those `candidates` that have every label. Others are an error, or are dropped."""
    for table, positions in (side for sides in columns.values() for side in sides):
        paired = table.take(positions[candidates])
        gaps = values.label_gaps(paired, options)
        candidates = candidates[~values.incomplete_rows(paired, gaps, options.drop_missing)]
    return candidates


def on_rows(sides: list[Side], rows: Array) -> Table:
    """Return the columns side by side, for these rows of the main file."""
    first, *others = (table.take(positions[rows]) for table, positions in sides)
    frames = [first.frame, *(table.frame.set_axis(first.frame.index) for table in others)]
    return replace(first, frame=pd.concat(frames, axis=1))


def labelled_data(tables: Mapping[str, Table], categorical: Collection[str], options: ReadOptions) -> Data:
    """Return data with the complete columns of each role. The file declares some factors `categorical`."""
    scored = {role: tables[role] for role in ("factors", "nuisance") if role in tables}
    if factors := tables.get("factors"):
        scored["factors"] = _renamed(factors, options.factor_names)
        new_names = dict(zip(factors.names, scored["factors"].names, strict=True))
        categorical = [new_names[name] for name in categorical if name in new_names]
    kinds = _declared_kinds([name for table in scored.values() for name in table.names], options)
    kinds = dict.fromkeys(categorical, Kind.CATEGORICAL) | kinds
    if factors and options.factor_columns is None:
        values.check_are_factors(factors, scored["factors"].names, kinds)
    fields: dict[str, Any] = {role: values.as_factors(table, kinds) for role, table in scored.items()}
    if table := tables.get("groups"):
        fields["groups"] = _checked(as_groups, table.frame, table, "groups")
    if table := tables.get("test_rows"):
        fields["test_rows"] = _checked(as_test_rows, values.as_test_mask(table), table, "test_rows")
    check_whole_groups(fields.get("groups"), fields.get("test_rows"))
    if table := tables.get("implied_groups"):
        fields["implied_groups"] = pd.factorize(table.frame.iloc[:, 0])[0]
    return Data(**fields)


def _renamed(factors: Table, names: list[str] | None) -> Table:
    if names and len(names) != len(factors.names):
        raise InputError(
            f"world.factor_names has {counted(len(names), 'name')}, but {factors.source} has "
            f"{counted(len(factors.names), 'factor')}: {listing(factors.names)}."
        )
    return factors.renamed(names) if names else factors


def _declared_kinds(names: list[str], options: ReadOptions) -> dict[str, Kind]:
    kinds: dict[str, Kind] = {}
    for kind in Kind:
        for name in select(names, getattr(options, kind), kind):
            if kinds.setdefault(name, kind) != kind:
                raise InputError(f"world.{kinds[name]} and world.{kind} both name the factor '{name}'.")
    return kinds


def _checked(check: Callable[[Any, int], Array], column: Any, table: Table, option: str) -> Array:
    try:
        return check(column, table.rows)
    except InputError as error:
        raise InputError(f"In {table.source}, world.{option}={table.names[0]}: {error}") from error
