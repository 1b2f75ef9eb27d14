"""A model's code for some rows, as one value."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, overload

import numpy as np

from pipeline.core import sparse_arrays
from pipeline.core.arrays import Array, as_matrix, as_numbers, blocks, column_names, not_finite, read_only
from pipeline.core.errors import InputError, NotApplicable
from pipeline.core.sparse_arrays import Sparse

# Fixed, so that the same metrics are skipped on every machine. A metric may make several copies.
MOST_DENSE_BYTES = 2**30
WIDE_IF_MOSTLY_ZERO = 1024  # latents
MOST_NARROW_LATENTS = 4096
LOOK_LIKE_VARIANCES = (
    "No log-variance is negative, so they look like variances or standard deviations. "
    "Pass log(variance), or 2 log(standard deviation)."
)


@dataclass(frozen=True, eq=False)
class Latents:
    """The latents of each row, dense or sparse, with their posteriors' log-variances if a model has them.

    Build it with `Latents.of` or `Latents.from_top_k`, which check the values.

    Attributes:
        values: (rows, latents) in float32 or float64, as a NumPy array or a `scipy.sparse.csc_array`.
        names: one for each latent; by default z0, z1 and so on.
        logvar: a dense array shaped like `values`.
        kl: each latent's mean KL from its posterior to N(0, 1).
        given_names: the names before collapsed latents were dropped; empty if none were.
        logvar_problem: why the log-variances that were given cannot be used. `logvar` is then None.
        width_known: False for a top-k code that may have more latents than its indices show.
    """

    values: Any
    names: Sequence[str]
    logvar: Array | None = None
    kl: Array | None = None
    given_names: Sequence[str] = ()
    logvar_problem: str = ""
    width_known: bool = True

    @classmethod
    def of(cls, data: Any, logvar: Any = None, names: Sequence[str] | None = None) -> "Latents":
        """From a (rows, latents) array, tensor or data frame. Sparse input stays sparse.

        Raises:
            InputError: if a value is not a finite number, a sparse index is out of range, or `logvar`
                has another shape.
        """
        if isinstance(data, Latents):
            code = replace(data, names=data.names if names is None else names)
        else:
            sparse = sparse_arrays.is_sparse(data)
            values = sparse_arrays.as_sparse(data) if sparse else as_matrix(data, "latents")
            if names is None or not len(names):
                names = column_names(data) or _numbered(range(values.shape[1]))
            if len(names) != values.shape[1]:
                raise InputError(f"There are {values.shape[1]} latents but {len(names)} latent names.")
            names = names if isinstance(names, NumberedNames) else tuple(names)
            code = cls(_finite(values, names) if sparse else as_numbers(values, names, "latent"), names)
        return code if logvar is None else code._with_logvar(logvar)

    @classmethod
    def from_top_k(cls, indices: Any, values: Any, width: int | None = None) -> "Latents":
        """From two (rows, k) arrays: the numbers of each row's active latents, and their values.

        `width` is the number of latents. Without it they end at the largest index, and the dead share is
        undefined. The values of an index that is repeated in a row are added up.
        """
        code = cls.of(sparse_arrays.from_top_k(indices, values, width))
        return replace(code, width_known=width is not None)

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of rows and of latents."""
        return int(self.values.shape[0]), int(self.values.shape[1])

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.values, np.ndarray)

    @property
    def stored(self) -> int:
        """How many values are held: all if dense, and those other than 0 if sparse."""
        return int(self.values.size)

    @cached_property
    def is_wide(self) -> bool:
        """Whether there are too many latents for metrics that fit a predictor to all of them."""
        rows, width = self.shape
        if width > MOST_NARROW_LATENTS or (self.is_sparse and 8 * rows * width > MOST_DENSE_BYTES):
            return True
        if width < WIDE_IF_MOSTLY_ZERO:
            return False
        return 2 * (self.stored if self.is_sparse else int(np.count_nonzero(self.values))) < rows * width

    def check_logvar(self) -> None:
        """Raise InputError if unusable log-variances were given. Call it before reading `logvar` or `kl`."""
        if self.logvar_problem:
            raise InputError(self.logvar_problem)

    @cached_property
    def dense(self) -> Array:
        """The values as a NumPy array. Raises NotApplicable if sparse ones would take over 1 GiB."""
        if isinstance(self.values, np.ndarray):
            return self.values
        rows, width = self.shape
        if (needed := 8 * rows * width) > MOST_DENSE_BYTES:
            raise NotApplicable(
                f"needs dense latents, and {rows:,} x {width:,} would take {needed / 1e9:,.1f} GB of memory; "
                "select fewer with world.latent_columns (in the library, latents[:, chosen]), or drop the "
                "dead ones with drop_collapsed"
            )
        return read_only(self.values.toarray(order="C"))

    def take(self, rows: Array) -> "Latents":
        """The rows with these numbers. The KL stays that of the whole, so the same latents count as used."""
        if self.is_sparse:
            return replace(self, values=sparse_arrays.take_rows(self.values, rows))
        logvar = None if self.logvar is None else read_only(self.logvar[rows])
        return replace(self, values=read_only(self.values[rows]), logvar=logvar)

    def select(self, columns: Array) -> "Latents":
        """The latents with these numbers, under their own names."""
        values = self.values[:, columns]
        return Latents(
            values if self.is_sparse else read_only(values),
            self.names.select(columns)
            if isinstance(self.names, NumberedNames)
            else tuple(self.names[column] for column in columns),
            None if self.logvar is None else read_only(self.logvar[:, columns]),
            None if self.kl is None else self.kl[columns],
            logvar_problem=self.logvar_problem,
            width_known=self.width_known,
        )

    def _with_logvar(self, data: Any) -> "Latents":
        logvar = as_matrix(data, "log-variances")
        if logvar.shape != self.shape:
            raise InputError(
                f"The log-variances (logvar) have shape {logvar.shape}, but the latents {self.shape}. "
                "Give one for each row and latent."
            )
        logvar = read_only(as_numbers(logvar, self.names, "log-variance of").astype(np.float64, copy=False))
        if logvar.min() >= 0 and logvar.max() > 0:
            return replace(self, logvar_problem=LOOK_LIKE_VARIANCES)
        means = read_only(as_matrix(self.values, "latents"))  # no larger than the log-variances
        with np.errstate(over="ignore"):  # an infinite KL still says that the latent is in use
            total = sum(
                (np.square(means[rows], dtype=np.float64) + np.expm1(logvar[rows]) - logvar[rows]).sum(axis=0)
                for rows in blocks(*self.shape)
            )
        return replace(self, values=means, logvar=logvar, kl=np.divide(total, 2 * len(means)))


