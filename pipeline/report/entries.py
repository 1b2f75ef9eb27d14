"""An entry is one score under one set of settings, over its seeds. Only like settings share an entry."""

import math
from collections import Counter
from collections.abc import Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from pipeline.core import InputError, Score
from pipeline.evaluation.report import ScoreRow
from pipeline.report import statistics
from pipeline.store.cells import Cell, CellResult
from pipeline.store.files import as_text
from pipeline.store.results import Results

Value = str | float | bool | None
Settings = Mapping[str, Value]

FILE, MODEL, PEERS, NAME = "world.path", "world.model", "world.peers", "name"
CONTENTS = ".sha256"  # ends the key of a file's hash, so that two versions of one path are kept apart
MISSING = "it has no stored result"


class Run(NamedTuple):
    """One cell's result for one score."""

    results: Results
    cell: Cell
    row: ScoreRow


@dataclass(eq=False)
class Entry:
    metric: str
    score: str
    declared: Score
    settings: Settings  # of the world, the encoder, the cell and this score's own metric
    runs: dict[tuple[str | None, int], Run] = field(default_factory=dict)  # by training run's file and seed

    @property
    def trained(self) -> bool:
        """Whether the replicates are files, each a training run, rather than seeds."""
        return next(iter(self.runs))[0] is not None

    @cached_property
    def values(self) -> dict[Hashable, float]:
        """By replicate. A file that was scored under several seeds counts once, by its mean."""
        found: dict[Hashable, list[float]] = {}
        for (file, seed), run in self.runs.items():
            if run.row.status == "ok" and run.row.value is not None:
                found.setdefault(seed if file is None else file, []).append(run.row.value)
        return {replicate: statistics.mean(values) for replicate, values in found.items()}

    @cached_property
    def repeats(self) -> bool:
        """Whether its seeds only score one file's latents again: recorded ones, or ones that never change."""
        values = self.values.values()
        if len(values) < 2 or self.trained or not self.settings.get(FILE):
            return False
        return self.settings["encoder"] == "recorded" or max(values) - min(values) <= statistics.ROUNDING

    @property
    def replicates(self) -> list[float]:
        """The values that are independent of one another."""
        values = [*self.values.values()]
        return [statistics.mean(values)] if self.repeats else values

    @cached_property
    def words(self) -> Counter[str]:
        return Counter(row.label for row in self._rows("ok") if row.label)

    @property
    def count(self) -> int:
        return len(self.values) or self.words.total()

    @cached_property
    def mean(self) -> float | None:
        return statistics.mean([*self.values.values()]) if self.values else None

    @property
    def merit(self) -> float:
        """The mean, signed so that more is better."""
        return self.sign * (self.mean or 0.0)

    @property
    def sign(self) -> int:
        return -1 if self.declared.better == "lower" else 1

    @cached_property
    def margin(self) -> float | None:
        return statistics.margin(self.replicates)

    @property
    def reasons(self) -> list[str]:
        """Why some or all of its runs gave no value."""
        rows = (run.row for run in self.runs.values() if run.row.status != "ok")
        return sorted({f"{row.status.capitalize()}: {row.reason}" for row in rows})

    @cached_property
    def calibration(self) -> dict[str, float]:
        """The means of `chance`, `ideal`, `low` and `high`, over the runs that have them."""
        found: dict[str, list[float]] = {}
        for row in self._rows("ok"):
            for name in ("chance", "ideal", "low", "high"):
                if (value := getattr(row, name)) is not None:
                    found.setdefault(name, []).append(value)
        return {name: statistics.mean(values) for name, values in found.items()}

    def _rows(self, status: str) -> Iterator[ScoreRow]:
        return (run.row for run in self.runs.values() if run.row.status == status)


