"""What an evaluation returns."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from pipeline.core import Table

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Calibration:
    """What a score is to be read against. A field is None where it is undefined."""

    chance: float | None = None  # the same latents with their rows shuffled
    ideal: float | None = None  # the factors as their own code
    low: float | None = None  # the 95% interval for evaluation noise
    high: float | None = None


@dataclass(frozen=True)
class ScoreRow:
    """One score of one metric, whatever became of it."""

    metric: str
    score: str
    value: float | None = None
    label: str | None = None
    status: Literal["ok", "skipped", "failed"] = "ok"
    reason: str | None = None
    chance: float | None = None
    ideal: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(repr=False)
class Report:
    scores: dict[str, float] = field(default_factory=dict)  # finite floats only
    labels: dict[str, str] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)  # a metric's or a score's name, to the reason
    calibration: dict[str, Calibration] = field(default_factory=dict)
    per_factor: dict[str, dict[str, float]] = field(default_factory=dict)  # score, then factor
    artifacts: dict[str, Table | str] = field(default_factory=dict)
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # as resolved, by metric
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    rows: list[ScoreRow] = field(default_factory=list)

    def to_frame(self) -> "pd.DataFrame":
        """One row per score, with the columns of results.csv."""
        import pandas as pd

        return pd.DataFrame(self.rows).astype(dict.fromkeys(["value", *vars(Calibration())], float))

    def __repr__(self) -> str:
        table = self._shown().to_string(index=False, na_rep="", float_format="{:.4f}".format)
        return "\n".join([table, *self._remarks()])

    def _repr_html_(self) -> str:
        from html import escape

        table = self._shown().to_html(index=False, na_rep="", float_format="{:.4f}".format)
        return table + "".join(f"<p>{escape(remark)}</p>" for remark in self._remarks())

    def _shown(self) -> "pd.DataFrame":
        frame = self.to_frame().drop(columns="status").dropna(axis="columns", how="all")
        return frame.fillna({"label": "", "reason": ""})

    def _remarks(self) -> list[str]:
        return [*self.notes, *(f"Warning: {warning}" for warning in self.warnings)]
