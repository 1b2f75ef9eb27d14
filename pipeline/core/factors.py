"""Ground-truth factors, and whether each is continuous, discrete or categorical."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Array, as_matrix, column_names, not_finite, read_only
from pipeline.core.errors import InputError, unknown_name

MOST_WHOLE_VALUES = 256
MOST_REPEATED_VALUES = 64
LEAST_REPEATS = 5
MOST_CLASS_NUMBERS = 20


class Kind(StrEnum):
    CONTINUOUS = "continuous"
    DISCRETE = "discrete"  # few values, in order
    CATEGORICAL = "categorical"  # few values, with no order


Kinds = Mapping[str, str] | Sequence[str | None]  # by factor name, or one for each factor in order


@dataclass(frozen=True, eq=False)
class Factors:
    """The ground truth of each row. Build it with `Factors.of`."""

    values: Array  # (rows, factors) float64; text is numbered in sorted order
    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    labels: Mapping[str, Mapping[float, str]] = field(default_factory=dict)  # by factor, each value's name
    given_names: tuple[str, ...] = ()  # the names before constant factors were dropped, if any were
    # Whole numbers of no declared kind may only name classes, as digits and cell types do.
    class_numbers: frozenset[str] = frozenset()  # the factors with few, which predictors take as classes
    assumed_ordered: frozenset[str] = frozenset()  # those with more

    @classmethod
    def of(cls, data: Any, names: Sequence[str] | None = None, kinds: Kinds | None = None) -> "Factors":
        """Read a (rows, factors) array or data frame. Raises InputError for a missing or infinite value.

        A kind that `kinds` leaves open is inferred. Text, booleans and unordered pandas categories are
        categorical. Numbers are discrete if they take few values, and otherwise continuous. Up to 20
        repeated whole numbers are also listed in `class_numbers`.
        """
        columns = _columns(data)
        if names is None:
            names = column_names(data) or [f"f{index}" for index in range(len(columns))]
        names = tuple(map(str, names))
        declared = _declared_kinds(names, len(columns), {} if kinds is None else kinds)
        coded = [
            _coded(column, name, declared.get(name)) for column, name in zip(columns, names, strict=True)
        ]
        by_name = dict(zip(names, coded, strict=True))
        whole = {name for name, factor in by_name.items() if factor.undeclared_whole}
        few = {name for name in whole if _are_few_and_repeated(by_name[name].numbers)}
        return cls(
            read_only(np.stack([factor.numbers for factor in coded]).T),
            names,
            tuple(factor.kind for factor in coded),
            {name: dict(enumerate(factor.labels)) for name, factor in by_name.items() if factor.labels},
            class_numbers=frozenset(few),
            assumed_ordered=frozenset(whole - few),
        )

    def unordered(self, class_numbers: bool = True) -> Array:
        """Return a flag for each factor that is categorical or, with `class_numbers`, is one of those."""
        numbered = self.class_numbers if class_numbers else ()
        described = zip(self.names, self.kinds, strict=True)
        return np.array([kind is Kind.CATEGORICAL or name in numbered for name, kind in described])

    @property
    def are_one_label(self) -> bool:
        """Whether there is just one factor, of several unordered classes, such as the cell type."""
        return self.unordered().tolist() == [True] and len(self.class_names(0)) > 2

    def class_names(self, factor: int) -> list[str]:
        """Return the distinct values of this factor, as the user wrote them, in numbered order."""
        labels, values = self.labels.get(self.names[factor], {}), np.unique(self.values[:, factor])
        return [labels.get(value, f"{value:.15g}") for value in values]

    def take(self, rows: Array) -> "Factors":
        """Return these rows. Each factor keeps the kind that it has in all rows."""
        return replace(self, values=read_only(self.values[rows]))

    def varying(self) -> tuple["Factors | None", tuple[str, ...]]:
        """Return the factors that are not constant (None if all are), and the names of the others."""
        varies = np.ptp(self.values, axis=0) > 0
        if varies.all():
            return self, ()
        kept = np.flatnonzero(varies)
        names, kinds = tuple(self.names[j] for j in kept), tuple(self.kinds[j] for j in kept)
        constant = tuple(name for name in self.names if name not in names)
        values, given_names = read_only(self.values[:, kept]), self.given_names or self.names
        rest = replace(self, values=values, names=names, kinds=kinds, given_names=given_names)
        return (rest if names else None), constant


class _Coded(NamedTuple):
    numbers: Array
    kind: Kind
    labels: Sequence[str] = ()  # the text that each number stands for, if the factor was numbered
    undeclared_whole: bool = False  # whether these are whole numbers of no declared kind


def _columns(data: Any) -> list[Any]:
    """Return each factor as a vector. Those of pandas keep their own types."""
    if hasattr(data, "iloc") and data.ndim == 2 and data.size:
        return [data.iloc[:, index] for index in range(data.shape[1])]
    if _is_category(data) and data.size:
        return [data]
    matrix = as_matrix(data, "factors")
    if isinstance(data, list | tuple) and matrix.dtype.kind == "U":  # NumPy made text of the numbers
        matrix = as_matrix(np.array(data, dtype=object), "factors")
    return list(matrix.T)


def _is_category(column: Any) -> bool:
    return hasattr(getattr(column, "dtype", None), "categories")


def _declared_kinds(names: tuple[str, ...], count: int, kinds: Kinds) -> dict[str, Kind]:
    if len(names) != count:
        raise InputError(f"There are {count} factors but {len(names)} factor names.")
    repeated, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} factors are named '{repeated}'. Give each its own name.")
    if not isinstance(kinds, Mapping):
        if isinstance(kinds, str) or not isinstance(kinds, Collection) or len(kinds) != count:
            raise InputError(
                f"The kinds of factor cannot be {kinds!r}. Give a list of {count}, one for each factor, "
                "or a mapping from name to kind."
            )
        kinds = {name: kind for name, kind in zip(names, kinds, strict=True) if kind is not None}
    for name, kind in kinds.items():
        if name not in names:
            raise unknown_name("factor", name, names)
        if kind not in list(Kind):
            raise unknown_name("kind of factor", kind, Kind)
    return {name: Kind(kind) for name, kind in kinds.items()}


def _coded(column: Any, name: str, declared: Kind | None) -> _Coded:
    values = column.to_numpy() if hasattr(column, "to_numpy") else column
    if not _is_category(column):
        return _coded_array(values, name, declared)
    categories, ordered = column.dtype.categories, column.dtype.ordered
    if categories.dtype.kind in "iuf":
        as_numbers = _coded_array(values, name, declared)
        if declared or ordered or _like_ids(len(np.unique(values)), len(values)):
            return as_numbers._replace(undeclared_whole=False)
        return _coded_labels(values, name, Kind.CATEGORICAL)
    if ordered and declared in (Kind.DISCRETE, Kind.CONTINUOUS) and not column.isna().any():
        return _Coded(categories.get_indexer(values).astype(np.float64), declared, [*map(str, categories)])
    return _coded_array(values, name, declared)


def _coded_array(column: Array, name: str, declared: Kind | None) -> _Coded:
    if column.dtype.kind == "O":
        column = _unboxed(column, name)
    if column.dtype.kind in "USb":
        return _coded_labels(column, name, declared)
    if column.dtype.kind not in "iuf":
        raise InputError(f"The factor '{name}' must hold numbers, text or booleans, not {column.dtype}.")
    numbers = column.astype(np.float64)
    if not (finite := np.isfinite(numbers)).all():
        row = int(finite.argmin())
        raise not_finite("factor", name, row, numbers[row])
    if declared:
        return _Coded(numbers, declared)
    whole = column.dtype.kind != "f" or bool((numbers == np.rint(numbers)).all())
    return _Coded(numbers, _numeric_kind(numbers, whole), undeclared_whole=whole)


def _unboxed(column: Array, name: str) -> Array:
    from pandas import isna

    if (missing := isna(column)).any():
        raise not_finite("factor", name, int(missing.argmax()), np.nan)
    unboxed = np.array(column.tolist())
    return unboxed if unboxed.dtype.kind != "O" and unboxed.ndim == 1 else column.astype(str)


def _coded_labels(column: Array, name: str, declared: Kind | None) -> _Coded:
    if declared is not Kind.CATEGORICAL:
        with suppress(ValueError):
            numbers = column.astype(np.float64)
            if np.isfinite(numbers).all() and (declared or _are_measurements(numbers)):
                return _Coded(numbers, declared or Kind.CONTINUOUS)
        if declared:
            raise InputError(f"The factor '{name}' is text, so it can only be categorical, not {declared}.")
    labels, codes = np.unique(column, return_inverse=True)
    if not declared and _like_ids(len(labels), len(column)):
        raise InputError(
            f"The factor '{name}' is text with {len(labels)} different values in {len(column)} rows, "
            "like an id. Leave it out, or declare it categorical."
        )
    return _Coded(codes.astype(np.float64), Kind.CATEGORICAL, [*map(str, labels)])


def _like_ids(labels: int, rows: int) -> bool:
    return labels > max(MOST_WHOLE_VALUES, rows / 2)


def _are_measurements(numbers: Array) -> bool:
    """Return whether numbers given as text are fractional and mostly distinct, unlike labels such as 007."""
    return bool((numbers % 1).any()) and len(np.unique(numbers)) > len(numbers) / 2


def _are_few_and_repeated(whole_numbers: Array) -> bool:
    most = min(MOST_CLASS_NUMBERS, len(whole_numbers) // 2)
    return np.ptp(whole_numbers) < most or _has_at_most(whole_numbers, most)


def _numeric_kind(numbers: Array, whole: bool) -> Kind:
    if whole:
        few = np.ptp(numbers) < MOST_WHOLE_VALUES or _has_at_most(numbers, MOST_WHOLE_VALUES)
    else:
        few = _has_at_most(numbers, min(MOST_REPEATED_VALUES, len(numbers) // LEAST_REPEATS))
    return Kind.DISCRETE if few else Kind.CONTINUOUS


def _has_at_most(numbers: Array, values: int) -> bool:
    """Return whether there are at most so many distinct values. The first rows can often rule that out."""
    return len(set(numbers[: 4 * values].tolist())) <= values and len(np.unique(numbers)) <= values
