"""How the cost of a study grows from 100 checkpoints to 1,000, from the folder to the report and MLflow."""

import csv
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from measuring import HEADER, Row
from sweep import Cost, command_cost

PATTERN = "runs/{method}/beta{beta}_s{seed}/ckpt-{step}.npz"
SCORE = ["-m", "pipeline", "score", "--pattern", PATTERN, "--factors", "factors.npy", "--name", "study"]
RUNS = list(product(["a", "b"], [1, 4], range(5)))
ROWS, LATENTS, FACTORS = 10_000, 10, 5


def main() -> None:
    small, large = _study(100), _study(1_000)
    times = f"{large.cpu_seconds:.0f} s against {small.cpu_seconds:.0f} s"
    sizes = f"{large.parent_megabytes:.0f} MB against {small.parent_megabytes:.0f} MB"
    growth = large.parent_megabytes / small.parent_megabytes
    print(HEADER)
    print(Row("1,000 checkpoints against 100", times, large.cpu_seconds / small.cpu_seconds))
    print(Row("The parent's peak memory", sizes, growth))


def _study(checkpoints: int) -> Cost:
    rng = np.random.default_rng(0)
    factors = rng.random((ROWS, FACTORS))
    with TemporaryDirectory() as folder:
        np.save(Path(folder, "factors.npy"), factors)
        for (method, beta, seed), step in product(RUNS, range(checkpoints // len(RUNS))):
            path = Path(folder, PATTERN.format(method=method, beta=beta, seed=seed, step=step))
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(path, latents=(factors @ rng.normal(size=(FACTORS, LATENTS))).astype(np.float32))
        cost = command_cost(folder, [*SCORE, "metric=mig", "workers=2"])
        with Path(folder, "outputs/study/results.csv").open(encoding="utf-8") as file:
            assert sum(row["status"] == "ok" for row in csv.DictReader(file)) == checkpoints
    return cost


if __name__ == "__main__":
    main()
