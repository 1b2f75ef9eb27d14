"""Writes a report's folder."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

from pipeline.report.analysis import analyse
from pipeline.report.figures import FIGURES, SUFFIXES, draw_all
from pipeline.report.latex import latex
from pipeline.report.markdown import markdown
from pipeline.report.options import ReportOptions
from pipeline.report.page import page
from pipeline.report.sheet import build_sheet
from pipeline.report.tidy import tidy_csv
from pipeline.store.files import write_atomically
from pipeline.store.results import Results

LONGEST_FOLDER_NAME = 200  # bytes; file systems allow 255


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
    folder = _folder(results)
    folder.mkdir(exist_ok=True)
    for name, text in texts.items():
        write_atomically(folder / name, text)
    # An earlier report's figures go; any other file in the folder is the user's, and stays.
    drawn = {drawing.name: drawing.files for drawing in drawings}
    for name in FIGURES:
        for suffix in SUFFIXES:
            path = folder / f"{name}.{suffix}"
            if name in drawn:
                path.write_bytes(drawn[name][suffix])
            else:
                path.unlink(missing_ok=True)
    return folder


def _folder(results: Sequence[Results]) -> Path:
    """outputs/A/report, or outputs/A/report+B+C for several names, which leaves A's own report alone."""
    name = "+".join(["report", *(other.name for other in results[1:])])
    if len(name.encode()) > LONGEST_FOLDER_NAME:
        name = f"report+{hashlib.sha256(name.encode()).hexdigest()[:12]}"
    return results[0].folder / name
