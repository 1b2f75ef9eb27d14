"""Tables in the terminal: one cell's scores, a sweep's table, and which latent holds what."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from rich import box
from rich.cells import cell_len
from rich.table import Table
from rich.text import Text

from pipeline.core.console import console, progress_bar, say
from pipeline.report.one_cell import BEST_LATENTS_KEY, BestLatent, with_interval
from pipeline.report.text_table import Column, Field, Line, TextTable
from pipeline.report.wording import ARROWS, DASH, number
from pipeline.results.cells import Cell, CellResult
from pipeline.results.folder import Results
from pipeline.scoring.report import Report, ScoreRow

MOST_LINES, MOST_LATENT_LINES = 60, 30
COLUMN_GAP, LONGEST_UNFOLDED = 3, 40
# Options that change what a score means so much that they are named beside it.
NAMED_OPTIONS = ("predictor", "scorer")


@contextmanager
def calibration_display(results: Results) -> Iterator[dict[str, Callable[..., None]]]:
    """Yield the hooks of `score` that print a cell's scores on one line, and then a progress bar."""
    with ExitStack() as stack:
        bars: list[Callable[[int, int], None]] = []

        def on_scores(report: Report) -> None:
            rows = headline_rows(results, report.rows)
            say(", ".join(f"{row.score} {row.label or number(row.value, 4)}" for row in rows), "dim")
            bars.append(stack.enter_context(progress_bar("Calibrating")))

        yield {"on_scores": on_scores, "progress": lambda done, total: bars[0](done, total)}


def show_scores(results: Results, cell: Cell, result: CellResult | None) -> None:
    """Print one cell's headline scores as a table, with their intervals and levels."""
    by_name = {row.score: row for row in results.rows[cell.id]}
    rows = [with_interval(row, by_name) for row in headline_rows(results, results.rows[cell.id])]
    focus, terms = (result.focus or "", result.per_factor) if result else ("", {})
    columns = {
        "value": [row.label or _number(row.value) for row in rows],
        "95% interval": [
            "" if row.low is None else f"{_number(row.low)} to {_number(row.high)}" for row in rows
        ],
        "chance": [_number(row.chance) for row in rows],
        "ideal": [_number(row.ideal) for row in rows],
        f"{focus} alone": [_number(terms.get(row.score, {}).get(focus)) for row in rows],
    }
    say(f"\n{cell}")
    show_table(_table("score", [_heading(results, cell, row) for row in rows], columns))
    say(f"Protocol: {cell.config['protocol']}.", "dim")


def show_best_latents(models: Mapping[str, Sequence[BestLatent]]) -> None:
    """Print each factor's best latent and runner-up, given those of one model or of a few."""
    by_name = {
        model: {holder.name: holder for holder in holders} for model, holders in models.items() if holders
    }
    names = list(dict.fromkeys(name for holders in by_name.values() for name in holders))
    if not names:
        return
    columns = {}
    for model, holders in by_name.items():
        down = [holders.get(name) for name in names]
        best = [_best(holder) if holder else DASH for holder in down]
        second = [_latent(holder.runner_up, holder.runner_up_value) if holder else DASH for holder in down]
        if len(models) == 1:
            columns = {
                "best latent": best,
                "runner-up": second,
                "precision": [_number(holder.precision, 2) for holder in holders.values()],
                "recall": [_number(holder.recall, 2) for holder in holders.values()],
            }
        else:
            pairs = zip(best, second, strict=True)
            columns[model] = [first if then == DASH else f"{first} (then {then})" for first, then in pairs]
    say("\nWhich latent holds what")
    show_table(
        _table("factor or class", names, columns), MOST_LATENT_LINES, "best_latents.csv and the report"
    )
    say(BEST_LATENTS_KEY, "dim")


def show_table(table: TextTable, most: int = MOST_LINES, rest: str = "results.csv") -> None:
    """Print a table, in several parts if need be, since squeezing its columns would cut numbers."""
    terminal = console()
    for part in TextTable(table.stub, table.columns, table.lines[:most]).cut(terminal.width, _width):
        printed = Table(box=box.SIMPLE_HEAD, pad_edge=False)
        for name in part.stub:
            printed.add_column(name, overflow="fold")
        for column in part.columns:
            printed.add_column(column.full_title, justify="right", overflow="fold")
        for line in part.lines:
            texts = (
                Text(f"{field.text} {field.detail}".strip(), "bold" * field.bold) for field in line.fields
            )
            printed.add_row(*line.stub, *texts, style="dim" if line.minor else None)
        terminal.print(printed)
    if len(table.lines) > most:
        say(f"... and {len(table.lines) - most:,} more lines, in {rest}.")


def headline_rows(results: Results, rows: Sequence[ScoreRow]) -> list[ScoreRow]:
    """Return a cell's headline scores that have a value, or all of them if it has none."""
    scored = [row for row in rows if row.status == "ok" and not row.is_slice]
    return [
        row for row in scored if results.manifest.metrics[row.metric].scores[row.score].headline
    ] or scored


def _table(heading: str, names: Sequence[str], columns: Mapping[str, Sequence[str]]) -> TextTable:
    columns = {title: texts for title, texts in columns.items() if any(texts)}
    lines = [
        Line([name], list(map(Field, texts))) for name, *texts in zip(names, *columns.values(), strict=True)
    ]
    return TextTable([heading], list(map(Column, columns)), lines)


def _width(heading: str, fields: Sequence[Field]) -> float:
    texts = [heading.strip() + " ", *(f"{field.text} {field.detail}".strip() for field in fields)]
    return min(max(map(cell_len, texts)), LONGEST_UNFOLDED) + COLUMN_GAP


def _heading(results: Results, cell: Cell, row: ScoreRow) -> str:
    score, options = results.manifest.metrics[row.metric].scores[row.score], cell.config["metric"][row.metric]
    named = "".join(f" ({options[option]})" for option in NAMED_OPTIONS if option in options)
    return row.score + named + ("" if score.word else ARROWS[score.better])


def _best(holder: BestLatent) -> str:
    doubt = f", {holder.reason}" if holder.reason and holder.value is not None else ""
    return _latent(holder.latent, holder.value) + doubt


def _latent(name: str, value: float | None) -> str:
    return DASH if value is None else f"{name} {number(value, 2)}"


def _number(value: float | None, digits: int = 4) -> str:
    return "" if value is None else number(value, digits)
