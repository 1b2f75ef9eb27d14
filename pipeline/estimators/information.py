"""The mutual information of one representation's latents and factors, computed once for all metrics."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator
from pydantic_core import PydanticCustomError

from pipeline.core import Context, NotApplicable, shared
from pipeline.core.arrays import BLOCK_VALUES, Array
from pipeline.core.threads import thread_map
from pipeline.estimators.adjusted import (
    UNITS_PER_BIN,
    Classes,
    Meter,
    factor_classes,
    fillable_bins,
    renumbered,
)
from pipeline.estimators.binning import COLUMNS_AT_ONCE, column_groups, columns, factor_codes, latent_codes
from pipeline.estimators.counting import ROUNDING, entropy, mutual_information
from pipeline.estimators.entropies import Targets
from pipeline.estimators.neighbours import neighbour_information
from pipeline.estimators.sparse_binning import sparse_codes
from pipeline.estimators.sparse_counting import sparse_entropy, sparse_information
from pipeline.estimators.two_binnings import latent_binnings, rank_bins

NEIGHBOURS = 3
MOST_VALUE_BINS = 256
CONSTANT = -1e3  # nats; a constant latent is chosen last, so that padding a code changes no choice
# With more pairs of a latent and a target, the matrices are kept in single precision, and sparse latents that
# fire too rarely to hold this share of any target's entropy count as constant.
MANY_PAIRS, NEGLIGIBLE_SHARE = 2**20, 1e-3
SPARSE_PAIRS_AT_ONCE = 2**14  # so that a block's matrices stay in the cache


def _not_retired(name: Any) -> Any:
    if name in ("robust", "small_sample"):
        raise PydanticCustomError("retired", "it is retired, and its successor is the default, 'adjusted'")
    return name


# adjusted: two binnings, with chance removed, and choices scored on held-out rows.
# binned: plain counts in equal-width bins.
# knn: nearest neighbours among the unbinned latents; a continuous factor is still cut into equal-width bins.
Estimator = Annotated[Literal["adjusted", "binned", "knn"], BeforeValidator(_not_retired)]
CountingEstimator = Annotated[Literal["adjusted", "binned"], BeforeValidator(_not_retired)]


@dataclass(frozen=True, eq=False)
class Information:
    """I(latent; target) in nats, as pairs of matrices: one to choose latents by, and one to score the choice.

    A metric is a mean over the pairs. The adjusted estimator has a pair for each fold, whose entries can be
    negative. The others have one pair, which is the same matrix twice.

    Attributes:
        chosen, scored: (folds, latents, targets).
        classes: (rows, targets), the class of each row.
        significant: (latents, targets), whether the two are dependent beyond chance.
        bins: how many bins a latent was cut into.
        by_rank: (folds, latents), whether the bins by rank were chosen, if there was a choice.
        binnings: the (rows, latents) bin numbers by width and then by rank, as far as they were used.
    """

    chosen: Array
    scored: Array
    classes: Array
    significant: Array
    bins: int
    by_rank: Array | None = None
    binnings: tuple[Any, ...] = ()

    @classmethod
    def of_all_rows(cls, matrix: Array, classes: Array, bins: int, binnings: tuple[Any, ...] = ()) -> Self:
        """Return the single pair of an estimator that chooses and scores on the same rows."""
        both = matrix[None]
        return cls(both, both, classes, matrix > 0, bins, binnings=binnings)

    @cached_property
    def entropies(self) -> Array:
        """H(target) of each target."""
        return entropy(self.classes)

    @cached_property
    def cells_per_row(self) -> Array:
        """For each target, the size of its table with a latent, over the number of rows."""
        return self.bins * (self.classes.max(axis=0) + 1.0) / len(self.classes)

    @property
    def is_held_out(self) -> bool:
        return self.chosen is not self.scored

    @property
    def folds(self) -> Iterator[tuple[Array, Array]]:
        return zip(self.chosen, self.scored, strict=True)

    @cached_property
    def matrix(self) -> Array:
        """The (latents, targets) estimate, between 0 and each target's entropy."""
        if not self.is_held_out:
            return self.scored[0]
        mean = self.scored.mean(axis=0)
        return mean.clip(0, self.entropies, out=mean)

    @property
    def beyond_chance(self) -> Array:
        """The rows of `matrix` that have a significant entry, with 0 in each column that has none."""
        return self.matrix[self.significant.any(axis=1)] * self.significant.any(axis=0)

    @cached_property
    def latent_entropies(self) -> Array:
        """(folds, latents): the entropy of each latent's bins."""
        if not self.binnings:
            raise NotApplicable(
                "needs the entropy of binned latents, and the knn estimator does not bin them"
            )
        each = [entropy(one) if isinstance(one, np.ndarray) else sparse_entropy(one) for one in self.binnings]
        return each[0][None] if self.by_rank is None else np.where(self.by_rank, each[1], each[0])

    def latent_bins(self, latent: int, by_rank: bool) -> Array:
        """Return the bin of each row in one latent."""
        codes = self.binnings[by_rank][:, [latent]]
        return (codes if isinstance(codes, np.ndarray) else codes.toarray())[:, 0]


@shared
def information(ctx: Context, bins: int, estimator: Estimator) -> Information:
    """Return the information of the latents about the factors."""
    if estimator == "adjusted":
        return _adjusted_latents(ctx, factor_classes(ctx, bins))
    return class_information(ctx, factor_codes(ctx, bins), bins, estimator)


