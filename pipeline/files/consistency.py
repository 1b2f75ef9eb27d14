"""Checks that the two files, and the options, fit together."""

from itertools import product
from pathlib import Path

from pandas.api.types import is_numeric_dtype

from pipeline.core import InputError
from pipeline.core.representation import TRANSPOSED_RATIO
from pipeline.files.column_roles import NUMBERED, families
from pipeline.files.contents import Contents
from pipeline.files.formats import TABLE_FORMATS, Format, format_of
from pipeline.files.ids import LEAST_ROWS_TO_TELL, holds_labels, is_index
from pipeline.files.options import ReadOptions
from pipeline.files.table import Table, listing, setting


def with_equal_counts(main: Contents, second: Contents) -> tuple[Contents, Contents]:
    """Put back the rows that looked blank because all their values are missing, if the counts then agree."""
    if main.labels.rows in (0, second.labels.rows):
        return main, second
    pairs = product([main, main.with_blank_rows()], [second, second.with_blank_rows()])
    return next((pair for pair in pairs if pair[0].labels.rows == pair[1].labels.rows), (main, second))


def check_shared_columns(main: Contents, second: Contents, options: ReadOptions) -> None:
    """Ask about a column whose role the other file puts in doubt."""
    ours, theirs, latents = main.labels, second.labels, main.latents.names if main.latents else []
    stray = [name for name in main.candidates if name in ours.frame and name not in theirs.frame]
    stray = [name for name in stray if is_numeric_dtype(ours.frame[name])]
    if stray := stray or [name for name in latents if name in theirs.ids]:
        raise InputError(
            f"{options.path} has columns that may not be latents: {listing(stray)}. Pick the latents with "
            "world.latent_columns, as in 'world.latent_columns=z*', or * for every column."
        )
    if options.factor_columns is not None or second.factors is None:
        return
    factors = second.factors.names
    if latents != factors and latents in families(factors).values() and theirs.source == options.factors:
        raise InputError(
            f"{theirs.source} also has the latents' columns: {listing(latents)}. "
            "Pick the factors with 'world.factor_columns=[NAME,...]'."
        )
    if not options.id_column and theirs.rows >= LEAST_ROWS_TO_TELL:
        _refuse_unnamed_compound_id(ours, theirs, factors)


def _refuse_unnamed_compound_id(ours: Table, theirs: Table, factors: list[str]) -> None:
    """Ask about columns of both files that together name each row, as a MultiIndex saved as text does."""
    keys = [name for name in theirs.ids if name in ours.ids and not is_index(name)]
    shared = [name for name in theirs.names if name in ours.frame and not NUMBERED.fullmatch(name)]
    shared = [name for name in shared if holds_labels(ours.frame[name])]
    same = ours.frame[shared].to_numpy().tolist() == theirs.frame[shared].to_numpy().tolist()
    if _name_each_row(theirs, keys) or (same and set(shared) >= set(factors)):  # the latter is a full grid
        return
    for name in shared:
        if _name_each_row(theirs, keys := [*keys, name]):
            raise InputError(
                f"{ours.source} and {theirs.source} both have the columns {listing(keys)}, which name "
                f"each row. If they are ids, set {setting('id_column', keys)}; if they are factors, "
                "'world.factor_columns=*'."
            )


def _name_each_row(table: Table, names: list[str]) -> bool:
    return bool(names) and not table.frame.duplicated(names).any()


def check_options_apply(main: Contents, second: Contents, options: ReadOptions) -> None:
    """Raise InputError for an option that has nothing to act on, since it must be a mistake."""
    forms = [format_of(Path(name).expanduser()) for name in (options.path, options.factors or options.path)]
    keyless = [form in TABLE_FORMATS and form is not Format.WORKBOOK for form in forms]
    no_keys = "a table has columns, not keys"
    rules = [
        (["factor_columns", "factor_names"], second.factors is None, "there are no factors"),
        (["latent_key"], keyless[0], no_keys),
        (["factor_key"], keyless[1], no_keys),
        (["observation_key", "view_key"], forms[0] in TABLE_FORMATS, no_keys),
        (["latent_indices", "latent_count"], main.sparse is None, "it holds no top-k indices with values"),
    ]
    for names, idle, reason in rules:
        for name in names:
            if idle and getattr(options, name) not in (None, []):
                raise InputError(f"world.{name} does not apply to {options.path}: {reason}.")


def check_orientation(main: Contents, factors: Table | None, options: ReadOptions) -> None:
    """Refuse latents or factors that seem to be stored as (columns, rows). Nothing is ever reshaped."""
    source, rows = main.labels.source, main.labels.rows
    width = len(main.latents.names) if main.latents else 0 if main.sparse is None else main.sparse.shape[1]
    if options.transpose == "neither":
        return
    if factors is None:
        if main.latents and options.transpose is None and width > TRANSPOSED_RATIO * rows:
            raise _transposed(f"{source}, of shape {(rows, width)}, looks", "latents")
        return
    factor_rows, factor_width = factors.frame.shape
    if width == factor_width and width > max(rows, factor_rows):
        wrong = {"latents", "factors"}
    elif rows != factor_rows and (width == factor_rows or rows == factor_width):
        wrong = {"latents" if width == factor_rows else "factors"}
    else:
        return
    needed = [role for role in ("latents", "factors") if options.transposes(role) != (role in wrong)]
    shapes = f"{source} has shape {(rows, width)} and {factors.source} has shape {factors.frame.shape}"
    choice = "both" if len(needed) == 2 else needed[0] if needed else "neither"
    raise _transposed(f"{shapes}, so the {' and '.join(sorted(wrong))} look", choice)


def _transposed(subject: str, choice: str) -> InputError:
    return InputError(
        f"{subject} transposed: each row must be one sample. Set world.transpose={choice}, "
        "or world.transpose=neither to read the file as it is stored."
    )
