"""index.html: the table, the figures and where they came from, in one file that loads nothing."""

from base64 import b64encode
from collections import Counter
from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline.report.analysis import Analysis
from pipeline.report.figures import Drawing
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
    warnings = Counter(warning for cell in analysis.cells.values() for warning in cell.warnings)
    return environment.get_template("page.html").render(
        sheet=sheet,
        groups=spans(sheet.columns),
        figures=[(drawing, b64encode(drawing.files["png"]).decode()) for drawing in drawings],
        warnings=warnings.most_common(MOST_REMARKS),
        unlisted=max(0, len(warnings) - MOST_REMARKS),
        metrics=analysis.declarations,
        sources=analysis.results,
    )
