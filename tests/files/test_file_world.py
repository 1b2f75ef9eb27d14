from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.core import Encoder, InputError, Model, Reads
from pipeline.encoders.recorded import Recorded
from pipeline.worlds.file import File
from tests.files.samples import BOTH, FACTORS, IDS, LATENTS, ORDER, ROWS, F, Z, assert_clean, read
from tests.stages import represented

LOGVAR = -np.abs(Z[::-1])


def represent(path, **options):
    return represented(File(path=path, **options), Recorded(), samples=0, seed=0)


def save_npz(name, rows):
    np.savez(name, z=Z[rows], y=F[rows], ids=IDS.to_numpy(str)[rows])


PEER_SAVERS = {
    "csv": lambda name, rows: LATENTS.set_axis(IDS).iloc[rows].to_csv(name),
    "tsv": lambda name, rows: BOTH.iloc[rows].to_csv(name, sep="\t", index_label="id"),
    "npz": save_npz,
}


@pytest.mark.parametrize("form", PEER_SAVERS)
@pytest.mark.parametrize("rows", [np.arange(ROWS), ORDER[:50]])
def test_peers_are_joined_by_their_ids(form, rows):
    PEER_SAVERS[form](f"a.{form}", rows)
    PEER_SAVERS[form](f"b.{form}", ORDER[::-1])
    [peer] = represent(f"a.{form}", peers=[f"b.{form}"]).peers(1)
    np.testing.assert_array_equal(peer.code.values, Z[rows])
    assert [note.code for note in peer.notes] == ["peer_joined"]


def test_peers_are_joined_on_labels_of_any_name_but_not_on_ranks():
    np.savez("a.npz", latents=Z, spot=IDS.to_numpy(str), rank=ORDER)
    np.savez("b.npz", latents=Z[ORDER], spot=IDS.to_numpy(str)[ORDER])
    np.savez("c.npz", latents=Z, rank=ORDER[::-1])
    for peer in represent("a.npz", peers=["b.npz", "c.npz"]).peers(2):
        np.testing.assert_array_equal(peer.code.values, Z)


def test_peers_are_joined_although_their_factors_agree_in_any_order():
    order = np.argsort(np.arange(ROWS) // 20 - np.arange(ROWS) / 100)  # reversed within each class
    table = LATENTS.assign(label=np.arange(ROWS) // 20).set_axis(IDS)
    table.to_csv("a.csv")
    table.iloc[order].to_csv("b.csv")
    np.testing.assert_array_equal(represent("a.csv", peers=["b.csv"]).peers(1)[0].code.values, Z)
    np.testing.assert_array_equal(
        represent("a.csv", peers=["b.csv"], join=False).peers(1)[0].code.values, Z[order]
    )


def test_a_peer_that_lacks_a_row_is_named():
    save_npz("a.npz", np.arange(ROWS))
    save_npz("b.npz", np.arange(1, ROWS))
    with pytest.raises(InputError, match=r"The peer b\.npz .* 'cell-0'"):
        File(path="a.npz", peers=["b.npz"]).check(Recorded())


def test_a_peer_that_cannot_be_read_is_left_out():
    save_npz("a.npz", ORDER)
    save_npz("b.npz", ORDER)
    Path("broken.npz").write_text("no archive")
    world = File(path="a.npz", peers=["broken.npz", "absent.npz", "b.npz"])
    world.check(Recorded())
    assert all(path.exists() for path in world.input_files())
    [peer] = represented(world, Recorded(), 0, 0).peers(1)
    assert [note.partition(" is left out")[0] for note in peer.notes] == [
        "The peer broken.npz",
        "The peer absent.npz",
    ]


@pytest.mark.parametrize("picked", [None, [2, 0, 1, 3], [3, 1], [2]])
@pytest.mark.parametrize("first_number", [0, 1])
def test_log_variances_follow_their_latents_by_name(picked, first_number):
    logvars = {f"logvar{n + first_number}": LOGVAR[:, n] for n in (1, 3, 0, 2)}
    pd.DataFrame(Z).add_prefix("mu").assign(**logvars).join(FACTORS).to_csv("both.csv")
    data = represent("both.csv", latent_columns=picked and [f"mu{n}" for n in picked])
    np.testing.assert_array_equal(data.code.logvar, LOGVAR[:, picked or slice(None)])
    assert data.factors.names == tuple(FACTORS)


def test_log_variances_follow_the_rows_and_columns_that_are_kept():
    np.savez("m.npz", mu=Z, logvar=LOGVAR, y=np.where(F[7, 1] == F, np.nan, F))
    code = represent("m.npz", latent_columns=[3, 1], drop_missing=True).code
    mean, logvar = (np.delete(values, 7, axis=0)[:, [3, 1]] for values in (Z, LOGVAR))
    np.testing.assert_array_equal(code.logvar, logvar)
    np.testing.assert_allclose(code.kl, (mean**2 + np.exp(logvar) - 1 - logvar).mean(axis=0) / 2)


def test_log_variances_come_from_the_latents_own_group():
    np.savez("m.npz", **{"train/mu": -Z, "train/logvar": LOGVAR - 1, "test/mu": Z, "test/logvar": LOGVAR})
    np.testing.assert_array_equal(represent("m.npz", latent_key="test/mu").code.logvar, LOGVAR)


@pytest.mark.parametrize("name", ["both.csv", "m.npz", "gap.npz"])
def test_log_variances_that_do_not_fit_are_refused_only_where_they_are_read(name):
    BOTH.assign(logvar0=0.0, logvar1=0.0).to_csv("both.csv")
    np.savez("m.npz", mu=Z, logvar=LOGVAR[:, :2], y=F)
    np.savez("gap.npz", mu=Z, logvar=np.where(Z[7, 2] == Z, np.nan, LOGVAR), y=F)
    assert_clean(read(name))
    with pytest.raises(InputError, match=f"log-variance.*{name}|{name}.*log-variance"):
        read(name, drop_collapsed=True)


class FromPairs(Encoder):
    reads = Reads.PAIRS

    def fit(self, pairs, rng):
        first, second = pairs.draw(10, rng)
        return Model(lambda batch, rng: batch * np.mean(second / first))


def test_second_views_train_an_encoder_of_pairs():
    np.savez("m.npz", x=Z, shifted=np.where(Z[7, 2] == Z, np.nan, 2 * Z), y=F)
    with pytest.raises(InputError, match=r"world\.view_key"):
        File(path="m.npz").check(FromPairs())
    data = represented(File(path="m.npz", view_key="shifted", drop_missing=True), FromPairs(), 0, 0)
    np.testing.assert_array_equal(data.code.values, 2 * np.delete(Z, 7, axis=0))


@pytest.mark.parametrize(("mean", "logvar"), [("mu_{}", "logvar_{}"), ("{}_mean", "{}_log_var")])
def test_log_variances_with_labels_for_numbers(mean, logvar):
    means = pd.DataFrame(Z, columns=[mean.format(label) for label in "abcd"])
    logvars = pd.DataFrame(LOGVAR, columns=[logvar.format(label) for label in "abcd"])
    means.join([logvars.iloc[:, ::-1], FACTORS]).to_csv("both.csv")
    data = represent("both.csv", latent_columns=[mean.format("c"), mean.format("a")])
    np.testing.assert_array_equal(data.code.logvar, LOGVAR[:, [2, 0]])
    assert data.factors.names == tuple(FACTORS)
