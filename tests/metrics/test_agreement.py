from itertools import permutations

import numpy as np
import pytest
from scipy.sparse import csr_array

from pipeline import Latents, evaluate
from pipeline.core import Context, InputError, Representation
from pipeline.metrics import catalogue

RNG = np.random.default_rng(0)
LATENTS = RNG.standard_normal((600, 16))


def agreement(latents, *peers, **roles):
    return evaluate(latents, metrics="agreement", peers=peers, **roles)


def unbiased_hsic(first, second):
    """The mean over all 4-tuples of different rows, as Song et al. define it."""
    left, right = first @ first.T, second @ second.T
    tuples = permutations(range(len(first)), 4)
    return np.mean([left[i, j] * (right[i, j] + right[k, m] - 2 * right[i, k]) for i, j, k, m in tuples])


@pytest.mark.parametrize("width", [3, 40])
def test_cka_is_the_ratio_of_u_statistics_dense_or_sparse(width):
    first = LATENTS[:9, :width].clip(0) if width == 3 else RNG.standard_normal((9, width)).clip(0)
    second = np.c_[first + RNG.standard_normal(first.shape), RNG.standard_normal(9)].clip(0)
    scale = np.sqrt(unbiased_hsic(first, first) * unbiased_hsic(second, second))
    for form in (np.array, csr_array):
        assert agreement(form(first), form(second)).scores["cka"] == pytest.approx(
            unbiased_hsic(first, second) / scale
        )


def test_peer_mcc_is_the_best_training_permutation_on_the_held_out_rows():
    first, test = LATENTS[:, :3], np.arange(600) >= 400
    second = LATENTS[:, :4] @ RNG.standard_normal((4, 4))
    first, second = first.clip(0), second.clip(0)
    trained, held_out = (np.corrcoef(first[rows].T, second[rows].T)[:3, 3:] for rows in (~test, test))
    best = max(permutations(range(4), 3), key=lambda order: np.abs(trained[range(3), order]).sum())
    expected = (np.sign(trained) * held_out)[range(3), best].sum() / 4  # one latent has no partner
    for pair in ((first, second), (csr_array(first), csr_array(second)), (first, csr_array(second))):
        assert agreement(*pair, test_rows=test).scores["peer_mcc"] == pytest.approx(expected)


def test_a_rotation_keeps_only_cka_and_a_signed_permutation_keeps_both():
    rotated, permuted = LATENTS @ np.linalg.qr(RNG.standard_normal((16, 16))).Q, -LATENTS[:, ::-1]
    report = agreement(LATENTS, rotated, permuted)
    (rotation, permutation) = report.artifacts["agreement"].values
    assert (rotation[0], *permutation) == pytest.approx((1, 1, 1))
    assert rotation[1] < 0.55
    assert report.scores["peer_mcc"] == pytest.approx((rotation[1] + 1) / 2)


def test_wide_noise_agrees_with_nothing_even_through_a_shared_stray_row():
    first, second = RNG.standard_normal((2, 200, 800))
    first[0] = second[0] = 1e6
    assert list(agreement(first, second).scores.values()) == pytest.approx([0, 0], abs=0.03)


def test_collapsed_latents_are_not_matched():
    def model(spare):
        return Latents.of(np.c_[LATENTS[:, :2], 0.01 * spare], np.tile([-4.0, -4, 0], (600, 1)))

    assert agreement(model(LATENTS[:, 2]), model(LATENTS[:, 3])).scores["peer_mcc"] == pytest.approx(1)


@pytest.mark.parametrize("name", ["agreement", "udr"])
def test_a_peer_of_other_rows_is_an_error_that_names_it(name):
    peer = Representation.of(LATENTS[:500], source="runs/b.npz")
    with pytest.raises(InputError, match=r"runs/b\.npz has 500 rows"):
        catalogue()[name](Context(Representation.of(LATENTS, peers=lambda count: [peer])))
    assert name in evaluate(LATENTS, metrics=name).skipped


def test_a_latent_without_a_partner_counts_0():
    latents = np.random.default_rng(0).standard_normal((300, 4))
    for ours, theirs in (latents, latents[:, :1]), (latents[:, :1], latents):
        assert evaluate(ours, metrics="agreement", peers=[theirs]).scores["peer_mcc"] == pytest.approx(0.25)


@pytest.mark.parametrize("seed", range(3))
def test_models_that_hold_only_the_group_do_not_agree(seed):
    rng = np.random.default_rng(seed)
    donor = rng.integers(30, size=600)
    first, second = rng.standard_normal((2, 30, 50))[:, donor] + 0.1 * rng.standard_normal((2, 600, 50))
    rotated = first @ np.linalg.qr(rng.standard_normal((50, 50))).Q
    cka = [evaluate(first, None, "agreement", peers=[peer], groups=donor) for peer in (second, rotated)]
    assert [report.scores["cka"] for report in cka] == [pytest.approx(0, abs=0.12), pytest.approx(1)]


def test_peers_of_a_wide_code_get_agreement_but_no_lasso():
    wide = csr_array((np.ones(200), (np.arange(200), np.arange(200) % 10)), shape=(200, 5000))
    assert [*evaluate(wide, peers=[wide]).options] == ["sparsity", "agreement"]
    assert [*evaluate(LATENTS, peers=[LATENTS]).options] == ["unsupervised", "udr", "agreement"]
