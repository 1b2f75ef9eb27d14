from itertools import permutations, product

import numpy as np
import pytest

from pipeline import evaluate_strategies
from pipeline.strategy.metrics.labels import MEANINGS
from tests.strategy.oracle import by, hard, random_records
from tests.strategy.samples import forced, observed

NAMES = "abc"


def diagnosed(writes=None, reads=None, **keys):
    """An ideal model, but for what latent k `writes` and how the posterior `reads` strategy k."""
    records = []
    for family, instance, k in product("fg", range(20), range(3)):
        posterior = reads(instance, k) if reads else np.eye(3)[k]
        records += [observed(NAMES[k], list(posterior), instance, family)] * 2
        records.append(
            forced(writes(family, instance, k) if writes else NAMES[k], k, instance, family, **keys)
        )
    report = evaluate_strategies(records, "diagnosis")
    labels = report.labels
    assert all(labels[score] in MEANINGS[score] for score in ("level", "failure"))
    return labels["level"], labels["failure"], (labels.get("deciding_score"), report.scores.get("shortfall"))


def ideal(split, instances=range(8), spoiled=False):
    for family, instance, k in product("fg", instances, range(3)):
        keys = {"instance": f"{split}{instance}", "family": family, "split": split}
        yield observed(NAMES[k], list(np.eye(3)[k]), **keys)
        yield forced("" if spoiled else NAMES[k], k, **keys)


def test_longer_problems_get_a_level_of_their_own():
    labels = evaluate_strategies([*ideal("train"), *ideal("test"), *ideal("shifted", spoiled=True)]).labels
    assert (labels["level"], labels["failure"]) == ("global", "none")
    assert (labels["level_shifted"], labels["failure_shifted"]) == ("none", "invalid_generation")


def test_the_training_problems_cannot_earn_a_level():
    records = [*ideal("train", range(200)), *ideal("test", spoiled=True)]
    assert evaluate_strategies(records, "diagnosis").labels["level"] == "none"


@pytest.mark.parametrize(("instances", "level"), [(1, "undetermined"), (4, "undetermined"), (5, "global")])
def test_a_level_needs_enough_instances(instances, level):
    assert evaluate_strategies(ideal("default", range(instances)), "diagnosis").labels["level"] == level


def test_one_family_cannot_show_the_global_level():
    report = evaluate_strategies(record for record in ideal("test") if record["family"] == "f")
    assert (report.labels["level"], report.labels["failure"]) == ("problem", "none")
    assert {"align_global_adj", "c_global"} <= report.skipped.keys()


def test_one_solution_for_each_prompt_cannot_rule_out_the_task_level():
    records = [observed(NAMES[at % 3], [1 - at % 2, at % 2], at) for at in range(30)]
    assert evaluate_strategies(records, "diagnosis").labels["level"] == "undetermined"


def test_a_latent_that_writes_another_latents_strategy_is_a_mismatch():
    found = diagnosed(lambda family, instance, k: NAMES[k - 1])
    assert found == ("task", "generator_mismatch", ("steering_family", pytest.approx(0.9)))


def test_a_generator_that_is_crossed_in_one_family_is_not_blamed_on_the_posterior():
    assert diagnosed(lambda family, instance, k: NAMES[k - (family == "g")])[1] == "generator_mismatch"


def test_an_aligned_posterior_is_never_called_unstable():
    found = diagnosed(lambda family, instance, k: NAMES[k - (instance < 3)])
    assert found == ("task", "generator_mismatch", ("c_family", pytest.approx(0.05)))


@pytest.mark.parametrize("spoiled", [3, 10, 20])
@pytest.mark.parametrize(
    ("verdict", "failure"), [("wrong", "invalid_generation"), ("unnamed", "off_strategy")]
)
def test_outputs_with_no_strategy_are_told_from_invalid_ones(spoiled, verdict, failure):
    assert (
        diagnosed(lambda family, instance, k: NAMES[k] * (instance >= spoiled), verdict=verdict)[1] == failure
    )


@pytest.mark.parametrize(
    "reads",
    [
        lambda instance, k: [1 / 3] * 3,
        lambda instance, k: [1, 0, 0],
        lambda instance, k: np.random.default_rng(instance).dirichlet([9] * 3),
        lambda instance, k: np.random.default_rng([instance, k]).dirichlet([300] * 3),
    ],
)
def test_a_posterior_that_ignores_the_trace_has_collapsed(reads):
    assert diagnosed(reads=reads)[:2] == ("none", "posterior_collapse")


def test_a_faint_posterior_that_is_always_right_has_not_collapsed():
    assert diagnosed(reads=lambda instance, k: 0.33 + 0.01 * np.eye(3)[k])[:2] == ("global", "none")


@pytest.mark.parametrize("seed", range(8))
def test_steering_equals_brute_force(seed):
    records = random_records(np.random.default_rng(seed))
    found = evaluate_strategies(records, "steering", protocol="classic").scores
    written = [record for record in records if record["kind"] == "forced"]
    read = [record for record in records if record["kind"] == "observed" and record["strategies"]]
    if not (read and written):
        assert not found
        return
    latents = len(read[0]["posterior"])
    offered = {
        own[0]["family"]: {name for r in own for name in r["strategies"]} for own in by(records, "family")
    }
    for cell in by(written, "family", "instance", "template", "latent"):
        for record in cell:
            record["share"] = 1 / len(cell) / max(1, len(offered[record["family"]]))

    def fit_and_coverage(group, names):
        fit = sum(
            weight * (names[k] in record["strategies"])
            for record in group
            if record["kind"] == "observed"
            for k, weight in enumerate(hard(record["posterior"]))
        )
        outputs = [record for record in group if record["kind"] == "forced"]
        return round(fit, 9), sum(r["share"] * (names[r["latent"]] in r["strategies"]) for r in outputs)

    prompt = "family", "instance", "template"
    for name, keys in {"task": prompt, "family": ["family"], "global": []}.items():
        best = [
            max(fit_and_coverage(group, names) for names in permutations("abcd", latents))
            for group in by(records, *keys)
        ]
        expected = sum(covered for _, covered in best) / len(by(written, *prompt))
        assert found[f"steering_{name}"] == pytest.approx(expected, abs=1e-12)
