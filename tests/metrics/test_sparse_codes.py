"""The metrics of sparse codes against brute force, and every metric on sparse against dense input."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score

from pipeline import Latents, evaluate
from pipeline.core import Need
from pipeline.core import latents as latents_module
from pipeline.encoders.sparse_code import SparseCode
from pipeline.metrics import catalogue
from pipeline.worlds.concepts import Concepts
from tests.metrics.simulation import note_codes
from tests.stages import represented

FROM_STORED_VALUES = ["mig", "dmig", "mig_sup", "jemmig", "modularity", "dcimig", "mcc", "sap"]
FROM_STORED_VALUES += ["concept_f1", "sparse_probe", "sparsity"]


def leaky(seed, rows=300, width=12):
    """Signed, mostly zero latents that partly follow four concepts; factors; and the concepts' rows."""
    rng = np.random.default_rng(seed)
    factors = np.c_[rng.random(rows) < 0.3, rng.integers(3, size=rows), rng.random(rows)]
    holds = np.c_[factors[:, 0] == 1, factors[:, 1:2] == np.arange(3)]
    rates = 0.04 + holds @ (rng.random((4, width)) * (rng.random((4, width)) < 0.25)) * 0.6
    latents = rng.normal(1, 0.8, (rows, width)) * (rng.random((rows, width)) < rates)
    latents[:, -1] = 0
    return latents, factors, holds.T


@pytest.mark.parametrize("seed", range(3))
def test_classic_f1_splitting_and_sparsity_match_brute_force(seed):
    latents, factors, concepts = leaky(seed, width=8)
    best, counts = [], []
    for holds in concepts:
        union, history = np.zeros(len(holds), bool), [0.0]
        while True:
            f1 = [f1_score(holds, union | (latent > 0), zero_division=0) for latent in latents.T]
            best += [max(f1)] * (len(history) == 1)
            if max(f1) - history[-1] <= 0.03:
                break
            union |= latents[:, np.argmax(f1)] > 0
            history.append(max(f1))
        counts.append(len(history) - 1)
    report = evaluate(sparse.coo_array(latents), factors, ["concept_f1", "sparsity"], protocol="classic")
    expected = {"concept_f1": np.mean(best), "concept_splitting": np.mean(counts)}
    expected |= {"l0": (latents > 0).sum(axis=1).mean(), "dead_share": 1 / 8}
    assert report.scores == pytest.approx(expected, abs=1e-12)
    assert report.per_factor["concept_f1"] == pytest.approx({"f0": best[0], "f1": np.mean(best[1:])})
    assert "continuous_factor" in note_codes(report)


@pytest.mark.parametrize("share", [0.3, 1], ids=["sparse", "dense"])
@pytest.mark.parametrize("seed", range(3))
def test_signs_and_thresholds_match_a_search_of_all(seed, share):
    rng = np.random.default_rng(seed)
    holds = rng.random(120) < 0.3
    latents = (rng.normal(size=(120, 4)) + np.outer(holds, rng.normal(0, 2, 4))).round(1)
    latents *= rng.random(latents.shape) < share

    def firings(latent):
        yield latent != 0
        for signed in latent, -latent:
            yield from ((signed >= cut) & (latent != 0) for cut in np.unique(signed) if cut > 0 or share == 1)

    best = max(
        2 * holds[fires].sum() / (holds.sum() + fires.sum()) for z in latents.T for fires in firings(z)
    )
    assert evaluate(latents, holds, {"concept_f1": {"held_out": False}}).scores[
        "concept_f1"
    ] == pytest.approx(best)


def test_a_concept_with_no_held_out_row_is_left_out():
    concepts = np.c_[np.arange(90) % 3 == 0, np.arange(90) < 2]
    report = evaluate(concepts, concepts, "concept_f1", shuffle=False)
    assert report.per_factor["concept_f1"] == {"f0": 1}
    assert "rare_concept" in note_codes(report)


@pytest.mark.parametrize("seed", range(3))
def test_probes_match_brute_force(seed):
    """Both parts are balanced as they stand, so no row is left to chance."""
    rng, holds = np.random.default_rng(seed), np.arange(600) % 2 == 1
    latents = rng.exponential(size=(600, 9)) * (
        rng.random((600, 9)) < 0.2 + np.outer(holds, rng.random(9) / 2)
    )
    train, labels = latents[:400], holds[:400]
    order = np.argsort(-np.abs(train[labels].mean(axis=0) - train[~labels].mean(axis=0)))
    scores = evaluate(
        sparse.csr_array(latents), holds, "sparse_probe", protocol="classic", shuffle=False
    ).scores
    for size in 1, 2, 5:
        model = LogisticRegression(C=1).fit(train[:, order[:size]], labels)
        assert scores[f"sparse_probe_{size}"] == model.score(latents[400:, order[:size]], holds[400:])


@pytest.mark.parametrize("rate", [0.05, 0.95])
def test_probes_balance_rare_and_common_concepts(rate):
    holds = np.random.default_rng(0).random(500) < rate
    assert evaluate(np.zeros(500), holds, "sparse_probe").scores["sparse_probe_1"] == 0.5
    assert evaluate(holds * 1.0, holds, "sparse_probe").scores["sparse_probe_5"] == 1


def test_ties_do_not_depend_on_where_a_latent_stands():
    rng = np.random.default_rng(0)
    for _ in range(5):
        latents, holds = rng.random((30, 40)) < 0.1, rng.random(30) < 0.5
        found = [
            evaluate(z, holds, ["concept_f1", "sparse_probe"]).scores for z in (latents, latents[:, ::-1])
        ]
        assert found[0] == found[1]


