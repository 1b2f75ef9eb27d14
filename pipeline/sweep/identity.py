"""What a cell or a fit depends on besides its config: input files, code and package versions.

A key hashes what is known beforehand. Which of the user's modules get loaded shows only afterwards, so
`dependencies` is stored with the result, and `changed` checks it before any reuse.
"""

import json
import os
import platform
import re
import shutil
import site
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib import metadata
from importlib.machinery import all_suffixes
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pipeline.core import Encoder, InputError, Metric, World
from pipeline.core.importing import imported
from pipeline.results.files import digest, file_digest, write_atomically
from pipeline.results.folder import OUTPUTS

PACKAGE = Path(__file__).resolve().parents[1]
DISTRIBUTION = "disentanglement-pipeline"
NUMERICAL_PACKAGES = ("numpy", "scipy", "scikit-learn", "numba", "pandas")
OTHER_PACKAGES = (DISTRIBUTION, "hydra-core", "joblib", "mlflow", "matplotlib")
EXTRAS = ("torch", "transformers", "peft", "anndata", "h5py")  # these count once they are loaded
SHELL = ("cli", "sweep", "results", "report", "tracking")  # the folders that cannot change a score
MISSING = ""  # in place of the hash of a file that cannot be read
KEPT_HASHES = OUTPUTS / ".hashes"
LEAST_KEPT_BYTES = 2**28  # a file this large takes a second to hash

Part = World | Encoder | Metric
Hashes = dict[str, str]  # path to SHA-256
Dependencies = dict[str, dict[str, str]]  # "files": path to SHA-256; "packages": name to version

_executed: dict[Path, str] = {}  # the user's code that this process has run, with its hash at that time
_preloaded: set[str] = set()


# Input files


def input_hashes(parts: Iterable[Part]) -> Hashes:
    """Return the hashes of the files that these parts read, and of the user's code that defines them."""
    files = (file for part in parts for path in _declared_paths(part) for file in _files_under(path))
    return {str(_portable(file) if is_code(file) else file): current_hash(file) for file in files}


def current_hash(path: str | Path) -> str:
    """Return the SHA-256 of a file, or MISSING. The file is read again only after it was written to."""
    with suppress(OSError):
        if stamp := _stamp(path):
            return _hash_at(Path(path).absolute(), stamp)
    return MISSING


def watch_inputs(planned: Hashes) -> Callable[[], None]:
    """Return a check that raises InputError once a file differs from its planned hash. It runs at once too.

    A file that has gone passes: it was either read in time, or reading it fails.
    """
    stamps = {path: _stamp(path) for path in planned}
    altered = [path for path in planned if current_hash(path) not in (planned[path], MISSING)]

    def check() -> None:
        for path in altered or [path for path in planned if _stamp(path) not in (stamps[path], None)]:
            raise InputError(f"{path} changed after the command started. Repeat the command.")

    check()
    return check


def is_code(path: str | Path) -> bool:
    return str(path).endswith(tuple(all_suffixes()))


def _declared_paths(part: Part) -> Iterator[Path]:
    if not isinstance(part, Metric):
        yield from part.input_files()
    yield from (file for file in _defining_files(part) if not file.is_relative_to(PACKAGE))


def _defining_files(part: Part) -> Iterator[Path]:
    """Yield the modules of a part's function or classes, and of what a `_target_` in its options names."""
    definitions: list[Any] = [part.compute] if isinstance(part, Metric) else list(type(part).__mro__)
    for target in re.findall(r"'_target_': '([\w.]+)'", repr(getattr(part, "__dict__", ""))):
        package = find_spec(target.partition(".")[0])
        if package and (package.name == "pipeline" or not _is_installed(package.origin or "")):
            definitions.append(imported(target, f"_target_ '{target}'"))
    for module in dict.fromkeys(definition.__module__ for definition in definitions):
        file = getattr(sys.modules.get(module), "__file__", None)
        if file and module.partition(".")[0] not in sys.stdlib_module_names:
            yield Path(os.path.realpath(file) if module.startswith("pipeline.") else file)


