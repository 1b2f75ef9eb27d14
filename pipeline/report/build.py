"""Writes a report's folder."""

from pathlib import Path

from pipeline.report import legend
from pipeline.report.analysis import Analysis
from pipeline.report.figures import draw_all
from pipeline.report.folder import store_report
from pipeline.report.latex import latex
from pipeline.report.markdown import markdown
from pipeline.report.notes import table_notes
from pipeline.report.page import page
from pipeline.report.table import table_csv, text_table


def write_analysis(analysis: Analysis) -> Path:
    """Write the table in each format, the figures and the page. Return their folder."""
    table, caption, notes = text_table(analysis), legend.caption(analysis), table_notes(analysis)
    paragraphs = [
        *legend.legend(analysis),
        *("Warning: " * (note.level == "warning") + note for note in notes),
    ]
    background = [" ".join(legend.settings(analysis)), *legend.meanings(analysis)]
    drawings = draw_all(analysis)
    texts = {
        "table.tex": latex(table, analysis.name, caption, paragraphs, background),
        "table.md": markdown(table, caption, [*paragraphs, *background]),
        "table.csv": table_csv(analysis),
        "index.html": page(analysis, notes, drawings),
    }
    figures = {
        f"{each.name}.{suffix}": content for each in drawings for suffix, content in each.files.items()
    }
    return store_report(analysis.results, {name: text.encode() for name, text in texts.items()} | figures)
