"""A small data set, and ways to read it back."""

import numpy as np
import pandas as pd
import pytest

from pipeline.core import InputError
from pipeline.encoders.recorded import Recorded
from pipeline.worlds.file import File

ROWS = 60
_rng = np.random.default_rng(0)
FACTORS = pd.DataFrame(
    {
        "shape": _rng.choice(["ball", "cube", "flat cône"], ROWS),
        "size": _rng.random(ROWS) * 3000,
        "count": _rng.integers(0, 5, ROWS),
    }
)
LATENTS = pd.DataFrame(_rng.normal(size=(ROWS, 4)), columns=["z0", "z1", "z2", "z3"])
BOTH = LATENTS.join(FACTORS)
IDS = pd.Index([f"cell-{number}" for number in range(ROWS)])
ORDER = _rng.permutation(ROWS)

Z = LATENTS.to_numpy()
F = np.column_stack([np.unique(FACTORS["shape"], return_inverse=True)[1], FACTORS["size"], FACTORS["count"]])


def read(path, factors=None, **options):
    return File(path=str(path), factors=factors and str(factors), **options).load(0, 0)


def summary(path, factors=None, **options):
    """What the command prints before it scores."""
    return "\n".join(File(path=path, factors=factors, **options).check(Recorded()))


def refusal(path, factors=None, **options):
    with pytest.raises(InputError) as caught:
        read(path, factors, **options)
    return str(caught.value)


def assert_clean(data, rows=slice(None)):
    """Every value is the one that was saved, to the last bit."""
    np.testing.assert_array_equal(data.latents.values, Z[rows])
    np.testing.assert_array_equal(data.factors.values, F[rows])
