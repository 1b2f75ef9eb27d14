"""Turns embeddings of solutions into a discrete latent, with no labels."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.threads import serial_maths
from pipeline.strategy.tallies import sums

MOST_CLUSTERS = 256
MOST_FITTED_ROWS = 5000
RESTARTS = 10

# None clusters each family alone. A number clusters all together, as does "pooled", with one for each name.
Clusters = int | Literal["pooled"] | None


def centred_by_family(embeddings: Array, family: Array) -> Array:
    """Return the embeddings less their family's mean, since families differ far more than strategies."""
    means = sums(family, embeddings) / np.maximum(1, np.bincount(family))[:, None]
    return embeddings - means.astype(embeddings.dtype)[family]


def cluster_posteriors(
    embeddings: Array, family: Array, strategies: Sequence[Sequence[str]], clusters: Clusters
) -> Array:
    """Return (records, clusters) with a 1 at each record's cluster. `strategies` are those of each family.

    By default each family has a cluster for each of its strategies. Where families share names, a cluster
    takes the number of the nearest cluster of all families, so that one map can serve them all.
    """
    points, names = centred_by_family(embeddings, family), len(set().union(*strategies))
    points = points / np.abs(points).max(initial=np.finfo(np.float32).tiny)  # so that squares fit
    if clusters is not None:
        count = names if clusters == "pooled" else clusters
        return np.eye(count)[_k_means(points, count)[0]]
    shared = _k_means(points, names)[1] if names < sum(map(len, strategies)) else None
    latents = np.zeros(len(points), dtype=int)
    for number in np.unique(family):
        nearest, centres = _k_means(points[family == number], len(strategies[number]))
        latents[family == number] = nearest if shared is None else _paired(centres, shared)[nearest]
    return np.eye(latents.max() + 1)[latents]


def _k_means(points: Array, count: int) -> tuple[Array, Array]:
    """Return each point's cluster and the clusters' centres, whatever the order of the points."""
    from sklearn.cluster import KMeans

    distinct, row, repeats = np.unique(points, axis=0, return_inverse=True, return_counts=True)
    fitted = np.unique(np.linspace(0, len(distinct) - 1, MOST_FITTED_ROWS).astype(int))
    with serial_maths():
        model = KMeans(min(count, len(fitted)), n_init=RESTARTS, random_state=0)
        nearest = model.fit(distinct[fitted], sample_weight=repeats[fitted]).predict(distinct)
    return nearest[row.ravel()], model.cluster_centers_


def _paired(centres: Array, shared: Array) -> Array:
    """Return a different one of the `shared` centres for each of `centres`, as near as can be."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    return linear_sum_assignment(cdist(centres, shared, "sqeuclidean"))[1]
