"""The frames behind the figures are checked for their numbers, and each figure is drawn once."""

from itertools import product
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from PIL import Image
from scipy import stats

from pipeline.core import Table
from pipeline.report import ReportOptions, draw_summary, draw_table
from pipeline.report.analysis import analyse
from pipeline.report.cell_figures import Lineup, agreement_matrices
from pipeline.report.study_figures import rank_correlations, study_runs, variance_shares
from pipeline.results.cells import write_artifact
from tests.report.stored import report, run, seeds, store, study, with_cells

ODD_NAMES = ["$\\bad{", "_hidden", "形状 β", "a name that goes on " * 4]
FIELDS = list(product(ODD_NAMES[:2], [1, 4, 16], range(3)))


def random_study(steps=(None,)):
    rng = np.random.default_rng(0)
    return {(*at, step): {"mig": rng.random(), "error": rng.random()} for at in FIELDS for step in steps}


def with_tables(results, tables):
    for cell in with_cells(results, lambda cell: {}).manifest.cells:
        for stem, table in tables(cell).items():
            write_artifact(results.cell_folder(cell), stem, table)
    return results


def drawn(made):
    return {path.stem for path in made.folder.glob("*.pdf")}


def test_rank_correlations_are_scipys():
    values = random_study()
    runs, _ = study_runs(analyse([store(study(values))], ReportOptions()))
    expected = stats.spearmanr([list(scores.values()) for scores in values.values()]).statistic
    assert rank_correlations(runs).iloc[1, 0] == pytest.approx(expected)


def test_variance_shares_are_the_gains_in_r_squared_of_least_squares():
    values = dict(list(random_study().items())[1:])
    mig = np.array([scores["mig"] for scores in values.values()])

    def explained(fields):
        design = np.array([[at[:fields] == other[:fields] for other in values] for at in values], float)
        return (design @ np.linalg.lstsq(design, mig)[0]).var() / mig.var()

    shares = variance_shares(study_runs(analyse([store(study(values))], ReportOptions()))[0])
    assert shares.iloc[0].tolist() == pytest.approx(
        [explained(1), explained(2) - explained(1), 1 - explained(2)]
    )


def test_a_wide_matrix_keeps_every_concept_and_its_best_latent():
    values = np.random.default_rng(0).random((200, 13)) * np.logspace(0, -6, 13)
    table = Table(
        values, [f"z{n}" for n in range(200)], [f"cell_type=CD8+ Cytotoxic T {n}" for n in range(13)]
    )
    results = with_tables(store(seeds([0.5])), lambda cell: {"mi_matrix": table})
    (matrix,) = Lineup(analyse([results], ReportOptions())).matrices("mi_matrix").values()
    assert list(matrix.index) == table.columns
    assert list(matrix.idxmax(axis="columns")) == [f"z{n}" for n in values.argmax(axis=0)]


def agreeing_files():
    closeness = {"a": 0.1, "b": 0.2, "c": 0.4}
    runs = [
        run({"mig": x}, "recorded", world="file", world__path=f"{name}.npz") for name, x in closeness.items()
    ]

    def tables(cell):
        peers = [name for name in closeness if f"{name}.npz" != cell.role("run")]
        values = [[closeness[peer] + closeness[cell.role("run")[0]], 0] for peer in peers]
        return {"agreement": Table(np.array(values), [f"{peer}.npz" for peer in peers], ["cka", "peer_mcc"])}

    return with_tables(store(runs), tables)


def test_agreement_is_a_matrix_of_models_by_models():
    matrix = agreement_matrices(analyse([agreeing_files()], ReportOptions()))["CKA"]
    assert list(matrix.index) == list(matrix.columns) == ["c", "b", "a"]
    np.testing.assert_allclose(matrix, [[np.nan, 0.6, 0.5], [0.6, np.nan, 0.3], [0.5, 0.3, np.nan]])


def test_a_summary_needs_a_number_to_draw():
    assert not draw_summary(store(seeds(["task"], "level")), Path("summary.png"))
    assert not Path("summary.png").exists()


def test_single_seeds_and_skipped_scores_draw_nothing_misleading():
    values = {
        ("a", beta, 0, None): {"mig": 0.1, "error": {"status": "skipped", "reason": "no"}} for beta in (1, 2)
    }
    assert drawn(report(study(values), figures=["seeds", "correlations", "variance", "curves"])) == set()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("results", "options", "names"),
    [
        (
            lambda: study(random_study((0, 10, 1000))),
            {},
            {"effect", "curves", "seeds", "variance", "correlations"},
        ),
        (
            lambda: study(random_study()),
            {"x": "run.method", "figures": ["heatmap"], "scatter": ["mig", "error"]},
            {"effect", "heatmap", "scatter"},
        ),
        (
            lambda: seeds([0.1, 0.2]) + [run({"mig": x}, "b", encoder__beta=x) for x in (0.1, 0.2)],
            {},
            {"scores"},
        ),
        (agreeing_files, {}, {"scores", "agreement"}),
    ],
)
def test_the_figures_that_suit_the_results_are_drawn_whatever_their_names(results, options, names):
    assert drawn(report(results(), **{"figures": None} | options)) == names


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["heatmap", "bars", "lines"])
@pytest.mark.parametrize("shape", [(4, 4), (300, 50), (0, 2), (1, 1)])
def test_any_table_is_drawn_whatever_its_names(kind, shape):
    values = np.random.default_rng(0).normal(size=shape)
    values[:1, :1] = np.nan
    rows, columns = ([*ODD_NAMES, *map(str, range(size))][:size] for size in shape)
    draw_table(Table(values, rows, columns, ODD_NAMES[0], figure=kind), Path("table.png"))
    assert Image.open("table.png").convert("L").getextrema()[0] < 128


@pytest.mark.slow
def test_every_file_has_the_same_bytes_whatever_the_time_or_matplotlibrc(monkeypatch):
    def files():
        folder = report(study(random_study()), figures=["scores", "heatmap", "seeds"]).folder
        return {path.name: path.read_bytes() for path in folder.iterdir()}

    first = files()
    monkeypatch.setenv("SOURCE_DATE_EPOCH", "86400")
    with matplotlib.rc_context({"font.size": 20, "axes.grid": True}):
        assert files() == first


def test_a_concept_that_is_split_keeps_both_its_latents_in_the_picture():
    values = np.vstack([np.eye(12), np.zeros((30, 12))])
    values[20, 0] = 0.9
    table = Table(values, [f"z{row}" for row in range(42)], list("abcdefghijkl"), "MI")
    results = with_tables(store([run({"mig": 0.5})]), lambda cell: {"mi_matrix": table})
    (matrix,) = Lineup(analyse([results], ReportOptions())).matrices("mi_matrix").values()
    assert matrix.loc["a"].nlargest(2).to_dict() == {"z0": 1, "z20": 0.9}
