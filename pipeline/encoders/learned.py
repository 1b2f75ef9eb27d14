"""Encoders that scikit-learn fits to the observations, without seeing the factors."""

import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pipeline.core import Encoder, InputError, Model, Note
from pipeline.core.arrays import Array, as_array
from pipeline.core.encoder import Fit, StoredEncoder
from pipeline.core.options import Count
from pipeline.core.rows import Rows
from pipeline.core.seeds import integer_seed
from pipeline.core.threads import serial_maths
from pipeline.encoders.imports import listed_files, option_target, source_files
from pipeline.training.rows import random_rows

MOST_FIT_BYTES = 384 * 2**20  # 24,576 images of 64 x 64 in float32
MOST_DIRECT_SIZE = 1024  # up to this many rows or features, a full decomposition is cheap
ICA_ITERATIONS = 1000


@dataclass(frozen=True)
class Pca(StoredEncoder):
    """The leading principal components of the observations."""

    components: Count = 10

    def train(self, inputs: Rows, rng: np.random.Generator, steps: Sequence[int]) -> list[Fit]:
        sample = _sample(inputs, rng)
        with _recorded_warnings() as told:
            weights = self.learn(sample, integer_seed(rng))
        return [Fit(weights, notes=tuple(told))]

    def learn(self, sample: Array, seed: int) -> dict[str, Array]:
        """Return the arrays learned from flattened rows, which it may overwrite."""
        from sklearn.decomposition import PCA

        if not np.ptp(sample, axis=0).any():
            raise InputError("Every observation is the same, so there are no components to find.")
        count = min(self.components, *sample.shape)
        # Both solvers are exact. The randomised one would mix components of nearly equal variance.
        direct = sample.nbytes <= MOST_FIT_BYTES / 4 and min(sample.shape) <= MOST_DIRECT_SIZE
        solver = "full" if direct or count == min(sample.shape) else "arpack"
        pca = PCA(count, svd_solver=solver, copy=False, random_state=seed).fit(sample)
        # Past the data's rank a component is rounding error, which scores would scale up into a signal.
        spreads = np.sqrt(pca.explained_variance_)
        rounding = (spreads[0] + np.linalg.norm(pca.mean_)) * np.finfo(sample.dtype).eps
        rank = max(1, int((spreads > rounding * math.sqrt(max(sample.shape))).sum()))
        return {"mean": pca.mean_, "axes": pca.components_[:rank].copy(order="K")}

    def restore(self, fit: Fit, inputs: Rows) -> Model:
        mean, axes = fit.weights["mean"], fit.weights["axes"]

        def encode(batch: Array, rng: np.random.Generator) -> Array:
            with serial_maths():
                return _projected(batch.reshape(len(batch), -1).astype(axes.dtype), mean, axes)

        def decode(latents: Array) -> Array:
            with serial_maths():
                return (latents @ axes + mean).reshape(len(latents), *inputs.shape[1:])

        return Model(encode, decode, fit.notes)


@dataclass(frozen=True)
class Ica(Pca):
    """Independent components of the observations, by FastICA on the leading principal components."""

    def learn(self, sample: Array, seed: int) -> dict[str, Array]:
        from sklearn.decomposition import FastICA

        weights = super().learn(sample.copy(), seed)
        principal = _projected(sample, **weights).astype(np.float64)
        ica = FastICA(max_iter=ICA_ITERATIONS, random_state=seed).fit(principal)
        return weights | {"centre": ica.mean_, "unmixing": ica.components_, "mixing": ica.mixing_}

    def restore(self, fit: Fit, inputs: Rows) -> Model:
        pca = super().restore(fit, inputs)
        centre, unmixing, mixing = (fit.weights[name] for name in ("centre", "unmixing", "mixing"))

        def encode(batch: Array, rng: np.random.Generator) -> Array:
            principal = pca.encode(batch, rng)
            with serial_maths():
                return (principal - centre).astype(principal.dtype) @ unmixing.T

        def decode(latents: Array) -> Array:
            assert pca.decode
            with serial_maths():
                return pca.decode(latents @ mixing.T + centre)

        return Model(encode, decode, fit.notes)


@dataclass(frozen=True)
class Sklearn(Encoder):
    """Any scikit-learn transformer, fitted to the observations."""

    transformer: str
    params: dict[str, Any] | None = None
    files: list[str] | str | None = None

    def __post_init__(self) -> None:
        listed_files(self.files)
        if not hasattr(self._unfitted(), "transform"):
            raise InputError(f"encoder.transformer={self.transformer} has no transform method.")

    def input_files(self) -> Sequence[Path]:
        return [*source_files(self.transformer, "transformer"), *listed_files(self.files)]

    def fit(self, inputs: Rows, rng: np.random.Generator) -> Model:
        sample = _sample(inputs, rng)
        precision = sample.dtype
        with _recorded_warnings() as told:
            transformer = self._fitted(sample, integer_seed(rng))

        def encode(batch: Array, rng: np.random.Generator) -> Array:
            with serial_maths():
                latents = transformer.transform(batch.reshape(len(batch), -1).astype(precision))
            return as_array(latents, "latents")

        def decode(latents: Array) -> Array:
            with serial_maths():
                decoded = transformer.inverse_transform(latents)
            return as_array(decoded, "decoded rows").reshape(len(latents), *inputs.shape[1:])

        return Model(encode, decode if hasattr(transformer, "inverse_transform") else None, tuple(told))

    def _fitted(self, sample: Array, seed: int) -> Any:
        transformer = self._unfitted()
        params = transformer.get_params() if hasattr(transformer, "get_params") else {}
        unseeded = [key for key, value in params.items() if key.endswith("random_state") and value is None]
        if unseeded:
            transformer.set_params(**dict.fromkeys(unseeded, seed))
        transformer.fit(sample)
        return transformer

    def _unfitted(self) -> Any:
        from sklearn.base import BaseEstimator, clone

        named, params = option_target(self.transformer, "transformer"), self.params or {}
        try:
            return clone(named).set_params(**params) if isinstance(named, BaseEstimator) else named(**params)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"Cannot make {self.transformer} with encoder.params={params}: {error}"
            ) from error


def _projected(rows: Array, mean: Array, axes: Array) -> Array:
    return rows @ axes.T - mean[None] @ axes.T  # centring afterwards saves a copy of the rows


@contextmanager
def _recorded_warnings() -> Iterator[list[Note]]:
    """Run a fit on one thread. Afterwards the list holds its warnings, such as that it did not converge."""
    told: list[Note] = []
    with serial_maths(), warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield told
    told += dict.fromkeys(
        Note("fit_warning", f"While fitting the encoder: {warning.message}", "warning") for warning in caught
    )


def _sample(inputs: Rows, rng: np.random.Generator) -> Array:
    """Flattened rows: all of them in float64 if they fit in MOST_FIT_BYTES, or else a sample in float32."""
    rows, features = inputs.shape[0], math.prod(inputs.shape[1:])
    precision = np.dtype(np.float64 if rows * features * 8 <= MOST_FIT_BYTES else np.float32)
    count = min(rows, max(2, MOST_FIT_BYTES // (features * precision.itemsize)))
    return random_rows(inputs, count, precision, rng).reshape(count, features)
