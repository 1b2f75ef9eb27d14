import json
import shutil
from dataclasses import dataclass
from pathlib import Path

import pytest

from pipeline.encoders import stock
from pipeline.strategy.encoders import em, planted
from pipeline.strategy.world import StrategyTask
from tests.strategy import own_task
from tests.strategy.test_world import score, verdict

PRODUCT = "tests.strategy.own_task.Product"


@dataclass(frozen=True)
class Forgetful(own_task.Product):
    data = property(lambda self: str(sorted(self.factors)))


class Ruleless(own_task.Product):
    strategies = ("forward", "mine")


@pytest.mark.parametrize(("families", "level"), [([PRODUCT], "problem"), (["list_sum", PRODUCT], "global")])
def test_planted_models_work_on_strategies_that_are_not_built_in(families, level):
    assert verdict(planted.Ideal(), families=families, instances=5) == (level, "none")


@pytest.mark.parametrize("model", [stock.Disentangled(), em.EmShared(restarts=1)])
def test_learned_models_take_a_single_family(model):
    report = score(model, ["alignment", "mig"], families=[PRODUCT], instances=4, training_instances=60)
    assert report.scores["align_family_adj"] > 0.8
    assert list(report.per_factor["mig"]) == ["strategy", "template", "size", "magnitude"]


def test_sizes_replace_a_familys_own():
    tasks = StrategyTask(families=["addition"], sizes={"addition": (6, 7)}).tasks()
    assert {prompt.problem.size for prompt in tasks.training(30)} == {6, 7}
    assert min(prompt.problem.size for prompt in tasks.evaluation(9, "shifted")) == 8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"families": ["sort"]}, "Did you mean 'sorting'"),
        ({"families": ["sorting", "sorting"]}, "same name"),
        ({"families": ["pipeline.strategy.problem.Problem"]}, "must define family, goal"),
        ({"families": [f"{__name__}.Forgetful"]}, "parse the inverse of data"),
        ({"families": [f"{__name__}.Ruleless"]}, "must define choose"),
        ({"families": ["sorting"], "sizes": {"addition": (2, 3)}}, "Unknown family in sizes"),
        ({"sizes": {"addition": (5, 2)}}, "give the smallest"),
        ({"sizes": {"list_sum": (1, 1)}}, "no instances of size 1"),
        (
            {"families": ["addition"], "sizes": {"addition": (1, 1)}, "instances": 99},
            "only .. different instances",
        ),
    ],
)
def test_families_and_sizes_that_cannot_work_are_refused_at_once(options, message):
    with pytest.raises(ValueError, match=message):
        StrategyTask(**options).check(planted.Ideal())


@pytest.mark.slow
def test_a_family_outside_the_package_runs_from_prompts_to_report(cli, no_workers):
    Path("mine").mkdir()
    shutil.copy(own_task.__file__, "mine/my_tasks.py")
    flags = "-cd", "mine", "--families", "my_tasks.Product"
    assert cli("prompts", *flags, "--instances", 5, "--sizes", "product=3-4").code == 0
    with Path("outputs.jsonl").open("w") as outputs:
        for line in map(json.loads, Path("prompts.jsonl").read_text().splitlines()):
            for latent, trace in enumerate(own_task.Product.parse(line["instance"]).traces.values()):
                text = "Sure!\n- " + trace.replace(" ; ", "\n- ").replace("*", " \u00d7 ")
                print(json.dumps(line | {"latent": latent, "output": text}), file=outputs)
    assert "--families" in cli("check", "outputs.jsonl").err
    assert "180 of 180 forced" in cli("check", "outputs.jsonl", *flags).out
    assert cli("score", "records.jsonl", "name=own").code == 0
    assert cli("report", "own").code == 0
    assert "| problem |" in Path("outputs/own/report/table.md").read_text(encoding="utf-8")

    command = "-cd", "mine", "world=strategy-task", "world.families=[my_tasks.Product]", "encoder=ideal"
    written = []
    for _ in range(2):  # an edit of the family makes the stored cell stale
        assert cli(*command, "world.instances=4", "figures=false", "name=world").code == 0
        written.append(max(path.stat().st_mtime_ns for path in Path("outputs/world").rglob("result.json")))
        with Path("mine/my_tasks.py").open("a") as module:
            module.write("EDITED = True\n")
    assert written[0] != written[1]
