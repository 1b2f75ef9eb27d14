"""Hydra's override grammar, expanded into axes whose product is the sweep."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import ChoiceSweep, Glob, Override, OverrideType, RangeSweep

from pipeline.app.planning.composer import GROUPS, Composer
from pipeline.core.errors import InputError

MOST_CELLS = 100_000
TEXT_KEYS = ("name", "tracking.experiment")


@dataclass(frozen=True)
class Setting:
    key: str
    value: Any
    # Hydra composes those that choose a group, add, delete or merge. The rest are simply assigned,
    # which is what makes planning thousands of cells quick.
    override: str | None = None


@dataclass(frozen=True)
class Axis:
    key: str
    settings: Sequence[Setting]
    swept: bool = False
    text: str = ""  # as it was typed


def parse_axes(overrides: Iterable[str], composer: Composer) -> dict[str, Axis]:
    """One axis per key; a later override replaces an earlier one."""
    axes = {}
    parser = OverridesParser.create()
    for text in overrides:
        try:
            with composer.plain_errors():
                override = parser.parse_overrides([text])[0]
        except InputError as error:
            raise InputError(
                f"Cannot read '{text}' ({error}). Write key=value; a value with spaces, brackets, = or "
                "non-ASCII letters needs quotes that reach Hydra, as in \"name='my run'\"."
            ) from error
        settings = [_setting(override, value) for value in _values(override, composer)]
        if not settings:
            raise InputError(f"'{text}' is an empty sweep, so there is nothing to run.")
        appends = override.key_or_group in GROUPS and override.type is not OverrideType.CHANGE
        axes[text if appends else override.key_or_group] = Axis(
            override.key_or_group, settings, override.is_sweep_override(), text
        )
    return axes


def check_size(cells: int, what: str) -> None:
    if cells > MOST_CELLS:
        raise InputError(f"{what} has {cells:,} cells, and the limit is {MOST_CELLS:,}. Is a range mistyped?")


def _values(override: Override, composer: Composer) -> Sequence[Any]:
    """The values as Hydra parsed them, quotes included."""
    value = override._value
    if isinstance(value, ChoiceSweep):
        return value.list
    if isinstance(value, Glob):
        return value.filter(composer.options(override.key_or_group))
    if isinstance(value, RangeSweep):
        return _range(value, f"'{override.input_line}'")
    if override.is_sweep_override():
        raise InputError(f"'{override.input_line}' has no end of values. List them, or use range(...).")
    return [value]


def _range(sweep: RangeSweep, what: str) -> list[float]:
    # Hydra's own float ranges give 0.7000000000000001, and sometimes include their end.
    start, stop = sweep.start or 0, sweep.stop or 0
    steps = (stop - start) / sweep.step if sweep.step else math.inf
    if not math.isfinite(steps):
        raise InputError(f"{what} never ends.")
    count = math.ceil(round(steps, 9))
    check_size(count, what)
    return [round(start + index * sweep.step, 12) for index in range(count)]


def _setting(override: Override, parsed: Any) -> Setting:
    key, value = override.key_or_group, Override._convert_value(parsed)
    if key in GROUPS and isinstance(value, list) and not all(isinstance(item, str) for item in value):
        raise InputError(f"'{override.input_line}' must be a list of names.")
    composed = key in GROUPS or override.is_hydra_override() or override.package or isinstance(value, dict)
    if composed or override.type is not OverrideType.CHANGE:
        text = f"{override.get_key_element()}={Override._get_value_element_as_str(parsed)}"
        return Setting(key, value, text if override.is_sweep_override() else override.input_line)
    if key in TEXT_KEYS and isinstance(value, int | float):
        value = override.get_value_string()
    return Setting(key, value)
