"""The embeddings, layers and labels of an AnnData file or zarr store, through the anndata package."""

import warnings
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pipeline.core import InputError
from pipeline.core.errors import missing_extra
from pipeline.files.disk_array import DiskArray, loaded_array, sparse_array
from pipeline.files.formats import Format, format_of, is_zarr
from pipeline.files.hdf5 import hdf5_array, open_hdf5
from pipeline.files.table import Table

GROUPS = ("obsm", "layers")
UNSTRUCTURED = ("uns/factor_names", "uns/factor_is_categorical", "uns/dictionary", "uns/true_dictionary")


def is_anndata(path: Path) -> bool:
    """Whether the file's name says so or, for an HDF5 file, its own mark does."""
    if (form := format_of(path)) is not Format.HDF5:
        return form is Format.ANNDATA
    with open_hdf5(path) as file:
        return bool(file.attrs.get("encoding-type") == "anndata")


def read_anndata(path: Path, named: Collection[str]) -> tuple[dict[str, DiskArray], Table]:
    """Return the arrays by key, and `obs` with its index as the id.

    The arrays are X, those in obsm and layers, and any others in `named`. Each is read only if it is used.
    """
    try:
        import anndata
    except ImportError as error:
        raise missing_extra(f"Reading {path}", "anndata", error) from error
    # anndata warns of old layouts and of repeated names, neither of which matters here.
    with _opened(path) as store, warnings.catch_warnings(action="ignore"):
        if "obs" not in store:
            raise InputError(f"{path} has no 'obs', so it is not AnnData.")
        if hasattr(store["obs"], "shape"):  # before version 0.7, whose parts cannot be read one by one
            whole = anndata.read_h5ad(path)
            parts = {
                f"{group}/{key}": part for group in GROUPS for key, part in getattr(whole, group).items()
            }
            parts |= {} if whole.X is None else {"X": whole.X}
            return {key: loaded_array(path, key, part) for key, part in parts.items()}, _obs(whole.obs, path)
        keys = ["X", *(f"{group}/{key}" for group in GROUPS for key in store.get(group, ())), *UNSTRUCTURED]
        arrays = {key: _array(path, key, store[key]) for key in (*keys, *named) if key in store}
        return {key: array for key, array in arrays.items() if array}, _obs(_element(path, "obs"), path)


def _opened(path: Path) -> AbstractContextManager[Any]:
    if not is_zarr(path):
        return open_hdf5(path)
    import zarr

    return nullcontext(zarr.open_group(path, mode="r"))


def _element(path: Path, key: str) -> Any:
    from anndata.io import read_elem

    with _opened(path) as store:
        return read_elem(store[key])


def _array(path: Path, key: str, item: Any) -> DiskArray | None:
    encoding = item.attrs.get("encoding-type")
    if key.partition("/")[0] == "obs" or encoding == "null":
        return None
    if encoding in ("csr_matrix", "csc_matrix"):
        return sparse_array(path, key, item.attrs["shape"], item["data"], partial(_element, path, key))
    if encoding == "dataframe":
        return loaded_array(path, key, _element(path, key))
    if not hasattr(item, "shape"):
        return None
    if is_zarr(path):
        return DiskArray(path, key, item.shape, item.dtype, item.__getitem__)
    return hdf5_array(path, key, item)


def _obs(obs: pd.DataFrame, path: Path) -> Table:
    source, index = f"'obs' in {path}", obs.index
    if index.astype(str).str.fullmatch(r"0|[1-9]\d{0,14}").all():  # anndata makes text of row numbers
        obs = obs.set_axis(index.astype(int))
    if index.name and index.name not in obs and 2 * index.nunique() <= len(index):
        # An old file may have no index, and then anndata takes its first column for one.
        return Table.of_frame(source, obs.reset_index(), with_index=False)
    return Table.of_frame(source, obs)
