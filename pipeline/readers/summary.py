"""Says what was read and inferred, so that a wrong guess is seen before the scores are believed."""

import numpy as np

from pipeline.core import Factors, Kind
from pipeline.core.wording import counted
from pipeline.readers.options import AS_FACTORS
from pipeline.readers.parts import Parts
from pipeline.readers.sheet import shown

MOST_FACTORS_SHOWN = 40


def describe(path: str, parts: Parts) -> list[str]:
    rows, factors = parts.rows, parts.factors
    sheets = [rows, factors] if factors else [rows]
    lines = [f"Read {path}: {counted(len(rows.frame), 'row')}."]
    if rows.names:
        lines.append(f"{counted(len(rows.names), 'latent')} from {rows.source}: {shown(rows.names)}.")
    if parts.observations:
        lines.append(f"Observations of shape {parts.observations.shape[1:]} from {parts.observations}.")
    if factors:
        lines.append(f"{counted(len(factors.names), 'factor')} from {factors.source}.")
    else:
        lines.append(
            "No factors. Give them with --factors FILE (world.factors), world.factor_key or "
            "world.factor_columns."
        )
        lines.append(AS_FACTORS)
    if ids := dict.fromkeys(name for sheet in sheets for name in sheet.ids):
        lines.append(f"Ids, which are not scored: {shown(ids)}.")
    if parts.unused:
        lines.append(f"Not used from {path}: {shown(parts.unused)}.")
    return [*lines, *dict.fromkeys(remark for sheet in sheets for remark in sheet.remarks)]


def describe_factors(factors: Factors) -> str:
    described = []
    for name, kind, values in list(zip(factors.names, factors.kinds, factors.values.T, strict=True))[
        :MOST_FACTORS_SHOWN
    ]:
        count = len(np.unique(values))
        detail = "constant" if count == 1 else kind if kind is Kind.CONTINUOUS else f"{kind}, {count} values"
        described.append(f"{name} ({detail})")
    rest = len(factors.names) - len(described)
    return f"Kinds: {', '.join(described)}{f' and {rest} more' if rest else ''}."
