"""Mutual information between classes and a latent that is drawn from each row's Gaussian posterior."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from pipeline.core.arrays import Array, blocks
from pipeline.estimators.adjusted import Estimates, without_chance
from pipeline.estimators.counting import ROUNDING, share_entropy, without_rounding
from pipeline.estimators.entropies import Entropies, Targets

if TYPE_CHECKING:
    from scipy.sparse import csr_array

REACH = 5.0  # standard deviations on each side of a mean
STEPS_PER_DEVIATION = 2  # a sum over such a grid integrates a Gaussian to rounding error
MOST_POINTS = 2**21  # of one latent, over all rows
FINEST_STEP = 2.0**-40  # of the latent's range, so that grid positions stay exact
LOGVAR_LIMIT = 600  # beyond it, sums of deviations could overflow


def posterior_information(means: Array, logvar: Array, classes: Array) -> Array:
    """For one latent, return I(latent; factor) in nats for each column of `classes`."""
    before, after = np.transpose([_entropies(table) for table in _class_masses(means, logvar, classes)])
    return without_rounding(before - after)


def adjusted_posterior_information(
    means: Array, logvar: Array, targets: Targets, shuffles: list[Array]
) -> Estimates:
    """For one latent, return its information about the targets as the adjusted estimator gives it.

    Chance is that of `shuffles`, which are an even number of ways to give each row another's classes.
    """
    classes, folds = targets.classes, len(targets.folds)
    by_part = classes * (folds + 1) + targets.parts[:, None]
    tables = _class_masses(means, logvar, np.hstack([by_part, *(classes[rows] for rows in shuffles)]))
    real, shuffled = tables[: classes.shape[1]], tables[classes.shape[1] :]
    prior = _fold_entropies([np.bincount(column)[:, None] for column in by_part.T], targets)
    # Half of the shuffles serve to score, and the other half to choose.
    before, after = (
        np.transpose([*map(_entropies, shuffled)]).reshape(2, -1, 2, classes.shape[1], 1).sum(axis=1)
    )
    return without_chance(
        prior, _fold_entropies(real, targets), *(prior.whole * after / before.clip(ROUNDING))
    )


def _entropies(table: "csr_array") -> tuple[float, float]:
    """Return H(class) and H(class | grid point), given the mass of each class at each point."""
    shares = table / table.sum()
    return float(share_entropy(shares.sum(axis=1))), float(
        share_entropy(shares.data) - share_entropy(shares.sum(axis=0))
    )


def _fold_entropies(tables: Sequence[Any], targets: Targets) -> Entropies:
    """Return H(class | grid point) by fold, given tables with a line for each part of each class."""
    from scipy.sparse import coo_array

    parts, sums = len(targets.folds) + 1, []
    for table in map(coo_array, tables):
        label, part = np.divmod(table.row.astype(np.intp), parts)
        by_point = coo_array((table.data, (part, table.col)), (parts, table.shape[1])).toarray()
        distinct, cells = np.unique(label * table.shape[1] + table.col, return_inverse=True)
        by_cell = coo_array((table.data, (part, cells)), (parts, len(distinct))).toarray()
        sums.append(_log_sums(by_point) - _log_sums(by_cell))
    return targets.per_row(np.transpose(sums)[:, :, None])


def _log_sums(masses: Array) -> Array:
    """Sum the log of each row's cell in (parts, cells) masses: for all, each training set and each fold."""
    whole, held_out = masses.sum(axis=0), masses[:-1]
    logs = np.log(np.where(whole > 0, whole, 1))
    return np.r_[whole @ logs, -share_entropy(whole - held_out), held_out @ logs]


def _class_masses(means: Array, logvar: Array, classes: Array) -> list["csr_array"]:
    """For each column of `classes`, return the (classes, grid points) sums of its rows' posteriors.

    The grid is even. Its step is half the least standard deviation, unless the wider posteriors would then
    cover too many points; the narrowest are then widened to fit it.
    """
    from scipy.sparse import csr_array

    firsts = np.r_[0, np.cumsum(classes.max(axis=0) + 1)]
    places = (classes + firsts[:-1]).ravel(), np.arange(len(classes)).repeat(classes.shape[1])
    members = csr_array((np.ones(classes.size), places)).tocsc()
    joint: Any = 0
    for part, masses in _grid_masses(means.astype(np.float64), logvar.astype(np.float64)):
        joint += members[:, part].tocsr() @ masses
    return [joint[first:last] for first, last in pairwise(firsts)]


def _grid_masses(means: Array, logvar: Array) -> Iterator[tuple[slice, "csr_array"]]:
    """Block by block, the (rows, grid points) probability that each row's posterior gives to each point."""
    from scipy.sparse import csr_array

    deviations = np.exp(logvar.clip(-LOGVAR_LIMIT, LOGVAR_LIMIT) / 2)
    affordable = min(2 * REACH * deviations.sum() / MOST_POINTS, deviations.mean() / STEPS_PER_DEVIATION)
    step = max(deviations.min() / STEPS_PER_DEVIATION, affordable, FINEST_STEP * np.ptp(means))
    centres, widths = (means - np.median(means)) / step, np.maximum(deviations / step, 0.5)
    starts = np.ceil(centres - REACH * widths).astype(np.int64)
    counts = np.floor(centres + REACH * widths).astype(np.int64) + 1 - starts
    columns = _without_gaps(starts, counts)
    points = (columns + counts).max()
    for part in blocks(len(means), int(counts.mean())):
        bounds = np.r_[0, np.cumsum(lengths := counts[part])]
        offsets = np.arange(bounds[-1]) - bounds[:-1].repeat(lengths)
        masses = np.exp(
            -0.5 * ((offsets + (starts - centres)[part].repeat(lengths)) / widths[part].repeat(lengths)) ** 2
        )
        masses /= np.add.reduceat(masses, bounds[:-1]).repeat(lengths)
        yield (
            part,
            csr_array((masses, offsets + columns[part].repeat(lengths), bounds), (len(lengths), points)),
        )


def _without_gaps(starts: Array, counts: Array) -> Array:
    """Where each run of grid points starts once the points that no run covers are taken out."""
    order = np.argsort(starts)
    covered = np.maximum.accumulate((starts + counts)[order])
    gaps = np.r_[starts[order[0]], np.maximum(starts[order[1:]] - covered[:-1], 0)]
    return starts - np.cumsum(gaps)[np.argsort(order)]
