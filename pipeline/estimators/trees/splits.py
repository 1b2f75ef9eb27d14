"""What forests and boosted trees have in common when they split a node."""

import numpy as np
from numba import uint64

from pipeline.core.arrays import Array
from pipeline.estimators.compiling import routine

TIE = 1e-10  # gains this close differ only by the order of their sums


def sorted_entries(values: Array) -> Array:
    """Sorts each line of the float32 (latents, rows) into entries: 32 bits of value, then 32 of row number.

    An entry spares the kernels a look-up of the value, and NumPy sorts integers far faster than it ranks.
    """
    bits = np.add(values, np.float32(0), order="C").view(np.int32)  # the sum turns -0 into 0
    rising = bits ^ ((bits >> 31) & 0x7FFFFFFF)  # a negative float falls as its bits rise
    return np.sort(rising.astype(np.int64) << 32 | np.arange(values.shape[1]), axis=1)


@routine
def row_of(entry: int) -> np.uint64:
    """Return the entry's row number, unsigned, which spares the kernels a test for negative indices."""
    return uint64(entry & 0xFFFFFFFF)


@routine
def value_of(entry: int) -> np.float32:
    rising = entry >> 32
    return np.int32(rising ^ ((rising >> 31) & 0x7FFFFFFF)).view(np.float32)


@routine
def same_value(entry: int, other: int) -> bool:
    return entry >> 32 == other >> 32


@routine
def choose_split(latents: Array, gains: Array, count: int, luck: float, credit: Array) -> int:
    """Return which of `count` splits gains most; -1 if all lose. `luck`, in [0, 1), decides a tie.

    The latents of tied splits share the gain in `credit` equally, as they do on average in scikit-learn,
    which visits them in a random order.
    """
    if count == 1 and gains[0] >= 0:  # the usual case in a forest
        credit[latents[0]] += gains[0]
        return 0
    best = -1.0
    for index in range(count):
        best = max(best, gains[index])
    if best < 0:
        return -1
    least, ties = best * (1 - TIE), 0
    for index in range(count):
        ties += gains[index] >= least
    share, turn, chosen = best / ties, int(luck * ties), 0
    for index in range(count):
        tied = gains[index] >= least
        credit[latents[index]] += share * tied
        turn -= tied
        chosen += turn >= 0
    return chosen
