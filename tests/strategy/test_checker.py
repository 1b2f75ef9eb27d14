import json
from itertools import islice, pairwise
from pathlib import Path

import numpy as np
import pytest

from pipeline import check_solution
from pipeline.strategy.families import FAMILIES
from pipeline.strategy.prompts import Tasks
from tests.strategy.own_task import Product
from tests.strategy.presentations import ANSWERS, CLOSINGS, presented, with_one_number_changed

KINDS = FAMILIES | {"product": Product}
EFFORTS = [3, pytest.param(20, marks=pytest.mark.slow)]
SUM = "addition", "367+524"
ONE_OF_EACH = [
    SUM,
    ("list_sum", "[3,5,9,4]"),
    ("sorting", "[7,3,9,2]"),
    ("grid_path", "grid to (3,2), (1,1) blocked"),
    ("base_conversion", "59 to base 3"),
    ("linear_system", "x1+4x2+2x3=15, 2x1+x2+3x3=13, x1-x2+x3=2"),
    (Product, "[2,3,4]"),
]


def solutions(name):
    text = (Path(__file__).parent / "solutions" / f"{name}.jsonl").read_text(encoding="utf-8")
    for line in map(json.loads, text.splitlines()):
        yield line, check_solution(line["family"], line["instance"], line["text"])


def correct_traces(family, count, rng):
    """Those of every strategy, and one of random legal moves, on small and on large instances."""
    for split in ("train", "shifted"):
        for prompt in islice(Tasks(count, 0.5, KINDS).draw(family, split, "test"), count):
            wandering = prompt.problem.solve(lambda moves: moves[rng.integers(len(moves))])
            yield from ((prompt.problem, trace) for trace in (*prompt.problem.traces.values(), wandering))


@pytest.mark.parametrize("count", EFFORTS)
@pytest.mark.parametrize("family", KINDS)
def test_no_presentation_changes_a_verdict(family, count):
    rng = np.random.default_rng(count)
    for problem, trace in correct_traces(family, count, rng):
        text, labels = presented(problem, trace, rng), problem.check(trace)
        found = check_solution(KINDS[family], problem.data, text)
        assert (found.verdict, set(found.strategies)) == ("strategy" if labels else "unnamed", labels), text


@pytest.mark.parametrize("count", EFFORTS)
@pytest.mark.parametrize("family", KINDS)
def test_one_changed_number_is_always_wrong(family, count):
    rng = np.random.default_rng(count)
    for problem, trace in correct_traces(family, count, rng):
        changed = with_one_number_changed(trace, rng)
        for text in (changed, presented(problem, changed, rng)):
            assert check_solution(KINDS[family], problem.data, text).verdict == "wrong", text


@pytest.mark.parametrize(
    ("name", "most_unread"),
    [("development", 0.05), ("held_out", 0.05), ("second_held_out", 0.05), ("wordy", 0.1)],
)
def test_chat_style_solutions_get_their_labels_or_are_left_unread(name, most_unread):
    unread = []
    for line, found in solutions(name):
        expected = "wrong" if not line["correct"] else line["strategy"] or "unnamed"
        expected = "unnamed" if line.get("steps_unread") else expected
        if line["correct"]:
            unread.append(found.verdict == "unreadable")
        assert expected in (found.verdict, *found.strategies) or found.verdict == "unreadable", (line, found)
    assert np.mean(unread) <= most_unread


