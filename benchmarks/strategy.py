"""CPU time and peak memory of a strategy-task cell, and of scoring large files of records.

    python benchmarks/strategy.py [--records 1000000]

No other tool computes these scores, so the yardstick for a file is `json.loads` on its lines, which any
scorer must pay for. Each measurement runs in a new process, and includes the libraries that it loads.
"""

import argparse
import json
import multiprocessing
import resource
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import pipeline
from pipeline.core.threads import serial_maths
from pipeline.encoders.em import EmShared
from pipeline.encoders.stock import Disentangled, Rotated, SinhScrambled
from pipeline.evaluation.library import requests_for
from pipeline.evaluation.run import run_requests
from pipeline.worlds.strategy_task import StrategyTask

CELL_SECONDS, FILE_SECONDS, FILE_MEGABYTES = 3, 60, 2000
AMBIGUOUS_SHARE = 0.25


class Shape(NamedTuple):
    latents: int
    strategies: int
    observed: int  # records per prompt; each latent also has a forced one


SHAPES = [Shape(4, 4, 5), Shape(4, 4, 40), Shape(16, 8, 10)]


def score_cell(encoder: pipeline.Encoder) -> None:
    with serial_maths():
        data = StrategyTask().represent(encoder, samples=6000, seed=0)
    run_requests(pipeline.Context(data), requests_for(["strategy", "mig"]))


def parse_only(path: Path) -> None:
    with path.open("rb") as lines:
        for line in lines:
            json.loads(line)


def write_records(path: Path, count: int, shape: Shape) -> None:
    """Labels overlap at random, which makes far more kinds of prompt than a checker would."""
    rng, size = np.random.default_rng(0), shape.observed + shape.latents
    with path.open("w") as file:
        for prompt in range(-(-count // size)):
            keys = {
                "instance": f"i{prompt // 24}",
                "family": f"f{prompt % 6}",
                "template": f"t{prompt // 6 % 4}",
                "split": ("train", "test", "shifted")[prompt // 24 % 3],
            }
            drawn = rng.integers(shape.strategies, size=(size, 2)).tolist()
            vectors = rng.dirichlet(np.ones(shape.latents), size).round(5).tolist()
            for row, ambiguous in enumerate(rng.random(size) < AMBIGUOUS_SHARE):
                own: dict[str, Any] = {"kind": "forced", "latent": row - shape.observed}
                if row < shape.observed:
                    own = {"kind": "observed", "posterior": vectors[row], "router": vectors[-1]}
                labels = sorted({f"s{label}" for label in drawn[row][: 1 + ambiguous]})
                print(json.dumps(keys | own | {"strategies": labels}), file=file)


def measured(function: Callable[[Any], object], argument: Any) -> tuple[float, float]:
    """Seconds of CPU and peak megabytes."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_timed, (function, argument))


def _timed(function: Callable[[Any], object], argument: Any) -> tuple[float, float]:
    start = time.process_time()
    function(argument)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=1_000_000)
    count, within = parser.parse_args().records, True
    for encoder in (Disentangled(), Rotated(), SinhScrambled(), EmShared()):
        seconds, megabytes = measured(score_cell, encoder)
        within &= seconds < CELL_SECONDS or isinstance(encoder, EmShared)
        print(f"cell, {type(encoder).__name__}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records.jsonl")
        for shape in SHAPES:
            write_records(path, count, shape)
            seconds, megabytes = measured(pipeline.evaluate_strategies, path)
            ratio = seconds / measured(parse_only, path)[0]
            within &= seconds < FILE_SECONDS and megabytes < FILE_MEGABYTES
            print(
                f"{count} records, {shape}: {seconds:.1f} s, {megabytes:.0f} MB, {ratio:.1f} x json.loads",
                flush=True,
            )
    print("Within the targets." if within else "A target was missed.")
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
