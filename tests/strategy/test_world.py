from dataclasses import dataclass
from functools import partial

import numpy as np
import pytest

from pipeline.core import Encoder, Model
from pipeline.encoders import stock
from pipeline.scoring.library import requests_for
from pipeline.scoring.run import score as scored
from pipeline.strategy import problem
from pipeline.strategy.encoders import em, planted
from pipeline.strategy.families import FAMILIES
from pipeline.strategy.models import BatchStrategyModel
from pipeline.strategy.prompts import Tasks
from pipeline.strategy.trace_encoder import TraceEncoder
from pipeline.strategy.world import StrategyTask
from tests.stages import represented

SMALL = {"instances": 5, "training_instances": 60}
PLANTED = {
    planted.Ideal: ("global", "none"),
    planted.Unstable: ("task", "predictive_unstable"),
    planted.TaskAgnostic: ("none", "task_agnostic"),
    planted.FamilyPermuted: ("problem", "globally_inconsistent"),
    planted.Overcompressed: ("none", "overcompressed"),
    planted.PromptSensitive: ("task", "prompt_sensitive"),
    planted.SplitDrift: ("global", "none"),
    planted.Oversplit: ("task", "oversplit"),
    planted.DeafGenerator: ("none", "generator_mismatch"),
    planted.CrossedGenerator: ("task", "generator_mismatch"),
    planted.DriftingGenerator: ("task", "generator_mismatch"),
    planted.SloppyGenerator: ("none", "invalid_generation"),
    planted.WanderingGenerator: ("none", "off_strategy"),
    planted.CollapsedPosterior: ("none", "posterior_collapse"),
    planted.Chance: ("none", "uninformative"),
}
OTHERS = {
    stock.Disentangled: ("global", "none"),
    em.EmShared: ("global", "none"),
    em.EmPerFamily: ("problem", "globally_inconsistent"),
    partial(em.EmShared, latents=2): ("none", "overcompressed"),
}

# Their failure turns on the rotation, and on which axis the readout picks.
TANGLED = {
    stock.Rotated: {"uninformative", "mixed"},
    stock.SinhScrambled: {"overcompressed", "task_agnostic", "posterior_collapse"},
}


def score(encoder, metrics="strategy", seed=0, samples=600, **options):
    data = represented(StrategyTask(**options), encoder, samples, seed)
    return scored(data, requests_for(metrics), seed=seed)


def verdict(encoder, **options):
    labels = score(encoder, "diagnosis", **options).labels
    return labels["level"], labels["failure"]


def test_latents_that_change_meaning_on_longer_problems_lose_only_that_level():
    labels = score(planted.SplitDrift(), "diagnosis", **SMALL).labels
    assert (labels["level"], labels["level_shifted"]) == ("global", "task")
    assert labels["failure_shifted"] == "predictive_unstable"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_wandering_into_another_strategy_now_and_then_is_no_mismatch(seed, only_test_split):
    assert verdict(planted.WanderingGenerator(), seed=seed) == ("none", "off_strategy")


@pytest.mark.slow
@pytest.mark.parametrize(("seed", "model"), list(enumerate([*PLANTED, *OTHERS, *TANGLED])))
def test_diagnoses_at_full_size(model, seed, only_test_split):
    found = verdict(model(), seed=seed, samples=6000 if model in TANGLED else 600)
    if model in TANGLED:
        assert found in {("none", failure) for failure in TANGLED[model]}
    else:
        assert found == (PLANTED | OTHERS)[model]


@pytest.mark.parametrize(("dependence", "expected"), [(0, 0), (0.9, 0.89), (1, 1)])
def test_the_ideal_router_tracks_the_dependence_and_the_diagnosis_does_not(dependence, expected):
    report = score(planted.Ideal(), strategy_dependence=dependence, instances=6)
    assert report.scores["router_alignment_adj"] == pytest.approx(expected, abs=0.05)
    assert report.labels["level"] == "global"


def test_the_readout_finds_the_strategy_only_on_its_own_axis():
    clean, mixed = (
        score(model(), ["strategy", "mig"], **SMALL) for model in (stock.Disentangled, stock.Rotated)
    )
    assert clean.scores["align_global_adj"] == pytest.approx(clean.scores["c_global"]) == 1
    assert mixed.scores["align_global_adj"] < 0.5
    assert clean.per_factor["mig"]["strategy"] > 0.7 > mixed.per_factor["mig"]["strategy"]


