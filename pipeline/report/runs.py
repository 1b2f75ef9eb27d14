"""Stored results as data frames. Everything else in a report is computed from these.

Config keys such as `world.rho` are columns of plain Python values, with "" where a cell has no such key.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from pipeline.core import InputError
from pipeline.report.one_cell import factor_names, with_interval
from pipeline.report.statistics import ROUNDING
from pipeline.results.cells import Cell, CellResult
from pipeline.results.files import as_text
from pipeline.results.folder import Results
from pipeline.scoring.report import ScoreRow

NAME = "name"  # the key of the results folder
FACTORS = "factors"  # the key of what a file was scored against, if the files differ in that
CONTENTS = ".sha256"  # ends the key of a file's hash, which keeps two versions of one path apart
LEVELS = ["chance", "ideal", "low", "high"]


@dataclass(frozen=True)
class Runs:
    """The results of one or more folders.

    Attributes:
        cells: a row for each cell, with every config key and the columns of `_describe`.
        scores: a row for each cell and score, with `keys`, the columns of `_score_rows`, and the cell's
            replicate, seed, step and so on. `cell` is its row in `cells`.
        settings: every config key.
        keys: the config keys that are columns of `scores`: those that vary, and those asked for.
        roles: the keys that name the file (`run`), the `model`, the `code`, the `replicate` and the `step`.
    """

    cells: pd.DataFrame
    scores: pd.DataFrame
    settings: list[str]
    keys: list[str]
    roles: defaultdict[str, set[str]]


def load(all_results: Sequence[Results], asked: Collection[str] = (), pool: Collection[str] = ()) -> Runs:
    """Read every score that the manifests promise. One that is not stored counts as failed.

    Args:
        asked: keys that the user placed in the table. With `name`, folders are kept apart.
        pool: keys to leave out of the settings, so that cells that differ only in them are replicates.
    """
    pairs = [(results, cell) for results in all_results for cell in results.manifest.cells]
    if not pairs:
        raise InputError("There are no cells to report.")
    roles: defaultdict[str, set[str]] = defaultdict(set)
    for role, key in {item for _, cell in pairs for item in cell.roles.items()}:
        roles[role].add(key)
    settings = pd.DataFrame([_setting(*pair, asked, len(all_results) > 1) for pair in pairs], dtype=object)
    described = pd.DataFrame([_describe(*pair, asked) for pair in pairs])
    settings = settings.assign(**_factors(described)).drop(columns=list(pool), errors="ignore")
    settings = settings.where(settings.notna(), "")
    cells = settings.join(described)
    always = {"world", "encoder", "protocol", *roles["run"], *roles["step"], *asked}
    keys = [key for key in settings if key in always or settings[key].nunique() > 1]
    scores = pd.DataFrame(
        {"cell": index, **row} for index, pair in enumerate(pairs) for row in _score_rows(*pair)
    ).astype(dict.fromkeys(["value", *LEVELS], float))
    shared = ["replicate", "seed", "step", "trained", "calibrated", "content", "rows_key"]
    scores = scores.join(cells[[*keys, *shared]], on="cell")
    for key in filter(is_metric_option, keys):
        scores[key] = scores[key].where(applies(key, scores), "")
    return Runs(cells, _without_repeats(scores, keys, cells), list(settings), keys, roles)


def is_metric_option(key: str) -> bool:
    return key.startswith("metric.")


def applies(key: str, frame: pd.DataFrame) -> pd.Series:
    """Return which rows a config key can affect: all, unless it is an option of one metric."""
    return frame["metric"] == key.split(".")[1] if is_metric_option(key) else pd.Series(True, frame.index)


def group_ids(frame: pd.DataFrame, keys: Sequence[str]) -> pd.Series:
    """Number the distinct values of `keys` in order of appearance. With no keys, all rows get 0."""
    return frame.groupby(list(keys), sort=False).ngroup() if keys else pd.Series(0, frame.index)


def groups(frame: pd.DataFrame, keys: Sequence[str]) -> list[pd.DataFrame]:
    """Split a frame by the values of `keys`, in order of appearance."""
    return [group for _, group in frame.groupby(group_ids(frame, keys))]


def _setting(results: Results, cell: Cell, asked: Collection[str], combined: bool) -> dict[str, Any]:
    setting = cell.setting() | {f"variable.{name}": digest[:8] for name, digest in cell.variables.items()}
    if "step" in cell.roles:
        setting[cell.roles["step"]] = cell.step
    if cell.roles.get("run") in asked:
        setting[cell.roles["run"]] = cell.role("run")
    if combined:
        inputs = results.manifest.inputs
        setting |= {key + CONTENTS: inputs[str(path)][:12] for key, path in setting.items() if path in inputs}
    return setting | ({NAME: results.name} if NAME in asked else {})


def _describe(results: Results, cell: Cell, asked: Collection[str]) -> dict[str, Any]:
    stored, file = results.result(cell), cell.role("run") or ""
    # Records of a strategy model have no fingerprint, but the file's hash serves.
    recorded = results.manifest.inputs.get(file, file) if cell.encoder == "recorded" else ""
    return {
        "results": results,
        "spec": cell,
        "folder": results.cell_folder(cell),
        "stored": stored,  # None in a folder that was copied without its cells
        "file": file,
        "replicate": as_text(cell.replicate),
        "seed": cell.config["seed"],
        "step": math.nan if cell.step is None else cell.step,
        # Whether the replicates are trainings made elsewhere, and not the seeds of a sweep.
        "trained": cell.roles["replicate"] != "seed" and cell.roles.get("run") not in asked,
        "calibrated": cell.config["calibrate"],
        "content": (stored and stored.fingerprint) or recorded or cell.id,  # equal for equal latents and rows
        "rows_key": stored.rows_key if stored else "",
    }


def _factors(cells: pd.DataFrame) -> dict[str, pd.Series]:
    """Return the column of each file's factors, unless all have the same. No config key says which."""
    files = cells[(cells["file"] != "") & (cells["rows_key"] != "")].drop_duplicates("rows_key")
    names = {
        key: " + ".join(factor_names(folder)) for key, folder in files[["rows_key", "folder"]].to_numpy()
    }
    return {FACTORS: cells["rows_key"].map(names)} if len(set(names.values()) - {""}) > 1 else {}


