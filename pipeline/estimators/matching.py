"""Pairs latents with factors, one to one."""

import numpy as np

from pipeline.core.arrays import Array


def best_matching(matrix: Array) -> tuple[Array, Array]:
    """The (latents, factors) pairs with the largest sum in a latents x factors matrix, in factor order."""
    from scipy.optimize import linear_sum_assignment

    order = np.lexsort(matrix.T)  # ties are then settled by the entries, not by where a latent stands
    factors, latents = linear_sum_assignment(matrix[order].T, maximize=True)
    return order[latents], factors
