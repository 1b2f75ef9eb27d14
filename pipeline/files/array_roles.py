"""Decides which of a file's arrays are latents, factors and observations."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pipeline.core import InputError
from pipeline.files.array_file import (
    ArrayFile,
    as_matrix,
    as_table,
    group_of,
    has_name,
    is_matrix,
    is_usual,
    last_step,
)
from pipeline.files.column_roles import picked_columns
from pipeline.files.contents import (
    TOP_INDICES,
    TOP_VALUES,
    Contents,
    sparse_contents,
    top_k_contents,
    top_k_or_dense,
)
from pipeline.files.disk_array import DiskArray
from pipeline.files.formats import MOST_SPARSE_COLUMNS, check_width
from pipeline.files.ids import with_ids
from pipeline.files.options import ANNOTATIONS, ReadOptions, listed
from pipeline.files.table import MOST_CHOICES_LISTED, Table, listing, present, select, setting, without
from pipeline.files.values import GROUP_NAME

# dSprites keeps its names in a pickle. Some copies leave out the colour, which is constant.
DSPRITES_NAMES = ("color", "shape", "scale", "orientation", "pos_x", "pos_y")
ROWS_LOOKED_AT = 100
CARS3D_VIEWS = (3, 24, 4)  # the last axes of each car's images: channels, azimuths and elevations


def array_contents(path: Path, options: ReadOptions) -> Contents:
    """Return everything in the main file."""
    file = ArrayFile(path, options)
    latents = file.named(options.latent_key, "latent_key")
    observations = file.named(options.observation_key, "observation_key")
    views = file.named(options.view_key, "view_key")
    factors = None if options.factors else _factor_array(file, latents)
    dictionaries = _dictionaries(file, latents, "dictionary", "true_dictionary")
    keys = [] if latents else _usual_latents(file)
    if len(keys) > 1 and file.obs and not (factors or options.factors):  # one command answers both questions
        _obs_factors(file.obs, file.labels(None), options, keys)
    latents = latents or file.only(keys, "latent")
    observations = observations or file.only(file.usual("observation"), None if latents else "observation")
    if sole := file.sole():
        latents, observations = (sole, None) if is_matrix(sole) else (None, sole)
    if not (latents or observations or factors or file.obs or dictionaries):
        raise file.lacks("latent")
    for array in filter(None, (observations, views)):
        _check_observations(array, options)
    if latents:
        contents = _latents(file, latents, dictionaries.get("dictionary"))
    else:
        contents = Contents(
            file.labels(observations or factors, not observations and options.transposes("factors"))
        )
    unused = [key for key in file.free if key.rpartition("/")[2] not in contents.labels.ids]
    return replace(
        contents if options.factors else _with_factors(contents, file, factors),
        observations=observations,
        views=views,
        dictionaries=dictionaries,
        unused=tuple(key for key in unused if key in file.free),
        candidates=tuple(
            key for key in unused if len(file.all[key].shape) > 1 and not is_usual(key, "factor")
        ),
    )


def array_factors(path: Path, options: ReadOptions, latents: Table) -> Contents:
    """Return the factors in a second file. `latents` are the labels of the main file."""
    file = ArrayFile(path, options)
    if not (array := _factor_array(file, None) or file.sole()) and not file.obs:
        raise file.lacks("factor")
    labels = file.labels(array, options.transposes("factors"), latents)
    return _with_factors(
        Contents(labels, dictionaries=_dictionaries(file, array, "true_dictionary")), file, array
    )


def _dictionaries(file: ArrayFile, beside: DiskArray | None, *names: str) -> dict[str, DiskArray]:
    return {name: array for name in names if (array := file.only(file.usual(name, beside)))}


def _usual_latents(file: ArrayFile) -> list[str]:
    """Return the keys with a usual name; else that of a sparse or top-k code; else AnnData's embeddings."""
    arrays = file.free
    named = [key for key in file.usual("latent") if not _is_class_codes(arrays[key])]
    return (
        named
        or [key for key in arrays if arrays[key].sparse and not key]
        or [key for key in arrays if _is_named(key, TOP_VALUES) and _indices(file, arrays[key])]
        or [key for key in arrays if file.obs and key.startswith("obsm/") and not is_usual(key, "logvar")]
    )


