"""Decides which of a table's columns are latents and which are factors."""

import re
from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_numeric_dtype

from pipeline.core import Factors, InputError, Kind
from pipeline.files.contents import TOP_INDICES, TOP_VALUES, Contents, top_k_contents, top_k_or_dense
from pipeline.files.ids import hardly_repeats, with_ids
from pipeline.files.options import ANNOTATIONS, AS_FACTORS, Columns, ReadOptions, listed
from pipeline.files.sources import version_of
from pipeline.files.table import NO_HEADER, Table, listing, present, select, setting, without
from pipeline.files.tables import Hints, read_table
from pipeline.files.vectors import with_vectors_spread

# A family is the columns that are numbered after one stem, such as z0 and z1, or mu_1 and mu_2.
NUMBERED = re.compile(r"(\D*)(\d+)[\])]?")
LATENT_STEM = re.compile(
    r"(z|h|x|v|hat|latents?|mus?|mean|codes?|dim|pca?|ica?|emb|embeddings?|feat|features?|component|pixel)*"
)
ANY_COLUMN_STEMS = ("", "x", "v")  # as pandas and R number all the columns of a table
FACTOR_STEM = re.compile(r"f|ys?|gts?|factors?|labels?|attr|attributes?")
SPREAD_STEM = re.compile(r"z?(log)?(vars?|std|sigma)")
MEAN_WORD = re.compile(r"(?i)^(mu|mean)[\W_]|[\W_](mu|mean)$")
LOGVAR_WORD = re.compile(r"(?i)^(z[\W_]?)?log[\W_]?vars?([\W_]|(?=\d))|[\W_]log_?var$")


def table_contents(path: Path, options: ReadOptions) -> Contents:
    """Return everything in the main file."""
    table = read_table(path, Hints(options.decimal, options.split_on_spaces, options.latent_key))
    table = _prepared(table, options, None, options.transposes("latents"))
    elsewhere, choice = options.factors is not None, None if options.factors else options.factor_columns
    free = without(table.names, present(table.names, options.annotations()))
    factors = picked_columns(table, choice, "factor_columns", options)
    latents = picked_columns(table, options.latent_columns, "latent_columns", options)
    if both := sorted(set(factors) & set(latents)):
        raise InputError(f"world.latent_columns and world.factor_columns both pick {listing(both)}.")
    free = without(free, factors)
    indices, latents = _top_k_columns(free, latents, options)
    free = without(free, indices)
    latents = latents or _usual_latents(table, free, factors_known=elsewhere or choice is not None)
    posterior = _all_latents(latents, free)
    rest = without(free, [*posterior, *_spreads(free, len(posterior))])
    if choice is None and not elsewhere:
        factors = _unasked_factors(table, rest)
    if indices:
        places, values = (table.only(names).frame.to_numpy() for names in (indices, latents))
        contents = top_k_contents(table, places, values, replace(options, latent_columns=None))
    else:
        contents = _dense_contents(table, latents, posterior, free, options)
    return replace(
        contents,
        factors=table.only(factors) if factors else None,
        unused=tuple(without(free, [*latents, *factors])),
        candidates=tuple(rest if elsewhere and options.latent_columns is None else ()),
    )


def table_factors(path: Path, options: ReadOptions, latents: Table) -> Contents:
    """Return the factors in a second file. `latents` are the labels of the main file."""
    hints = Hints(options.decimal, options.split_on_spaces, options.factor_key, "factor_key", latents.rows)
    table = _prepared(
        _shared_table(path, hints, version_of([path])), options, latents, options.transposes("factors")
    )
    factors = picked_columns(table, options.factor_columns, "factor_columns", options)
    if options.factor_columns is None:
        factors = _unasked_factors(table, without(table.names, present(table.names, options.annotations())))
    return Contents(table, table.only(factors) if factors else None)


@lru_cache(maxsize=1)
def _shared_table(path: Path, hints: Hints, version: Hashable) -> Table:
    """Parse one file of factors once for all the models that share it."""
    return read_table(path, hints)


def picked_columns(table: Table, choice: Columns | None, option: str, options: ReadOptions) -> list[str]:
    """Return the columns that an option picks. A pattern passes over those that have another role."""
    columns = table.frame.columns.tolist()
    others = {"id_column": options.id_column} | {role: getattr(options, role) for role in ANNOTATIONS}
    roles = {name: role for role, names in others.items() for name in present(columns, names)}
    entries = listed(choice)
    for entry in entries:
        if (name := str(entry).removeprefix("obs/")) in roles:
            raise two_roles(name, roles[name], option)
    return without(select(table.names, entries, option), roles)


def two_roles(name: str, first: str, second: str) -> InputError:
    return InputError(f"world.{first} and world.{second} both name the column '{name}'. Give it one role.")


def families(names: list[str]) -> dict[str, list[str]]:
    """Return the numbered names by their stem, which is in lower case and without punctuation."""
    grouped = defaultdict(list)
    for name in names:
        if numbered := NUMBERED.fullmatch(name):
            grouped[re.sub(r"[\W_]", "", numbered[1]).lower()].append(name)
    return grouped


def _with_stem(names: list[str], stems: re.Pattern[str]) -> list[str]:
    return [name for stem, members in families(names).items() if stems.fullmatch(stem) for name in members]


