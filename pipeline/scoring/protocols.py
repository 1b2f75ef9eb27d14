"""Named sets of metric options. An explicit option beats the protocol, which beats the default.

Every protocol but the default starts from the `classic` options that each metric declares.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.core import InputError, Metric
from pipeline.core.errors import unknown_name
from pipeline.core.metric import unread_options
from pipeline.core.options import checked_options, parameters


@dataclass(frozen=True)
class Protocol:
    summary: str
    common: Mapping[str, Any] = field(default_factory=dict)  # for every metric that has the option
    by_metric: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


_MANY_EXAMPLES = {"train_examples": 10_000, "test_examples": 5000}
_VOTING = {"scale_samples": 10_000, "prune_sd": 0.05}
_LOCATELLO_VOTES = {**_MANY_EXAMPLES, **_VOTING, "batch_size": 64}
_CARBONNEAU_BATCHES = {"batch_size": 200, "rescale": True}
_CARBONNEAU_VOTES = {"train_examples": 800, "test_examples": 800, **_VOTING, **_CARBONNEAU_BATCHES}

PROTOCOLS = {
    "default": Protocol("Estimators that noise, outliers and few rows do not mislead"),
    "classic": Protocol("The textbook plug-in estimators: 24 equal-width bins; DCI from a 60-tree forest"),
    "disentanglement_lib": Protocol(
        "Locatello et al. 2019: 20 bins; DCI from boosted trees",
        common={"bins": 20},
        by_metric={
            "dci": {"predictor": "boosting"},
            "sap": {"scorer": "svc", "continuous": "r2"},
            "irs": {"bin_discrete": True},
            "beta_vae": {**_MANY_EXAMPLES, "batch_size": 64},
            "factor_vae": _LOCATELLO_VOTES,
            "z_max": _LOCATELLO_VOTES,
            "unfairness": {"redraw_noise": True},
        },
    ),
    "carbonneau": Protocol(
        "Carbonneau et al. 2020: 10 bins; MI over the latent's entropy; DCI from a 10-tree forest",
        common={"bins": 10},
        by_metric={
            "mig": {"normalise": "latent"},
            "mig_sup": {"normalise": "latent"},
            "explicitness": {"classifier": "one_vs_rest", "held_out": False, "rescale": True},
            "irs": {"quantile": 1.0},
            "beta_vae": {**_MANY_EXAMPLES, **_CARBONNEAU_BATCHES},
            "factor_vae": _CARBONNEAU_VOTES,
            "z_max": _CARBONNEAU_VOTES,
            # Ten trees favour one copy of a latent by luck, which raises C; our kernel shares ties evenly.
            "dci": {"trees": 10, "depth": 8, "recipe": "carbonneau", "engine": "sklearn"},
        },
    ),
}
RETIRED = ("robust", "small_sample")


def resolve_options(metric: Metric, given: Mapping[str, Any], protocol: str, name: str) -> dict[str, Any]:
    """Returns every option of the metric, checked: as given, else the protocol's, else its default.

    A given None counts as not given. `name` is the metric's name in the config, for messages.
    Raises InputError for a wrong option, and for one that the other options leave without effect.
    """
    if protocol in RETIRED:
        raise InputError(f"protocol={protocol} is retired. Its successor is the default, so leave it out.")
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    chosen = PROTOCOLS[protocol]
    declared = parameters(metric.compute)
    options = {} if protocol == "default" else dict(metric.classic)
    options |= {key: value for key, value in chosen.common.items() if key in declared}
    options |= chosen.by_metric.get(metric.name, {})
    explicit = {key: value for key, value in given.items() if value is not None or key not in declared}
    resolved = checked_options(metric.compute, options | explicit, f"metric.{name}.")
    for key in unread_options(metric.read_when, resolved):
        # Stored configs list every option, so one that repeats the protocol's value is accepted.
        if key in explicit and resolved[key] != options.get(key, declared[key].default):
            raise _without_effect(name, key, metric.read_when[key], resolved)
    return resolved


def _without_effect(
    name: str, key: str, conditions: Mapping[str, Sequence[Any]], options: Mapping[str, Any]
) -> InputError:
    other = next(other for other, values in conditions.items() if options[other] not in values)
    current, needed = str(options[other]).lower(), " or ".join(map(str, conditions[other])).lower()
    return InputError(
        f"metric.{name}.{key} has no effect with {other}={current}. Leave it out, or set {other} to {needed}."
    )