def class_information(ctx: Context, classes: Array, bins: int, estimator: Estimator) -> Information:
    """Return the information of the latents about each column of `classes`, which are counted from 0."""
    if estimator == "adjusted":
        uncut = np.zeros(classes.shape[1], bool)
        return _adjusted_latents(ctx, Classes(classes, uncut, fillable_bins(len(classes), bins)))
    if estimator == "knn":
        return _plain(ctx, ctx.stored_latents, classes, bins, estimator)
    return _plain(
        ctx, (sparse_codes if ctx.code.is_sparse else latent_codes)(ctx, bins), classes, bins, estimator
    )


@shared
def between_factors(ctx: Context, bins: int, estimator: Estimator) -> Information:
    """Return the information of the factors about each other, with the factors in place of the latents."""
    if estimator != "adjusted":
        return _plain(ctx, factor_codes(ctx, bins), factor_codes(ctx, bins), bins, estimator)
    classes = factor_classes(ctx, bins)
    return _adjusted(ctx, (classes.codes,), classes)


def between_latents(ctx: Context, bins: int) -> Array:
    """Return the adjusted information of each pair of latents, in bins by rank. Nothing is chosen."""
    ctx.splitter.require(2 * UNITS_PER_BIN, "to fill two bins")
    bins = fillable_bins(ctx.code.shape[0], bins)
    codes = renumbered(np.transpose([rank_bins(latent, bins) for latent in columns(ctx.stored_latents)]))
    return Meter.of(ctx, codes, folded=False).measure(codes, codes.shape[1] ** 2).estimates.whole


def _plain(ctx: Context, sources: Any, classes: Array, bins: int, estimator: Estimator) -> Information:
    def by_group(estimate: Callable[[Array], Array]) -> Array:
        return np.concatenate(thread_map(estimate, column_groups(sources), ctx.threads))

    if estimator == "knn":
        matrix = by_group(
            lambda group: neighbour_information(group, classes, NEIGHBOURS, ctx.rng("shared", "jitter"))
        )
    elif isinstance(sources, np.ndarray):
        matrix = by_group(lambda group: mutual_information(group, classes))
    else:
        matrix = sparse_information(sources, classes, ctx.threads)
    info = Information.of_all_rows(matrix, classes, bins, () if estimator == "knn" else (sources,))
    np.minimum(matrix, info.entropies, out=matrix)  # `info` holds a view of it
    return info


def _adjusted_latents(ctx: Context, classes: Classes) -> Information:
    if ctx.data.test_rows is not None and (rows := len(ctx.split[0])) < (least := 2 * classes.bins):
        raise NotApplicable(f"needs at least {least} training rows to choose latents on, and has {rows}")
    most_values = max(classes.bins, min(int(classes.codes.max()) + 1, MOST_VALUE_BINS))
    return _adjusted(ctx, latent_binnings(ctx, classes.bins, most_values), classes)


def _adjusted(ctx: Context, binnings: tuple[Any, ...], classes: Classes) -> Information:
    """In each fold, a latent keeps the binning that says most about its best target in the training rows."""
    meter, entropies = Meter.of(ctx, classes.codes), entropy(classes.codes)
    prior, shape = meter.targets.prior, (len(ctx.folds), len(entropies), binnings[0].shape[1])
    pairs = shape[1] * shape[2]
    chosen = np.full(shape, CONSTANT, np.float32 if pairs > MANY_PAIRS else np.float64)
    scored, significant = np.zeros(shape, chosen.dtype), np.zeros(shape[1:], bool)
    by_rank = np.zeros((len(ctx.folds), shape[2]), bool)
    # Shares of the held-out rows' entropy become nats. Classes cut to equal counts have their true entropy,
    # which the correction for sampling would overstate.
    nats = np.where(classes.is_cut[:, None], prior.whole, entropies[:, None])
    scale = nats / prior.held_out.mean(axis=0).clip(ROUNDING)

    def fill(place: slice | Array) -> None:
        each = [meter.measure(codes[:, place], len(binnings) * pairs) for codes in binnings]
        for estimates, _, occupied in each:
            estimates.chosen[..., occupied == 1] = CONSTANT
        first, last = each[0].estimates, each[-1].estimates
        shares = [(one.chosen / prior.whole.clip(ROUNDING)).max(axis=1) for one in (first, last)]
        by_rank[:, place] = better = shares[1] > shares[0] + ROUNDING
        chosen[..., place] = np.where(better[:, None], last.chosen, first.chosen)
        scored[..., place] = np.where(better[:, None], last.scored, first.scored) * scale
        significant[:, place] = each[0].significant | each[-1].significant

    thread_map(fill, _blocks(binnings[0], meter.targets, classes.bins), ctx.threads)
    return Information(chosen.mT, scored.mT, classes.codes, significant.T, classes.bins, by_rank, binnings)


def _blocks(codes: Any, targets: Targets, bins: int) -> list[slice | Array]:
    """Return the latents to count, in sets whose tables are small enough to hold at once."""
    sizes, width = targets.class_sizes, codes.shape[1]
    if isinstance(codes, np.ndarray):
        step = min(COLUMNS_AT_ONCE, BLOCK_VALUES // (8 * bins * max(map(len, sizes))) + 1)
        return [slice(first, first + step) for first in range(0, width, step)]
    too_few = 0.0
    if width * len(sizes) > MANY_PAIRS:
        # Each row in which a latent fires adds at most so much to the information, summed over the rows.
        gains = 1 + np.log(codes.shape[0] / np.array([one.min() for one in sizes]))
        scored_rows = sum(len(held_out) for _, held_out in targets.folds)
        too_few = NEGLIGIBLE_SHARE * scored_rows * (targets.prior.held_out.mean(axis=0)[:, 0] / gains).min()
    counted, step = np.flatnonzero(np.diff(codes.indptr) > too_few), SPARSE_PAIRS_AT_ONCE // len(sizes) + 1
    return [counted[first : first + step] for first in range(0, len(counted), step)]
