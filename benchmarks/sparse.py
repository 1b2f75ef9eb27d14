"""MIG on a sparse code of 200,000 x 1,048,576: CPU time against `classic`, and peak memory.

    python benchmarks/sparse.py [--repeats N]

It needs 2 GB of memory and half a minute, and prints a Markdown table.
"""

import argparse
from functools import partial

import numpy as np
from measuring import HEADER, Row, Scores, growth, peak_bytes, timed
from scipy.sparse import csr_array

import pipeline
from pipeline.core.arrays import Array

ROWS, WIDTH, ACTIVE, CONCEPTS, RATE = 200_000, 2**20, 32, 16, 0.05


def top_k_code() -> tuple[csr_array, Array]:
    """Return a code with a latent for each concept and others that fire at random, and the concepts."""
    rng = np.random.default_rng(0)
    concepts = rng.random((ROWS, CONCEPTS)) < RATE
    columns = rng.integers(CONCEPTS, WIDTH, size=(ROWS, ACTIVE), dtype=np.int32)
    columns[:, :CONCEPTS] = np.where(concepts, np.arange(CONCEPTS), columns[:, :CONCEPTS])
    values, starts = rng.random(columns.size, np.float32) + 0.1, np.arange(ROWS + 1, dtype=np.int32) * ACTIVE
    return csr_array((values, columns.ravel(), starts), shape=(ROWS, WIDTH)), concepts


def mig(code: csr_array, concepts: Array, protocol: str) -> Scores:
    return pipeline.evaluate(code, concepts, "mig", protocol=protocol, workers=1).scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--repeats", type=int, default=3, help="the timings of which the median is taken")
    repeats, (code, concepts), protocols = parser.parse_args().repeats, top_k_code(), ("default", "classic")
    for protocol in protocols:  # imports and compiles
        mig(code[:2000, :20_000], concepts[:2000], protocol)
    default, classic = timed(
        *(partial(mig, code, concepts, protocol) for protocol in protocols), repeats=repeats
    )
    work = f"Default MIG, sparse {ROWS:,} x {WIDTH:,}"
    print(HEADER, growth(f"{work}, over `classic`", default, classic), sep="\n")
    print(Row(f"{work}: the process's peak memory", f"{ACTIVE} active", peak_bytes() / 1e9, unit=" GB"))


if __name__ == "__main__":
    main()
