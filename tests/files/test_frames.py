import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import pipeline
from tests.files.samples import FACTORS, IDS, LATENTS, ORDER, F, Z


def evaluate(latents, factors):
    return pipeline.evaluate(latents, factors, metrics={"mig": {"bins": 5}})


class Tensor:
    """Like a tensor with gradients, which NumPy cannot convert until it is detached."""

    def detach(self):
        return self

    def cpu(self):
        return Z


@pytest.mark.parametrize(
    ("latents", "factors"),
    [
        (LATENTS, FACTORS),
        (LATENTS.convert_dtypes(), FACTORS.convert_dtypes().astype({"shape": "category"})),
        (Z.tolist(), FACTORS.to_numpy().tolist()),
        (sparse.csr_array(Z), F),
        (Tensor(), F),
        (LATENTS.set_axis([0, 1, 0, 1], axis=1).set_axis(IDS), FACTORS.set_axis(IDS).iloc[ORDER]),
        (LATENTS.assign(id=IDS), F),
        (LATENTS, FACTORS.assign(id=ORDER)),
        (LATENTS, FACTORS.set_axis(IDS)),
        (LATENTS, FACTORS.set_axis(ORDER * 2)),
        (LATENTS.set_axis(IDS), FACTORS.set_axis(IDS).iloc[ORDER]),
        (LATENTS.assign(sample_id=IDS), FACTORS.assign(sample_id=IDS).iloc[ORDER].reset_index(drop=True)),
    ],
)
def test_any_container_scores_as_the_arrays(latents, factors):
    assert evaluate(latents, factors).scores == pytest.approx(evaluate(Z, F).scores, abs=1e-12)


def test_an_id_column_is_left_out_with_a_note():
    report = evaluate(LATENTS, FACTORS.reset_index())
    assert list(report.per_factor["mig"]) == list(FACTORS)
    assert "id_column" in [note.code for note in report.notes]


def test_a_series_names_its_factor():
    assert list(evaluate(LATENTS, FACTORS["size"]).per_factor["mig"]) == ["size"]


@pytest.mark.parametrize(
    ("latents", "factors", "cause"),
    [
        (LATENTS, FACTORS.iloc[ORDER], "same index in different orders"),
        (LATENTS.set_axis(IDS), FACTORS.set_axis(IDS).drop("cell-7"), "'cell-7'"),
        (LATENTS.set_axis(IDS), FACTORS.set_axis(IDS + "x"), "share no ids"),
        (LATENTS.convert_dtypes().mask(Z[7, 2] == Z), FACTORS, "'z2' has a missing value .* row 7"),
        (Z[:, :3].T, F.T, "both look transposed"),
    ],
)
def test_rows_that_cannot_be_paired_are_refused(latents, factors, cause):
    with pytest.raises(ValueError, match=cause):
        evaluate(latents, factors)


def test_a_report_prints_as_text_and_html_and_becomes_a_frame():
    report = evaluate(LATENTS, FACTORS.assign(**{"<b>": 1}))
    shown = f"{report.scores['mig']:.4f}"
    assert shown in repr(report)
    assert shown in report._repr_html_()
    assert "&lt;b&gt;" in report._repr_html_()
    frame = report.to_frame()
    assert isinstance(frame, pd.DataFrame)
    np.testing.assert_array_equal(frame.set_index("score").loc[["mig"], "value"], [report.scores["mig"]])


def test_an_id_that_repeats_is_a_factor_unless_the_latents_have_it_too():
    people = np.arange(len(Z)) % 4
    assert "id" in evaluate(LATENTS, FACTORS.assign(id=people)).per_factor["mig"]
    assert evaluate(LATENTS.assign(id=people), FACTORS.assign(id=people)).scores == evaluate(Z, F).scores
