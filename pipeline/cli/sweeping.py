"""Runs a command's cells, and ends it with its summary and report. A single run is a sweep of one cell."""

import shlex

from hydra.core.utils import JobStatus

from pipeline.cli.score_tables import calibration_display
from pipeline.cli.status import FAILED, INTERRUPTED, WRONG_INPUT
from pipeline.cli.summary import show_summary
from pipeline.core.console import complain, say, warn
from pipeline.core.errors import InputError
from pipeline.core.wording import counted
from pipeline.report import draw_summary, write_report
from pipeline.results.folder import RESULTS_FILE, SUMMARY_FIGURE, Results
from pipeline.sweep import search
from pipeline.sweep.callbacks import NoObjective
from pipeline.sweep.command import Command
from pipeline.sweep.composer import open_composer
from pipeline.sweep.hydra_setup import CONFIG_ERRORS, plain_error
from pipeline.sweep.overrides import key_of
from pipeline.sweep.plan import Planner
from pipeline.sweep.resuming import record_dependencies
from pipeline.sweep.session import DryRun, Session


def run_command(command: Command) -> int:
    """Return the exit status. Raises InputError, before anything is written, for a wrong command."""
    with (
        open_composer(command.config_dirs, command.config_name) as composer,
        Session(Planner(command, composer), calibration_display) as session,
    ):
        try:
            stopped = _run(session)
            status = _finish(session)
            if session.plan.search and not stopped:
                status = max(status, _score_the_best_again(session))
        except DryRun:
            return 0
        except KeyboardInterrupt:
            if not (results := session.results):
                raise
            done = f"{len(results.rows):,} of {counted(len(results.manifest.cells), 'cell')}"
            complain(f"Interrupted with {done} stored in {results.folder}. Repeat the command to resume.")
            return INTERRUPTED
        return stopped or status


def _run(session: Session) -> int:
    """Return the exit status of a search that stopped early, or else 0."""
    try:
        session.run()
    except NoObjective as error:
        complain(f"The search stopped, since {error}. hydra.sweeper.max_failure_rate lets it go on.")
        return FAILED
    except CONFIG_ERRORS as error:
        if session.results is None:
            raise error if isinstance(error, InputError) else plain_error(error) from error
        if session.trials and all(outcome.status is JobStatus.FAILED for _, outcome in session.trials):
            complain("No trial of the search has a value of the objective, so there is no best one.")
            return FAILED
        if not (isinstance(error, InputError) and session.plan.search):
            raise
        complain(f"The search stopped. {error}")
        return WRONG_INPUT
    return 0


def _finish(session: Session) -> int:
    if not (results := session.results):
        raise InputError("The sweeper launched no job, so there is nothing to score.")
    record_dependencies(results)
    succeeded = show_summary(results)
    say(f"Results: {results.folder / RESULTS_FILE}")
    reported = _write_figures(session, results)
    session.tracker.finish(results)
    session.tracker.show_link()
    session.callbacks.command_ended()
    return 0 if succeeded and reported else FAILED


def _write_figures(session: Session, results: Results) -> bool:
    """Return False if a report was due and could not be written."""
    if len(results.manifest.cells) > 1 and not (results.folder / SUMMARY_FIGURE).exists():
        draw_summary(results, results.folder / SUMMARY_FIGURE)
    try:
        if session.plan.report:
            say(f"Report: {write_report([results], session.plan.settings.report_options()) / 'index.html'}")
        elif len(results.manifest.cells) > 1:
            say(f"For LaTeX and a page: python -m pipeline report {shlex.quote(str(results.folder))}", "dim")
    except InputError as error:
        warn(f"No report was written. {error}")
        return False
    return True


def _score_the_best_again(searched: Session) -> int:
    """The best of many trials was lucky too, so its score is reported from a seed that did not choose it."""
    planner, trials = searched.planner, searched.results
    assert trials is not None
    best = search.best_trials(searched.trials, searched.plan, trials.manifest.metrics)
    seed = 1 + max(cell.config["seed"] for cell in trials.manifest.cells)
    say(f"\nScoring the best of {counted(len(searched.trials), 'trial')} again, on the fresh seed {seed}.")
    with Session(Planner(planner.command, planner.composer), calibration_display) as again:
        outcomes = again.run_again(searched, [[*job, f"seed={seed}"] for job, _ in best])
        status = _finish(again)
    for (job, chosen), fresh in zip(best, outcomes, strict=True):
        if fresh.status is JobStatus.COMPLETED:
            values = zip(searched.plan.objectives, search.objective_values(fresh), strict=True)
            scores = ", ".join(f"{name} {value:.4f}" for name, value in values)
            earlier = ", ".join(f"{value:.4f}" for value in search.objective_values(chosen))
            sampled = " ".join(text for text in job if key_of(text) in planner.searched - {"seed"})
            say(f"Best trial: {scores} with {sampled} (the search chose it at {earlier})")
    if not trials.manifest.cells[0].config["samples"]:
        say("The rows of this world are fixed, so a fresh seed renews only the training and the splits.")
    return status
