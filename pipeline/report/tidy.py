"""table.csv: one row for each entry of the table, in full precision."""

from pipeline.report.analysis import Analysis
from pipeline.report.entries import Entry
from pipeline.report.keys import grouped, in_order, place
from pipeline.report.sheet import words_text
from pipeline.store.files import csv_text


def tidy_csv(analysis: Analysis) -> str:
    groups = grouped(analysis.entries, analysis.keys)
    entries = [entry for values in in_order(groups) for entry in groups[values]]
    header = [*analysis.keys, *_numbers(entries[0], analysis)]
    lines = ([*place(entry, analysis.keys), *_numbers(entry, analysis).values()] for entry in entries)
    return csv_text([header, *lines])


def _numbers(entry: Entry, analysis: Analysis) -> dict[str, object]:
    low = high = None
    if entry.mean is not None and entry.margin is not None:
        low, high = entry.mean - entry.margin, entry.mean + entry.margin
    return {
        "score": entry.score,
        "better": None if entry.declared.word else entry.declared.better,
        "seeds": entry.count,
        "mean": entry.mean,
        "low": low,
        "high": high,
        "label": words_text(entry),
        "bold": entry in analysis.comparison.bold,
        "p_holm": analysis.comparison.p_values.get(entry),
        "chance": entry.calibration.get("chance"),
        "ideal": entry.calibration.get("ideal"),
        "evaluation_low": entry.calibration.get("low"),
        "evaluation_high": entry.calibration.get("high"),
        "published": analysis.published.get(entry),
        "reason": " ".join(entry.reasons),
    }
