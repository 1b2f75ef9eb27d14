import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from scipy import sparse
from scipy.io import savemat

from pipeline.files.formats import is_data_file
from pipeline.files.tables import read_frame
from tests.files.samples import BOTH, FACTORS, IDS, LATENTS, ORDER, ROWS, F, Z, assert_clean, read, refusal


@pytest.mark.parametrize("ending", ["csv.gz", "CSV.GZ", "tsv.bz2", "txt.xz", "csv.zip", "csv.zst"])
def test_compressed_tables(ending):
    if ending.endswith("zst"):
        with pa.output_stream(f"both.{ending}") as stream:
            stream.write(BOTH.to_csv().encode())
    else:
        BOTH.to_csv(f"both.{ending}")
    assert is_data_file(Path(f"both.{ending}"))
    assert_clean(read(f"both.{ending}"))
    Path(f"both.{ending}").write_bytes(Path(f"both.{ending}").read_bytes()[:-300])
    assert f"Cannot read both.{ending}" in refusal(f"both.{ending}")


def test_a_zip_of_two_tables_is_refused():
    with zipfile.ZipFile("both.csv.zip", "w") as archive:
        for name in ("a.csv", "b.csv"):
            archive.writestr(name, BOTH.to_csv())
    assert "['a.csv', 'b.csv']" in refusal("both.csv.zip")


@pytest.mark.parametrize("shape", [[4], [2, 2]])
def test_an_arrow_tensor_column(shape):
    tensors = pa.FixedShapeTensorArray.from_numpy_ndarray(np.ascontiguousarray(Z).reshape(-1, *shape))
    pq.write_table(pa.table({"embedding": tensors, **FACTORS}), "both.parquet")
    assert_clean(read("both.parquet"))


def test_parquet_lists_of_lists_and_missing_lists():
    cells = [None if row == 7 else [values.tolist()] for row, values in enumerate(Z)]
    pq.write_table(pa.table({"embedding": cells, **FACTORS}), "both.parquet")
    assert "row 7 " in refusal("both.parquet")
    assert_clean(read("both.parquet", drop_missing=True), np.arange(ROWS) != 7)


def test_uneven_lists_are_an_error_only_if_they_are_scored():
    BOTH.assign(tokens=[[1] * (1 + row % 3) for row in range(ROWS)]).to_parquet("both.parquet")
    assert "column 'tokens' holds 2 values, but the first row holds 1" in refusal("both.parquet")
    assert_clean(read("both.parquet", factor_columns=list(FACTORS)))


def test_a_parquet_category_of_numbers_is_unordered():
    BOTH.astype({"count": "category"}).to_parquet("both.parquet")
    assert read("both.parquet").factors.kinds[2] == "categorical"


def save_parts(table, folder, pattern, **options):
    Path(folder).mkdir(exist_ok=True)
    for number in range(12):
        table.iloc[5 * number : 5 * number + 5].to_parquet(Path(folder, pattern.format(number)), **options)


@pytest.mark.parametrize(
    ("folder", "pattern", "one_table"),
    [
        ("out", "part.{}.parquet", True),
        ("out", "part-{:05}-c000.snappy.parquet", True),
        ("out", "train-{:05}-of-00012.parquet", True),
        ("z.parquet", "{}.parquet", True),
        ("out", "seed{}.parquet", False),
    ],
)
def test_a_parquet_folder_is_one_table_in_the_order_of_its_parts(folder, pattern, one_table):
    save_parts(LATENTS, folder, pattern, index=False)
    Path(folder, "_SUCCESS").touch()
    np.save("f.npy", F)
    assert is_data_file(Path(folder)) == one_table
    assert_clean(read(folder, "f.npy"))


def test_the_parts_keep_their_row_numbers_as_ids():
    save_parts(LATENTS, "z", "part.{}.parquet")
    FACTORS.iloc[ORDER].to_csv("f.csv")
    assert_clean(read("z", "f.csv", join=True))


def test_parts_with_other_columns_are_refused():
    save_parts(LATENTS, "z", "part.{}.parquet")
    BOTH.to_parquet("z/part.12.parquet")
    assert "are not parts of one table" in refusal("z")


