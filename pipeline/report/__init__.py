"""Tables, figures and a page from stored results. pandas and Matplotlib load only when one is made."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pipeline.core import Table
from pipeline.report.palette import COLOURS
from pipeline.report.report_options import ReportOptions
from pipeline.results.files import write_atomically
from pipeline.results.folder import Results

__all__ = ["COLOURS", "ReportOptions", "draw_summary", "draw_table", "write_report"]


def write_report(results: Sequence[Results], options: ReportOptions) -> Path:
    """Write the report of these results and return its folder. After an error, nothing has changed.

    A single run gets no figures unless they are named. They would take longer than its scores, and its page
    has pictures of its own.
    """
    from pipeline.report.analysis import analyse
    from pipeline.report.build import write_analysis

    if options.figures is None and sum(len(each.manifest.cells) for each in results) == 1:
        options = replace(options, figures=[])
    return write_analysis(analyse(results, options))


def draw_summary(results: Results, path: Path) -> bool:
    """Write a PNG of the headline scores against what was swept. Return False if there is nothing to draw."""
    from pipeline.report.analysis import analyse
    from pipeline.report.figures import draw

    analysis = analyse([results], ReportOptions(compare=[], allow_missing=True, step="all"))
    drawing = draw("scores", analysis, ("png",)) or draw("heatmap", analysis, ("png",))
    if drawing:
        write_atomically(path, drawing.files["png"])
    return drawing is not None


def draw_table(table: Table, path: Path) -> None:
    """Write a PNG of a metric's table, of the kind that `table.figure` names."""
    from pipeline.report import cell_figures

    cell_figures.draw_table(table, path)
