"""Results folders with chosen scores, so that reports can be tested without computing any."""

import hashlib
import json
import re
from dataclasses import dataclass
from pathlib import Path

from pipeline.core import Score
from pipeline.report import ReportOptions, write_report
from pipeline.results.cells import Cell, CellResult, roles_of, write_result
from pipeline.results.files import read_csv
from pipeline.results.folder import Results, read_results, write_results
from pipeline.results.manifest import Declaration, Manifest, write_manifest
from pipeline.scoring.report import ScoreRow

METRICS = {
    "mig": Declaration({"mig": Score(title="MIG")}, "The gap between the two most informative latents."),
    "dmig": Declaration({"dmig": Score(low=None, title="DMIG (conditional)")}, "MIG, given the owner."),
    "dci": Declaration(
        {"dci_d": Score(title="DCI-D"), "dci_size": Score(headline=False)},
        "Importances.",
        read_when={"trees": {"predictor": ["forest"]}},
    ),
    "udr": Declaration({"udr": Score(title="UDR")}, uses_peers=True, needs_factors=False),
    "error": Declaration({"error": Score(high=None, better="lower", title="Error")}),
    "used": Declaration({"used": Score(high=None, better=None, title="Used")}),
    "diagnosis": Declaration({"level": Score(word=True, title="Level")}),
}
FILE_ROLES = {"run": "world.path", "model": "world.model", "peers": "world.peers"}
OPTIONS = {"mig": {"bins": 24}, "dci": {"predictor": "forest", "trees": 60}}


def run(scores, encoder="disentangled", seed=0, world="independent", **settings):
    """A cell and its rows. A score is a number, a word, the fields of a row, or None for no row.

    A setting is written with `__` for each dot, as in `world__rho=0.5`.
    """
    owners = {score: name for name, declared in METRICS.items() for score in declared.scores}
    metrics = {owners[score]: dict(OPTIONS.get(owners[score], {})) for score in scores}
    config = {"world": {}, "encoder": {}, "metric": metrics, "seed": seed, "samples": 6000}
    config |= {"protocol": "default", "shuffle": True, "calibrate": False}
    for key, value in settings.items():
        *sections, option = key.split("__")
        section = config
        for name in sections:
            section = section.setdefault(name, {})
        section[option] = value
    axes = {key.replace("__", "."): value for key, value in settings.items() if key != "protocol"}
    identity = hashlib.sha256(json.dumps([world, encoder, config]).encode()).hexdigest()[:16]
    given = {score: 0.5 for name in metrics for score in METRICS[name].scores} | scores
    rows = [
        ScoreRow(owners[score], score, **_fields(value))
        for score, value in given.items()
        if value is not None
    ]
    roles = roles_of(config, FILE_ROLES if world == "file" else {})
    pooled = ["world.path"] if "run" in config else []  # a study's fields name its files
    return Cell(identity, world, encoder, config, axes, roles, pooled), rows


def _fields(value):
    return (
        value if isinstance(value, dict) else {"label": value} if isinstance(value, str) else {"value": value}
    )


def seeds(values, score="mig", **settings):
    return [run({score: value}, seed=seed, **settings) for seed, value in enumerate(values)]


def store(runs, name="sweep", **manifest_fields):
    """Writes outputs/NAME/ in the working folder and reads it back."""
    cells = [cell for cell, _ in runs]
    axes = list(dict.fromkeys(key for cell in cells for key in cell.axes))
    metrics = {metric: METRICS[metric] for cell in cells for metric in cell.config["metric"]}
    folder = Path("outputs") / name
    folder.mkdir(parents=True, exist_ok=True)
    manifest = Manifest("python -m pipeline -m", cells, metrics, axes, **manifest_fields)
    write_manifest(folder, manifest)
    write_results(Results(folder, manifest, {cell.id: rows for cell, rows in runs}))
    return read_results(folder)


def in_memory(runs, fields=lambda cell: {}):
    """Results that were never written, whose cells have the fields that `fields(cell)` gives."""
    cells = [cell for cell, _ in runs]
    loaded = {cell.id: CellResult(cell, [], {}, 0, 0, **fields(cell)) for cell in cells}
    return Results(
        Path("sweep"), Manifest("", cells, METRICS), {cell.id: rows for cell, rows in runs}, 0, loaded
    )


def with_cells(results, fields):
    """Stores each cell's result.json, with the fields that `fields(cell)` gives."""
    for cell in results.manifest.cells:
        results.cell_folder(cell).mkdir(parents=True, exist_ok=True)
        write_result(results.cell_folder(cell), CellResult(cell, [], {}, 0, 0, **fields(cell)))
    return results


@dataclass
class Made:
    folder: Path

    def text(self, name="table.md"):
        return (self.folder / name).read_text(encoding="utf-8")

    @property
    def entries(self):
        header, *lines = read_csv(self.folder / "table.csv")
        return [dict(zip(header, line, strict=True)) for line in lines]

    @property
    def grid(self):
        """The cells of table.md, headings first."""
        lines = [line[2:-2].split(" | ") for line in self.text().splitlines() if line.startswith("| ")]
        return [lines[0], *lines[2:]]

    @property
    def codes(self):
        """The codes of the notes on the page."""
        return re.findall(r'data-code="(\w+)"', self.text("index.html"))

    def bold(self, key="encoder"):
        return [entry[key] for entry in self.entries if entry["bold"] == "true"]


def report(*sweeps, **options):
    """The report of some lists of runs, or of stored results, without figures unless they are asked for."""
    results = [
        sweep if isinstance(sweep, Results) else store(sweep, f"sweep{n}") for n, sweep in enumerate(sweeps)
    ]
    return Made(write_report(results, ReportOptions(**{"figures": []} | options)))


def study(values, score="mig", **settings):
    """Cells of files with fields. `values` maps (method, beta, seed, step) to a score; None omits a field."""
    return [
        run(
            value if isinstance(value, dict) and "status" not in value else {score: value},
            "recorded",
            world="file",
            world__path="-".join(map(str, fields)) + ".npz",
            **{
                f"run__{name}": field
                for name, field in zip(("method", "beta", "seed", "step"), fields, strict=True)
                if field is not None
            },
            **{key: given(*fields) if callable(given) else given for key, given in settings.items()},
        )
        for fields, value in values.items()
    ]