def planted(**faults):
    data = represented(
        Concepts(concepts=4, rate=0.1), SparseCode(latents=1024, unrelated=8, **faults), 4000, 0
    )
    return evaluate(data.code, data.factors.values).scores


def test_what_each_score_sees_of_the_planted_faults():
    clean, split, absorbed = planted(), planted(split=3), planted(absorbed=0.3)
    assert (clean["concept_f1"], clean["concept_splitting"], clean["sparse_probe_1"]) == (1, 1, 1)
    assert clean["mig"] > 0.9
    assert split["mig"] < 0.05
    # With precision 1 and recall r, F1 is 2 r / (1 + r).
    assert (split["concept_f1"], split["concept_splitting"]) == (pytest.approx(0.5, abs=0.04), 3)
    assert split["sparse_probe_1"] < split["sparse_probe_2"] < split["sparse_probe_5"] == 1
    assert absorbed["concept_f1"] == pytest.approx(1.4 / 1.7, abs=0.03)
    assert absorbed["concept_splitting"] == 1
    assert 0.5 < planted(missing=0.5)["concept_f1"] < 0.6  # another concept's latent earns the rate, 0.1
    dead = planted(dead=0.5)
    assert (dead["dead_share"], dead["concept_f1"]) == (0.5, 1)


@pytest.mark.parametrize("protocol", ["default", "classic"])
@pytest.mark.parametrize("seed", range(3))
def test_stored_values_give_the_dense_scores(seed, protocol, monkeypatch):
    monkeypatch.setattr(
        latents_module, "MOST_DENSE_BYTES", 8 * 600 * 6
    )  # a few columns fit, and the whole does not
    latents, factors, _ = leaky(seed, rows=600)
    dense, stored = (
        evaluate(given, factors, FROM_STORED_VALUES, protocol=protocol).scores
        for given in (latents, sparse.csr_array(latents))
    )
    del dense["mcc_weak"]
    assert stored == pytest.approx(dense, abs=1e-10)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name, own in catalogue().items() if Need.LATENTS in own.needs])
def test_every_metric_and_its_calibration_agree_on_sparse_and_dense_input(name):
    latents, factors, _ = leaky(7, width=6)
    calibrate = not catalogue()[name].fitted or name == "sparse_probe"
    dense, stored = (
        evaluate(form(latents), factors, name, calibrate=calibrate, peers=[form(latents**2)], workers=1)
        for form in (np.array, sparse.csc_array)
    )
    assert stored.skipped == dense.skipped
    for ours, theirs in zip(stored.rows, dense.rows, strict=True):
        for part in "value", "chance", "ideal", "low", "high":
            assert getattr(ours, part) == pytest.approx(getattr(theirs, part), abs=1e-9), (ours, part)


@pytest.mark.slow
def test_a_wide_code_gets_metrics_and_tables_that_suit_it():
    data = represented(Concepts(concepts=2), SparseCode(latents=2**18, unrelated=2), 1000, 0)
    code, factors = data.code, data.factors.values
    own = [f"z{latent}" for latent in (code.values.T @ factors).argmax(axis=0)]
    report = evaluate(code, factors)
    assert [*report.options] == ["concept_f1", "sparse_probe", "mig", "sparsity"]
    assert [*evaluate(code).scores] == ["l0", "dead_share"]
    table = report.artifacts["mi_matrix"]
    assert len(table.rows) <= 256
    assert [table.rows[row] for row in table.values.argmax(axis=0)] == own
    assert report.artifacts["concept_latents"].rows == [f"f0=1: {own[0]}", f"f1=1: {own[1]}"]
    assert "2.1 GB" in evaluate(code, factors, "dci").skipped["dci"]


def test_the_ideal_level_is_that_of_one_latent_per_concept():
    latents, factors, concepts = leaky(0)
    levels = evaluate(latents, factors, ["concept_f1", "sparsity"], calibrate=True).calibration
    assert (levels["concept_f1"].ideal, levels["concept_splitting"].ideal) == (1, 1)
    assert levels["l0"].ideal == pytest.approx(concepts.sum(axis=0).mean())


def test_of_two_words_the_last_is_the_concept():
    pets = np.array(["cat", "cat", "dog"] * 15)
    result = evaluate((pets == "dog") * 1.0, pets, "concept_f1")
    assert result.scores["concept_f1"] == 1
    assert "worded_concept" in note_codes(result)


@pytest.mark.slow
def test_a_code_too_large_to_be_dense_is_calibrated():
    data = represented(Concepts(concepts=2), SparseCode(latents=2**18, split=2, unrelated=2), 1000, 0)
    report = evaluate(data.code, data.factors.values, calibrate=True, workers=1)
    for score in "mig", "concept_f1", "sparse_probe_2":
        levels = report.calibration[score]
        assert levels.low <= report.scores[score] <= levels.high
        assert levels.chance < 0.6 < levels.ideal


def test_the_blind_spots_that_the_guide_names():
    rng, rows = np.random.default_rng(0), np.arange(100_000)
    assert evaluate(1 + rng.random(100_000), rows % 2, "concept_f1").scores["concept_f1"] == pytest.approx(
        2 / 3, abs=0.01
    )
    rare = rows % 100 == 0
    loose = evaluate(1.0 * (rare | (rng.random(len(rows)) < 0.1)), rare, ["concept_f1", "sparse_probe"])
    assert loose.scores["concept_f1"] == pytest.approx(0.17, abs=0.02)
    assert loose.scores["sparse_probe_1"] == pytest.approx(0.95, abs=0.02)
    code = Latents.from_top_k(rng.integers(4096, size=(500, 8)), np.ones((500, 8)), 4096)
    assert evaluate(code).scores["dead_share"] == pytest.approx(0.38, abs=0.02)
