import pickle

import numpy as np
import pytest

import pipeline
from pipeline import NotApplicable, Report, Result, Score, metric
from pipeline.core import Representation
from pipeline.scoring.library import requests_for
from pipeline.scoring.run import score
from tests.metrics.information_cases import correlated

DATA = correlated(0, rows=200)


def test_scores_come_first_and_calibration_reports_its_progress():
    early, steps = [], []
    late = score(
        Representation.of(*DATA),
        requests_for("mig"),
        calibrate=True,
        on_scores=early.append,
        progress=lambda done, total: steps.append((done, total)),
    )
    for report, calibrate in [(*early, False), (late, True)]:
        whole = pipeline.evaluate(*DATA, "mig", calibrate=calibrate)
        assert (report.rows, report.notes) == (whole.rows, whole.notes)
    assert steps == [(done, len(steps) - 1) for done in range(len(steps))]


def test_few_groups_still_give_four_parts_of_a_score_that_needs_six():
    @metric(scores={"mean": Score(None, None)})
    def mean(ctx):
        return Result({"mean": ctx.latents[np.concatenate(ctx.split)].mean()})

    groups = np.arange(12).repeat(5)
    data = Representation.of(3 * 2.0**groups, groups, groups=groups)  # a part's mean has a bit per group
    parts = np.rint(score(data, requests_for(mean), parts=True).parts["mean"]).astype(int)
    assert np.bitwise_count(parts).tolist() == [3, 3, 3, 3]
    assert parts.sum() == 2**12 - 1


def test_runs_on_the_same_rows_are_scored_on_the_same_parts_whatever_their_seed():
    @metric(scores={"total": Score(None, None)})
    def total(ctx):
        return Result({"total": ctx.factors.values.sum()})

    def report(latents, factors, seed):
        return score(Representation.of(latents, factors), requests_for(total), seed=seed, parts=True)

    latents, factors = DATA
    first, second, other = (
        report(latents, factors, 0),
        report(-latents, factors, 1),
        report(latents, 1 - factors, 0),
    )
    assert (first.parts, first.rows_key) == (second.parts, second.rows_key)
    assert len(first.parts["total"]) == 4
    assert sum(first.parts["total"]) == pytest.approx(first.scores["total"])
    assert other.rows_key != first.rows_key


def test_a_note_keeps_its_code_and_names_its_metrics_scores():
    @metric(scores={"one": Score()})
    def chatty(ctx):
        return Result({"one": 1.0}, notes=["Plain.", pipeline.Note("odd", "Odd.", "warning")])

    report = pickle.loads(pickle.dumps(pipeline.evaluate(*DATA, chatty)))
    assert [(note.code, note.level, note.scores) for note in report.notes] == [
        ("chatty", "info", ("one",)),
        ("odd", "warning", ("one",)),
    ]
    assert report.warnings == ["Odd."]


def test_the_lookups_by_name_follow_from_the_rows():
    @metric(scores={"number": Score(), "word": Score(word=True), "neither": Score()})
    def partly(ctx):
        return Result({"number": 0.0}, labels={"word": "fine"}, skipped={"neither": "undefined"})

    @metric(scores={"first": Score(), "second": Score()})
    def never(ctx):
        raise NotApplicable("does not apply")

    report = pipeline.evaluate(*DATA, [partly, never], calibrate=True)
    assert (report.scores, report.labels) == ({"number": 0.0}, {"word": "fine"})
    assert report.skipped == {"neither": "undefined", "never": "does not apply"}
    assert list(report.calibration) == ["number"]
    assert Report(rows=report.rows).scores == report.scores


def test_slices_are_rows_but_not_scores():
    @metric(scores={"whole": Score()})
    def sliced(ctx):
        return Result({"whole": 0.5}, slices={"whole/split/test": (0.25, 0.125, None)})

    report = pipeline.evaluate(*DATA, sliced, calibrate=True)
    part = report.slices["whole/split/test"]
    assert (report.scores, part.value, part.low, part.high) == ({"whole": 0.5}, 0.25, 0.125, None)
    assert list(report.to_frame().score) == ["whole", "whole/split/test"]
    assert "split" not in repr(report)