class NumberedNames(Sequence[str]):
    """Names such as z0 and z17, made when they are read, since a million strings are slow and large."""

    def __init__(self, numbers: range | Array) -> None:
        self._numbers = numbers

    def __len__(self) -> int:
        return len(self._numbers)

    @overload
    def __getitem__(self, place: int) -> str: ...

    @overload
    def __getitem__(self, place: slice) -> "NumberedNames": ...

    def __getitem__(self, place: int | slice) -> "str | NumberedNames":
        return NumberedNames(self._numbers[place]) if isinstance(place, slice) else f"z{self._numbers[place]}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NumberedNames | tuple) and tuple(self) == tuple(other)

    def select(self, places: Array) -> Sequence[str]:
        numbers = self._numbers
        if isinstance(numbers, range):
            numbers = np.arange(numbers.start, numbers.stop, numbers.step)
        return _numbered(numbers[places])


def _numbered(numbers: range | Array) -> Sequence[str]:
    names = NumberedNames(numbers)
    return names if len(names) > MOST_NARROW_LATENTS else tuple(names)


def _finite(matrix: Sparse, names: Sequence[str]) -> Sparse:
    if not (finite := np.isfinite(matrix.data)).all():
        place = int(finite.argmin())
        column = int(matrix.indptr.searchsorted(place, "right")) - 1
        raise not_finite("latent", names[column], matrix.indices[place], matrix.data[place])
    return matrix
