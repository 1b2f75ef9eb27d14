"""Every planned cell is what Hydra's own `compose` gives for the same overrides."""

import random
from itertools import product

import hydra
import pytest
from hydra.core.hydra_config import HydraConfig
from omegaconf import OmegaConf

from pipeline.sweep.command import Command
from pipeline.sweep.hydra_setup import ROOT_CONFIG, VERSION_BASE, configured
from pipeline.sweep.interpolations import revealed
from tests.sweep.planned import planned_jobs
from tests.sweep.plugins import write_plugins

MODULE = """
from dataclasses import dataclass, field
import pipeline

@dataclass(frozen=True)
class Place(pipeline.SampledWorld):
    label: str
    size: int
    def sample(self, rows, rng): return rng.random((rows, 2))

@dataclass(frozen=True)
class Net(pipeline.Encoder):
    arch: dict
    rate: float | None
    echo: str
    layers: list
    extra: dict = field(default_factory=dict)
    def fit(self, inputs, rng): raise NotImplementedError
"""
WORLD = "_target_: shapes.Place\nlabel: ${hydra:runtime.choices.world}-${seed}\nsize: %d\n"
FILES = {
    "shapes.py": MODULE,
    "world/a.yaml": WORLD % 1,
    "world/independent.yaml": WORLD % 2,  # shadows a built-in
    "encoder/net.yaml": (
        "defaults: [{arch: small}, _self_]\n_target_: shapes.Net\nrate: 0.1\n"
        "echo: w${.arch.width}-${world.size}\nlayers: [1, 2]\nextra: {a: 0, b: 0}\n"
    ),
    "encoder/arch/small.yaml": "width: 2\n",
    "encoder/arch/big.yaml": "width: 9\ndepth: ${samples}\n",
}
# For each key, values that may be given alone or swept.
CHOICES = {
    "world": ["a", "independent"],
    "world.size": ["3", "${seed}"],
    "world.label": ["x", "'a b'", "n${hydra:job.num}", "${oc.env:SOME_LABEL}", "${oc.env:UNSET,none}"],
    "encoder/arch": ["small", "big"],
    "encoder.arch.width": ["4", "${world.size}"],
    "encoder.rate": ["null", "1e-3", "0.5"],
    "encoder.layers": ["[3]", "[4,5,6]"],
    "encoder.layers.0": ["7", "8"],
    "encoder.extra": ["{a:1}", "{b:2}"],
    "encoder.extra.a": ["5", "6"],
    "+encoder.extra.c": ["1", "2"],
    "++encoder.extra.d": ["true", "text"],
    "protocol": ["default", "classic"],
    "samples": ["10", "20"],
    "seed": ["1", "2"],
}


def composed(overrides, number):
    with configured(["mine"]), hydra.initialize(None, **VERSION_BASE):
        config = hydra.compose(ROOT_CONFIG, overrides, return_hydra_config=True)
    config.hydra.job.num = number
    HydraConfig.instance().set_config(config)
    keys = ["world", "encoder", "protocol", "samples", "seed"]
    return {key: plain(config[key]) for key in keys}


def plain(node):
    return OmegaConf.to_container(node, resolve=True) if OmegaConf.is_config(node) else node


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.slow) for n in range(1, 5))])
def test_every_cell_equals_hydras_own_composition(cli, monkeypatch, seed):
    monkeypatch.setenv("SOME_LABEL", "from the shell")
    write_plugins(".", **FILES)
    rng = random.Random(seed)
    keys = sorted(rng.sample(list(CHOICES), 7), key=lambda key: key == "seed")
    swept = rng.sample(keys, 2)
    axes = [[f"{key}={value}" for value in rng.sample(CHOICES[key], 1 + (key in swept))] for key in keys]
    typed = [
        f"{key}={','.join(text.partition('=')[2] for text in axis)}"
        for key, axis in zip(keys, axes, strict=True)
    ]

    planner, jobs, _ = planned_jobs(Command(["encoder=net", "metric=mig", *typed], True, ["mine"]))

    for number, (point, (_, cell_id)) in enumerate(zip(product(*axes), jobs, strict=True)):
        expected = composed(["encoder=net", "metric=mig", *point], number)
        cell = planner.cells[cell_id].cell
        assert {key: revealed(cell.config[key], cell.variables) for key in expected} == expected
