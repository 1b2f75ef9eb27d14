"""Bring MLflow up to date with the stored results, rebuilding its store if that was deleted."""

import argparse
from pathlib import Path

from pipeline.cli.status import FAILED, WRONG_INPUT
from pipeline.core.console import complain, say, with_progress
from pipeline.core.errors import InputError
from pipeline.core.wording import counted
from pipeline.results.cells import read_result
from pipeline.results.folder import OUTPUTS, read_results, results_folder, stored_names, write_results
from pipeline.results.locks import exclusive
from pipeline.tracking import Tracker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("names", nargs="*", metavar="NAME", help="results folders; all of them by default")


def run(args: argparse.Namespace) -> int:
    folders = [results_folder(name) for name in args.names or stored_names()]
    if not folders:
        say(f"There are no results in {OUTPUTS}/, so there is nothing to log.")
    status = 0
    for folder in folders:
        try:
            with exclusive(folder):
                tracker = _sync(folder)
        except InputError as error:  # one damaged folder must not hold back the others
            complain(str(error))
            status = WRONG_INPUT
            continue
        if tracker.broken:
            return FAILED
        say(f"{folder.name}: {counted(tracker.written, 'run')} logged.")
        tracker.show_link()
    return status


def _sync(folder: Path) -> Tracker:
    results = read_results(folder)
    tracker = Tracker(folder, results.manifest.mlflow_experiment, required=True)
    absent = {cell.id for cell in results.manifest.cells} - results.rows.keys()
    cell_folders = sorted(folder.glob("cells/[!.]*"))  # those of earlier commands under this name too
    for result in filter(None, map(read_result, with_progress(cell_folders, len(cell_folders), "Logging"))):
        tracker.log_cell(result, results.manifest)
        if result.cell.id in absent:
            results.rows[result.cell.id] = result.rows
    if absent & results.rows.keys():  # they finished after the command that started them had gone
        write_results(results)
    tracker.finish(results)
    return tracker