def _score_rows(results: Results, cell: Cell) -> Iterator[dict[str, Any]]:
    """Yield each declared score, followed by its term for the factor that the world singles out."""
    rows, stored = {row.score: row for row in results.rows.get(cell.id, ())}, results.result(cell)
    for metric in cell.config["metric"]:
        declaration = results.manifest.metrics[metric]
        for score, declared in declaration.scores.items():
            row = rows.get(score)
            if row is None or (row.status == "ok" and not row.label and not _is_finite(row.value)):
                row = ScoreRow(metric, score, status="failed", reason="it has no stored result")
            fields = {
                "declared": declared,
                "declaration": declaration,  # of its metric
                "parts": stored.parts.get(score, ()) if stored else (),
                "interdependent": declaration.uses_peers and bool(cell.role("peers")),
            }
            yield _with_empty_text(with_interval(row, rows) if cell.config["calibrate"] else row) | fields
            if row.status == "ok" and stored and (term := _focus_term(stored, score)) is not None:
                titled = replace(declared, title=f"{declared.title or score} of {stored.focus}")
                of_focus = ScoreRow(metric, f"{score}.{stored.focus}", term)
                yield _with_empty_text(of_focus) | fields | {"declared": titled, "parts": ()}


def _is_finite(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def _focus_term(stored: CellResult, score: str) -> float | None:
    return stored.per_factor.get(score, {}).get(stored.focus or "")


def _with_empty_text(row: ScoreRow) -> dict[str, Any]:
    return vars(row) | {"label": row.label or "", "reason": row.reason or ""}


def _without_repeats(scores: pd.DataFrame, keys: Sequence[str], cells: pd.DataFrame) -> pd.DataFrame:
    """Keep one row of a score that two cells of one seed both hold. Raise InputError if they disagree."""
    run = group_ids(scores, [*keys, "metric", "score", "replicate", "seed"])
    if run.is_unique:
        return scores
    failed = scores["status"] == "failed"
    preferred = (2 * ~failed + scores["calibrated"]).groupby(run).transform("idxmax")
    kept = scores.loc[preferred].set_index(scores.index)
    gap = (scores["value"] - kept["value"]).abs() > ROUNDING + 1e-9 * kept["value"].abs()
    clashes = ~failed & (gap | (scores["label"] != kept["label"]) | (scores["status"] != kept["status"]))
    if clashes.any():
        row = clashes.idxmax()
        first, second = (cells.loc[frame.at[row, "cell"]] for frame in (kept, scores))
        if first["results"] is second["results"]:
            raise InputError(
                f"Two results of seed {first['replicate']} would be pooled, and they disagree on "
                f"{scores.at[row, 'score']}: ({first['spec']}) and ({second['spec']}). Pool over fewer keys."
            )
        raise InputError(
            f"{first['results'].name} and {second['results'].name} disagree on {scores.at[row, 'score']} for "
            f"{second['spec']}, with the same settings. Run `verify` on each, or show both with --rows name."
        )
    return scores[preferred == scores.index]
