"""Files as other tools saved them, scored through the file world."""

from pathlib import Path

import pytest

import pipeline
from pipeline.encoders.recorded import Recorded
from pipeline.worlds.file import File
from tests.stages import represented

SAVED = Path(__file__).parent / "saved"
BOTH_LABELS = {"mig": 0.9478}


def case(path, factors=None, expected=BOTH_LABELS, needs=None, **options):
    marks = [pytest.mark.slow] if needs else []
    return pytest.param(path, factors, options, expected, needs, id=f"{path} {factors or ''}", marks=marks)


@pytest.mark.parametrize(
    ("path", "factors", "options", "expected", "needs"),
    [
        case("h5ad-with-table/cells.h5ad", "meta.csv", {"mcc_pearson": 0.9818}, "anndata"),
        case(
            "h5ad-obs-factors/cells.h5ad",
            needs="anndata",
            latent_key="obsm/X_scVI",
            factor_columns=["shape", "colour"],
        ),
        case(
            "h5ad-obs-factors/gaps.h5ad",
            None,
            {"mig": 0.9115, "sap": 0.9765},
            "anndata",
            factor_columns="shape",
            drop_missing=True,
        ),
        case("h5ad-old-layout/old.h5ad", needs="anndata", factor_columns="*"),
        case("h5ad-old-layout/old.h5ad", needs="anndata", latent_key="obsm/X_pca", factor_key="obs"),
        case("spaces-with-text/z.npy", "labels.txt"),
        case("spaces-with-text/pcs.txt", "labels.txt"),
        case("comment-lines/z.csv", "labels.csv", {"mig": 0.9330}),
        case("comment-lines/z.npy", "labels.csv", {"mig": 0.9330}),
        case("rare-latent/sae.npz", None, {"mig": 0.9729}, drop_collapsed=True),
        case("sparse-npz/codes.npz", "on.npy", {"mig": 0.9729}),
        case("gzip-table/z.csv.gz", "labels.tsv.gz"),
        case("vectors-in-cells/lists.csv"),
        case("other-formats/model.mat"),
        case("other-formats/z.safetensors", "labels.csv", needs="safetensors"),
    ],
)
def test_the_score(path, factors, options, expected, needs):
    if needs:
        pytest.importorskip(needs)
    path = SAVED / path
    world = File(path=str(path), factors=factors and str(path.parent / factors), **options)
    data = represented(world, Recorded(), samples=0, seed=0)
    metrics = [name.partition("_")[0] for name in expected]
    report = pipeline.evaluate(
        data.code, data.factors.values, metrics, protocol="classic", factor_kinds=data.factors.kinds
    )
    assert {name: report.scores[name] for name in expected} == pytest.approx(expected, abs=5e-5)