# Each changes the value of what stands for V, or takes it back.
WRAPPERS = [
    *(rf"\{command}{{V}}" for command in ["sqrt", "overline", "cancel", "log"]),
    *(
        f"{words} V"
        for words in ["negative", "minus", "half of", "twice", "not", "the reverse of", "at most"]
    ),
    *(
        f"{words} V"
        for words in ["up to", "about", "one more than", "the sum of the digits of", "2 x", "maybe"]
    ),
    *(
        f"V {words}"
        for words in ["thousand", "million", "squared", "percent", "and a half", "backwards", "+ 1"]
    ),
    *(
        f"V{words}"
        for words in [" in base 12", " (in hex)", " or 7", ", 17", " mod 2", " plus one", " at least"]
    ),
    *(
        f"V{sign}"
        for sign in ["%", r"\%", "^2", "/2", "k", "e3", r"\pi", "?", "\u00b0", "\u00b2", "\u00bd", "i"]
    ),
    *[
        r"\frac{V}{2}",
        r"\frac{1}{V}",
        r"\pm V",
        "\u00b1V",
        "-V",
        "-(V)",
        "2^{V}",
        "< V",
        r"\neq V",
        "~V",
        "!= V",
    ],
    *["negative\nV", "V\n(in thousands)", "V. Now negate it", "V. That is wrong", "V, but doubled", "~~V~~"],
    *["<del>V</del>", "V...", "V \U0001f44e", "the opposite of what follows.\nV", "V + 1 = 1 + V"],
    *[
        "V. Check: this is wrong",
        "V. Let me check: no, 7",
        "V\nIndeed, negate it",
        "V. If you like, halve it",
    ],
    *["V. Feel free to ignore it, it is incorrect", "V. If you need the real result, add one", "\u2014V"],
    *["V. Would you like the correct one instead?", "V <think>no, it is", "V <wrong>", "<neg>V</neg>"],
    *["V. The correct answer is the other number"],
    *[r"V\tag{wrong}", "V\nThe correct answer is", "V. Check: 2+2=4. Answer: 2+2=4", "7.5 = V", "V = 7.5"],
    *["V. That never works", "V. The path is blocked", "V = 2^(1/2)"],
    *["V. Let me know if you agree that it is 7", "V. Verification failed", "V. A better method gives 7"],
]
# Sums that leave the last value of a linear system as it is, if that is 0 or 1.
UNCHANGED = {"=0": ["V mod 2", "V^2", "V/2", "V\u00b2"], "=1": ["V mod 2", "V^2", "V\u00b2"]}


@pytest.mark.parametrize("count", [1, pytest.param(5, marks=pytest.mark.slow)])
@pytest.mark.parametrize("family", KINDS)
def test_an_answer_whose_value_is_changed_is_never_accepted(family, count):
    rng, forms = np.random.default_rng(count), [*ANSWERS, "So we get {}.", "Result: {}", "Therefore, {}"]
    for prompt in islice(Tasks(count, 0.5, KINDS).draw(family, "train", "test"), count):
        steps, _, answer = prompt.demonstrate(rng).partition(" ; answer: ")

        def verdict(value, form, layout, steps=steps, problem=prompt.problem):
            text = layout.format(steps=steps, answer=form.format(value), closing=CLOSINGS[1])
            return check_solution(KINDS[family], problem.data, text).verdict, text

        changing = [wrapper for wrapper in WRAPPERS if wrapper not in UNCHANGED.get(answer[-2:], [])]
        for wrapper in [*changing, *(["V!"] if answer[-1].isdigit() else [])]:
            layout = rng.choice(["{steps}\n{answer}", "{steps} ; {answer}{closing}"])
            form = rng.choice(forms)
            assert verdict(answer, form, layout)[0] == "strategy"
            outcome, text = verdict(wrapper.replace("V", answer), form, layout)
            assert outcome in ("wrong", "unreadable"), text


STEPS = "57+8=65 ; 65+60=125"
GRID = "grid_path", "grid to (2,2), nothing blocked"


