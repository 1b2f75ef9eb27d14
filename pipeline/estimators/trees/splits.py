"""What forests and boosted trees have in common when they split a node."""

import numpy as np

from pipeline.core.arrays import Array
from pipeline.estimators.compiling import routine

TIE = 1e-10  # gains this close differ only by the order of their sums


def presorted(train: Array) -> tuple[Array, Array]:
    """The latents as (latents, rows), and each one's row numbers by rising value.

    Row numbers are unsigned, which spares the kernels a test for negative indices.
    """
    values = np.ascontiguousarray(train.T)
    return values, values.argsort(axis=1, kind="stable").astype(np.uint32)


@routine
def choose_latent(gains: Array, luck: float, credit: Array) -> int:
    """The latent with the largest gain, or -1 if all are negative. `luck`, in [0, 1), decides a tie.

    Tied latents share the gain in `credit` equally, as they do on average in scikit-learn, which visits
    them in a random order.
    """
    best = -1.0
    for gain in gains:
        best = max(best, gain)
    if best < 0:
        return -1
    least, ties = best * (1 - TIE), 0
    for gain in gains:
        ties += gain >= least
    share, turn, chosen = best / ties, int(luck * ties), 0
    for latent in range(len(gains)):
        tied = gains[latent] >= least
        credit[latent] += share * tied
        turn -= tied
        chosen += turn >= 0
    return chosen
