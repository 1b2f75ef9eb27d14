"""Scores a validation loop's batches as `evaluate` scores them all at once."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from pipeline.core import InputError, Latents
from pipeline.core.arrays import as_matrix, column_names
from pipeline.scoring.library import MetricList, evaluate, requests_for
from pipeline.scoring.report import Report


class Evaluator:
    """Collects batches of latents and factors, and scores them together. Its arguments are `evaluate`'s.

    It holds a copy of every row in main memory until `reset`, and sees only its own process's batches.

    Example:
        evaluator = Evaluator(["mig", "dci"])
        for images, factors in validation_batches:
            evaluator.update(model.encode(images), factors)
        scores = evaluator.compute().scores
        evaluator.reset()
    """

    def __init__(
        self,
        metrics: MetricList | None = None,
        *,
        protocol: str = "default",
        seed: int = 0,
        shuffle: bool = True,
        calibrate: bool = False,
        factor_names: Sequence[str] | None = None,
        factor_kinds: Mapping[str, str] | None = None,
        workers: int | None = None,
        drop_collapsed: bool = False,
        best_latents: bool | None = None,
    ) -> None:
        if isinstance(metrics, Iterator):
            metrics = list(metrics)
        requests_for("mig" if metrics is None else metrics, protocol)  # a typo must not cost an epoch
        self._options: dict[str, Any] = {
            "metrics": metrics,
            "protocol": protocol,
            "seed": seed,
            "shuffle": shuffle,
            "calibrate": calibrate,
            "factor_names": factor_names,
            "factor_kinds": factor_kinds,
            "workers": workers,
            "drop_collapsed": drop_collapsed,
            "best_latents": best_latents,
        }
        self._batches: list[dict[str, Any]] = []

    def update(
        self,
        latents: Any,
        factors: Any = None,
        *,
        logvar: Any = None,
        groups: Any = None,
        test_rows: Any = None,
        nuisance: Any = None,
    ) -> None:
        """Add a batch: (rows, columns) tensors on any device, arrays, sparse matrices or data frames.

        The arguments are those of `evaluate`. A group's label means the same in every batch.

        Raises:
            ValueError: if the rows do not pair up, or the columns differ from the first batch's. The batch
                is then not added.
        """
        if isinstance(latents, Latents) or not _is_frame(latents):
            code = Latents.of(latents, logvar)
            batch = {"latents": code.values.copy(), "logvar": _copied(code.logvar, "log-variances")}
        else:
            batch = {"latents": _copied(latents, "latents"), "logvar": _copied(logvar, "log-variances")}
        beside = {"factors": factors, "groups": groups, "test_rows": test_rows, "nuisance": nuisance}
        batch |= {name: _copied(values, name) for name, values in beside.items()}
        batch = {name: part for name, part in batch.items() if part is not None}
        if len({part.shape[0] for part in batch.values()}) > 1:
            rows = " but ".join(f"{part.shape[0]} rows of {name}" for name, part in batch.items())
            raise InputError(f"This batch has {rows}.")
        if self._batches and _columns(batch) != _columns(self._batches[0]):
            raise InputError(
                f"This batch has {_columns(batch)}, but the first had {_columns(self._batches[0])}. "
                "Call reset() before scoring another model."
            )
        self._batches.append(batch)

    def compute(self) -> Report:
        """Return what `evaluate` gives on all the rows so far, in their order. They are kept."""
        if not self._batches:
            raise InputError("There is nothing to score: call update(latents, factors) first.")
        parts = {name: _stacked([batch[name] for batch in self._batches]) for name in self._batches[0]}
        return evaluate(**parts, **self._options)

    def reset(self) -> None:
        """Forget the rows, and keep the options."""
        self._batches.clear()


def _is_frame(data: Any) -> bool:
    return column_names(data) is not None or hasattr(data, "iloc")


def _copied(data: Any, what: str) -> Any:
    """Return a data frame or a matrix that shares no memory with `data`, which a loop may overwrite."""
    if data is None:
        return None
    if _is_frame(data):
        frame = data.to_pandas() if hasattr(type(data), "to_pandas") else data.copy()
        return frame.to_frame() if frame.ndim == 1 else frame
    matrix = as_matrix(data, what)
    if isinstance(data, list | tuple) and matrix.dtype.kind == "U":  # NumPy made text of any numbers
        return as_matrix(np.array(data, dtype=object), what)
    return matrix.copy()


def _columns(batch: Mapping[str, Any]) -> str:
    return ", ".join(
        f"{name} {list(part.columns)}" if _is_frame(part) else f"{name} of width {part.shape[1]}"
        for name, part in batch.items()
    )


def _stacked(parts: Sequence[Any]) -> Any:
    if _is_frame(parts[0]):
        import pandas as pd

        unlabelled = all(part.index.equals(pd.RangeIndex(len(part))) for part in parts)
        return pd.concat(parts, ignore_index=unlabelled)
    if all(isinstance(part, np.ndarray) for part in parts):
        return np.concatenate(parts)
    from scipy import sparse

    return sparse.vstack([sparse.csr_array(part) for part in parts])
