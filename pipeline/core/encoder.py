"""The public bases of encoders, and the arrays that they store."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, final

import numpy as np
from typing_extensions import TypeVar

from pipeline.core.arrays import Array
from pipeline.core.component import Component
from pipeline.core.data import Data, Reads
from pipeline.core.model import Curves, Model
from pipeline.core.notes import Note
from pipeline.core.representation import Representation
from pipeline.core.rows import Rows
from pipeline.core.seeds import stream

Inputs = TypeVar("Inputs", default=Rows)
Fitted = TypeVar("Fitted", default=Model)


@dataclass(frozen=True, eq=False)
class Fit:
    """Named arrays that can be stored: what an encoder has learned by one step, or has computed with it."""

    weights: Mapping[str, Array]  # arrays of numbers or text, never of Python objects
    curves: Curves = field(default_factory=dict)
    notes: tuple[Note, ...] = ()


class Store:
    """Keeps arrays by name between commands. This base keeps nothing, which is what the library uses."""

    def read(self, name: str) -> Fit | None:
        """Return what was last written under this name, or None."""
        return None

    def write(self, name: str, fit: Fit) -> None:
        """Store the arrays, whole or not at all."""


class Encoder(Component, ABC, Generic[Inputs, Fitted]):
    """A way to turn inputs into latents. Subclass it and write `fit`.

    It is fitted afresh in each cell. If fitting is slow, subclass `StoredEncoder` instead.

    Example:

        @dataclass(frozen=True)
        class Projected(Encoder):
            latents: int = 3

            def fit(self, inputs, rng):
                directions = rng.standard_normal((inputs.shape[1], self.latents))
                return Model(lambda batch, rng: batch @ directions)
    """

    reads: ClassVar[Reads] = Reads.OBSERVATIONS

    @abstractmethod
    def fit(self, inputs: Inputs, rng: np.random.Generator) -> Fitted:
        """Return the model learned from `inputs`, taking all randomness from `rng`.

        `inputs` has a `shape` and may lie on disk: `inputs[:]` loads it, and `inputs[:100]` some rows.
        """

    def training_inputs(self, data: Data, seed: int) -> Any:
        """Return what `fit` is given. It holds none of the data's test rows."""
        if self.reads is Reads.PAIRS:
            return data.training_pairs()
        return data.training_rows(self.reads, seed, self.fresh_rows())

    def represent(self, model: Any, data: Data, seed: int, member: int, store: Store) -> Representation:
        """Return the data's rows as the fitted model encodes them.

        `member` numbers the models of one seed: 0 is scored, and the others are its peers. `store` belongs
        to this model and these rows, so an encoder that is slow to run can keep its outputs there.
        """
        latents = model.latents_of(data.inputs(self.reads), stream(seed, "encoding", member))
        return model.represent(data, self.reads, latents)

    def fresh_rows(self) -> int | None:
        """Return how many rows a sampled world should draw for fitting, or None to fit to the scored rows."""
        return None

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise InputError if observations of this shape, that of one row, cannot be encoded."""


class StoredEncoder(Encoder[Inputs, Fitted]):
    """An encoder that is trained once for each world, seed and set of options. Write `train` and `restore`.

    Example:

        class Centred(StoredEncoder):
            def train(self, inputs, rng, steps):
                yield Fit({"mean": inputs[:].mean(axis=0)})

            def restore(self, fit, inputs):
                return Model(lambda batch, rng: batch - fit.weights["mean"])
    """

    @abstractmethod
    def train(self, inputs: Inputs, rng: np.random.Generator, steps: Sequence[int]) -> Iterable[Fit]:
        """Yield the fit at each of `steps`, which rise. No fit may depend on which others are asked for.

        An encoder that has no checkpoints is asked for one step, and yields one fit.
        """

    @abstractmethod
    def restore(self, fit: Fit, inputs: Inputs) -> Fitted:
        """Return the model of a fit, without learning anything. `inputs` are those that `train` was given."""

    def scored_step(self) -> int:
        """Return the step of training whose fit is scored."""
        return 0

    def starts_from(self) -> "StoredEncoder[Any, Any] | None":
        """Return the encoder, a dataclass, whose fit this one goes on from. Equal ones share one fit."""
        return None

    def resume(
        self, inputs: Inputs, rng: np.random.Generator, steps: Sequence[int], store: Store, base: Fit | None
    ) -> Iterable[Fit]:
        """Like `train`, for a long training: it may save its state in `store`, and go on from there.

        `base` is the fit of `starts_from()`.
        """
        return self.train(inputs, rng, steps)

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "fit" in vars(cls):
            raise TypeError(f"{cls.__name__}.fit would not be stored. Write train and restore in its place.")

    @final
    def fit(self, inputs: Inputs, rng: np.random.Generator) -> Fitted:
        return self.restore(self._trained(inputs, rng), inputs)

    def _trained(self, inputs: Inputs, rng: np.random.Generator) -> Fit:
        base = self.starts_from()
        (fit,) = self.resume(
            inputs, rng, [self.scored_step()], Store(), base._trained(inputs, rng) if base else None
        )
        return fit
