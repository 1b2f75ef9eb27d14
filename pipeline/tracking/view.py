"""The view that a sweep's link opens: its filter, columns, order and charts.

The format is that of the UI's own Share button. MLflow does not document it, so a browser test guards it.
"""

import json
from collections.abc import Sequence
from typing import Any

from pipeline.results.folder import Results
from pipeline.tracking.contents import mlflow_key, read_curves
from pipeline.tracking.outline import Outline
from pipeline.tracking.runs import CURRENT_TAG, folder_filter

VIEW_TAG = "mlflow.sharedViewState."
RUNS_PER_PAGE = 100  # the UI loads so many at first, and its charts draw only what is loaded
LONGEST_VIEW = 5000  # the least that a supported store takes in an experiment's tag
NAME_COLUMN = "attributes.`Run Name`"
FIRST_COLUMNS = ("0", NAME_COLUMN, "runDateAndNestInfo")  # the UI's own: check boxes, names and dates
MOST_COLUMNS = 12
MOST_CHARTED = 6
SECTION_COLUMNS = {"Sweep": 2, "By name": 1}  # in a narrow chart, the names on an axis would be clipped


def charts_are_whole(outline: Outline) -> bool:
    """Return whether the UI loads every cell at once. The summary sorts last, and is in no chart."""
    return len(outline.cells) <= RUNS_PER_PAGE


def view_json(results: Results, outline: Outline) -> str:
    """Return the view of the current runs of these results, best first, with the summary below them."""
    scored = {row.score for rows in results.rows.values() for row in rows if row.status == "ok"}
    declared = {name: score for name, score in outline.scores.items() if name in scored}
    headlines = [name for name, score in declared.items() if score.headline] or list(declared)
    numbers = [name for name in headlines if not declared[name].word]
    scores = [f"{'metrics' if name in numbers else 'tags'}.`{mlflow_key(name)}`" for name in headlines]
    settings = [f"params.`{mlflow_key(key)}`" for key in outline.swept]
    columns = scores[:MOST_COLUMNS] + settings[:MOST_COLUMNS]
    view: dict[str, Any] = {
        "searchFilter": f"{folder_filter(results.folder)} and tags.{CURRENT_TAG} = 'true'",
        "selectedColumns": columns,
        "columnOrder": [*FIRST_COLUMNS, *columns],
        "columnWidths": {NAME_COLUMN: 260} | {column: max(110, 8 * len(column) - 20) for column in columns},
        "runsHiddenMode": "SHOW_ALL",
        "isAccordionReordered": True,  # or the UI sorts the sections by name
    }
    if main := next((name for name in numbers if declared[name].better), next(iter(numbers), None)):
        view |= {
            "orderByKey": f"metrics.`{mlflow_key(main)}`",
            "orderByAsc": declared[main].better == "lower",
        }
    charts = _charts([mlflow_key(name) for name in numbers[:MOST_CHARTED]], outline, _curve_keys(results))
    while len(text := json.dumps(view | _sections(charts, outline))) > LONGEST_VIEW and charts:
        charts.pop()
    return text


def _curve_keys(results: Results) -> list[str]:
    """Return the metrics that are logged by step, judged by the first cell of each encoder."""
    firsts = {cell.encoder: cell for cell in reversed(results.manifest.cells)}
    return sorted({key for cell in firsts.values() for key, _, _ in read_curves(results.cell_folder(cell))})


def _charts(
    scores: Sequence[str], outline: Outline, curves: Sequence[str]
) -> list[tuple[str, dict[str, Any]]]:
    """Return each chart with its section: scores along a swept number, losses, and scores by name."""

    def against(key: str | None) -> list[dict[str, Any]]:
        axis = {"key": mlflow_key(key or ""), "type": "PARAM"}
        return [
            {"type": "SCATTER", "xaxis": axis, "yaxis": {"key": score, "type": "METRIC"}}
            for score in scores
            if key
        ]

    along, by_name = against(next(iter(outline.numeric_keys), None)), against(outline.compared_key)
    bars = [] if along or by_name else [{"type": "BAR", "metricKey": score} for score in scores]
    lines = [{"type": "LINE", "metricKey": key, "xAxisKey": "step"} for key in curves[:MOST_CHARTED]]
    return [("Sweep", chart) for chart in along + bars + lines] + [("By name", chart) for chart in by_name]


def _sections(charts: Sequence[tuple[str, dict[str, Any]]], outline: Outline) -> dict[str, Any]:
    """Return the view's charts and their sections, which start closed if they would leave out runs."""
    kept, whole = {"deleted": False, "isGenerated": False}, charts_are_whole(outline)
    return {
        "compareRunSections": [
            {
                "uuid": name,
                "name": name if whole else "Load more first",
                "display": whole,
                "columns": SECTION_COLUMNS[name],
                **kept,
            }
            for name in dict.fromkeys(name for name, _ in charts)
        ],
        "compareRunCharts": [
            {
                "uuid": f"chart{index}",
                "metricSectionId": name,
                "runsCountToCompare": len(outline.cells),
                **chart,
                **kept,
            }
            for index, (name, chart) in enumerate(charts)
        ],
    }
