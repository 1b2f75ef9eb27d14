"""Our CPU time on one thread as a ratio to each peer's, with the largest difference between the scores.

    python benchmarks/speed.py [--data FILE.npz] [--only PART ...]

It needs the packages that docs/speed.md lists, 2 GB of memory and ten minutes, most of them in
scikit-learn's boosting. It prints a Markdown table.
"""

import argparse
import multiprocessing
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import peers
from measuring import HEADER, Row, Scores, growth, peak_bytes, speed_up, timed
from threadpoolctl import threadpool_limits

import pipeline
from pipeline.core import Kind
from pipeline.core.arrays import Array

Data = tuple[Array, Array]

DSPRITES_SIZES = (3, 6, 40, 32, 32)
BINS = 20
LONG, WIDE = 100_000, 1000
COMMANDS = {"`--help`": (["--help"], 0), "`list`": (["list"], 0), "A config error": (["samples=0"], 2)}


def synthetic(rows: int, width: int, sizes: tuple[int, ...] = DSPRITES_SIZES) -> Data:
    """Like a VAE's code: a noisy, bent mixture of the factors, then collapsed latents of pure noise."""
    rng, count = np.random.default_rng(0), len(sizes)
    factors = rng.integers(sizes, size=(rows, count))
    latents = rng.standard_normal((rows, width), dtype=np.float32)
    latents *= 0.05
    mixing = np.eye(count) + 0.3 * rng.standard_normal((count, count))
    latents[:, :count] += np.sin(2 * (factors / sizes - 0.5) @ mixing)
    return latents, factors


def ours(data: Data, metrics: Any, protocol: str = "default") -> Callable[[], Scores]:
    """Return our call, already run once so that compiling and importing are not timed."""

    def scores() -> Scores:
        return pipeline.evaluate(*data, metrics, protocol=protocol, shuffle=False, workers=1).scores

    scores()
    return scores


def boosting(data: Data) -> Iterator[Row]:
    dci, lightgbm = timed(
        ours(data, "dci", "disentanglement_lib"), partial(peers.lightgbm_dci, *data), repeats=3
    )
    (reference,) = timed(partial(peers.boosted_dci, *data))
    yield speed_up("Boosted DCI against `GradientBoostingClassifier`", dci, reference)
    yield speed_up("Boosted DCI against LightGBM, whose importance is another", dci, lightgbm)


def information(given: Data) -> Iterator[Row]:
    small = given[0][:10_000], given[1][:10_000]
    for data, repeats in [(small, 21), (synthetic(LONG, 64), 3)]:
        shape = "{:,} x {:,}".format(*data[0].shape)
        works = ours(data, "mig"), ours(data, {"mig": {"bins": BINS}}, "classic")
        default, classic, peer = timed(*works, partial(peers.looped_mig, *data, BINS), repeats=repeats)
        yield speed_up(f"Default MIG, {shape}, against a `mutual_info_score` loop", default, peer)
        yield speed_up(f"`classic` MIG, {shape}, against that loop", classic, peer)


def scaling(_: Data) -> Iterator[Row]:
    for metric in ("mig", "mcc"):
        with multiprocessing.get_context("spawn").Pool(1) as pool:  # a new process has a peak of its own
            yield from pool.apply(_scaling_of, (metric,))


def _scaling_of(metric: str) -> list[Row]:
    latents, factors = synthetic(LONG, WIDE, DSPRITES_SIZES * 2)
    whole = ours((latents, factors), metric)
    peak = peak_bytes()
    # Both smaller inputs are copied, so that neither is read with the strides of the whole.
    short = ours((latents[: LONG // 10].copy(), factors[: LONG // 10]), metric)
    narrow = ours((latents[:, : round(WIDE / 10)].copy(), factors), metric)
    full, *tenths = timed(whole, short, narrow, repeats=3)
    work = f"`{metric}`, {LONG:,} x {WIDE:,} float32"
    sizes = f"{peak / 1e9:.2f} GB against {latents.nbytes / 1e9:.2f} GB"
    return [
        Row(f"{work}: the process's peak memory over the input", sizes, peak / latents.nbytes),
        *(
            growth(f"{work}, over a tenth of the {axis}", full, part)
            for axis, part in zip(("rows", "latents"), tenths, strict=True)
        ),
    ]


def startup(_: Data) -> Iterator[Row]:
    for work, (arguments, status) in COMMANDS.items():
        yield Row(work, "a new process", median(_command(arguments, status) for _ in range(5)), unit=" s")


def _command(arguments: list[str], status: int) -> float:
    """Return the CPU time of a new process."""
    command, start = [sys.executable, "-m", "pipeline", *arguments], os.times()
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    if done.returncode != status:
        raise RuntimeError(f"{arguments} exited with {done.returncode}:\n{done.stderr}")
    end = os.times()
    return end.children_user + end.children_system - start.children_user - start.children_system


PARTS = {part.__name__: part for part in (startup, scaling, information, boosting)}


def read(path: Path) -> Data:
    with np.load(path) as file:
        latents, factors = file["latents"], file["factors"]
    if Kind.CONTINUOUS in pipeline.Factors.of(factors).kinds:
        raise ValueError("the peers' recipes need discrete factors")
    return latents, factors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--data", type=Path, help="an npz of `latents` and discrete `factors`; synthetic by default"
    )
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS), help="the parts to run")
    arguments = parser.parse_args()
    try:
        data = read(arguments.data) if arguments.data else synthetic(15_000, 10)
    except (OSError, KeyError, ValueError) as error:
        parser.error(f"cannot use {arguments.data}: {error}")
    os.environ["OMP_NUM_THREADS"] = "1"  # for the processes that we start
    print(HEADER)
    with threadpool_limits(1):
        for name in arguments.only:
            for row in PARTS[name](data):
                print(row, flush=True)


if __name__ == "__main__":
    main()
