"""Words and numbers as a reader sees them."""

import math
from collections.abc import Iterable

from pipeline.strategy.metrics.labels import MEANINGS

DASH = "\N{EN DASH}"
ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}


def number(value: float | None, digits: int) -> str:
    if value is None or math.isnan(value):
        return DASH
    return f"{value:z.{digits}{'f' if abs(value) < 1e6 else 'e'}}"


def listed(names: Iterable[str], most: int = 5) -> str:
    """Return "a, b and c", or "a, b and 7 more" for a long list."""
    names = list(dict.fromkeys(names))
    *first, last = names if len(names) <= most + 1 else [*names[:most], f"{len(names) - most:,} more"]
    comma = "; " if any(", " in name for name in names) else ", "
    return f"{comma.join(first)} and {last}" if first else last


def plain_label(score: str, label: str) -> str:
    """Return a stored word such as posterior_collapse in plain words. "none" becomes "no level"."""
    if label not in MEANINGS.get(score, ()):
        return label
    return f"no {score.partition('_')[0]}" if label == "none" else label.replace("_", " ")
