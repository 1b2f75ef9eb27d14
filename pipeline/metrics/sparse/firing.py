"""What the metrics of sparse codes share: the concepts in the factors."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pipeline.core import Context, Factors, Kind, Latents, NotApplicable, Note, shared
from pipeline.core.arrays import Array
from pipeline.core.seeds import stream
from pipeline.estimators.binning import by_value
from pipeline.estimators.counting import groups

MOST_NAMES = 5


class Concept(NamedTuple):
    name: str
    factor: int
    rows: Array  # where it holds, in increasing order


def concepts_of(factors: Factors) -> list[Concept]:
    """Return the higher value of each two-valued factor, and each class of the other discrete ones."""
    known = []
    for factor, (name, values) in enumerate(zip(factors.names, factors.values.T, strict=True)):
        codes = by_value(values)
        if codes.max() > 1 and factors.kinds[factor] is Kind.CONTINUOUS:
            continue
        classes = zip(factors.class_names(factor), groups(codes), strict=True)
        of_factor = [Concept(f"{name}={label}", factor, rows) for label, rows in classes]
        known += of_factor[1:] if len(of_factor) <= 2 else of_factor
    if not known:
        raise NotApplicable("needs a factor with two values or with classes, and all are continuous")
    return known


@shared
def concepts(ctx: Context) -> list[Concept]:
    return concepts_of(ctx.factors)


def concept_notes(ctx: Context, terms: Array) -> list[Note]:
    """Name the factors without a concept, the concepts whose term is NaN, and the word of two that is one."""
    factors, known = ctx.factors, concepts(ctx)
    counts = np.bincount([concept.factor for concept in known], minlength=len(factors.names))
    notes = []
    if continuous := ", ".join(f"'{factors.names[factor]}'" for factor in np.flatnonzero(counts == 0)):
        message = f"Continuous factors are not concepts, so concept scores leave out {continuous}."
        notes.append(Note("continuous_factor", message))
    if rare := [concept.name for concept, term in zip(known, terms, strict=True) if np.isnan(term)]:
        names = ", ".join(rare[:MOST_NAMES]) + (" and others" if len(rare) > MOST_NAMES else "")
        notes.append(Note("rare_concept", f"Concepts with too few rows to hold out are left out: {names}."))
    worded = [
        concept.name
        for concept in known
        if counts[concept.factor] == 1
        and factors.names[concept.factor] in factors.labels
        and not concept.name.lower().endswith(("=true", "=yes"))
    ]
    if worded:
        message = f"Of two classes, the last in sorted order is the concept: {', '.join(worded)}."
        notes.append(Note("worded_concept", message))
    return notes


def mean_by_factor(ctx: Context, terms: Sequence[float] | Array) -> Array:
    """Return each factor's mean of its concepts' terms that are not NaN; NaN if there is none."""
    terms, count = np.asarray(terms, dtype=np.float64), len(ctx.factors.names)
    defined = ~np.isnan(terms)
    owners = np.array([concept.factor for concept in concepts(ctx)])[defined]
    sizes = np.bincount(owners, minlength=count)
    return np.bincount(owners, terms[defined], count) / np.where(sizes, sizes, np.nan)


def one_latent_per_concept(factors: Factors) -> Latents:
    """Return the perfect sparse code: each latent is 1 on the rows of its concept, and 0 elsewhere."""
    from scipy.sparse import csc_array

    known = concepts_of(factors)
    rows, starts = (
        np.concatenate([concept.rows for concept in known]),
        np.cumsum([0, *(len(concept.rows) for concept in known)]),
    )
    return Latents.of(csc_array((np.ones(len(rows)), rows, starts), shape=(len(factors.values), len(known))))


def row_weights(rows: int) -> Array:
    """Return a fixed random number for each row. Their sum over a latent's rows settles its ties."""
    return stream(0, "ties").integers(2**20, size=rows).astype(np.float64)
