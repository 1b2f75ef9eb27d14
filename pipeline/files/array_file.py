"""Finds an array in a file by an option or by its usual name, and makes named columns of it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core import InputError
from pipeline.core.errors import unknown_name
from pipeline.files.annotated import is_anndata, read_anndata
from pipeline.files.arrays import open_arrays
from pipeline.files.disk_array import DiskArray
from pipeline.files.formats import EXPORT, MOST_ARRAY_COLUMNS, check_loadable, check_width, reading
from pipeline.files.ids import has_id_name, with_ids
from pipeline.files.options import ReadOptions, listed
from pipeline.files.table import Table, listing, present, setting
from pipeline.files.vectors import with_vectors_spread

# For each role, its own names and then the other usual ones.
USUAL_NAMES = {
    "latent": ("latents", "latent codes code z zs mu mus z_mean embeddings embedding representations"),
    "factor": ("factors latents_classes", "factor gts gt y ys labels label latents_values factor_values"),
    "observation": ("observations", "imgs images x features inputs"),
    "logvar": ("logvar", "log_var logvars z_log_var"),
}


class ArrayFile:
    """A file's arrays by key. Each is taken for one role, and `free` holds those not yet taken."""

    def __init__(self, path: Path, options: ReadOptions) -> None:
        self.path, self.options = path, options
        self.obs: Table | None = None  # the table of labels, in an AnnData file
        labels = [*listed(options.id_column), *options.annotations()]
        given = [options.latent_key, options.factor_key, options.observation_key, options.view_key]
        keys = [str(key).strip("/") for key in (*given, *listed(options.latent_indices), *labels) if key]
        with reading(path):
            self.all, self.obs = read_anndata(path, keys) if is_anndata(path) else (open_arrays(path), None)
        if not self.all and self.obs is None:
            raise InputError(f"{path} holds no arrays. Save them with {EXPORT}.")
        self.free = dict(self.all)
        self.named_labels = {key: self.free.pop(key) for key in present(list(self.free), labels)}

    def named(self, key: str | None, option: str) -> DiskArray | None:
        """Take the array that an option names, if it names one."""
        if key is None:
            return None
        if (key := key.lstrip("/")) in self.free:
            return self.free.pop(key)
        if key in self.all:
            raise InputError(
                f"world.{option} and another option both name the array '{key}'. Give it one role."
            )
        raise InputError(f"world.{option}: {unknown_name(f'array in {self.path},', key, self.free)}")

    def usual(self, role: str, beside: DiskArray | None = None) -> list[str]:
        """Return the keys with the role's own name or, if there are none, with another usual one."""
        keys = self.nearest([key for key in self.free if is_usual(key, role)], beside)
        return [key for key in keys if has_name(key, USUAL_NAMES.get(role, [role])[0])] or keys

    def nearest(self, keys: list[str], beside: DiskArray | None) -> list[str]:
        """Return the keys in the group of `beside`, or all if it has none."""
        return [key for key in keys if beside and group_of(key) == group_of(beside.key)] or keys

    def only(self, keys: Sequence[str], role: str | None = None) -> DiskArray | None:
        """Take the array if there is just one. With several, an error asks for the key of any `role`."""
        if len(keys) > 1 and role:
            raise InputError(
                f"{self.path} has several arrays that could be the {role}s: {listing(keys)}. "
                f"Choose one, as in {setting(f'{role}_key', keys[0])}."
            )
        return self.free.pop(keys[0]) if len(keys) == 1 else None

    def sole(self) -> DiskArray | None:
        """Take the file's only array, whatever its name, unless another has been taken."""
        untouched = len(self.free) + len(self.named_labels) == len(self.all) and self.obs is None
        return self.only(list(self.free)) if untouched else None

    def lacks(self, role: str) -> InputError:
        held = listing(f"{key} {array.shape}" for key, array in self.all.items())
        return InputError(
            f"{self.path} has no array with a usual name for {role}s. It holds: {held or 'none'}. "
            f"Choose one with world.{role}_key=NAME."
        )

    def labels(self, main: DiskArray | None, transpose: bool = False, other: Table | None = None) -> Table:
        """Return a row for each of `main`: `obs`, the arrays that options name, and any of text or ids."""
        if main is None:
            main_rows = self.obs or Table(str(self.path), pd.DataFrame())
        else:
            count = (main.shape or (0,))[-1 if transpose else 0]
            check_loadable(main, count)
            main_rows = Table(str(main), pd.DataFrame(index=range(count)))
        rows = main_rows.rows
        obs = self.obs if self.obs and self.obs.rows == rows else main_rows
        columns = dict(obs.frame.items())
        for key, array in self.named_labels.items():
            if (table := as_table(array, f"{key}_")).rows != rows:
                raise InputError(
                    f"{array} needs one value for each of the {rows} rows, and has {table.rows}."
                )
            columns |= dict(table.frame.items()) if table.names[1:] else {key: table.frame.iloc[:, 0]}
        vectors = [key for key, array in self.free.items() if array.shape in ((rows,), (rows, 1))]
        vectors = [
            key for key in vectors if has_id_name(last_step(key)) or self.free[key].dtype.kind in "SUO"
        ]
        unreadable = {}
        for key in self.nearest(vectors, main):
            name, array = last_step(key), self.free[key]
            if not array.problem:
                columns.setdefault(name, as_table(array, name).frame.iloc[:, 0])
            elif has_id_name(name) and self.options.factors:  # an error only if rows are joined on it
                columns[name], unreadable[name] = pd.Series([None] * rows), f"{array} {array.problem}"
        frame = pd.DataFrame(columns, range(rows))
        table = Table(main_rows.source, frame, (*obs.ids, *unreadable), unreadable=unreadable)
        return with_ids(table, self.options, other)


