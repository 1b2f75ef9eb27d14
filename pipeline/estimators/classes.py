"""Which factors are classes, and whether those have enough rows to learn or to compare anything."""

import numpy as np

from pipeline.core import Context, InputError, NotApplicable, shared
from pipeline.core.arrays import Array
from pipeline.estimators.binning import columns, ranks
from pipeline.estimators.held_out import is_clearly_positive, thinned
from pipeline.estimators.scaling import deviations, standardised

LEAST_LIKENESS = 0.5  # of neighbouring values of an ordered factor, where that of equal values is 1
STANDARD_ERRORS = 5
MOST_ROWS, MOST_LATENTS = 4000, 256  # for the test of an order


@shared
def classified(ctx: Context, class_numbers: bool) -> Array:
    """Return a flag for each factor that gets a classifier, because its values have no order.

    With `class_numbers`, up to 20 undeclared whole numbers are classes too. More are ordered, but
    InputError is raised if the latents contradict that order.
    """
    factors = ctx.factors
    for name, values in zip(factors.names, factors.values.T, strict=True):
        if class_numbers and name in factors.assumed_ordered and _order_is_contradicted(ctx, values):
            raise InputError(
                f"Do the whole numbers of the factor '{name}' name classes, or amounts? The latents tell "
                f"them apart, but not in their order. Set 'world.categorical=[{name}]' or "
                f"'world.discrete=[{name}]' (in the library, factor_kinds={{'{name}': 'categorical'}})."
            )
    return factors.unordered(class_numbers)


def _order_is_contradicted(ctx: Context, values: Array) -> bool:
    """Test whether held-out rows resemble the training rows of their own value far more than the next's."""
    train, test, latents = _sampled_ranks(ctx)
    known, labels = np.unique(values[train], return_inverse=True)
    inside = np.isin(values[test], known[1:-1])
    test, tested = test[inside], latents.T[len(train) :][inside]
    units = np.arange(len(test)) if ctx.data.groups is None else ctx.data.groups[test]
    if len(np.unique(units)) < 2:
        return False
    place = known.searchsorted(values[test])
    sums = np.column_stack([np.bincount(labels, latent[: len(train)]) for latent in latents])
    means = sums / np.bincount(labels)[:, None]
    contrast = LEAST_LIKENESS * means[place] - (means[place - 1] + means[place + 1]) / 2
    return is_clearly_positive((tested * contrast).sum(axis=1), units, STANDARD_ERRORS)


@shared
def _sampled_ranks(ctx: Context) -> tuple[Array, Array, Array]:
    """Return some training rows, some held-out rows, and the busiest latents' standardised ranks in both."""
    train, test = (thinned(ctx, side, MOST_ROWS) for side in ctx.split)
    values, rows = ctx.code.values, np.r_[train, test]
    if values.shape[1] > MOST_LATENTS:
        sizes = np.diff(values.indptr) if ctx.code.is_sparse else deviations(values[rows])
        values = values[:, np.argsort(-sizes)[:MOST_LATENTS]]
    chosen = values[rows].toarray() if ctx.code.is_sparse else values[rows]
    return train, test, standardised(np.array([ranks(latent) for latent in columns(chosen)]))[0]


def require_repeated_classes(codes: Array, name: str) -> None:
    """Skips the metric if the factor `name`, as classes counted from 0, has under two rows for each class.

    Any latent then tells the classes apart, since it tells the rows apart.
    """
    if 2 * np.count_nonzero(np.bincount(codes)) > len(codes):
        raise NotApplicable(f"needs at least two rows, on average, for each value or bin of '{name}'")
