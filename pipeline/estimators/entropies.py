"""The entropy that classes keep once a latent's bin is known, for all rows and for each fold.

A count c enters as `log_counts[c]` in place of ln c, which removes most of the bias of small counts.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.splits import Split
from pipeline.estimators.counting import contingency_tables

# The digamma function alone is biased upward where cells expect under one row. This much is taken off a count
# of 1, as in Grassberger's (2003) estimator, whose terms for larger counts alternate and add only variance.
LONE_ROW_PENALTY = 0.5
LAST_CHANCE = 16  # a class is as good as never missed by so many times the rows that it takes to meet it


class Entropies(NamedTuple):
    """H(target | bin) in nats. The last two axes of each array are the targets and the latents."""

    whole: Array
    train: Array  # for each fold, counted on its training rows alone
    held_out: Array  # each fold's part of `whole`, scaled so that their mean is that of the held-out rows


class Counts(NamedTuple):
    entropies: Entropies
    chance: Array  # (targets, latents): the exact mean of `entropies.whole` over all shuffles of the rows
    occupied: Array  # the number of bins that each latent has rows in


@dataclass(frozen=True, eq=False)
class Targets:
    """Columns of classes counted from 0, with no class empty, and the folds of their rows (or none)."""

    classes: Array
    folds: list[Split]

    @cached_property
    def class_sizes(self) -> list[Array]:
        return [np.bincount(column) for column in self.classes.T]

    @cached_property
    def log_counts(self) -> Array:
        """For each count from 0 to the number of rows, the digamma function plus a constant."""
        return np.concatenate([[0, -LONE_ROW_PENALTY], np.cumsum(1 / np.arange(1, len(self.classes)))])

    @cached_property
    def parts(self) -> Array:
        """The fold that holds out each row. Rows that only train are in one more part."""
        parts = np.full(len(self.classes), len(self.folds))
        for fold, (_, held_out) in enumerate(self.folds):
            parts[held_out] = fold
        return parts

    @cached_property
    def chance_curves(self) -> list[Array]:
        return [chance_by_bin_size(sizes) for sizes in self.class_sizes]

    @cached_property
    def prior(self) -> Entropies:
        """The entropies when nothing is known, as those of a single latent."""
        sums = np.stack([self._log_sums(table[None]) for table in self._sizes_by_part], axis=1)
        return self.per_row(sums[:, :1] - sums[:, 1:])

    def count(self, codes: Any) -> Counts:
        """Counts the classes in the bins of each column of (rows, latents) `codes`, dense or sparse."""
        if isinstance(codes, np.ndarray):
            sums, chance, occupied = self._dense_sums(codes)
        else:
            sums, chance, occupied = self._sparse_sums(codes)
        return Counts(self.per_row(sums), chance / len(self.classes), occupied)

    def per_row(self, sums: Array) -> Entropies:
        """Turns sums over rows, for the whole, each training set and each fold in turn, into entropies."""
        folds, held_out = len(self.folds), sum(len(rows) for _, rows in self.folds)
        rows = [
            len(self.classes),
            *(len(train) for train, _ in self.folds),
            *[held_out / max(folds, 1)] * folds,
        ]
        sums /= np.array(rows)[:, None, None]
        return Entropies(sums[0], sums[1 : 1 + folds], sums[1 + folds :])

    @cached_property
    def _count_logs(self) -> Array:
        return self.log_counts * np.arange(len(self.log_counts))

    @cached_property
    def _cells(self) -> tuple[Array, list[int]]:
        """For each target, one number for each pair of a part and a class, and how many pairs there are."""
        parts = int(self.parts.max()) + 1
        counts = [parts * len(sizes) for sizes in self.class_sizes]
        cells = np.empty(self.classes.shape, np.min_scalar_type(max(counts)), order="F")
        for target, sizes in enumerate(self.class_sizes):
            cells[:, target] = self.parts * len(sizes) + self.classes[:, target]
        return cells, counts

    @cached_property
    def _sizes_by_part(self) -> list[Array]:
        """For each target, its (parts, classes) numbers of rows. The first has all rows in a single class."""
        cells, counts = self._cells
        tables = [
            np.bincount(column, minlength=count).reshape(-1, len(sizes))
            for column, count, sizes in zip(cells.T, counts, self.class_sizes, strict=True)
        ]
        return [tables[0].sum(axis=1, keepdims=True), *tables]

    def _dense_sums(self, codes: Array) -> tuple[Array, Array, Array]:
        sums = np.empty((1 + 2 * len(self.folds), len(self.class_sizes), codes.shape[1]))
        for target, flat in enumerate(contingency_tables(codes, *self._cells)):
            tables = flat.reshape(len(flat), -1, len(self.class_sizes[target]), flat.shape[-1])
            sums[:, target] = self._log_sums(tables.reshape(*tables.shape[:2], -1))
        by_bin = tables.sum(axis=2)
        sizes = by_bin.sum(axis=1)
        chance = [np.vecdot(sizes, curve.take(sizes, mode="clip")) for curve in self.chance_curves]
        return self._log_sums(by_bin)[:, None] - sums, np.array(chance), np.count_nonzero(sizes, axis=1)

    def _log_sums(self, tables: Array) -> Array:
        """From (latents, parts, cells) counts, sums over rows of the log of the count in the row's cell."""
        whole, held_out = tables.sum(axis=1, keepdims=True), tables[:, : len(self.folds)]
        sums = (
            self._count_logs.take(whole).sum(axis=2),
            self._count_logs.take(whole - held_out).sum(axis=2),
            np.vecdot(held_out, self.log_counts.take(whole)),
        )
        return np.concatenate(sums, axis=1).T

    @cached_property
    def _kernel_inputs(self) -> tuple[Array, ...]:
        """The classes in one numbering, after a first target whose single class counts a bin's rows."""
        firsts = np.cumsum([0, 1, *map(len, self.class_sizes)])
        labels = np.zeros(
            (len(self.classes), len(firsts) - 1), np.uint16 if firsts[-1] < 2**16 else np.uint32
        )
        np.add(self.classes, firsts[1:-1], out=labels[:, 1:], casting="unsafe")
        by_part = np.hstack(self._sizes_by_part)
        totals = np.vstack([by_part[: len(self.folds)], by_part.sum(axis=0)]).T.copy()
        ends = np.cumsum([0, *map(len, self.chance_curves)])
        return labels, self.parts.astype(np.uint8), firsts, totals, np.concatenate(self.chance_curves), ends

    def _sparse_sums(self, codes: Any) -> tuple[Array, Array, Array]:
        from pipeline.estimators.sparse_kernel import sum_log_counts

        width, targets, inputs = codes.shape[1], len(self.class_sizes), self._kernel_inputs
        table = np.zeros((int(codes.data.max(initial=0)) + 1, *inputs[3].shape), np.uint32)
        table[0] = inputs[3]
        sums = np.zeros((width, 1 + targets, 1 + 2 * len(self.folds)))
        chance, occupied = np.zeros((width, targets)), np.zeros(width, np.intp)
        columns = codes.indptr, codes.indices, codes.data
        sum_log_counts(*columns, *inputs, self.log_counts, table, sums, chance, occupied)
        return np.subtract(sums[:, :1].T, sums[:, 1:].T, order="C"), chance.T, occupied


def chance_by_bin_size(class_sizes: Array) -> Array:
    """Return the mean entropy of the classes in a random bin of each size. The last is that of all larger.

    The digamma function is a harmonic sum, so this is the sum over k, below the bin's size, of 1 / k times
    the probability that k other rows all miss a row's class.
    """
    rows = int(class_sizes.sum())
    times = np.bincount(class_sizes)
    sizes = np.flatnonzero(times[1:]) + 1
    others = np.arange(1, min(rows, LAST_CHANCE * rows // max(sizes[0] - 1, 1)))
    misses = np.maximum(1 + np.outer(1.0 - sizes, 1 / (rows - others)), 0)
    missed = sizes * times[sizes] / rows @ misses.cumprod(axis=1, out=misses)
    return np.concatenate([[0, 0], np.cumsum(missed / others) + LONE_ROW_PENALTY * missed])
