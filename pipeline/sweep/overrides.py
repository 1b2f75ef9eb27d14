"""Overrides in Hydra's grammar, kept as text: reading them, writing them, and expanding sweeps."""

import math
import random
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Glob, Override, OverrideType, Quote, QuotedString, RangeSweep

from pipeline.core.errors import InputError, require_utf8
from pipeline.sweep.command import Command
from pipeline.sweep.hydra_setup import plain_errors
from pipeline.sweep.settings import COMMAND_KEYS

GROUPS = ("world", "encoder", "metric", "experiment")
MOST_CELLS = 100_000
TEXT_KEYS = ("name", "tracking.experiment")

_parser = cache(OverridesParser.create)


@lru_cache(maxsize=MOST_CELLS)
def parsed(text: str) -> Override:
    """Return Hydra's reading of one override. Raises InputError if it has none."""
    try:
        with plain_errors():
            return _parser().parse_overrides([text])[0]
    except InputError as error:
        raise InputError(
            f"Cannot read '{text}' ({error}). Write key=value; a value with spaces, brackets, = or "
            "non-ASCII letters needs quotes that reach Hydra, as in \"name='my run'\"."
        ) from error


def key_of(text: str) -> str:
    return parsed(text).key_or_group


def top_key(key: str) -> str:
    """Return `encoder` for encoder.noise and for encoder/arch."""
    return re.split(r"[./]", key)[0]


def is_sweep(text: str) -> bool:
    return parsed(text).is_sweep_override()


def typed_overrides(command: Command) -> dict[str, str]:
    """Return the command's overrides by key. Raises InputError for one that cannot be read or swept."""
    texts = list(command.overrides)
    if command.config_name is None:  # the root config has the group already, so Hydra would refuse the +
        texts = [text.lstrip("+") if key_of(text) == "experiment" else text for text in texts]
    for key in map(key_of, filter(is_sweep, texts)):
        if top_key(key) in ("experiment", "hydra", *COMMAND_KEYS):
            raise InputError(f"{key} cannot be swept: it holds for a whole command. Run one for each value.")
    return by_key(texts)


def literal(key: str, value: Any) -> str:
    """Return the override that sets `key` to exactly this text, number, None or list of them."""
    return f"{key}={_literal(value)}"


def escaped(text: str) -> str:
    """Return text that OmegaConf will not take for an interpolation."""
    return re.sub(r"(\\*)\$\{", r"\1\1\\${", text)


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{','.join(map(_literal, value))}]"
    if isinstance(value, str):
        require_utf8(value)
        return QuotedString(escaped(value), Quote.single).with_quotes()
    return "null" if value is None else str(value)


def by_key(overrides: Iterable[str]) -> dict[str, str]:
    """Return the overrides that count: of several for one key the last, but every addition to a group."""
    kept = {}
    for text in overrides:
        override = parsed(text)
        key, value = override.key_or_group, override.value()
        if key in GROUPS and isinstance(value, list) and not all(isinstance(item, str) for item in value):
            raise InputError(f"'{text}' must be a list of names.")
        if key in TEXT_KEYS and isinstance(value, int | float):  # so that name=007 keeps its zeros
            text = literal(override.get_key_element(), override.get_value_string())
        adds_to_group = key in GROUPS and override.type is not OverrideType.CHANGE
        kept[text if adds_to_group else override.get_key_element().lstrip("+~")] = text
    return kept


def with_metrics_joined(overrides: Mapping[str, str]) -> list[str]:
    """Return these overrides, with any +metric=b joined to metric=a, beside which Hydra would drop it."""
    added = [text for text in overrides.values() if text.startswith("+metric=")]
    if not added or "metric" not in overrides:
        return list(overrides.values())
    names = (text.partition("=")[2].strip("[]") for text in (overrides["metric"], *added))
    joined = {**overrides, "metric": f"metric=[{','.join(filter(None, names))}]"}
    return [text for text in joined.values() if text not in added]


def expanded(text: str, options_of: Callable[[str], Sequence[str]]) -> list[str]:
    """Return one override for each value of a sweep, or else the override itself.

    `options_of` gives the options of a config group, for glob(...).
    """
    override = parsed(text)
    if not override.is_sweep_override():
        return [text]
    sweep = override.value()
    if isinstance(sweep, Glob):
        values = sweep.filter(list(options_of(override.key_or_group)))
    elif isinstance(sweep, RangeSweep):
        values = _range(sweep, f"'{text}'")
    elif override.is_discrete_sweep():
        values = list(override.sweep_string_iterator())
    else:
        raise InputError(
            f"'{text}' is a continuous range, which only a sweeper such as Optuna can sample. "
            "Add hydra/sweeper=optuna objective=SCORE, list the values, or use range(...)."
        )
    if not values:
        raise InputError(f"'{text}' is an empty sweep, so there is nothing to run.")
    return [f"{override.get_key_element()}={value}" for value in values]


def check_size(cells: int, what: str) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{what} has {cells:,} cells, and the limit is {MOST_CELLS:,}. Is a range mistyped?")


def _range(sweep: RangeSweep, what: str) -> list[str]:
    # Hydra's own float ranges give 0.7000000000000001, and sometimes include their end.
    start, stop = sweep.start or 0, sweep.stop or 0
    steps = (stop - start) / sweep.step if sweep.step else math.inf
    if not math.isfinite(steps):
        raise InputError(f"{what} never ends.")
    count = math.ceil(round(steps, 9))
    check_size(count, what)
    values = [str(round(start + index * sweep.step, 12)) for index in range(count)]
    return random.sample(values, len(values)) if sweep.shuffle else values
