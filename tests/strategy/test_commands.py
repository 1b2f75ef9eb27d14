import json
from pathlib import Path

import pytest

from pipeline import evaluate_strategies
from pipeline.strategy.families import parse_problem
from pipeline.strategy.problem import STRATEGIES

OUTPUT = {"family": "addition", "instance": "478+205", "output": "478+5=483 ; 483+200=683 ; answer: 683"}
TINY = "--instances", 2, "--training-instances", 3


def read(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def write(path, lines):
    Path(path).write_text("".join(f"{json.dumps(line)}\n" for line in lines))


def test_the_world_prints_a_few_scores_and_one_sentence(cli):
    done = cli(
        "world=strategy-task", "encoder=family-permuted", "world.instances=5", "figures=false", "name=x"
    )
    assert done.code == 0
    assert "not from family to family" in done.out
    assert "purity" not in done.out
    rows = {row["score"]: row for row in cli.rows("x")}
    assert rows["failure"]["label"] == "globally_inconsistent"
    assert "purity" in rows and "mig" not in rows
    assert float(rows["c_family/family/sorting"]["low"]) == pytest.approx(1)
    assert "answer:" in next(Path("outputs/x").rglob("example_traces.md")).read_text()


def test_prompts_show_each_strategy_on_another_problem(cli):
    assert cli("prompts", "task", *TINY).code == 0
    prompts, training = read("task/prompts.jsonl"), read("task/training.jsonl")
    assert (len(prompts), len(training)) == (6 * 3 * 2 * 4, 6 * 3)
    for line in prompts:
        problem = parse_problem(line["family"], line["instance"])
        assert tuple(example["strategy"] for example in line["examples"]) == problem.strategies
        assert all(example["trace"] in line["prompt"] for example in line["examples"])
        assert line["prompt"].endswith(line["question"] + "\n")
        assert line["question"] not in [example["question"] for example in line["examples"]]
        assert all(map(problem.check, line["observed"]))
    assert training[0].keys() == {"family", "instance", "template", "split", "question", "trace"}  # no label


def test_outputs_go_through_the_checker_to_a_score(cli):
    cli("prompts", "--instances", 5, "--training-instances", 3)
    outputs = [
        line | {"latent": latent, "output": parse_problem(line["family"], line["instance"]).traces.get(name)}
        for line in read("prompts.jsonl")
        for latent, name in enumerate(STRATEGIES)
    ]
    write("outputs.jsonl", outputs)
    checked = cli("check", "outputs.jsonl")
    assert f"{19 * 60} of {24 * 60} forced outputs follow a strategy" in checked.out
    assert cli("world=file", "world.path=records.jsonl", "figures=false", "name=own").code == 0
    rows = {row["score"]: row for row in cli.rows("own")}
    assert (float(rows["c_global"]["value"]), rows["level"]["label"]) == (pytest.approx(1), "global")


def test_labels_come_from_the_checker_alone(cli):
    write(
        "outputs.jsonl",
        [
            OUTPUT | {"posterior": [1, 0], "strategies": ["forward"]},
            OUTPUT | {"latent": 1, "output": "684\x1b"},
        ],
    )
    checked = cli("check", "outputs.jsonl", "labelled.jsonl")
    records = read("labelled.jsonl")
    assert [(record["kind"], record["strategies"]) for record in records] == [
        ("observed", ["backward"]),
        ("forced", []),
    ]
    assert records[0]["family_strategies"] == ["forward", "backward"]
    assert "line 2" in checked.out
    assert "\x1b" not in checked.out


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (OUTPUT, "either 'latent'"),
        (OUTPUT | {"latent": 0, "posterior": [1]}, "'kind' must say"),
        (OUTPUT | {"posterior": [0.2]}, "sums to 0.2"),
        (OUTPUT | {"latent": 0, "output": ["text"]}, "should be text"),
        (OUTPUT | {"latent": 0, "instance": "7"}, "not an instance"),
        ({"family": "addition", "instance": "1+1", "latent": 0, "text": ""}, "'output' is missing"),
    ],
)
def test_a_malformed_output_is_refused_with_its_line(cli, line, cause):
    write("outputs.jsonl", [OUTPUT | {"latent": 0}, line])
    refused = cli("check", "outputs.jsonl")
    assert refused.code == 2
    assert "line 2" in refused.err
    assert cause in " ".join(refused.err.split())
    assert not Path("records.jsonl").exists()


