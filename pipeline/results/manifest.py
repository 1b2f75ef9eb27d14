"""manifest.json: everything needed to read a results folder, and to compute it again."""

import json
import re
import shlex
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from pipeline.core import InputError, Metric, Need, Score
from pipeline.results import old_formats
from pipeline.results.cells import FORMAT_VERSION, Cell
from pipeline.results.files import write_atomically

MANIFEST_FILE = "manifest.json"


@dataclass(frozen=True)
class Declaration:
    """What a metric says of itself, stored so that a report needs none of the metric's code."""

    scores: dict[str, Score]
    summary: str = ""
    blind_spot: str = ""
    reference: str = ""
    read_when: dict[str, Any] = field(default_factory=dict)  # the options that only some settings read
    uses_peers: bool = False  # compares models with each other, so their scores are not independent
    needs_factors: bool = True  # or any other ground truth, which a user in the field would not have

    @classmethod
    def of(cls, metric: Metric) -> "Declaration":
        texts = (metric.summary, metric.blind_spot, metric.reference)
        needs_factors = bool(metric.needs & {Need.FACTORS, Need.SIMULATOR, Need.STRATEGIES})
        return cls(dict(metric.scores), *texts, dict(metric.read_when), metric.uses_peers, needs_factors)


@dataclass(frozen=True)
class Manifest:
    command: str  # as typed, without the values of environment variables
    cells: list[Cell]  # in the order of results.csv
    metrics: dict[str, Declaration]
    axes: list[str] = field(default_factory=list)  # the dotted keys that have a column in results.csv
    inputs: dict[str, str] = field(default_factory=dict)  # path to SHA-256
    versions: dict[str, str] = field(default_factory=dict)
    code: dict[str, str | None] = field(default_factory=dict)  # the git revision and a hash of the source
    config_dirs: list[str] = field(default_factory=list)  # where the user's own modules may be
    mlflow_experiment: str = ""
    report: dict[str, Any] = field(default_factory=dict)  # the `report` options of the config
    command_key: str = ""  # equal for two commands that ask for the same table
    format_version: int = FORMAT_VERSION


def without_variables(command: str) -> str:
    """Return a command line with the values that it gives to environment variables left out."""

    def masked(word: str) -> str:
        key = word.partition("=")[0]
        if named := re.fullmatch(r"\+*hydra\.job\.env_set\.(\w+)", key):
            return f"{key}=${{oc.env:{named[1]}}}"
        sets_variables = re.match(r"[+~]*(hydra|grids)\b", key) and re.search(r"\b(env_set|setup)\b", word)
        return f"{key}=..." if sets_variables else word

    return shlex.join(map(masked, shlex.split(command)))


def write_manifest(folder: Path, manifest: Manifest) -> None:
    stored = {"format_version": manifest.format_version, **vars(manifest)}
    stored["cells"] = [vars(cell) for cell in manifest.cells]
    write_atomically(folder / MANIFEST_FILE, json.dumps(stored, indent=1, default=asdict) + "\n")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    try:
        stored = json.loads(path.read_bytes())
        version = stored["format_version"]
        if version <= old_formats.LAST_VERSION:
            stored = old_formats.upgraded_manifest(stored) | {"command": without_variables(stored["command"])}
        if version <= FORMAT_VERSION:
            stored["metrics"] = {name: _declaration(**fields) for name, fields in stored["metrics"].items()}
            stored["cells"] = [Cell(**cell) for cell in stored["cells"]]
            return Manifest(**stored)
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"{path} cannot be read ({error!r}). Repeat the command that made it.") from error
    raise InputError(f"{path} has format version {version}, from a later release. Upgrade to read it.")


def _declaration(scores: dict[str, dict[str, Any]], **rest: Any) -> Declaration:
    return Declaration({name: Score(**score) for name, score in scores.items()}, **rest)
