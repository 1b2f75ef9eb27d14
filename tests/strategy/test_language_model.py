import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pipeline.core import InputError
from pipeline.strategy.encoders.language_model import FewShot, LanguageModel
from pipeline.strategy.families import parse_problem
from pipeline.strategy.world import StrategyTask

pytestmark = pytest.mark.slow
torch = pytest.importorskip("torch")

SUMS = {"families": ["list_sum"], "sizes": {"list_sum": (4, 4)}, "instances": 1, "training_instances": 20}
TINY = (
    *("world=strategy-task", "world.families=[list_sum]", "+world.sizes={list_sum:[3,3]}", "samples=20"),
    *("world.instances=1", "world.traces=1", "world.training_instances=20", "seed=0"),
)
BRIEFLY = "encoder=language-model", "encoder.base_steps=2", "encoder.steps=2", "encoder.batch_size=2"


def fitted(encoder, **world):
    data = StrategyTask(**SUMS | world).load(20, 0)
    return encoder.fit(data.task.training, np.random.default_rng(0)), data.task.observations[0][0]


def log_likelihood(model, prompt, latent, tokens):
    """Token by token, with no batch, padding or memory."""
    read, total = model.prompt_tokens(prompt, latent), 0.0
    start, steering = torch.tensor([len(read)]), None if model.steering is None else model.steering[[latent]]
    for token in tokens:
        total += model.network(torch.tensor([read]), start, steering, 1)[0][0, 0].log_softmax(0)[token].item()
        read = [*read, token]
    return total


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A GPT-2 of one narrow layer, with a token for each character."""
    transformers, tokenizers = map(pytest.importorskip, ("transformers", "tokenizers"))
    pytest.importorskip("peft")
    path, characters = tmp_path_factory.mktemp("model"), ["<end>", "\n", *map(chr, range(32, 127))]
    inner = tokenizers.Tokenizer(tokenizers.models.BPE({text: at for at, text in enumerate(characters)}, []))
    inner.decoder = tokenizers.decoders.Fuse()
    transformers.PreTrainedTokenizerFast(tokenizer_object=inner, eos_token="<end>").save_pretrained(path)
    config = transformers.GPT2Config(
        vocab_size=len(characters), n_positions=300, n_embd=8, n_layer=1, n_head=2
    )
    torch.manual_seed(0)
    transformers.GPT2LMHeadModel(config).save_pretrained(path)
    return path


@pytest.fixture(params=["small", "adapted", "few-shot"])
def encoder(request):
    model = None if request.param == "small" else str(request.getfixturevalue("folder"))
    if request.param == "few-shot":
        return FewShot(model=model)
    return LanguageModel(model=model, base_steps=3, steps=8, batch_size=2)


def test_the_posterior_is_bayes_rule(encoder):
    model, prompt = fitted(encoder)
    rng, traces = np.random.default_rng(0), [prompt.problem.traces["forward"], "1+1=2 -> [2] ; answer: 2"]
    for trace, posterior in zip(
        traces, model.posteriors([(prompt, trace) for trace in traces], rng), strict=True
    ):
        tokens = model.tokeniser.solution(trace)
        joint = np.log(model.routers([prompt], rng)[0]) + [
            log_likelihood(model, prompt, z, tokens) for z in range(4)
        ]
        assert np.log(posterior) == pytest.approx(joint - np.logaddexp.reduce(joint), abs=1e-3)


def test_writing_with_a_memory_equals_reading_everything_again(encoder):
    model, prompt = fitted(encoder)
    read, memory = model.prompt_tokens(prompt, 1), {}
    common = torch.tensor([len(read)]), None if model.steering is None else model.steering[[1]], 1
    model.network(torch.tensor([read]), *common, memory)
    for token in model.tokeniser.tokens("3+5=8 -> [8,9]"):
        read = [*read, token]
        stepwise, whole = (
            model.network(torch.tensor([[token]]), *common, memory),
            model.network(torch.tensor([read]), *common),
        )
        assert stepwise[0].numpy() == pytest.approx(whole[0].numpy(), abs=1e-4)


def test_legal_moves_are_drawn_by_the_probability_of_the_tokens_at_which_they_part():
    model, prompt = fitted(LanguageModel(base_steps=10, steps=0, batch_size=4, sampling="legal"))
    prompt = type(prompt)(**vars(prompt) | {"problem": parse_problem("list_sum", "[3,5,9]")})
    texts = model.solutions([(prompt, 0)] * 600, np.random.default_rng(0))
    assert set(texts) == set(prompt.problem.traces.values())
    left, right = (np.exp(log_likelihood(model, prompt, 0, model.tokeniser.tokens(first))) for first in "35")
    assert np.mean([text.startswith("3") for text in texts]) == pytest.approx(left / (left + right), abs=0.06)


def test_the_losses_equal_their_formulas():
    from pipeline.strategy.language.objectives import bound, directed_cost

    torch.manual_seed(0)
    lengths = [5, 3]
    scored = torch.arange(5) < torch.tensor(lengths)[:, None]
    frozen, surprisal = torch.rand(2, 5) * scored, torch.rand(2, 3, 5) * scored[:, None]
    assert directed_cost(frozen[:, None], frozen, scored, 0.05, 0.25).numpy() == pytest.approx(1)
    for row, length in enumerate(lengths):
        b, losses = frozen[row, :length], surprisal[row, :, :length]
        weighted = losses @ b**0.25 / (b @ b**0.25)
        expected = 0.05 * losses.sum(1) / b.sum() + 0.95 * weighted
        assert directed_cost(surprisal, frozen, scored, 0.05, 0.25)[row].numpy() == pytest.approx(
            expected.numpy()
        )
    # Rotations of one row are balanced already, so the bound is -beta log sum r exp(-R/beta).
    cost, log_router = (torch.stack([row.roll(by) for by in range(3)]) for row in torch.rand(2, 3))
    log_router = log_router.log_softmax(1)
    expected = -0.3 * (log_router - cost / 0.3).logsumexp(1).mean()
    assert bound(cost, log_router, 0.3)["loss"].item() == pytest.approx(expected.item(), abs=1e-5)


def test_the_directed_loss_uses_the_latent_that_the_elbo_ignores(cli, no_workers, no_report, only_test_split):
    command = """-m world=strategy-task world.families=[grid_path] +world.sizes={grid_path:[4,6]} samples=20
        world.strategy_dependence=0 world.instances=10 world.largest_magnitude=0.5 seed=0 name=x
        encoder=language-model encoder.objective=elbo,directed encoder.base_steps=200 encoder.steps=100
        encoder.batch_size=16 encoder.width=32 encoder.sampling=legal
        metric=[analogical_consistency,alignment]"""
    assert cli(*command.split()).code == 0
    elbo, directed = (
        {
            row["score"]: float(row["value"] or "nan")
            for row in cli.rows("x")
            if row["encoder.objective"] == name
        }
        for name in ("elbo", "directed")
    )
    assert directed["analogical_consistency"] > elbo["analogical_consistency"]
    assert directed["posterior_entropy"] < 0.5 < elbo["posterior_entropy"]


def test_objectives_share_a_base_and_another_metric_generates_nothing(
    cli, no_workers, no_report, monkeypatch
):
    from pipeline.strategy.encoders.language_model import BaseLanguageModel
    from pipeline.strategy.language.writing import LanguagePolicy

    trainings, prepare = [], BaseLanguageModel.prepare
    monkeypatch.setattr(BaseLanguageModel, "prepare", lambda *given: trainings.append(1) or prepare(*given))
    command = "-m", *TINY, *BRIEFLY, "encoder.objective=elbo,directed"
    assert cli(*command, "metric=fidelity", "name=first").code == 0
    assert len(trainings) == 1
    assert "kl" in next(Path("outputs/first").rglob("curves.csv")).read_text()
    assert {row["label"] for row in cli.rows("first") if row["score"] == "sampling"} == {"free"}
    # One cell, which reuses its fit, is trained again by one new process and not by two workers.
    assert cli(*TINY, *BRIEFLY, "metric=fidelity", "name=one").code == 0
    assert len(trainings) == 1
    subprocess.run([sys.executable, "-m", "pipeline", "verify", "one"], check=True)
    for method in ("solutions", "posteriors"):
        monkeypatch.setattr(LanguagePolicy, method, None)
    assert cli(*command, "metric=coverage", "name=second").code == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["encoder.model=./no/such/folder"], "cannot be loaded"),
        (["encoder.model=FOLDER", "world.sizes={list_sum:[12,12]}"], "context holds 300"),
        (["world.families=[list_sum,sorting]", "+world.sizes.sorting=[20,20]"], "context holds 1024"),
        (["encoder.model=FOLDER", "encoder.width=32"], "encoder.width has no effect"),
    ],
)
def test_bad_input_is_refused_before_training(cli, folder, options, cause):
    refused = cli(*TINY, *BRIEFLY, *(option.replace("FOLDER", str(folder)) for option in options))
    assert (refused.code, cause in " ".join(refused.err.split())) == (2, True), refused.err
    assert not Path("outputs/.fits").exists()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setattr("pipeline.strategy.language.tokenisers.find_spec", lambda name: name != "peft")
    with pytest.raises(InputError, match="`language` extra"):
        StrategyTask(**SUMS).check(FewShot(model="any"))


def test_pickled_weights_and_a_models_own_code_are_never_loaded(folder, tmp_path):
    import json
    import shutil

    from safetensors.torch import load_file

    pickled, coded = (shutil.copytree(folder, tmp_path / name) for name in ("pickled", "coded"))
    torch.save(load_file(pickled / "model.safetensors"), pickled / "pytorch_model.bin")
    (pickled / "model.safetensors").unlink()
    (coded / "mine.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w')")
    (coded / "config.json").write_text(
        json.dumps({"model_type": "mine", "auto_map": {"AutoConfig": "mine.Config"}})
    )
    for path in (pickled, coded):
        with pytest.raises(InputError, match="cannot be loaded"):
            fitted(FewShot(model=str(path)))
    assert not (tmp_path / "ran").exists()


def test_a_hub_model_trains_and_is_scored(cli, no_workers, no_report, only_test_split):
    pytest.importorskip("peft")
    model = "encoder.model=distilbert/distilgpt2", "encoder.latents=2", "encoder.sampling=legal"
    assert cli(*TINY, *BRIEFLY, *model, "samples=4", "name=gpt").code == 0
    scores = {row["score"]: row["value"] for row in cli.rows("gpt")}
    assert scores["fidelity"] == "1.0"  # with three terms, any order is a strategy
    assert sum(path.stat().st_size for path in Path("outputs/.fits").rglob("*.npz")) < 20e6  # adapters only


def test_a_chat_model_is_shown_the_example_as_an_earlier_turn():
    pytest.importorskip("peft")
    model, prompt = fitted(FewShot(sampling="legal"), families=["addition"], sizes={"addition": (2, 2)})
    rng = np.random.default_rng(0)
    shown = model.tokeniser.text(model.prompt_tokens(prompt, 1))
    assert shown.count("assistant\n") == 2 and shown.count("answer: ") == 1 and prompt.text in shown
    assert prompt.problem.check(model.solutions([(prompt, 1)], rng)[0])
    assert sum(model.posteriors([(prompt, prompt.problem.traces["forward"])], rng)[0]) == pytest.approx(1)
