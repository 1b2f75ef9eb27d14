"""Reads strategy records, from a JSON Lines file or from dicts, into compact arrays."""

import math
import zlib
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from pipeline.core import InputError, Note
from pipeline.core.arrays import Array
from pipeline.core.errors import unknown_name
from pipeline.strategy.clusters import Clusters, cluster_posteriors
from pipeline.strategy.record_arrays import Example, Forced, Observed, Records, Routed
from pipeline.strategy.schema import (
    ForcedRecord,
    Name,
    ObservedRecord,
    OutputRecord,
    Record,
    RoutedRecord,
    as_record,
    json_lines,
)

Declared = Mapping[str, Iterable[str]]

CODES = 5  # instance, template, prompt, split and label set


def read_records(path: str | Path, strategies: Declared | None = None, clusters: Clusters = None) -> Records:
    """Return the records of a JSON Lines file. Raises InputError with the line of a malformed one.

    `strategies` declares the names that each family offers. Embeddings that come without posteriors are
    clustered: by default within each family, or else all together, into `clusters` latents.
    """
    return _collected(json_lines(Path(path)), RecordCheck(Path(path), strategies), clusters)


def as_records(
    entries: Iterable[Mapping[str, Any]], strategies: Declared | None = None, clusters: Clusters = None
) -> Records:
    """Return the records of these dicts, as `read_records` does. Messages count them from 1."""
    return _collected(enumerate(entries, start=1), RecordCheck(None, strategies), clusters)


def _collected(numbered: Iterable[tuple[int, Any]], check: "RecordCheck", clusters: Clusters) -> Records:
    collector = _Collector(check)
    for line, entry in numbered:
        collector.add(check.record(entry, line))
    check.finish()
    return collector.records(clusters)


class RecordCheck:
    """Checks records one at a time, each alone and against those before it. It keeps none of them."""

    def __init__(self, path: Path | None, declared: Declared | None = None) -> None:
        self.path, self.declared = path, _checked_declaration(declared)
        self.offered: defaultdict[str, set[str]] = defaultdict(set)  # each family's strategies
        self.widths: dict[str, int] | None = None  # of the vectors that the first observed record has
        self.first_lines: dict[int, int] = {}  # of each forced latent
        self.empty = True

    def record(self, entry: Any, line: int) -> Record:
        self.empty = False
        try:
            record = as_record(entry)
            self._note_names(record)
            if isinstance(record, ForcedRecord):
                self.first_lines.setdefault(record.latent, line)
                if record.router and record.latent >= len(record.router):
                    raise InputError(f"'router' has no entry for the latent {record.latent}.")
            elif isinstance(record, ObservedRecord):
                self._check_widths(record)
        except InputError as error:
            raise InputError(f"{self._place(line)}: {error}") from None
        return record

    def finish(self) -> None:
        """Raise InputError for what only the whole input shows."""
        if self.empty:
            raise InputError(f"{self.path or 'The input'} is empty: it holds no records.")
        if latents := self.width("posterior"):
            for latent, line in self.first_lines.items():
                if latent >= latents:
                    raise InputError(
                        f"{self._place(line)}: 'latent' cannot be {latent}: the posteriors have {latents} "
                        f"entries, so it should be from 0 to {latents - 1}."
                    )

    def width(self, key: str) -> int:
        return (self.widths or {}).get(key, 0)

    def _place(self, line: int) -> str:
        return f"{self.path}, line {line}" if self.path else f"Record {line}"

    def _note_names(self, record: Record) -> None:
        for declared in (self.declared.get(record.family), record.family_strategies):
            if declared is not None:
                if undeclared := record.strategies - declared:
                    raise unknown_name(f"{record.family} strategy", min(undeclared), declared)
                self.offered[record.family] |= declared
                return
        self.offered[record.family] |= record.strategies

    def _check_widths(self, record: ObservedRecord) -> None:
        widths = {"posterior": len(record.posterior or ()), "embedding": len(record.embedding or ())}
        self.widths = self.widths or widths
        for key, width in widths.items():
            if width == (first := self.widths[key]):
                continue
            if width and first:
                raise InputError(f"'{key}' has length {width}, but the first {key} has length {first}.")
            has = "is missing, and the first observed record has" if first else "is here, but the first lacks"
            raise InputError(f"the key '{key}' {has} it. Give it in every observed record, or in none.")
        if record.router and record.posterior and len(record.router) != len(record.posterior):
            raise InputError(
                f"'router' has length {len(record.router)}, but the posteriors have {len(record.posterior)}."
            )


def _checked_declaration(declared: Declared | None) -> dict[str, frozenset[str]]:
    try:
        return TypeAdapter(dict[Name, frozenset[Name]]).validate_python({} if declared is None else declared)
    except ValidationError:
        raise InputError(
            f"strategies must map each family to a list of strategy names, and is {declared!r}."
        ) from None


def _numbering() -> defaultdict[Any, int]:
    return defaultdict(count().__next__)


