"""The notes and warnings under a table: those of its cells, and those that putting them together raises."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress

import pandas as pd

from pipeline.core import Note
from pipeline.report.analysis import Analysis
from pipeline.report.entries import step_range, steps_of
from pipeline.report.keys import RUN_FIELD
from pipeline.report.one_cell import concerning
from pipeline.report.runs import FACTORS, group_ids, groups
from pipeline.report.wording import listed

MOST_VARIANTS = 6  # of one kind of note; past this, only two are shown
MOST_NAMED = 5

Concern = tuple[Note, Iterable[int]]  # a note, and the entries that it concerns


def table_notes(analysis: Analysis) -> list[Note]:
    """Return what concerns the table's scores, warnings first, each beside the models that it concerns."""
    notes = [*(note for note, _ in _of_the_table(analysis)), *_of_cells(analysis)]
    return sorted(notes, key=lambda note: note.level != "warning")


def by_entry(analysis: Analysis) -> dict[str, pd.Series]:
    """Return the columns `warnings` and `notes` of table.csv: every message that concerns each entry."""
    notes: dict[int, list[Note]] = {entry: [] for entry in analysis.entries.index}
    for note, entries in _of_the_table(analysis):
        for entry in entries:
            notes[entry].append(note)
    stored = analysis.cells["stored"].to_dict()
    for entry, cell, score in analysis.shown[["entry", "cell", "score"]].itertuples(index=False):
        notes[entry] += concerning(stored[cell].notes, [score]) if stored[cell] else []
    return {
        column: pd.Series({entry: _joined(of_entry, level) for entry, of_entry in notes.items()})
        for column, level in (("warnings", "warning"), ("notes", "info"))
    }


def _joined(notes: Iterable[Note], level: str) -> str:
    return " ".join(dict.fromkeys(note for note in notes if note.level == level))


def place_of(analysis: Analysis, cells: Sequence[int]) -> str:
    """Name some of the table's cells, as in "rho=0.5 and rho=0.9" or "vae, seed 2". All need no name."""
    everywhere, keys = analysis.cells, analysis.setting_keys
    inside = everywhere.index.isin(cells)
    if inside.all():
        return ""
    named = everywhere[inside]
    for some in [*([key] for key in keys), keys]:
        ids = group_ids(everywhere, some)
        exact = ids.isin(ids[inside]).sum() == len(named) and ids[inside].nunique() <= MOST_NAMED
        if exact and all(phrases := analysis.names.phrases(some, named.drop_duplicates(some))):
            return listed(phrases)
    if len(named) <= MOST_NAMED:
        return listed(named["run_name"])
    return f"{len(named):,} of {len(everywhere):,} runs ({listed(named['setting_name'], 2)})"


def _of_cells(analysis: Analysis) -> Iterator[Note]:
    shown, settings = set(analysis.entries["score"]), analysis.cells["setting_name"]
    kinds: dict[tuple[str, str], dict[Note, list[int]]] = {}
    for cell, stored in analysis.cells["stored"].dropna().items():
        for note in concerning(stored.notes, shown):
            kinds.setdefault((note.code, note.level), {}).setdefault(note, []).append(cell)
    for variants in kinds.values():
        examples = list(variants)
        if len(examples) > MOST_VARIANTS:  # each seed may word it anew, so one stands for its setting
            of_settings = settings[[cells[0] for cells in variants.values()]]
            examples = list(compress(examples, ~of_settings.duplicated()))
        for note in examples if len(examples) <= MOST_VARIANTS else examples[:2]:
            place = place_of(analysis, variants.pop(note))
            yield Note(note.code, f"{place}: {note}" if place else note.message, note.level)
        if variants:
            place = place_of(analysis, [cell for cells in variants.values() for cell in cells])
            # Notes of one code may say opposite things, so the examples do not speak for the rest.
            message = f"Other notes of this kind concern {place or 'the other runs'}; see result.json."
            yield Note(note.code, message, note.level)


