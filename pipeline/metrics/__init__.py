"""The built-in metrics, found by scanning their folders: adding one edits no list.

These modules load on every command, so they import SciPy, scikit-learn and numba only inside functions.
"""

import importlib
import pkgutil
from collections.abc import Mapping
from functools import cache

from pipeline.core import Metric, Need

PACKAGES = ("pipeline.metrics", "pipeline.strategy.metrics")
DEFAULT_METRICS = ("mig", "dmig", "dci", "probe", "factor_vae")
SPARSE_METRICS = ("concept_f1", "sparse_probe", "mig", "sparsity")  # the first ranks the models


@cache
def catalogue() -> Mapping[str, Metric]:
    """Every built-in metric by name, family by family."""
    modules = (
        importlib.import_module(found.name)
        for package in map(importlib.import_module, PACKAGES)
        for found in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
    )
    return {
        value.name: value
        for module in modules
        for value in vars(module).values()
        if isinstance(value, Metric) and value.compute.__module__ == module.__name__
    }


def bundles() -> Mapping[str, tuple[str, ...]]:
    """Names that stand for several metrics."""
    strategy = tuple(name for name, metric in catalogue().items() if Need.STRATEGIES in metric.needs)
    return {"all": tuple(catalogue()), "strategy": strategy, "sparse": SPARSE_METRICS}
