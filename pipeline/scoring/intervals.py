"""A 95% interval for a score, from the scores of subsamples."""

from collections.abc import Sequence

import numpy as np

from pipeline.core import Score
from pipeline.scoring.requests import ROUNDING

CONFIDENCE = 0.95


def margin_from_halves(halves: Sequence[float]) -> float | None:
    """Half the interval's width, or None if there are too few values.

    Halves drawn without replacement scatter about their mean as whole samples do about theirs. Only their
    spread is used: their level carries the bias of half as many rows.
    """
    return _student(len(halves) - 1) * float(np.std(halves, ddof=1)) if len(halves) > 1 else None


def margin_from_parts(
    deals: Sequence[Sequence[float]], part_scales: Sequence[float], scale: float
) -> float | None:
    """The same from deals of the rows into disjoint parts, given the noise scales of the parts and the whole.

    The parts of one deal are independent small samples. The ratio of the scales takes their spread to the
    whole's size, which 1 / sqrt(rows) alone would overstate for a predictor that improves with the rows.
    """
    deals = [deal for deal in deals if deal]
    if (freedom := sum(len(deal) - 1 for deal in deals)) < 1:
        return None
    variance = sum(len(deal) * np.var(deal) for deal in deals) / freedom
    if not (part_variance := np.mean(np.square(part_scales))):
        return None if scale or variance else 0.0
    return _student(freedom) * scale * float(np.sqrt(variance / part_variance))


def interval(
    value: float, margin: float, replicates: Sequence[float], declared: Score
) -> tuple[float, float]:
    """The value ± the margin, cut at each bound of the score that none of the `replicates` crosses.

    So a cut end never passes the chance level, and the verdict on chance is that of the uncut interval.
    """
    low, high, seen = value - margin, value + margin, [value, *replicates]
    if declared.low is not None and min(seen) >= declared.low - ROUNDING:
        low = max(low, min(declared.low, *seen))
    if declared.high is not None and max(seen) <= declared.high + ROUNDING:
        high = min(high, max(declared.high, *seen))
    return float(low), float(high)


def _student(freedom: int) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + CONFIDENCE) / 2))
