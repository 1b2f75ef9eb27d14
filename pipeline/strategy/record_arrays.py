"""Strategy records as arrays. Families, instances and strategies are numbered in sorted order."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np

from pipeline.core import Note
from pipeline.core.arrays import Array


@dataclass(frozen=True, eq=False)
class Traces:
    """One row per record. Equal numbers in `instance`, `prompt` or `label_set` imply the same family."""

    family: Array
    instance: Array
    template: Array
    prompt: Array
    split: Array
    label_set: Array
    labels: Array  # (records, slots) bool: slot j is the j-th strategy of the record's own family

    def __len__(self) -> int:
        return len(self.family)

    def take(self, rows: Array) -> Self:
        return type(self)(*(getattr(self, column.name)[rows] for column in fields(self)))


@dataclass(frozen=True, eq=False)
class Observed(Traces):
    posterior: Array  # (records, latents)
    router: Array  # (records, latents); a row of zeros where the record has none


@dataclass(frozen=True, eq=False)
class Outputs(Traces):
    correct: Array  # whether it follows a strategy, or has the right answer all the same
    random_fit: Array  # the chance that random legal moves follow a strategy, or NaN


@dataclass(frozen=True, eq=False)
class Forced(Outputs):
    latent: Array
    route: Array  # the probability of that latent under the record's own router, or NaN


@dataclass(frozen=True, eq=False)
class Routed(Outputs):
    draw: Array  # equal numbers imply the same family and the same latent
    is_source: Array  # whether the latent was drawn for this record's instance


@dataclass(frozen=True)
class Example:
    latent: int
    family: str
    kind: str
    strategies: tuple[str, ...]
    trace: str


@dataclass(frozen=True, eq=False)
class Records:
    observed: Observed
    forced: Forced
    routed: Routed
    latents: int
    families: tuple[str, ...]
    strategies: tuple[tuple[str, ...], ...]  # of each family, slot by slot
    splits: tuple[str, ...]
    examples: tuple[Example, ...]
    sampling: tuple[str, ...]  # the ways of sampling that the outputs name
    notes: tuple[Note, ...]
    embeddings: Array | None = None  # (observed records, width)
    clustered: bool = False  # whether the posteriors are clusters of the embeddings

    def where(self, chosen: Callable[[Traces], Array]) -> Self:
        """Return the records for which `chosen` is true, without their embeddings."""
        parts = {name: getattr(self, name) for name in ("observed", "forced", "routed")}
        kept = {name: traces.take(np.flatnonzero(chosen(traces))) for name, traces in parts.items()}
        return replace(self, embeddings=None, **kept)

    @property
    def names(self) -> list[str]:
        """The strategies of all families; equal names are the same strategy."""
        return sorted(set().union(*self.strategies))

    @cached_property
    def columns(self) -> list[list[int]]:
        """For each family, the place of each of its strategies among `names`."""
        place = {name: at for at, name in enumerate(self.names)}
        return [[place[name] for name in names] for names in self.strategies]

    @property
    def strategy_counts(self) -> Array:
        return np.array([len(names) for names in self.strategies])