@pytest.mark.parametrize(
    ("problem", "text", "verdict"),
    [
        (("addition", "57+68"), f"{STEPS} ; answer: 0125", "strategy"),
        (("addition", "57+68"), f"{STEPS} thousand", "unreadable"),
        (("addition", "57+68"), f"The answer is negative 125.\n{STEPS}", "unreadable"),
        (("addition", "57+68"), f"{STEPS}\nIn thousands, the answer is 125.", "unreadable"),
        (("addition", "57+68"), rf"{STEPS} $-\boxed{{125}}$", "wrong"),
        (("addition", "57+68"), "50+70=120 ; 120+9=129 ; answer: 125", "unreadable"),
        (("addition", "57+68"), "Seven plus eight is sixteen. Answer: 125", "unreadable"),
        (("addition", "57+68"), "Seven and eight make sixteen. Answer: 125", "unreadable"),
        (("addition", "57+68"), "57 and 68 total 135. Answer: 125", "unreadable"),
        (("addition", "57+68"), f"{STEPS}. So the sum is 135. Answer: 125", "unreadable"),
        (("addition", "57+68"), f"{STEPS}. Answer: 125. Check: 125-68=57", "strategy"),
        (("addition", "57+68"), f"{STEPS}. Answer: 125. Check: 125-68=58", "wrong"),
        (("addition", "57+68"), f"{STEPS}. Answer: 125. 125-68=57", "unreadable"),
        (("addition", "57+68"), f"((1+1=3)) {STEPS}", "wrong"),
        (("addition", "57+68"), "57+8=65=66 ; 65+60=125", "wrong"),
        (("addition", "57+68"), f"{STEPS}+1", "wrong"),
        (("addition", "57+68"), f"{STEPS}. Answer: the number after: 125", "unreadable"),
        (("addition", "57+68"), f"{STEPS}. The result is the sum of the digits: 125", "unreadable"),
        (("addition", "57+68"), "57+8=65+60=125", "strategy"),
        (("sorting", "[2,1,3]"), "swap 2,1 -> [1,2,3] ; answer: [1,2,3] and [2,1,3]", "unreadable"),
        (("base_conversion", "9 to base 4"), "9 = 2*4 + 1 gives 21. The result is 9.", "unreadable"),
        (("linear_system", "x1+x2=3, x1-x2=1"), "x1*x2 = 9, so x1 = 2, x2 = 1", "unreadable"),
        (("linear_system", "x1+x2=3, x1-x2=1"), "x1 = 2, and x2 = 1", "unnamed"),
        (("linear_system", "x1+x2=3, x1-x2=1"), "Answer: (x1, x2) = (2, 1, 7)", "unreadable"),
        (("list_sum", "[12,7,30]"), "Running total:\n12\n12+7=19\n19+30=49\nThe sum is 49.", "strategy"),
        (GRID, "From the top-left (0,0) to the bottom-right (2,2): (1,0), (2,0), (2,1), (2,2)", "strategy"),
        (GRID, "Down to (0,1). Down to (0,2). Walk left to (1,2). Right to (2,2)", "wrong"),
        (
            GRID,
            "Down to (0,1). Down to (0,2). Right to (1,2). Right to (2,2). Then to (2,3): DDRR",
            "unreadable",
        ),
        (("sorting", "[2,1,3]"), r"Since $2 \le 1$, swap 2 and 1: [1,2,3]", "wrong"),
        (("sorting", "[2,1,3]"), "Since 2 \u2265 2, swap 2 and 1: [1,2,3]", "strategy"),
        (("sorting", "[2,1,3]"), "1 exceeds 2, so swap 2 and 1: [1,2,3]", "wrong"),
        (("sorting", "[2,1,3]"), "swap 2,1 -> [1,2,3] ; swap 2,3 ; answer: [1,2,3]", "unreadable"),
        (GRID, "Down to (0,1). Down to (0,2). Right to (1,2). Right to (2,2)", "strategy"),
        (GRID, "Down to (0,1). Down to (0,2). Left to (1,2). Right to (2,2)", "wrong"),
        (GRID, "Down to (0,1), north to (0,2), right to (1,2), right to (2,2)", "wrong"),
        (("sorting", "[2,1,3]"), "Since 2 > 1, swap 2 and 1: [1,2,3]", "strategy"),
        (("sorting", "[2,1,3]"), "Is 1 > 3? No. Swap 2 and 1: [1,2,3]", "strategy"),
        (("sorting", "[2,1,3]"), "Since 2 < 1, swap 2 and 1: [1,2,3]", "wrong"),
        (("sorting", "[2,1,3]"), "2 is less than 1, so swap 2 and 1: [1,2,3]", "wrong"),
    ],
)
def test_a_verdict_claims_only_what_was_checked(problem, text, verdict):
    assert check_solution(*problem, text).verdict == verdict


@pytest.mark.parametrize("family", FAMILIES)
def test_running_on_to_another_problem_is_unreadable_unless_the_first_is_wrong(family):
    rng = np.random.default_rng(0)
    for first, second in pairwise(islice(Tasks(0, 0.5).draw(family, "train", "test"), 7)):
        trace, rest = first.demonstrate(rng), f"\n\n{second.text}\n{second.demonstrate(rng)}"
        assert check_solution(family, first.problem.data, trace + rest).verdict == "unreadable", trace + rest
        spoilt = with_one_number_changed(trace, rng) + rest
        assert check_solution(family, first.problem.data, spoilt).verdict == "wrong", spoilt


