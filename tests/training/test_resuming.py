import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import pipeline
from pipeline.core import Fit, Store

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")

ROWS = np.random.default_rng(0).random((50, 4), np.float32)


class Killed(Exception):
    pass


class DyingStore(Store):
    """Keeps what is written, and stops the training after so many writes."""

    def __init__(self):
        self.fits, self.writes_left = {}, -1

    def read(self, name):
        return self.fits.get(name)

    def write(self, name, fit):
        self.fits[name] = fit
        self.writes_left -= 1
        if self.writes_left == 0:
            raise Killed


@dataclass(frozen=True, kw_only=True)
class Regression(pipeline.TorchEncoder):
    """Draws from both generators, and has running statistics and a frozen layer."""

    dtype: str = "float32"
    steps: int = 230

    def network(self):
        frozen = torch.nn.Linear(4, 8).requires_grad_(False)
        torch.nn.init.eye_(frozen.weight), torch.nn.init.zeros_(frozen.bias)
        layers = frozen, torch.nn.BatchNorm1d(8), torch.nn.Dropout(0.2), torch.nn.Linear(8, 4)
        return torch.nn.Sequential(*layers).to(getattr(torch, self.dtype))

    def stored_state(self, network):
        return {name: value for name, value in network.state_dict().items() if not name.startswith("0.")}

    def prepare(self, inputs, rng):
        network = self.network()

        def objective(step):
            taken.append(step)
            batch = torch.tensor(inputs[rng.integers(50, size=8)], dtype=getattr(torch, self.dtype))
            return {"loss": ((network(batch) - batch) ** 2).mean()}

        return network, objective

    def restore(self, fit, inputs):
        network = self.load(self.network, fit)
        return pipeline.Model(lambda batch, rng: network(torch.tensor(batch).to(network[0].bias)).float())


taken = []


@pytest.fixture
def saving_every_step(monkeypatch):
    monkeypatch.setattr("pipeline.training.loop.SECONDS_BETWEEN_SAVES", (0, 0))
    monkeypatch.setattr("pipeline.training.loop._seconds_until_next_save", lambda cost: 0)
    taken.clear()


def resumed(encoder, steps, store, writes=-1):
    store.writes_left = writes
    return list(encoder.resume(ROWS, np.random.default_rng(1), steps, store, None))


def contents(fits):
    return [(fit.weights, fit.curves) for fit in fits]


@pytest.mark.parametrize(
    "options", [{}, {"dtype": "bfloat16"}, {"optimiser": {"_target_": "torch.optim.SGD", "momentum": 0.9}}]
)
def test_a_training_that_is_stopped_three_times_takes_each_step_once_and_ends_the_same(
    options, saving_every_step
):
    encoder, store = Regression(**options), DyingStore()
    for writes in (7, 60, 100):
        with pytest.raises(Killed):
            resumed(encoder, [230], store, writes)
    (fit,) = resumed(encoder, [230], store)
    assert taken == list(range(1, 231))
    np.testing.assert_equal(contents([fit]), contents(resumed(encoder, [230], Store())))
    assert not store.read("state").weights
    assert "0.weight" not in fit.weights
    assert np.corrcoef(encoder.restore(fit, ROWS).encode(ROWS, None)[:, 0], ROWS[:, 0])[0, 1] > 0.6


def test_an_earlier_checkpoint_neither_uses_nor_destroys_a_later_state(saving_every_step):
    encoder, store = Regression(), DyingStore()
    with pytest.raises(Killed):
        resumed(encoder, [230], store, 100)
    resumed(encoder, [20], store)
    taken.clear()
    fits = resumed(encoder, [0, 30, 230], store)
    assert taken == [*range(1, 31), *range(101, 231)]
    np.testing.assert_equal(contents(fits), contents(resumed(encoder, [0, 30, 230], Store())))


def test_weights_of_another_network_are_refused():
    with pytest.raises(ValueError, match="another network"):
        Regression().restore(Fit({"3.weight": np.zeros((4, 8))}), ROWS)


def test_training_on_the_cpu_seeds_no_gpu(monkeypatch):
    seeded = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    Regression(steps=1).fit(ROWS, np.random.default_rng(0))
    assert not seeded
    torch.manual_seed(3)
    assert seeded == [3]


def test_no_step_waits_for_the_value_of_its_loss(monkeypatch):
    """On a GPU, reading a value stops the host until the device has caught up."""
    read_at, item = set(), torch.Tensor.item
    monkeypatch.setattr(torch.Tensor, "item", lambda tensor: read_at.add(len(taken)) or item(tensor))
    taken.clear()
    Regression(steps=200, optimiser={"_target_": "torch.optim.SGD"}).fit(ROWS, np.random.default_rng(0))
    assert 0 < len(read_at) <= 20


def test_a_gpu_is_asked_for_deterministic_kernels_and_the_callers_settings_come_back(monkeypatch):
    def settings():
        return torch.are_deterministic_algorithms_enabled(), torch.backends.cudnn.benchmark

    monkeypatch.setattr("pipeline.training.torch_encoder._check_device", lambda name: None)
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    with Regression(device="cuda").torch_settings():
        assert settings() == (True, False)
    assert settings() == (False, True)


DOOMED = """
import os, signal, time
from pipeline.encoders.vae import FactorVae

class Doomed(FactorVae):
    def regulariser(self, q):
        with open("steps.txt", "a") as log:
            print(q.step, file=log)
        if q.step == int(os.environ.get("LAST_STEP", -9)) - 2:
            time.sleep(1.1)  # so that a save is due
        if q.step == int(os.environ.get("LAST_STEP", -9)):
            os.kill(os.getpid(), signal.SIGKILL)
        return super().regulariser(q)
"""
THREE_DEATHS = """
import os, signal, sys, torch
from pipeline.cli.main import main

torch.optim.SGD([torch.zeros(1)])  # loads the rest of PyTorch, once for all three
for last_step in ("30", "60", "90"):
    os.environ["LAST_STEP"] = last_step
    if not os.fork():
        sys.exit(main(sys.argv[1:]))
    assert os.waitstatus_to_exitcode(os.wait()[1]) == -signal.SIGKILL
"""


def test_a_command_that_is_killed_three_times_gives_the_unbroken_scores(cli, no_workers, no_report):
    Path("doomed.py").write_text(DOOMED)
    command = ["world=sprites", "world.resolution=8", "encoder=factor-vae", "encoder._target_=doomed.Doomed"]
    command += ["encoder.steps=120", "samples=300", "metric=mcc", "figures=false", "report.figures=[]"]
    alone = [sys.executable, "-c", THREE_DEATHS, *command, "name=killed", "tracking.enabled=false"]
    alone.append("hydra.launcher.backend=sequential")  # so that the whole command dies, and not a worker
    subprocess.run(alone, check=True)
    assert cli(*command, "name=killed").code == 0
    assert len(Path("steps.txt").read_text().split()) <= 120 + 3 * 2
    assert cli(*command, "name=unbroken", "force=true").code == 0
    assert [row["value"] for row in cli.rows("killed")] == [row["value"] for row in cli.rows("unbroken")]
    assert not list(Path("outputs").rglob("state.npz"))