def test_partitions_give_back_their_column():
    BOTH[[*LATENTS, "size", "count"]].to_parquet("both", partition_cols=["count"])
    order = np.argsort(F[:, 2], kind="stable")
    assert is_data_file(Path("both"))
    np.testing.assert_array_equal(read("both").factors.values, F[order, 1:])


@pytest.mark.parametrize("compressed", [False, True])
def test_matlab_structs_row_vectors_and_text(compressed):
    names = np.array(["a", "bb", "c"])
    savemat("m.mat", {"run": {"z": Z, "note": "x"}, "y": F, "factor_names": names}, do_compression=compressed)
    data = read("m.mat")
    assert_clean(data)
    assert data.factors.names == tuple(names)
    for labels in (F[:, 0], FACTORS["shape"].to_numpy(object), FACTORS["shape"].to_numpy(str)):
        savemat("m.mat", {"z": sparse.csc_array(Z), "labels": labels}, do_compression=compressed)
        np.testing.assert_array_equal(read("m.mat").factors.values, F[:, :1])
    assert read("m.mat").latents.is_sparse


def test_matlab_files_that_cannot_be_read_say_what_to_do():
    savemat("m.mat", {"z": np.array([Z, Z[:3]], dtype=object)})
    assert "cell2mat" in refusal("m.mat")
    Path("m.mat").write_bytes(b"MATLAB 7.3".ljust(124) + b"\x00\x02IM")
    assert "'-v7'" in refusal("m.mat")


@pytest.mark.slow
def test_safetensors_in_bfloat16_are_read_as_float32():
    torch = pytest.importorskip("torch")
    from safetensors.torch import save_file

    z = torch.tensor(Z).contiguous().bfloat16()
    save_file({"z": z, "y": torch.tensor(F), "step": torch.tensor(3), "images": z.half()}, "m.safetensors")
    data = read("m.safetensors")
    np.testing.assert_array_equal(data.latents.values, z.float().numpy())
    np.testing.assert_array_equal(data.factors.values, F)
    np.testing.assert_array_equal(data.observations[50:99], z.half()[50:].numpy())


@pytest.mark.slow
class TestWorkbooks:
    @pytest.fixture(autouse=True)
    def extra(self):
        pytest.importorskip("openpyxl")

    def assert_close(self, data):
        """Excel keeps 15 digits."""
        np.testing.assert_allclose(data.latents.values, Z, rtol=1e-14)
        np.testing.assert_allclose(data.factors.values, F, rtol=1e-14)

    @pytest.mark.parametrize("options", [{}, {"index": False}, {"startrow": 3, "startcol": 2}])
    def test_a_sheet_reads_as_the_table(self, options):
        with pd.ExcelWriter("both.xlsx") as book:
            book.book.create_sheet("Empty")
            BOTH.to_excel(book, **options)
        self.assert_close(read("both.xlsx"))

    def test_several_sheets_need_a_choice(self):
        with pd.ExcelWriter("run.xlsx") as book:
            LATENTS.set_axis(IDS).to_excel(book, sheet_name="codes")
            FACTORS.set_axis(IDS).iloc[ORDER].to_excel(book, sheet_name="truth")
        assert "several sheets: codes, truth" in refusal("run.xlsx")
        assert "Did you mean 'codes'" in refusal("run.xlsx", latent_key="code")
        self.assert_close(read("run.xlsx", latent_key="codes", factor_key="truth"))

    def test_a_wrong_cell_is_named_by_its_row_in_the_sheet(self):
        BOTH.mask(Z[7, 2] == BOTH).to_excel("both.xlsx", startrow=2)
        assert "row 11 " in refusal("both.xlsx")


def test_a_frame_is_read_with_no_roles():
    Path("runs.csv").write_text("path;beta;note\na.npz;0,5;None\nb.npz;4;NA\nc.npz;;x\n")
    expected = pd.DataFrame(
        {"path": ["a.npz", "b.npz", "c.npz"], "beta": [0.5, 4, None], "note": ["None", "NA", "x"]}
    )
    pd.testing.assert_frame_equal(read_frame(Path("runs.csv")), expected.set_axis([2, 3, 4]))
