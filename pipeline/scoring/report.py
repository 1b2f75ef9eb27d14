"""What an evaluation returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from pipeline.core import InputError, Note, Table
from pipeline.scoring.best_latents import BestLatents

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

    @property
    def is_slice(self) -> bool:
        """Whether it is a score on a part of the data, named like "c_family/split/test"."""
        return "/" in self.score


@dataclass(repr=False)
class Report:
    """The outcome of one evaluation.

    `rows` is the record, with one row for each score. `scores`, `labels`, `skipped` and `calibration`
    look it up by name.
    """

    rows: list[ScoreRow] = field(default_factory=list)
    per_factor: dict[str, dict[str, float]] = field(default_factory=dict)  # score, then factor
    artifacts: dict[str, Table | str] = field(default_factory=dict)
    options: dict[str, dict[str, Any]] = field(default_factory=dict)  # as resolved, by metric
    notes: list[Note] = field(default_factory=list)
    skipped_metrics: list[str] = field(default_factory=list)  # those that did not apply at all
    calibrated_scores: list[str] = field(default_factory=list)  # those that calibration was tried on
    # Each score on a few disjoint parts of the rows, with None where it is undefined. Reports with equal
    # `rows_key` used the same parts, so the noise that their rows have in common can be measured.
    parts: dict[str, list[float | None]] = field(default_factory=dict)
    rows_key: str = ""
    matching: BestLatents | None = None

    @property
    def best_latents(self) -> "pd.DataFrame":
        """A row for each factor, class and concept: its best latent, its held-out value and the runner-up."""
        if self.matching is None:
            raise InputError("There are no best latents. Pass factors, and evaluate(..., best_latents=True).")
        return self.matching.frame()

    @property
    def warnings(self) -> list[Note]:
        """The notes that say why a score may mislead."""
        return [note for note in self.notes if note.level == "warning"]

    @cached_property
    def scores(self) -> dict[str, float]:
        """The scores that are numbers. All are finite."""
        return {row.score: row.value for row in self.rows if row.value is not None and not row.is_slice}

    @property
    def slices(self) -> dict[str, ScoreRow]:
        """The scores on parts of the data, by names such as "c_family/split/test"."""
        return {row.score: row for row in self.rows if row.is_slice}

    @cached_property
    def labels(self) -> dict[str, str]:
        """The scores that are words."""
        return {row.score: row.label for row in self.rows if row.label is not None}

    @cached_property
    def skipped(self) -> dict[str, str]:
        """Why a score is undefined: under its metric's name if none of that applied, or else its own."""
        return {
            row.metric if row.metric in self.skipped_metrics else row.score: row.reason or ""
            for row in self.rows
            if row.status == "skipped"
        }

    @cached_property
    def calibration(self) -> dict[str, Calibration]:
        """The chance level, ideal level and interval of each calibrated score."""
        return {
            row.score: Calibration(row.chance, row.ideal, row.low, row.high)
            for row in self.rows
            if row.score in self.calibrated_scores
        }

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
        whole = self.to_frame().loc[[not row.is_slice for row in self.rows]]
        frame = whole.drop(columns="status").dropna(axis="columns", how="all")
        return frame.fillna({"label": "", "reason": ""})

    def _remarks(self) -> list[str]:
        return [f"Warning: {note}" if note.level == "warning" else note for note in self.notes]
