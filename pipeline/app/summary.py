"""What the terminal says once the cells are done."""

from collections import Counter

from pipeline.app.console import complain, counted, say, warn
from pipeline.app.engine.worker import TRACEBACK_FILE
from pipeline.app.score_tables import show_cell, show_sweep
from pipeline.store.cells import CellResult
from pipeline.store.results import Results

MOST_REMARKS = 8
MOST_CELLS_PER_FAILURE = 20


class Summary:
    """Gathers results as they arrive, keeping little more than their rows."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._notes: Counter[str] = Counter()
        self._warnings: Counter[str] = Counter()
        self._last: CellResult | None = None

    def add(self, result: CellResult) -> None:
        self.results.rows[result.cell.id] = result.rows
        self._notes.update(set(result.notes))
        self._warnings.update(set(result.warnings))
        self._last = result

    @property
    def succeeded(self) -> bool:
        statuses = {row.status for rows in self.results.rows.values() for row in rows}
        return "ok" in statuses and "failed" not in statuses

    def show(self) -> None:
        if len(self.results.rows) == 1 and self._last:
            show_cell(self.results, self._last)
        else:
            show_sweep(self.results)
        for note in self._with_counts(self._notes):
            say(note)
        for reason, found in self._by_reason("skipped").items():
            names = dict.fromkeys(name for cell_names in found.values() for name in cell_names)
            say(f"Skipped {', '.join(names)}{self._share(len(found))}: {reason}.", "dim")
        for warning in self._with_counts(self._warnings):
            warn(warning)
        self._show_failures()

    def _with_counts(self, remarks: Counter[str]) -> list[str]:
        ranked = sorted(remarks, key=lambda text: (-remarks[text], text))
        lines = [text + self._share(remarks[text]) for text in ranked[:MOST_REMARKS]]
        more = len(ranked) - len(lines)
        return lines + ([f"... and {more} more, in each cell's result.json."] if more else [])

    def _share(self, cells: int) -> str:
        total = len(self.results.rows)
        return "" if cells == total else f" ({cells:,} of {total:,} cells)"

    def _by_reason(self, status: str) -> dict[str, dict[str, list[str]]]:
        """Reason, then cell id, to the metrics concerned; or the scores, where a metric gave others."""
        found: dict[str, dict[str, list[str]]] = {}
        for cell in self.results.manifest.cells:
            rows = self.results.rows[cell.id]
            scored = {row.metric for row in rows if row.status == "ok"}
            for row in rows:
                if row.status == status:
                    names = found.setdefault((row.reason or "").rstrip("."), {}).setdefault(cell.id, [])
                    names.append(row.score if row.metric in scored else row.metric)
        return found

    def _show_failures(self) -> None:
        cells = {cell.id: cell for cell in self.results.manifest.cells}
        failures = self._by_reason("failed")
        for reason, found in failures.items():
            lines = [
                f"  {cells[cell_id]} ({', '.join(dict.fromkeys(names))})"
                for cell_id, names in list(found.items())[:MOST_CELLS_PER_FAILURE]
            ]
            if len(found) > len(lines):
                lines.append(f"  ... and {len(found) - len(lines):,} more, in results.csv")
            trace = self.results.cell_folder(cells[next(iter(found))]) / TRACEBACK_FILE
            lines += [f"  Details: {trace}"] if trace.exists() else []
            complain("\n".join([f"{counted(len(found), 'cell')} failed: {reason}", *lines]))
        if not failures and not self.succeeded:
            complain("Nothing could be scored: every metric was skipped.")
