"""Which points a command covers: its own axes, an experiment's, or the default sweep."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

from pipeline.app.building import build_world
from pipeline.app.command import Command
from pipeline.app.planning.axes import Axis, Setting, check_size, parse_axes
from pipeline.app.planning.composer import Composer
from pipeline.app.planning.configs import Configurer, Point
from pipeline.app.planning.settings import RunSettings, section
from pipeline.core.errors import InputError
from pipeline.core.options import parameters

STOCK_ENCODERS = ("disentangled", "rotated", "sinh-scrambled")
DEFAULT_SEEDS = range(5)

Axes = Mapping[str, Axis]


class Grid:
    def __init__(self, command: Command, composer: Composer) -> None:
        self.configurer = Configurer(composer)
        self.literals: Sequence[Mapping[str, Any]] = command.grids or [{}]
        self.typed = parse_axes(command.overrides, composer)
        self.note: str | None = None
        _refuse_swept_run_keys(self.typed)

        base = self.configurer.assigned(_first(self.typed), self.literals[0])
        self.experiment: str | None = base.composition.choices["experiment"]
        self.settings = RunSettings(**section(RunSettings, base.config))
        self.composition = base.composition
        hydra = base.composition.full.hydra
        multirun = command.multirun or self.experiment or getattr(hydra.mode, "name", None) == "MULTIRUN"
        pinned = [f"{key}={value}" for key, value in (hydra.sweeper.params or {}).items()] if multirun else []
        self.parts = [
            {**parse_axes([*pinned, *overrides], composer), **self.typed}
            for overrides in self.settings.grids or [[]]
        ]

        swept = [axis for part in self.parts for axis in part.values() if axis.swept]
        if swept and not (multirun or command.grids or self.settings.grids):
            raise _needs_flag(swept[0])
        if command.multirun and not (swept or self.experiment or self.settings.grids):
            self.parts = [{**self._default_axes(), **self.parts[0]}]
        sizes = (math.prod(len(axis.settings) for axis in part.values()) for part in self.parts)
        check_size(sum(sizes) * len(self.literals), "The sweep")

    def points(self) -> Iterator[Point]:
        """Every point, seeds innermost. A key applies to the cells that have it, and must apply to one."""
        used: set[str] = set()
        unused: dict[str, Point] = {}
        for literals, part in product(self.literals, self.parts):
            axes = sorted(part.values(), key=lambda axis: axis.key == "seed")
            for settings in product(*(axis.settings for axis in axes)):
                point = self.configurer.point(settings, literals)
                used |= {*literals, *(axis.key for axis in axes)} - point.unused
                unused |= dict.fromkeys(point.unused, point)
                yield point
        for key in sorted(unused.keys() - used):
            # An experiment's option lapses when the command picks another world, encoder or metric.
            if key in self.typed or key.partition(".")[0] not in self.typed:
                raise self.configurer.unknown_key(key, unused[key].config)

    def _default_axes(self) -> Axes:
        point = self.configurer.point(_first(self.typed), self.literals[0])
        world, options = build_world(point.config.get("world"))
        axes, told = [], []
        if "encoder" not in self.typed and point.composition.choices["encoder"] in STOCK_ENCODERS:
            axes.append(
                Axis("encoder", [Setting("encoder", name, f"encoder={name}") for name in STOCK_ENCODERS])
            )
            told.append(f"{len(STOCK_ENCODERS)} encoders")
        for option, values in world.own_axis.items():
            key = f"world.{option}"
            if key not in self.typed and options[option] == parameters(type(world))[option].default:
                axes.append(Axis(key, [Setting(key, value) for value in values]))
                told.append(f"{len(values)} values of {key} from {values[0]:g} to {values[-1]:g}")
        if "seed" not in self.typed:
            axes.append(Axis("seed", [Setting("seed", seed) for seed in DEFAULT_SEEDS]))
            told.append(f"seeds 0 to {DEFAULT_SEEDS[-1]}")
        self.note = f"Default sweep: {' x '.join(told) or 'the command fixes every axis'}."
        return {axis.key: axis for axis in axes}


def _first(axes: Axes) -> list[Setting]:
    return [axis.settings[0] for axis in axes.values()]


def _needs_flag(axis: Axis) -> InputError:
    message = f"'{axis.text}' is a sweep: add -m to run it."
    if axis.key == "metric":
        message += " For several metrics in one cell, write 'metric=[a,b]'."
    elif "." in axis.key and all(isinstance(setting.value, str) for setting in axis.settings):
        message += f" For a list, write '{axis.key}=[a,b]'; for text with a comma, \"{axis.key}='a,b'\"."
    return InputError(message)


def _refuse_swept_run_keys(axes: Axes) -> None:
    for axis in axes.values():
        top = axis.key.replace("/", ".").partition(".")[0]
        if axis.swept and top in ("experiment", "hydra", *parameters(RunSettings)):
            raise InputError(
                f"{axis.key} cannot be swept: it holds for a whole command. Run one for each value."
            )
