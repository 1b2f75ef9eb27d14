"""Compute stored results again from their manifest, and compare every score."""

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from pipeline.cli.status import FAILED
from pipeline.core.console import say, with_progress
from pipeline.core.errors import InputError
from pipeline.core.threads import all_cores
from pipeline.core.wording import counted
from pipeline.results import old_formats
from pipeline.results.cells import Cell
from pipeline.results.folder import RESULTS_FILE, Results, read_results, results_folder
from pipeline.results.manifest import Manifest
from pipeline.scoring.protocols import RETIRED
from pipeline.scoring.report import ScoreRow
from pipeline.sweep import identity
from pipeline.sweep.building import allow_imports_from, build
from pipeline.sweep.cache import CacheUse, asked_checkpoints, trainings_first
from pipeline.sweep.interpolations import variable_hash
from pipeline.sweep.job import Job, run_job
from pipeline.sweep.workers import Workers, gpu_of

ROUNDING = 1e-12
GPU_TOLERANCE = 1e-3  # some GPU kernels add in an order that varies
MOST_DIFFERENCES = 100
CALIBRATION = ("chance", "ideal", "low", "high")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", metavar="NAME", help="the results folder, outputs/NAME")
    text = f"absolute (default: {ROUNDING}, or {GPU_TOLERANCE} for a cell on a GPU)"
    parser.add_argument("--tolerance", type=float, help=text)
    parser.add_argument("--workers", type=int, help="cores to use (default: all)")


def run(args: argparse.Namespace) -> int:
    if (args.workers is not None and args.workers < 1) or not (args.tolerance or 0) >= 0:
        raise InputError("--workers must be at least 1, and --tolerance at least 0.")
    results = read_results(results_folder(args.name))
    manifest = results.manifest
    allow_imports_from(manifest.config_dirs)
    cells, obstacles = [], []
    for cell in manifest.cells:
        try:
            cells.append(_runnable(cell, manifest))
        except InputError as error:
            obstacles.append(str(error))
    if not cells:
        raise InputError(f"No cell can be computed again. {next(iter(obstacles), '')}")
    fresh = _recomputed(cells, manifest, args.workers)
    differences = list(_differences(results, cells, fresh, args.tolerance))
    for line in differences[:MOST_DIFFERENCES]:
        say(line)
    if differences:
        say(f"{counted(len(differences), 'difference')} from {results.folder / RESULTS_FILE}.", "red")
    else:
        scores = counted(sum(len(results.rows[cell.id]) for cell in cells), "score")
        verdict = "Partly verified" if obstacles else "Verified"
        say(f"{verdict}: all {scores} of {counted(len(cells), 'cell')} agree.", "green")
    if obstacles:
        say(f"{counted(len(obstacles), 'cell')} cannot be computed again. {obstacles[0]}", "red")
    if args.tolerance is None and any(gpu_of(cell.config) for cell in cells):
        say(f"Cells on a GPU were compared to {GPU_TOLERANCE}.")
    if _is_old(manifest) and any(cell.config["calibrate"] for cell in cells):
        say("Chance levels, ideal levels and intervals were not compared: this release draws them otherwise.")
    if changes := list(_changes(manifest)):
        say(f"Changed since: {'; '.join(changes)}.")
    elif differences:
        say("No version, code, variable or input file has changed.")
    return FAILED if differences or obstacles else 0


def _runnable(cell: Cell, manifest: Manifest) -> Cell:
    """Return the cell as this release computes it, or raise InputError with the reason that it cannot."""
    if (protocol := cell.config["protocol"]) in RETIRED:
        raise InputError(f"protocol={protocol} is retired, so only the release that made it can verify it.")
    for value in cell.settings().values():
        for path in value if isinstance(value, list) else [value]:
            if isinstance(path, str) and path in manifest.inputs and not Path(path).exists():
                raise InputError(f"The input file '{path}' is missing. Run verify where the command was run.")
    if _is_old(manifest):
        cell = replace(cell, config=old_formats.config_to_recompute(cell.config))
    build(cell)
    return cell


def _recomputed(cells: Sequence[Cell], manifest: Manifest, workers: int | None) -> dict[str, list[ScoreRow]]:
    cores = workers or all_cores()
    code = {path: identity.current_hash(path) for path in manifest.inputs if identity.is_code(path)}
    scores = {name: list(declared.scores) for name, declared in manifest.metrics.items()}
    with TemporaryDirectory() as scratch:
        fits = str(Path(scratch, "fits"))  # none is stored there, so training is checked too
        cache = CacheUse(fits, asked_checkpoints(cells), [], [])
        jobs = [Job(cell, scratch, cache, scores, code) for cell in trainings_first(cells)]
        pool = Workers(cores, chose=bool(workers))
        try:
            computed = pool.start(jobs) if len(jobs) > 1 or code else map(run_job, jobs, [cores])
            return {result.cell.id: result.rows for result in with_progress(computed, len(jobs), "Verifying")}
        finally:
            pool.stop()


def _differences(
    results: Results, cells: Sequence[Cell], fresh: Mapping[str, list[ScoreRow]], tolerance: float | None
) -> Iterator[str]:
    if results.strays:
        yield f"{RESULTS_FILE} has {counted(results.strays, 'row')} that no cell accounts for."
    fields = ("value", "label", *(() if _is_old(results.manifest) else CALIBRATION))
    for cell in cells:
        allowed = (GPU_TOLERANCE if gpu_of(cell.config) else ROUNDING) if tolerance is None else tolerance
        stored = {row.score: row for row in results.rows.get(cell.id, ())}
        computed = {row.score: row for row in fresh[cell.id]}
        # A score that a later release added to a metric is no difference.
        declared = [
            name for metric in cell.config["metric"] for name in results.manifest.metrics[metric].scores
        ]
        for name in dict.fromkeys([*declared, *stored]):
            if problems := _compared(stored.get(name), computed.get(name), fields, allowed):
                yield f"{cell}: {name}: {'; '.join(problems)}"


def _compared(
    stored: ScoreRow | None, computed: ScoreRow | None, fields: Sequence[str], tolerance: float
) -> Sequence[str]:
    if stored is None or computed is None:
        return [f"missing from {RESULTS_FILE}" if stored is None else "no longer reported"]
    if stored.status != computed.status or stored.status == "failed":
        return [f"stored {stored.status}, recomputed {computed.status} ({computed.reason or stored.reason})"]
    return [
        f"stored {field} {old!r}, recomputed {new!r}"
        for field, old, new in ((field, getattr(stored, field), getattr(computed, field)) for field in fields)
        if old != new
        and not (isinstance(old, float) and isinstance(new, float) and abs(old - new) <= tolerance)
    ]


def _changes(manifest: Manifest) -> Iterator[str]:
    for name, then in manifest.versions.items():
        if (now := identity.versions().get(name) or identity.package_version(name)) != then:
            yield f"{name} {then} -> {now}"
    if manifest.code.get("source") != identity.source_digest():
        revisions = (manifest.code.get("revision"), identity.revision())
        yield f"pipeline's code (revision {' -> '.join(revision or 'unknown' for revision in revisions)})"
    yield from (f"the file {path}" for path in identity.changed({"files": manifest.inputs}))
    variables = {item for cell in manifest.cells for item in cell.variables.items()}
    differing = {name for name, then in variables if variable_hash(name, os.getenv(name, "")) != then}
    for name in sorted(differing):
        yield f"the variable {name}, which {'differs' if name in os.environ else 'is not set'}"


def _is_old(manifest: Manifest) -> bool:
    return manifest.format_version <= old_formats.LAST_VERSION
