"""Which config keys tell entries apart, in what order their values go, and what to call them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeGuard

from pipeline.core.wording import short_paths
from pipeline.report.entries import CONTENTS, FILE, MODEL, NAME, Entry, Value
from pipeline.store.files import as_text

Place = tuple[Value, ...]  # the values of some keys

SCORE = "score"  # stands among the keys of rows or columns for the scores themselves
_SELF_EXPLAINING = (SCORE, "world", "encoder", FILE, MODEL, NAME)
_FIRST = ("world", "encoder", "protocol", FILE)


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_metric_option(key: str) -> bool:
    return key.startswith("metric.")


def names_a_model(key: str) -> bool:
    return key.partition(".")[0] == "encoder" or key in (FILE, FILE + CONTENTS, MODEL, NAME)


def model_key(entry: Entry) -> str:
    """The key that names an entry when no other is needed."""
    return FILE if entry.settings.get(FILE) and entry.settings["encoder"] == "recorded" else "encoder"


def place(entry: Entry, keys: Iterable[str]) -> Place:
    return tuple(map(entry.settings.get, keys))


def grouped(entries: Iterable[Entry], keys: Sequence[str]) -> dict[Place, list[Entry]]:
    groups: dict[Place, list[Entry]] = {}
    for entry in entries:
        groups.setdefault(place(entry, keys), []).append(entry)
    return groups


def all_keys(entries: Iterable[Entry]) -> list[str]:
    return list(dict.fromkeys(key for entry in entries for key in entry.settings))


def distinguishing(entries: Sequence[Entry], given: Sequence[str] = ()) -> list[str]:
    """The keys that tell apart what `given` does not, those of the data before those of the model.

    A key that follows from the others is left out, unless it is a number that was swept.
    """
    alike = list({id(entry.settings): entry for entry in entries}.values())  # a metric's scores share theirs
    kept: list[str] = []
    for key in sorted(all_keys(alike), key=_priority):
        holders = [entry for entry in alike if _applies(key, entry)]
        if key in given or len(values := {entry.settings.get(key) for entry in holders}) == 1:
            continue
        # Bins that follow the protocol, or a noise that follows the encoder, are only their defaults.
        owner = "protocol" if is_metric_option(key) else key.rpartition(".")[0]
        swept_number = any(map(is_number, values)) and _divides(key, holders, [owner])
        if swept_number or _divides(key, holders, [*given, *kept]):
            kept.append(key)
    return sorted(kept, key=lambda key: (names_a_model(key), not key.startswith("world")))


def _divides(key: str, entries: Sequence[Entry], others: Sequence[str]) -> bool:
    return len(grouped(entries, [*others, key])) > len(grouped(entries, others))


def qualifying(entries: Sequence[Entry], keys: Iterable[str]) -> list[str]:
    """The metric options that only some of the scores have, which belong in those scores' headings."""
    return [key for key in keys if not all(_applies(key, entry) for entry in entries)]


def _applies(key: str, entry: Entry) -> bool:
    return not is_metric_option(key) or key.startswith(f"metric.{entry.metric}.")


def _priority(key: str) -> tuple[int, bool]:
    return _FIRST.index(key) if key in _FIRST else len(_FIRST), key.endswith(CONTENTS)


def in_order(places: Iterable[Place]) -> list[Place]:
    """Sorted key by key: numbers ascending, and names as they first appear."""
    distinct = list(dict.fromkeys(places))
    ranks = [
        {value: n for n, value in enumerate(dict.fromkeys(seen))} for seen in zip(*distinct, strict=True)
    ]

    def position(values: Place) -> list[tuple[int, float]]:
        return [
            (1, value) if is_number(value) else (0, rank[value])
            for value, rank in zip(values, ranks, strict=True)
        ]

    return sorted(distinct, key=position)


class Names:
    """Short names for the keys and values of some entries."""

    def __init__(self, entries: Sequence[Entry], keys: Sequence[str]) -> None:
        self._endings = Counter(key.rpartition(".")[2] for key in keys)
        models = {entry.settings.get(MODEL) for entry in entries if entry.trained}
        files = {entry.settings.get(FILE) for entry in entries if not entry.trained} - {None}
        self._file_heading = "model" if models else "file"
        self._files = short_paths([str(file) for file in files], taken=models)

    def key(self, key: str) -> str:
        if key == FILE:
            return self._file_heading
        ending = key.rpartition(".")[2]
        return ending if self._endings[ending] <= 1 else key

    def value(self, key: str, value: Value) -> str:
        text = as_text(value)
        if isinstance(value, float):
            short = f"{value:g}"
            return short if float(short) == value else text
        return self._files.get(text, text) if key == FILE else text

    def phrase(self, keys: Sequence[str], values: Place) -> str:
        """Such as "rotated, noise=0.1"."""
        return ", ".join(
            self.value(key, value) if key in _SELF_EXPLAINING else f"{self.key(key)}={self.value(key, value)}"
            for key, value in zip(keys, values, strict=True)
            if value is not None
        )

    def brief_phrases(self, keys: Sequence[str], places: Sequence[Place]) -> tuple[list[str], str]:
        """Phrases that leave out what most places share, and the phrase for that."""
        counted = [Counter(values).most_common(1)[0] for values in zip(*places, strict=True)]
        usual = tuple(value if count > len(places) / 2 else None for value, count in counted)
        unusual = [
            tuple(None if value == common else value for value, common in zip(values, usual, strict=True))
            for values in places
        ]
        if len(keys) < 3 or len(set(unusual)) < len(places):
            return [self.phrase(keys, values) for values in places], ""
        phrases = [self.phrase(keys, values) or "baseline" for values in unusual]
        return phrases, self.phrase(keys, usual)


def title(entry: Entry) -> str:
    return entry.declared.title or entry.score


def arrow(entry: Entry) -> str:
    return "" if entry.declared.word else {"higher": " ↑", "lower": " ↓", None: ""}[entry.declared.better]


def score_heading(entry: Entry, options: Sequence[str], names: Names) -> str:
    qualifier = names.phrase(options, place(entry, options))
    return title(entry) + (f" ({qualifier})" if qualifier else "") + arrow(entry)
