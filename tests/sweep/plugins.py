"""A user's own config folder, as the tests write it."""

from pathlib import Path

IN_PROCESS = "hydra.launcher.backend=sequential"  # saves the start of a worker

MODULE = '''
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import pipeline
from my_constants import OFFSET


@pipeline.metric(scores={"spread": pipeline.Score(0, None)}, summary="Mean spread.")
def spread(ctx, *, power: float = 1.0, fault: str = "", at: list[int] | None = None, pause: float = 0.0):
    with Path("calls.txt").open("a") as calls:
        calls.write(f"{ctx.seed} {os.getpid()}\\n")
    if "PLACE" in os.environ:
        Path(os.environ["PLACE"]).touch()
    time.sleep(pause or float(os.environ.get("PAUSE", 0)))
    if ctx.seed in (at or ()) and not Path("mended").exists():
        if fault == "die":
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "shard":  # as a scheduler kills a job: its launcher's process, and the shard's
            import psutil

            for process in reversed(psutil.Process().parents()[:2]):
                process.kill()
            time.sleep(60)
        if fault == "exit":
            raise SystemExit(3)
        raise RuntimeError(f"seed {ctx.seed} is unlucky")
    return pipeline.Result({"spread": ctx.latents.std(axis=0).mean() ** power + OFFSET})


@dataclass(frozen=True)
class Dice(pipeline.SampledWorld):
    """Fair dice."""

    dice: int = 2

    def sample(self, rows, rng):
        return rng.integers(1, 7, (rows, self.dice)).astype(float)


@dataclass(frozen=True)
class Scaled(pipeline.Encoder):
    """The observations, scaled."""

    by: float = 2.0

    def fit(self, inputs, rng):
        return pipeline.Model(encode=lambda batch, rng: self.by * np.asarray(batch))
'''

FILES = {
    "my_parts.py": MODULE,
    "my_constants.py": "OFFSET = 0\n",
    "metric/spread.yaml": (
        "spread: {_target_: my_parts.spread, power: null, fault: null, at: null, pause: null}\n"
    ),
    "world/dice.yaml": "_target_: my_parts.Dice\ndice: 2\n",
    "encoder/scaled.yaml": "_target_: my_parts.Scaled\nby: 2\n",
}


def write_plugins(folder, **more):
    for name, text in (FILES | more).items():
        path = Path(folder, "mine", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    return ["-cd", "mine"]


def calls(folder="."):
    """(seed, process id) of every call of the `spread` metric."""
    path = Path(folder, "calls.txt")
    return [tuple(map(int, line.split())) for line in path.read_text().splitlines()] if path.exists() else []
