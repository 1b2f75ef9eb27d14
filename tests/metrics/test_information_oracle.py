"""Each metric's default equals its formula applied to the brute-force estimator's matrices."""

from functools import cache
from itertools import permutations

import numpy as np
import pytest
from scipy import sparse
from scipy.stats import entropy

from pipeline import evaluate
from pipeline.core import Context, Representation
from tests.metrics import information_oracle as oracle

ROWS = 303  # odd, and no multiple of the folds or the bins
ASSIGNMENT = [0, 2, 1]
EXACT = {"abs": 1e-6}


@cache
def mixed():
    """Long-tailed, tied, mostly zero and stray latents of a continuous, an uneven and a binary factor."""
    rng = np.random.default_rng(5)
    factors = np.c_[rng.normal(size=ROWS), rng.binomial(5, 0.3, ROWS), rng.random(ROWS) < 0.2]
    mixing = [[1, 0.2, 0.2, 0.8, 0.1], [0.3, 0.2, 1, 0.5, 0.4], [0.8, 4, 0.5, 1, 2]]
    latents = factors @ mixing + 0.2 * rng.normal(size=(ROWS, 5))
    latents[:, 0] = np.exp(2 * latents[:, 0])
    latents[:, 1] *= latents[:, 1] > 0.7
    latents[:, 3] = latents[:, 3].round(1)
    latents[17, 1:3] = 1e4, -1e4
    return latents, factors


@cache
def matrices():
    return oracle.matrices(*mixed())


def leaders(chosen, scored):
    """The scored entries of the two largest chosen ones along axis 1, as means over the folds."""
    return np.take_along_axis(scored, np.argsort(-chosen, axis=1)[:, :2], axis=1).mean(axis=0)


def score(metric, **options):
    return evaluate(*mixed(), {metric: options}).scores[metric]


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("test_rows", [None, np.arange(ROWS) % 4 == 0], ids=["folds", "test rows"])
def test_mig_and_its_matrix(form, test_rows):
    latents, factors = mixed()
    chosen, scored, entropies = (
        matrices() if test_rows is None else oracle.matrices(latents, factors, 24, test_rows)
    )
    top, runner_up = leaders(chosen, scored) / entropies
    report = evaluate(form(latents), factors, "mig", test_rows=test_rows)
    assert list(report.per_factor["mig"].values()) == pytest.approx(top - runner_up, **EXACT)
    assert report.artifacts["mi_matrix"].values == pytest.approx(
        scored.mean(axis=0).clip(0, entropies), **EXACT
    )


def test_mig_sup_and_dcimig():
    chosen, scored, entropies = matrices()
    top, runner_up = leaders((chosen / entropies).mT, (scored / entropies).mT)
    assert score("mig_sup") == pytest.approx(np.mean(top - runner_up), **EXACT)
    offered = 0
    for fold, factor in np.ndindex(5, 3):
        offers = [
            (train[factor] - train[second], test[factor] - test[second])
            for train, test in zip(chosen[fold], scored[fold], strict=True)
            for second, first in [train.argsort()[-2:]]
            if first == factor
        ]
        offered += max(offers, default=(0, 0))[1] / 5
    assert score("dcimig") == pytest.approx(offered / entropies.sum(), **EXACT)


def test_xmig_matches_on_the_training_rows():
    terms = []
    for chosen, scored in zip(*matrices()[:2], strict=True):
        order = max(permutations(range(5), 3), key=lambda order, chosen=chosen: chosen[order, range(3)].sum())
        spare = np.delete(range(5), order)
        terms.append(scored[order, range(3)] - scored[spare[chosen[spare].argmax(axis=0)], range(3)])
    assert score("xmig") == pytest.approx(np.mean(terms / matrices()[2]), **EXACT)


def test_dlig_and_the_published_dmig():
    (chosen, scored, entropies), factors = matrices(), mixed()[1]
    classes = [oracle.by_rank(factor, 24) for factor in factors.T]
    folds = Context(Representation.of(*mixed())).folds
    shared = [
        [
            np.mean([*oracle.by_fold(given, one, folds, place == 0)], axis=0)[2]
            for place, one in enumerate(classes)
        ]
        for given in classes
    ]
    left = entropies - np.maximum(shared, 0)
    dlig, dmig = np.empty((2, 5, 3, 3))
    for fold, factor in np.ndindex(5, 3):
        latent, train, test = ASSIGNMENT[factor], chosen[fold], scored[fold]
        other = max({0, 1, 2} - {factor}, key=train[latent].__getitem__)
        dlig[fold, factor] = test[latent, factor], test[latent, other], left[other, factor]
        rival = max(set(range(5)) - {latent}, key=train[:, factor].__getitem__)
        divisor = left[ASSIGNMENT.index(rival), factor] if rival in ASSIGNMENT else entropies[factor]
        dmig[fold, factor] = test[latent, factor], test[rival, factor], divisor
    for metric, terms in ("dlig", dlig), ("dmig_published", dmig):
        top, rival, divisor = terms.mean(axis=0).T
        expected = np.mean((top.clip(0, entropies) - rival.clip(0)) / divisor)
        assert score(metric, assignment=ASSIGNMENT) == pytest.approx(expected, **EXACT)


def test_scores_of_the_whole_matrix():
    _, scored, entropies = matrices()
    matrix = scored.mean(axis=0).clip(0, entropies)
    columns, shares = matrix / matrix.sum(axis=0), matrix / entropies
    scores = evaluate(*mixed(), {"med": {"bins": 24}, "modularity": {}, "infomec": {}}).scores
    del scores["info_e"]
    assert scores == pytest.approx(
        {
            "med": sum(row.sum() / 3 * (1 - entropy(row, base=3)) for row in columns),
            "modularity": np.mean([1 - (row @ row / row.max() ** 2 - 1) / 2 for row in matrix]),
            "info_m": np.mean((shares.max(axis=1) / shares.sum(axis=1) - 1 / 3) / (1 - 1 / 3)),
            "info_c": np.mean((shares.max(axis=0) / shares.sum(axis=0) - 1 / 5) / (1 - 1 / 5)),
        },
        **EXACT,
    )


def test_class_match():
    latents, factors = mixed()
    labels = factors[:, 1].clip(max=2)
    chosen, scored, entropies = oracle.matrices(latents, np.eye(3)[labels.astype(int)], bins=10)
    orders = [
        max(permutations(range(5), 3), key=lambda order, one=one: one[order, range(3)].sum())
        for one in chosen / entropies
    ]
    matched = np.mean([one[order, range(3)] for one, order in zip(scored, orders, strict=True)], axis=0)
    top, runner_up = leaders(chosen, scored) / entropies
    expected = {"lms": np.mean(matched / entropies), "msas": top.mean(), "msgs": np.mean(top - runner_up)}
    assert evaluate(latents, labels, "class_match").scores == pytest.approx(expected, **EXACT)


def test_the_information_between_latents():
    latents = np.random.default_rng(0).normal(size=(ROWS, 2)) @ [[1, 1, 0.2], [0, 0.5, 1]]
    bins, everything = [oracle.by_rank(latent, 24) for latent in latents.T], [(np.arange(ROWS),) * 2]
    expected = np.mean([next(oracle.by_fold(*pair, everything, True))[2] for pair in permutations(bins, 2)])
    assert evaluate(latents).scores["latent_mutual_information"] == pytest.approx(expected, **EXACT)
