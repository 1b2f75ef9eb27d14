"""Information with chance removed, estimated once to choose by and once, on other rows, to score."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pipeline.core import Context, Kind, NotApplicable, shared
from pipeline.core.arrays import Array
from pipeline.estimators.binning import by_value, columns
from pipeline.estimators.counting import ROUNDING, groups
from pipeline.estimators.entropies import Entropies, Targets, chance_by_bin_size
from pipeline.estimators.two_binnings import rank_bins

UNITS_PER_BIN = 5  # independent rows or groups; with fewer, there are fewer bins
LEAST_UNITS_PER_CLASS = 2
BIAS_DECAY = 2.0  # the bias of counting falls as exp(-2 I), since information leaves fewer cells thin
LEAST_ROOM = 0.1  # of an entropy; where chance explains the rest, an estimate is shrunk and not magnified
FALSE_ALARMS = 0.05  # the most probability that any of many unrelated pairs is found dependent
SHUFFLED_GROUPS, MOST_SHUFFLES = 512, 8  # shuffles are repeated until they have dealt so many groups


class Classes(NamedTuple):
    codes: Array  # (rows, factors), counted from 0, with no class empty
    is_cut: Array  # whether each factor was cut into classes of equal count
    bins: int  # how many bins the rows can fill in a latent


@shared
def factor_classes(ctx: Context, bins: int) -> Classes:
    """Return the factors as classes: by value if their values repeat, and otherwise by rank.

    Raises NotApplicable if the classes of a categorical factor do not repeat.
    """
    factors = ctx.factors
    codes, is_cut, fillable = [], [], []
    for values, name, kind in zip(columns(factors.values), factors.names, factors.kinds, strict=True):
        classes = by_value(rank_bins(values, bins) if kind is Kind.CONTINUOUS else values)
        count, units = int(classes.max()) + 1, _independent_units(classes, ctx.data.groups, kind)
        too_few = units < LEAST_UNITS_PER_CLASS * count
        if too_few and kind is Kind.CATEGORICAL:
            raise NotApplicable(
                f"needs at least two {'rows' if units == len(classes) else 'groups'}, on average, "
                f"for each class of '{name}'"
            )
        filled = fillable_bins(units, bins)
        if (too_few or kind is Kind.CONTINUOUS) and filled < count:
            classes = by_value(rank_bins(values, filled))
        codes.append(classes)
        is_cut.append(too_few or kind is Kind.CONTINUOUS)
        fillable.append(filled if is_cut[-1] else max(filled, min(count, bins)))
    return Classes(np.array(codes, np.intp).T, np.array(is_cut), max(fillable))


def fillable_bins(units: int, bins: int) -> int:
    return min(bins, max(units // UNITS_PER_BIN, 2))


def _independent_units(classes: Array, groups: Array | None, kind: Kind) -> int:
    """Return how many separate observations a factor has. Rows of a group that must share a class are one."""
    if groups is None:
        return len(classes)
    pairs = len(np.unique(groups * (classes.max() + 1) + classes))
    return pairs if kind is Kind.CONTINUOUS or pairs == len(np.unique(groups)) else len(classes)


class Estimates(NamedTuple):
    """I(latent; target) in nats. The last two axes of each array are the targets and the latents."""

    chosen: Array  # for each fold, from its training rows
    scored: Array  # for each fold, from its held-out rows; their mean is the estimate
    whole: Array  # from all rows


def without_chance(prior: Entropies, left: Entropies, chance: Array, chance_to_choose: Array) -> Estimates:
    """Return the information, given the entropies before and after the latent is known, and after a shuffle.

    With H, C and R for those three, it is H - C - (H - R) (exp 2C - 1) / (exp 2R - 1). That is 0 at chance
    and H for a perfect latent. A fold's estimate is in proportion to its own R - C, so it has no bias either.
    """
    entropy = np.maximum(prior.whole, np.finfo(float).eps)
    room, excess = np.maximum(chance, LEAST_ROOM * entropy), chance - left.whole
    exponent = np.where(excess == 0, np.finfo(float).eps, BIAS_DECAY * excess)
    gain = 1 + (entropy - room) * BIAS_DECAY * np.expm1(-exponent) / exponent / np.expm1(-BIAS_DECAY * room)
    scored = chance * (prior.held_out / entropy)
    scored -= left.held_out
    scored *= gain
    chosen = chance_to_choose - left.train * (entropy / np.maximum(prior.train, ROUNDING))
    chosen *= entropy / np.maximum(chance_to_choose, LEAST_ROOM * entropy)
    chosen *= prior.train > ROUNDING  # training rows of a single class tell no latent from another
    return Estimates(chosen, scored, excess * gain)


class Measured(NamedTuple):
    estimates: Estimates
    significant: Array  # (targets, latents): whether a G test of all rows finds them dependent
    occupied: Array  # the number of bins that each latent has rows in


@dataclass(frozen=True, eq=False)
class Meter:
    """Measures the information that binned latents hold about some targets.

    Attributes:
        targets: the classes and their folds.
        shuffles: with groups, the targets as other groups have them. Without, chance is known exactly.
    """

    targets: Targets
    shuffles: list[Targets]

    @classmethod
    def of(cls, ctx: Context, classes: Array, folded: bool = True) -> "Meter":
        targets = Targets(classes, ctx.folds if folded else [])
        return cls(targets, [Targets(renumbered(classes[rows]), []) for rows in group_shuffles(ctx)])

    def measure(self, codes: Any, tests: int) -> Measured:
        """Measures each column of (rows, latents) `codes`. `tests` is the number of pairs tested in all."""
        prior, (left, chance, occupied) = self.targets.prior, self.targets.count(codes)
        to_choose = chance
        if self.shuffles:  # each use has its own, or a latent would be chosen for the luck of its shuffles
            chance, to_choose = (self._shuffled_entropy(codes, self.shuffles[half::2]) for half in (0, 1))
        freedom = np.maximum(self._classes_less_one * (occupied - 1), 1)
        rows, surprise = len(self.targets.classes), math.log(tests / FALSE_ALARMS)
        # The tail of chi-squared (Laurent & Massart 2000), widened for groups as by Rao & Scott (1981).
        clustering = 1 + 2 * rows * np.maximum(prior.whole - chance, 0) / freedom
        noise = clustering * (np.sqrt(freedom * surprise) + surprise) / rows
        if self.shuffles:
            noise *= math.sqrt(1 + 2 / len(self.shuffles))
        return Measured(without_chance(prior, left, chance, to_choose), chance - left.whole > noise, occupied)

    @cached_property
    def _classes_less_one(self) -> Array:
        return np.array([[len(sizes) - 1] for sizes in self.targets.class_sizes])

    def _shuffled_entropy(self, codes: Any, shuffles: list[Targets]) -> Array:
        left = sum(shuffle.count(codes).entropies.whole for shuffle in shuffles)
        before = sum(shuffle.prior.whole for shuffle in shuffles)
        return self.targets.prior.whole * left / np.maximum(before, np.finfo(float).eps)


def renumbered(classes: Array) -> Array:
    """Return the columns of classes with the empty ones left out of the numbering."""
    narrow = np.min_scalar_type(classes.max())
    return np.array([by_value(column.astype(np.intp)).astype(narrow) for column in classes.T]).T


@shared
def group_shuffles(ctx: Context) -> list[Array]:
    """Return an even number of ways to give each row a partner in another group. Without groups, none."""
    if ctx.data.groups is None:
        return []
    rng = ctx.rng("shared", "group_shuffles")
    times = min(math.ceil(SHUFFLED_GROUPS / ctx.splitter.units), MOST_SHUFFLES)
    return [ctx.splitter.swapped(rng) for _ in range(2 * times)]


def conditional_information(ctx: Context, codes: Array, classes: Array, given: Array) -> Estimates:
    """Return I(bin; class | given) of three vectors. Chance is that of shuffles within each given class."""
    targets, slices = Targets(classes[:, None], ctx.folds), groups(given)
    lines = by_value(given * (int(codes.max()) + 1) + codes)[:, None]
    prior, left = targets.count(given[:, None]).entropies, targets.count(lines).entropies
    if ctx.data.groups is None:
        total = 0.0
        for rows in slices:
            sizes, class_sizes = np.bincount(codes[rows]), np.bincount(classes[rows])
            total += float(sizes @ chance_by_bin_size(class_sizes).take(sizes, mode="clip"))
        chance = np.array([[total / len(given)]])
    else:
        rng = ctx.rng("shared", "slice_shuffles")
        partners = np.empty((len(group_shuffles(ctx)) // 2, len(given)), np.intp)
        for rows in slices:
            partners[:, rows] = [ctx.splitter.within(rows).swapped(rng) for _ in partners]
        others = Targets(renumbered(classes[partners.T]), [])
        before, after = (others.count(known).entropies.whole.sum() for known in (given[:, None], lines))
        chance = prior.whole * after / max(before, np.finfo(float).eps)
    return without_chance(prior, left, chance, chance)
