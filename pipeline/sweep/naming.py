"""The name and the place of a command's results, and whether that place may be written to."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from omegaconf import DictConfig, OmegaConf, read_write

from pipeline.core import InputError
from pipeline.results.cells import CELLS_FOLDER, RESULT_FILE, read_result
from pipeline.results.files import digest
from pipeline.results.folder import REPORT_FOLDER, RESULTS_FILE, SEARCH_FILE, SUMMARY_FIGURE
from pipeline.results.manifest import MANIFEST_FILE
from pipeline.sweep.command import Command
from pipeline.sweep.composer import resolved
from pipeline.sweep.overrides import GROUPS, escaped, key_of, parsed, top_key
from pipeline.sweep.settings import COMMAND_KEYS, Plan

LONGEST_DERIVED_NAME = 60
DEFAULT_FOLDER = "outputs/${name}"
WRITTEN = (MANIFEST_FILE, RESULTS_FILE, SUMMARY_FIGURE, SEARCH_FILE, CELLS_FOLDER, REPORT_FOLDER)


def describe_command(config: DictConfig, typed: Sequence[str]) -> None:
    """Make ${hydra:job.override_dirname} name the whole command, sweeps included, and not one of its jobs."""
    style = config.hydra.job.config.override_dirname
    # Without the name, which may refer to it.
    task = [text for text in typed if top_key(key_of(text)) not in ("hydra", "name")]
    words = sorted(text for text in task if key_of(text) not in style.exclude_keys)
    dirname = style.item_sep.join(words).replace("=", style.kv_sep).replace("/", "-")
    with read_write(config.hydra):
        config.hydra.overrides.task = task
        config.hydra.job.override_dirname = escaped(dirname)


def command_key(command: Command, typed: Iterable[str], variables: Iterable[tuple[str, str]]) -> str:
    """Return a hash of all that decides which table a command makes, and of nothing about how it runs."""
    deciding = re.compile(r"objective|grids|hydra[./]sweeper|hydra\.mode")
    words = sorted(text for text in typed if _chooses_cells(text) or deciding.match(key_of(text)))
    folders = [Path(folder).as_posix() for folder in command.config_dirs]
    return digest([words, command.multirun, command.config_name, folders, sorted(variables), command.sources])


def default_names(command: Command, typed: Mapping[str, str], key: str) -> list[str]:
    """Return a readable name that no other command has, after a shorter one if the command is simple."""
    texts = [text for text in typed.values() if _chooses_cells(text)]
    texts.sort(key=lambda text: ((*GROUPS, key_of(text)).index(key_of(text)), key_of(text)))
    words = [text.partition("=")[2] if key_of(text) in GROUPS else text for text in texts]
    words += filter(None, [command.config_name, "sweep" if command.multirun else None])
    if "experiment" in typed:
        words = [str(parsed(typed["experiment"]).value()).replace("/", "-")]
    plain = "-".join(words) or "default"
    if not command.title and re.fullmatch(rf"[\w-]{{1,{LONGEST_DERIVED_NAME}}}", plain):
        return [plain, f"{plain}-{key[:6]}"]
    short = command.title or "-".join(re.sub(r"^\w+\.([^=]+=)(?:.*/)?", r"\1", word) for word in words)
    return [f"{re.sub(r'[^A-Za-z0-9_.]+', '-', short)[:LONGEST_DERIVED_NAME].strip('-.')}-{key[:6]}"]


def results_folder_of(config: DictConfig, name: str, *, multirun: bool) -> Path:
    """Return outputs/NAME, unless hydra.sweep.dir or hydra.run.dir is set. If both are, the mode chooses."""
    config.name = escaped(name)
    raw = OmegaConf.to_container(config.hydra)
    assert isinstance(raw, dict)
    modes = ("sweep", "run") if multirun else ("run", "sweep")
    mode = next((mode for mode in modes if raw[mode]["dir"] != DEFAULT_FOLDER), "run")
    folder = Path(str(resolved(config.hydra[mode], ["dir"])["dir"]))
    return folder if folder.name not in ("", "..") else folder.resolve()


def chosen_folder(plan: Plan, command_line: str) -> Path:
    """Return the plan's first folder, unless another command has that or this one already has the last."""

    def is_repeated_in(folder: Path) -> bool:
        stored = _stored_manifest(folder)
        return stored.get("command_key", stored.get("command")) in (plan.command_key, command_line)

    first, last = plan.folders[0], plan.folders[-1]
    is_free = is_repeated_in(first) or not _stored_manifest(first)
    return first if is_free and not is_repeated_in(last) else last


def require_ours(folder: Path, inputs: Iterable[str]) -> None:
    """Raise InputError if storing results here would replace a file that no command of ours wrote."""
    cure = "Choose another folder, with name= or hydra.run.dir=, or move it away."
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, so results cannot be stored in it. {cure}")
    stored = _stored_manifest(folder)
    cells = (result.parent for result in folder.glob(f"{CELLS_FOLDER}/*/{RESULT_FILE}"))
    ours = set(WRITTEN) if stored or any(map(read_result, cells)) else set()
    if stored and len(stored["cells"]) == 1:
        ours.remove(SUMMARY_FIGURE)
    read = {Path(path).resolve() for path in inputs if Path(path).name in WRITTEN}
    for path in (folder / name for name in WRITTEN):
        if path.resolve() in read:
            raise InputError(f"{path} is an input, and the results would replace it. {cure}")
        if path.name not in ours and (path.exists() or path.is_symlink()):
            raise InputError(f"{path} was not written by this program, which would replace it. {cure}")


def _stored_manifest(folder: Path) -> dict:
    """Return the manifest as it is stored, or nothing if the folder has none of ours."""
    with suppress(OSError, ValueError, TypeError):
        stored = json.loads((folder / MANIFEST_FILE).read_bytes())
        if {"format_version", "command", "cells", "metrics"} <= set(stored):
            return dict(stored)
    return {}


def _chooses_cells(text: str) -> bool:
    return top_key(key_of(text)) not in ("hydra", *COMMAND_KEYS)
