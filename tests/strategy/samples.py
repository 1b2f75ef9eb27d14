"""Records for the tests to start from."""

import json
from pathlib import Path

REFERENCE = Path(__file__).parents[1] / "reference" / "strategy"


def reference_records(name):
    return [json.loads(line) for line in (REFERENCE / name).read_text().splitlines()]


def observed(labels, posterior, instance="a", family="f", **keys):
    return {
        "kind": "observed",
        "family": family,
        "instance": instance,
        "strategies": [*labels],
        "posterior": posterior,
        **keys,
    }


def forced(labels, latent, instance="a", family="f", **keys):
    return {
        "kind": "forced",
        "family": family,
        "instance": instance,
        "strategies": [*labels],
        "latent": latent,
        **keys,
    }
