"""A fitted encoder, and how it turns a world's rows into a representation."""

import math
import multiprocessing
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from pipeline.core.arrays import Array, as_array, blocks
from pipeline.core.data import Data, Reads, Sampler, shown
from pipeline.core.latents import Latents
from pipeline.core.metric import Table
from pipeline.core.notes import Note
from pipeline.core.representation import Representation, Simulator
from pipeline.core.rows import Rows, joined_rows
from pipeline.core.sparse_arrays import is_sparse

Curves = Mapping[str, Mapping[int, float]]  # for each term of a loss, its value by step


@dataclass(frozen=True)
class Model:
    """A fitted encoder. Only `encode` is required.

    Attributes:
        encode: Takes a batch of inputs and a generator for any noise, and returns (rows, latents), dense
            or sparse. A row's latents must not depend on the rest of its batch.
        decode: Takes (rows, latents) and returns a batch of inputs. `cg` and `traversal` need it.
        notes: What to say about the fit, beside the scores.
        logvar: Takes a batch of inputs and returns the log-variances of their posteriors, (rows, latents).
        curves: The terms of the loss, each as {step: value}.
        artifacts: Takes the scored inputs and returns files for the cell's folder, by stem: a `Table`,
            Markdown text, or the bytes of a PNG.

    Example:

        Model(encode=lambda batch, rng: batch @ rotation, decode=lambda latents: latents @ rotation.T)
    """

    encode: Callable[[Array, np.random.Generator], Array]
    decode: Callable[[Array], Array] | None = None
    notes: tuple[Note, ...] = ()
    logvar: Callable[[Array], Array] | None = None
    curves: Curves = field(default_factory=dict)
    artifacts: Callable[[Rows], Mapping[str, Table | str | bytes]] | None = None

    def latents_of(self, inputs: Rows, rng: np.random.Generator) -> Latents:
        """Encode `inputs` in batches that fit in memory, and return their latents and log-variances."""
        means, logvars = [], []
        for rows in _batches(inputs.shape):
            batch = inputs[rows]
            means.append(self.encode(batch, rng))
            if self.logvar:
                logvars.append(self.logvar(batch))
        return Latents.of(joined_rows(means), logvar=joined_rows(logvars) if logvars else None)

    def represent(self, data: Data, reads: Reads, latents: Latents) -> Representation:
        """Return the data's rows under these latents, with all that the metrics may ask of this model."""
        inputs = data.inputs(reads)
        return Representation.of_data(
            data,
            latents,
            inputs=inputs,
            simulator=data.sampler and self._simulator(data.sampler, reads, inputs.shape[1:]),
            decode=self.decode,
            curves=self.curves,
            artifacts=self.artifacts(inputs) if self.artifacts else {},
            notes=self.notes,
        )

    def _simulator(self, sampler: Sampler, reads: Reads, row_shape: tuple[int, ...]) -> Simulator:
        def encode(values: Array, rng: np.random.Generator) -> Array:
            # Images go in blocks, since a metric may ask for more of them than memory holds.
            parts = list(blocks(len(values), math.prod(row_shape))) if len(row_shape) > 1 else []
            batches = (shown(sampler, reads, values[part]) for part in parts or [slice(None)])
            latents = joined_rows([self.encode(batch, rng) for batch in batches])
            return Latents.of(latents).dense if is_sparse(latents) else as_array(latents, "latents")

        return Simulator(sampler.sample, encode)


def _batches(shape: tuple[int, ...]) -> Iterable[slice]:
    """Return slices of the rows to encode at a time, with a progress bar if there are several."""
    batches = list(blocks(shape[0], math.prod(shape[1:])))
    # Bars drawn by several workers would overwrite one another.
    if len(batches) == 1 or multiprocessing.parent_process() is not None:
        return batches
    from rich.console import Console
    from rich.progress import track

    console = Console(stderr=True)
    return track(batches, "Encoding", console=console, transient=True, disable=not console.is_terminal)
