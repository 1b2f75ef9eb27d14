import json

import numpy as np
import pandas as pd
import pytest

import pipeline
from pipeline.strategy.records import as_records, read_records
from tests.strategy.samples import REFERENCE, forced, observed, reference_records

GOOD = observed("a", [0.5, 0.5])


def without(key, record=GOOD):
    return {name: value for name, value in record.items() if name != key}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"kind": ', "bad JSON"),
        ("[" * 100_000, "bad JSON"),
        ([GOOD], "expected one object"),
        *((without(key), f"'{key}' is missing") for key in GOOD),
        (without("latent", forced("a", 0)), "'latent' is missing"),
        (GOOD | {"kind": "sampled"}, "'observed', 'forced' or 'routed'"),
        (GOOD | {"kind": ["forced"]}, "'observed', 'forced' or 'routed'"),
        (GOOD | {"strategies": "a"}, "valid list"),
        (GOOD | {"strategies": [["a"]]}, "'strategies' cannot hold"),
        (GOOD | {"instance": {"x": 1}}, "'instance' cannot be"),
        (GOOD | {"posterior": [0.2, 0.3, 0.5]}, "length 3"),
        (GOOD | {"router": [1]}, "'router' has length 1"),
        (GOOD | {"posterior": [1.5, -0.5]}, "cannot hold -0.5"),
        (GOOD | {"router": [float("nan"), 1]}, "finite"),
        (GOOD | {"posterior": ["0.5", "0.5"]}, "valid number"),
        (GOOD | {"posterior": [0.5, 0.52]}, "sums to 1.02"),
        (GOOD | {"posterior": []}, "sums to 0"),
        (GOOD | {"strategies": [], "posterior": [1]}, "length 1"),
        (GOOD | {"family_strategies": ["b"]}, "Unknown f strategy 'a'"),
        *((forced("a", latent), "'latent' cannot be") for latent in (2, -1, 0.5, "1", True, 10**30)),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_malformed_record_is_refused_with_its_line_and_cause(tmp_path, line, cause):
    path = tmp_path / "records.jsonl"
    path.write_text(f"{json.dumps(GOOD)}\n\n{line if isinstance(line, str) else json.dumps(line)}\n")
    with pytest.raises(ValueError, match=rf"records.jsonl, line 3: .*{cause}"):
        read_records(path)


def test_a_latent_is_checked_against_posteriors_that_come_later():
    with pytest.raises(ValueError, match=r"Record 2: 'latent' cannot be 2.* from 0 to 1"):
        as_records([forced("a", 1), forced("a", 2), GOOD])


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"", "empty"), (b"\n \n", "empty"), (b'{"a": "\xe9"}', "line 1: not UTF-8"), (None, "Cannot read")],
)
def test_unreadable_files(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "records.jsonl").write_bytes(content)
    with pytest.raises(ValueError, match=cause):
        read_records(tmp_path / "records.jsonl")


@pytest.mark.parametrize("records", [[], GOOD, None, pd.DataFrame([GOOD]), ["text"]])
def test_the_library_refuses_what_is_not_records(records):
    with pytest.raises(ValueError, match=r"empty|iterable of dicts|expected one object"):
        pipeline.evaluate_strategies(records)


@pytest.mark.parametrize(
    ("declared", "cause"),
    [({"f": "ab"}, "must map"), (["a"], "must map"), ({"f": ["b"]}, "Record 1: Unknown")],
)
def test_bad_declarations(declared, cause):
    with pytest.raises(ValueError, match=cause):
        as_records([GOOD], declared)


def test_observed_records_with_no_strategies_are_dropped_with_their_count():
    report = pipeline.evaluate_strategies(
        [GOOD, observed("", [1, 0]), observed("", [1, 0])], "alignment", strategies={"g": ["x", "y"]}
    )
    assert report.scores["latents_used"] == pytest.approx(2)
    assert "2" in report.notes[0]
    assert [note.code for note in report.notes] == ["unlabelled_records", "absent_families"]


def test_vectors_are_renormalised():
    assert as_records([observed("a", [0.33] * 3)]).observed.posterior == pytest.approx(np.full((1, 3), 1 / 3))


def test_records_as_people_save_them_score_the_same(tmp_path):
    records = reference_records("s3.jsonl")
    expected = pipeline.evaluate_strategies(REFERENCE / "s3.jsonl").scores
    frame = pd.DataFrame(records).assign(note="ignored")  # gaps become NaN or null, and latents floats
    frame["instance"] = frame["instance"].str.removeprefix("i").astype(int)
    text = frame.to_json(orient="records", lines=True).replace("\n", "\r\n\r\n")
    (tmp_path / "windows.jsonl").write_bytes(text.encode("utf-8-sig"))
    for source in (frame.to_dict("records"), tmp_path / "windows.jsonl"):
        assert pipeline.evaluate_strategies(source).scores == pytest.approx(expected, abs=1e-12)
