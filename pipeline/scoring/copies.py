"""Finds the groups that stored rows state by themselves: copies and near copies of a row.

A copy on the other side of a split lets a predictor recall it. But a quantised code, or a noiseless code of
discrete factors, repeats its rows by nature, and holding out all repeats would hide whole classes.
"""

import numpy as np

from pipeline.core import Factors, Kind, Latents
from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.core.splits import numbered_by_appearance

DIRECTIONS = 4  # rows that agree along so many random directions agree in all
RADII = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6, 0.0)  # of a cluster of copies, in spreads of a column
NEIGHBOURS = 8
SPREAD_ROWS = 256
VALUES_AT_ONCE = 2**15  # so that their copy in double precision stays in the processor's cache
LEAST_COPIED_SHARE = 0.01  # of the rows; fewer copies barely move a score
COMMON_SHARE = 0.05  # of the rows; a row that is so frequent, such as all zeros, is a common state
SHARED_SHARE = 0.05  # of the repeated rows, whose latents also occur with other factors
FEW_STATES, MANY_REPEATS = 64, 20
MOST_TIMES_CHANCE = 10


def copy_groups(code: Latents, factors: Factors | None) -> Array | None:
    """Return a group number for each row, which copies share, or None if the rows are not copies."""
    of_latents = _projected(code.values, "latents")
    points = of_latents + _projected(factors.values, "factors") if factors else of_latents
    rows = len(points)
    if rows - _cells(points) < LEAST_COPIED_SHARE * rows:  # a quick test, which spares most data the search
        return None
    states = _clusters(points)
    sizes = np.bincount(states)
    copied = (sizes > 1) & (sizes <= max(COMMON_SHARE * rows, MANY_REPEATS))
    if (sizes[copied] - 1).sum() < LEAST_COPIED_SHARE * rows or _by_nature(states, of_latents, factors):
        return None
    return numbered_by_appearance(np.where(copied[states], states, len(sizes) + np.arange(rows)))


def _by_nature(states: Array, of_latents: Array, factors: Factors | None) -> bool:
    """Return whether independent draws could have repeated so many rows. Equal rows share a state."""
    _, firsts, sizes = np.unique(states, return_index=True, return_counts=True)
    often = len(states) >= MANY_REPEATS * len(sizes)
    if often and len(sizes) <= FEW_STATES:
        return True
    if factors is None:
        return False
    codes = _clusters(of_latents)[firsts]
    if np.mean(np.bincount(codes)[codes[sizes > 1]] > 1) > SHARED_SHARE:  # the code is quantised
        return True
    values = factors.values
    if Kind.CONTINUOUS in factors.kinds or len(np.unique(values[firsts], axis=0)) < len(firsts):
        return False
    # The factors are discrete and decide the latents, so rows repeat whenever the factors do.
    by_chance = np.prod([_share_of_equal_pairs(column) for column in values.T])
    return often or _share_of_equal_pairs(states) <= MOST_TIMES_CHANCE * by_chance


def _projected(values: Array, name: str) -> Array:
    """Return each row's place along a few random directions, in which columns count alike."""
    rows, width = values.shape
    rng = stream(0, "copies", name)
    directions = rng.standard_normal((width, DIRECTIONS))
    if not isinstance(values, np.ndarray):
        points = values @ directions
        return points / (np.median(np.abs(points[points != 0])) if points.any() else 1)
    sample = np.sort(values[rng.integers(rows, size=SPREAD_ROWS)], axis=0).astype(np.float64)
    low, high = sample[[SPREAD_ROWS // 10, -SPREAD_ROWS // 10]]
    spreads = np.where(high > low, high - low, sample[-1] - sample[0])
    directions /= np.where(spreads > 0, spreads, 1)[:, None] * width**0.5
    step = max(1, VALUES_AT_ONCE // width)
    return np.concatenate([values[start : start + step] @ directions for start in range(0, rows, step)])


def _cells(points: Array) -> int:
    """Return how many cells of a fine grid hold a point."""
    keys = np.sort(np.floor(points / RADII[1]) @ np.pi ** np.arange(DIRECTIONS))  # no two cells share a key
    return 1 + int(np.count_nonzero(np.diff(keys)))


def _clusters(points: Array) -> Array:
    """Number the points so that near copies share a number.

    They are far closer to each other than to the rest, so a tenth of the radius finds the same clusters.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    distinct, places = np.unique(points, axis=0, return_inverse=True)
    distances, neighbours = KDTree(distinct).query(distinct, NEIGHBOURS, distance_upper_bound=RADII[0])

    def linked(radius: float) -> tuple[int, Array]:
        near = distances <= radius
        links = np.ones(near.sum()), (near.nonzero()[0], neighbours[near])
        return connected_components(coo_array(links, shape=(len(distinct),) * 2), directed=False)

    count, clusters = linked(RADII[0])
    for radius in RADII[1:]:
        finer = linked(radius)
        if finer[0] - count <= LEAST_COPIED_SHARE / 2 * len(points):
            break
        count, clusters = finer
    return clusters[places.ravel()]


def _share_of_equal_pairs(column: Array) -> float:
    counts = np.unique(column, return_counts=True)[1]
    return float(counts @ (counts - 1)) / (len(column) * (len(column) - 1))