def _prepared(table: Table, options: ReadOptions, other: Table | None, transpose: bool) -> Table:
    """Return the table with its vectors spread and its ids marked."""
    labels = [*map(str, listed(options.categorical)), *listed(options.id_column), *options.annotations()]
    table = with_ids(with_vectors_spread(table, labels), options, other, first_column=True)
    if not table.names:
        raise InputError(f"{table.source} has no columns to score, only the ids {listing(table.ids)}.")
    if not transpose:
        return table
    names = table.frame[table.ids[0]] if table.ids else range(table.rows)
    frame = table.only(table.names).frame.T.infer_objects()
    frame.columns = pd.Index([str(name).removesuffix(".0") for name in names])
    numbered = all(re.fullmatch(rf"({NO_HEADER}|V)?\d+", name) for name in table.names)
    transposed = Table.of_frame(f"{table.source}, transposed", frame.rename_axis("header"), not numbered)
    return replace(transposed, remarks=table.remarks)


def _usual_latents(table: Table, names: list[str], factors_known: bool) -> list[str]:
    """Return the one family with a usual stem for latents or, with none, all if no factor is among them."""
    names = without(names, filter(LOGVAR_WORD.search, names))
    grouped = families(names)
    usual = [members for stem, members in grouped.items() if LATENT_STEM.fullmatch(stem)]
    stems = (LATENT_STEM, FACTOR_STEM, SPREAD_STEM, TOP_INDICES)
    rivals = [members for stem, members in grouped.items() if not any(each.fullmatch(stem) for each in stems)]
    if len(usual) == 1 and all(len(rival) < len(usual[0]) for rival in rivals):
        return usual[0]
    alike = not usual and (names in grouped.values() or (not grouped and _all_continuous(table.frame[names])))
    if alike or (factors_known and not usual):
        return names
    table.only(names)  # a column of vectors that could not be read is the likelier cause
    example = re.sub(r"\d+$", "*", max(grouped.values(), key=len)[0]) if grouped else "z*"
    raise InputError(
        f"{table.source} does not show which columns are latents: {listing(names)}. Pick them, as in "
        f"{setting('latent_columns', example)}, or pick the factors with 'world.factor_columns=[NAME,...]'. "
        + AS_FACTORS
    )


def _all_continuous(frame: pd.DataFrame) -> bool:
    if not all(map(is_float_dtype, frame.dtypes)):
        return False
    finite = frame[frame.abs().lt(np.inf).all(axis="columns")]
    return finite.empty or set(Factors.of(finite).kinds) == {Kind.CONTINUOUS}


def _all_latents(picked: list[str], names: list[str]) -> list[str]:
    """Return the picked latents and the others of their family, such as mu2 for mu0 and mu1."""
    stems = without(filter(LATENT_STEM.fullmatch, families(picked)), ANY_COLUMN_STEMS)
    numbered = [name for stem in stems for name in families(names)[stem]]
    with_logvar = set(map(_label, filter(LOGVAR_WORD.search, names)))
    means = [name for name in filter(MEAN_WORD.search, names) if _label(name) in with_logvar]
    return list(dict.fromkeys([*numbered, *means, *picked]))


def _spreads(names: list[str], latents: int) -> list[str]:
    """Return the log-variances, and any other family of spreads with one for each latent."""
    spreads = [members for stem, members in families(names).items() if SPREAD_STEM.fullmatch(stem)]
    return [
        *filter(LOGVAR_WORD.search, names),
        *(name for family in spreads if len(family) == latents for name in family),
    ]


def _unasked_factors(table: Table, factors: list[str]) -> list[str]:
    first = table.names[0]
    values = table.frame[first]
    if first in factors and len(table.names) > 1 and is_numeric_dtype(values) and hardly_repeats(values):
        raise InputError(
            f"The first column of {table.source}, '{first}', holds whole numbers that hardly repeat, so it "
            f"may be an id. If it is, set {setting('id_column', first)}; if not, 'world.factor_columns=*'."
        )
    return factors


def _top_k_columns(names: list[str], latents: list[str], options: ReadOptions) -> tuple[list[str], list[str]]:
    """Return the columns of a top-k code's indices and of its values; without one, none and `latents`."""
    values = _with_stem(names, TOP_VALUES)
    if options.latent_indices is not None:
        return select(names, options.latent_indices, "latent_indices"), latents or values
    indices = _with_stem(names, TOP_INDICES)
    meant = latents == values if latents else not _with_stem(names, LATENT_STEM)
    return (indices, values) if meant and len(indices) == len(values) > 0 else ([], latents)


def _dense_contents(
    table: Table, latents: list[str], posterior: list[str], names: list[str], options: ReadOptions
) -> Contents:
    """Return the picked latents, with their log-variances. `posterior` are all the latents among `names`."""
    indices = _with_stem(without(names, latents), TOP_INDICES)
    if options.latent_indices is None and len(indices) == len(latents) > 1:
        raise top_k_or_dense(table.source, re.sub(r"\d+$", "*", indices[0]))
    contents = Contents(table, latents=table.only(latents) if latents else None)
    if not (logvars := without(filter(LOGVAR_WORD.search, names), latents)) or not latents:
        return contents
    posterior, logvars = sorted(posterior, key=_label), sorted(logvars, key=_label)
    numbered = all(map(NUMBERED.fullmatch, [*posterior, *logvars]))  # then one side may count from 1
    if len(logvars) != len(posterior) or not (
        numbered or set(map(_label, posterior)) == set(map(_label, logvars))
    ):
        problem = f"In {table.source}, the log-variances {listing(logvars)} do not match the latents."
        return replace(contents, logvar_problem=f"{problem} Save one for each, such as logvar_1 for mu_1.")
    partners = dict(zip(posterior, logvars, strict=True))
    return replace(contents, logvar=table.only([partners[name] for name in latents]))


def _label(name: str) -> str:
    """Return what a latent and its log-variance share: the number of mu_3, or the 'size' of logvar_size."""
    numbered = NUMBERED.fullmatch(name)
    return numbered[2].zfill(20) if numbered else LOGVAR_WORD.sub("", MEAN_WORD.sub("", name))
