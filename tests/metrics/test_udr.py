from dataclasses import replace

import numpy as np
import pytest

from pipeline.core import Latents, Representation
from pipeline.metrics.label_free.udr import relative_strength
from tests.metrics.simulation import score

RNG = np.random.default_rng(0)
_DRAWN = RNG.standard_normal((1000, 4))
WHITE, SPARE = np.split(np.linalg.qr(_DRAWN - _DRAWN.mean(axis=0)).Q, [2], axis=1)
TURNED = WHITE @ np.array([[1, 1], [1, -1]])


def udr(own, others, kl=None, **options):
    peers = [Representation.of(replace(Latents.of(other), kl=kl)) for other in others]
    return score(
        Representation.of(replace(Latents.of(own), kl=kl), peers=lambda count: peers), {"udr": options}
    )


def test_the_pair_score_that_disentanglement_lib_gives():
    assert relative_strength(np.array([[0.9, 0.1], [0.2, 0.6], [0.3, 0.3]])) == pytest.approx(
        0.469643, abs=1e-6
    )


def test_order_sign_and_scale_do_not_matter():
    other = WHITE[:, ::-1] * [-3, 2]
    assert udr(WHITE, [other]).scores["udr"] == pytest.approx(0.9)  # 1 less the lasso's alpha
    assert udr(WHITE, [other], similarity="spearman").scores["udr"] == pytest.approx(1, abs=0.03)


def test_it_is_the_median_over_the_other_models():
    assert udr(WHITE, [WHITE, TURNED, SPARE]).scores["udr"] == pytest.approx((0.5**0.5 - 0.1) / 2)


def test_the_kl_decides_which_latents_are_active():
    own, other = (np.column_stack([WHITE, spare]) for spare in SPARE.T)
    with_kl, without = udr(own, [other], kl=np.array([2, 2, 0.005])), udr(own, [other])
    assert (with_kl.scores["udr"], without.scores["udr"]) == pytest.approx((0.9, 0.6))
    told = ["udr_without_kl" in [note.code for note in report.notes] for report in (with_kl, without)]
    assert told == [False, True]


def test_a_wide_sparse_code_agrees_with_itself_and_not_with_another():
    first, second = RNG.random((2, 2000, 200)) * (RNG.random((2, 2000, 200)) < 0.03)
    assert udr(first, [first], similarity="spearman").scores["udr"] > 0.97
    assert udr(first, [second], similarity="spearman").scores["udr"] < 0.05
    assert udr(first, [first], similarity="spearman", drop_weak=False).scores["udr"] < 0.3
