import gzip
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from pipeline.files import tables
from pipeline.files.formats import MIB
from tests.files.samples import BOTH, refusal


def test_too_many_columns():
    Path("wide.csv").write_text(("1," * 100_000 + "1\n") * 2)
    assert "100,001 columns, and the limit is 100,000" in refusal("wide.csv")
    pd.DataFrame({"z": [np.zeros(100_001)] * 2}).to_parquet("wide.parquet")
    assert "100,001 columns, and the limit is 100,000" in refusal("wide.parquet")
    np.save("wide.npy", np.zeros((2, 2**21 + 1), np.int8))
    assert "the limit is 2,097,152" in refusal("wide.npy")


def test_short_rows_under_a_wide_header_count_as_full():
    Path("ragged.csv").write_text(("0.5," * 50_000 + "\n") * 2 + "1,1\n" * 30_000)
    assert "the limit is 8 GiB" in refusal("ragged.csv")


def test_compressed_text_is_refused_as_it_expands(monkeypatch):
    monkeypatch.setattr(tables, "MOST_TEXT_BYTES", MIB)
    Path("z.csv.gz").write_bytes(gzip.compress(b"0.5,0.5\n" * (MIB // 8)) * 16 + b"never reached")
    assert "once expanded, is too large" in refusal("z.csv.gz")


@pytest.mark.slow
def test_a_workbook_is_measured_as_expanded(monkeypatch):
    pytest.importorskip("openpyxl")
    BOTH.to_excel("both.xlsx")
    monkeypatch.setattr(tables, "MOST_WORKBOOK_BYTES", Path("both.xlsx").stat().st_size)
    assert "once expanded, is too large" in refusal("both.xlsx")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf8_is_refused_with_a_message(cli):
    name = os.fsdecode(b"caf\xe9.csv")
    BOTH.to_csv(name)
    for command in (["score", name], ["score", "."]):
        outcome = cli(*command)
        assert outcome.code == 2
        assert r"caf\udce9.csv' is not valid UTF-8" in outcome.err
