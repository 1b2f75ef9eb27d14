"""What matching would score if each record's latent were drawn from its family's overall shares."""

import math
from collections import defaultdict
from collections.abc import Mapping
from functools import lru_cache
from itertools import combinations_with_replacement, groupby
from operator import itemgetter

import numpy as np

from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.strategy.match_sums import match
from pipeline.strategy.record_arrays import Records, Traces
from pipeline.strategy.tallies import grouped, matches, members, sums

MOST_OUTCOMES = 4096  # enumerated or drawn for one pattern
DRAWN_RECORDS = 2**21  # over all patterns, which bounds the time and leaves an error near 0.0002

# A prompt's label sets, each with its number of records: ((records, slots), ...).
Pattern = tuple[tuple[int, tuple[int, ...]], ...]


def latent_shares(records: Records, traces: Traces, weights: Array) -> Array:
    """Return the (families, latents) mean weights of each family."""
    totals = sums(traces.family, weights, len(records.families))
    return totals / np.maximum(1, np.bincount(traces.family, minlength=len(totals)))[:, None]


def chance_tables(records: Records, traces: Traces, weights: Array) -> Array:
    """Return each family's (latents, slots) table if latents were independent of labels."""
    labelled = sums(traces.family, traces.labels, len(records.families))
    return latent_shares(records, traces, weights)[:, :, None] * labelled[:, None, :]


def prompt_chance(records: Records, traces: Traces, weights: Array) -> Array:
    """Return each prompt's expected Match, by its number.

    A prompt's outcomes are enumerated if there are few. Otherwise they are drawn, from a seed and in an
    order that depend only on the label sets and the sorted shares, so that no numbering can matter.
    """
    shares, repeats = latent_shares(records, traces, weights), DRAWN_RECORDS / len(traces)
    expected = np.zeros(traces.prompt.max() + 1)
    for family, patterns in sorted(_patterns(traces).items()):
        used = np.sort(shares[family][shares[family] > 0])
        large = {}
        for pattern, prompts in sorted(patterns.items()):
            if _outcomes(pattern, len(used)) <= MOST_OUTCOMES:
                expected[prompts] = _enumerated(pattern, used)
            else:
                large[pattern] = prompts
        if large:
            for prompts, mean in zip(large.values(), _drawn(large, used, repeats), strict=True):
                expected[prompts] = mean
    return expected


def _patterns(traces: Traces) -> dict[int, dict[Pattern, list[int]]]:
    """Return, for each family, the numbers of its prompts with each pattern."""
    cells = grouped(traces.prompt, traces.label_set)
    cell = members(cells)
    slots = [tuple(np.flatnonzero(row).tolist()) for row in traces.labels[members(traces.label_set)]]
    columns = traces.prompt[cell], traces.family[cell], np.bincount(cells), traces.label_set[cell]
    rows = zip(*(column.tolist() for column in columns), strict=True)
    patterns: dict[int, dict[Pattern, list[int]]] = defaultdict(lambda: defaultdict(list))
    for (prompt, family), sets in groupby(rows, key=itemgetter(0, 1)):
        pattern = _renamed([(count, slots[label_set]) for _, _, count, label_set in sets])
        patterns[family][pattern].append(prompt)
    return patterns


def _renamed(sets: list[tuple[int, tuple[int, ...]]]) -> Pattern:
    """Return the sets with strategies numbered by first use, so that names make no new pattern."""
    names: dict[int, int] = {}
    return tuple(
        (count, tuple(sorted(names.setdefault(slot, len(names)) for slot in slots)))
        for count, slots in sorted(sets, key=lambda item: (item[0], len(item[1]), item[1]))
    )


def _outcomes(pattern: Pattern, latents: int) -> int:
    """Return the number of ways to spread each label set's records over the latents."""
    return math.prod(math.comb(count + latents - 1, count) for count, _ in pattern)


def _enumerated(pattern: Pattern, shares: Array) -> float:
    """Return the exact expectation of one prompt's Match."""
    size = sum(count for count, _ in pattern)
    if size == 1:
        return 1.0
    if len(shares) == 1:  # the only case with few outcomes for more label sets than an array has axes
        return float(_labels(pattern, _width(pattern)).sum(axis=0).max())
    # One axis for each label set's outcomes. The smallest integers that fit are several times faster.
    spreads = [_spreads(count, len(shares)) for count, _ in pattern]
    shape = _width(pattern), len(shares), *(len(ways) for _, ways in spreads)
    tables, log_probability = np.zeros(shape, np.min_scalar_type(size)), np.zeros(shape[2:])
    for axis, ((_, slots), (spread, log_ways)) in enumerate(zip(pattern, spreads, strict=True)):
        along = [-1 if other == axis else 1 for other in range(len(pattern))]
        tables[list(slots)] += spread.reshape(len(shares), *along)
        log_probability += (log_ways + np.log(shares) @ spread).reshape(along)
    return float(match(tables.reshape(*shape[:2], -1).T) @ np.exp(log_probability).ravel())


@lru_cache(maxsize=64)
def _spreads(count: int, latents: int) -> tuple[Array, Array]:
    """Return the (latents, outcomes) ways to spread `count` records, and their log multiplicities."""
    from scipy.special import gammaln

    cuts = [(0, *cut, count) for cut in combinations_with_replacement(range(count + 1), latents - 1)]
    spreads = np.diff(cuts).T
    return spreads.astype(np.min_scalar_type(count)), gammaln(count + 1) - gammaln(spreads + 1).sum(axis=0)


def _drawn(patterns: Mapping[Pattern, list[int]], shares: Array, repeats: float) -> Array:
    """Return an estimate of each pattern's Match, from about `repeats` draws for each of its prompts."""
    from scipy.sparse import csr_array

    prompts = np.array(list(map(len, patterns.values())))
    draws = np.minimum(MOST_OUTCOMES, np.ceil(prompts * repeats).astype(int))
    width = max(map(_width, patterns))
    one_prompt = [_labels(pattern, width) for pattern in patterns]
    labels = np.concatenate(
        [np.tile(rows, (times, 1)) for rows, times in zip(one_prompt, draws, strict=True)]
    )
    groups = np.arange(draws.sum()).repeat(np.repeat([len(rows) for rows in one_prompt], draws))
    latents = stream(0, *patterns).choice(len(shares), len(labels), p=shares)
    weights = csr_array((np.ones(len(labels)), (np.arange(len(labels)), latents)))
    return np.add.reduceat(matches(groups, labels, weights), draws.cumsum() - draws) / draws


def _width(pattern: Pattern) -> int:
    return 1 + max(slots[-1] for _, slots in pattern)


def _labels(pattern: Pattern, width: int) -> Array:
    """Return the (records, slots) labels of a prompt of this pattern."""
    sets = np.array([[slot in slots for slot in range(width)] for _, slots in pattern])
    return sets.repeat([count for count, _ in pattern], axis=0)
