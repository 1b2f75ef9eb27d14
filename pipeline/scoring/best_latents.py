"""Which latent holds each factor, class and concept. It is chosen on training rows, and tested on others.

An ordered factor gets Spearman's correlation with the latent. A class is predicted wherever the latent lies
in one range, and gets Matthews' correlation of that prediction. Both read ranks, so stray rows do no harm.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pipeline.core import Context, NotApplicable
from pipeline.core.arrays import Array, blocks
from pipeline.estimators.binning import ranks
from pipeline.estimators.correlation import correlations
from pipeline.estimators.held_out import thinned
from pipeline.estimators.scaling import COLLAPSED_KL

if TYPE_CHECKING:
    import pandas as pd

_MATCH = ("factor", "class", "measure", "latent", "value", "runner_up", "runner_up_value", "rows", "reason")
COLUMNS = (*_MATCH, "precision", "recall")
_LEVEL = ("factor", "class", "latent", "level", "position", "rows")
PROFILE_COLUMNS = (*_LEVEL, "q05", "q25", "q50", "q75", "q95")
QUANTILES = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
PROFILE_LEVELS = 10
LEAST_ROWS, MOST_ROWS, MOST_DENSE_VALUES = 2000, 50_000, 2**23  # on each side of the split
SHORTLIST = 4  # the latents that are tried for a class, by their rank correlation with it
RANGE_ENDS = 24  # the values that are tried as the ends of a class's range
STANDARD_ERRORS = 2
UNCONFIRMED = "unconfirmed"
UNTESTABLE = "it does not vary among both the training rows and the held-out rows"


@dataclass(frozen=True)
class BestLatents:
    """The best latent of each factor, class and concept.

    Attributes:
        matches: rows with the `COLUMNS`. The class is empty for a factor as a whole, and for a concept.
        profiles: rows with the `PROFILE_COLUMNS`: the best latent's quantiles at each level of its factor.
    """

    matches: list[tuple[Any, ...]] = field(default_factory=list)
    profiles: list[tuple[Any, ...]] = field(default_factory=list)

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        numbers = dict.fromkeys(["value", "runner_up_value", "precision", "recall"], float)
        return pd.DataFrame(self.matches, columns=COLUMNS).astype(numbers)

    def tables(self) -> dict[str, list[tuple[Any, ...]]]:
        """Return the header and rows of each table, by the stem of its file."""
        return {
            "best_latents": [COLUMNS, *self.matches],
            "best_latents_profiles": [PROFILE_COLUMNS, *self.profiles],
        }


class Target(NamedTuple):
    """An ordered factor or, given the value that marks it, a class or a concept."""

    factor: int
    marker: float | None = None


class Pick(NamedTuple):
    """One latent's correlation with a target, on the training rows and on the held-out rows."""

    latent: int
    trained: float
    held_out: float
    noise: float  # how far from 0 chance may take `held_out`
    precision: float | None = None  # of a class, on the held-out rows
    recall: float | None = None


class Level(NamedTuple):
    """The rows behind one box of a profile."""

    name: str
    members: Array
    position: float | None = None  # on the axis of an ordered factor


class Line(NamedTuple):
    """What one row of the result is made from. It has no picks if the target cannot be tested."""

    class_name: str
    measure: str
    picks: list[Pick]
    rows: int
    levels: list[Level]


def best_latents(ctx: Context) -> BestLatents | None:
    """Return the best latents, or None without latents, factors, or enough rows to hold some out."""
    try:
        search = Search(ctx)
    except NotApplicable:
        return None
    result, names = BestLatents(), search.code.names
    for factor, factor_name in enumerate(ctx.factors.names):
        for line in search.lines(factor):
            picks = sorted(line.picks, key=lambda pick: -pick.trained)
            named = [(names[pick.latent], pick.held_out) for pick in picks]
            best, runner_up = [*named, ("", None), ("", None)][:2]
            key, reason = (factor_name, line.class_name), "" if picks else UNTESTABLE
            if picks and picks[0].held_out < picks[0].noise:
                reason = UNCONFIRMED
            detection = (picks[0].precision, picks[0].recall) if picks else (None, None)
            result.matches.append((*key, line.measure, *best, *runner_up, line.rows, reason, *detection))
            if picks:
                column = search.column(picks[0].latent)
                result.profiles.extend((*key, best[0], *_box(column, level)) for level in line.levels)
    return result