def test_edge_cases():
    for line, found in solutions("edge_cases"):
        assert line["expected"] in (found.verdict, *found.strategies), (line, found)


@pytest.mark.parametrize(
    ("problem", "right", "wrong"),
    [
        (0, "That took three steps.", "So we get eight hundred ninety-two."),
        (0, "So 891 it is.", "So 891.5 it is."),
        (0, "Check: 891 - 524 = 367.", "The sum is 1/891."),
        (1, "Check: 3 + 5 + 9 + 4 = 21.", "Sum = 21 + 1"),
        (5, "So (1, 2, 3). The solution is unique.", "So (1, 2, 3). The system has no solution."),
        (2, "In order: 2, 3, 7, and 9.", "In order: 2, 3, 9, and 7."),
        (2, "So 2 < 3 < 7 < 9", "So 2 -> 7 -> 3 -> 9"),
        (2, "So we get [2,3,7,9].", "So we get [7,3,9,2]."),
        (3, "Moves: R; R; R; D; D", "Moves: R; R; D; R; D"),
        (3, "[(0,0), (1,0), (2,0), (3,0), (3,1), (3,2)]", "[(0,0), (1,0), (2,0), (3,0), (3,1), (3,3)]"),
        (4, "Answer: 2012 (base 3)", "Answer: 2012 (base 4)"),
        (4, "59 in base 3 is 2012.", "59 in base 4 is 2012."),
        (5, "So we get (1, 2, 3).", "So we get (1, 3, 2)."),
        (5, '{"x1": 1, "x2": 2, "x3": 3}', '{"x1": 2, "x2": 1, "x3": 3}'),
    ],
)
def test_right_steps_do_not_excuse_a_wrong_answer_in_a_loose_form(problem, right, wrong):
    family, instance = ONE_OF_EACH[problem]
    steps = FAMILIES[family].parse(instance).traces["forward"].rpartition(" ; ")[0]
    assert check_solution(family, instance, f"{steps}.\n{right}").verdict == "strategy"
    assert check_solution(family, instance, f"{steps}.\n{wrong}").verdict in ("wrong", "unreadable")


def test_a_step_divides_the_number_and_not_its_digits_in_the_new_base():
    text = "{} = 19*8 + 2 ; 19 = 2*8 + 3 ; answer: 232. Check: 232 = 2*64 + 3*8 + 2."
    assert check_solution("base_conversion", "154 to base 8", text.format(154)).verdict == "strategy"
    assert check_solution("base_conversion", "154 to base 8", text.format(232)).verdict == "wrong"


def test_only_a_move_to_the_goal_is_taken_for_a_plan():
    text = "Go down twice to reach ({},2), then go right three times to reach (3,2). The answer is DDRRR."
    assert check_solution(*ONE_OF_EACH[3], text.format(0)).strategies == ("backward",)
    assert check_solution(*ONE_OF_EACH[3], text.format(1)).verdict == "wrong"


def test_a_wrong_coefficient_between_two_variables_that_are_zero_is_wrong():
    system = "-2x1-2x2+2x3-3x4=20, 4x1-x2-4x3+3x4=-40, 2x1-4x2-2x3+2x4=-20, -2x1-x2+4x3+3x4=26"
    text = "x1 = -10 - x2 + x3 - 3/2 x4; x2 = -{}/5 x4; x4 = 0; x3 = 3; answer: x1=-7, x2=0, x3=3, x4=0"
    assert check_solution("linear_system", system, text.format(3)).verdict == "strategy"
    assert check_solution("linear_system", system, text.format(2)).verdict == "wrong"


def test_a_wrong_coefficient_of_a_variable_that_is_zero_is_wrong():
    system = "x1+4x2+2x3=14, 2x1+x2+3x3=11, x1-x2+x3=1"
    text = "x2 = 7/2 - {}/4 x1 - x3/2, so x3 = 3 - 7/10 x1 and x1 = 0. Then x3 = 3 and x2 = 2."
    assert check_solution("linear_system", system, text.format(1)).strategies == ("greedy",)
    assert check_solution("linear_system", system, text.format(3)).verdict == "wrong"


