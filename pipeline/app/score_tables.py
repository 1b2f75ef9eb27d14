"""Scores as terminal tables: one cell in full, or a sweep as mean and spread over seeds."""

import statistics
from collections import Counter
from collections.abc import Mapping, Sequence

from rich import box
from rich.table import Table

from pipeline.app.console import console, say
from pipeline.core.wording import short_paths
from pipeline.evaluation.report import ScoreRow
from pipeline.store.cells import Cell, CellResult
from pipeline.store.files import as_text
from pipeline.store.results import Results

MOST_LINES = 60
COLUMN_GAP = 3
FILE = "file or model"
CALIBRATION_LEGEND = "beneath each, [95% evaluation interval] and chance / ideal"
ARROWS = {"higher": " ↑", "lower": " ↓", None: ""}
# Options that change what a score means so much that they are named beside it.
NAMED_OPTIONS = ("predictor", "scorer")

Labels = tuple[str, ...]


def file_names(results: Results) -> dict[str, str]:
    """Short names for the files of a sweep over several."""
    paths = {cell.axes["world.path"] for cell in results.manifest.cells if "world.path" in cell.axes}
    return short_paths(sorted(map(str, paths))) if paths else {}


def show_cell(results: Results, result: CellResult) -> None:
    cell, rows = result.cell, _shown_rows(results, result.cell)
    say(f"\n{cell}")
    own = {score: terms.get(result.focus or "") for score, terms in result.per_factor.items()}
    columns = {
        "value": [row.label or _number(row.value) for row in rows],
        "95% interval": [
            "" if row.low is None else f"{_number(row.low)} to {_number(row.high)}" for row in rows
        ],
        "chance": [_number(row.chance) for row in rows],
        "ideal": [_number(row.ideal) for row in rows],
        f"{result.focus} alone": [_number(own.get(row.score)) for row in rows],
    }
    _show(
        ["score"],
        [(_heading(results, cell, row),) for row in rows],
        {k: v for k, v in columns.items() if any(v)},
    )
    _count_hidden(results)


def show_sweep(results: Results) -> None:
    files = file_names(results)
    conditions = {cell.id: _condition(cell, files) for cell in results.manifest.cells}
    keys = _telling_keys(list(conditions.values()))
    # Keyed by replicate, so that a score in two cells of one seed counts once.
    found: dict[Labels, dict[str, dict[object, ScoreRow]]] = {}
    for cell in results.manifest.cells:
        labels = tuple(conditions[cell.id].get(key, "") for key in keys)
        for row in _shown_rows(results, cell):
            replicates = found.setdefault(labels, {}).setdefault(_heading(results, cell, row), {})
            replicates[cell.config["seed"], cell.axes.get("world.path")] = row
    if not found:
        return
    scores = list(dict.fromkeys(score for by_score in found.values() for score in by_score))
    if keys == [FILE]:
        found = dict(sorted(found.items(), key=lambda item: _rank(item[1].get(scores[0], {}), scores[0])))
    groups = {
        (labels, score): list(replicates.values())
        for labels, by_score in found.items()
        for score, replicates in by_score.items()
    }
    seeds = max(map(len, groups.values()))
    texts = {place: _entry(rows, seeds) for place, rows in groups.items()}
    title = scores[0] if len(scores) == 1 else "Scores"
    legend = [f"mean ± standard deviation over {seeds} seeds"] if seeds > 1 else []
    if any("\n" in text for text in texts.values()):
        legend.append(CALIBRATION_LEGEND)
    say(f"\n{title}: {'; '.join(legend)}" if legend else f"\n{title}")
    _show_grid(keys, list(found), scores, texts)
    _count_hidden(results)


def _show_grid(keys: list[str], lines: list[Labels], scores: list[str], texts: Mapping[tuple, str]) -> None:
    if len(scores) == 1 and "encoder" in keys and len(keys) > 1:  # one curve per encoder, side by side
        at = keys.index("encoder")
        rest = list(dict.fromkeys(line[:at] + line[at + 1 :] for line in lines))
        columns = {
            encoder: [texts.get(((*line[:at], encoder, *line[at:]), scores[0]), "") for line in rest]
            for encoder in dict.fromkeys(line[at] for line in lines)
        }
        _show(keys[:at] + keys[at + 1 :], rest, columns)
    elif len(keys) <= 1 and len(lines) < len(scores):
        columns = {
            "".join(line) or "value": [texts.get((line, score), "") for score in scores] for line in lines
        }
        _show(["score"], [(score,) for score in scores], columns)
    else:
        _show(keys, lines, {score: [texts.get((line, score), "") for line in lines] for score in scores})


