"""What the two kernels have in common.

Kernels allocate nothing: NumPy hands them their scratch space. So they can do without numba's reference
counting, which costs more than a small node's whole split, and they compile in half the time.
"""

from collections.abc import Callable
from hashlib import sha256
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

from pipeline.core.arrays import Array

TIE = 1e-10  # gains this close differ only by the order of their sums


def compiled(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Machine code that releases the GIL, kept on disk if numba finds somewhere to write."""
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:
        return numba.njit(function, **options)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """numba notices edits only in a function's own file, so a kernel is cached under its folder's digest."""
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{sha256(sources).hexdigest()[:8]}"
    return compiled(function, _nrt=False)


routine = register_jitable(error_model="numpy", _nrt=False)  # compiled as a part of the kernels that call it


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
