"""Runs a list of metrics on one context and gathers a report."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from pipeline.core import Context, NotApplicable, Result, Table
from pipeline.core.threads import serial_maths
from pipeline.evaluation.advice import add_advice
from pipeline.evaluation.calibration import calibrate_scores
from pipeline.evaluation.report import Calibration, Report, ScoreRow
from pipeline.evaluation.scoring import Request, run_metric


def run_requests(
    ctx: Context,
    requests: Sequence[Request],
    *,
    calibrate: bool = False,
    on_failure: Callable[[Exception], str] | None = None,
) -> Report:
    """Scores every request. A metric's exception propagates, unless `on_failure` turns it into a reason."""
    report = Report(notes=list(ctx.data.notes), warnings=list(ctx.data.warnings))
    failed: dict[str, str] = {}
    with serial_maths():
        for request in requests:
            report.options[request.name] = dict(request.options)
            try:
                _add_result(report, ctx, request.name, run_metric(ctx, request))
            except NotApplicable as reason:
                report.skipped[request.name] = str(reason)
            except Exception as error:
                if on_failure is None:
                    raise
                failed[request.name] = on_failure(error)
        if calibrate:
            report.calibration, failures = calibrate_scores(ctx, requests, report.scores)
            report.warnings += failures
        add_advice(report, ctx, requests)
    report.warnings = list(dict.fromkeys(report.warnings))
    report.rows = [
        _row(report, request.name, score, failed.get(request.name))
        for request in requests
        for score in request.metric.scores
    ]
    return report


def _add_result(report: Report, ctx: Context, metric: str, result: Result) -> None:
    for score, terms in result.per_factor.items():
        named = zip(ctx.factors.names, map(float, terms), strict=True)
        report.per_factor[score] = {name: term for name, term in named if math.isfinite(term)}
    report.scores |= result.scores
    report.labels |= result.labels
    report.skipped |= result.skipped
    for stem, artifact in result.artifacts.items():
        # Metrics share a stem such as mi_matrix, but with other options its content differs.
        taken = stem in report.artifacts and not _same(report.artifacts[stem], artifact)
        report.artifacts[f"{metric}_{stem}" if taken else stem] = artifact
    report.notes += result.notes
    report.warnings += result.warnings


def _same(first: Table | str, second: Table | str) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return first == second
    return first.values is second.values or np.array_equal(first.values, second.values)


def _row(report: Report, metric: str, score: str, failure: str | None) -> ScoreRow:
    if failure:
        return ScoreRow(metric, score, status="failed", reason=failure)
    if score in report.scores:
        return ScoreRow(
            metric, score, report.scores[score], **vars(report.calibration.get(score, Calibration()))
        )
    if score in report.labels:
        return ScoreRow(metric, score, label=report.labels[score])
    return ScoreRow(
        metric, score, status="skipped", reason=report.skipped.get(score) or report.skipped[metric]
    )
