"""Every split, fold, part and shuffle of the rows. Each keeps groups whole."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pipeline.core.arrays import Array, as_matrix, read_only
from pipeline.core.errors import InputError, NotApplicable
from pipeline.core.seeds import stream

Split = tuple[Array, Array]  # the numbers of the training rows, and of the held-out rows

FOLDS = 5
SAMPLE_ROWS = 1024
SIMILAR_GROUPS = 6
LEAST_TO_SPLIT = 6  # rows or groups


@dataclass(frozen=True, eq=False)
class Splitter:
    """Divides some rows. Without `groups`, each row is a group of its own.

    Where a method takes a generator, None keeps the groups in the order in which they first appear.

    Attributes:
        rows: the numbers of the rows to divide.
        groups: a group number for every row of the data, including those outside `rows`.
    """

    rows: Array
    groups: Array | None = None

    def within(self, rows: Array) -> "Splitter":
        """Return the splitter of just these rows, such as the training rows of a split."""
        return Splitter(rows, self.groups)

    @property
    def units(self) -> int:
        """The number of independent units: groups if there are any, and otherwise rows."""
        return len(self.rows) if self.groups is None else len(np.unique(self.groups[self.rows]))

    def holdout(self, rng: np.random.Generator | None) -> Split:
        """Return two thirds of the groups for training, and the rest."""
        self.require(LEAST_TO_SPLIT)
        order, ends = self._ordered(rng)
        cut = ends[2 * len(ends) // 3 - 1]
        return read_only(order[:cut]), read_only(order[cut:])

    def folds(self, rng: np.random.Generator | None, count: int = FOLDS) -> list[Split]:
        """Return `count` splits, whose held-out rows cover each row once."""
        self.require(max(count, LEAST_TO_SPLIT))
        parts = self.parts(rng, count)
        others = (np.concatenate(parts[:place] + parts[place + 1 :]) for place in range(count))
        return [(read_only(train), read_only(test)) for train, test in zip(others, parts, strict=True)]

    def parts(self, rng: np.random.Generator | None, count: int) -> list[Array]:
        """Return `count` disjoint sets of rows with equally many groups. Two parts are halves."""
        self.require(count)
        order, ends = self._ordered(rng)
        return np.split(order, ends[np.arange(1, count) * len(ends) // count - 1])

    def representatives(self, rng: np.random.Generator) -> list[Array]:
        """Return sets that each hold one row of every group, until they have about as many as `rows`."""
        if self.groups is None:
            return [self.rows]
        order, ends = self._ordered(rng)
        sizes = np.diff(ends, prepend=0)
        turns = np.arange(math.ceil(sizes.mean()))[:, None]
        return list(order[ends - sizes + turns % sizes])

    def shuffled(self, rng: np.random.Generator) -> Array:
        """Return a partner for each of `rows`, at random. A group's partners come from few groups."""
        if self.groups is None:
            return self._ordered(rng)[0]
        partners = np.empty(len(self.groups), np.intp)
        partners[self._ordered(rng)[0]] = self._ordered(rng)[0]
        return partners[self.rows]

    def swapped(self, rng: np.random.Generator) -> Array:
        """Like `shuffled`, but all of a group's partners come from one other group of about its size.

        Some rows of a smaller group then serve twice.
        """
        if self.groups is None:
            return self.shuffled(rng)
        groups = np.unique(self.groups[self.rows], return_inverse=True)[1]
        sizes = np.bincount(groups)
        count = len(sizes)
        # Groups of about one size form a band. There they stand in a random ring, and each takes the next.
        by_size = np.lexsort((rng.random(count), sizes))
        band = np.minimum(np.arange(count) // SIMILAR_GROUPS, max(count // SIMILAR_GROUPS - 1, 0))
        ring = by_size[np.lexsort((rng.random(count), band))]
        first, length = band.searchsorted(band), np.bincount(band)[band]
        following: Array = first + (np.arange(count) - first + 1) % length
        partner = np.empty_like(ring)
        partner[ring] = ring[following]
        order, starts = np.lexsort((rng.random(len(groups)), groups)), sizes.cumsum() - sizes
        place = order.argsort() - starts[groups]
        return self.rows[order[starts[partner[groups]] + place % sizes[partner[groups]]]]

    def _ordered(self, rng: np.random.Generator | None) -> tuple[Array, Array]:
        """Return the rows, group after group, and the place at which each group ends."""
        if self.groups is None:
            order = self.rows if rng is None else self.rows[rng.permutation(len(self.rows))]
            return order, np.arange(1, len(order) + 1)
        groups = numbered_by_appearance(self.groups[self.rows])
        if rng is None:
            return self.rows[groups.argsort(kind="stable")], np.bincount(groups).cumsum()
        ranks = rng.permutation(groups.max() + 1)[groups]
        mixed = rng.permutation(len(ranks))  # so that a group's rows do not keep their stored order
        return self.rows[mixed[ranks[mixed].argsort(kind="stable")]], np.bincount(ranks).cumsum()

    def require(self, least: int, purpose: str = "to hold some out") -> None:
        """Skip the metric unless there are so many independent units."""
        if (units := self.units) < least:
            kind = "rows" if self.groups is None else "groups"
            raise NotApplicable(f"needs at least {least} {kind} {purpose}, and has {units}")


@lru_cache(maxsize=8)
def sample_rows(count: int) -> Array:
    """Return the numbers of some rows for a quick check. They are random, since files are often sorted."""
    return read_only(np.sort(stream(0, "checks").choice(count, min(count, SAMPLE_ROWS), replace=False)))


def numbered_by_appearance(labels: Array) -> Array:
    """Return 0 for the first label, 1 for the next that differs, and so on, so that names change no split."""
    _, firsts, numbers = np.unique(labels, return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[numbers]


def as_groups(labels: Any, rows: int) -> Array:
    """Return a group number for each row, given any labels. Raises InputError if they cannot be groups."""
    column = _one_column(labels, "groups", rows)
    if column.dtype.kind not in "iub":
        from pandas import factorize

        column = factorize(column)[0]
        if column.min() < 0:
            raise InputError(f"The groups have a missing value in row {column.argmin()} (counting from 0).")
    groups = numbered_by_appearance(column)
    if not groups.any():
        raise InputError("All rows are in a single group, so none can be held out. Give two groups or more.")
    return read_only(groups)


def as_test_rows(mask: Any, rows: int) -> Array:
    """Return a boolean for each row, given booleans or 0 and 1. Raises InputError for anything else."""
    column = _one_column(mask, "test_rows", rows)
    if not set(column.tolist()) <= {0, 1}:
        raise InputError("test_rows must be true or false for each row, such as split == 'test'.")
    if (held_out := column.astype(bool)).all():
        raise InputError("test_rows marks every row, which leaves no training rows.")
    if not held_out.any():
        raise InputError("test_rows marks no row, so there are no test rows.")
    return read_only(held_out)


def divided_groups(groups: Array, test_rows: Array) -> int:
    """Return how many groups have both training rows and test rows."""
    return len(np.intersect1d(groups[test_rows], groups[~test_rows]))


def check_whole_groups(groups: Array | None, test_rows: Array | None) -> None:
    """Raise InputError if the test rows divide a group."""
    if groups is not None and test_rows is not None and (divided := divided_groups(groups, test_rows)):
        raise InputError(
            f"The test rows divide {divided:,} of the groups, so a predictor could recall them. "
            "Mark whole groups as test rows, or name no groups."
        )


def _one_column(values: Any, name: str, rows: int) -> Array:
    matrix = as_matrix(values, name)
    if matrix.shape != (rows, 1):
        found = f"{len(matrix)} values" if matrix.shape[1] == 1 else f"the shape {matrix.shape}"
        raise InputError(f"{name} needs one value for each of the {rows} rows, and has {found}.")
    return matrix[:, 0]
