"""Latents as users pass them: sparse, as tensors, with log-variances and with peers."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from pipeline import evaluate
from pipeline.core import Factors, InputError, Latents, NotApplicable, Representation
from pipeline.estimators.collapse import collapsed

DENSE = np.array([[0, 1.5, 0, 0], [-2, 0, 0, 0], [0, 3, 0, 4]])


def untidy():
    """DENSE, with a stored zero, a repeated entry, two that cancel and indices out of order."""
    values, columns = [1, 0, 0.5, 5, -2, -5, 4, 3], [1, 0, 1, 2, 0, 2, 3, 1]
    return sparse.csr_matrix((values, columns, [0, 3, 6, 8]), shape=DENSE.shape)


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "bsr", "dia"])
def test_untidy_sparse_input_equals_its_dense_form(layout):
    given = untidy().asformat(layout)
    before = given.data.copy()
    code = Latents.of(given)
    assert code.is_sparse
    assert (code.stored, code.names) == (4, ("z0", "z1", "z2", "z3"))
    np.testing.assert_array_equal(code.dense, DENSE)
    np.testing.assert_array_equal(given.data, before)


def test_top_k_and_sparse_frames_stay_sparse():
    top = Latents.from_top_k([[1, 1], [2, 0], [3, 1]], np.float16([[1, 0.5], [0, -2], [4, 3]]))
    frame = Latents.of(pd.DataFrame(DENSE, columns=list("abcd")).astype(pd.SparseDtype(float, 0)))
    for code in top, frame:
        assert code.is_sparse
        np.testing.assert_array_equal(code.dense, DENSE)
    assert frame.names == tuple("abcd")
    assert Latents.from_top_k([[1], [0]], [[1], [1]], width=9).shape == (2, 9)


def test_rows_and_columns_of_sparse_latents_keep_their_names():
    part = Latents.of(untidy()).take(np.array([2, 0, 2])).select(np.array([3, 1])).select(np.array([0]))
    assert part.is_sparse
    assert list(part.names) == ["z3"]
    np.testing.assert_array_equal(part.dense, [[4], [0], [4]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Latents.of(sparse.csr_array([[0, 0], [0, np.nan]])), "'z1' has a missing value .* row 1"),
        (lambda: Latents.of(sparse.csr_array(([1.0], [7], [0, 1, 1]), shape=(2, 3))), "out of range"),
        (lambda: Latents.of(sparse.csc_array(([1.0], [-1], [0, 1, 1]), shape=(2, 2))), "out of range"),
        (lambda: Latents.of(sparse.csr_array([[1j]])), "real numbers"),
        (lambda: Latents.from_top_k([[0], [5]], [[1], [1]], 5), "index 5 in row 1 .* out of range"),
        (lambda: Latents.from_top_k([[-1]], [[1]]), "out of range"),
        (lambda: Latents.from_top_k([[0.5]], [[1]]), "swapped"),
        (lambda: Latents.from_top_k([[0, 1]], [[1]]), "shape"),
        (lambda: Latents.of(DENSE, DENSE[:, :1]), r"log-variances .* shape \(3, 1\)"),
        (lambda: Latents.of(DENSE, np.where(DENSE > 3, -np.inf, 0)), "log-variance of 'z3' has an infinite"),
        (lambda: Latents.from_top_k([[0]], [[1]], 2.5), "width .* whole number"),
        (lambda: evaluate(SimpleNamespace(obsm={})), "parts of an AnnData"),
        (lambda: evaluate(DENSE, peers=DENSE), "must be a list"),
        (lambda: evaluate(DENSE, peers=[DENSE, DENSE[:2]]), r"peers\[1\] has 2 rows"),
        (lambda: evaluate(pd.DataFrame(DENSE), logvar=pd.DataFrame(DENSE)[::-1]), "another order"),
        (lambda: evaluate(0 * DENSE, drop_collapsed=True), "Every latent is collapsed"),
    ],
)
def test_bad_input_names_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_latents_too_large_to_be_dense_give_the_memory_and_the_option():
    code = Latents.of(sparse.eye_array(50_000, 16_384))
    with pytest.raises(NotApplicable, match=r"6\.6 GB.*world\.latent_columns"):
        _ = code.dense


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Sparse")
def test_tensors_of_any_precision_and_layout():
    torch = pytest.importorskip("torch")
    for dtype in torch.bfloat16, torch.float16, torch.float64:
        tensor = torch.tensor(DENSE, dtype=dtype, requires_grad=True)
        for given in tensor, list(tensor), tensor.to_sparse(), tensor.to_sparse_csr(), tensor.to_sparse(1):
            code = Latents.of(given)
            np.testing.assert_array_equal(code.dense, DENSE)
            assert code.is_sparse == (given is not tensor and not isinstance(given, list))
        np.testing.assert_array_equal(Factors.of(tensor.to_sparse()).values, DENSE)


def test_log_variances_decide_what_is_collapsed():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(500, 2))
    means = np.c_[factors, 0.1 * factors[:, 0]]
    logvar = np.tile([-4.0, -4.0, 0.0], (500, 1))
    report = evaluate(means, factors, "mig", logvar=logvar, drop_collapsed=True)
    assert report.scores == evaluate(factors, factors, "mig").scores
    assert "Collapsed latents dropped (mean KL at most 0.01): z2." in report.notes
    assert not any("variances" in warning for warning in report.warnings)
    assert evaluate(means, factors, "mig", logvar=np.exp(logvar)).scores  # which does not read them
    for reading in ({"metrics": "mig_posterior"}, {"drop_collapsed": True}, {"peers": [means]}):
        with pytest.raises(ValueError, match="look like variances"):
            evaluate(means, factors, logvar=np.exp(logvar), **reading)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_rare_and_small_latents_are_not_collapsed(form):
    rng = np.random.default_rng(0)
    wide, factor, noise = rng.normal(size=(3, 5000))
    once = np.arange(5000) == 17
    latents = np.c_[wide, 0.01 * factor, 0.01 * noise, 0.1 * once, 0 * wide, 0 * wide + 3]
    marks = collapsed(Latents.of(form(latents)), Factors.of(factor))
    assert marks.tolist() == [False, False, True, False, True, True]


def test_peers_give_udr():
    latents = np.random.default_rng(0).normal(size=(400, 3))
    udr = {"udr": {"similarity": "spearman"}}
    report = evaluate(latents, metrics=udr, peers=[-latents[:, ::-1]], protocol="classic")
    rank = np.abs(pd.DataFrame(latents).corr("spearman").to_numpy())
    assert report.scores["udr"] == pytest.approx(np.mean(1 / rank.sum(axis=0)))
    assert "udr" in evaluate(latents, peers=[latents]).scores


def test_taking_rows_takes_them_of_every_part():
    peer = Representation.of(2 * DENSE)
    whole = Representation.of(
        Latents.of(DENSE, -DENSE), DENSE[:, 1], inputs=DENSE, peers=lambda count: [peer]
    )
    part = whole.take(np.array([2, 0]))
    for found in part.code.dense, -part.code.logvar, part.inputs[:], part.peers(1)[0].code.dense / 2:
        np.testing.assert_array_equal(found, DENSE[[2, 0]])
    assert part.factors.values.ravel().tolist() == [3, 1.5]
