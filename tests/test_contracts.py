"""What every metric in the catalogue must do. A new metric is tested here without being named."""

import math
import warnings
from dataclasses import replace
from functools import cache
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from omegaconf import OmegaConf

from pipeline.core import Factors, Latents, Representation, Simulator
from pipeline.core.metric import Invariance, unread_options
from pipeline.core.options import parameters
from pipeline.metrics import bundles, catalogue
from pipeline.scoring.library import requests_for
from pipeline.scoring.protocols import PROTOCOLS
from pipeline.scoring.run import score as score_stage
from pipeline.strategy.encoders.planted import Chance, Ideal, SloppyGenerator
from pipeline.strategy.world import StrategyTask
from tests.stages import represented

pytestmark = pytest.mark.filterwarnings("error")

ROWS, SIZES = 240, np.array([3, 4, 5])
STRATEGY = bundles()["strategy"]
OF_LATENTS = [name for name in catalogue() if name not in (*STRATEGY, "dictionary")]
# Fewer examples and trees than the defaults, which no contract depends on.
SMALL = {"train_examples": 90, "test_examples": 90, "batch_size": 32, "trees": 10}


def options_of(name, protocol):
    return requests_for(name, protocol)[0].options


under_each_protocol_that_changes_it = pytest.mark.parametrize(
    ("name", "protocol"),
    [
        pytest.param(name, protocol, marks=[] if protocol == "default" else pytest.mark.slow)
        for name in OF_LATENTS
        for protocol in PROTOCOLS
        if protocol == "default"
        or options_of(name, protocol) != options_of(name, "default" if protocol == "classic" else "classic")
    ],
)
every_metric_of_latents = pytest.mark.parametrize(
    "name",
    [
        pytest.param(name, marks=[pytest.mark.slow] * (catalogue()[name].fitted is True))
        for name in OF_LATENTS
    ],
)


def sample(rows, rng):
    return rng.integers(SIZES, size=(rows, len(SIZES))).astype(float)


def perfect(factors, rng):
    """A latent per factor, and a collapsed one."""
    signal = np.column_stack([factors, np.zeros(len(factors))])
    return signal + 0.01 * rng.standard_normal(signal.shape)


def noise(factors, rng):
    return rng.standard_normal((len(factors), len(SIZES) + 1))


def tangled(factors, rng):
    """Middling on every metric, and exact in float32."""
    mixing = np.array([[1, 0.4, 0, 0.3], [0.3, 1, 0.2, 0.5], [0, 0.1, 1, 0.2]])
    return (factors @ mixing + 0.3 * noise(factors, rng)).astype(np.float32).astype(float)


ORDER = np.array([2, 3, 0, 1])

CODES = {
    "perfect": perfect,
    "noise": noise,
    "tangled": tangled,
    "reordered": lambda factors, rng: tangled(factors, rng)[:, ORDER],
    "float32": lambda factors, rng: np.asfortranarray(tangled(factors, rng), dtype=np.float32),
}
DECODERS = {"reordered": lambda latents: latents[:, ORDER.argsort()[:3]], "noise": lambda z: 0 * z[:, :3]}


SHIFTS, SIGNS = np.array([5, -300, 0.1, 0]), np.array([-1, 1, -1, 1])
SCALES = np.array([1e-7, 3, 1, 7e5])
MIXING = np.array([[1, 2, 0, -1], [0, 1, 3, 0], [-2, 0, 1, 1], [1, 1, 1, 4]])
# For each invariance: the change of the latents, its inverse, and that of the posteriors' deviations.
CHANGES = {
    "shift": (lambda z: z + SHIFTS, lambda z: z - SHIFTS, np.copy),
    "sign": (lambda z: z * SIGNS, lambda z: z * SIGNS, np.copy),
    "common_scale": (lambda z: z * 3e-7, lambda z: z / 3e-7, lambda sd: sd * 3e-7),
    "scale": (lambda z: z * SCALES, lambda z: z / SCALES, lambda sd: sd * SCALES),
    "monotone": (np.exp, np.log, np.copy),
    "linear": (lambda z: z @ MIXING, lambda z: z @ np.linalg.inv(MIXING), np.copy),
    "padding": (
        lambda z: np.pad(z, [(0, 0), (0, 9)]),
        lambda z: z[:, :4],
        lambda sd: np.pad(sd, [(0, 0), (0, 9)], constant_values=1),
    ),
}
CODES |= {name: lambda f, rng, own=own: own[0](tangled(f, rng)) for name, own in CHANGES.items()}
DECODERS |= {name: lambda z, own=own: own[1](z)[:, :3] for name, own in CHANGES.items()}


def with_posteriors(latents, code):
    """No KL comes with them: it depends on the prior, which a change of the latents does not move."""
    deviations = np.full((len(latents), 4), 0.25)
    logvar = 2 * np.log(CHANGES[code][2](deviations) if code in CHANGES else deviations)
    return replace(Latents.of(latents), logvar=logvar)