def test_check_counts_each_verdict_and_strict_keeps_the_grammar(cli):
    chatty = "Sure!\n1. 478 + 5 = 483\n2. 483 + 200 = **683**"
    texts = [OUTPUT["output"], chatty, "It is 683.", "478+5=484 ; 484+200=684 ; answer: 684", None]
    write("outputs.jsonl", [OUTPUT | {"latent": 0, "output": text} for text in texts])
    checked = cli("check", "outputs.jsonl").out
    assert "2 strategy, 1 unnamed, 1 wrong, 1 unreadable" in checked
    assert "nearest strategy is backward, whose step 1 is '478+5=483'" in checked
    assert (
        "1 strategy, 0 unnamed, 1 wrong, 3 unreadable"
        in cli("check", "outputs.jsonl", "--strict", "--force").out
    )
    assert sorted(path.name for path in Path().iterdir()) == ["outputs.jsonl", "records.jsonl"]


@pytest.mark.parametrize("command", ["check", "prompts"])
def test_help(cli, command):
    assert "--families" in cli(command, "--help").out


def test_nothing_is_overwritten_by_accident(cli):
    assert [cli("prompts", *TINY).code for _ in range(2)] == [0, 0]
    write("prompts.jsonl", [OUTPUT | {"latent": 0}])
    assert cli("prompts", *TINY).code == 2
    assert cli("check", "prompts.jsonl", "prompts.jsonl", "--force").code == 2
    assert read("prompts.jsonl") == [OUTPUT | {"latent": 0}]
    assert cli("prompts", *TINY, "--force").code == 0


@pytest.mark.parametrize("flag", ["--instances=0", "--seed=-1", "--strategy-dependence=2"])
def test_prompts_refuses_bad_options(cli, flag):
    refused = cli("prompts", flag)
    assert (refused.code, "cannot be" in refused.err) == (2, True)


@pytest.mark.slow
def test_the_experiment_tabulates_every_model_against_its_diagnosis(cli):
    assert cli("experiment=strategies", "seed=0", "world.instances=5", "samples=300", "workers=1").code == 0
    assert len({row["encoder"] for row in cli.rows("strategies")}) == 21
    table = Path("outputs/strategies/report/table.md").read_text().splitlines()
    [row] = [line for line in table if line.startswith("| deaf-generator")]
    assert "generator_mismatch" in row
    assert "c_loc" in row  # the score that decides its level
    page = Path("outputs/strategies/report/index.html").read_text()
    assert "The share of forced outputs that are correct and follow a named strategy" in page
    assert "calibrate=true" not in page


def test_raw_outputs_are_sent_to_the_checker(cli):
    write("outputs.jsonl", [OUTPUT | {"latent": 0}])
    assert "python -m pipeline check" in cli("score", "outputs.jsonl").err


def test_outputs_that_are_all_invalid_are_not_called_absent(cli):
    write("outputs.jsonl", [OUTPUT | {"output": "684", "posterior": [1, 0]}])
    checked = cli("check", "outputs.jsonl").out
    assert "No output follows a strategy" in checked and "Score them" not in checked
    assert "that follow a strategy" in evaluate_strategies(read("records.jsonl")).skipped["align_task"]


def test_check_labels_outputs_under_a_continuous_latent(cli):
    other = {"instance": "12+34", "output": "12+4=16 ; 16+30=46 ; answer: 46", "drawn_for": "478 + 205"}
    write("outputs.jsonl", [OUTPUT | {"draw": 0, "sampling": "free"} | keys for keys in ({}, other)])
    assert cli("check", "outputs.jsonl").code == 0
    report = evaluate_strategies("records.jsonl")
    assert report.scores["fidelity"] == report.scores["analogical_consistency"] == 1
    assert report.labels["sampling"] == "free"