def _is_class_codes(array: DiskArray) -> bool:
    return has_name(array.key, "code codes") and len(array.shape) == 1 and array.dtype.kind in "iu"


def _indices(file: ArrayFile, values: DiskArray) -> list[str]:
    """Return the arrays that could say which latents `values` belong to, by name or else by content."""
    keys = [
        key
        for key, array in file.free.items()
        if len(array.shape) > 1 and (group_of(key), array.shape) == (group_of(values.key), values.shape)
    ]
    named = [key for key in keys if _is_named(key, TOP_INDICES)]
    return named or [key for key in keys if values.dtype.kind == "f" and _may_be_indices(file.free[key])]


def _may_be_indices(array: DiskArray) -> bool:
    """Whether its first rows hold several whole numbers each, none of them twice."""
    if array.dtype.kind not in "iu" or array.sparse or array.problem or is_usual(array.key, "factor"):
        return False
    return array.shape[1] > 1 and bool(np.diff(np.sort(array[:ROWS_LOOKED_AT])).all())


def _is_named(key: str, names: re.Pattern[str]) -> bool:
    return bool(names.fullmatch(re.sub(r"[\W_]", "", key.rpartition("/")[2]).lower()))


def _latents(file: ArrayFile, latents: DiskArray, dictionary: DiskArray | None) -> Contents:
    options, transpose = file.options, file.options.transposes("latents")
    if latents.sparse:
        check_width(latents, latents.shape[0 if transpose else -1], MOST_SPARSE_COLUMNS)
        return sparse_contents(file.labels(latents, transpose), as_matrix(latents, transpose), options)
    keys = _indices(file, latents) if options.latent_indices is None else listed(options.latent_indices)
    is_usual_pair = keys and _is_named(latents.key, TOP_VALUES) and _is_named(str(keys[0]), TOP_INDICES)
    if keys and options.latent_indices is None and not is_usual_pair:
        raise top_k_or_dense(file.path, keys[0])
    if indices := file.named(str(keys[0]) if keys else None, "latent_indices"):
        places, values = (np.asarray(as_matrix(array, transpose)) for array in (indices, latents))
        directions = dictionary.shape[0] if dictionary and dictionary.shape else None
        return top_k_contents(file.labels(latents, transpose), places, values, options, directions)
    table = as_table(latents, "z", transpose)
    names = select(table.names, options.latent_columns, "latent_columns") or table.names
    contents = Contents(file.labels(latents, transpose), latents=table.only(names))
    if not (logvar := file.only(file.usual("logvar", latents))):
        return contents
    if logvar.shape != latents.shape or logvar.dtype.kind not in "iuf":
        problem = f"The log-variances {logvar} must be numbers of the latents' shape, {latents.shape}"
        return replace(contents, logvar_problem=f"{problem}, and have the shape {logvar.shape}.")
    return replace(contents, logvar=as_table(logvar, "z", transpose).renamed(table.names).only(names))


def _check_observations(array: DiskArray, options: ReadOptions) -> None:
    array.check_readable()
    shape = array.shape
    if array.dtype.kind not in "biuf" or not shape or 0 in shape:
        raise InputError(f"{array} must hold rows of numbers, not {array.dtype} of shape {shape}.")
    if array.path.suffix.lower() != ".mat" or len(shape) < 3:
        return
    if shape[2:] == CARS3D_VIEWS:
        raise InputError(f"{array} holds the views of one car of Cars3D. Use world=cars3d world.path=FOLDER.")
    if shape[0] == shape[1] and options.transpose != "neither":
        raise InputError(
            f"{array} has the shape {shape}, so its images seem to lie along the last axis. Permute them to "
            "the first, or set world.transpose=neither to read the file as it is stored."
        )


def _factor_array(file: ArrayFile, beside: DiskArray | None) -> DiskArray | None:
    key = file.options.factor_key
    if file.options.factor_columns == [] or (file.obs and key and key.lstrip("/") not in file.all):
        return None
    array = file.named(key, "factor_key") or file.only(file.usual("factor", beside), "factor")
    if array and beside and not key:
        twin = f"{group_of(array.key)}/{last_step(beside.key)}"  # such as train/z, for test/z and train/y
        if twin != beside.key and twin in file.all:
            raise InputError(
                f"{array} may hold the factors of {twin}, and not those of {beside.key}. If both have the "
                f"same rows, set {setting('factor_key', array.key)}; if not, 'world.factor_columns=[]'."
            )
    return array