def simulated(code):
    """A representation with everything that a metric of latents may need."""
    factors, encode = sample(ROWS, np.random.default_rng(0)), CODES[code]

    def member(seed, **extras):
        latents = with_posteriors(encode(factors, np.random.default_rng(seed)), code)
        return Representation.of(latents, factors.astype(np.int8) if code == "float32" else factors, **extras)

    return member(
        1,
        simulator=Simulator(sample, encode),
        inputs=factors,
        nuisance=Factors.of(np.arange(ROWS) % 2),
        dictionary=np.eye(4),
        decode=DECODERS.get(code, lambda latents: latents[:, :3]),
        peers=lambda count: [member(2 + seed) for seed in range(count)],
    )


@cache
def strategies(encoder):
    return represented(StrategyTask(training_instances=20, instances=5), encoder, ROWS, 0)


def run(name, data, protocol="default", threads=1, **options):
    usual = options_of(name, protocol)
    read = usual.keys() - unread_options(catalogue()[name].read_when, usual)
    small = {key: value for key, value in SMALL.items() if key in read}
    return score_stage(data, requests_for({name: small | options}, protocol), threads=threads)


@cache
def report(name, code, protocol):
    return run(name, simulated(code), protocol)


def assert_accounted_for(name, found):
    """Each declared score is a number in its range, a word, or a skip with a reason."""
    rows = [row for row in found.rows if not row.is_slice]
    assert [row.score for row in rows] == list(catalogue()[name].scores)
    for row in rows:
        declared = catalogue()[name].scores[row.score]
        if row.status == "skipped":
            assert row.reason
            assert "its formula gives" not in row.reason, (
                "a NaN or infinity was caught only by the safety net"
            )
        elif declared.word:
            assert row.label
        else:
            low = -math.inf if declared.low is None else declared.low
            high = math.inf if declared.high is None else declared.high
            assert low - 1e-9 <= row.value <= high + 1e-9, row


@pytest.mark.parametrize("name", catalogue())
def test_declaration_is_complete_and_the_yaml_lists_its_options(name):
    metric = catalogue()[name]
    assert all([metric.summary, metric.blind_spot, metric.reference, metric.compute.__doc__, metric.needs])
    config = OmegaConf.load(Path(__file__).parents[1] / "conf" / "metric" / f"{name}.yaml")
    assert OmegaConf.to_container(config) == {name: dict.fromkeys(parameters(metric.compute))}


@under_each_protocol_that_changes_it
class TestMetricsOfLatents:
    def test_scores_are_in_range(self, name, protocol):
        assert not report(name, "tangled", protocol).skipped
        for code in ("perfect", "tangled", "noise"):
            assert_accounted_for(name, report(name, code, protocol))

    def test_a_rerun_on_more_threads_is_identical_and_leaves_the_input_alone(self, name, protocol):
        data = simulated("tangled")
        assert run(name, data, protocol, threads=2).scores == report(name, "tangled", protocol).scores
        fresh = simulated("tangled")
        np.testing.assert_array_equal(data.code.dense, fresh.code.dense)
        np.testing.assert_array_equal(data.factors.values, fresh.factors.values)
        np.testing.assert_array_equal(data.inputs, fresh.inputs)

    @pytest.mark.parametrize("code", ["reordered", "float32"])
    def test_column_order_and_dtype_do_not_matter(self, name, protocol, code):
        expected = report(name, "tangled", protocol).scores
        assert report(name, code, protocol).scores == pytest.approx(expected, abs=1e-9)

    def test_the_order_of_stored_factors_does_not_matter(self, name, protocol):
        data = replace(simulated("tangled"), simulator=None, decode=None)
        reordered = replace(data, factors=Factors.of(data.factors.values[:, [2, 0, 1]]))
        # A fitted model draws other random numbers for each factor.
        tolerance = 0.05 if catalogue()[name].fitted is True else 1e-9
        expected = run(name, data, protocol).scores
        assert run(name, reordered, protocol).scores == pytest.approx(expected, abs=tolerance)


def tolerance_of(name):
    """A fit settles ties between latents by their contents, a tree cuts between rows, and an
    iterative solver stops early."""
    return 0.03 if catalogue()[name].fitted is True else 1e-7


INCLUDES = {
    "scale": ["common_scale"],
    "monotone": ["shift", "scale", "common_scale"],
    "linear": ["sign", "scale", "common_scale"],
}


def claims():
    """Each metric and change, with the scores that claim to ignore it."""
    for name, change in product(OF_LATENTS, get_args(Invariance)):
        claiming = [
            score
            for score, declared in catalogue()[name].scores.items()
            if any(change in [claim, *INCLUDES.get(claim, [])] for claim in declared.invariant_to)
        ]
        if claiming:
            slow = [pytest.mark.slow] * bool(catalogue()[name].fitted)
            yield pytest.param(name, change, claiming, id=f"{name}-{change}", marks=slow)


