"""The rows that an encoder is fitted to."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from pipeline.core import InputError
from pipeline.core.arrays import Array, as_array, blocks
from pipeline.core.rows import Rows


@dataclass(frozen=True)
class FreshRows:
    """A sampled world's endless supply of observations."""

    shape: tuple[int, ...]  # of one observation
    draw: Callable[[int, np.random.Generator], Array]  # so many new rows


def random_rows(inputs: Rows, count: int, dtype: DTypeLike, rng: np.random.Generator) -> Array:
    """Return `count` different rows in their stored order, reading one block at a time.

    They are random, since files are often sorted by factor and any stride would miss some values.
    Raises InputError if one has a value that is not finite.
    """
    chosen = np.sort(rng.choice(inputs.shape[0], count, replace=False))
    sample = np.empty((count, *inputs.shape[1:]), dtype)
    for batch in blocks(inputs.shape[0], math.prod(inputs.shape[1:])):
        start, stop = np.searchsorted(chosen, [batch.start, batch.stop])
        sample[start:stop] = as_array(inputs[batch], "observations")[chosen[start:stop] - batch.start]
        if not (finite := np.isfinite(sample[start:stop])).all():
            row = chosen[start + np.argwhere(~finite)[0, 0]]
            raise InputError(f"The observations have a missing or infinite value in row {row} (from 0).")
    return sample
