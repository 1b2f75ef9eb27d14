"""With no option set, every score that has a better direction prefers the better code, or says why not."""

from functools import cache
from typing import get_args

import numpy as np
import pytest

from pipeline import Factors, Latents, Need
from pipeline.core import Representation, Simulator
from pipeline.core.metric import Pitfall
from pipeline.metrics import catalogue
from pipeline.scoring.library import requests_for
from pipeline.scoring.run import score

ROWS, NARROW, WIDE = 500, 4, 100
MIXING = np.eye(4) + 0.6 * np.array([[0, 1, -1, 0], [-1, 0, 1, 1], [1, -1, 0, 1], [1, 1, 1, 0]]).T
WORDS = {"wide_noise": ("noise",), "more_noise": ("noise",), "stray_row": ("stray", "outlier")}


def sample(rows, rng):
    """A continuous factor, an ordered one and a concept."""
    return np.c_[rng.random(rows), rng.integers(5, size=rows) / 4, rng.random(rows) < 0.3]


def true_code(factors, rng):
    """A latent for each factor, and a nearly constant one. The concept's is 0 where it is absent."""
    latents = np.c_[factors, np.zeros(len(factors))] + 0.02 * rng.standard_normal((len(factors), 4))
    latents[:, 2] *= factors[:, 2]
    return latents


def mixed_code(factors, rng):
    return true_code(factors, rng) @ MIXING


def noise(width):
    return lambda factors, rng: rng.standard_normal((len(factors), width))


CODES = {"true": true_code, "stray": true_code, "mixed": mixed_code, NARROW: noise(NARROW), WIDE: noise(WIDE)}


@cache
def scores(name, code, seed=0):
    """Each directed score of a code on stored rows, signed so that higher is better."""
    metric, rng, encode = catalogue()[name], np.random.default_rng(seed), CODES[code]
    factors, batch = sample(ROWS, rng), rng.integers(2, size=ROWS)

    def member(**extras):
        means = encode(factors, rng)
        if code == "stray":
            means[7] = 1000 * np.resize([1, -1], means.shape[1])
        return Representation.of(Latents.of(means, np.full(means.shape, -7.0)), factors, **extras)

    data = member(
        simulator=Simulator(sample, encode) if Need.SIMULATOR in metric.needs else None,
        inputs=factors,
        decode={"mixed": lambda z: (z @ np.linalg.inv(MIXING))[:, :3]}.get(
            code, lambda z: z[:, :3] * (code in ("true", "stray"))
        ),
        nuisance=Factors.of(batch, ["batch"], ["categorical"]),
        peers=lambda count: [member()],
    )
    return {
        name: value if better == "higher" else -value
        for name, value in score(data, requests_for(metric), seed=seed).scores.items()
        if (better := metric.scores[name].better)
    }


def promised(pitfall):
    """The metrics of latents, each with its directed scores that do not declare this pitfall."""
    for name, metric in catalogue().items():
        kept = [
            key
            for key, one in metric.scores.items()
            if one.better and key not in metric.fails.get(pitfall, ())
        ]
        if kept and metric.needs.isdisjoint({Need.STRATEGIES, Need.DICTIONARY}):
            yield pytest.param(name, kept, id=name, marks=[pytest.mark.slow] * bool(metric.fitted))


@pytest.mark.parametrize(("name", "kept"), list(promised("wide_noise")))
def test_a_true_code_beats_noise_of_any_width(name, kept):
    true = scores(name, "true")
    assert set(kept) <= set(true)
    leads = {
        (key, width): true[key] - value
        for width in (NARROW, WIDE)
        for key, value in scores(name, width).items()
        if key in kept
    }
    assert {case: lead for case, lead in leads.items() if lead < 0.02} == {}


@pytest.mark.parametrize(("name", "kept"), list(promised("stray_row")))
def test_one_stray_row_does_not_reverse_a_ranking(name, kept):
    true, stray, mixed = (scores(name, code) for code in ("true", "stray", "mixed"))
    assert set(stray) == set(true)
    ahead = [key for key in kept if key in mixed and true[key] > mixed[key] + 0.02]
    assert {key: (stray[key], mixed[key]) for key in ahead if stray[key] <= mixed[key]} == {}
    behind_noise = [
        key
        for key, value in scores(name, NARROW).items()
        if key in kept and key in stray and stray[key] <= value < true[key] - 0.1
    ]
    assert behind_noise == []


@pytest.mark.parametrize(("name", "kept"), list(promised("more_noise")))
def test_noise_does_not_gain_from_more_latents(name, kept):
    samples = [(scores(name, NARROW, seed), scores(name, WIDE, seed)) for seed in range(3)]
    gains = {
        key: [wide[key] - few[key] for few, wide in samples if key in few and key in wide] for key in kept
    }
    assert {key: values for key, values in gains.items() if len(values) > 1 and min(values) > 0.03} == {}


@pytest.mark.parametrize("name", [name for name, metric in catalogue().items() if metric.fails])
def test_a_declared_pitfall_is_in_the_blind_spot(name):
    metric = catalogue()[name]
    for pitfall, failing in metric.fails.items():
        assert pitfall in get_args(Pitfall)
        assert set(failing) <= set(metric.scores)
        assert any(word in metric.blind_spot.lower() for word in WORDS[pitfall])
