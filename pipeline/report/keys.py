"""Which config keys tell entries apart, in what order their values go, and what to call them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, TypeAlias, TypeGuard

import pandas as pd

from pipeline.core.wording import short_paths
from pipeline.report.runs import CONTENTS, FACTORS, NAME, Runs, applies, group_ids, is_metric_option
from pipeline.report.wording import ARROWS
from pipeline.results.files import as_text

Row: TypeAlias = Mapping[Any, Any] | pd.Series  # an entry, a cell, or any other row with config keys

SCORE = "score"  # stands among the keys of rows or columns for the scores themselves
RUN_FIELD = "run."  # starts the key of a study's field
METHOD = "run.method"
MOST_FIELDS = 4  # of a study; past this, a table shows only those that it needs


def is_number(value: object) -> TypeGuard[float]:
    return isinstance(value, int | float) and not isinstance(value, bool)


def is_numeric(column: pd.Series) -> bool:
    """Whether a key has several values, all of them numbers."""
    values = set(column) - {""}
    return len(values) > 1 and all(map(is_number, values))


def model_keys(runs: Runs, keys: Iterable[str]) -> list[str]:
    """Return those of `keys` that say which model was scored, and not on what data, how or at what step."""
    named = {"encoder", NAME, *runs.roles["run"], *runs.roles["model"], *runs.roles["code"]}
    return [
        key
        for key in keys
        if key not in runs.roles["step"]
        and (key.startswith(("encoder.", RUN_FIELD)) or key.removesuffix(CONTENTS) in named)
    ]


def naming_key(runs: Runs, entry: Row) -> str:
    """Return the key that names an entry when no other is needed."""
    candidates = [*runs.roles["run"], *(key for key in runs.keys if key.startswith(RUN_FIELD))]
    named = [key for key in candidates if entry.get(key, "") != "" and key not in runs.roles["step"]]
    return named[0] if named and entry["encoder"] == "recorded" else "encoder"


def distinguishing(runs: Runs, frame: pd.DataFrame, given: Sequence[str] = ()) -> list[str]:
    """Return the keys that vary between rows, other than `given`. Those of the data come first.

    A key that follows from the others is left out, unless it is the protocol, a swept number, or one of a
    study's few fields.
    """
    keys = [key for key in runs.keys if key in frame]
    frame = frame[[*keys, "metric"]].drop_duplicates()
    counts = {key: frame.loc[applies(key, frame), key].nunique() for key in keys if key not in given}
    varying = [key for key, count in counts.items() if count > 1]
    fields = [key for key in varying if key.startswith(RUN_FIELD)]
    first = ["world", "encoder", "protocol", *sorted(runs.roles["run"])]
    order = [key for key in first if key in varying] + [key for key in varying if key not in first + fields]
    order += fields if len(fields) <= MOST_FIELDS else sorted(fields, key=counts.__getitem__)
    kept: list[str] = []
    for key in sorted(order, key=lambda key: key.endswith(CONTENTS)):
        rows = frame[applies(key, frame)]
        if key in fields:
            stays = len(fields) <= MOST_FIELDS
        else:  # bins that follow the protocol, or a noise that follows the encoder, are only their defaults
            owner = "protocol" if is_metric_option(key) else key.rpartition(".")[0]
            stays = any(map(is_number, rows[key])) and _divides(rows, key, [owner] * (owner in keys))
        if stays or key == "protocol" or _divides(rows, key, [*given, *kept]):
            kept.append(key)
    models, steps = model_keys(runs, [*given, *kept]), runs.roles["step"]
    data = [key for key in (*given, *kept) if key not in models]
    if FACTORS in varying and _divides(frame, FACTORS, data):  # models compete only on the same factors
        kept.append(FACTORS)
    return sorted(kept, key=lambda key: (key in steps, key in models, not key.startswith("world")))


def _divides(frame: pd.DataFrame, key: str, others: Sequence[str]) -> bool:
    return bool(group_ids(frame, [*others, key]).max() > group_ids(frame, others).max())


def in_order(frame: pd.DataFrame, keys: Sequence[str]) -> pd.DataFrame:
    """Sort key by key: names as they first appear, then numbers ascending."""

    def ranks(column: pd.Series) -> pd.Series:
        values = sorted(dict.fromkeys(column), key=lambda value: (1, value) if is_number(value) else (0, 0))
        return column.map({value: rank for rank, value in enumerate(values)}.get)

    return frame.sort_values(list(keys), key=ranks, kind="stable")


def title(entry: Row) -> str:
    return entry["declared"].title or entry["score"]


def arrow(entry: Row) -> str:
    return "" if entry["declared"].word else ARROWS[entry["declared"].better]


class Names:
    """Short names for config keys and their values."""

    def __init__(self, runs: Runs, keys: Sequence[str]) -> None:
        self._endings = Counter(key.rpartition(".")[2] for key in keys)
        self._file_keys = runs.roles["run"]
        named = [runs.cells[[key, "file"]] for key in self._file_keys if key in runs.cells]
        pairs = {(name, file) for frame in named for name, file in frame.to_numpy() if name}
        models = {name for name, file in pairs if name != file}
        self._file_heading = "model" if models else "file"
        self._files = short_paths(sorted({name for name, _ in pairs} - models), taken=models)
        self._self_explaining = {SCORE, NAME, METHOD, "world", "encoder", *self._file_keys}
        self._self_explaining |= runs.roles["model"] | runs.roles["code"]
        self._code_keys = runs.roles["code"]

    def key(self, key: str) -> str:
        if key in self._file_keys:
            return self._file_heading
        if key in self._code_keys:
            return "embedding"
        ending = key.rpartition(".")[2]
        return ending if self._endings[ending] <= 1 else key

    def value(self, key: str, value: Any) -> str:
        if isinstance(value, float) and float(f"{value:g}") == value:
            return f"{value:g}"
        if key in self._code_keys:
            return as_text(value).removeprefix("obsm/")
        return self._files.get(value, as_text(value)) if key in self._file_keys else as_text(value)

    def phrase(self, keys: Sequence[str], row: Row) -> str:
        """Return the row's values of these keys, such as "rotated, noise=0.1"."""
        return ", ".join(
            ("" if key in self._self_explaining else f"{self.key(key)}=") + self.value(key, row[key])
            for key in keys
            if row[key] != ""
        )

    def phrases(self, keys: Sequence[str], frame: pd.DataFrame) -> pd.Series:
        columns = [frame[key].tolist() for key in keys]
        rows = [dict(zip(keys, values, strict=True)) for values in zip(*columns, strict=True)]
        return pd.Series([self.phrase(keys, row) for row in rows] if keys else "", frame.index, object)
