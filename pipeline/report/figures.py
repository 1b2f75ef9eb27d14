"""The figures of a report: which to draw, and the function of each name."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from typing import get_args

from pipeline.report.analysis import Analysis
from pipeline.report.folder import SUFFIXES
from pipeline.report.keys import RUN_FIELD
from pipeline.report.report_options import PictureName

# A module is imported only if one of its figures is drawn, since two of them need seaborn.
MODULES = {
    **dict.fromkeys(["scores", "curves", "effect"], "score_figures"),
    **dict.fromkeys(["heatmap", "seeds", "variance", "correlations", "scatter"], "study_figures"),
    **dict.fromkeys(["agreement", *get_args(PictureName)], "cell_figures"),
}
REPEATS = {"scores": {"effect"}, "heatmap": {"effect", "scores"}}  # figures that show the same means


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    inches: float
    files: dict[str, bytes]  # by suffix


def draw_all(analysis: Analysis) -> list[Drawing]:
    """Draw the figures that were asked for or, by default, those that suit the results."""
    asked = analysis.options.figures
    names = [*along_x(analysis), *(_usual(analysis) if asked is None else asked)]
    drawings: dict[str, Drawing] = {}
    for name in dict.fromkeys(names + ["scatter"] * bool(analysis.options.scatter)):
        repeats = asked is None and drawings.keys() & REPEATS.get(name, ())
        if not repeats and (drawing := draw(name, analysis, SUFFIXES)):
            drawings[name] = drawing
    return list(drawings.values())


def draw(name: str, analysis: Analysis, suffixes: tuple[str, ...]) -> Drawing | None:
    """Return None if the results do not allow this figure."""
    from pipeline.report import canvas

    with canvas.paper_style():
        if drawn := getattr(import_module(f"pipeline.report.{MODULES[name]}"), name)(analysis):
            figure, caption = drawn
            return Drawing(name, caption, figure.get_figwidth(), canvas.rendered(figure, suffixes))
    return None


def along_x(analysis: Analysis) -> list[str]:
    """Return the name of the figure that the option `x` asks for, if it is set."""
    if analysis.options.x is None:
        return []
    return ["curves" if analysis.options.x in analysis.runs.roles["step"] else "effect"]


def _usual(analysis: Analysis) -> Iterator[str]:
    study = any(key.startswith(RUN_FIELD) for key in analysis.runs.settings)
    yield from ["effect", "curves", "seeds", "variance", "correlations"] if study else ["curves"]
    if not analysis.shows_steps:  # the curves show the same
        yield from ["scores", "heatmap"]
    shown = set(analysis.entries["metric"])
    about_mi = "mig" in shown or shown == set(analysis.scores["metric"])
    yield from ["agreement", *(name for name in get_args(PictureName) if name != "mi" or about_mi)]
