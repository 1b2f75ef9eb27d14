"""Writes a report's folder."""

from collections.abc import Sequence
from pathlib import Path

from pipeline.report.analysis import analyse
from pipeline.report.figures import draw_all
from pipeline.report.folder import remove_report, report_folder
from pipeline.report.latex import latex
from pipeline.report.markdown import markdown
from pipeline.report.options import ReportOptions
from pipeline.report.page import page
from pipeline.report.sheet import build_sheet
from pipeline.report.tidy import tidy_csv
from pipeline.store.files import write_atomically
from pipeline.store.results import Results


def write_report(results: Sequence[Results], options: ReportOptions) -> Path:
    """Returns the folder. If it raises InputError, it has changed nothing."""
    analysis = analyse(results, options)
    sheet, drawings = build_sheet(analysis), draw_all(analysis)
    texts = {
        "table.tex": latex(sheet),
        "table.md": markdown(sheet),
        "table.csv": tidy_csv(analysis),
        "index.html": page(analysis, sheet, drawings),
    }
    folder = report_folder(results)
    remove_report(folder)
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        write_atomically(folder / name, text)
    for drawing in drawings:
        for suffix, content in drawing.files.items():
            write_atomically(folder / f"{drawing.name}.{suffix}", content)
    return folder
