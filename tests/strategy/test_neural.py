import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline.strategy.encoders.neural import Neural
from pipeline.strategy.move_text import move_features
from pipeline.strategy.prompts import Tasks
from tests.strategy.test_world import score

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")


def test_training_aligns_the_latents_with_strategies():
    trained, untrained = (score(Neural(checkpoint=step), seed=7, instances=5) for step in (None, 0))
    assert trained.scores["align_family_adj"] > 0.85 > 0.7 > untrained.scores["align_family_adj"]
    assert untrained.labels["sampling"] == "legal"


def test_the_loss_is_the_elbo_and_the_posterior_is_bayes_rule():
    from pipeline.strategy.step_network import Choices

    families = ["list_sum", "sorting", "grid_path", "linear_system", "base_conversion", "addition"]
    prompts, traces = zip(*Tasks(0, 0.5).demonstrations(3), strict=True)
    shown, rng = (
        [(prompt.problem, trace) for prompt, trace in zip(prompts, traces, strict=True)],
        np.random.default_rng(0),
    )
    model = Neural(steps=10, latents=3).fit(shown, rng)
    network, evidence = model._network, []
    for prompt, trace in zip(prompts, traces, strict=True):
        joint, written = model.router(prompt, rng), []
        for moves, chosen in prompt.problem.replay(trace):
            features = move_features(prompt.problem, families, written, [move.line for move in moves])
            policy = network(torch.tensor(features)[None], torch.tensor([len(moves)]))
            joint = joint * policy[0, chosen].exp().numpy()
            written.append(moves[chosen].line)
        assert model.posterior(prompt, trace, rng) == pytest.approx(joint / joint.sum(), abs=1e-5)
        evidence.append(np.log(joint.sum()))
    choices, everything = Choices(shown, families, "cpu"), np.arange(len(shown))
    plain, terms = (choices.terms(network, everything, beta, routed=True) for beta in (1, 0.3))
    assert float(plain["loss"]) == pytest.approx(-np.mean(evidence), abs=1e-4)
    assert float(terms["loss"]) == pytest.approx(float(terms["reconstruction"] + 0.3 * terms["kl"]), abs=1e-4)


def test_checkpoints_have_curves_and_repeat(cli, no_workers, no_report):
    command = "world=strategy-task", "encoder=neural", "metric=alignment", "encoder.steps=6", "figures=false"
    small = "world.training_instances=12", "world.instances=2", "samples=50", "seed=0", "workers=1"
    assert cli("-m", *command, *small, "encoder.checkpoint=0,6", "name=both").code == 0
    assert "reconstruction" in next(Path("outputs/both").rglob("curves.csv")).read_text()
    assert cli(*command, *small, "encoder.checkpoint=6", "name=last").code == 0  # which reuses that fit
    subprocess.run([sys.executable, "-m", "pipeline", "verify", "last"], check=True)