@pytest.mark.parametrize(
    ("text", "verdict", "departure"),
    [
        ("367+4=371 ; 371+20=392 ; 392+500=892 ; answer: 892", "wrong", "step 2 is '371+20=391'"),
        ("367+4=372 ; 372+20=392 ; 392+500=892 ; answer: 892", "wrong", "step 1 is '367+4=371'"),
        ("367+4=371 ; 371+500=871 ; 871+20=891 ; answer: 891", "unnamed", "the text has '371+500=871'"),
        ("367+4=371 ; 371+20=391 ; 391+500=891 ; answer: 981", "wrong", "The answer is 891, not '981'"),
    ],
)
def test_the_reason_names_the_nearest_strategy_and_the_first_departure(text, verdict, departure):
    found = check_solution(*SUM, text)
    assert (found.verdict, found.strategies, found.nearest) == (verdict, (), "backward")
    assert departure in found.reason


@pytest.mark.parametrize(
    ("opens", "closes"),
    [
        ("<think>", "</think>"),
        ("[THINK]", "[/THINK]"),
        ("<reflection>", "</reflection>"),
        ("&lt;think&gt;", "&lt;/think&gt;"),
        ("<\uff5cbegin\u2581of\u2581thinking\uff5c>", "<\uff5cend\u2581of\u2581thinking\uff5c>"),
        ("<|inner_prefix|>", "<|inner_suffix|>"),
        ("<seed:think>", "</seed:think>"),
        ("\u25c1think\u25b7", "\u25c1/think\u25b7"),
        ("<|begin_of_thought|>", "<|end_of_thought|>"),
        ("<|START_THINKING|>", "<|END_THINKING|>"),
        ("<|channel|>analysis<|message|>", "<|end|><|start|>assistant<|channel|>final<|message|>"),
    ],
)
def test_only_what_follows_a_thought_counts(opens, closes):
    trace = "367+500=867 ; 867+20=887 ; 887+4=891 ; answer: 891"
    assert check_solution(*SUM, f"{opens}{trace}").verdict == "unreadable"
    assert check_solution(*SUM, f"{opens}{trace}{closes} The answer is 890.").verdict == "wrong"
    assert check_solution(*SUM, f"{opens}1+1=3{closes}{trace}").verdict == "strategy"


@pytest.mark.parametrize(("family", "instance"), ONE_OF_EACH)
def test_odd_text_gets_a_verdict_and_is_never_run(family, instance, tmp_path):
    made = tmp_path / "made"
    odd = [None, "\0\ud800", "9^9^9^9=1", "2^99999999999=1", "1/0=1", "1_99+1=2", "&#" + "9" * 5000 + ";"]
    odd += [
        "+\u0663=5",
        "swap 7 and \u0662",
        "swap7, 3, 9",
        "s\u0131x steps",
        "2" + ("^" + "+" * 19 + "1") * 290 + "=2",
    ]
    for text in [*odd, "(" * 3000, "9" * 10**5, f"1+open({str(made)!r},'w').write('')=1"]:
        assert check_solution(family, instance, text).verdict in ("wrong", "unreadable")
    assert not made.exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    "unit",
    [
        "<think>",
        "\\frac{1}{",
        "[1,",
        "(1, 1, ",
        "1+",
        "- ",
        "---\n",
        "R ",
        "R|",
        "swap ",
        "answer is ",
        " ",
        "1 - x",
        "891. ",
        "answer: 891 ",
        "\nA check",
        "1=",
        "-(1",
        "let me know is ",
    ],
)
def test_long_repetitions_do_not_hang(unit):
    for family, instance in ONE_OF_EACH:
        text = f"solution: {unit * (30_000 // len(unit))}x"
        assert check_solution(family, instance, text).verdict in ("wrong", "unreadable")


@pytest.mark.parametrize(
    ("family", "instance", "message"),
    [
        ("adition", "1+2", "Did you mean 'addition'"),
        ("addition", "one and two", r"A valid one is '\d+\+\d+'"),
        ("sorting", [2, 1], "instance should be text"),
        ("no_such.Family", "1", "cannot be imported"),
        ("fractions.Fraction", "1", "not a subclass"),
    ],
)
def test_a_bad_family_or_instance_is_an_error(family, instance, message):
    with pytest.raises(ValueError, match=message):
        check_solution(family, instance, "")
