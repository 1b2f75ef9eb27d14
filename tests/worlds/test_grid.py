import numpy as np
import pytest
from sklearn.metrics import mutual_info_score

from pipeline.core import InputError, Kind
from pipeline.encoders.stock import Disentangled
from pipeline.worlds.grid import Grid
from tests.stages import represented

SIZES = {
    "dsprites": [3, 6, 40, 32, 32],
    "shapes3d": [10, 10, 10, 8, 4, 15],
    "mpi3d": [6, 6, 2, 3, 3, 40, 40],
    "cars3d": [4, 24, 183],
    "smallnorb": [5, 5, 9, 18, 6],
}


@pytest.mark.parametrize("preset", SIZES)
def test_presets_are_discrete_on_the_unit_interval(preset):
    factors = represented(Grid(preset), Disentangled(), 3000, 0).factors
    for column, size in zip(factors.values.T, SIZES[preset], strict=True):
        np.testing.assert_allclose(np.unique(column), np.linspace(0, 1, size))
    assert set(factors.kinds) == {Kind.DISCRETE}


@pytest.mark.parametrize(
    ("sigma", "correlation", "information"),
    [(0.1, 0.950, 1.078), (0.2, 0.808, 0.500), (0.4, 0.455, 0.114), (0.7, 0.188, 0.018)],
)
def test_the_pair_follows_the_exact_law_of_an_8_by_15_grid(sigma, correlation, information):
    world = Grid("shapes3d", sigma=sigma, pair=[5, 3])
    values = world.sample(100_000, np.random.default_rng(0))
    assert world.facts(values)["realised_correlation"] == pytest.approx(correlation, abs=0.01)
    steps = (values[:, [3, 5]] * [7, 14]).round()
    assert mutual_info_score(*steps.T) == pytest.approx(information, abs=0.01)
    assert np.abs(np.corrcoef(values.T)[0, 1:]).max() < 0.015


@pytest.mark.parametrize("options", [{"pair": [1, 1]}, {"pair": [0, 5]}, {"sizes": [4], "sigma": 0.2}])
def test_a_pair_must_be_two_of_the_factors(options):
    with pytest.raises(InputError, match="two different factors"):
        Grid(**options)


def test_correlation_lowers_mig_but_not_the_published_dmig(cli):
    world = ["world=grid", "world.sizes=[5,5]", "world.sigma=0.2", "encoder.noise=0"]
    assert cli(*world, "metric=[mig,dmig_published]", "name=grid").code == 0
    scores = {row["score"]: float(row["value"]) for row in cli.rows("grid")}
    assert scores["dmig_published"] == pytest.approx(1)
    assert scores["mig"] < 0.8


def test_classes_are_named_by_their_levels():
    factors = represented(Grid(sizes=[4, 3]), Disentangled(), 200, 0).factors
    assert factors.class_names(0) == ["0", "1", "2", "3"]
