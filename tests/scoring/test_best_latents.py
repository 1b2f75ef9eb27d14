import numpy as np
import pandas as pd
import pytest
from scipy.sparse import csr_array
from scipy.stats import spearmanr
from sklearn.metrics import matthews_corrcoef, precision_score, recall_score

from pipeline.core import Context, Latents, Representation
from pipeline.scoring.best_latents import PROFILE_COLUMNS, best_latents

ROWS = 900
LONG_NAME = "CD8+/CD45RA+ Naive Cytotoxic <T>"


def example(seed=0):
    """Latent 3 holds the size, 0 the three types in a row, and 5 the concept where it fires."""
    rng = np.random.default_rng(seed)
    size, kind, concept = rng.random(ROWS), rng.integers(3, size=ROWS), rng.random(ROWS) < 0.1
    latents = rng.standard_normal((ROWS, 12))
    latents[:, 3] = -np.exp(3 * size + 0.2 * latents[:, 3])
    latents[:, 0] = kind + 0.05 * latents[:, 0]
    latents[:, 5] = concept * (0.1 + rng.random(ROWS))
    types = np.array(["B", LONG_NAME, "NK"])[kind]
    return latents, pd.DataFrame({"size": size, "type": types, "concept": concept})


def found(latents, factors, **extras):
    return best_latents(Context(Representation.of(latents, factors, **extras)))


def by_target(result):
    return result.frame().set_index(["factor", "class"])


def test_each_factor_class_and_concept_gets_its_latent_even_in_the_middle_of_one():
    frame = by_target(found(*example()))
    assert frame.latent.to_dict() == {
        ("size", ""): "z3",
        **{("type", name): "z0" for name in ("", "B", LONG_NAME, "NK")},
        ("concept", ""): "z5",
    }
    assert frame.value.tolist() == pytest.approx([0.97, 1, 1, 1, 1, 1], abs=0.02)
    assert frame.runner_up_value.abs().max() < 0.2


def test_the_values_are_those_of_a_brute_force_on_the_held_out_rows():
    rng = np.random.default_rng(1)
    size, members, test = rng.random(120), np.arange(120) % 5 == 0, np.arange(120) >= 80
    latents = np.c_[size, members, -size] + rng.standard_normal((120, 3)) * [0.1, 0.4, 0.6]
    frame = found(latents, np.c_[size, members], test_rows=test).frame()
    expected = [spearmanr(latents[test, 0], size[test])[0], -spearmanr(latents[test, 2], size[test])[0]]
    assert frame.loc[0, ["value", "runner_up_value"]].tolist() == pytest.approx(expected)

    values = np.sort(latents[~test, 1])
    cuts = np.r_[-np.inf, (values[1:] + values[:-1]) / 2, np.inf]
    rules = [(latents[:, 1] > low) & (latents[:, 1] < high) for low in cuts for high in cuts if low < high][
        :-1
    ]
    rules = [rule for rule in rules if rule[~test].std()]
    best = max(rules, key=lambda rule: np.corrcoef(rule[~test], members[~test])[0, 1])
    expected = [f(members[test], best[test]) for f in (matthews_corrcoef, precision_score, recall_score)]
    assert frame.loc[1, ["value", "precision", "recall"]].tolist() == pytest.approx(expected)
    assert frame.rows.tolist() == [40, 8]


def test_the_held_out_rows_choose_nothing():
    size, test = np.random.default_rng(0).random(ROWS), np.arange(ROWS) >= 200
    noise = np.random.default_rng(1).random((2, ROWS))
    latents = np.c_[np.where(test, size, noise[0]), np.where(test, noise[1], size)]
    frame = found(latents, np.c_[size, size > 0.5], test_rows=test).frame()
    assert frame.latent.tolist() == ["z1", "z1"]
    assert frame.value.abs().max() < 0.15


def test_wide_noise_and_latents_of_the_group_hold_nothing():
    rng, (_, factors) = np.random.default_rng(2), example()
    assert abs(found(rng.standard_normal((ROWS, 500)), factors).frame().value.mean()) < 0.06
    groups = np.arange(ROWS) // 3
    copied = rng.standard_normal((300, 500))[groups], factors.iloc[groups]
    assert abs(found(*copied, groups=groups).frame().value.mean()) < 0.1


