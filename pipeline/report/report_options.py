"""The options of a report: the `report` block of the config, and the report command's flags."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import Field

from pipeline.core import InputError

StudyFigureName = Literal["curves", "effect", "seeds", "correlations", "variance"]
PictureName = Literal["mi", "gap", "importance", "probes", "votes", "concepts"]
FigureName = Literal["scores", "heatmap", "agreement", PictureName, StudyFigureName]
# {"where": {key: value}, "scores": {score: number}}, kept plain so that a manifest can store it
Published = dict[Literal["where", "scores"], dict[str, Any]]


@dataclass(frozen=True)
class ReportOptions:
    """None leaves the choice to the report, which makes it from what was swept."""

    rows: list[str] | None = None  # config keys, or `score`
    columns: list[str] | None = None
    scores: Annotated[list[str], Field(min_length=1)] | None = None  # scores, metrics, or `all`
    compare: list[str] | None = None  # the keys whose values compete for bold
    digits: Annotated[int, Field(ge=0, le=10)] = 3
    allow_missing: bool = False
    figures: list[FigureName] | None = None
    scatter: Annotated[list[str], Field(min_length=2, max_length=2)] | None = None  # two scores: x, y
    caption: str | None = None
    notes: list[str] | None = None
    published: list[Published] | None = None
    source: str | None = None  # of the published values
    x: str | None = None  # the key along the x axis of the figure `curves` or `effect`
    step: Literal["last", "all"] | int | float = "last"  # the checkpoint of each run that the table shows
    pool: list[str] | None = None  # keys that only describe a run, and do not make another setting
    differences: bool = False  # a line under each row, with the difference from the best
    select: str | None = None  # keys, joined by commas, whose best values stand for each method
    by: str | None = None  # the score that chooses them

    @property
    def selected(self) -> list[str]:
        return [key.strip() for key in self.select.split(",")] if self.select else []

    def __post_init__(self) -> None:
        placed = [*(self.rows or ()), *(self.columns or ())]
        for key in placed:
            if placed.count(key) > 1:
                raise InputError(f"'{key}' is named twice in the report's rows and columns.")
        if bool(self.select) != bool(self.by):
            raise InputError("select and by go together, as in --select run.beta --by udr.")
        for key in self.selected:
            if key in placed or key in ("protocol", "score", "name") or key.startswith("metric."):
                raise InputError(
                    f"select needs a setting or the step that is no row or column, unlike '{key}'."
                )
        if "protocol" in (*(self.pool or ()), *(self.compare or ())):
            raise InputError("Protocols measure on different scales, so they are never pooled or compared.")
        if self.published and not self.source:
            raise InputError("report.published needs report.source, which says where the values are from.")
        for item in self.published or ():
            values = item.get("scores", {}).values()
            if not values or any(type(value) not in (int, float) for value in values):
                raise InputError(
                    f"Each item of report.published needs numbers under `scores`, unlike {item}."
                )
