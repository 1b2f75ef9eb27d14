"""Reads formats 1 and 2: each function takes what they stored, and returns what format 3 would have.

The files themselves are never rewritten.
"""

import shlex
from typing import Any

from pipeline.core import InputError
from pipeline.core.options import parameters
from pipeline.metrics import catalogue
from pipeline.results.files import as_text, digest

Stored = dict[str, Any]

LAST_VERSION = 2
MOVED = {  # the start of an old import path, and what took its place
    "pipeline.encoders.em.EmK2": "pipeline.strategy.encoders.em.EmShared",
    "pipeline.encoders.em.": "pipeline.strategy.encoders.em.",
    "pipeline.encoders.neural.": "pipeline.strategy.encoders.neural.",
    "pipeline.encoders.planted.": "pipeline.strategy.encoders.planted.",
    "pipeline.worlds.strategy_task.": "pipeline.strategy.world.",
}
VAE_OPTIONS = {"likelihood", "noise", "training_rows", "network"}  # by which a user's subclass is known too
NEED_NO_FACTORS = ("udr", "unsupervised", "sparsity", "traversal")


def upgraded_protocol(protocol: str) -> str:
    """What was the default then is `classic` now."""
    return "classic" if protocol == "default" else protocol


def upgraded_manifest(stored: Stored) -> Stored:
    cells = [_upgraded_cell(cell) for cell in stored["cells"]]
    typed = dict(word.lstrip("+").partition("=")[::2] for word in shlex.split(stored["command"]))
    templates = {key: value for key, value in typed.items() if "${seed}" in value}
    describing = _fields_of_single_runs(cells)
    for cell in cells:
        cell["templates"] = {key: text for key, text in templates.items() if key in cell["axes"]}
        cell["pooled"] += describing
    metrics = {
        name: {"needs_factors": name not in NEED_NO_FACTORS, "uses_peers": name == "udr"} | declared
        for name, declared in stored["metrics"].items()
    }
    return stored | {"cells": cells, "metrics": metrics}


def upgraded_result(stored: Stored) -> Stored:
    """Notes were bare sentences then. Equal sentences get one code, so that a report shows each once."""
    notes = [
        {"code": f"stored_{level}_{digest(text)[:6]}", "message": text, "level": level}
        for level, texts in (("info", stored["notes"]), ("warning", stored.pop("warnings", ())))
        for text in texts
    ]
    stored.pop("provisional", None)
    return stored | {"cell": _upgraded_cell(stored["cell"]), "notes": notes}


def config_to_recompute(config: Stored) -> Stored:
    """Return an old cell's config with the options under which today's parts do what they did then.

    Raises InputError if there are none.
    """
    world, encoder = dict(config["world"]), dict(config["encoder"])
    if str(world.get("path")).endswith(".jsonl") and world.get("clusters") is None:
        world["clusters"] = "pooled"
    is_vae, side = encoder.keys() >= VAE_OPTIONS, world.get("resolution", 64)
    if encoder.get("network") == "conv" or (is_vae and encoder["likelihood"] == "bernoulli" and side != 64):
        raise InputError("Its network, or its likelihood on small images, is trained differently now.")
    if is_vae:
        encoder["decoder"] = "dense"
        # The likelihood is now weighted as if every image were 64 pixels a side.
        encoder["noise"] = None if encoder["likelihood"] == "bernoulli" else encoder["noise"] * 64 / side
        encoder["training_rows"] = encoder["training_rows"] or (20_000 if config["samples"] else None)
    return config | {"world": world, "encoder": encoder}


def _upgraded_cell(cell: Stored) -> Stored:
    config = dict(cell["config"])
    config["protocol"] = upgraded_protocol(config["protocol"])
    config |= {group: _upgraded_part(config[group]) for group in ("world", "encoder")}
    config["metric"] = {name: _upgraded_options(name, options) for name, options in config["metric"].items()}
    roles = cell.get("roles") or _roles_of_format_1(cell)
    pooled = [roles["run"]] if config.get("run") and "run" in roles else []
    return cell | {"config": config, "roles": roles, "pooled": pooled}


def _upgraded_part(section: Stored) -> Stored:
    target = section["_target_"]
    moved = (new + target.removeprefix(old) for old, new in MOVED.items() if target.startswith(old))
    return section | {"_target_": next(moved, target)}


def _upgraded_options(name: str, options: Stored) -> Stored:
    """Add the options that a built-in metric has gained, at the values that give its old behaviour."""
    if "_target_" in options or not (metric := catalogue().get(name)):
        return options
    defaults = {key: option.default for key, option in parameters(metric.compute).items()}
    return defaults | dict(metric.classic) | options


def _roles_of_format_1(cell: Stored) -> dict[str, str]:
    if cell["world"] != "file":
        return {"replicate": "seed"}
    roles = {"replicate": "seed", "run": "world.path", "peers": "world.peers"}
    has_model = cell["config"]["world"].get("model") is not None
    return roles | ({"replicate": "world.path", "model": "world.model"} if has_model else {})


def _fields_of_single_runs(cells: list[Stored]) -> list[str]:
    """Return the fields of a study that its reports pooled over: those that no two seeds share.

    That needs the other fields to form a grid of several settings by seeds.
    """
    runs = list({as_text(run): run for cell in cells if (run := cell["config"].get("run"))}.values())
    roles = [cells[-1]["roles"].get(role, "").removeprefix("run.") for role in ("replicate", "step") if runs]
    fields = [name for name in dict.fromkeys(name for run in runs for name in run) if name not in roles]

    def distinct(*names: str) -> int:
        return len({tuple(as_text(run.get(name)) for name in names) for run in runs})

    if not runs or distinct(roles[0]) < 2:
        return []
    settings = [name for name in fields if distinct(name, roles[0]) > distinct(name)]
    is_grid = distinct(*settings) > 1 and distinct(*settings, *roles) == len(runs)
    return [f"run.{name}" for name in fields if is_grid and name not in settings]