class _Collector:
    """Keeps a few numbers for each record, so that millions of them fit in memory."""

    def __init__(self, check: RecordCheck) -> None:
        self.check = check
        self.instances, self.templates, self.prompts = _numbering(), _numbering(), _numbering()
        self.splits, self.label_sets, self.draws = _numbering(), _numbering(), _numbering()
        self.observed, self.forced, self.routed = array("q"), array("q"), array("q")
        self.forced_values, self.routed_values = array("d"), array("d")  # the other columns, row by row
        self.posteriors, self.routers, self.embeddings = array("d"), array("d"), array("f")
        self.sampling: set[str] = set()
        self.examples: dict[tuple[int, str], tuple[tuple[Any, ...], Record]] = {}
        self.dropped = 0

    def add(self, record: Record) -> None:
        if isinstance(record, ForcedRecord):
            self.forced.extend(self._codes(record))
            route = record.router[record.latent] / sum(record.router) if record.router else math.nan
            self.forced_values.extend((*self._output_values(record), record.latent, route))
            self._offer_example(record, record.latent)
        elif isinstance(record, RoutedRecord):
            source = record.instance if record.drawn_for is None else record.drawn_for
            draw = self.draws[record.family, source, record.draw]
            self.routed.extend(self._codes(record))
            self.routed_values.extend((*self._output_values(record), draw, source == record.instance))
        elif not record.strategies:
            self.dropped += 1
        elif isinstance(record, ObservedRecord):
            self.observed.extend(self._codes(record))
            self.embeddings.extend(record.embedding or ())
            if record.posterior:
                self.posteriors.extend(record.posterior)
                self.routers.extend(record.router or [0.0] * len(record.posterior))
                self._offer_example(record, record.posterior.index(max(record.posterior)))

    def _output_values(self, record: OutputRecord) -> tuple[bool, float]:
        if record.sampling in ("free", "legal"):
            self.sampling.add(record.sampling)
        return bool(record.strategies) or record.verdict == "unnamed", record.random_fit

    def _codes(self, record: Record) -> tuple[int, ...]:
        instance, template = self.instances[record.family, record.instance], self.templates[record.template]
        labels = self.label_sets[record.family, record.strategies]
        return instance, template, self.prompts[instance, template], self.splits[record.split], labels

    def _offer_example(self, record: Record, latent: int) -> None:
        """Keep one trace per latent and family. A hash picks it, so it is neither the best nor the first."""
        if isinstance(record.trace, str):
            rank = record.kind != "forced", zlib.crc32(record.trace.encode(errors="replace"))
            held = self.examples.get((latent, record.family))
            if held is None or rank < held[0]:
                self.examples[latent, record.family] = rank, record

    def records(self, clusters: Clusters) -> Records:
        offered = self.check.offered
        families = sorted(offered)
        strategies = {family: tuple(sorted(offered[family])) for family in families}
        family_of_set = np.array([bisect_left(families, family) for family, _ in self.label_sets], dtype=int)
        sets = np.zeros((len(self.label_sets), max(1, *map(len, strategies.values()))), dtype=bool)
        for row, (family, names) in zip(sets, self.label_sets, strict=True):
            row[[strategies[family].index(name) for name in names]] = True

        # Sorted numbers keep the folds and groups of instances apart from the order of the records.
        rank = np.argsort([self.instances[name] for name in sorted(self.instances)])

        def traces(codes: "array[int]") -> tuple[Array, ...]:
            instance, *columns, label_set = np.array(codes).reshape(-1, CODES).T.copy()
            return family_of_set[label_set], rank[instance], *columns, label_set, sets[label_set]

        def columns(values: "array[float]", *types: type) -> list[Array]:
            table = np.array(values).reshape(-1, len(types))
            return [column.astype(kind) for column, kind in zip(table.T, types, strict=True)]

        observed, width = traces(self.observed), self.check.width("embedding")
        embeddings = (
            np.frombuffer(self.embeddings, np.float32).reshape(-1, width) if self.embeddings else None
        )
        posteriors, routers = map(self._normalised, (self.posteriors, self.routers))
        latents = self.check.width("posterior") or max(self.check.first_lines, default=0) + 1
        clustered = embeddings is not None and not self.posteriors
        if embeddings is not None and clustered:
            posteriors = cluster_posteriors(embeddings, observed[0], list(strategies.values()), clusters)
            routers = np.zeros_like(posteriors)
            latents = latents if self.forced else posteriors.shape[1]
        return Records(
            Observed(*observed, *[posteriors, routers]),
            Forced(*traces(self.forced), *columns(self.forced_values, bool, float, int, float)),
            Routed(*traces(self.routed), *columns(self.routed_values, bool, float, int, bool)),
            latents,
            tuple(families),
            tuple(strategies.values()),
            tuple(self.splits),
            tuple(
                Example(latent, family, record.kind, tuple(sorted(record.strategies)), record.trace)
                for (latent, family), (_, record) in sorted(self.examples.items())
            ),
            tuple(sorted(self.sampling)),
            tuple(self._notes()),
            embeddings,
            clustered,
        )

    def _normalised(self, values: "array[float]") -> Array:
        vectors = np.frombuffer(values).reshape(-1, max(1, self.check.width("posterior")))
        sums = vectors.sum(axis=1, keepdims=True)
        return np.divide(vectors, sums, out=vectors, where=sums > 0)

    def _notes(self) -> Iterable[Note]:
        if self.dropped:
            noun = "record" if self.dropped == 1 else "records"
            yield Note("unlabelled_records", f"Dropped {self.dropped} observed {noun} with no strategies.")
        if absent := sorted(self.check.declared.keys() - self.check.offered.keys()):
            message = f"Strategies are declared for families that have no records: {', '.join(absent)}."
            yield Note("absent_families", message)
