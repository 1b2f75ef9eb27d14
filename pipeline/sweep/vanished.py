"""Keeps in a study the scores of checkpoints that a trainer has since deleted."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from pipeline.core.console import say
from pipeline.core.errors import InputError
from pipeline.core.wording import counted
from pipeline.results.cells import CELLS_FOLDER, Cell, CellResult, read_result
from pipeline.results.files import digest
from pipeline.sweep import identity
from pipeline.sweep.checking import PlannedCell
from pipeline.sweep.plan import Planner


def keep_vanished(planner: Planner, folder: Path) -> list[CellResult]:
    """Add to the planner's cells those of a study's files that were scored and have since been deleted.

    Returns their results, but none whose other inputs have changed.
    Raises InputError for a listed file that is neither there nor scored.
    """
    if not (study := planner.command.study):
        return []
    like = {_recipe(planned.cell): planned for planned in planner.cells.values()}
    kept, outdated = [], dict[str, set[str]]()
    for result in _of_deleted_files(planner.cells, folder):
        if _recipe(result.cell) in like and study.covers(path := result.cell.role("run")):
            used = result.inputs | result.dependencies.get("files", {})
            if altered := [file for file in identity.changed({"files": used}) if Path(file).exists()]:
                outdated.setdefault(altered[0], set()).add(path)
            else:
                kept.append(result)
    for file, paths in outdated.items():
        say(f"Leaving out {counted(len(paths), 'deleted file')}, scored before {file} changed.")
    for path in sorted(study.absent.keys() - {result.cell.role("run") for result in kept}):
        raise InputError(study.absent[path])

    if kept:
        replaced = {_source(result.cell) for result in kept}
        cells = [planned for planned in planner.cells.values() if _source(planned.cell) not in replaced]
        for result in kept:
            twin = like[_recipe(result.cell)]
            cell = replace(result.cell, roles=twin.cell.roles, pooled=twin.cell.pooled)
            cells.append(PlannedCell(cell, result.inputs, {}, twin.left_open))
        planner.cells = {planned.cell.id: planned for planned in sorted(cells, key=_field_order)}
    return kept


def _of_deleted_files(cells: Mapping[str, PlannedCell], folder: Path) -> Iterator[CellResult]:
    """Yield the latest result of each file that has gone, unless one of these cells has taken its place."""
    present = {name: planned for name, planned in cells.items() if Path(planned.cell.role("run")).exists()}
    listed = {_source(planned.cell): planned.cell for name, planned in cells.items() if name not in present}
    taken = {_place(planned.cell) for planned in present.values()}
    contents = {_content(planned.cell, planned.inputs) for planned in present.values()}
    trainings = {_training(planned.cell) for planned in cells.values()}
    others = (path for path in folder.glob(f"{CELLS_FOLDER}/[!.]*") if path.name not in present)
    for result in sorted(filter(None, map(read_result, others)), key=lambda result: -result.started):
        cell = result.cell
        if result.failed or not cell.role("run") or Path(cell.role("run")).exists():
            continue
        if now := listed.get(_source(cell)):  # a table may have corrected its fields
            cell = replace(cell, config=cell.config | {"run": now.config.get("run", {})})
        # Equal bytes alone show no move, since trainings from one seed share their first checkpoint.
        has_moved = _content(cell, result.inputs) in contents and _training(cell) not in trainings
        if not has_moved and taken.isdisjoint([_source(cell), _place(cell)]):
            taken |= {_source(cell), _place(cell)}
            contents.add(_content(cell, result.inputs))
            yield replace(result, cell=cell)


def _content(cell: Cell, inputs: Mapping[str, str]) -> str:
    return digest([_recipe(cell), inputs.get(cell.role("run"), cell.id)])


def _training(cell: Cell) -> str:
    fields = {f"run.{name}": value for name, value in cell.config.get("run", {}).items()}
    return digest(fields | {cell.roles.get("step", ""): None})


def _place(cell: Cell) -> str:
    return digest([_recipe(cell), cell.config.get("run")])


def _source(cell: Cell) -> str:
    return digest([_recipe(cell), cell.role("run")])


def _recipe(cell: Cell) -> str:
    """Return a hash of how a cell scores its file, whichever file that is."""
    of_file = (cell.roles.get("run"), cell.roles.get("peers"))
    settings = {
        key: value for key, value in cell.settings().items() if key not in of_file and key[:4] != "run."
    }
    return digest([settings, cell.variables])


def _field_order(planned: PlannedCell) -> list[tuple[bool, object]]:
    return [(isinstance(value, str), value) for value in planned.cell.config.get("run", {}).values()]
