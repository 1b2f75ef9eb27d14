"""Chooses the latents, signs and thresholds that detect a concept, reading only the values that are not 0."""

from typing import NamedTuple

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.sparse_arrays import Sparse, stored_columns, with_values
from pipeline.metrics.sparse.firing import row_weights


class Detector(NamedTuple):
    """A latent that fires where it is not 0 and `sign` times its value exceeds `threshold`."""

    latent: int
    sign: float
    threshold: float

    def firing_rows(self, latents: Sparse) -> Array:
        values = latents.data[latents.indptr[self.latent] : latents.indptr[self.latent + 1]]
        return stored_rows(latents, self.latent)[self.sign * values.astype(np.float64) > self.threshold]


class Candidates(NamedTuple):
    """The best detector of each latent that fires on a concept, with its counts of rows."""

    latents: Array  # in rising order
    signs: Array
    thresholds: Array
    hits: Array
    fired: Array


def stored_rows(matrix: Sparse, column: int) -> Array:
    return matrix.indices[matrix.indptr[column] : matrix.indptr[column + 1]]


class DetectorSearch:
    """Searches some training rows. Without `thresholds`, every latent fires above 0."""

    def __init__(self, latents: Sparse, thresholds: bool) -> None:
        self.latents, self.thresholds = latents, thresholds
        self.owners = stored_columns(latents)
        # A place is a position among the stored values, once each latent's are in rising order.
        order = np.lexsort((latents.data, self.owners)) if thresholds else np.arange(latents.nnz)
        self.values, places = latents.data[order].astype(np.float64), np.empty_like(order)
        places[order] = np.arange(len(order))
        self.places_by_row = with_values(latents, places).tocsr()
        self.starts_run = np.r_[True, (np.diff(self.values) != 0) | (np.diff(self.owners) != 0), True]
        fires = with_values(latents, (latents.data != 0) if thresholds else (latents.data > 0))
        self.signatures, self.sizes = row_weights(latents.shape[0]) @ fires, fires.sum(axis=0)
        self.run_of, self.run_starts = self.starts_run.cumsum() - 1, np.flatnonzero(self.starts_run)

    def greedy(self, rows: Array, least_gain: float) -> list[Detector]:
        """Return the best detector of the concept with these rows, if any, then each that adds enough F1."""
        places = np.sort(self.places_by_row[rows].data)
        if not len(places):
            return []
        candidates = self._best_thresholds(places, len(rows)) if self.thresholds else self._above_zero(places)
        latents, signs, thresholds, hits, fired = candidates  # both counts are of rows not yet covered
        holds, covered = np.zeros((2, self.latents.shape[0]), bool)
        holds[rows] = True
        chosen, joint_hits, joint_fired, joint_f1 = list[Detector](), 0, 0, 0.0
        while hits.any():
            f1 = 2 * (joint_hits + hits) / (joint_fired + fired + len(rows))
            if chosen and f1.max() <= joint_f1 + least_gain:
                break
            tied = np.flatnonzero(f1 == f1.max())
            best = tied[self.signatures[latents[tied]].argmax()]
            chosen.append(Detector(int(latents[best]), signs[best], thresholds[best]))
            if (joint_f1 := f1[best]) <= least_gain:
                break
            joint_hits, joint_fired = joint_hits + int(hits[best]), joint_fired + int(fired[best])
            firing = chosen[-1].firing_rows(self.latents)
            added = firing[~covered[firing]]
            covered[added] = True
            hits = hits - self._counts(candidates, added[holds[added]])
            fired = fired - self._counts(candidates, added)
        return chosen

    def _counts(self, candidates: Candidates, rows: Array) -> Array:
        """Count, for each candidate, on how many of these rows it fires."""
        entries, count = self.places_by_row[rows], len(candidates.latents)
        which = candidates.latents.searchsorted(entries.indices).clip(max=count - 1)
        beyond = candidates.signs[which] * self.values[entries.data] > candidates.thresholds[which]
        return np.bincount(which[beyond & (candidates.latents[which] == entries.indices)], minlength=count)

    def _above_zero(self, places: Array) -> Candidates:
        latents, hits = np.unique(self.owners[places[self.values[places] > 0]], return_counts=True)
        return Candidates(latents, np.ones(len(latents)), np.zeros(len(latents)), hits, self.sizes[latents])

    def _best_thresholds(self, places: Array, size: int) -> Candidates:
        """Try a cut just below and just above each of a concept's values, given by their rising places."""
        owners, values, runs = self.owners[places], self.values[places], self.run_of[places]
        first, end = self.latents.indptr[owners], self.latents.indptr[owners + 1]
        below, above = self.run_starts[runs], self.run_starts[runs + 1]  # the cuts around equal values
        # Each array has a row for firing from the value upwards, and one for firing from it downwards.
        fired = np.array([end - below, above - first])
        hits = np.array(
            [
                places.searchsorted(end) - places.searchsorted(below),
                places.searchsorted(above) - places.searchsorted(first),
            ]
        )
        inner = np.array([values, -values])
        outer = np.array([self.values.take(below - 1, mode="clip"), -self.values.take(above, mode="clip")])
        everything = fired == end - first
        # In a latent that is mostly 0, a detector may not skip its zeros to fire on weak values alone.
        mostly_zero = 2 * (end - first) < self.latents.shape[0]
        f1 = np.where(mostly_zero & (inner < 0) & ~everything, 0, 2 * hits / (fired + size))
        outer = np.where(mostly_zero, outer.clip(0), outer)
        thresholds = np.where(everything, -np.inf, np.where(outer == 0, 0, inner / 2 + outer / 2))
        # Of equally good cuts, the one that fires more wins, whichever way the latent points.
        latents, order = np.unique(owners), np.lexsort((fired.ravel(), f1.ravel(), np.tile(owners, 2)))
        best = np.unravel_index(order[2 * owners.searchsorted(latents, "right") - 1], f1.shape)
        return Candidates(latents, 1.0 - 2 * best[0], thresholds[best], hits[best], fired[best])