def _with_factors(contents: Contents, file: ArrayFile, array: DiskArray | None) -> Contents:
    """Add the columns of the array of factors or, with none, those of `obs`."""
    options, labels = file.options, contents.labels
    if array is None:
        return replace(contents, factors=file.obs and _obs_factors(file.obs, labels, options))
    table = as_table(array, "f", options.transposes("factors"))
    stored_names = file.only(file.usual("factor_names", array))
    if stored_names and stored_names.problem:
        table = table.remark(f"The factors' names were not read: {stored_names} {stored_names.problem}")
    elif names := _one_each(stored_names, table):
        table = table.renamed([str(name) for name in names])
    elif has_name(array.key, "latents_classes latents_values") and len(table.names) in (5, 6):
        table = table.renamed(DSPRITES_NAMES[-len(table.names) :])
    marks = _one_each(file.only(file.usual("factor_is_categorical", array)), table)
    # A column of this array may be a nuisance, say, and is then one of the labels.
    others = present(table.names, [*options.annotations(), *listed(options.id_column)])
    if others and table.rows == labels.rows:
        frame = pd.concat([labels.frame, table.frame[without(others, labels.frame)]], axis=1)
        labels = with_ids(replace(labels, frame=frame), options)
    chosen = picked_columns(table, options.factor_columns, "factor_columns", options)
    factors = table.only(chosen) if (chosen := chosen or without(table.names, others)) else None
    return replace(contents, labels=labels, factors=factors, categorical=tuple(compress(table.names, marks)))


def _one_each(array: DiskArray | None, factors: Table) -> list[object]:
    """Return an entry for each factor, or none if the factors are transposed, which is reported later."""
    values = as_table(array, "").frame.to_numpy().ravel().tolist() if array else []
    if array and len(values) not in factors.frame.shape:
        raise InputError(f"{array} has {len(values)} entries, but there are {len(factors.names)} factors.")
    return values if len(values) == len(factors.names) else []


def _obs_factors(
    obs: Table, labels: Table, options: ReadOptions, embeddings: Sequence[str] = ()
) -> Table | None:
    """Return the columns of `obs` that are named as factors, or its only one.

    `embeddings` are the keys that could be the latents, for the command that an error suggests.
    """
    if obs.rows != labels.rows:
        raise InputError(f"{labels.source} has {labels.rows} rows but {obs.source} has {obs.rows}.")
    names = [name for name in labels.names if name in obs.frame]
    names = without(names, present(names, options.annotations()))
    if options.factor_columns is not None:
        names = picked_columns(labels, options.factor_columns, "factor_columns", options)
    elif options.factor_key and options.factor_key.strip("/") != "obs":
        names = picked_columns(labels, options.factor_key, "factor_key", options)
    elif len(names) > 1 and not options.factor_key:
        raise InputError(
            f"{obs.source} has {len(names)} columns: {listing(names, MOST_CHOICES_LISTED)}. Name the "
            "factors, which the latents should hold, in world.factor_columns, and any that they should not "
            "hold, such as a batch, in world.nuisance. For example:\n  "
            + _example_command(labels.only(names), options, embeddings)
        )
    return replace(labels.only(names), source=obs.source) if names else None


def _example_command(columns: Table, options: ReadOptions, embeddings: Sequence[str]) -> str:
    batches = [name for name in columns.names if re.search(r"(?i)batch", name) and not options.nuisance][:1]
    donors = [name for name in columns.names if GROUP_NAME.fullmatch(name) and not options.groups][:1]
    others = without(columns.names, batches + donors)
    classes = [name for name in others if columns.frame[name].dtype.kind == "O"]
    choices: dict[str, Any] = {"latent_key": options.latent_key, "factor_columns": (classes or others)[:1]}
    choices |= {name: getattr(options, name) for name in ANNOTATIONS} | {
        "nuisance": options.nuisance or batches,
        "groups": options.groups or "".join(donors),
    }
    files = shlex.join([options.path, *(["--factors", options.factors] if options.factors else [])])
    words = [setting(*each) for each in choices.items() if each[1]]
    words += [setting("latent_key", embeddings, swept=True)] if embeddings else []
    return " ".join(["python -m pipeline score", files, *words])
