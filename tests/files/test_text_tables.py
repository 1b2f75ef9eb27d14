import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.files.samples import BOTH, FACTORS, IDS, LATENTS, F, Z, assert_clean, read, refusal, summary


def plain(frame, **options):
    return frame.to_csv(index=False, **options)


def each_line(text, change):
    return "".join(change(line) + "\n" for line in text.splitlines())


def write(name, text):
    Path(name).write_bytes(text.encode())
    return name


FORMS = {
    "clean": plain,
    "tabs": lambda frame: plain(frame, sep="\t"),
    "bars": lambda frame: plain(frame, sep="|"),
    "semicolons": lambda frame: plain(frame, sep=";"),
    "semicolons and decimal commas": lambda frame: plain(frame, sep=";", decimal=","),
    "tabs and decimal commas": lambda frame: plain(frame, sep="\t", decimal=","),
    "quoted decimal commas": lambda frame: plain(frame, decimal=","),
    "thousands": lambda frame: plain(frame, float_format="{:,}".format),
    "scientific": lambda frame: plain(frame, float_format="%.17E"),
    "byte-order mark": lambda frame: "\ufeff" + plain(frame),
    "CRLF": lambda frame: plain(frame, lineterminator="\r\n"),
    "CR": lambda frame: plain(frame, lineterminator="\r"),
    "blank rows": lambda frame: "\n" + plain(frame).replace("\n", "\n\n  \n,,,,,,,,,\n", 5) + "\n\n",
    "stray spaces": lambda frame: each_line(plain(frame), lambda line: f" {line.replace(',', ' , ')} "),
    "spaces before quotes": lambda frame: plain(frame, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "trailing separator": lambda frame: each_line(plain(frame), lambda line: line + ","),
    "empty first column": lambda frame: each_line(plain(frame), lambda line: "," + line),
    "unnamed index": lambda frame: frame.to_csv(),
    "named index": lambda frame: frame.to_csv(index_label="index"),
    "index with any name": lambda frame: frame.to_csv(index_label="picture"),
    "index saved twice": lambda frame: frame.rename_axis("Unnamed: 0").reset_index().to_csv(),
    "text ids": lambda frame: frame.set_axis(IDS).to_csv(index_label="specimen"),
    "ids last": lambda frame: plain(frame.assign(sample_id=IDS)),
    "R's row names": lambda frame: frame.set_axis(IDS).to_csv(sep="\t", index_label=False),
    "R's write.table": lambda frame: frame.set_axis(IDS).to_csv(
        sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC
    ),
    "title": lambda frame: "Results of run 3\n\n" + plain(frame),
    "padded title": lambda frame: "Results" + "," * (frame.shape[1] - 1) + "\n" + plain(frame),
    "comment": lambda frame: "# by a tool, version 2, for x, y and z, 2020\n#\n" + plain(frame),
    "commented header": lambda frame: "# " + plain(frame),
    "count line": lambda frame: f"{len(frame)}\n" + plain(frame),
    "count line of a longer file": lambda frame: "5000\n" + plain(frame),
    "shape line": lambda frame: f"{len(frame)},{frame.shape[1]}\n" + plain(frame),
    "Excel's separator line": lambda frame: "sep=;\n" + plain(frame, sep=";", decimal=","),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_saved_form_reads_as_the_clean_file(form):
    save = FORMS[form]
    pair = read(write("z.csv", save(LATENTS)), write("f.csv", save(FACTORS)))
    for data in (pair, read(write("both.csv", save(BOTH)))):
        assert_clean(data)
        assert data.latents.names == tuple(LATENTS)
        assert data.factors.names == tuple(FACTORS)
        assert data.factors.kinds == ("categorical", "continuous", "discrete")


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("options", [{}, {"sep": ";", "decimal": ","}])
def test_a_missing_header_loses_no_row(index, options):
    LATENTS.to_csv("z.csv", header=False, index=index, **options)
    FACTORS.to_csv("f.csv", header=False, index=index, **options)
    data = read("z.csv", "f.csv")
    assert_clean(data)
    assert "z.csv has no header: its first row is data." in summary("z.csv", "f.csv")


@pytest.mark.parametrize("options", [{}, {"delimiter": ","}, {"header": "a b c d"}])
def test_numpy_savetxt(options):
    np.savetxt("z.txt", Z, **options)
    np.savetxt("f.txt", F)
    assert_clean(read("z.txt", "f.txt"))


@pytest.mark.parametrize("index", [False, True])
def test_columns_that_pandas_numbered_are_a_header(index):
    pd.DataFrame(Z).to_csv("z.csv", index=index)
    pd.DataFrame(F).to_csv("f.csv", index=index)
    assert_clean(read("z.csv", "f.csv"))


@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize("values", [[[0, 1], [1, 0], [1, 1]], [0, 2, 1], ["a b", "c", "a b"]])
def test_the_latents_row_count_settles_a_first_row_that_could_be_a_header(header, values):
    np.save("z.npy", Z[:6, :1])
    factors = pd.DataFrame(values * 2)
    factors.to_csv("f.csv", header=header, index=False)
    codes = np.column_stack([pd.factorize(factors[column], sort=True)[0] for column in factors])
    np.testing.assert_array_equal(read("z.npy", "f.csv").factors.values, codes)


def test_one_column_of_decimal_commas_is_not_two_columns():
    np.save("z.npy", Z)
    FACTORS[["size"]].to_csv("f.csv", index=False, sep=";", decimal=",")
    np.testing.assert_array_equal(read("z.npy", "f.csv").factors.values, F[:, [1]])


def test_a_mark_that_may_group_thousands_is_never_guessed():
    np.save("z.npy", Z[:2])
    write("f.csv", 'mass,kind\n"1,234",a\n"12,500",b\n')
    assert "world.decimal=comma" in refusal("z.npy", "f.csv")
    assert read("z.npy", "f.csv", decimal="comma").factors.values[:, 0].tolist() == [1.234, 12.5]
    assert read("z.npy", "f.csv", decimal="point").factors.values[:, 0].tolist() == [1234, 12500]


@pytest.mark.parametrize("cell", ["", "NA", "nan", "#N/A", "inf"])
@pytest.mark.parametrize("column", ["z2", "size"])
def test_a_missing_value_is_located_or_dropped(cell, column):
    table = BOTH.astype(object)
    table.loc[7, column] = cell
    write("both.csv", "Title\n\n" + plain(table))
    message = refusal("both.csv")
    assert "row 11 " in message
    assert f"column '{column}'" in message
    assert "world.drop_missing=true" in message
    data = read("both.csv", drop_missing=True)
    assert_clean(data, np.arange(len(Z)) != 7)
    assert [note.code for note in data.notes] == ["rows_dropped"]


@pytest.mark.parametrize("column", ["z2", "size", "count"])
def test_a_word_among_numbers_is_located(column):
    table = BOTH.astype(object)
    table.loc[7, column] = "#DIV/0!"
    message = refusal(write("both.csv", plain(table)))
    assert "row 9 " in message
    assert f"column '{column}' holds '#DIV/0!'" in message


@pytest.mark.parametrize("spelling", ["flat co\u0302ne", "flat\xa0cône"])
def test_labels_that_look_the_same_are_one_class(spelling):
    assert_clean(read(write("both.csv", plain(BOTH).replace("flat cône", spelling, 3))))


def test_labels_that_differ_only_in_case_need_a_declared_kind():
    write("both.csv", plain(LATENTS.assign(region=["US", "EU", "None", "eu"] * 15, letter=list("aA") * 30)))
    assert "'EU' and 'eu'" in refusal("both.csv")
    factors = read("both.csv", categorical="region").factors
    assert [factors.class_names(place) for place in (0, 1)] == [["EU", "None", "US", "eu"], ["A", "a"]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        (" \n,,\n", "is empty"),
        ("z0,z1\n", "no rows of data"),
        ("z0,z1\n0.5,0.25\n", "needs at least two"),
        ("z0,z0\n0.5,1\n0.25,2\n", "2 columns named 'z0'"),
        ("z0,z1\n0.5,1\n0.25,2,3\n1.5,2\n", "row 3 .* more cells than the header"),
        ("z0,z1\n" + "0.5,1\n" * 200 + "1,2,3\n", "row 202 "),
        ('z0,kind\n0.5,a\n0.25,a\n0.75,"b\n1.5,b\n', "line 4, opens a quotation mark"),
        ("z0,z1\n0.5,1\n0.25", "row 3 .* 'z1' has a missing value"),
        ("id,z0\na,0.5\nb,1.5\nTotal,2\n", "a summary, not data"),
        ("z0,z1,notes\n0.5,1,\n0.25,2,\n", "'notes' has only missing values"),
    ],
)
def test_a_broken_table_names_its_fault(text, cause):
    with pytest.raises(ValueError, match=cause):
        read(write("bad.csv", text))


@pytest.mark.parametrize("encoding", ["utf-16", "cp1252"])
def test_other_encodings_are_named_as_the_cause(encoding):
    BOTH.to_csv("both.csv", encoding=encoding)
    assert "UTF-8" in refusal("both.csv")


@pytest.mark.parametrize("emptied", ["z.csv", "f.csv"])
def test_a_row_with_every_value_missing_is_not_taken_for_a_blank_line(emptied):
    for name, table in [("z.csv", LATENTS), ("f.csv", FACTORS)]:
        write(name, plain(table.drop(7).reindex(table.index) if name == emptied else table))
    assert refusal("z.csv", "f.csv").startswith(f"{emptied}, row 9 ")
    assert_clean(read("z.csv", "f.csv", drop_missing=True), np.arange(len(Z)) != 7)


def test_percentages_are_numbers():
    data = read(write("both.csv", "z0;share\n0,5;12,5 %\n1,5;0,25\n2,5;50%\n"))
    assert data.factors.values[:, 0].tolist() == [0.125, 0.25, 0.5]


def test_a_title_as_wide_as_the_table_is_named_as_a_cause():
    np.save("z.npy", Z)
    assert "title" in refusal("z.npy", write("f.csv", "Factors, run 3\n" + plain(FACTORS[["size", "count"]])))


WORDS = pd.DataFrame({"shape": ["ant", "bee", "cat"] * 20, "colour": ["red", "blue"] * 30})
WORD_CODES = np.column_stack([np.arange(60) % 3, 1 - np.arange(60) % 2])


@pytest.mark.parametrize(
    "text",
    [
        "# made by a tool, version 2\n" + plain(WORDS),
        "# " + plain(WORDS),
        "# made by a tool\n# " + plain(WORDS, sep=" "),
        plain(WORDS, sep=" "),
        WORDS.to_string(),
        "60\n" + WORDS.set_axis(IDS).to_csv(sep=" ", index_label=False),
        "# a; b; c\n" * 300 + plain(WORDS),
    ],
)
def test_a_table_of_words(text):
    np.save("z.npy", Z)
    factors = read("z.npy", write("f.txt", text)).factors
    assert factors.names == tuple(WORDS)
    np.testing.assert_array_equal(factors.values, WORD_CODES)


@pytest.mark.parametrize("width", [1, 2, 4])
def test_word2vec_text(width):
    rows = LATENTS.iloc[:, :width].set_axis(IDS).to_csv(sep=" ", header=False)
    FACTORS.set_axis(IDS).iloc[::-1].to_csv("f.csv")
    data = read(write("z.txt", f"60 {width}\n{rows}"), "f.csv")
    np.testing.assert_array_equal(data.latents.values, Z[:, :width])
    np.testing.assert_array_equal(data.factors.values, F)


@pytest.mark.parametrize("delimiter", [" ", ","])
def test_savetxt_with_a_comment_above_its_header(delimiter):
    header = "made by a script, on Monday\n" + delimiter.join("abcd")
    np.savetxt("z.txt", Z, delimiter=delimiter, header=header)
    data = read("z.txt")
    np.testing.assert_array_equal(data.latents.values, Z)
    assert data.latents.names == tuple("abcd")


@pytest.mark.parametrize("header", [False, True])
def test_labels_that_start_with_a_hash_are_no_comments(header):
    np.save("z.npy", Z)
    pd.DataFrame({"colour": ["#00f", "#0f0", "#f00"] * 20}).to_csv("f.csv", index=False, header=header)
    np.testing.assert_array_equal(read("z.npy", "f.csv").factors.values, WORD_CODES[:, :1])


@pytest.mark.parametrize(
    ("name", "text"), [("f.csv", plain(WORDS, sep=" ")), ("f.txt", "cell type\n" + "T cell\nB cell\n" * 30)]
)
def test_two_words_on_every_line_are_settled_by_an_option(name, text):
    np.save("z.npy", Z)
    assert "world.split_on_spaces" in refusal("z.npy", write(name, text))
    for split in (False, True):
        assert len(read("z.npy", name, split_on_spaces=split).factors.names) == 1 + split


@pytest.mark.parametrize("labels", [["T cell", "B cell"], ["1 Jan 2020", "2 Jan 2020"], ["T cell", "NK"]])
def test_labels_with_spaces_under_one_word_are_one_column(labels):
    np.save("z.npy", Z)
    assert read("z.npy", write("f.txt", "\n".join(["kind", *labels * 30]))).factors.names == ("kind",)


def test_the_decimal_mark_of_one_file_does_not_spoil_the_other():
    write("z.csv", "z0\n0.5\n0.25\n")
    write("f.csv", 'mass,kind\n"1,234",a\n"12,500",b\n')
    data = read("z.csv", "f.csv", decimal="comma")
    assert (data.latents.values[0, 0], data.factors.values[0, 0]) == (0.5, 1.234)