def test_stray_rows_change_next_to_nothing():
    latents, factors = example()
    clean = found(latents, factors).frame()
    latents[:3] = [[1e12], [-1e12], [1e6]]
    stray = found(latents, factors).frame()
    assert stray.latent.tolist() == clean.latent.tolist()
    assert stray.value.tolist() == pytest.approx(clean.value.tolist(), abs=0.05)


def test_a_sparse_code_gives_what_its_dense_form_does():
    latents, factors = example()
    latents = np.c_[np.zeros(ROWS), latents * (latents > 0)]
    dense, sparse = (found(code, factors).frame() for code in (latents, csr_array(latents)))
    pd.testing.assert_frame_equal(dense.iloc[1:], sparse.iloc[1:])


def test_a_million_latents_stay_sparse():
    rng = np.random.default_rng(0)
    concept, indices = rng.random(5000) < 0.05, rng.integers(999_000, size=(5000, 8))
    indices[concept, 0] = 999_123
    frame = found(Latents.from_top_k(indices, 1 + rng.random(indices.shape), 10**6), concept).frame()
    assert (frame.latent[0], frame.value[0]) == ("z999123", 1)


def test_a_class_on_one_side_of_the_split_has_a_reason_and_no_value():
    latents, factors = example()
    factors.loc[0, "type"] = "lone"
    frame = by_target(found(latents[:, :1], factors))
    lone = frame.loc["type", "lone"]
    assert (np.isnan(lone.value), lone.latent, bool(lone.reason)) == (True, "", True)
    assert frame.value["type", ""] > 0.95
    assert set(frame.runner_up) == {""}


def test_without_factors_or_rows_to_hold_out_there_is_nothing():
    assert found(np.eye(30), None) is None
    assert found(np.eye(3), np.arange(3) / 2) is None


def test_profiles_are_the_quantiles_of_the_best_latent_at_each_level():
    latents, factors = example()
    profiles = pd.DataFrame(found(latents, factors).profiles, columns=PROFILE_COLUMNS)
    size = profiles[profiles.factor == "size"]
    assert size.rows.tolist() == [ROWS // 10] * 10
    assert size.position.is_monotonic_increasing
    assert size.q50.is_monotonic_decreasing
    natural_killers = profiles[profiles["class"] == "NK"].set_index("level")
    for level, members in (("NK", factors.type == "NK"), ("others", factors.type != "NK")):
        expected = np.quantile(latents[members, 0], [0.05, 0.5, 0.95], method="nearest")
        assert natural_killers.loc[level, ["q05", "q50", "q95"]].tolist() == pytest.approx(expected)


def test_a_latent_that_held_out_rows_do_not_confirm_has_a_reason():
    latents, factors = example()
    factors["unrelated"] = np.random.default_rng(1).random(ROWS)
    frame = found(latents, factors).frame()
    assert frame.loc[frame["reason"] != "", "factor"].tolist() == ["unrelated"]


def test_a_few_whole_numbers_get_spearmans_correlation_however_they_are_numbered():
    rng, test = np.random.default_rng(0), np.arange(ROWS) >= 600
    scale = rng.integers(6, size=ROWS)
    latents = rng.standard_normal((ROWS, 3)) / 2 + np.outer(scale, [0, 1, 0])
    for numbers in (scale, np.array([3, 0, 5, 1, 4, 2])[scale]):
        whole = found(latents, numbers, test_rows=test).frame().iloc[0]
        assert (whole.latent, whole.value) == (
            "z1",
            pytest.approx(spearmanr(latents[test, 1], scale[test])[0]),
        )


def test_a_latent_at_its_prior_holds_nothing():
    size, noise = np.random.default_rng(0).random((2, ROWS))
    latents = np.c_[size / 1000, size + noise / 5, noise]
    frame = found(Latents.of(latents, logvar=np.tile([0.0, -5, -5], (ROWS, 1))), size).frame()
    assert (frame.latent[0], frame.runner_up[0]) == ("z1", "z2")


def test_groups_confirm_what_varies_within_them_and_seldom_what_is_their_luck():
    rng, donor = np.random.default_rng(0), np.arange(ROWS) // 30
    size, of_donors = rng.random(ROWS), rng.random((30, 40))[donor] + rng.random((ROWS, 40)) / 100
    latents = np.c_[rng.standard_normal((30, 5))[donor], size + rng.standard_normal(ROWS) / 2]
    confirmed = found(latents, np.c_[size, of_donors], groups=donor).frame().reason == ""
    assert confirmed[0] and confirmed[1:].mean() <= 0.1
