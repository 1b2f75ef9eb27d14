"""Named sets of metric options. An explicit option beats the protocol, which beats the default."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pipeline.core import Metric
from pipeline.core.errors import unknown_name
from pipeline.core.options import checked_options, parameters


@dataclass(frozen=True)
class Protocol:
    summary: str
    common: Mapping[str, Any] = field(default_factory=dict)  # for every metric that has the option
    by_metric: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)


PROTOCOLS = {
    "default": Protocol("24 equal-width bins; DCI from a 60-tree random forest"),
}


def resolve_options(metric: Metric, given: Mapping[str, Any], protocol: str, name: str) -> dict[str, Any]:
    """Every option of the metric called `name`, checked. A given None leaves the choice open."""
    if protocol not in PROTOCOLS:
        raise unknown_name("protocol", protocol, PROTOCOLS)
    chosen = PROTOCOLS[protocol]
    options = {key: value for key, value in chosen.common.items() if key in parameters(metric.compute)}
    options |= chosen.by_metric.get(metric.name, {})
    options |= {key: value for key, value in given.items() if value is not None or key not in options}
    return checked_options(metric.compute, options, f"metric.{name}.")
