"""The user's own function as an encoder."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import Data, Encoder, Fit, InputError, Latents, Model, Representation, Store
from pipeline.core.arrays import Array, as_array
from pipeline.core.options import Count
from pipeline.core.rows import Rows, joined_rows
from pipeline.core.seeds import stream
from pipeline.core.sparse_arrays import as_sparse, is_sparse
from pipeline.encoders.imports import listed_files, option_target, source_files

STORED_AS = "latents"


@dataclass(frozen=True)
class Python(Encoder):
    """Your own function, from a batch of observations to its latents."""

    function: str
    decoder: str | None = None
    files: list[str] | str | None = None
    batch_size: Count = 256
    params: dict[str, Any] | None = None

    def __post_init__(self) -> None:
        listed_files(self.files)
        for option, name in self._functions().items():
            if not callable(option_target(name, option)):
                raise InputError(f"encoder.{option}={name} is not a function.")
        if self.params and (signature := _signature(option_target(self.function, "function"))):
            try:
                signature.bind("batch", **self.params)
            except TypeError as error:
                raise InputError(
                    f"{self.function} cannot take encoder.params={self.params}: {error}."
                ) from error

    def input_files(self) -> Sequence[Path]:
        sources = [file for option, name in self._functions().items() for file in source_files(name, option)]
        return list(dict.fromkeys([*sources, *listed_files(self.files)]))

    def fit(self, inputs: Rows, rng: np.random.Generator) -> Model:
        def encode(observations: Array, rng: np.random.Generator) -> Array:
            latents = self._apply("function", observations)
            return latents if is_sparse(latents) else latents.reshape(latents.shape[0], -1)

        return Model(encode, partial(self._decode, shape=inputs.shape[1:]) if self.decoder else None)

    def represent(self, model: Model, data: Data, seed: int, member: int, store: Store) -> Representation:
        """Return the data's rows as the function encodes them. It is called only if they are not stored."""
        if stored := store.read(STORED_AS):
            latents = _restored(stored.weights)
        else:
            latents = model.latents_of(data.inputs(self.reads), stream(seed, "encoding", member))
            store.write(STORED_AS, Fit(_as_arrays(latents)))
        return model.represent(data, self.reads, latents)

    def _functions(self) -> dict[str, str]:
        return {"function": self.function} | ({"decoder": self.decoder} if self.decoder else {})

    def _decode(self, latents: Array, shape: tuple[int, ...]) -> Array:
        decoded = as_array(self._apply("decoder", latents), "decoded rows")
        if decoded[0].size != np.prod(shape):
            raise InputError(f"{self.decoder} must return rows of shape {shape}, not {decoded.shape[1:]}.")
        return decoded.reshape(len(latents), *shape)

    def _apply(self, option: str, rows: Array) -> Array:
        name = self._functions()[option]
        function, outputs, params = option_target(name, option), [], self.params or {}
        if option == "decoder":  # it is given only the arguments that it names
            named = signature.parameters if (signature := _signature(function)) else ()
            params = {key: value for key, value in params.items() if key in named}
        for start in range(0, rows.shape[0], self.batch_size):
            # Copied both ways: the function may write to its input, or reuse its output's memory.
            batch = rows[start : start + self.batch_size].copy()
            output = function(batch, **params)
            if isinstance(output, tuple | dict):
                raise InputError(f"{name} returned a {type(output).__name__}; it must return one array.")
            outputs.append(
                as_sparse(output) if is_sparse(output) else as_array(output, f"outputs of {name}").copy()
            )
            if outputs[-1].shape[:1] != batch.shape[:1] or outputs[-1].shape[1:] != outputs[0].shape[1:]:
                raise InputError(
                    f"{name} returned shape {outputs[-1].shape} for a batch of {batch.shape[0]} rows. "
                    "It must return one row for each, always of the same width."
                )
        return joined_rows(outputs)


def _signature(function: Any) -> inspect.Signature | None:
    try:
        return inspect.signature(function)
    except ValueError:  # some compiled functions have none
        return None


def _as_arrays(latents: Latents) -> dict[str, Array]:
    if not latents.is_sparse:
        return {"values": latents.values}
    return {
        name: np.asarray(getattr(latents.values, name)) for name in ("data", "indices", "indptr", "shape")
    }


def _restored(arrays: Mapping[str, Array]) -> Latents:
    if "values" in arrays:
        return Latents.of(arrays["values"])
    from scipy.sparse import csc_array

    return Latents.of(
        csc_array((arrays["data"], arrays["indices"], arrays["indptr"]), tuple(arrays["shape"]))
    )