def gather(all_results: Sequence[Results], apart: Collection[str] = ()) -> list[Entry]:
    """Every score that the manifests promise. `apart` may hold `name` and `world.path`, not to be pooled."""
    entries: dict[Hashable, Entry] = {}
    for results in all_results:
        for cell in results.manifest.cells:
            common, file = _cell_settings(results, cell, apart)
            stored = {row.score: row for row in results.rows.get(cell.id, ())}
            for metric, options in cell.config["metric"].items():
                settings = common | {f"metric.{metric}.{key}": _value(options[key]) for key in options}
                identity = frozenset(item for item in settings.items() if item[1] is not None)
                for score, declared in results.manifest.metrics[metric].scores.items():
                    if (metric, score, identity) not in entries:
                        entries[metric, score, identity] = Entry(metric, score, declared, settings)
                    run = Run(results, cell, _usable(stored.get(score), metric, score))
                    _add(entries[metric, score, identity], (file, cell.config["seed"]), run)
    return list(entries.values())


def with_focus(entries: Sequence[Entry], cells: Mapping[str, CellResult]) -> Iterator[Entry]:
    """The entries, each followed by its term for the factor that its world singles out, if there is one."""
    for entry in entries:
        yield entry
        focus, runs = None, {}
        for replicate, run in entry.runs.items():
            stored = cells.get(run.cell.id)
            terms = stored.per_factor.get(entry.score, {}) if stored else {}
            if stored and stored.focus in terms and run.row.status == "ok":
                focus = stored.focus
                runs[replicate] = run._replace(row=ScoreRow(entry.metric, entry.score, terms[str(focus)]))
        if runs:
            declared = replace(entry.declared, title=f"{entry.declared.title or entry.score} of {focus}")
            yield Entry(entry.metric, f"{entry.score}.{focus}", declared, entry.settings, runs)


def _cell_settings(
    results: Results, cell: Cell, apart: Collection[str]
) -> tuple[dict[str, Value], str | None]:
    """What decides the cell's scores, and its file if that is one training run of a model."""
    settings = {
        key: _value(value)
        for key, value in cell.settings().items()
        if key not in ("seed", "calibrate", PEERS) and key.partition(".")[0] != "metric"
    }
    hashes = {key: results.manifest.inputs.get(str(value)) for key, value in settings.items()}
    settings |= {key + CONTENTS: digest[:12] for key, digest in hashes.items() if digest}
    if NAME in apart:
        settings[NAME] = results.name
    if settings.get(MODEL) is None or FILE in apart:
        return settings, None
    file = as_text(settings[FILE])
    settings.pop(FILE + CONTENTS, None)
    return settings | {FILE: settings[MODEL]}, file


def _value(value: object) -> Value:
    return value if value is None or isinstance(value, str | float | int) else as_text(value)


def _usable(row: ScoreRow | None, metric: str, score: str) -> ScoreRow:
    if row and (row.status != "ok" or row.label or (row.value is not None and math.isfinite(row.value))):
        return row
    return ScoreRow(metric, score, status="failed", reason=MISSING)


def _add(entry: Entry, replicate: tuple[str | None, int], run: Run) -> None:
    """A score that two cells of one seed both hold counts once."""
    kept = entry.runs.setdefault(replicate, run)
    if kept is run or run.row.status == "failed":
        return
    if kept.row.status != "failed" and not _agree(kept.row, run.row):
        raise InputError(
            f"{kept.results.name} and {run.results.name} disagree on {entry.score} for {run.cell.world}, "
            f"{run.cell.encoder}, seed {replicate[1]}, with the same settings. Run `verify` on each, "
            "or show both with --rows name."
        )
    if kept.row.status == "failed" or (run.cell.config["calibrate"] and not kept.cell.config["calibrate"]):
        entry.runs[replicate] = run


def _agree(first: ScoreRow, second: ScoreRow) -> bool:
    if first.value is None or second.value is None:
        return (first.value, first.label) == (second.value, second.label)
    return math.isclose(first.value, second.value, rel_tol=1e-9, abs_tol=statistics.ROUNDING)
