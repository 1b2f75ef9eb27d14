"""Logistic regression as the published recipes run it: L-BFGS, stopped at an iteration cap."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from pipeline.core.arrays import Array
from pipeline.estimators.trees import canonical_order


@contextmanager
def capped_solvers() -> Iterator[None]:
    """Silences warnings about iteration caps. Warning filters are global, so enter it outside any threads."""
    from sklearn.exceptions import ConvergenceWarning

    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        # Rare classes are no sign of a mistake here, since a factor's kind is already known.
        warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)
        yield


def ordered_columns(features: Array) -> Array:
    """Return the columns in an order set by their values, as an unconverged fit magnifies rounding."""
    return np.ascontiguousarray(features[:, canonical_order(features)])


def class_probabilities(features: Any, labels: Array, query: Any, **settings: Any) -> Array:
    """Return (query rows, sorted classes) probabilities. `settings` go to `LogisticRegression`."""
    from sklearn.linear_model import LogisticRegression

    return LogisticRegression(**settings).fit(features, labels).predict_proba(query)
