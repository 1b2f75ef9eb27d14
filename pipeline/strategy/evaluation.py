"""The library call that scores strategy records."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

from pipeline.core import InputError, Representation
from pipeline.scoring.library import MetricList, requests_for
from pipeline.scoring.report import Report
from pipeline.scoring.run import score
from pipeline.strategy.clusters import MOST_CLUSTERS
from pipeline.strategy.records import Declared, as_records, read_records


def evaluate_strategies(
    records: Iterable[Mapping[str, Any]] | str | os.PathLike[str],
    metrics: MetricList = "strategy",
    *,
    strategies: Declared | None = None,
    clusters: int | None = None,
    protocol: str = "default",
) -> Report:
    """Score a model from its strategy records, as in docs/own-strategy-model.md.

    Args:
        records: dicts, which are read once, or the path of a JSON Lines file.
        metrics: names, or a mapping from name to options, such as the thresholds of `diagnosis`.
        strategies: the names that each family offers. By default, those that its records show, which
            inflates coverage if one never appears.
        clusters: the number of latents to make from embeddings that come without posteriors, for all
            families together. By default each family is clustered alone, with one for each strategy.
        protocol: a named set of metric options, as for `evaluate`.

    Raises:
        ValueError: for a malformed record, with its number counted from 1.
    """
    requests = requests_for(metrics, protocol)
    if clusters is not None and not (isinstance(clusters, Integral) and 1 <= clusters <= MOST_CLUSTERS):
        raise InputError(f"clusters cannot be {clusters!r}: give a whole number from 1 to {MOST_CLUSTERS}.")
    if isinstance(records, str | os.PathLike):
        read = read_records(os.fspath(records), strategies, clusters)
    elif isinstance(records, Mapping) or not isinstance(records, Iterable) or hasattr(records, "columns"):
        raise InputError(
            f"records must be an iterable of dicts or a path, not a {type(records).__name__}. "
            "For a data frame, pass frame.to_dict('records')."
        )
    else:
        read = as_records(records, strategies, clusters)
    return score(Representation(records=lambda: read, notes=read.notes), requests)
