"""Plug-in entropy and mutual information, in nats, of columns of classes counted from 0."""

import numpy as np

from pipeline.core.arrays import Array

ROUNDING = 1e-12  # information below this is rounding error, and counts as none
TAIL_SPREADS = 10  # a cell's count is never this many standard deviations from its mean


def count_log_count(counts: Array) -> Array:
    """c ln c of each count, with 0 ln 0 = 0."""
    return counts * np.log(np.maximum(counts, 1))


def entropy(codes: Array) -> Array:
    """The entropy of each column."""
    return np.array([_entropy_of(np.bincount(column)) for column in codes.T])


def mutual_information(first: Array, second: Array) -> Array:
    """I(a; b) for each column a of `first` (rows of the result) and b of `second` (its columns)."""
    rows = len(first)
    classes = int(first.max()) + 1
    offsets = [column.astype(np.intp) * classes for column in second.T]
    cells = np.empty(rows, np.intp)
    joint = np.empty((first.shape[1], second.shape[1]))
    for index, column in enumerate(first.T):
        wide = column.astype(np.intp)
        joint[index] = [_entropy_of(np.bincount(np.add(wide, offset, out=cells))) for offset in offsets]
    return without_rounding(entropy(first)[:, None] + entropy(second) - joint)


def conditional_information(first: Array, second: Array, given: Array) -> float:
    """I(first; second | given) of three vectors."""
    return sum(
        len(rows) / len(given) * mutual_information(first[rows, None], second[rows, None]).item()
        for rows in groups(given)
    )


def expected_conditional_information(first: Array, second: Array, given: Array) -> float:
    """The mean of `conditional_information` over all shuffles of `first` within the classes of `given`."""
    return sum(
        len(rows) / len(given) * expected_information(first[rows, None], second[rows, None]).item()
        for rows in groups(given)
    )


def expected_information(first: Array, second: Array) -> Array:
    """The exact mean of `mutual_information` over all shuffles of the rows (Vinh, Epps & Bailey 2010).

    A cell's count is hypergeometric, so only the sizes of its two classes matter. Equal-count bins have few.
    """
    rows = len(first)
    (sizes_a, times_a), (sizes_b, times_b) = _class_sizes(first), _class_sizes(second)
    cells = np.array([_expected_count_log_count(size, sizes_b, rows) for size in sizes_a])
    joint = np.log(rows) - times_a @ cells @ times_b.T / rows
    return without_rounding(entropy(first)[:, None] + entropy(second) - joint)


def groups(codes: Array) -> list[Array]:
    """The row numbers of each class that occurs."""
    order = np.argsort(codes.astype(np.min_scalar_type(codes.max())), kind="stable")  # a radix sort
    return [rows for rows in np.split(order, np.cumsum(np.bincount(codes))) if len(rows)]


def without_rounding(information: Array) -> Array:
    return np.where(information < ROUNDING, 0.0, information)


def _entropy_of(counts: Array) -> float:
    counts = counts[counts > 0]
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares))


def _class_sizes(codes: Array) -> tuple[Array, Array]:
    """The class sizes that occur, and how often each column has each."""
    counts = [np.bincount(column) for column in codes.T]
    sizes = np.unique(np.concatenate(counts))
    return sizes, np.array([np.bincount(np.searchsorted(sizes, own), minlength=len(sizes)) for own in counts])


def _expected_count_log_count(size: int, others: Array, rows: int) -> Array:
    from scipy.special import gammaln

    mean = size * others[:, None] / rows
    reach = int(TAIL_SPREADS * (np.sqrt(mean.max()) + 1))
    counts = np.maximum(mean.astype(np.intp) - reach, 0) + np.arange(2 * reach + 1)
    rest = others[:, None] - counts
    # An impossible table has a negative cell, where gammaln is infinite and so the weight is 0.
    logs = -sum(gammaln(cell + 1) for cell in (counts, size - counts, rest, rows - size - rest))
    weights = np.exp(logs - logs.max(axis=1, keepdims=True))
    return (weights * count_log_count(counts)).sum(axis=1) / weights.sum(axis=1)
