"""What matching would score if each record's latent were drawn from its family's overall shares."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache, reduce
from itertools import combinations_with_replacement, groupby
from operator import itemgetter

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.strategy.columns import Records, Traces
from pipeline.strategy.matching import match
from pipeline.strategy.tallies import grouped, members, sums

MOST_OUTCOMES = 4096

# A prompt's label sets, each with its number of records: ((records, slots), ...).
Pattern = tuple[tuple[int, tuple[int, ...]], ...]


def latent_shares(records: Records, traces: Traces, weights: Array) -> Array:
    """(families, latents): the mean weights of each family."""
    totals = sums(traces.family, weights, len(records.families))
    return totals / np.maximum(1, np.bincount(traces.family, minlength=len(totals)))[:, None]


def chance_tables(records: Records, traces: Traces, weights: Array) -> Array:
    """(families, latents, slots): each family's table if latents were independent of labels."""
    labelled = sums(traces.family, traces.labels, len(records.families))
    return latent_shares(records, traces, weights)[:, :, None] * labelled[:, None, :]


def prompt_chance(records: Records, traces: Traces, weights: Array) -> float:
    """The expected sum of Match over prompts, per record."""
    shares = latent_shares(records, traces, weights)
    terms = []
    for family, patterns in groupby(sorted(_patterns(traces).items()), key=lambda item: item[0][0]):
        expectation = _Expectation(shares[family])
        terms += [prompts * expectation.of(pattern) for (_, pattern), prompts in patterns]
    return math.fsum(terms) / len(traces)


def _patterns(traces: Traces) -> Counter[tuple[int, Pattern]]:
    """The number of prompts with each family and pattern."""
    cells = grouped(traces.prompt, traces.label_set)
    cell = members(cells)
    slots = [tuple(np.flatnonzero(row).tolist()) for row in traces.labels[members(traces.label_set)]]
    columns = traces.prompt[cell], traces.family[cell], np.bincount(cells), traces.label_set[cell]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    return Counter(
        (family, _renamed([(count, slots[label_set]) for _, _, count, label_set in prompt]))
        for (_, family), prompt in groupby(rows, key=itemgetter(0, 1))
    )


def _renamed(sets: list[tuple[int, tuple[int, ...]]]) -> Pattern:
    """Numbers strategies by first use, so that prompts which differ only in names share one calculation."""
    names: dict[int, int] = {}
    return tuple(
        (count, tuple(sorted(names.setdefault(slot, len(names)) for slot in slots)))
        for count, slots in sorted(sets, key=lambda item: (item[0], len(item[1]), item[1]))
    )


class _Expectation:
    """Match of a prompt whose records fall on latents at random.

    Only the number of each label set's records on each latent matters. Those outcomes are enumerated
    when there are at most MOST_OUTCOMES of them, and otherwise that many are drawn.
    """

    def __init__(self, shares: Array) -> None:
        # Sorted and rounded, so that neither numbering nor the order of a sum can change a draw.
        rounded = np.sort(shares[shares > 0]).round(12)
        self.shares = rounded / rounded.sum()
        self.drawn = lru_cache(maxsize=512)(self._drawn)
        self.probabilities = cache(self._probabilities)

    def of(self, pattern: Pattern) -> float:
        latents, counts = len(self.shares), [count for count, _ in pattern]
        if len(pattern) == 1 == counts[0]:
            return 1.0
        sizes = [math.comb(count + latents - 1, count) for count in counts]
        if math.prod(sizes) > MOST_OUTCOMES:
            return float(_matches(pattern, [self.drawn(*item) for item in enumerate(counts)]).mean())
        weights = reduce(np.multiply.outer, map(self.probabilities, counts)).ravel()
        return float(_matches(pattern, list(_every_combination(counts, latents))) @ weights)

    def _drawn(self, position: int, count: int) -> Array:
        spread = stream(0, "chance", position, count).multinomial(count, self.shares, MOST_OUTCOMES)
        return np.ascontiguousarray(spread.T, dtype=np.min_scalar_type(count))

    def _probabilities(self, count: int) -> Array:
        from scipy.special import gammaln

        spreads = _spreads(count, len(self.shares))
        return np.exp(gammaln(count + 1) - gammaln(spreads + 1.0).sum(axis=0) + np.log(self.shares) @ spreads)


@lru_cache(maxsize=64)
def _spreads(count: int, latents: int) -> Array:
    """(latents, outcomes): every way to spread `count` records over the latents."""
    cuts = np.array(
        [(0, *cut, count) for cut in combinations_with_replacement(range(count + 1), latents - 1)]
    )
    return np.diff(cuts).T.astype(np.min_scalar_type(count))


def _every_combination(counts: Sequence[int], latents: int) -> Iterator[Array]:
    spreads = [_spreads(count, latents) for count in counts]
    after, before = math.prod(spread.shape[1] for spread in spreads), 1
    for spread in spreads:
        after //= spread.shape[1]
        yield np.tile(spread.repeat(after, axis=1), before)
        before *= spread.shape[1]


def _matches(pattern: Pattern, spreads: Sequence[Array]) -> Array:
    """Match of each outcome. The smallest integers that fit make it several times faster."""
    columns = 1 + max(max(slots) for _, slots in pattern)
    dtype = np.min_scalar_type(sum(count for count, _ in pattern))
    tables = np.zeros((columns, *spreads[0].shape), dtype=dtype)
    for (_, slots), spread in zip(pattern, spreads, strict=True):
        for slot in slots:
            tables[slot] += spread
    return match(tables.T)
