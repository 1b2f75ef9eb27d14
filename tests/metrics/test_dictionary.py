import tracemalloc
from itertools import permutations

import numpy as np
import pytest

from pipeline import evaluate
from pipeline.core import Context, InputError, Representation
from pipeline.metrics import catalogue

RNG = np.random.default_rng(0)
LATENTS = RNG.random((30, 4))


def compared(directions, truth=None, **peers):
    others = [Representation.of(LATENTS, dictionary=other, source=name) for name, other in peers.items()]
    data = Representation.of(
        LATENTS, dictionary=directions, true_dictionary=truth, peers=lambda count: others
    )
    return catalogue()["dictionary"](Context(data))


def brute_force(fewer, more):
    def cosine(a, b):
        return abs(a @ b) / np.sqrt((a @ a) * (b @ b))

    return max(np.mean(list(map(cosine, fewer, chosen))) for chosen in permutations(more, len(fewer)))


def test_both_scores_are_the_best_matching_of_absolute_cosines():
    directions, truth, first, second = (RNG.standard_normal((count, 5)) for count in (4, 3, 6, 4))
    result = compared(directions, truth, a=first, b=second, without=None)
    by_peer = [brute_force(directions, first), brute_force(directions, second)]
    assert result.scores["dictionary_mcc"] == pytest.approx(brute_force(truth, directions))
    assert result.scores["dictionary_peer_mcc"] == pytest.approx(np.mean(by_peer))
    table = result.artifacts["dictionary_agreement"]
    assert dict(zip(table.rows, table.values[:, 0], strict=True)) == pytest.approx(
        {"a": by_peer[0], "b": by_peer[1]}
    )


def test_order_sign_and_length_do_not_matter_and_a_dead_direction_counts_as_0():
    truth = RNG.standard_normal((4, 8))
    report = evaluate(
        LATENTS,
        metrics="dictionary",
        dictionary=truth[::-1] * [[-3], [1e-3], [1], [0]],
        true_dictionary=truth,
    )
    assert report.scores["dictionary_mcc"] == pytest.approx(0.75)
    assert set(report.skipped) == {"dictionary_peer_mcc", "dictionary_peer_mcc_random"}


def test_random_directions_score_their_stated_level():
    directions, truth, peer = RNG.standard_normal((3, 400, 32))
    scores = compared(directions, truth, peer=peer).scores
    assert scores["dictionary_mcc"] > 0.4
    assert list(scores.values()) == pytest.approx([scores["dictionary_mcc"]] * 4, abs=0.01)


@pytest.mark.parametrize("wrong", [np.ones((4, 7)), np.full((4, 8), np.nan)])
def test_directions_of_another_width_or_with_gaps_are_errors_that_name_the_file(wrong):
    with pytest.raises(InputError, match=r"seed1\.npz"):
        compared(np.eye(8), **{"seed1.npz": wrong})
    with pytest.raises(InputError, match="true_dictionary"):
        compared(np.eye(8), wrong)


@pytest.mark.slow
def test_a_matching_holds_only_one_matrix_of_cosines():
    directions = RNG.standard_normal((4096, 64), np.float32)
    tracemalloc.start()
    try:
        assert compared(directions, directions[::-1]).scores["dictionary_mcc"] == pytest.approx(1)
        assert tracemalloc.get_traced_memory()[1] < 1.5 * 8 * 4096**2
    finally:
        tracemalloc.stop()