def test_the_readout_takes_a_noiseless_code_with_fewer_values_than_latents():
    assert verdict(stock.Disentangled(noise=0), readout_latents=6, **SMALL) == ("global", "none")


def test_the_readout_takes_an_encoder_of_observations_with_a_dead_latent():
    @dataclass(frozen=True)
    class Padded(Encoder):
        def fit(self, inputs, rng):
            return Model(lambda rows, rng: np.column_stack([np.zeros(len(rows)), rows]))

    assert verdict(Padded(), **SMALL) == ("global", "none")


def test_a_discrete_latent_stands_in_for_the_strategy_factor():
    ideal, blind = (score(model(), "mig", **SMALL) for model in (planted.Ideal, planted.Chance))
    assert ideal.per_factor["mig"]["strategy"] > 0.3 > blind.per_factor["mig"]["strategy"]
    assert [note.code for note in ideal.notes if "mig" in note.scores].count("discrete_model") == 1


def test_continuous_metrics_alone_build_no_records(monkeypatch):
    monkeypatch.delattr("pipeline.strategy.answering.as_records")
    assert "mig" in score(stock.Rotated(), "mig").scores


@pytest.mark.parametrize("model", [planted.Chance, stock.Rotated])
@pytest.mark.slow
def test_scores_depend_on_the_seed_and_not_on_other_metrics(model):
    alone = score(model(), "coverage", **SMALL).scores
    assert alone.items() <= score(model(), ["mig", "strategy"], **SMALL).scores.items()
    assert alone != score(model(), "coverage", seed=1, **SMALL).scores


@pytest.mark.slow
def test_em_learns_the_four_rules_without_calling_them(monkeypatch):
    tasks, rng = Tasks(0, 0.5), np.random.default_rng(0)
    shown = [(prompt.problem, trace) for prompt, trace in tasks.demonstrations(100)]
    prompts = tasks.evaluation(3, "shifted")[::4]
    with monkeypatch.context() as hidden:
        for name in ("traces", "check"):
            hidden.delattr(problem.Problem, name)
        hidden.delattr(problem, "RULES")
        model = em.EmShared().fit(shown, rng)
        written = [[model.generate(prompt, latent, rng) for prompt in prompts] for latent in range(4)]
    for strategy in problem.STRATEGIES:
        own = [at for at, prompt in enumerate(prompts) if strategy in prompt.problem.strategies]
        assert any(all(strategy in prompts[at].problem.check(texts[at]) for at in own) for texts in written)


def test_em_takes_a_family_whose_traces_show_no_choice():
    forced = FAMILIES["addition"](12, 30)
    model = em.EmPerFamily(restarts=1).fit([(forced, forced.traces["forward"])], np.random.default_rng(0))
    assert model.mixtures["addition"].route(forced) == pytest.approx([0.25] * 4)


class Batched(BatchStrategyModel):
    """Two latents, for the first move and the last."""

    latents, prompts_per_call, calls = 2, 25, 0

    def routers(self, prompts, rng):
        return np.full((len(prompts), 2), 0.5)

    def posteriors(self, solved, rng):
        return [np.eye(2)[int("backward" in prompt.problem.check(trace))] for prompt, trace in solved]

    def solutions(self, forced, rng):
        self.calls += 1
        return [prompt.problem.traces[("forward", "backward")[latent]] for prompt, latent in forced]


def encoder_of(model):
    return type("Given", (TraceEncoder,), {"fit": lambda self, inputs, rng: model})()


def test_a_model_answers_lists_of_prompts():
    model = Batched()
    report = score(encoder_of(model), families=["addition"], instances=5)
    assert (report.labels["level"], report.scores["analogical_consistency"], model.calls) == ("problem", 1, 3)


def test_a_list_of_the_wrong_length_is_an_error():
    model = Batched()
    model.posteriors = lambda solved, rng: [[1, 0]]
    with pytest.raises(ValueError, match="returned 1 results for 25 items"):
        score(encoder_of(model), families=["addition"], instances=5)
