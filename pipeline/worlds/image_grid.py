"""What every grid of images offers: pairs of views, and combinations that training never sees."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Encoder, InputError, Reads, SampledWorld, ViewPairs
from pipeline.core.arrays import Array
from pipeline.core.errors import unknown_name
from pipeline.core.options import Count
from pipeline.core.seeds import stream
from pipeline.worlds.grid import DiscreteFactors

Level = Annotated[int, Field(ge=0)]
Levels = Level | list[Level] | dict[Literal["from", "to"], Level]  # a range includes both its ends
Combination = Annotated[dict[str, Levels], Field(min_length=1)]  # a row is in it if each named factor is

TRIAL_ROWS = 10_000
MOST_REDRAWS = 10_000


@dataclass(frozen=True, kw_only=True)
class ImageGrid(DiscreteFactors):
    """A world with an observation for every combination of its factors. Write `factor_sizes` and `observe`.

    With `score_independent`, only the rows that encoders are fitted to are correlated. A second view differs
    from the first in `changed_factors` factors. Rows in a combination of `hold_out` are never trained on,
    and are the test rows.
    """

    score_independent: bool = False
    changed_factors: Count | Literal["random"] = 1
    hold_out: Combination | list[Combination] | None = None

    offers = SampledWorld.offers | {Reads.PAIRS}
    scoring_options: ClassVar[frozenset[str]] = frozenset({"score_independent"})

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return self.values_of(self.draw_levels(rows, rng, None if self.score_independent else self.sigma))

    def facts(self, values: Array) -> Mapping[str, float]:
        return {} if self.score_independent else super().facts(values)

    def held_out(self, values: Array) -> Array | None:
        return self._is_held_out(self.levels_of(values)) if self.hold_out else None

    def training_world(self) -> SampledWorld:
        return _TrainingRows(self) if self.score_independent or self.hold_out else self

    def training_sample(self, rows: int, rng: np.random.Generator) -> Array:
        """Return factor values for training: correlated if `sigma` is set, and never held out."""
        levels = self._not_held_out(rows, lambda count: self.draw_levels(count, rng, self.sigma)[:, None])
        return self.values_of(levels[:, 0])

    def view_pairs(self) -> ViewPairs:
        def draw(rows: int, rng: np.random.Generator) -> tuple[Array, Array]:
            def pairs(count: int) -> Array:
                first = self.draw_levels(count, rng, self.sigma)
                return np.stack([first, self.second_view(first, rng)], axis=1)

            values = self.values_of(self._not_held_out(rows, pairs))
            return self.observe(values[:, 0]), self.observe(values[:, 1])

        return ViewPairs(self.observation_shape(), draw)

    def second_view(self, levels: Array, rng: np.random.Generator) -> Array:
        """Return the levels of a second view of each row. A factor that changes never keeps its level."""
        rows, factors = levels.shape
        count = self.changed_factors
        counts = rng.integers(1, max(2, factors), (rows, 1)) if count == "random" else count
        changes, second = rng.random(levels.shape).argsort(axis=1) < counts, levels.copy()
        for factor, size in enumerate(self.level_counts):
            changing = np.flatnonzero(changes[:, factor])
            # The largest of log-weights plus Gumbel noise is a draw with those weights.
            draws = rng.gumbel(size=(len(changing), size))
            if self.sigma and factor in self.pair_columns:  # or second views would undo the correlation
                weights, (one, other) = self.pair_log_weights(self.sigma), self.pair_columns
                draws += (
                    weights.T[second[changing, other]] if factor == one else weights[second[changing, one]]
                )
            draws[np.arange(len(changing)), levels[changing, factor]] = -np.inf
            second[changing, factor] = draws.argmax(axis=1)
        return second

    def check(self, encoder: Encoder) -> Sequence[str]:
        _, factors = self.pair_columns, len(self.level_counts)
        if self.changed_factors != "random" and self.changed_factors > factors:
            raise InputError(
                f"world.changed_factors={self.changed_factors}, but there are {factors} factors."
            )
        if self.hold_out:
            rng = stream(0, "check")
            if not self._is_held_out(self.levels_of(self.sample(TRIAL_ROWS, rng))).any():
                raise InputError(f"None of {TRIAL_ROWS:,} rows is in world.hold_out. Hold out more.")
            self.training_sample(1, rng)
        return super().check(encoder)

    def _not_held_out(self, rows: int, draw: Callable[[int], Array]) -> Array:
        """Return (rows, views, factors) levels from `draw`, drawing a row again if any view is held out."""
        levels = draw(rows)
        again = np.arange(rows)
        for _ in range(MOST_REDRAWS):
            again = again[self._is_held_out(levels[again]).any(axis=1)]
            if not len(again):
                return levels
            levels[again] = draw(len(again))
        raise InputError("world.hold_out leaves almost nothing to train on. Hold out less.")

    def _is_held_out(self, levels: Array) -> Array:
        """Return whether each row of levels, along the last axis, is in a held-out combination."""
        held = np.zeros(levels.shape[:-1], bool)
        for combination in self._combinations:
            held |= np.all([chosen[levels[..., factor]] for factor, chosen in combination.items()], axis=0)
        return held

    @cached_property
    def _combinations(self) -> list[dict[int, Array]]:
        """For each held-out combination, and each of its factors by position, which levels are in it."""
        given = [self.hold_out] if isinstance(self.hold_out, dict) else self.hold_out or []
        return [dict(self._chosen(name, levels) for name, levels in each.items()) for each in given]

    def _chosen(self, name: str, levels: Levels) -> tuple[int, Array]:
        sizes = self.factor_sizes()
        if name not in sizes:
            raise unknown_name("factor in world.hold_out", name, sizes)
        last = sizes[name] - 1
        if isinstance(levels, dict):
            numbers = np.arange(levels.get("from", 0), levels.get("to", last) + 1)
        else:
            numbers = np.atleast_1d(levels)
        if not len(numbers) or numbers.max() > last:
            raise InputError(
                f"world.hold_out.{name} cannot be {levels}: its values are numbered 0 to {last}."
            )
        return list(sizes).index(name), np.isin(np.arange(last + 1), numbers)


@dataclass(frozen=True)
class _TrainingRows(SampledWorld):
    """A grid as encoders see it in training."""

    grid: ImageGrid

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return self.grid.training_sample(rows, rng)

    def observe(self, values: Array) -> Array:
        return self.grid.observe(values)

    def view_pairs(self) -> ViewPairs:
        return self.grid.view_pairs()
