"""Worlds of continuous factors on [0, 1]."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from pydantic import Field

from pipeline.core import Factors, Kind, SampledWorld
from pipeline.core.arrays import Array
from pipeline.core.options import Share

NAMES = ("shape", "size", "color", "position")
SHAPE, COLOR = NAMES.index("shape"), NAMES.index("color")
MOST_FACTORS = 1024


@dataclass(frozen=True)
class Independent(SampledWorld):
    """Independent uniform factors."""

    factors: Annotated[int, Field(ge=1, le=MOST_FACTORS)] = 4

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.random((rows, self.factors))

    def describe(self, values: Array) -> Factors:
        names = [NAMES[j] if j < len(NAMES) else f"factor_{j}" for j in range(self.factors)]
        return Factors.of(values, names, dict.fromkeys(names, Kind.CONTINUOUS))


@dataclass(frozen=True)
class Correlated(Independent):
    """Uniform factors, with color = rho * shape + (1 - rho) * color."""

    factors: Annotated[int, Field(ge=COLOR + 1, le=MOST_FACTORS)] = 4
    rho: Share = 0.5

    own_axis: ClassVar[Mapping[str, Sequence[float]]] = {"rho": np.linspace(0, 0.95, 9).round(5).tolist()}

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        values = super().sample(rows, rng)
        values[:, COLOR] = self.rho * values[:, SHAPE] + (1 - self.rho) * values[:, COLOR]
        return values

    def facts(self, values: Array) -> Mapping[str, float]:
        return {"realised_correlation": float(np.corrcoef(values[:, SHAPE], values[:, COLOR])[0, 1])}
