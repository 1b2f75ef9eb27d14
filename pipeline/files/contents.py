"""What one file offers, before its rows are paired with another's."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from pipeline.core import InputError
from pipeline.core.arrays import Array
from pipeline.core.sparse_arrays import from_top_k
from pipeline.files.disk_array import DiskArray
from pipeline.files.formats import MOST_SPARSE_COLUMNS, check_width
from pipeline.files.options import ReadOptions
from pipeline.files.table import Table, select, setting

# The usual names of the two halves of a top-k code, without their punctuation.
TOP_INDICES = re.compile(r"(topk?)?(latent|feature)?(indices|indexes|inds|idxs?|ids)")
TOP_VALUES = re.compile(r"(topk?)?(latent|feature)?(values|vals|acts|activations)")


@dataclass(frozen=True, eq=False)
class Contents:
    labels: Table  # a row for each sample, with the ids and every column that an option may name
    factors: Table | None = None
    categorical: tuple[str, ...] = ()  # the factors that the file declares so
    latents: Table | None = None
    sparse: Any = None  # sparse latents, as a CSR array
    sparse_names: list[str] | None = None  # set if an option picked some of them
    width_known: bool = True  # see `Latents`
    logvar: Table | None = None  # a column for each latent
    logvar_problem: str = ""  # why the file's log-variances cannot be used
    observations: DiskArray | None = None
    views: DiskArray | None = None  # a second view of each observation
    dictionaries: Mapping[str, DiskArray] = field(default_factory=dict)  # by their field in `Data`
    unused: tuple[str, ...] = ()
    candidates: tuple[str, ...] = ()  # unused arrays that could be latents or observations

    def with_blank_rows(self) -> "Contents":
        """Return it with the blank lines between its rows, each as a row whose values are all missing."""
        if self.labels.ids or self.sparse is not None:
            return self
        lines = range(self.labels.frame.index[0], self.labels.frame.index[-1] + 1)
        tables = {name: table for name, table in vars(self).items() if isinstance(table, Table)}
        padded: dict[str, Any] = {
            name: replace(table, frame=table.frame.reindex(lines)) for name, table in tables.items()
        }
        return replace(self, **padded) if len(lines) > self.labels.rows else self


def sparse_contents(labels: Table, matrix: Any, options: ReadOptions) -> Contents:
    """Return the sparse latents that world.latent_columns picks among z0, z1..."""
    if options.latent_columns is None:
        return Contents(labels, sparse=matrix.tocsr())
    names = select(
        [f"z{number}" for number in range(matrix.shape[1])], options.latent_columns, "latent_columns"
    )
    return Contents(labels, sparse=matrix.tocsr()[:, [int(name[1:]) for name in names]], sparse_names=names)


def top_k_contents(
    labels: Table, indices: Array, values: Array, options: ReadOptions, directions: int | None = None
) -> Contents:
    """Return the sparse latents that have `values[row, j]` in the column `indices[row, j]`.

    `directions` is the size of the file's dictionary, if it has one.
    """
    try:
        matrix = from_top_k(indices, values, count := options.latent_count or directions)
    except InputError as error:
        raise InputError(f"{labels.source}: {error}") from error
    check_width(labels.source, matrix.shape[1], MOST_SPARSE_COLUMNS)
    remark = f"Each row of {labels.source} holds its top {indices.shape[1]} latents."
    return replace(sparse_contents(labels.remark(remark), matrix, options), width_known=bool(count))


def top_k_or_dense(source: object, indices: str) -> InputError:
    return InputError(
        f"{source} has '{indices}' beside the latents and of their shape, so these may be each row's top "
        f"values. If they are, set {setting('latent_indices', indices)}; if not, 'world.latent_indices=[]'."
    )
