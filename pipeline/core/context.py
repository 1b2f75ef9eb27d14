"""What a metric sees: one representation, one seed, and the work that metrics share."""

import inspect
from collections.abc import Callable, Hashable
from functools import cached_property, wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

import numpy as np

from pipeline.core.arrays import Array, read_only
from pipeline.core.errors import NotApplicable
from pipeline.core.factors import Factors
from pipeline.core.latents import Latents
from pipeline.core.representation import Need, Representation
from pipeline.core.seeds import stream
from pipeline.core.splits import Split, Splitter

Options = ParamSpec("Options")
Value = TypeVar("Value")


class Context:
    """The first argument of every metric: the data to score, and seeded randomness.

    Reading `latents`, `factors` or `split` skips the metric, with the reason, if the data cannot provide it.

    Example:
        @metric(scores={"fit": Score()})
        def linear_fit(ctx: Context) -> Result:
            train, test = ctx.split
            model = LinearRegression().fit(ctx.latents[train], ctx.factors.values[train])
            return Result({"fit": max(0, model.score(ctx.latents[test], ctx.factors.values[test]))})

    Attributes:
        data: the whole representation, with its simulator, decoder and peers, if it has any.
        seed: the root of every generator that `rng` gives.
        shuffle: whether `split` shuffles the rows first.
        threads: how many threads a metric may use. No score may depend on it.
    """

    def __init__(
        self, data: Representation, *, seed: int = 0, shuffle: bool = True, threads: int = 1
    ) -> None:
        self.data = data
        self.seed = seed
        self.shuffle = shuffle
        self.threads = threads
        self._shared: dict[Hashable, Any] = {}
        self._shared_by_latents: dict[Hashable, Any] = {}

    def derived(self, data: Representation, seed: int | None = None) -> "Context":
        """A context with the same settings for other data. If its latents are these, so is work on them."""
        seed = self.seed if seed is None else seed
        other = Context(data, seed=seed, shuffle=self.shuffle, threads=self.threads)
        if data.code is self.data.code:
            other._shared_by_latents = self._shared_by_latents
        return other

    def rng(self, *names: object) -> np.random.Generator:
        """A fresh generator for the named purpose, such as ("metric", "factor_vae")."""
        return stream(self.seed, *names)

    @property
    def code(self) -> Latents:
        """The latents as they are held, dense or sparse, with their shape, names and log-variances."""
        if self.data.code is None:
            raise NotApplicable(Need.LATENTS.reason)
        return self.data.code

    @property
    def stored_latents(self) -> Array:
        """Like `latents`, but in their own precision and memory order, so that dense ones are not copied."""
        return self.code.dense

    @property
    def latents(self) -> Array:
        """A read-only (rows, latents) float64 array. See `Latents.dense` for sparse latents."""
        return _in_double_precision(self)

    @property
    def factors(self) -> Factors:
        """The factors' (rows, factors) `values`, with their `names` and `kinds`."""
        if self.data.factors is None:
            raise NotApplicable(Need.FACTORS.reason)
        return self.data.factors

    @cached_property
    def splitter(self) -> Splitter:
        """Divides the rows, keeping groups whole. `splitter.within(train)` divides the training rows."""
        return Splitter(np.arange(self.code.shape[0]), self.data.groups)

    @cached_property
    def split(self) -> Split:
        """The numbers of the training rows and of the held-out rows: the test rows, or else a third."""
        if (held_out := self.data.test_rows) is not None:
            return read_only(np.flatnonzero(~held_out)), read_only(np.flatnonzero(held_out))
        return self.splitter.holdout(self.rng("split") if self.shuffle else None)

    @cached_property
    def folds(self) -> list[Split]:
        """Five splits that hold out each row once. With test rows there is only `split`."""
        if self.data.test_rows is not None:
            return [self.split]
        return self.splitter.folds(self.rng("folds") if self.shuffle else None)

    def require(self, *, latents: int = 0, factors: int = 0) -> None:
        """Skips the metric unless there are this many latents and factors."""
        if latents and (found := self.code.shape[1]) < latents:
            raise NotApplicable(f"needs at least {latents} latents, and has {found}")
        if factors and (found := len(self.factors.names)) < factors:
            raise NotApplicable(f"needs at least {factors} factors, and has {found}")


def shared(
    function: Callable[Concatenate[Context, Options], Value],
) -> Callable[Concatenate[Context, Options], Value]:
    """Makes `function(ctx, ...)` run once for each context and arguments, however many metrics call it.

    The arguments must be hashable. Callers get the same object, so they must not change it; an array is
    made read-only. For random numbers, call `ctx.rng` with a name of the function's own: a generator
    passed in by a metric would make the result depend on which metric came first.

    Example:
        @shared
        def principal_axes(ctx: Context, count: int) -> np.ndarray:
            return np.linalg.svd(ctx.latents - ctx.latents.mean(axis=0), full_matrices=False).Vh[:count]
    """
    return _cached(function, lambda ctx: ctx._shared)


def shared_by_latents(
    function: Callable[Concatenate[Context, Options], Value],
) -> Callable[Concatenate[Context, Options], Value]:
    """Like `shared`, for a function that reads only the latents: no factors, split or random numbers.

    Calibration's shuffles then reuse its result.
    """
    return _cached(function, lambda ctx: ctx._shared_by_latents)


def _cached(
    function: Callable[Concatenate[Context, Options], Value], store: Callable[[Context], dict[Hashable, Any]]
) -> Callable[Concatenate[Context, Options], Value]:
    declared = list(inspect.signature(function).parameters.values())[1:]

    @wraps(function)
    def cached(ctx: Context, /, *args: Options.args, **kwargs: Options.kwargs) -> Value:
        by_name = (kwargs.get(later.name, later.default) for later in declared[len(args) :])
        key = (function, *args, *by_name)
        if key not in (known := store(ctx)):
            value: Any = function(ctx, *args, **kwargs)
            known[key] = read_only(value) if isinstance(value, np.ndarray) else value
        return known[key]

    return cached


@shared_by_latents
def _in_double_precision(ctx: Context) -> Array:
    return read_only(np.ascontiguousarray(ctx.stored_latents, dtype=np.float64))