@pytest.mark.parametrize(("name", "change", "claiming"), list(claims()))
def test_every_declared_invariance_holds(name, change, claiming):
    before, after = (report(name, code, "default").scores for code in ("tangled", change))
    assert [after[score] for score in claiming] == pytest.approx(
        [before[score] for score in claiming], abs=tolerance_of(name)
    )


@every_metric_of_latents
def test_neither_the_names_of_classes_nor_the_units_of_factors_matter(name):
    data = replace(simulated("tangled"), simulator=None, decode=None)
    first, second, third = data.factors.values.T
    third = third + np.random.default_rng(0).random(ROWS)

    def scores(labels, unit):
        values = np.c_[labels[first.astype(int)], unit * second, unit * (third + 40)]
        return run(
            name, replace(data, factors=Factors.of(values, kinds={"f0": "categorical", "f1": "discrete"}))
        ).scores

    expected = scores(np.array([0, 1, 2]), 1)
    assert scores(np.array([7, 9, 2]), 1e-7) == pytest.approx(expected, abs=tolerance_of(name))


@pytest.mark.parametrize("name", [name for name in STRATEGY if name != "embedding"])  # needs embeddings
def test_strategy_metrics_are_in_range_repeatable_and_prefer_the_ideal_model(name):
    poor = SloppyGenerator() if name == "fidelity" else Chance()  # whose outputs are all valid
    good, bad = run(name, strategies(Ideal())), run(name, strategies(poor))
    assert_accounted_for(name, good)
    assert_accounted_for(name, bad)
    assert run(name, strategies(poor), threads=2).rows == bad.rows
    assert (good.scores, good.labels) != (bad.scores, bad.labels)
    for score, declared in catalogue()[name].scores.items():
        if declared.headline and declared.better and score in good.scores and score in bad.scores:
            assert (good.scores[score] - bad.scores[score]) * (1 if declared.better == "higher" else -1) >= 0


@pytest.mark.parametrize("name", catalogue())
def test_a_missing_need_is_a_skip_with_its_reason(name):
    data = strategies(Ideal()) if name in STRATEGY else simulated("tangled")
    for need in catalogue()[name].needs:
        assert run(name, replace(data, **{need.holder: None})).skipped == {name: need.reason}


def _one_rare_class(latents, factors):
    factors[0, 0], factors[-1, 1] = 9, 9
    return latents, factors


def _text(latents, factors):
    return latents, np.char.add("class ", factors.astype(int).astype(str))


DEGENERATE = {
    "one latent": lambda z, f: (z[:, :1], f),
    "fewer latents than factors": lambda z, f: (z[:, :2], f),
    "one factor": lambda z, f: (z, f[:, :1]),
    "a constant latent": lambda z, f: (np.column_stack([np.full(len(z), 0.1), z]), f),
    "only constant latents": lambda z, f: (np.full_like(z, 0.1), f),
    "duplicated latents": lambda z, f: (np.hstack([z, z]), f),
    "tied latents": lambda z, f: (np.sign(z - 1), f),
    "the factors themselves": lambda z, f: (f, f),
    "duplicated factors": lambda z, f: (z, f[:, [0, 0, 1]]),
    "a class missing from a split": _one_rare_class,
    "text factors": _text,
    "one row for each class": lambda z, f: (z[:40], np.c_[np.arange(40), f[:40, 0]]),
    "one row for each name": lambda z, f: _text(z[:40], np.c_[np.arange(40), f[:40, 0]]),
    "continuous factors": lambda z, f: (z, f + z[:, 3:] / 10),
    "two rows": lambda z, f: (z[:2], np.array([[0, 1], [1, 0]])),
    "seven rows": lambda z, f: (z[:7], f[:7]),
    "more latents than rows": lambda z, f: (np.random.default_rng(0).random((24, 40)), f[:24]),
    "huge latents": lambda z, f: (z * 1e15, f),
    "tiny latents": lambda z, f: (z * 1e-15, f),
}


@pytest.mark.parametrize(
    ("name", "protocol"),
    [
        pytest.param(
            name, protocol, marks=[pytest.mark.slow] * bool(catalogue()[name].fitted or protocol != "default")
        )
        for name in OF_LATENTS
        for protocol in ("default", "classic")
    ],
)
def test_degenerate_input_gives_a_value_or_a_reason(name, protocol):
    warnings.filterwarnings("ignore", "The number of unique classes", UserWarning)  # scikit-learn is right
    for case, degenerate in DEGENERATE.items():
        print(case)
        rng = np.random.default_rng(0)
        factors = sample(60, rng)
        latents, factors = degenerate(tangled(factors, rng), factors)
        data = Representation.of(latents, factors, nuisance=Factors.of(np.arange(len(latents)) % 2))
        data = replace(data, inputs=latents, decode=lambda moved: moved, peers=lambda count, own=data: [own])
        assert_accounted_for(name, run(name, data, protocol))
