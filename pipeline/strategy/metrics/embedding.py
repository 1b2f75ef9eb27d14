"""How well a linear probe reads the strategy from embeddings, within a family and across families."""

from typing import Annotated

import numpy as np
from pydantic import Field

from pipeline.core import Context, NotApplicable, Result, Score
from pipeline.core.arrays import Array
from pipeline.estimators.logistic import capped_solvers
from pipeline.strategy.clusters import centred_by_family
from pipeline.strategy.metrics.breakdown import Formula, Slices, breakdown
from pipeline.strategy.metrics.common import ScoreOrReason, records_of, result, strategy_metric
from pipeline.strategy.tallies import family_tables, grouped

UNTESTED = -1
MOST_FAMILY_FOLDS = 10
ITERATIONS = 200

UNDEFINED = {
    "embedding_within": "no family has two strategies that each have unambiguous records on two instances",
    "embedding_across": "no family shares two strategies with the other families' unambiguous records",
}


@strategy_metric(
    scores={
        "embedding_within": Score(
            low=-1,
            title="Probe within",
            meaning="How well a probe reads the strategy on new instances; 0 is chance.",
        ),
        "embedding_across": Score(
            low=-1,
            title="Probe across",
            meaning="How well a probe reads the strategy in a new family; 0 is chance.",
        ),
    },
    summary="How well a linear probe reads strategies from embeddings, within and across families.",
    blind_spot="Where the prompt predicts the strategy, an embedding of the prompt alone scores above 0.",
    fitted=True,
)
def embedding(ctx: Context, *, folds: Annotated[int, Field(ge=2, le=100)] = 5) -> Result:
    """Logistic regression on observed records with one label, centred by family and standardised.

    Within, it is tested on held-out instances of its family; across, on a held-out family. Each score is
    the mean over families of balanced accuracy, rescaled so that chance is 0 and the best is 1.
    """
    records = records_of(ctx)
    if records.embeddings is None:
        raise NotApplicable("needs observed records with an 'embedding', and there are none")
    single = np.flatnonzero(records.observed.labels.sum(axis=1) == 1)
    traces = records.observed.take(single)
    features = centred_by_family(records.embeddings, records.observed.family)[single]
    slots = zip(traces.family, traces.labels.argmax(axis=1), strict=True)
    strategy = np.array([records.columns[family][slot] for family, slot in slots], dtype=int)
    families = [np.flatnonzero(traces.family == family) for family in np.unique(traces.family)]
    within, across = np.full((2, len(traces)), UNTESTED)
    with capped_solvers():
        for place, rows in enumerate(families):
            instances = grouped(traces.instance[rows])
            fold = ctx.rng("metric", "embedding", place).permutation(instances.max() + 1)[instances] % folds
            for held_out in np.unique(fold):
                test = rows[fold == held_out]
                within[test] = _hits(features, strategy, rows[fold != held_out], [test], strategy[rows])[0]
        for held_out in range(min(len(families), MOST_FAMILY_FOLDS)):
            tests = families[held_out::MOST_FAMILY_FOLDS]
            train = np.setdiff1d(np.arange(len(traces)), np.concatenate(tests))
            across[np.concatenate(tests)] = np.concatenate(_hits(features, strategy, train, tests))
    values: dict[str, ScoreOrReason] = dict(UNDEFINED)
    slices: Slices = {}
    for name, hits in zip(UNDEFINED, (within, across), strict=True):
        weights = np.column_stack([hits == 1, hits != UNTESTED]).astype(float)
        if weights.any():
            totals = _family_terms(family_tables(records, traces, weights)).sum(axis=0)
            values[name] = totals[0] / totals[1] if totals[1] else UNDEFINED[name]
            mean = Formula(
                lambda table, _: _family_terms(table[:, :, :-1]), lambda sums: sums[:, 0] / sums[:, 1], -1
            )
            slices |= breakdown(name, records, traces, weights.__getitem__, mean)
    return result(values, slices=slices)


def _hits(
    features: Array, strategy: Array, train: Array, tests: list[Array], choices: Array | None = None
) -> list[Array]:
    """Return, for each test, whether the probe is right on each record, or UNTESTED for an unseen strategy.

    The probe chooses among `choices`, by default the strategies that the test holds.
    """
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    seen = np.unique(strategy[train])
    if len(seen) < 2:
        return [np.full(len(rows), UNTESTED) for rows in tests]
    # Sorted rows make an unconverged fit the same for any order of the records.
    train = train[np.lexsort([strategy[train], features[train].sum(axis=1, dtype=float)])]
    probe = make_pipeline(StandardScaler(), LogisticRegression(class_weight="balanced", max_iter=ITERATIONS))
    probe.fit(features[train].astype(float), strategy[train])
    hits = []
    for rows in tests:
        offered = np.isin(seen, strategy[rows] if choices is None else choices)
        evidence = probe.decision_function(features[rows].astype(float))
        evidence = np.column_stack([-evidence, evidence]) if len(seen) == 2 else evidence
        predicted = seen[np.where(offered, evidence, -np.inf).argmax(axis=1)]
        hits.append(np.where(np.isin(strategy[rows], seen), predicted == strategy[rows], UNTESTED))
    return hits


def _family_terms(tables: Array) -> Array:
    """Return each (hits and tests, slots) table's rescaled balanced accuracy and 1, or zeros if undefined."""
    hits, tested = tables[:, 0], tables[:, 1]
    strategies = (tested > 0).sum(axis=1)
    recalls = (hits / np.maximum(1, tested)).sum(axis=1)
    defined = strategies > 1
    return np.column_stack([defined * (recalls - 1) / np.maximum(1, strategies - 1), defined])
