"""The last stage: runs a list of metrics on a representation, and gathers a report."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from pipeline.core import Context, NotApplicable, Note, Representation, Result, Table
from pipeline.core.threads import serial_maths
from pipeline.scoring.best_latents import best_latents as find_best_latents
from pipeline.scoring.calibration import Progress, calibrated
from pipeline.scoring.checks import chance_notes, data_notes
from pipeline.scoring.groups import with_groups
from pipeline.scoring.report import Report, ScoreRow
from pipeline.scoring.requests import Request, run_metric
from pipeline.scoring.trials import Trials
from pipeline.scoring.wide_tables import strongest_latents

Explain = Callable[[Exception], str]


def score(
    representation: Representation,
    requests: Sequence[Request],
    *,
    seed: int = 0,
    shuffle: bool = True,
    threads: int = 1,
    calibrate: bool = False,
    parts: bool = False,
    best_latents: bool = False,
    on_failure: Explain | None = None,
    on_scores: Callable[[Report], None] | None = None,
    progress: Progress | None = None,
) -> Report:
    """Return the report of these metrics.

    Args:
        calibrate: adds each score's chance level, ideal level and interval.
        parts: fills `Report.parts`, if the rows are stored ones that other runs may share.
        best_latents: fills `Report.matching` with each factor's best latent.
        on_failure: turns a metric's exception into the reason of a failed row. Without it, that propagates.
        on_scores: gets the report before calibration, which takes longer than the scores.
        progress: is called with the replicates done and their total.
    """
    with serial_maths():
        # The other protocols reproduce tools that take every row as independent unless told otherwise.
        infer = {one.protocol for one in requests if one.reads_rows} == {"default"}
        data = with_groups(representation, infer=infer)
        ctx = Context(data, seed=seed, shuffle=shuffle, threads=threads)
        report, noise_scales = Report(notes=list(data.notes)), dict[str, float]()
        for request in requests:
            noise_scales |= _add_metric(report, ctx, request, on_failure).noise_scales
        report.notes = list(dict.fromkeys([*report.notes, *data_notes(report, ctx, requests)]))
        if not (scored := [request for request in requests if request.scored_latents(report.scores)]):
            return report
        if best_latents:
            report.matching = find_best_latents(ctx)
        trials = Trials(ctx)
        if calibrate:
            if on_scores:
                on_scores(report)
            report = calibrated(report, trials, scored, noise_scales, progress)
            report.notes += chance_notes(report, ctx, scored)
        if parts and not data.simulator:
            report.parts, report.rows_key = trials.on_shared_parts(scored)
        return report


def _add_metric(report: Report, ctx: Context, request: Request, on_failure: Explain | None) -> Result:
    """Score the request into the report, and return its result, which is empty if there is none."""
    report.options[request.name] = dict(request.options)
    rows = [ScoreRow(request.name, score) for score in request.metric.scores]
    try:
        result = run_metric(ctx, request)
        _add_details(report, ctx, request.name, result)
        report.rows += [_filled(row, result) for row in rows]
        report.rows += [
            ScoreRow(request.name, name, value, low=low, high=high)
            for name, (value, low, high) in result.slices.items()
        ]
        return result
    except NotApplicable as reason:
        report.skipped_metrics.append(request.name)
        report.rows += [replace(row, status="skipped", reason=str(reason)) for row in rows]
    except Exception as error:
        if on_failure is None:
            raise
        failure = on_failure(error)
        report.rows += [replace(row, status="failed", reason=failure) for row in rows]
    return Result()


def _filled(row: ScoreRow, result: Result) -> ScoreRow:
    if row.score in result.skipped:
        return replace(row, status="skipped", reason=result.skipped[row.score])
    return replace(row, value=result.scores.get(row.score), label=result.labels.get(row.score))


def _add_details(report: Report, ctx: Context, metric: str, result: Result) -> None:
    for score, terms in result.per_factor.items():
        named = zip(ctx.factors.names, map(float, terms), strict=True)
        report.per_factor[score] = {name: term for name, term in named if math.isfinite(term)}
    for stem, whole in result.artifacts.items():
        artifact = strongest_latents(whole, ctx.data.code)
        # Metrics share a stem such as mi_matrix, but with other options its content differs.
        taken = stem in report.artifacts and not _same(report.artifacts[stem], artifact)
        report.artifacts[f"{metric}_{stem}" if taken else stem] = artifact
    for note in result.notes:
        code, level, scores = (
            (note.code, note.level, note.scores) if isinstance(note, Note) else (metric, "info", ())
        )
        report.notes.append(
            Note(code, note, level, scores or [*result.scores, *result.labels, *result.skipped])
        )


def _same(first: Table | str, second: Table | str) -> bool:
    if isinstance(first, str) or isinstance(second, str):
        return first == second
    return first.values is second.values or np.array_equal(first.values, second.values)
