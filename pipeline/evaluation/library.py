"""The library calls: no Hydra run, no MLflow store and no files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pipeline.core import Context, Factors, InputError, Metric, Representation
from pipeline.core.errors import unknown_name
from pipeline.core.options import Count, Seed, checked_options
from pipeline.core.threads import all_cores
from pipeline.evaluation.protocols import resolve_options
from pipeline.evaluation.report import Report
from pipeline.evaluation.run import run_requests
from pipeline.evaluation.scoring import Request, check_requests
from pipeline.metrics import DEFAULT_METRICS, bundles, catalogue

MetricName = str | Metric
MetricList = MetricName | Iterable[MetricName] | Mapping[Any, Mapping[str, Any] | None]


@dataclass
class _Settings:
    protocol: str
    seed: Seed
    shuffle: bool
    calibrate: bool
    workers: Count | None = None


def evaluate(
    latents: Any,
    factors: Any = None,
    metrics: MetricList | None = None,
    *,
    protocol: str = "default",
    seed: int = 0,
    shuffle: bool = True,
    calibrate: bool = False,
    factor_names: Sequence[str] | None = None,
    factor_kinds: Mapping[str, str] | None = None,
    workers: int | None = None,
) -> Report:
    """Scores latents against factors; both are (rows, columns) arrays or data frames.

    Args:
        metrics: names, or a mapping from name to options. A `@metric` function can stand for a name.
        protocol: a named set of metric options; options given in `metrics` beat it.
        shuffle: whether rows are shuffled before two thirds are taken for training.
        calibrate: adds a chance level, an ideal level and a 95% interval to each score.
        factor_kinds: "continuous", "discrete" or "categorical" by factor name; the rest are inferred.
        workers: threads to use; all cores by default. No score depends on it.

    Raises:
        ValueError: for malformed input or options.
    """
    given = {
        "protocol": protocol,
        "seed": seed,
        "shuffle": shuffle,
        "calibrate": calibrate,
        "workers": workers,
    }
    settings = _Settings(**checked_options(_Settings, given, ""))
    if metrics is None:
        metrics = "unsupervised" if factors is None else DEFAULT_METRICS
    requests = requests_for(metrics, protocol)
    warnings: list[str] = []
    if hasattr(latents, "iloc") or hasattr(factors, "iloc"):
        from pipeline.readers.frames import paired_frames

        latents, factors, warnings = paired_frames(latents, factors)
    named = None if factors is None else Factors.of(factors, factor_names, factor_kinds)
    data = Representation.of(latents, named, warnings=tuple(warnings))
    ctx = Context(data, seed=settings.seed, shuffle=settings.shuffle, threads=settings.workers or all_cores())
    return run_requests(ctx, requests, calibrate=settings.calibrate)


def requests_for(metrics: MetricList, protocol: str = "default") -> list[Request]:
    """Resolves names, bundles and options as the library takes them."""
    if isinstance(metrics, str | Metric):
        metrics = [metrics]
    if not isinstance(metrics, Iterable):
        raise InputError(f"metrics must be names, or a mapping from name to options, not {metrics!r}.")
    chosen: dict[Metric, dict[str, Any]] = {}
    for name in metrics:
        options = metrics[name] if isinstance(metrics, Mapping) else None
        if not isinstance(options, Mapping | None):
            raise InputError(f"The options of {name} must be a mapping, not {options!r}.")
        for metric in _named(name):
            chosen.setdefault(metric, {}).update(options or {})
    requests = [
        Request(metric.name, metric, resolve_options(metric, options, protocol, metric.name))
        for metric, options in chosen.items()
    ]
    check_requests(requests)
    return requests


def _named(name: MetricName) -> list[Metric]:
    if isinstance(name, Metric):
        return [name]
    if isinstance(name, str) and name in catalogue():
        return [catalogue()[name]]
    if not isinstance(name, str) or name not in bundles():
        raise unknown_name("metric", name, [*catalogue(), *bundles()])
    return [catalogue()[member] for member in bundles()[name]]
