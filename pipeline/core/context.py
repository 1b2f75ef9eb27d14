"""What a metric sees: one representation, one seed, and the work that metrics share."""

import inspect
from collections.abc import Callable, Hashable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from pipeline.core.arrays import Array, read_only
from pipeline.core.errors import NotApplicable
from pipeline.core.factors import Factors
from pipeline.core.representation import Need, Representation
from pipeline.core.seeds import stream

Options = ParamSpec("Options")
Value = TypeVar("Value")

LEAST_ROWS_TO_SPLIT = 6


class Context:
    def __init__(
        self, data: Representation, *, seed: int = 0, shuffle: bool = True, threads: int = 1
    ) -> None:
        self.data = data
        self.seed = seed
        self.shuffle = shuffle
        self.threads = threads
        self._shared: dict[Hashable, Any] = {}

    def rng(self, *names: object) -> np.random.Generator:
        """A fresh generator for the named purpose, such as ("metric", "factor_vae")."""
        return stream(self.seed, *names)

    @property
    def stored_latents(self) -> Array:
        """The latents in their own precision, for metrics that widen them block by block."""
        if self.data.latents is None:
            raise NotApplicable(Need.LATENTS.reason)
        return self.data.latents

    @cached_property
    def latents(self) -> Array:
        """(rows, latents) in float64 and row order, so that no score depends on the input's dtype."""
        return read_only(np.ascontiguousarray(self.stored_latents, dtype=np.float64))

    @property
    def factors(self) -> Factors:
        if self.data.factors is None:
            raise NotApplicable(Need.FACTORS.reason)
        return self.data.factors

    @cached_property
    def split(self) -> tuple[Array, Array]:
        """Row numbers of the training two thirds and of the held-out rest."""
        rows = len(self.stored_latents)
        if rows < LEAST_ROWS_TO_SPLIT:
            raise NotApplicable(f"needs at least {LEAST_ROWS_TO_SPLIT} rows to hold some out")
        order = read_only(self.rng("split").permutation(rows) if self.shuffle else np.arange(rows))
        return order[: 2 * rows // 3], order[2 * rows // 3 :]

    def require(self, *, latents: int = 0, factors: int = 0) -> None:
        """Skips the metric unless there are this many latents and factors."""
        if latents and (found := self.stored_latents.shape[1]) < latents:
            raise NotApplicable(f"needs at least {latents} latents, and has {found}")
        if factors and (found := len(self.factors.names)) < factors:
            raise NotApplicable(f"needs at least {factors} factors, and has {found}")


def shared(
    function: Callable[Concatenate[Context, Options], Value],
) -> Callable[Concatenate[Context, Options], Value]:
    """Computes `function(ctx, ...)` once per context and arguments.

    It must draw from its own named stream, never its caller's, and callers must not change its result.
    """
    declared = list(inspect.signature(function).parameters.values())[1:]

    @wraps(function)
    def cached(ctx: Context, /, *args: Options.args, **kwargs: Options.kwargs) -> Value:
        by_name = (kwargs.get(later.name, later.default) for later in declared[len(args) :])
        key = (function, *args, *by_name)
        if key not in ctx._shared:
            value: Any = function(ctx, *args, **kwargs)
            ctx._shared[key] = read_only(value) if isinstance(value, np.ndarray) else value
        return ctx._shared[key]

    return cached
