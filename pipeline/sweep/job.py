"""Runs a cell and stores its result, whatever the cell's code does. Workers load no Hydra or MLflow."""

import math
import os
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, chdir, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import yaml

from pipeline.core import InputError, Note, Representation, Table
from pipeline.results import cells
from pipeline.results.cells import Cell, CellResult
from pipeline.results.files import csv_text
from pipeline.scoring.report import Report, ScoreRow
from pipeline.sweep import identity
from pipeline.sweep.cache import CacheUse, DiskCache
from pipeline.sweep.cell import run_cell
from pipeline.sweep.interpolations import scrubbed

LONGEST_REASON = 1000  # the traceback file has the rest

# Opens a display in the terminal, and gives the hooks of `score` that write to it.
Display = Callable[[], AbstractContextManager[dict[str, Callable[..., None]]]]


@dataclass(frozen=True)
class Job:
    """A cell to compute, and where its result goes."""

    cell: Cell
    results_folder: str
    cache: CacheUse
    scores: dict[str, list[str]]  # by metric, the scores that it declares
    inputs: dict[str, str] = field(default_factory=dict)  # path to SHA-256, as planned
    environment: dict[str, str] = field(default_factory=dict)  # the values of `cell.variables`; never stored
    figures: bool = False
    replaces: float | None = None  # when the stored result that this job supersedes was started
    code: str = field(default_factory=identity.scoring_digest)  # as the planning process has it

    @property
    def folder(self) -> Path:
        return cells.cell_folder(Path(self.results_folder), self.cell.id)

    @property
    def user_code(self) -> list[str]:
        """The files of the user's own world, encoder or metrics."""
        return list(filter(identity.is_code, self.inputs))

    def stored(self) -> CellResult | None:
        """Return what this job wrote, for when its worker is gone."""
        result = cells.read_result(self.folder)
        return result if result and result.started != self.replaces else None

    def failure(self, reason: str) -> CellResult:
        rows = [
            ScoreRow(metric, score, status="failed", reason=reason)
            for metric in self.cell.config["metric"]
            for score in self.scores[metric]
        ]
        return CellResult(self.cell, rows, identity.versions(), time.time(), 0.0, figures=self.figures)


def run_job(job: Job, threads: int = 1, display: Display | None = None) -> CellResult:
    """Compute and store a cell. A failure is returned, not raised, so that the other cells go on."""
    started = time.time()
    try:
        with cells.staged(job.folder) as folder:
            try:
                result = _computed(job, folder, threads, display)
            except (Exception, SystemExit) as error:
                result = job.failure(_explained(job, folder, error))
            config = yaml.safe_dump(job.cell.config, sort_keys=False, allow_unicode=True)
            (folder / "config.yaml").write_text(config, encoding="utf-8")
            files = cells.file_sizes(folder)
            result = replace(result, started=started, seconds=time.time() - started, files=files)
            cells.write_result(folder, result)
            return result
    except OSError as error:
        return job.failure(f"the result could not be stored: {error.strerror or error}")


def _computed(job: Job, folder: Path, threads: int, display: Display | None) -> CellResult:
    if job.code != identity.scoring_digest():
        raise InputError("pipeline or its numerical packages changed after the command started.")
    check_inputs = identity.watch_inputs(job.inputs)
    gone = {path: identity.MISSING for path in job.inputs if not identity.current_hash(path)}
    # The user's code may leave the working folder, to which paths are relative.
    with environment(job.environment), chdir(os.curdir), display() if display else nullcontext({}) as hooks:
        representation, report = run_cell(
            job.cell,
            partial(DiskCache, job.cache, job.cell, check_inputs=check_inputs),
            threads=threads,
            parts=True,
            best_latents=True,
            on_failure=partial(_explained, job, folder),
            **hooks,
        )
    check_inputs()
    _write_artifacts(folder, report, representation, figures=job.figures)
    used = identity.dependencies(job.inputs)
    used["files"] |= gone
    code, factors = representation.code, representation.factors
    sizes = dict(zip(("rows", "latents"), code.shape, strict=True)) if code else {}
    clean = partial(scrubbed, variables=job.environment)
    return CellResult(
        job.cell,
        [replace(row, reason=row.reason and clean(row.reason)) for row in report.rows],
        identity.versions(),
        started=0.0,
        seconds=0.0,
        per_factor=report.per_factor,
        notes=[Note(note.code, clean(note.message), note.level, note.scores) for note in report.notes],
        figures=job.figures,
        parts=report.parts,
        rows_key=report.rows_key,
        focus=representation.focus,
        facts={**sizes, **representation.facts},
        fingerprint=joblib.hash([code.values, factors and factors.values]) if code else "",
        inputs={path: sha256 for path, sha256 in job.inputs.items() if not identity.is_code(path)},
        dependencies=used,
    )


def _write_artifacts(folder: Path, report: Report, representation: Representation, *, figures: bool) -> None:
    if representation.curves:
        cells.write_curves(folder, representation.curves)
    for stem, lines in (report.matching.tables() if report.matching else {}).items():
        (folder / f"{stem}.csv").write_text(csv_text(lines), encoding="utf-8", newline="")
    artifacts = {**representation.artifacts, **report.artifacts}
    if report.per_factor and representation.factors:
        artifacts["per_factor"] = _per_factor_table(report.per_factor, representation.factors.names)
    for stem, artifact in artifacts.items():
        cells.write_artifact(folder, stem, artifact)
        if figures and isinstance(artifact, Table) and artifact.figure:
            from pipeline.report import draw_table

            draw_table(artifact, folder / f"{stem}.png")


def _per_factor_table(terms: Mapping[str, Mapping[str, float]], factors: tuple[str, ...]) -> Table:
    values = np.array([[by_factor.get(name, math.nan) for by_factor in terms.values()] for name in factors])
    return Table(values, factors, list(terms), "Scores per factor", "factor", "score", figure="bars")


def _explained(job: Job, folder: Path, error: BaseException) -> str:
    """Store the traceback, and return the error as one line."""
    with (folder / cells.TRACEBACK_FILE).open("a", encoding="utf-8", errors="backslashreplace") as file:
        file.write(scrubbed("".join(traceback.format_exception(error)), job.environment))
    line = f"{type(error).__name__}: {error}"
    if isinstance(error, SystemExit):
        files = job.user_code or [Path(traceback.extract_tb(error.__traceback__)[-1].filename).name]
        line = f"SystemExit: the code in {', '.join(files)} exited with status {error.code}"
    line = " ".join(scrubbed(line, job.environment).split()).encode(errors="backslashreplace").decode()
    return line if len(line) <= LONGEST_REASON else f"{line[:LONGEST_REASON]} ..."


@contextmanager
def environment(variables: Mapping[str, str]) -> Iterator[None]:
    """Within this, these environment variables are set."""
    before = {name: os.environ[name] for name in variables if name in os.environ}
    os.environ.update(variables)
    try:
        yield
    finally:
        for name in variables:
            os.environ.pop(name, None)
        os.environ.update(before)