class Search:
    """Tries latents on each target. It keeps a bounded number of rows, with the training rows first."""

    def __init__(self, ctx: Context) -> None:
        code, factors = ctx.code, ctx.factors
        most = MOST_ROWS if code.is_sparse else max(MOST_DENSE_VALUES // code.shape[1], LEAST_ROWS)
        train, test = (thinned(ctx, side, min(most, MOST_ROWS)) for side in ctx.split)
        self.code, self._factors = code.take(rows := np.r_[train, test]), factors.take(rows)
        # The means of a latent at its prior may follow a factor, but the decoder sees only its noise.
        if code.kl is not None and len(used := np.flatnonzero(code.kl > COLLAPSED_KL)):
            self.code = self.code.select(used)
        if code.is_sparse and len(alive := np.flatnonzero(np.diff(self.code.values.indptr))):
            self.code = self.code.select(alive)
        self._all_factors = factors
        self._train, self._test = slice(len(train)), slice(len(train), None)
        self._test_groups = None if ctx.data.groups is None else ctx.data.groups[test]
        self.column = lru_cache(64)(self._column)
        self._sorted_training = lru_cache(64)(lambda latent: np.sort(self.column(latent)[self._train]))
        self._targets = [self._targets_of(factor) for factor in range(len(factors.names))]
        self._shortlists = dict(
            self._screen([target for each in self._targets for target in each], ctx.threads)
        )

    def lines(self, factor: int) -> Iterator[Line]:
        """Yield the factor as a whole, and then each of its classes if it has more than two."""
        targets, values = self._targets[factor], self._factors.values[:, factor]
        tested = len(values[self._test])
        if targets[0].marker is None:
            yield Line("", "spearman", self._ordered_picks(targets[0]), tested, _ordered_levels(values))
            return
        markers = np.unique(self._all_factors.values[:, factor])
        classes = [
            Level(name, values == marker)
            for name, marker in zip(self._all_factors.class_names(factor), markers, strict=True)
        ]
        # A class in the middle of a latent has no correlation with it, so it also tries the others' best.
        common = self._common_latents(targets)
        picks = [self._class_picks(target, [*common, *self._shortlists[target]]) for target in targets]
        counts = [int(self._truth(target)[self._test].sum()) for target in targets]
        if len(targets) == 1:
            yield Line("", "matthews", picks[0], counts[0], classes)
            return
        if self._factors.names[factor] in self._factors.class_numbers:  # they may be sizes, or mere names
            numbers = markers.searchsorted(values)
            whole = [self._classes_pick(latent, numbers) for latent in common]
            yield Line("", "spearman of classes", whole * self._is_testable(values), tested, classes)
        else:
            by_latent = zip(*(of_class[: len(common)] for of_class in picks if of_class), strict=True)
            yield Line("", "mean matthews", list(map(_mean_pick, by_latent)), tested, classes)
        for level, class_picks, count in zip(classes, picks, counts, strict=True):
            yield Line(level.name, "matthews", class_picks, count, [level, Level("others", ~level.members)])

    def _targets_of(self, factor: int) -> list[Target]:
        markers, counts = np.unique(self._all_factors.values[:, factor], return_counts=True)
        if len(markers) == 2:
            return [Target(factor, markers[int(counts[1] <= counts[0])])]  # the rarer value is the concept
        if self._all_factors.unordered()[factor]:
            return [Target(factor, marker) for marker in markers]
        return [Target(factor)]

    def _truth(self, target: Target) -> Array:
        values = self._factors.values[:, target.factor]
        return values if target.marker is None else values == target.marker

    def _column(self, latent: int) -> Array:
        values = self.code.values[:, [latent]]
        return (values.toarray() if self.code.is_sparse else values)[:, 0].astype(np.float64)

    def _screen(self, targets: Sequence[Target], threads: int) -> Iterator[tuple[Target, dict[int, float]]]:
        """Yield each target with its strongest latents and their rank correlations on the training rows."""
        for part in blocks(len(targets), max(self.code.shape) // 4):
            truths = np.array([self._truth(target) for target in targets[part]], np.float64).T
            matrix = correlations(self.code.values, truths, by_rank=True, rows=self._train, threads=threads)
            yield from zip(targets[part], map(_strongest, matrix.T), strict=True)

    def _common_latents(self, targets: Sequence[Target]) -> list[int]:
        totals: dict[int, float] = defaultdict(float)
        for target in targets:
            for latent, correlation in self._shortlists[target].items():
                totals[latent] += correlation**2
        return sorted(totals, key=lambda latent: -totals[latent])[:SHORTLIST]

    def _is_testable(self, truth: Array) -> bool:
        return all(truth[side].min() != truth[side].max() for side in (self._train, self._test))

    def _ordered_picks(self, target: Target) -> list[Pick]:
        if not self._is_testable(truth := self._truth(target)):
            return []
        return self._rank_picks(dict(islice(self._shortlists[target].items(), 2)), truth)

    def _rank_picks(self, trained: Mapping[int, float], truth: Array) -> list[Pick]:
        """Test latents on the held-out rows, given each one's rank correlation on the training rows."""
        held_out = self._spearman(trained, truth, self._test)
        return [
            Pick(latent, abs(value), float(np.sign(value)) * tested, self._noise(latent, truth))
            for (latent, value), tested in zip(trained.items(), held_out, strict=True)
        ]

    def _spearman(self, latents: Iterable[int], truth: Array, side: slice) -> list[float]:
        values = np.array([self.column(latent)[side] for latent in latents]).T
        return correlations(values, truth[side, None], by_rank=True).ravel().tolist()

    def _classes_pick(self, latent: int, classes: Array) -> Pick:
        """Test a latent on class numbers, each replaced by its class's mean rank in the training rows."""
        centred, known = _centred_ranks(self.column(latent)[self._train]), classes[self._train]
        totals, sizes = (np.bincount(known, weights, classes.max() + 1) for weights in (centred, None))
        truth = (totals / sizes.clip(1))[classes]
        return self._rank_picks({latent: self._spearman([latent], truth, self._train)[0]}, truth)[0]

    def _noise(self, latent: int, truth: Array) -> float:
        """Rows of one group count for less if they are alike in both the latent and the truth."""
        repeats = 1.0
        if (groups := self._test_groups) is not None:
            both = (_centred_ranks(values[self._test]) for values in (self.column(latent), truth))
            repeats = min((np.bincount(groups, x) ** 2).sum() / max(x @ x, 1) for x in both)
        return STANDARD_ERRORS * (max(repeats, 1) / len(truth[self._test])) ** 0.5

    def _class_picks(self, target: Target, latents: Sequence[int]) -> list[Pick]:
        if not self._is_testable(members := self._truth(target)):
            return []
        picks, truth = [], members[self._test]
        for latent in dict.fromkeys(latents):
            training, held_out = self.column(latent)[self._train], self.column(latent)[self._test]
            trained, low, high = _best_range(
                self._sorted_training(latent), np.sort(training[members[self._train]])
            )
            inside = (held_out >= low) & (held_out <= high)
            hits, predicted, count = (int(marks.sum()) for marks in (inside & truth, inside, truth))
            value, noise = float(_matthews(hits, predicted, count, len(truth))), self._noise(latent, members)
            picks.append(
                Pick(latent, trained, value, noise, hits / predicted if predicted else None, hits / count)
            )
        return picks


def _strongest(values: Array) -> dict[int, float]:
    """Return the few latents whose values are largest in size, with those values, in order."""
    sizes, count = np.abs(values), min(SHORTLIST, len(values))
    latents = np.flatnonzero(sizes >= np.partition(sizes, -count)[-count])
    latents = latents[np.argsort(-sizes[latents], kind="stable")[:count]]
    return dict(zip(latents.tolist(), values[latents].tolist(), strict=True))


def _best_range(everyone: Array, members: Array) -> tuple[float, float, float]:
    """Return the best Matthews correlation of a range, and its ends. Both arrays are sorted values."""
    ends = members[np.r_[True, members[1:] != members[:-1]]]
    if (last := len(ends) - 1) >= RANGE_ENDS:  # with the second and last but one, which cut off a sparse 0
        ends = ends[np.r_[0, 1 + np.arange(RANGE_ENDS - 2) * (last - 2) // (RANGE_ENDS - 3), last]]
    starts, stops = everyone.searchsorted(ends), everyone.searchsorted(ends, "right")
    inside = (stops - starts[:, None]).clip(0)
    hits = members.searchsorted(ends, "right") - members.searchsorted(ends)[:, None]
    matrix = _matthews(hits, inside, len(members), len(everyone))
    first, second = divmod(int(matrix.argmax()), len(ends))
    start, stop = starts[first], stops[second]
    # Each end lies halfway to the nearest value outside, so that new members just beyond it count too.
    low = everyone[start - 1] / 2 + everyone[start] / 2 if start else -np.inf
    high = everyone[stop - 1] / 2 + everyone[stop] / 2 if stop < len(everyone) else np.inf
    return float(matrix[first, second]), low, high


def _matthews(hits: Any, predicted: Any, members: Any, rows: int) -> Array:
    """Return Matthews' correlation from counts; 0 if no row or every row is predicted."""
    spread = np.sqrt(1.0 * predicted * (rows - predicted) * members * (rows - members))
    return (hits * rows - predicted * members) / np.where(spread > 0, spread, np.inf)


def _mean_pick(picks: Sequence[Pick]) -> Pick:
    means = np.mean([(pick.trained, pick.held_out, pick.noise) for pick in picks], axis=0)
    return Pick(picks[0].latent, *means.tolist())


def _centred_ranks(values: Array) -> Array:
    return ranks(values) - (len(values) - 1) / 2


def _ordered_levels(values: Array) -> list[Level]:
    """Return each value of an ordered factor or, if it has many, each tenth of its rows."""
    ordered = np.sort(values)
    starts = np.unique(ordered)
    if len(starts) > PROFILE_LEVELS:
        starts = np.unique(ordered[np.arange(PROFILE_LEVELS) * len(values) // PROFILE_LEVELS])
    places = ordered.searchsorted(stops := np.r_[starts[1:], np.inf]) + ordered.searchsorted(starts)
    return [
        Level(f"{middle:.4g}", (values >= start) & (values < stop), middle)
        for middle, start, stop in zip(ordered[places // 2].tolist(), starts, stops, strict=True)
    ]


def _box(column: Array, level: Level) -> tuple[Any, ...]:
    values = np.sort(column.compress(level.members))
    places = (QUANTILES * (len(values) - 1)).round().astype(int)
    quantiles = values[places].tolist() if len(values) else [None] * len(QUANTILES)
    return level.name, level.position, len(values), *quantiles
