"""A results folder as a whole: its manifest and results.csv."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from pipeline.core.errors import InputError, unknown_name
from pipeline.results import old_formats
from pipeline.results.cells import Cell, CellResult, cell_folder, read_result
from pipeline.results.files import as_text, csv_text, read_csv, write_atomically
from pipeline.results.manifest import MANIFEST_FILE, Manifest, read_manifest
from pipeline.scoring.report import ScoreRow

OUTPUTS = Path("outputs")
RESULTS_FILE = "results.csv"
SUMMARY_FIGURE = "summary.png"
REPORT_FOLDER = "report"
SEARCH_FILE = "optimization_results.yaml"  # Hydra's sweepers write their best trial there
CELL_COLUMNS = ("world", "encoder", "seed", "protocol")
SCORE_COLUMNS = tuple(field.name for field in fields(ScoreRow))
NUMBER_COLUMNS = ("value", "chance", "ideal", "low", "high")


@dataclass(frozen=True)
class Results:
    folder: Path
    manifest: Manifest
    rows: dict[str, list[ScoreRow]]  # by cell id; a cell or score that never finished is absent
    strays: int = 0  # rows of results.csv that belong to no cell, or contradict an earlier row
    loaded: dict[str, CellResult | None] = field(default_factory=dict, repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.folder.name

    def cell_folder(self, cell: Cell) -> Path:
        return cell_folder(self.folder, cell.id)

    def result(self, cell: Cell) -> CellResult | None:
        """Return all that is stored of a cell, or None if the folder was copied without its cells."""
        if cell.id not in self.loaded:
            self.loaded[cell.id] = read_result(self.cell_folder(cell))
        return self.loaded[cell.id]


def stored_names() -> list[str]:
    return sorted(path.parent.name for path in OUTPUTS.glob(f"*/{MANIFEST_FILE}"))


def results_folder(name: str) -> Path:
    """The folder of stored results, given as its name under outputs/ or as its path."""
    path = Path(name)
    own_name = path.name if path.parent == OUTPUTS else name
    if own_name in stored_names():
        return OUTPUTS / own_name
    if (path / MANIFEST_FILE).is_file():
        return path if path.name not in ("", "..") else path.resolve()
    raise unknown_name("results name", own_name, stored_names())


def write_results(results: Results) -> None:
    axes = results.manifest.axes
    lines = (
        [*_place(cell, axes), *vars(row).values()]
        for cell in results.manifest.cells
        for row in results.rows.get(cell.id, ())
    )
    write_atomically(
        results.folder / RESULTS_FILE, csv_text([[*CELL_COLUMNS, *axes, *SCORE_COLUMNS], *lines])
    )


def read_results(folder: Path) -> Results:
    manifest = read_manifest(folder)
    found: dict[tuple[str, ...], ScoreRow] = {}
    stored = list(_stored_rows(folder / RESULTS_FILE, manifest))
    for key, row in stored:
        found.setdefault(key, row)
    # A score of some of the rows, such as SCORE/family/NAME, belongs to the declared SCORE.
    by_declared: dict[tuple[str, ...], list[tuple[str, ...]]] = {}
    for key in found:
        by_declared.setdefault((*key[:-1], key[-1].partition("/")[0]), []).append(key)
    keys = {
        cell.id: [key for declared in _keys(cell, manifest) for key in by_declared.get(declared, ())]
        for cell in manifest.cells
    }
    claimed = {key for cell_keys in keys.values() for key in cell_keys}
    strays = sum(key not in claimed or row != found[key] for key, row in stored)
    rows = {cell_id: [found[key] for key in cell_keys] for cell_id, cell_keys in keys.items() if cell_keys}
    return Results(folder, manifest, rows, strays)


def _place(cell: Cell, axes: Sequence[str]) -> list[Any]:
    return [cell.world, cell.encoder, cell.config["seed"], cell.config["protocol"], *map(cell.axes.get, axes)]


def _keys(cell: Cell, manifest: Manifest) -> list[tuple[str, ...]]:
    place = [as_text(value) for value in _place(cell, manifest.axes)]
    return [
        (*place, name, score) for name in cell.config["metric"] for score in manifest.metrics[name].scores
    ]


def _stored_rows(path: Path, manifest: Manifest) -> Iterable[tuple[tuple[str, ...], ScoreRow]]:
    place, protocol = [*CELL_COLUMNS, *manifest.axes], CELL_COLUMNS.index("protocol")
    if not path.exists():
        return
    try:
        header, *lines = read_csv(path)
        if header != [*place, *SCORE_COLUMNS]:
            raise ValueError("its columns are not those of the manifest")
        for line in lines:
            texts = dict(zip(SCORE_COLUMNS, line[len(place) :], strict=True))
            values: dict[str, Any] = {name: text or None for name, text in texts.items()}
            values |= {name: float(texts[name]) for name in NUMBER_COLUMNS if texts[name]}
            if manifest.format_version <= old_formats.LAST_VERSION:
                line[protocol] = old_formats.upgraded_protocol(line[protocol])
            yield (*line[: len(place)], texts["metric"], texts["score"]), ScoreRow(**values)
    except ValueError as error:
        raise InputError(f"{path} cannot be read: {error}. Repeat the command that made it.") from error
