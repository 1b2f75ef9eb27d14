"""Worlds of discrete factors, as the standard image sets have."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Encoder, Factors, InputError, Kind, SampledWorld
from pipeline.core.arrays import Array
from pipeline.core.errors import unknown_name
from pipeline.core.options import Positive

PRESETS = {
    "dsprites": {"shape": 3, "scale": 6, "orientation": 40, "x": 32, "y": 32},
    "shapes3d": {"floor_hue": 10, "wall_hue": 10, "object_hue": 10, "scale": 8, "shape": 4, "azimuth": 15},
    "mpi3d": {"color": 6, "shape": 6, "size": 2, "camera": 3, "background": 3, "x": 40, "y": 40},
    "cars3d": {"elevation": 4, "azimuth": 24, "model": 183},
    "smallnorb": {"category": 5, "instance": 5, "elevation": 9, "azimuth": 18, "lighting": 6},
}

Sizes = Annotated[list[Annotated[int, Field(ge=2, le=1024)]], Field(min_length=1)]
Pair = Annotated[list[Annotated[int, Field(ge=0)] | str], Field(min_length=2, max_length=2)]


@dataclass(frozen=True, kw_only=True)
class DiscreteFactors(SampledWorld):
    """Factors that each take evenly spaced values on [0, 1]. A value's number, from 0, is its level.

    With `sigma`, the values a and b of the `pair` are drawn with weight exp(-(a - b)² / (2 sigma²)), as by
    Träuble et al. (2021).
    """

    sigma: Positive | None = None
    pair: Pair | None = None

    default_pair: ClassVar[Sequence[int | str]] = (0, 1)

    @abstractmethod
    def factor_sizes(self) -> Mapping[str, int]:
        """Return each factor's name and number of values, in order."""

    def unordered_factors(self) -> Sequence[str]:
        """Return the names of the factors whose values have no order."""
        return ()

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return self.values_of(self.draw_levels(rows, rng, self.sigma))

    def describe(self, values: Array) -> Factors:
        sizes, unordered = self.factor_sizes(), self.unordered_factors()
        kinds = {name: Kind.CATEGORICAL if name in unordered else Kind.DISCRETE for name in sizes}
        levels = {
            name: {level / (size - 1): str(level) for level in range(size)} for name, size in sizes.items()
        }
        return replace(Factors.of(values, list(sizes), kinds), labels=levels)

    def facts(self, values: Array) -> Mapping[str, float]:
        if not self.sigma or not np.ptp(values[:, self.pair_columns], axis=0).all():
            return {}
        return {"realised_correlation": float(np.corrcoef(values[:, self.pair_columns].T)[0, 1])}

    def draw_levels(self, rows: int, rng: np.random.Generator, sigma: float | None) -> Array:
        """Return (rows, factors) levels. They are independent if `sigma` is None."""
        levels = rng.integers(self.level_counts, size=(rows, len(self.level_counts)))
        if sigma:
            weights = np.exp(self.pair_log_weights(sigma))
            cells = rng.choice(weights.size, rows, p=weights.ravel() / weights.sum())
            levels[:, self.pair_columns] = np.column_stack(np.unravel_index(cells, weights.shape))
        return levels

    def pair_log_weights(self, sigma: float) -> Array:
        """Return the log-weight of each level of the pair's first factor with each level of its second."""
        first, second = (np.linspace(0, 1, size) for size in self.level_counts[self.pair_columns])
        return -(((first[:, None] - second) / sigma) ** 2) / 2

    def values_of(self, levels: Array) -> Array:
        return levels / (self.level_counts - 1)

    def levels_of(self, values: Array) -> Array:
        """Return the nearest level to each value."""
        return np.rint(values.clip(0, 1) * (self.level_counts - 1)).astype(np.intp)

    @cached_property
    def level_counts(self) -> Array:
        return np.array([*self.factor_sizes().values()])

    @cached_property
    def pair_columns(self) -> list[int]:
        """The positions of the pair's two factors. Raises InputError if they are not two of the factors."""
        names, pair = list(self.factor_sizes()), self.pair or self.default_pair
        for factor in pair:
            if isinstance(factor, str) and factor not in names:
                raise unknown_name("factor in world.pair", factor, names)
        columns = [names.index(factor) if isinstance(factor, str) else factor for factor in pair]
        if (self.sigma or self.pair) and (columns[0] == columns[1] or max(columns) >= len(names)):
            raise InputError(
                f"world.pair must name two different factors, from 0 to {len(names) - 1}, not {columns}."
            )
        return columns


@dataclass(frozen=True)
class Grid(DiscreteFactors):
    """Discrete factors with the sizes of a standard image set, and no images."""

    preset: Literal["dsprites", "shapes3d", "mpi3d", "cars3d", "smallnorb"] = "dsprites"
    sizes: Sizes | None = None

    own_axis: ClassVar[Mapping[str, Sequence[float]]] = {"sigma": [0.1, 0.2, 0.4, 0.7]}

    def __post_init__(self) -> None:
        _ = self.pair_columns  # which checks the pair

    def factor_sizes(self) -> Mapping[str, int]:
        if self.sizes is None:
            return PRESETS[self.preset]
        return {f"factor_{index}": size for index, size in enumerate(self.sizes)}

    def check(self, encoder: Encoder) -> Sequence[str]:
        self.require_observations(encoder, instead=self.preset)
        return super().check(encoder)
