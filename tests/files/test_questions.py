"""Through the command line: a file that could be read two ways stops with its cure, and others are read."""

import json
import struct
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy.io import savemat

import pipeline
from tests.files.samples import BOTH, FACTORS, LATENTS, ORDER, ROWS, F, Z, read

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_workers", "no_report")]


@pytest.fixture
def score(cli):
    def run(*words):
        return cli(
            "score",
            *words,
            "metric=mig",
            "calibrate=false",
            "figures=false",
            "report.figures=[]",
            "--name",
            "x",
        )

    return run


@pytest.fixture
def scores_as(cli, score):
    """Asserts that a command scores what the library gives for these arrays."""

    def check(latents, factors, *words):
        outcome = score(*words)
        assert outcome.code == 0, outcome.err
        expected = pipeline.evaluate(latents, factors, "mig").scores["mig"]
        assert float(cli.rows("x")[0]["value"]) == pytest.approx(expected, abs=1e-9)

    return check


@pytest.fixture
def question(score):
    """Returns the message of a command that stops before any work."""

    def ask(*words):
        outcome = score(*words)
        assert (outcome.code, Path("outputs/x").exists()) == (2, False)
        return " ".join(outcome.err.split())

    return ask


def test_unnamed_row_numbers_in_two_orders(question, scores_as):
    LATENTS.to_csv("z.csv")
    FACTORS.set_axis(ORDER).to_csv("f.csv")
    message = question("z.csv", "--factors", "f.csv")
    assert "world.join=false" in message
    assert "world.join=true" in message
    scores_as(Z, FACTORS, "z.csv", "--factors", "f.csv", "world.join=false")
    np.testing.assert_array_equal(read("z.csv", "f.csv", join=True).factors.values, F[ORDER.argsort()])


def test_a_partitioned_table_is_never_paired_by_order_unasked(question):
    LATENTS.assign(part=FACTORS["shape"]).to_parquet("z", partition_cols=["part"], index=False)
    FACTORS.to_csv("f.csv", index=False)
    assert "world.join=false" in question("z", "--factors", "f.csv")
    order = np.argsort(F[:, 0], kind="stable")
    np.testing.assert_array_equal(read("z", "f.csv", join=False).latents.values, Z[order])


@pytest.mark.parametrize(("name", "indices"), [("m.npz", "indices"), ("m.parquet", "indices_*")])
def test_top_k_values_are_not_scored_as_dense(question, name, indices):
    places = np.tile([9, 3, 5, 0], (ROWS, 1))
    np.savez("m.npz", latents=Z, indices=places, factors=F)
    FACTORS.assign(latents=list(Z), indices=list(places)).to_parquet("m.parquet")
    assert f"world.latent_indices={indices}" in question(name).replace("'", "")
    sparse = read(name, latent_indices=indices)
    np.testing.assert_array_equal(sparse.latents.dense[:, places[0]], Z)
    np.testing.assert_array_equal(sparse.factors.values, F)
    np.testing.assert_array_equal(read(name, latent_indices=[]).latents.values, Z)


@pytest.mark.parametrize("values", [["unknown"] * 3 + [1, 2, 3] * 19, ["low"] * 35 + [*range(25)]])
def test_words_among_numbers(question, values):
    BOTH.assign(size=values).to_csv("both.csv")
    assert "world.categorical=size" in question("both.csv")
    assert read("both.csv", categorical="size").factors.kinds[1] == "categorical"


@pytest.mark.parametrize(
    ("name", "documents"),
    [
        ("doc", np.arange(480) % 30),
        ("story", np.arange(480) % 160),
        ("text", np.arange(480).astype(str).repeat(3)[:480]),
    ],
)
def test_a_column_of_documents_among_concepts(question, name, documents):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((480, 2))).add_prefix("z")
    table.assign(noun=rng.integers(0, 2, 480), **{name: documents}).to_csv("both.csv")
    assert "a factor, an id or a group" in question("both.csv")
    for answer in ("groups", "id_column"):
        assert read("both.csv", **{answer: name}).factors.names == ("noun",)
    assert read("both.csv", categorical=name).factors.names == ("noun", name)