def is_usual(key: str, role: str) -> bool:
    return has_name(key, " ".join(USUAL_NAMES.get(role, [role])))


def has_name(key: str, names: str) -> bool:
    """Whether a key ends in one of these names. The key latents/classes also has the name latents_classes."""
    steps = key.lower().split("/")
    return not {steps[-1], "_".join(steps[-2:])}.isdisjoint(names.split())


def group_of(key: str) -> str:
    return key.rpartition("/")[0]


def last_step(key: str) -> str:
    return key.rpartition("/")[2]


def is_matrix(array: DiskArray) -> bool:
    """Whether it has rows and columns. Axes of length 1, as pooled convolutions leave, do not count."""
    return bool(array.shape) and sum(length != 1 for length in array.shape[1:]) <= 1


def as_matrix(array: DiskArray, transpose: bool) -> Any:
    """Return the array in memory with two axes. A sparse matrix or a data frame stays one."""
    if not array.problem and (not is_matrix(array) or 0 in array.shape):
        raise InputError(f"{array} must be a (rows, columns) array, not one of shape {array.shape}.")
    if array.dtype.kind == "V" and not array.dtype.names:
        raise InputError(f"{array} holds raw bytes, as NumPy saves bfloat16. Save it as float32.")
    values = array.load()
    if isinstance(values, np.ndarray):
        values = values.reshape(array.shape[0], -1)
        values = values if values.dtype.isnative else values.astype(values.dtype.newbyteorder("="))
    return values.T if transpose else values


def as_table(array: DiskArray, prefix: str, transpose: bool = False) -> Table:
    """Return the array's columns, numbered after `prefix` unless it names them."""
    if is_matrix(array):
        width = array.shape[0] if transpose else max(array.shape[1:], default=1)
        check_width(f"{array} (see world.transpose)", width, MOST_ARRAY_COLUMNS)
    values = as_matrix(array, transpose)
    if isinstance(values, pd.DataFrame):
        return Table.of_frame(str(array), values, with_index=False)
    if array.sparse:
        values = array[:].T if transpose else array[:]
    if fields := values.dtype.names:
        columns = {name: values.ravel()[name] for name in fields}
        frame = pd.DataFrame({name: list(each) if each.ndim > 1 else each for name, each in columns.items()})
        return with_vectors_spread(Table(str(array), frame))
    if values.dtype.kind == "S":
        values = np.strings.decode(values, errors="replace")
    names = [f"{prefix}{number}" for number in range(values.shape[1])]
    return Table(str(array), pd.DataFrame(values, columns=names, copy=False))
