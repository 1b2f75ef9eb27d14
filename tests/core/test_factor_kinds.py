import numpy as np
import pandas as pd
import pytest

from pipeline import Factors, evaluate


def test_an_unordered_category_of_integers_has_no_order():
    rng = np.random.default_rng(0)
    cluster = rng.integers(0, 6, 600)
    latents = np.c_[np.array([3, 0, 5, 1, 4, 2])[cluster] + 0.1 * rng.normal(size=600), rng.normal(size=600)]
    category = pd.Categorical(cluster)
    reports = [
        evaluate(latents, form, "sap", protocol="classic")
        for form in (pd.DataFrame({"k": category}), pd.Series(category), category)
    ]
    reports.append(evaluate(latents, cluster, "sap", factor_kinds=["categorical"], protocol="classic"))
    assert [report.scores["sap"] for report in reports] == pytest.approx([0.988] * 4, abs=5e-4)


def test_only_a_few_undeclared_whole_numbers_are_class_numbers():
    rows = np.arange(600)
    frame = pd.DataFrame({"digit": rows % 20 * 100.0, "age": rows % 21, "id": rows, "half": rows % 3 / 2})
    frame = frame.assign(declared=rows % 3, ordered=pd.Categorical(rows % 3, ordered=True))
    factors = Factors.of(frame, kinds={"declared": "discrete"}).take(rows[:10])
    assert (factors.class_numbers, factors.assumed_ordered) == ({"digit"}, {"age", "id"})


def test_a_category_is_numbered_by_its_sorted_used_values():
    frame = pd.DataFrame({"a": pd.Categorical([7, 2, 7], [9, 7, 2]), "b": pd.Categorical([*"yxy"], [*"zyx"])})
    assert Factors.of(frame).values.tolist() == [[1, 1], [0, 0], [1, 1]]


def test_an_ordered_or_declared_category_keeps_its_order():
    sizes = pd.Categorical(["small", "large", "medium"], ["small", "medium", "large"], ordered=True)
    frame = pd.DataFrame(
        {"a": pd.Categorical([8, 1, 2], ordered=True), "b": pd.Categorical([8, 1, 2]), "c": sizes}
    )
    factors = Factors.of(frame, kinds=[None, "discrete", "discrete"])
    assert factors.kinds == ("discrete",) * 3
    assert factors.values.T.tolist() == [[8, 1, 2], [8, 1, 2], [0, 2, 1]]


def test_measurements_held_as_a_category_stay_continuous():
    assert Factors.of(pd.Categorical(np.linspace(0, 1, 600))).kinds == ("continuous",)


@pytest.mark.parametrize("values", [[1, None, 2], ["a", None, "b"]])
def test_a_missing_category_is_refused(values):
    with pytest.raises(ValueError, match=r"missing value .* in row 1"):
        Factors.of(pd.Categorical(values))


@pytest.mark.parametrize("kinds", [["discrete"], "discrete", 3])
def test_a_list_of_kinds_needs_one_for_each_factor(kinds):
    with pytest.raises(ValueError, match="a list of 2, one for each factor"):
        Factors.of(np.eye(2), kinds=kinds)
