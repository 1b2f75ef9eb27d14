import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import pipeline
from tests.files.samples import FACTORS, IDS, ORDER, ROWS, F, Z, assert_clean, read, refusal

PRINTERS = {
    "list": lambda row: str(row.tolist()),
    "nested list": lambda row: str([row.tolist()]),
    "tuple": lambda row: str(tuple(row.tolist())),
    "NumPy scalars": lambda row: str(list(row)),
    "NumPy's str": lambda row: np.array2string(row, precision=20, max_line_width=50),
    "NumPy's repr": lambda row: f"array({row.tolist()}, dtype=float64)",
    "tensor": lambda row: f"tensor({row.tolist()},\n       device='cuda:0', grad_fn=<SelectBackward0>)",
    "bare": lambda row: " ".join(map(str, row.tolist())),
}


@pytest.mark.parametrize("printer", PRINTERS)
@pytest.mark.parametrize("separator", [",", "\t", ";"])
def test_printed_vectors_are_latents(printer, separator):
    cells = list(map(PRINTERS[printer], Z))
    FACTORS.assign(embedding=cells).iloc[:, ::-1].to_csv("both.csv", sep=separator, index=False)
    assert_clean(read("both.csv", factor_columns=list(FACTORS)))
    np.save("f.npy", F)
    for header in (True, False):
        pd.Series(cells, name="activation").to_csv("z.csv", sep=separator, index=False, header=header)
        assert_clean(read("z.csv", "f.npy"))


def test_a_column_of_vectors_is_picked_by_its_name():
    FACTORS.assign(layer_12=Z.tolist(), layer_1=(-Z).tolist()).to_csv("both.csv")
    assert_clean(read("both.csv", latent_columns="layer_12", factor_columns=list(FACTORS)))


def test_printed_scalars_are_numbers():
    FACTORS.assign(count=[f"tensor({n})" for n in FACTORS["count"]], z=Z.tolist()).to_csv("both.csv")
    data = read("both.csv")
    assert_clean(data)
    assert data.factors.kinds[2] == "discrete"


def test_a_vector_longer_than_the_csv_modules_field():
    wide = np.random.default_rng(0).random((3, 8000))
    pd.DataFrame({"z": wide.tolist(), "y": list("aba")}).to_csv("both.tsv", sep="\t")
    np.testing.assert_array_equal(read("both.tsv").latents.values, wide)


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (str(np.ones(2000)), "was printed with '...'"),
        (str([0.5] * 500), "holds 500 values, but the first row holds 4"),
        ("[0.5, oops" + ", 0.5" * 500 + "]", "is not a vector of numbers"),
    ],
)
def test_a_bad_vector_is_located_and_never_quoted_whole(cell, cause):
    cells = [cell if row == 7 else str(values.tolist()) for row, values in enumerate(Z)]
    pd.DataFrame({"embedding": cells}).join(FACTORS).to_csv("both.csv", index=False)
    message = refusal("both.csv")
    assert f"row 9 (counting the file's first line as 1), column 'embedding' {cause}" in message
    assert len(message) < 200


def test_long_text_is_never_quoted_whole():
    FACTORS.assign(z0=Z[:, 0], z1=["words " * 999, *Z[1:, 1]]).to_csv("both.csv")
    assert len(refusal("both.csv")) < 400


@pytest.mark.parametrize(
    ("labels", "options"),
    [
        (["(255, 0)", "(0, 9)"], {}),
        (["[0,5]", "(5,10]"], {}),
        (["[255, 0]", "[0, 9]"], {"categorical": "colour"}),
    ],
)
def test_labels_that_look_like_vectors_stay_labels(labels, options):
    np.save("z.npy", Z)
    pd.DataFrame({"colour": labels * (ROWS // 2)}).to_csv("f.csv")
    assert read("z.npy", "f.csv", **options).factors.names == ("colour",)


@pytest.mark.parametrize(
    "latents",
    [
        pd.DataFrame({"embedding": Z.tolist()}),
        pd.Series(list(Z)),
        pd.Series(map(PRINTERS["tensor"], Z)),
        pd.DataFrame({"id": IDS, "embedding": list(Z)}).iloc[ORDER],
        pa.table({"z": pa.FixedShapeTensorArray.from_numpy_ndarray(np.ascontiguousarray(Z))}),
        pa.Table.from_pandas(pd.DataFrame(Z, IDS).iloc[ORDER]),
    ],
)
def test_the_library_spreads_vectors_too(latents):
    scores = pipeline.evaluate(latents, FACTORS.set_axis(IDS), metrics="mig").scores
    assert scores == pytest.approx(pipeline.evaluate(Z, F, metrics="mig").scores, abs=1e-12)


def test_a_record_array_with_a_field_of_vectors():
    records = np.zeros(ROWS, dtype=[("z", float, (4,))])
    records["z"] = Z
    np.savez("m.npz", latents=records, factors=F)
    assert_clean(read("m.npz"))
