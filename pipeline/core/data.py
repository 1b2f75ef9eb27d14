"""What a world loads: rows, with their factors and whatever an encoder may read of them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from pipeline.core.arrays import Array, as_array
from pipeline.core.errors import InputError
from pipeline.core.factors import Factors
from pipeline.core.latents import Latents
from pipeline.core.notes import Note
from pipeline.core.rows import LazyRows, Rows, chosen_rows
from pipeline.core.seeds import stream

if TYPE_CHECKING:
    from pipeline.core.representation import Representation


class Reads(Enum):
    """What an encoder takes as input. A command is refused unless the world `offers` what the encoder reads.

    Example, for an encoder that is a known function of the factors:

        class Squared(Encoder):
            reads = Reads.FACTORS

            def fit(self, inputs, rng):
                return Model(lambda factors, rng: factors**2)
    """

    FACTORS = "factor values"  # (rows, factors), scaled to about [0, 1]
    OBSERVATIONS = "observations"  # (rows, ...), such as images or features
    PAIRS = "pairs of views"  # it is fitted to `ViewPairs`, and then encodes observations
    LATENTS = "latents stored in a file"
    TRACES = "solution traces"  # see `TraceEncoder`


@dataclass(frozen=True)
class ViewPairs:
    """A source of related observations, for an encoder that reads `Reads.PAIRS`."""

    shape: tuple[int, ...]  # of one observation
    draw: Callable[[int, np.random.Generator], tuple[Array, Array]]  # so many rows, and a second view of each
    norm: int = 1  # p, if the density of a second view falls as exp(-|change in the factors|^p)

    @classmethod
    def of_rows(cls, first: Rows, second: Rows) -> "ViewPairs":
        """From two arrays whose rows are views of the same things. Both are loaded at the first draw."""
        if first.shape != second.shape:
            raise InputError(
                f"The observations have shape {first.shape} and their second views {second.shape}. "
                "Each row needs a second view of its own shape."
            )
        loaded = cache(lambda: (as_array(first[:], "observations"), as_array(second[:], "second views")))

        def draw(count: int, rng: np.random.Generator) -> tuple[Array, Array]:
            # A row that came twice would be its own negative example.
            rows = rng.choice(first.shape[0], count, replace=count > first.shape[0])
            return loaded()[0][rows], loaded()[1][rows]

        return cls(first.shape[1:], draw)


class Sampler(Protocol):
    """A source of fresh rows, for training and for interventions. Every `SampledWorld` is one."""

    def sample(self, rows: int, rng: np.random.Generator) -> Array: ...

    def observe(self, values: Array) -> Array: ...

    def view_pairs(self) -> ViewPairs: ...

    def training_world(self) -> "Sampler": ...


@dataclass(frozen=True, eq=False, kw_only=True)
class Data:
    """The rows to score, before any encoder has seen them. Give the fields that the world has.

    Example:
        Data(observations=features, factors=Factors.of(species), groups=sites)

    Attributes:
        factors: the ground truth of each row.
        observations: (rows, ...) images or features. A sampler renders its own.
        views: a second view of each observation.
        latents: the latents of a model that has already run.
        factor_values: what `Reads.FACTORS` reads: (rows, factors) values, scaled to about [0, 1].
        groups: a label for each row. Rows with the same label are never split apart.
        implied_groups: labels that the data suggest, which the default protocol uses if there are no groups.
        test_rows: true for the rows that encoders and predictors must not learn from.
        nuisance: what the latents should not hold, such as a batch.
        dictionary, true_dictionary: a sparse autoencoder's directions and the true ones, one in each row.
        sampler: draws more rows like these.
        peers: returns other models' data for the same rows, in the same order.
        task: for `Reads.TRACES`, the problems and their solutions.
        records: builds the strategy records of these rows, given their representation.
        source: tells these rows from any others that the same world loads, such as a peer's.
        facts: measurements to log beside the parameters.
        focus: a factor whose own scores are shown beside the means.
        notes: sentences to show beside the scores.
    """

    factors: Factors | None = None
    observations: Rows | None = None
    views: Rows | None = None
    latents: Latents | None = None
    factor_values: Array | None = None
    groups: Any = None
    implied_groups: Any = None
    test_rows: Any = None
    nuisance: Factors | None = None
    dictionary: Array | None = None
    true_dictionary: Array | None = None
    sampler: Sampler | None = None
    peers: Callable[[], Sequence["Data"]] | None = None
    task: Any = None
    records: Callable[["Representation"], Any] | None = None
    source: str = ""
    facts: Mapping[str, float] = field(default_factory=dict)
    focus: str | None = None
    notes: tuple[Note, ...] = ()

    def inputs(self, reads: Reads) -> Rows:
        """Return what such an encoder encodes, for every row. Raises InputError if the data lack it."""
        if reads is Reads.FACTORS and self.factor_values is not None:
            return self.factor_values
        if reads is Reads.LATENTS and self.latents is not None:
            return self.latents.values
        if reads in (Reads.OBSERVATIONS, Reads.PAIRS) and self._observed is not None:
            return self._observed
        raise InputError(f"The encoder reads {reads.value}, and the data have none.")

    def training_rows(self, reads: Reads, seed: int, fresh: int | None = None) -> Rows:
        """Return the rows that an encoder learns from. A sampler draws `fresh` new ones, if that is set."""
        if self.sampler is None:
            return self._without_test_rows(self.inputs(reads))
        origin = self.sampler.training_world()
        if fresh:
            values = origin.sample(fresh, stream(seed, "training"))
            shape = (fresh, *shown(origin, reads, values[:1]).shape[1:])
            return LazyRows(shape, lambda part: shown(origin, reads, values[part]))
        if origin is self.sampler:
            return self._without_test_rows(self.inputs(reads))
        return shown(origin, reads, origin.sample(self.inputs(Reads.FACTORS).shape[0], stream(seed, "world")))

    def training_pairs(self) -> ViewPairs:
        """Return the pairs of views that an encoder learns from."""
        if self.sampler is not None:
            return self.sampler.training_world().view_pairs()
        if self.views is None:
            raise InputError("The encoder needs pairs of views: name the second views with world.view_key.")
        first, second = map(self._without_test_rows, (self.inputs(Reads.PAIRS), self.views))
        return ViewPairs.of_rows(first, second)

    @cached_property
    def _observed(self) -> Rows | None:
        if self.observations is None and self.sampler is not None and self.factor_values is not None:
            return self.sampler.observe(self.factor_values)
        return self.observations

    def _without_test_rows(self, rows: Rows) -> Rows:
        if self.test_rows is None:
            return rows
        return chosen_rows(rows, np.flatnonzero(~np.asarray(self.test_rows, bool)))


def shown(sampler: Sampler, reads: Reads, values: Array) -> Array:
    """Return what an encoder is given for these factor values: their observations, or the values."""
    return sampler.observe(values) if reads in (Reads.OBSERVATIONS, Reads.PAIRS) else values
