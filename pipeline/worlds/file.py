"""The world of a user's own files."""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from pipeline.core import Data, Encoder, InputError, NotApplicable, Note, Reads, World
from pipeline.core.options import parameters
from pipeline.core.rows import LazyRows
from pipeline.files.formats import Format, format_of, reading
from pipeline.files.options import AS_FACTORS, ReadOptions
from pipeline.files.sources import files_read, version_of

if TYPE_CHECKING:
    from pipeline.files.dataset import Dataset

RECORD_KEYS = {"kind", "instance", "family", "strategies", "posterior", "output"}


@dataclass(frozen=True, kw_only=True)
class File(ReadOptions, World):
    """Your own latents, observations or strategy records, from a file."""

    model: str | int | None = None
    peers: list[str] | None = None
    strategies: dict[str, list[str]] | None = None
    clusters: Annotated[int, Field(ge=1, le=256)] | Literal["pooled"] | None = None

    offers = frozenset({Reads.LATENTS, Reads.OBSERVATIONS, Reads.PAIRS, Reads.FACTORS})
    roles: ClassVar[Mapping[str, str]] = {
        "run": "path",
        "model": "model",
        "peers": "peers",
        "code": "latent_key",
    }
    scoring_options: ClassVar[frozenset[str]] = frozenset({"model", "peers"})

    def input_files(self) -> Sequence[Path]:
        paths = [Path(name).expanduser() for name in (self.path, self.factors) if name]
        paths += filter(Path.exists, (Path(name).expanduser() for name in self.peers or ()))
        return list(dict.fromkeys(file for path in paths for file in files_read(path)))

    def default_choices(self) -> Mapping[str, str]:
        """Return the metrics and encoder that suit the file.

        Metrics under `first_metric` and `+metric` come before and after the others. The first ranks models.
        """
        if self._holds_records():
            return {"metric": "strategy"}
        dataset = self._read()
        data, choices = dataset.data, {}
        if not dataset.labels.rows:
            return {"metric": "dictionary"}
        if data.latents and data.latents.is_wide:
            choices["metric"] = "sparse" if data.factors else "sparsity"
        elif data.factors is None:
            choices["metric"] = "unsupervised"
        elif data.latents is None and data.observations is None and not dataset.candidates:
            choices["encoder"] = "disentangled"
        elif data.factors.are_one_label:
            choices["first_metric"] = "class_match"
        extras = [name for name in ("nuisance", "dictionary") if getattr(data, name) is not None]
        return choices | ({"+metric": ",".join(extras)} if extras else {})

    def check(self, encoder: Encoder) -> Sequence[str]:
        if self._holds_records():
            if encoder.reads is not Reads.LATENTS:
                raise InputError(f"{self.path} holds strategy records, which need encoder=recorded.")
            self._records()
            return [f"{self.path}: strategy records."]
        dataset = self._read()
        if dataset.labels.rows or encoder.reads is not Reads.LATENTS:
            encoder.check_shape(self._row_shape(dataset, encoder.reads))
        if encoder.reads is Reads.PAIRS:
            _with_inputs(dataset.data).training_pairs()
        self._read_peers(dataset)
        lines = ["\n  ".join(dataset.lines)]
        if encoder.reads is Reads.FACTORS:
            lines.append(
                "Synthetic encoders, such as rotated, ignore any stored latents and make their own from the "
                "file's factors, scaled to [0, 1]."
            )
        return lines

    def load(self, samples: int, seed: int) -> Data:
        if self._holds_records():
            records = self._records()
            notes = records.notes
            return Data(records=lambda representation: records, source=self.path, notes=notes)
        dataset = self._read()
        return replace(
            _with_inputs(dataset.data), peers=(lambda: self._peers(dataset)) if self.peers else None
        )

    def _read(self) -> "Dataset":
        from pipeline.files.dataset import read_dataset

        if self.strategies is not None or self.clusters is not None:
            raise InputError(
                f"world.strategies and world.clusters apply to strategy records, not to {self.path}."
            )
        return read_dataset(self)

    def _holds_records(self) -> bool:
        """Whether this is JSON Lines whose first entry is a strategy record, and not a row of a table."""
        if format_of(path := Path(self.path).expanduser()) is not Format.JSON_LINES:
            return False
        with reading(path), path.open("rb") as lines:
            try:
                first = json.loads(next(filter(bytes.strip, lines), b""))
            except (ValueError, RecursionError):  # the reader of records names the line
                return True
        if not isinstance(first, dict):
            return True
        return first.get("kind") in ("observed", "forced") or len(RECORD_KEYS & set(first)) > 1

    def _records(self) -> Any:
        unused = [
            name for name, option in parameters(ReadOptions).items() if getattr(self, name) != option.default
        ]
        if unused := [name for name in unused if name not in ("path", "join")]:
            raise InputError(f"world.{unused[0]} does not apply to {self.path}: it holds strategy records.")
        path = Path(self.path).expanduser()
        return _read_records(path, json.dumps([self.strategies, self.clusters]), version_of([path]))

    def _row_shape(self, dataset: "Dataset", reads: Reads) -> tuple[int, ...]:
        """Return the shape of one row that an encoder encodes. Raises InputError if the file lacks them."""
        from pipeline.files.array_file import is_usual

        data, candidates = dataset.data, dataset.candidates
        if reads is Reads.FACTORS:
            if (values := _with_inputs(data).factor_values) is None:
                raise InputError(
                    f"The encoder reads factor values, and {self.path} has no factors that vary."
                )
            return values.shape[1:]
        if reads is not Reads.LATENTS and data.observations is not None:
            return data.observations.shape[1:]
        rivals = any(is_usual(key, "observation") for key in candidates)
        if data.latents and (reads is Reads.LATENTS or not rivals):
            try:
                return (data.latents.values if reads is Reads.LATENTS else data.latents.dense).shape[1:]
            except NotApplicable as reason:
                raise InputError(f"To read {self.path}, the encoder {reason}.") from reason
        if data.observations is not None:
            raise InputError(
                f"{self.path} holds observations, not latents. Choose an encoder, such as encoder=pca or "
                "encoder=python; or, if they are latents after all, name them with world.latent_key."
            )
        role = "latent" if reads is Reads.LATENTS else "observation"
        choice = f" Choose among {', '.join(candidates)} with world.{role}_key=NAME." if candidates else ""
        raise InputError(f"{self.path} does not show which are its {role}s.{choice} {AS_FACTORS}")

    def _peers(self, dataset: "Dataset") -> list[Data]:
        peers, notes = self._read_peers(dataset)
        if not peers:
            raise NotApplicable(f"needs another model's file. {notes[0]}".rstrip("."))
        return [replace(_with_inputs(peer), notes=(*notes, *peer.notes)) for peer in peers]

    def _read_peers(self, dataset: "Dataset") -> tuple[list[Data], list[Note]]:
        """Return the peers' data on this file's rows, and a note on each that cannot be read.

        Such a peer is left out, so that it fails only its own cell. One with other rows raises InputError.
        """
        from pipeline.files.peers import on_same_rows

        peers, notes = [], []
        for path in self.peers or ():
            try:
                peer = replace(self, path=path)._read()
            except InputError as error:
                notes.append(Note("peer_left_out", f"The peer {path} is left out. {error}"))
            else:
                peers.append(on_same_rows(dataset, peer, self.join))
        return peers, notes


@lru_cache(maxsize=1)
def _read_records(path: Path, options: str, version: Hashable) -> Any:
    from pipeline.strategy.records import read_records

    return read_records(path, *json.loads(options))


def _with_inputs(data: Data) -> Data:
    """Add what other encoders read: the factors scaled to [0, 1], and latents where observations lack."""
    if data.observations is None and (code := data.latents):
        data = replace(data, observations=LazyRows(code.shape, lambda rows: code.dense[rows]))
    if varying := data.factors and data.factors.varying()[0]:
        values = varying.values
        data = replace(data, factor_values=(values - values.min(axis=0)) / np.ptp(values, axis=0))
    return data
