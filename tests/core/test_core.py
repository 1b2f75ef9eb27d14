import subprocess
import sys

import numpy as np
import pytest

import pipeline
from pipeline.core import Context, Representation, shared
from pipeline.core.seeds import stream
from pipeline.encoders.stock import Disentangled, Rotated, SinhScrambled
from pipeline.results.files import csv_text, read_csv
from pipeline.worlds.uniform import Correlated, Independent
from tests.stages import represented

ROWS = np.random.default_rng(0).random((60, 2))


def test_streams_depend_on_seed_and_names_alone():
    draws = [
        stream(*key).random() for key in [(0, "a"), (0, "a"), (1, "a"), (0, "b"), (0, "a", "b"), (0, "ab")]
    ]
    assert draws[0] == draws[1]
    assert len(set(draws)) == 5


def test_shared_work_is_done_once_per_context_and_options():
    made = []

    @shared
    def work(ctx, size=2):
        made.append(size)
        return np.zeros(size)

    ctx = Context(Representation.of(ROWS, ROWS))
    assert work(ctx) is work(ctx, 2) is work(ctx, size=2)
    work(ctx, 3)
    work(Context(ctx.data))
    assert made == [2, 3, 2]
    assert not work(ctx).flags.writeable


def test_the_split_is_a_seeded_partition_or_the_rows_as_they_come():
    data = Representation.of(ROWS, ROWS)
    train, test = Context(data).split
    assert (len(train), sorted([*train, *test])) == (40, list(range(60)))
    assert list(train) != list(range(40)) == list(Context(data, shuffle=False).split[0])


@pytest.mark.parametrize("encoder", [Disentangled, Rotated, SinhScrambled])
@pytest.mark.parametrize("factors", [1, 3, 4, 9])
def test_stock_decoders_are_exact(encoder, factors):
    data = represented(Independent(factors), encoder(noise=0), 200, seed=0)
    np.testing.assert_allclose(data.decode(data.code.dense), data.factors.values, atol=1e-9)


def test_the_disentangled_code_of_four_factors_is_as_documented():
    data = represented(Independent(), Disentangled(noise=0), 50, seed=0)
    np.testing.assert_array_equal(data.code.dense, data.factors.values[:, [2, 0, 3, 1]] * [1, 1.4, 0.7, 1.1])


def test_the_scrambler_does_not_rescale_each_batch():
    data = represented(Independent(), SinhScrambled(noise=0), 500, seed=0)
    few = data.simulator.encode(data.factors.values[:3], stream(0))
    np.testing.assert_allclose(few, data.code.dense[:3])


@pytest.mark.parametrize("rho", [0, 0.5, 0.95])
def test_the_realised_correlation_follows_its_closed_form(rho):
    facts = represented(Correlated(rho=rho), Disentangled(), 50_000, seed=0).facts
    assert facts["realised_correlation"] == pytest.approx(rho / np.hypot(rho, 1 - rho), abs=0.01)


def test_encoders_of_one_seed_see_the_same_rows():
    first, second = (
        represented(Independent(), encoder, 20, seed=3) for encoder in (Rotated(), Disentangled())
    )
    np.testing.assert_array_equal(first.factors.values, second.factors.values)


def test_a_score_that_is_not_finite_is_skipped_with_a_reason():
    @pipeline.metric(scores={"a": pipeline.Score(), "b": pipeline.Score()})
    def partial(ctx):
        return pipeline.Result({"a": np.nan, "b": 0.5})

    report = pipeline.evaluate(ROWS, ROWS, [partial])
    assert (report.scores, list(report.skipped)) == ({"b": 0.5}, ["a"])


def test_a_score_outside_its_declared_range_is_kept_with_a_warning():
    @pipeline.metric(scores={"a": pipeline.Score(0, 1)})
    def large(ctx):
        return pipeline.Result({"a": 7.0})

    report = pipeline.evaluate(ROWS, ROWS, [large])
    assert report.scores == {"a": 7.0}
    assert "outside the range" in report.warnings[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"metrics": ["mgi"]}, "Did you mean 'mig'"),
        ({"metrics": []}, "empty"),
        ({"metrics": {"mig": {"bin": 3}}}, "metric.mig.bins"),
        ({"metrics": {"mig": {"bins": 2.5}}}, "cannot be 2.5"),
        ({"protocol": "other"}, "Unknown protocol"),
        ({"seed": -1}, "seed cannot be"),
        ({"factors": ROWS[:9]}, "60 rows but the factors have 9"),
        ({"latents": ROWS.T}, "transposed"),
        ({"latents": np.where(ROWS > 0.9, np.inf, ROWS)}, "infinite"),
    ],
)
def test_the_library_raises_value_error(options, cause):
    with pytest.raises(ValueError, match=cause):
        pipeline.evaluate(**{"latents": ROWS, "factors": ROWS} | options)


def test_the_library_needs_no_hydra_mlflow_or_files(tmp_path):
    code = (
        "import sys, numpy, pipeline; rows = numpy.eye(9); pipeline.evaluate(rows, rows, ['mig']);"
        "assert not {'hydra', 'omegaconf', 'mlflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_text_in_a_csv_cannot_start_a_formula_and_reads_back_whole(tmp_path):
    texts = ["=1+1", "@a", "-b", "'c", 'd,"e"\nf', "größe"]
    written = csv_text([texts, [-0.1]])
    assert written.startswith("'=1+1,'@a,'-b,")
    (tmp_path / "a.csv").write_text(written, encoding="utf-8")
    assert read_csv(tmp_path / "a.csv") == [texts, ["-0.1"]]


@pytest.mark.parametrize(
    ("labels", "kind"),
    [
        ([f"{number:03d}" for number in range(300)] * 5, "categorical"),
        ([f"{a}_{b}" for a in range(1, 20) for b in range(20)] * 5, "categorical"),
        ([f"{a}.{b}" for a in range(20) for b in range(20)] * 5, "categorical"),
        (ROWS[:, 0].astype(str), "continuous"),
    ],
)
def test_text_is_categorical_unless_it_is_plainly_measurements(labels, kind):
    assert Representation.of(np.arange(len(labels)), np.array(labels)).factors.kinds == (kind,)
