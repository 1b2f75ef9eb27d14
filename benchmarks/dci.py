"""The CPU time of DCI's forests on one thread, as a ratio to scikit-learn's and to smaller input.

    python benchmarks/dci.py [--rows 6000]

It takes about two minutes, most of them scikit-learn's, and prints a Markdown table.
"""

import argparse
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import peers
from measuring import HEADER, Row, Scores, growth, speed_up, timed
from threadpoolctl import threadpool_limits

import pipeline
from pipeline.core.arrays import Array

FACTORS = 4
NOISE = 0.02


def code(rows: int, width: int = FACTORS) -> tuple[Array, Array]:
    """Return latents that hold one uniform factor each, followed by latents of noise; and the factors."""
    rng = np.random.default_rng(0)
    factors, latents = rng.random((rows, FACTORS)), NOISE * rng.standard_normal((rows, width))
    latents[:, :FACTORS] += factors
    return latents, factors


def dci(data: tuple[Array, Array], protocol: str, engine: str = "native") -> Callable[[], Scores]:
    metrics = {"dci": {"engine": engine}}
    return lambda: pipeline.evaluate(*data, metrics, protocol=protocol, shuffle=False, workers=1).scores


def measure(rows: int) -> Iterator[Row]:
    data = code(rows)
    for engine in ("native", "sklearn"):  # compiles and imports
        dci(code(100), "default", engine)()
    classic, peer = timed(dci(data, "classic"), partial(peers.forest_dci, *data), repeats=3)
    yield speed_up("`classic` DCI against `RandomForestRegressor`", classic, peer)
    # That engine runs the same folds and gives up on the same depths, with one fit for each depth.
    default, peer = timed(dci(data, "default"), dci(data, "default", "sklearn"), repeats=3)
    yield speed_up(
        "Default DCI against `RandomForestRegressor` with the same search over depths", default, peer
    )
    yield growth("Default DCI over `classic` DCI", default, classic)
    for protocol, name in (("default", "Default"), ("classic", "`classic`")):
        works = (dci(each, protocol) for each in (data, code(10 * rows), code(rows, 10 * FACTORS)))
        small, long, wide = timed(*works, repeats=3)
        yield growth(f"{name} DCI with 10 times the rows", long, small)
        yield growth(f"{name} DCI with 10 times the latents", wide, small)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=6000)
    rows = parser.parse_args().rows
    print(HEADER)
    with threadpool_limits(1):
        for row in measure(rows):
            print(row, flush=True)


if __name__ == "__main__":
    main()