def _show(keys: Sequence[str], lines: Sequence[Labels], columns: Mapping[str, Sequence[str]]) -> None:
    """As several tables if need be, since squeezing columns would cut numbers."""
    terminal = console()
    room = terminal.width - sum(map(_width, zip(keys, *lines[:MOST_LINES], strict=True)))
    pages: list[list[str]] = []
    used = room
    for name, texts in columns.items():
        width = _width([name, *texts])
        if used + width > room:
            pages.append([])
            used = 0
        pages[-1].append(name)
        used += width
    for page in pages:
        table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for key in keys:
            table.add_column(key, overflow="fold")
        for name in page:
            table.add_column(name, justify="right", no_wrap=True)
        for index, line in enumerate(lines[:MOST_LINES]):
            table.add_row(*line, *(columns[name][index] for name in page))
        terminal.print(table)
    if len(lines) > MOST_LINES:
        say(f"... and {len(lines) - MOST_LINES:,} more lines, in results.csv.")


def _width(texts: Sequence[str]) -> int:
    return max(len(line) for text in texts for line in text.split("\n")) + COLUMN_GAP


def _condition(cell: Cell, files: Mapping[str, str]) -> dict[str, str]:
    """What sets a cell apart, other than being a replicate."""
    labels = {"world": cell.world, "encoder": cell.encoder, "protocol": cell.config["protocol"]}
    axes = {
        key: as_text(value) for key, value in cell.axes.items() if key not in ("world.model", "world.peers")
    }
    if path := axes.pop("world.path", None):
        model = cell.config["world"].get("model")
        labels[FILE] = files.get(path, path) if model is None else str(model)
    return labels | axes


def _telling_keys(conditions: Sequence[Mapping[str, str]]) -> list[str]:
    """The keys that tell conditions apart, without those that follow from earlier ones."""
    kept: list[str] = []
    groups = 1
    for key in dict.fromkeys(key for condition in conditions for key in condition):
        if (finer := len({tuple(map(condition.get, [*kept, key])) for condition in conditions})) > groups:
            kept.append(key)
            groups = finer
    return kept


def _shown_rows(results: Results, cell: Cell) -> list[ScoreRow]:
    """The headline scores, or all of them if the cell has none."""
    declared = results.manifest.metrics
    scored = [row for row in results.rows[cell.id] if row.status == "ok"]
    return [row for row in scored if declared[row.metric].scores[row.score].headline] or scored


def _count_hidden(results: Results) -> None:
    cells = results.manifest.cells
    shown = {row.score for cell in cells for row in _shown_rows(results, cell)}
    hidden = {row.score for rows in results.rows.values() for row in rows if row.status == "ok"} - shown
    if hidden:
        say(f"{len(hidden)} more scores are in results.csv.", "dim")


def _heading(results: Results, cell: Cell, row: ScoreRow) -> str:
    score, options = results.manifest.metrics[row.metric].scores[row.score], cell.config["metric"][row.metric]
    named = "".join(f" ({options[option]})" for option in NAMED_OPTIONS if option in options)
    return row.score + named + ("" if score.word else ARROWS[score.better])


def _number(value: float | None) -> str:
    return "" if value is None else f"{value:.4f}"


def _entry(rows: Sequence[ScoreRow], seeds: int) -> str:
    """One score over its replicates, with the means of its calibration beneath."""
    if rows[0].label:
        counts = Counter(row.label for row in rows)
        return ", ".join(f"{word} x{n}" if len(counts) > 1 else str(word) for word, n in counts.most_common())

    def mean(field: str) -> str:
        values = [value for row in rows if (value := getattr(row, field)) is not None]
        return f"{statistics.fmean(values):.3f}" if values else "-"

    text, low, high, chance, ideal = map(mean, ("value", "low", "high", "chance", "ideal"))
    text += f" ± {statistics.stdev(row.value or 0.0 for row in rows):.3f}" if len(rows) > 1 else ""
    text += f" (n={len(rows)})" if len(rows) < seeds else ""
    text += f"\n[{low}, {high}]" if low != "-" else ""
    text += f"\n{chance} / {ideal}" if chance != "-" or ideal != "-" else ""
    return text


def _rank(replicates: Mapping[object, ScoreRow], heading: str) -> float:
    values = [row.value for row in replicates.values() if row.value is not None]
    if not values:
        return float("inf")
    return statistics.fmean(values) * (1 if heading.endswith(ARROWS["lower"]) else -1)
