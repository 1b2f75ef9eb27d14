"""Says what was read and inferred, so that it can be checked before the scores are believed."""

from collections.abc import Iterator, Mapping

import numpy as np

from pipeline.core import Data, Factors, Kind
from pipeline.core.wording import counted
from pipeline.files.contents import Contents
from pipeline.files.ids import Pairing
from pipeline.files.options import AS_FACTORS
from pipeline.files.table import Table, listing

MOST_FACTORS_LISTED = 40


def what_was_read(
    path: str, main: Contents, second: Contents, pairing: Pairing, data: Data, columns: Mapping[str, Table]
) -> Iterator[str]:
    """Yield the lines of the summary. `second` holds the factors, and `columns` are the labels by role."""
    yield f"Read {path}: {counted(main.labels.rows, 'row')}."
    if main.latents:
        names = main.latents.names
        yield f"{counted(len(names), 'latent')} from {main.latents.source}: {listing(names)}."
    if main.sparse is not None:
        latents = counted(main.sparse.shape[1], "sparse latent")
        yield f"{latents} from {main.labels.source}, with {counted(main.sparse.nnz, 'stored value')}."
    if data.latents and data.latents.logvar is not None:
        yield "Their log-variances give each latent's KL to the prior."
    if data.latents and data.latents.logvar_problem:
        yield f"No score can read the log-variances. {data.latents.logvar_problem}"
    if main.observations:
        yield f"Observations of shape {main.observations.shape[1:]} from {main.observations}."
    for array in {**main.dictionaries, **second.dictionaries}.values():
        yield f"{counted(array.shape[0], 'direction')} of width {array.shape[1]:,} from {array}."
    if second.factors and data.factors:
        yield f"{counted(len(data.factors.names), 'factor')} from {second.factors.source}."
        yield f"Kinds: {_kinds(data.factors)}."
    elif main.labels.rows:
        yield "No factors. Give them with --factors FILE, world.factor_key or world.factor_columns."
        yield AS_FACTORS
    if data.nuisance:
        yield f"Nuisances, which the latents should not hold: {_kinds(data.nuisance)}."
    if ids := dict.fromkeys([*main.labels.ids, *second.labels.ids]):
        yield f"Ids, which are not scored: {listing(ids)}."
    used = {*pairing.ids, *(name for role in columns.keys() - {"factors"} for name in columns[role].names)}
    if unused := [key for key in main.unused if key.rpartition("/")[2] not in used]:
        yield f"Not used from {path}: {listing(unused)}."
    yield from dict.fromkeys(
        remark for table in (main.labels, second.factors) if table for remark in table.remarks
    )
    if second is not main:
        yield from _pairing(pairing, second.labels)
    if main.labels.rows:
        yield from _design(data, columns)


def _kinds(factors: Factors) -> str:
    kinds = []
    for name, kind, values in zip(
        factors.names[:MOST_FACTORS_LISTED], factors.kinds, factors.values.T, strict=False
    ):
        count = len(np.unique(values))
        detail = "constant" if count == 1 else kind if kind is Kind.CONTINUOUS else f"{kind}, {count} values"
        kinds.append(f"{name} ({detail})")
    rest = len(factors.names) - len(kinds)
    return f"{', '.join(kinds)}{f' and {rest} more' if rest else ''}"


def _pairing(pairing: Pairing, factors: Table) -> Iterator[str]:
    yield f"Rows are joined on: {listing(pairing.ids)}." if pairing.ids else "Rows are paired by their order."
    if pairing.reorders:
        yield "That reorders the factors. If they were in the right order, set world.join=false."
    if spare := factors.rows - int((pairing.positions >= 0).sum()):
        yield f"Left out {counted(spare, 'row')} that only {factors.source} has."


def _design(data: Data, columns: Mapping[str, Table]) -> Iterator[str]:
    if groups := columns.get("groups") or columns.get("implied_groups"):
        count, name = counted(groups.frame.iloc[:, 0].nunique(), "group"), listing(groups.names)
        implied = " It leads the id, so protocol=default groups by it; world.groups=false does not."
        yield f"Rows come in {count}, by {name}, and no split divides one.{implied * (data.groups is None)}"
    else:
        yield (
            "Rows are taken as independent, unless they are copies. If several come from one donor, document "
            "or video, name its column with world.groups."
        )
    if test_rows := columns.get("test_rows"):
        count = counted(int(data.test_rows.sum()), "test row")
        yield f"{count}, by {test_rows.names[0]}. Nothing learns from them."
