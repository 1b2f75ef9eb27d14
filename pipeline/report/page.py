"""index.html: the table, the figures and where they came from, in one file that loads nothing."""

from base64 import b64encode
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.report.analysis import Analysis
from pipeline.report.figures import Drawing
from pipeline.report.keys import place
from pipeline.report.sheet import Sheet, spans

MOST_REMARKS = 20


def page(analysis: Analysis, sheet: Sheet, drawings: Sequence[Drawing]) -> str:
    environment = Environment(
        loader=PackageLoader("pipeline.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    warnings = _warnings(analysis)
    return environment.get_template("page.html").render(
        sheet=sheet,
        groups=spans(sheet.columns),
        figures=[(drawing, b64encode(drawing.files["png"]).decode()) for drawing in drawings],
        warnings=list(warnings.items())[:MOST_REMARKS],
        unlisted=max(0, len(warnings) - MOST_REMARKS),
        metrics=analysis.declarations,
        sources=analysis.results,
    )


def _warnings(analysis: Analysis) -> dict[str, list[str]]:
    """Each warning of the cells, with the rows or columns of the table that it concerns."""
    keys = [key for key in analysis.keys if key not in analysis.qualifiers]
    found: dict[str, dict[str, None]] = {}
    for entry in analysis.entries:
        stored = (analysis.cells.get(run.cell.id) for run in entry.runs.values())
        for warning in dict.fromkeys(warning for cell in stored if cell for warning in cell.warnings):
            found.setdefault(warning, {})[analysis.names.phrase(keys, place(entry, keys))] = None
    return {warning: list(where) for warning, where in found.items()}