def test_an_ordinary_factor_of_many_values_is_no_question():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"z0": rng.random(900), "sex": rng.integers(0, 2, 900), "age": rng.integers(18, 95, 900)}
    )
    table.assign(label=np.arange(900) // 6).to_csv("both.csv")
    assert read("both.csv").factors.names == ("sex", "age", "label")


@pytest.mark.parametrize("mark", ["nan", "NA"])
@pytest.mark.parametrize("name", ["f.csv", "f.npy"])
def test_missing_labels(question, scores_as, mark, name):
    labels, kept = FACTORS["shape"].mask(ORDER < 10, mark), ORDER >= 10
    np.save("z.npy", Z)
    labels.to_csv("f.csv")
    np.save("f.npy", labels.to_numpy(str))
    assert "world.missing_labels=[]" in question("z.npy", "--factors", name)
    scores_as(Z[kept], labels[kept], "z.npy", "--factors", name, "world.drop_missing=true")
    assert mark in read("z.npy", name, missing_labels=[], drop_missing=True).factors.class_names(0)


def test_parquet_parts_of_different_types(scores_as):
    first = {"z0": np.float16([0.5, 1.5] * 15), "z1": np.arange(30), "note": pa.nulls(30), "y": F[:30, 2]}
    second = {"z0": Z[30:, 0], "z1": Z[30:, 1], "note": ["seen"] * 30, "y": F[30:, 2]}
    Path("m.parquet").mkdir()
    for number, part in enumerate([first, second]):
        pq.write_table(pa.table(part), f"m.parquet/{number}.parquet")
    latents = np.vstack([np.column_stack([first["z0"], first["z1"]]), Z[30:, :2]])
    np.testing.assert_array_equal(read("m.parquet", factor_columns="y").latents.values, latents)
    scores_as(latents, F[:, 2], "m.parquet", "world.factor_columns=y")


def matlab_object(name, kind):
    """The bytes of a variable that MATLAB stores as an opaque object, as it does a string or a table."""

    def element(code, data):
        return struct.pack("<II", code, len(data)) + data + bytes(-len(data) % 8)

    def flags(matlab_class):
        return element(6, struct.pack("<II", matlab_class, 0))

    handle = flags(13) + element(5, struct.pack("<ii", 1, 1)) + element(1, b"") + element(6, bytes(4))
    return element(
        14, flags(17) + b"".join(element(1, text) for text in (name, b"MCOS", kind)) + element(14, handle)
    )


def test_a_mat_file_that_also_holds_a_string_and_a_table(scores_as):
    savemat("m.mat", {"z": Z, "y": F})
    with Path("m.mat").open("ab") as file:
        file.write(matlab_object(b"note", b"string") + matlab_object(b"runs", b"table"))
    scores_as(Z, F, "m.mat")


@pytest.mark.parametrize(
    ("name", "shape", "cure"),
    [
        ("car_001_mesh.mat", (8, 8, 3, 24, 4), "world=cars3d"),
        ("smallnorb-5x46789x9x18x6x2x96x96-training-dat.mat", (2, 2), "world=smallnorb"),
        ("digits.mat", (8, 8, 3, 50), "along the last axis"),
    ],
)
def test_images_in_matlabs_order_are_not_read_as_rows(question, name, shape, cure):
    savemat(name, {"im": np.zeros(shape, np.uint8)})
    assert cure in question(name, "encoder=pca")


def test_embeddings_as_json_lines(scores_as):
    rows = [{"kind": label, "embedding": z} for label, z in zip(FACTORS["shape"], Z.tolist(), strict=True)]
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)) + "\n\n")
    np.testing.assert_array_equal(read("rows.jsonl").latents.values, Z)
    scores_as(Z, FACTORS["shape"], "rows.jsonl")


def test_a_count_line_that_no_longer_matches(scores_as):
    signs = np.where(Z[:, :2] > 0, 1, -1)
    rows = [f"{number:06}.jpg {hat:2} {smile:2}" for number, (hat, smile) in enumerate(signs)]
    Path("attributes.txt").write_text("\n".join(["5000", "Hat Smile", *rows]))
    np.save("z.npy", Z)
    scores_as(Z, signs, "z.npy", "--factors", "attributes.txt", "world.factor_columns=[Hat,Smile]")


def test_a_workbook_with_a_styled_cell_far_away_or_with_formulas(question, scores_as):
    openpyxl = pytest.importorskip("openpyxl")
    BOTH.to_excel("both.xlsx", index=False)
    book = openpyxl.load_workbook("both.xlsx")
    book.active["XFD1"].font = openpyxl.styles.Font(bold=True)
    book.save("styled.xlsx")
    for row in range(2, ROWS + 2):
        book.active[f"A{row}"] = f"=B{row}*2"
    book.save("formulas.xlsx")
    assert "recalculate and save" in question("formulas.xlsx")
    scores_as(Z, FACTORS, "styled.xlsx")
