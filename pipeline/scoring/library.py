"""The library calls: no Hydra run, no MLflow store and no files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

from pipeline.core import Context, Factors, InputError, Latents, Metric, Note, Representation
from pipeline.core.arrays import Array, as_matrix, as_numbers, column_names
from pipeline.core.errors import unknown_name
from pipeline.core.factors import Kinds
from pipeline.core.latents import NumberedNames
from pipeline.core.options import Count, Seed, checked_options
from pipeline.core.threads import all_cores
from pipeline.estimators.collapse import without_collapsed
from pipeline.metrics import DEFAULT_METRICS, bundles, catalogue
from pipeline.scoring.protocols import resolve_options
from pipeline.scoring.report import Report
from pipeline.scoring.requests import Request, check_requests
from pipeline.scoring.run import score

MetricName = str | Metric
MetricList = MetricName | Iterable[MetricName] | Mapping[Any, Mapping[str, Any] | None]


@dataclass
class _Settings:
    protocol: str
    seed: Seed
    shuffle: bool
    calibrate: bool
    drop_collapsed: bool
    workers: Count | None = None


def evaluate(
    latents: Any = None,
    factors: Any = None,
    metrics: MetricList | None = None,
    *,
    protocol: str = "default",
    seed: int = 0,
    shuffle: bool = True,
    calibrate: bool = False,
    factor_names: Sequence[str] | None = None,
    factor_kinds: Kinds | None = None,
    workers: int | None = None,
    logvar: Any = None,
    drop_collapsed: bool = False,
    peers: Iterable[Any] | None = None,
    groups: Any = None,
    test_rows: Any = None,
    nuisance: Any = None,
    dictionary: Any = None,
    true_dictionary: Any = None,
    peer_dictionaries: Iterable[Any] | None = None,
    best_latents: bool | None = None,
) -> Report:
    """Score latents against factors, and return a report whose `scores` maps each name to its value.

    A score that is undefined on this data is left out, with its reason in the report's `skipped`.

    Example:
        evaluate(means, factors, ["mig", "dci"], logvar=logvar, drop_collapsed=True).scores["mig"]

    Args:
        latents: a (rows, latents) array, data frame or tensor, on any device, or a `Latents`. A SciPy sparse
            matrix or a sparse tensor stays sparse; for top-k indices and values, see `Latents.from_top_k`.
        factors: the (rows, factors) ground truth of the same rows. Two data frames are paired by their ids.
        metrics: names, or a mapping from name to options. A `@metric` function can stand for a name.
            By default mig, dmig, dci, probe and factor_vae, or without factors, unsupervised. A wide code
            (over 4,096 latents, or 1,024 or more that are mostly 0) gets the bundle sparse, or sparsity.
            A lone factor of classes adds class_match, and peers add agreement and, unless the code is
            wide, udr. A nuisance or a dictionary adds the metric of that name.
        protocol: a named set of metric options; options given in `metrics` beat it.
        seed: the same seed gives the same scores.
        shuffle: whether rows are shuffled before two thirds are taken for training.
        calibrate: adds a chance level, an ideal level and a 95% interval to each score.
        factor_names: one for each column of `factors`; by default a data frame's, or f0, f1 and so on.
        factor_kinds: "continuous", "discrete" or "categorical" by factor name, or in a list; the rest
            are inferred.
        workers: threads to use; all cores by default. No score depends on it.
        logvar: the log-variance of each latent's posterior, shaped like `latents`, which are then its means.
        drop_collapsed: whether to drop the latents that the model does not use, which a note names. With
            `logvar`, those have a mean KL of at most 0.01; without, they are constant or barely vary.
        peers: a list of other models' latents for the same rows in the same order, to compare with these.
            A peer with log-variances is `Latents.of(means, logvar)`.
        groups: a label for each row, such as its donor or document. A group is never split between the
            rows that train and the rows that test. By default copies of a row are a group.
        test_rows: true for each row to score on. Predictors learn, and latents are chosen, on the others.
        nuisance: (rows, columns) that the latents should not hold, such as the batch.
        dictionary, true_dictionary, peer_dictionaries: a sparse autoencoder's directions, the true ones,
            and a list of other seeds', each with one direction in a row. They need no latents.
        best_latents: whether to fill the report's `best_latents`. By default it is, unless you name metrics.

    Raises:
        ValueError: for malformed input or options.
    """
    given = {
        "protocol": protocol,
        "seed": seed,
        "shuffle": shuffle,
        "calibrate": calibrate,
        "drop_collapsed": drop_collapsed,
        "workers": workers,
    }
    settings = _Settings(**checked_options(_Settings, given, ""))
    requests = None if metrics is None else requests_for(metrics, protocol)
    beside = {"log-variances": logvar, "groups": groups, "test_rows": test_rows, "nuisance values": nuisance}
    for what, values in beside.items():
        _check_same_index(latents if hasattr(latents, "iloc") else factors, values, what)
    if latents is not None:
        roles = {"groups": groups, "test_rows": test_rows, "nuisance": _nuisance(nuisance)}
        data = _paired(latents, factors, logvar, factor_names, factor_kinds, **roles)
        _check_one_role_each(data, {"groups": groups, "test_rows": test_rows})
    elif dictionary is None or factors is not None:
        raise InputError("There are no latents to score. Pass them first: evaluate(latents, factors).")
    else:
        data = Representation()
    data = replace(
        data,
        dictionary=_directions(dictionary, "dictionary"),
        true_dictionary=_directions(true_dictionary, "true_dictionary"),
    )
    others = _with_dictionaries(_peers(peers, latents, data), peer_dictionaries)
    if settings.drop_collapsed:
        data, others = _without_collapsed(data), [_without_collapsed(peer) for peer in others]
    if others:
        named = [replace(peer, notes=(), source=f"peers[{place}]") for place, peer in enumerate(others)]
        data = replace(data, peers=lambda count: named)
    if requests is None:
        data, defaults = _with_default_metrics(data, labelled=factors is not None, peers=peers is not None)
        requests = requests_for(defaults, protocol)
    return score(
        data,
        requests,
        seed=settings.seed,
        shuffle=settings.shuffle,
        threads=settings.workers or all_cores(),
        calibrate=settings.calibrate,
        best_latents=metrics is None if best_latents is None else best_latents,
    )


def _nuisance(values: Any) -> Factors | None:
    try:
        return values if values is None or isinstance(values, Factors) else Factors.of(values)
    except InputError as error:
        raise InputError(f"nuisance: {error}") from error


def _check_one_role_each(data: Representation, columns: Mapping[str, Any]) -> None:
    """Raise InputError if a factor is also a nuisance, the groups or the mark of the test rows."""
    if (factors := data.factors) is None:
        return
    twice = [(name, role) for role, values in columns.items() for name in column_names(values) or ()]
    for values in data.nuisance.values.T if data.nuisance else ():
        same = (factors.values == values[:, None]).all(axis=0)
        twice += [(name, "nuisance") for name in compress(factors.names, same)]
    for name, role in twice:
        if name in factors.names:
            raise InputError(f"The column '{name}' is given as a factor and as {role}. It can be only one.")


def _directions(values: Any, name: str) -> Array | None:
    if values is None:
        return None
    matrix = as_matrix(values, f"directions of {name}")
    return as_numbers(matrix, NumberedNames(range(matrix.shape[1])), f"{name}'s column")


def _with_dictionaries(
    peers: list[Representation], dictionaries: Iterable[Any] | None
) -> list[Representation]:
    if dictionaries is None:
        return peers
    _check_list(dictionaries, "peer_dictionaries", "dictionary")
    given = [_directions(one, f"peer_dictionaries[{place}]") for place, one in enumerate(dictionaries)]
    if peers and len(peers) != len(given):
        raise InputError(f"There are {len(peers)} peers but {len(given)} peer_dictionaries.")
    peers = peers or [Representation()] * len(given)
    return [replace(peer, dictionary=one) for peer, one in zip(peers, given, strict=True)]


def _check_list(values: Any, name: str, what: str) -> None:
    if (
        not isinstance(values, Iterable)
        or isinstance(values, str | Mapping)
        or getattr(values, "ndim", 3) != 3
    ):
        raise InputError(
            f"{name} must be a list with the {what} of each other model, such as [first, second]."
        )


def _paired(latents: Any, factors: Any, logvar: Any, names: Any, kinds: Any, **roles: Any) -> Representation:
    if hasattr(latents, "obsm") or hasattr(factors, "obsm"):
        raise InputError('Pass the parts of an AnnData: evaluate(data.obsm["X_pca"], data.obs[["label"]]).')
    if any(hasattr(data, "iloc") or hasattr(data, "column_names") for data in (latents, factors, logvar)):
        from pipeline.files.frames import pair_frames

        declared = kinds.items() if isinstance(kinds, Mapping) else ()
        paired = pair_frames(latents, factors, [name for name, kind in declared if kind == "categorical"])
        latents, factors, logvar = paired.latents, paired.factors, pair_frames(logvar, None).latents
        roles |= {"implied_groups": paired.implied_groups, "notes": paired.notes}
    named = None if factors is None else Factors.of(factors, names, kinds)
    return Representation.of(Latents.of(latents, logvar), named, **roles)


def _peers(peers: Any, latents: Any, data: Representation) -> list[Representation]:
    if peers is None:
        return []
    if data.code is None:
        raise InputError("peers are compared with the latents, and there are none.")
    _check_list(peers, "peers", "latents")
    others, rows = [], Context(data).code.shape[0]
    for number, peer in enumerate(peers):
        _check_same_index(latents, peer, f"latents of peers[{number}]")
        try:
            other = _paired(peer, None, None, None, None)
        except InputError as error:
            raise InputError(f"peers[{number}]: {error}") from error
        if (found := Context(other).code.shape[0]) != rows:
            raise InputError(f"peers[{number}] has {found} rows, but the latents have {rows}.")
        others.append(replace(other, factors=data.factors))
    return others


def _check_same_index(latents: Any, other: Any, what: str) -> None:
    """Raise InputError if `other` is a frame in another order. Only factors are paired by label."""
    if not (hasattr(latents, "iloc") and hasattr(other, "iloc")) or latents.index.equals(other.index):
        return
    if len(latents) == len(other) and set(latents.index) == set(other.index):
        raise InputError(f"The {what} list the rows in another order. Reorder them with .loc[latents.index].")


def _without_collapsed(data: Representation) -> Representation:
    if data.code is None:
        return data
    code, note = without_collapsed(data.code, data.factors)
    return replace(data, code=code, notes=(*data.notes, note))


def _with_default_metrics(
    data: Representation, labelled: bool, peers: bool
) -> tuple[Representation, list[str]]:
    """Return the data, with a note if it does not get the usual metrics, and the metrics that suit it."""
    given = {"agreement": peers, "nuisance": bool(data.nuisance), "dictionary": data.dictionary is not None}
    extra = list(compress(given, given.values()))
    if data.code is None:
        return data, extra
    if not data.code.is_wide:
        first = ["class_match"] if data.factors and data.factors.are_one_label else []
        usual = DEFAULT_METRICS if labelled else ["unsupervised"]
        return data, [*first, *usual, *(["udr"] if peers else []), *extra]
    note = Note("wide_code", "The code is too wide for the usual metrics, so it got those of sparse codes.")
    return replace(data, notes=(*data.notes, note)), ["sparse" if labelled else "sparsity", *extra]


def requests_for(metrics: MetricList, protocol: str = "default") -> list[Request]:
    """Resolve names, bundles and options as the library takes them."""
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
        Request(metric.name, metric, resolve_options(metric, options, protocol, metric.name), protocol)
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
