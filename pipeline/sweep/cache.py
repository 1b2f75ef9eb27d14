"""Keeps fits and encodings on disk, so that a cell trains and encodes only what no earlier one has."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pipeline.core import Data, Encoder, Fit, InputError, Store, StoredEncoder, World
from pipeline.core.options import parameters
from pipeline.core.stages import Cache, Training
from pipeline.results.cells import Cell
from pipeline.results.files import digest
from pipeline.results.fits import KEY_LENGTH, fit_file, kept_file, read_fit, write_fit
from pipeline.results.locks import LOCK_FILE, Lock, locked
from pipeline.sweep import identity
from pipeline.sweep.building import TARGET, build_encoder, build_world, storable
from pipeline.sweep.interpolations import revealed


@dataclass(frozen=True)
class CacheUse:
    """How the cells of one command use the cache."""

    folder: str
    checkpoints: dict[str, list[int]]  # by the hash of an encoder's options, the steps that cells ask for
    import_path: list[str]
    metric_files: list[str]  # the user's, on which no fit depends
    forced: str | None = None  # if set, only what is stored with this mark is reused


def asked_checkpoints(cells: Iterable[Cell]) -> dict[str, list[int]]:
    """Return `CacheUse.checkpoints` for these cells, so that one training stores all the steps of a sweep."""
    stepped = (cell for cell in cells if cell.roles.get("step", "").startswith("encoder."))
    asked: dict[str, set[int]] = {}
    for section in {digest(cell.config["encoder"]): cell.config["encoder"] for cell in stepped}.values():
        if "${oc.env:" not in repr(section) and isinstance(built := build_encoder(section)[0], StoredEncoder):
            asked.setdefault(digest(_without(section, built.scoring_options)), set()).add(built.scored_step())
    return {options: sorted(steps) for options, steps in asked.items()}


def trainings_first(cells: Sequence[Cell]) -> list[Cell]:
    """Order cells by checkpoint, so that workers start different trainings and do not wait for one."""
    steps: dict[str, int] = {}
    return sorted(cells, key=lambda cell: steps.setdefault(str(cell.step), len(steps)))


@dataclass(frozen=True)
class DiskCache(Cache):
    """The cache as one cell sees it. `check_inputs` raises if one of the cell's files has changed."""

    use: CacheUse
    cell: Cell
    world: World
    encoder: Encoder
    check_inputs: Callable[[], None]

    def fit(self, encoder: StoredEncoder, data: Data, inputs: Any, member: int, train: Training) -> Fit:
        """Read the fit. If it is missing, train it, or wait for the process that is doing so."""
        options = self.cell.config["encoder"]
        if encoder is not self.encoder:  # the base that it starts from
            options = {TARGET: type(encoder).__qualname__, **storable(asdict(encoder))}  # type: ignore[call-overload]
        options = _without(options, encoder.scoring_options)
        world = _without(self.cell.config["world"], self.world.scoring_options)
        entry = _Entry(self, encoder, data, [world, options, str(getattr(inputs, "shape", "")), member])
        step = encoder.scored_step()
        if fit := entry.load(fit_file(entry.folder, step)):
            return fit
        entry.folder.mkdir(parents=True, exist_ok=True)
        with locked(entry.folder / LOCK_FILE) as state:
            if state is Lock.HELD:
                for abandoned in entry.folder.glob(".*.tmp"):
                    abandoned.unlink()
            if fit := entry.load(fit_file(entry.folder, step)):
                return fit
            entry.train(train, step, self.use.checkpoints.get(digest(options), []))
            # Read back, so that the first cell scores exactly what later ones will.
            if stored := read_fit(fit_file(entry.folder, step)):
                return stored[0]
        raise RuntimeError(f"{type(encoder).__name__}.train gave no fit for step {step}.")

    def encodings(self, data: Data, member: int) -> Store:
        config = self.cell.config
        world = _without(config["world"], self._naming_options)
        return _Entry(
            self, self.encoder, data, ["encoded", world, config["encoder"], config["samples"], member]
        )

    @cached_property
    def _naming_options(self) -> set[str]:
        """The world's options that place its rows among other runs, and do not change them."""
        return {self.world.roles[role] for role in ("model", "peers") if role in self.world.roles}

    def world_inputs(self, data: Data) -> identity.Hashes:
        """Return the hashes of the files behind these rows. Those of peers count only for a peer's rows."""
        section = revealed(self.cell.config["world"], self.cell.variables)
        declared = parameters(type(self.world))
        optional = {name for name in self._naming_options if declared[name].default is None}
        is_peer = data.source not in ("", str(self.cell.role("run")))
        return identity.input_hashes([self.world if is_peer else build_world(_without(section, optional))[0]])


@dataclass(frozen=True)
class _Entry(Store):
    """One folder of the cache. Its key is worked out only if something is read or written."""

    cache: DiskCache
    encoder: Encoder
    data: Data
    options: list[Any]

    def read(self, name: str) -> Fit | None:
        return self.load(kept_file(self.folder, name))

    def write(self, name: str, fit: Fit) -> None:
        """An empty fit removes what was kept, such as the state of a training that has ended."""
        if fit.weights or fit.curves or fit.notes:
            self.save(kept_file(self.folder, name), fit)
        else:
            kept_file(self.folder, name).unlink(missing_ok=True)

    def load(self, path: Path) -> Fit | None:
        if not (stored := read_fit(path)):
            return None
        fit, origin = stored
        if self.cache.use.forced not in (None, origin["forced"]) or identity.changed(origin["used"]):
            return None
        identity.count_as_loaded(origin["used"]["files"])
        return fit

    def save(self, path: Path, fit: Fit) -> None:
        self.cache.check_inputs()
        used = identity.dependencies(self._inputs, self.cache.use.metric_files)
        write_fit(path, fit, {"used": used, "forced": self.cache.use.forced})

    def train(self, train: Training, step: int, other_steps: Iterable[int]) -> None:
        """Store the fit at `step`, and at those of the other steps that are missing."""
        missing = (other for other in other_steps if not self.load(fit_file(self.folder, other)))
        waiting = sorted({step, *missing})
        try:
            for fit in train(tuple(waiting), self):
                self.save(fit_file(self.folder, waiting[0]), fit)
                del waiting[0]
        except Exception:
            if step in waiting:  # a fault after this step is not this cell's
                raise

    @cached_property
    def folder(self) -> Path:
        use, cell = self.cache.use, self.cache.cell
        code = identity.fitting_digest([self.cache.world, self.encoder])
        imports = use.import_path if any(map(identity.is_code, self._inputs)) else []
        rows = [self.data.source, cell.config["seed"]]
        key = [self.options, *rows, cell.variables, self._inputs, imports, code]
        return Path(use.folder, digest(key)[:KEY_LENGTH])

    @cached_property
    def _inputs(self) -> identity.Hashes:
        inputs = self.cache.world_inputs(self.data) | identity.input_hashes([self.encoder])
        for path, sha256 in inputs.items():
            if sha256 == identity.MISSING:
                raise InputError(f"{path} has gone since the command started.")
        return inputs


def _without(options: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if name not in names}