def _files_under(path: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """Yield a file, or the files of a folder. Links are followed, unless they lead back up."""
    if not path.is_dir():
        yield path
    elif (real := path.resolve()) not in above:
        for inner in sorted(path.iterdir()):
            if inner.name not in (".git", "__pycache__"):
                yield from _files_under(inner, above | {real})


def _portable(path: Path) -> Path:
    """Return the path relative to the working folder if it lies there, so that a project can be moved."""
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _stamp(path: str | Path) -> tuple[int, ...] | None:
    """Return what any write to the file changes. Its change time, unlike the other, cannot be set back."""
    try:
        status = Path(path).stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino


@lru_cache(maxsize=2**16)
def _hash_at(path: Path, stamp: tuple[int, ...]) -> str:
    if stamp[0] < LEAST_KEPT_BYTES:
        return file_digest(path)
    kept = KEPT_HASHES / digest([str(path), stamp])
    if kept.is_file():
        return kept.read_text()
    fresh = file_digest(path)
    with suppress(OSError):  # keeping it only saves time
        kept.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(kept, fresh)
    return fresh


# This package and the installed ones


@cache
def source_digest() -> str:
    """Return a hash of all the code of this package that can change a score."""
    files = [file for file in PACKAGE.glob("*/**/*.py") if file.relative_to(PACKAGE).parts[0] not in SHELL]
    return _code_digest([*files, PACKAGE / "sweep" / "cell.py"])


@cache
def scoring_digest() -> str:
    """Return `source_digest`, hashed with the versions of the numerical packages."""
    return digest([source_digest(), *map(package_version, NUMERICAL_PACKAGES)])


def fitting_digest(parts: Iterable[Part]) -> str:
    """Like `scoring_digest`, for only those of this package's modules that these parts import."""
    ours = (file for part in parts for file in _defining_files(part) if file.is_relative_to(PACKAGE))
    return _digest_of_imports(frozenset([*ours, PACKAGE / "core" / "stages.py"]))


@cache
def _digest_of_imports(files: frozenset[Path]) -> str:
    reached = _reached(files, _our_imports)
    return digest([_code_digest(reached), *map(package_version, NUMERICAL_PACKAGES)])


def _our_imports(file: Path) -> Iterator[Path]:
    for module, names in re.findall(r"from pipeline\.([\w.]+) import (\([^)]*|.*)", file.read_text("utf-8")):
        base = PACKAGE.joinpath(*module.split("."))
        modules = [base / name for name in ("__init__", *re.findall(r"\w+", names))]
        yield from filter(Path.is_file, (path.with_suffix(".py") for path in (base, *modules)))


def _reached(start: Iterable[Path], neighbours: Callable[[Path], Iterable[Path]]) -> set[Path]:
    reached, waiting = set[Path](), set(start)
    while waiting:
        reached.add(file := waiting.pop())
        waiting |= set(neighbours(file)) - reached
    return reached


def _code_digest(files: Iterable[Path]) -> str:
    return digest(sorted(map(current_hash, files)))


@cache
def versions() -> dict[str, str]:
    packages = {name: package_version(name) for name in (*NUMERICAL_PACKAGES, *OTHER_PACKAGES)}
    return {"python": platform.python_version(), **packages}


@cache
def package_version(name: str) -> str:
    """A package from a folder or from git may change under one version, so its files are hashed too."""
    for installed in metadata.distributions(name=name):
        origin = json.loads(installed.read_text("direct_url.json") or "{}")
        from_source = name != DISTRIBUTION and ("dir_info" in origin or "vcs_info" in origin)
        return installed.version + (f"+{digest(installed.read_text('RECORD'))[:12]}" if from_source else "")
    return "not installed"


@cache
def revision() -> str | None:
    """Return the git commit of the checkout or of a git install. A wheel has none."""
    if (PACKAGE.parent / ".git").exists() and shutil.which("git"):
        command = ["git", "describe", "--always", "--dirty", "--abbrev=40", "--exclude=*"]
        return subprocess.run(command, cwd=PACKAGE, capture_output=True, text=True).stdout.strip() or None
    for installed in metadata.distributions(name=DISTRIBUTION):
        return json.loads(installed.read_text("direct_url.json") or "{}").get("vcs_info", {}).get("commit_id")
    return None


# The user's code


def import_path(config_dirs: Iterable[str]) -> list[str]:
    """Return the folders that decide which module an import in the user's code finds."""
    named = [*os.environ.get("PYTHONPATH", "").split(os.pathsep), *config_dirs]
    folders = (Path(folder).resolve() for folder in named)
    return [str(_portable(folder)) for folder in folders if folder not in (Path.cwd(), PACKAGE.parent)]


def watch_imports() -> None:
    """Call it once in a fresh worker. It also sees files that run without entering `sys.modules`."""

    def note_executed(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "exec":
            count_as_loaded([getattr(arguments[0], "co_filename", None)])

    _preloaded.update(sys.modules)
    _installed_folders()  # before the hook, since it imports
    sys.addaudithook(note_executed)


def count_as_loaded(files: Iterable[object]) -> None:
    """Note those of these files that are the user's code, such as what trained a fit that is reused."""
    for file in files:
        if isinstance(file, str) and is_code(file) and not _is_installed(file):
            path = Path(file).absolute()
            if path not in _executed and (sha256 := current_hash(path)):
                _executed[path] = sha256


def dependencies(inputs: Collection[str], scoring_files: Collection[str] = ()) -> Dependencies:
    """Return the modules and packages that this process has loaded for parts with these input files.

    Which of the user's modules one part uses cannot be told, so all count if any part is the user's. Only
    `scoring_files`, and the modules that they alone mention, are left out.
    """
    packages, files = {name for name in EXTRAS if name in sys.modules}, set[Path]()
    if code := [Path(path).absolute() for path in inputs if is_code(path)]:
        loaded = {name: module for name, module in list(sys.modules.items()) if name not in _preloaded}
        count_as_loaded(getattr(module, "__dict__", {}).get("__file__") for module in loaded.values())
        files = set(_executed)
        if scoring := files & {Path(path).absolute() for path in scoring_files}:
            files -= _reached(scoring, _mentioned) - _reached(code, _mentioned)
        tops = {name for name in loaded if "." not in name} - sys.stdlib_module_names
        packages |= {name for top in tops for name in _distributions().get(top, ())} - {*OTHER_PACKAGES}
    return {
        "files": {str(_portable(path)): _executed[path] for path in sorted(files)},
        "packages": {name: package_version(name) for name in sorted(packages)},
    }


def changed(used: Mapping[str, Mapping[str, str]]) -> list[str]:
    """Return the files and packages of earlier `dependencies` that differ now."""
    files = [path for path, then in used.get("files", {}).items() if current_hash(path) != then]
    return files + [name for name, then in used.get("packages", {}).items() if package_version(name) != then]


def _mentioned(file: Path) -> list[Path]:
    """Return the loaded modules whose names stand in this file, which covers those that it imports."""
    words = set(re.findall(rb"\w+", file.read_bytes()))
    names = {path: path.parent.name if path.stem == "__init__" else path.stem for path in _executed}
    return [path for path, name in names.items() if name.encode() in words and path.is_file()]


def _is_installed(file: str) -> bool:
    return file.startswith(_installed_folders())


@cache
def _installed_folders() -> tuple[str, ...]:
    folders = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    folders += [entry for entry in sys.path if Path(entry).name in ("site-packages", "dist-packages")]
    folders += [str(PACKAGE), str(PACKAGE.parent / "hydra_plugins")]
    return tuple(os.path.join(folder, "") for folder in folders)  # noqa: PTH118 (it ends in a separator)


_distributions = cache(metadata.packages_distributions)
