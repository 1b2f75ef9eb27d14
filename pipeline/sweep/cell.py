"""One cell, in its four stages."""

from collections.abc import Callable
from typing import Any

from pipeline.core import Encoder, Representation, World
from pipeline.core.stages import Cache, encode, fit
from pipeline.core.threads import serial_maths
from pipeline.results.cells import Cell
from pipeline.scoring.report import Report
from pipeline.scoring.run import score
from pipeline.sweep.building import build


def run_cell(
    cell: Cell, open_cache: Callable[[World, Encoder], Cache], **scoring: Any
) -> tuple[Representation, Report]:
    """Return what was scored, and the scores. `scoring` has options of `score`, such as `threads`."""
    world, encoder, metrics = build(cell)
    seed, cache = cell.config["seed"], open_cache(world, encoder)
    scoring |= {"seed": seed, "shuffle": cell.config["shuffle"], "calibrate": cell.config["calibrate"]}
    with serial_maths():
        data = world.load(cell.config["samples"], seed)
        model = fit(encoder, data, seed, cache)
        representation = encode(encoder, model, data, seed, cache)
        return representation, score(representation, metrics, **scoring)