def _of_the_table(analysis: Analysis) -> Iterator[Concern]:
    """Yield what no single cell could know."""
    for check in (_copies, _steps, _pooling, _unlike_data):
        yield from check(analysis)


def _copies(analysis: Analysis) -> Iterator[Concern]:
    # A file that is scored under several seeds is no copy, unlike one that a study lists as two trainings.
    files = analysis.cells[analysis.cells["file"] != ""]
    files = files.assign(training=files["replicate"].where(files["trained"]))
    files = files.drop_duplicates(["file", "training"])
    if len(copies := files[files.duplicated("content", keep=False)]):
        same = [" = ".join(alike["file"].head(MOST_NAMED)) for alike in groups(copies, ["content"])]
        message = f"These files hold the same latents, and count once within a setting: {listed(same, 2)}."
        concerned = analysis.shown.loc[analysis.shown["cell"].isin(copies.index), "entry"]
        yield Note("copied_files", message, "warning"), set(concerned)


def _steps(analysis: Analysis) -> Iterator[Concern]:
    cells, options = analysis.cells, analysis.options
    steps = steps_of(cells["step"])
    if not steps or analysis.runs.roles["step"] & {*analysis.keys, *options.selected}:
        return
    if len(steps) > 1:
        early = place_of(analysis, cells.index[cells["step"] < steps[-1]].tolist())
        message = f"The runs end at steps from {step_range(steps)}, and these stop early: {early}."
        note = Note("uneven_steps", f"{message} report --step compares them at one step.", "warning")
    elif options.step == "last":
        note = Note("step", f"Scores are of each run's last step ({steps[0]}).")
    else:
        note = Note("step", f"Scores are of step {steps[0]}; runs without it are left out.")
    yield note, analysis.entries.index


def _pooling(analysis: Analysis) -> Iterator[Concern]:
    entries = analysis.entries
    fields = [key for cell in analysis.cells["spec"] for key in cell.pooled if key.startswith(RUN_FIELD)]
    if pooled := [*fields, *(analysis.options.pool or ())]:
        message = f"These keys only describe a run, and are pooled over: {listed(pooled)}."
        yield Note("pooled", message), entries.index
    if len(repeats := entries[entries["rescored"] & ~entries["trained"]]):
        message = "Seeds that score the same latents and rows again are not replicates, so they count once."
        yield Note("repeated_seeds", message), repeats.index
    if len(linked := entries[entries["interdependent"] & ((entries["seeds"] > 1) | entries["untested"])]):
        scores = listed(linked["title"])
        message = f"On {scores}, each run is scored against the others, so there is no interval or test."
        yield Note("interdependent", message), linked.index


def _unlike_data(analysis: Analysis) -> Iterator[Concern]:
    cells, entries = analysis.cells, analysis.numbers
    if entries["protocol"].nunique() > 1:
        yield Note("protocols", "Scores are compared only within one protocol."), entries.index
    if FACTORS in analysis.within:
        yield Note("unlike_factors", "Files are compared only if they have the same factors."), entries.index
    moved = entries.loc[["padding" not in declared.invariant_to for declared in entries["declared"]]]
    if len(moved) and len(widths := fact_range(cells, "latents")) > 1:
        scores = listed(moved["title"])
        message = f"The codes have {' to '.join(widths)} latents, and width alone can move {scores}."
        yield Note("unequal_widths", message), moved.index
    if cells["file"].nunique() > 1 and len(sizes := fact_range(cells, "rows")) > 1:
        message = f"The files have {' to '.join(sizes)} rows, so they were not scored on the same data."
        yield Note("unequal_rows", message), entries.index


def fact_range(cells: pd.DataFrame, fact: str) -> list[str]:
    """Return the least and the greatest value of a stored fact, or just one if the cells agree."""
    sizes = sorted({int(stored.facts[fact]) for stored in cells["stored"].dropna() if fact in stored.facts})
    return [f"{size:,}" for size in dict.fromkeys(sizes[:1] + sizes[-1:])]
