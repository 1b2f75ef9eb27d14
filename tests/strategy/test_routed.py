from itertools import product

import numpy as np
import pytest

from pipeline import evaluate_strategies
from pipeline.strategy.families import parse_problem
from tests.strategy.samples import forced, observed

METRICS = ["fidelity", "analogical_consistency"]


def random_labels(rng):
    return [name for name in "abc" if rng.random() < 0.4]


def discrete_model(rng, instances=4):
    """Each prompt's router, and one or two label sets under each of three latents."""
    return {
        prompt: (
            rng.dirichlet(np.ones(3)),
            [[random_labels(rng) for _ in range(rng.integers(1, 3))] for _ in range(3)],
        )
        for prompt in product("fg", range(instances), "st")
    }


def records_of(model):
    for (family, instance, template), (router, outputs) in model.items():
        yield observed("a", [1, 0, 0], instance, family, template=template, router=list(router))
        for latent, texts in enumerate(outputs):
            yield from (forced(labels, latent, instance, family, template=template) for labels in texts)


def overlap(first, second):
    return np.mean([bool(set(one) & set(other)) for one, other in product(first, second)])


@pytest.mark.parametrize("seed", range(4))
def test_the_scores_equal_their_definitions(seed):
    model = discrete_model(np.random.default_rng(seed))
    valid = [
        router @ [np.mean(list(map(bool, texts))) for texts in outputs] for router, outputs in model.values()
    ]
    pairs = [(model[x], model[y]) for x, y in product(model, model) if x[0] == y[0] and x[1] != y[1]]
    reused = [r @ list(map(overlap, first, second)) for (r, first), (_, second) in pairs]
    apart = [r @ [[overlap(a, b) for b in second] for a in first] @ s for (r, first), (s, second) in pairs]
    assert evaluate_strategies(records_of(model), METRICS).scores == pytest.approx(
        {
            "fidelity": np.mean(valid),
            "analogical_consistency": np.mean(reused),
            "analogical_consistency_chance": np.mean(apart),
        }
    )


def routed(labels, instance, source, draw=0, **keys):
    place = {"kind": "routed", "family": "f", "instance": instance, "drawn_for": source, "draw": draw}
    return place | {"strategies": [*labels]} | keys


def test_a_continuous_latent_is_scored_from_its_draws():
    records = [
        *(routed("a", 0, 0), routed("ab", 1, 0), routed("b", 2, 0)),
        *(routed("", 0, 0, draw=1), routed("a", 1, 0, draw=1)),
        *(routed("b", 1, 1), routed("b", 0, 1)),
    ]
    scores = evaluate_strategies(records, METRICS).scores
    assert scores["fidelity"] == pytest.approx(2 / 3)
    assert scores["analogical_consistency"] == pytest.approx((1 / 2 + 0 + 1) / 3)
    assert scores["analogical_consistency_chance"] == 0


def test_only_unseen_problems_of_the_trained_sizes_count():
    splits = {"train": "a", "test": "", "shifted": "a"}
    records = [routed(labels, split, split, split=split) for split, labels in splits.items()]
    report = evaluate_strategies(records, "fidelity")
    assert (report.scores["fidelity"], report.slices["fidelity/split/train"].value) == (0, 1)


@pytest.mark.parametrize(
    ("keys", "reason"), [({}, "a router for each"), ({"router": [0.5, 0.5]}, "under every latent")]
)
def test_forced_outputs_need_a_router_and_all_of_its_latents(keys, reason):
    report = evaluate_strategies([forced("a", 0, instance, **keys) for instance in range(3)], METRICS)
    assert not report.scores
    assert all(reason in text for text in report.skipped.values())


def test_the_chance_of_fidelity_is_that_of_random_legal_moves():
    problem, rng = parse_problem("list_sum", "[3,5,9,4]"), np.random.default_rng(0)
    walks = [problem.solve(lambda moves: moves[rng.integers(len(moves))]) for _ in range(2000)]
    assert problem.random_fit == pytest.approx(
        np.mean([bool(problem.check(walk)) for walk in walks]), abs=0.03
    )


@pytest.mark.slow
def test_the_interval_of_analogical_consistency_covers_the_truth():
    rng, covered = np.random.default_rng(0), []
    for _ in range(200):
        records = [
            forced("ab"[latent ^ flipped], latent, instance, router=[0.5, 0.5])
            for instance, flipped in enumerate(rng.random(50) < 0.2)
            for latent in (0, 1)
        ]
        row = evaluate_strategies(records, "analogical_consistency").slices["analogical_consistency/all"]
        covered.append(row.low <= 0.8**2 + 0.2**2 <= row.high)
    assert 0.9 <= np.mean(covered) <= 0.99
