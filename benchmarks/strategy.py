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
from pipeline.encoders.stock import Disentangled, Rotated, SinhScrambled
from pipeline.scoring.library import requests_for
from pipeline.scoring.run import score
from pipeline.strategy.encoders.em import EmShared
from pipeline.strategy.world import StrategyTask
from tests.stages import represented

AMBIGUOUS_SHARE = 0.25


class Shape(NamedTuple):
    latents: int
    strategies: int
    observed: int  # records per prompt; each latent also has a forced one


SHAPES = [Shape(4, 4, 5), Shape(4, 4, 40), Shape(16, 8, 10)]


def score_cell(encoder: pipeline.Encoder) -> None:
    with serial_maths():
        data = represented(StrategyTask(), encoder, samples=6000, seed=0)
    score(data, requests_for(["strategy", "mig"]))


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
                output: dict[str, Any] = {"kind": "forced", "latent": row - shape.observed}
                if row < shape.observed:
                    output = {"kind": "observed", "posterior": vectors[row], "router": vectors[-1]}
                labels = sorted({f"s{label}" for label in drawn[row][: 1 + ambiguous]})
                print(json.dumps(keys | output | {"strategies": labels}), file=file)


def measured(function: Callable[[Any], object], argument: Any) -> tuple[float, float]:
    """Return the seconds of CPU and the peak megabytes of the call, in a new process."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(_timed, (function, argument))


def _timed(function: Callable[[Any], object], argument: Any) -> tuple[float, float]:
    start = time.process_time()
    function(argument)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return time.process_time() - start, peak / (1e6 if sys.platform == "darwin" else 1e3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--records", type=int, default=1_000_000)
    count = parser.parse_args().records
    for encoder in (Disentangled(), Rotated(), SinhScrambled(), EmShared()):
        seconds, megabytes = measured(score_cell, encoder)
        print(f"cell, {type(encoder).__name__}: {seconds:.1f} s, {megabytes:.0f} MB", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "records.jsonl")
        for shape in SHAPES:
            write_records(path, count, shape)
            seconds, megabytes = measured(pipeline.evaluate_strategies, path)
            ratio = seconds / measured(parse_only, path)[0]
            print(
                f"{count} records, {shape}: {seconds:.1f} s, {megabytes:.0f} MB, {ratio:.1f} x json.loads",
                flush=True,
            )


if __name__ == "__main__":
    main()
