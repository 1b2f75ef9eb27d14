import re
from itertools import islice

import numpy as np
import pytest

from pipeline.strategy.families import FAMILIES, parse_problem
from pipeline.strategy.problem import STRATEGIES, numbers_in
from pipeline.strategy.prompts import Tasks

TASKS = Tasks(seed=0, dependence=0.5)
SYSTEM = "x1+4x2+2x3=15, 2x1+x2+3x3=13, x1-x2+x3=2"


def problems(family, split, count):
    return [prompt.problem for prompt in islice(TASKS.draw(family, split, "test"), count)]


@pytest.mark.parametrize(
    ("family", "data", "strategy", "trace"),
    [
        (
            "list_sum",
            "[3,5,9,4]",
            "split",
            "3+5=8 -> [8,9,4] ; 9+4=13 -> [8,13] ; 8+13=21 -> [21] ; answer: 21",
        ),
        (
            "list_sum",
            "[3,5,9,4]",
            "greedy",
            "5+9=14 -> [3,14,4] ; 14+4=18 -> [3,18] ; 3+18=21 -> [21] ; answer: 21",
        ),
        (
            "sorting",
            "[7,3,9,2]",
            "greedy",
            "swap 9,2 -> [7,3,2,9] ; swap 7,3 -> [3,7,2,9] ; swap 7,2 -> [3,2,7,9] ; "
            "swap 3,2 -> [2,3,7,9] ; answer: [2,3,7,9]",
        ),
        (
            "grid_path",
            "grid to (3,2), (1,1) blocked",
            "split",
            "R -> (1,0) ; R -> (2,0) ; D -> (2,1) ; D -> (2,2) ; R -> (3,2) ; answer: RRDDR",
        ),
        (
            "linear_system",
            SYSTEM,
            "greedy",
            "x2 = 15/4 + (-1/4)*x1 + (-1/2)*x3 ; x3 = 37/10 + (-7/10)*x1 ; x1 = 1 ; answer: x1=1, x2=2, x3=3",
        ),
        (
            "base_conversion",
            "59 to base 3",
            "split",
            "59 = 6*3^2 + 5 ; 6 = 2*3^1 + 0 ; 5 = 1*3^1 + 2 ; answer: 2012",
        ),
        ("addition", "478+205", "backward", "478+5=483 ; 483+200=683 ; answer: 683"),
    ],
)
def test_known_traces(family, data, strategy, trace):
    problem = parse_problem(family, data)
    assert problem.traces[strategy] == trace
    assert (
        problem.check(trace)
        == problem.check("\n" + trace.replace(" ", "").replace(";", "\t;\n"))
        == {strategy}
    )


def solves_system(problem, answer):
    equations = np.array(problem.equations)
    return (
        equations[:, :-1] @ [int(value) for value in re.findall(r"=([^,]+)", answer)] == equations[:, -1]
    ).all()


def crosses_grid(problem, answer):
    cells = [(answer[:end].count("R"), answer[:end].count("D")) for end in range(len(answer) + 1)]
    return cells[-1] == (problem.width, problem.height) and not set(cells) & set(problem.blocked)


IS_RIGHT = {
    "list_sum": lambda problem, answer: int(answer) == sum(problem.numbers),
    "sorting": lambda problem, answer: list(numbers_in(answer)) == sorted(set(problem.numbers)),
    "grid_path": crosses_grid,
    "linear_system": solves_system,
    "base_conversion": lambda problem, answer: int(answer, problem.base) == problem.number,
    "addition": lambda problem, answer: int(answer) == problem.first + problem.second,
}


@pytest.mark.parametrize("family", FAMILIES)
def test_every_legal_path_is_right_and_only_strategies_are_labelled(family):
    rng, unlabelled = np.random.default_rng(0), 0
    for problem in problems(family, "train", 40) + problems(family, "shifted", 20):
        wandering = problem.solve(lambda moves: moves[rng.integers(len(moves))])
        for trace in (wandering, *problem.traces.values()):
            assert IS_RIGHT[family](problem, trace.rpartition("answer: ")[2])
            assert problem.check(trace) == {name for name, own in problem.traces.items() if own == trace}
        unlabelled += not problem.check(wandering)
        assert parse_problem(family, problem.data) == problem
    assert unlabelled


def test_an_ambiguous_trace_has_every_label_that_fits():
    problem = parse_problem("list_sum", "[9,8,1]")
    assert problem.check(problem.traces["forward"]) == {"forward", "split", "greedy"}


@pytest.mark.parametrize("family", FAMILIES)
def test_the_checker_gives_no_label_to_anything_else(family):
    [problem] = problems(family, "shifted", 1)
    trace = problem.traces["forward"]
    wrong = [trace[:-1], trace + "0", trace.rpartition(" ; ")[0], trace.partition(" ; ")[2]]
    for text in [*wrong, "", ";", "answer:", "\0\ud800", "9" * 10**6, None, 3, trace.encode(), [trace]]:
        assert problem.check(text) == set()


@pytest.mark.parametrize(
    ("family", "data"),
    [
        ("sort", "[2,1]"),
        ("sorting", "[2,-1]"),
        ("list_sum", "three"),
        ("grid_path", "grid to (1,1), (0,1) (1,0) blocked"),
        ("grid_path", "grid to (999999,999999), nothing blocked"),
        ("linear_system", "x1+x2=2, 2x1+2x2=4"),
        ("linear_system", "x1+x2=2"),
        ("base_conversion", "5 to base 1"),
        ("addition", "1+2+3"),
    ],
)
def test_text_that_is_no_instance_is_refused(family, data):
    with pytest.raises(ValueError, match=r"not an instance|size|Unknown family"):
        parse_problem(family, data)


@pytest.mark.parametrize("family", FAMILIES)
def test_splits_never_overlap_and_shifted_instances_are_larger(family):
    train, test = problems(family, "train", 300), problems(family, "test", 100)
    sizes = FAMILIES[family].sizes
    assert not set(train) & set(test)
    assert {problem.size for problem in train} == set(sizes)
    assert min(problem.size for problem in problems(family, "shifted", 50)) == sizes.stop


def test_evaluation_has_distinct_instances_under_every_template():
    prompts = TASKS.evaluation(20, "test")
    assert len({prompt.problem for prompt in prompts}) == 6 * 20
    assert len({prompt.text for prompt in prompts}) == len(prompts) == 6 * 20 * 4


def test_the_preferred_strategy_follows_the_size():
    priors = Tasks(0, 0.7).priors("sorting")
    assert [STRATEGIES[index] for index in priors.argmax(axis=1)] == [
        "forward",
        "forward",
        "backward",
        "greedy",
    ]
    assert priors[0] == pytest.approx([0.8, 0.1, 0, 0.1])
    [shifted] = islice(Tasks(0, 0.7).draw("sorting", "shifted", "test"), 1)
    assert shifted.prior == pytest.approx(priors[-1])


def test_sampled_factors_follow_the_prior():
    strategy, family, _, size, _ = Tasks(0, 0.6).sample_factors(60_000, np.random.default_rng(0)).T
    large_additions = strategy[(family > 5 / 6) & (size >= 0.5)]
    assert set(large_additions) == {0.125, 0.375}
    assert np.mean(large_additions == 0.375) == pytest.approx(0.8, abs=0.02)


def test_the_classes_of_the_factors_have_their_names():
    factors = TASKS.describe(TASKS.sample_factors(2000, np.random.default_rng(0)))
    assert factors.class_names(0) == list(TASKS.strategies)
    assert factors.class_names(1) == list(FAMILIES)
