"""What a sweep costs beyond its metrics: against the stock recipe, and at 10,000 cells."""

import argparse
import csv
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

import psutil
from measuring import HEADER, Row

STOCK = [
    str(Path(__file__).resolve().with_name("stock_recipe.py")),
    "hydra/sweeper=basic",
    "hydra/launcher=joblib",
    "hydra.launcher.n_jobs=2",
]
OURS = ["-m", "pipeline", "workers=2"]
FEW, MANY = 10, 60
ENCODERS = 2

IDLE_METRIC = """
import pipeline

@pipeline.metric(scores={f"score_{index}": pipeline.Score() for index in range(8)})
def idle(ctx):
    return pipeline.Result({f"score_{index}": (index + ctx.seed % 7) / 16 for index in range(8)})
"""


class Cost(NamedTuple):
    cpu_seconds: float  # of all processes
    parent_megabytes: float


def main() -> None:
    parts = {"overhead": _overhead, "scale": _scale}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=list(parts), nargs="+", default=list(parts))
    print(HEADER)
    for name in parser.parse_args().only:
        print(*parts[name](), sep="\n", flush=True)


def _overhead() -> list[Row]:
    """The cost of one more cell, which leaves start-up out on both sides. The two take turns."""
    with TemporaryDirectory() as folder:
        _sweep(folder, OURS, FEW)  # creates the store, which the stock recipe's workers would corrupt

        def per_cell(program: list[str], many: int, turn: int) -> float:
            costs = [_sweep(folder, program, cells, f"turn{turn}-").cpu_seconds for cells in (many, FEW)]
            return (costs[0] - costs[1]) / (many - FEW)

        rounds = [(per_cell(OURS, 6 * MANY, turn), per_cell(STOCK, MANY, turn)) for turn in range(3)]
    ours, stock = map(median, zip(*rounds, strict=True))
    measured = f"{1000 * ours:.0f} ms against {1000 * stock:.0f} ms"
    return [Row("Overhead per cell, against the stock recipe", measured, stock / ours)]


def _scale() -> list[Row]:
    with TemporaryDirectory() as folder:
        large = _sweep(folder, OURS, 10_000)
        report = command_cost(folder, ["-m", "pipeline", "report", "sweep10000", "--no-tracking"])
        with Path(folder, "outputs/sweep10000/report/table.csv").open(encoding="utf-8") as file:
            reported = sum(int(row["seeds"]) for row in csv.DictReader(file) if row["score"] == "score_0")
        logged = len(list(Path(folder).glob("mlruns/*/*/artifacts/result.json")))
    memory, seconds = large.parent_megabytes, f"{large.cpu_seconds:.0f} s"
    return [
        Row("The parent's peak memory at 10,000 cells", seconds, memory, unit=" MB"),
        Row("Share of them in MLflow", "", logged / 100, unit="%"),
        Row("Share of them in their report", f"{report.cpu_seconds:.0f} s", reported / 100, unit="%"),
    ]


def _sweep(folder: str, program: list[str], cells: int, name: str = "sweep") -> Cost:
    Path(folder, "idle_metric.py").write_text(IDLE_METRIC)
    Path(folder, "own/metric").mkdir(parents=True, exist_ok=True)
    Path(folder, "own/metric/idle.yaml").write_text("idle: {_target_: idle_metric.idle}")
    grid = ["encoder=disentangled,rotated", f"seed=range(0,{cells // ENCODERS})", "metric=idle", "samples=2"]
    return command_cost(folder, [*program, *grid, f"name={name}{cells}", "-m", "-cd", "own"])


def command_cost(folder: str, arguments: list[str]) -> Cost:
    """Run Python in `folder` with these arguments, and return its cost. Exits if it fails."""
    before, peak = _children_cpu(), 0
    environment = {name: value for name, value in os.environ.items() if name != "MLFLOW_TRACKING_URI"}
    environment |= {"MLFLOW_DISABLE_TELEMETRY": "true"}
    with Path(folder, "log.txt").open("w+") as log:
        command = [sys.executable, *arguments]
        process = psutil.Popen(command, cwd=folder, env=environment, stdout=log, stderr=subprocess.STDOUT)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
        if process.returncode:
            log.seek(0)
            sys.exit(log.read()[-2000:])
    return Cost(_children_cpu() - before, peak / 1e6)


def _children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


if __name__ == "__main__":
    main()
