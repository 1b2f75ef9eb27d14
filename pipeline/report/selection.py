"""Which entries a report shows, in what order, and whether they are complete enough to be shown."""

from collections.abc import Collection, Sequence

from pipeline.core.errors import InputError, unknown_name
from pipeline.report import statistics
from pipeline.report.entries import FILE, Entry
from pipeline.report.keys import Names, distinguishing, grouped, place
from pipeline.report.options import ReportOptions
from pipeline.store.results import RESULTS_FILE, Results

MOST_LISTED = 5


def chosen(entries: Sequence[Entry], names: Sequence[str] | None) -> list[Entry]:
    """The entries of these scores or metrics, in that order; by default, of the headline scores."""
    if names is None:
        return _headlines(entries)
    picked: list[Entry] = []
    for name in names:
        found = [entry for entry in entries if name in (entry.score, "all")]
        picked += found or [entry for entry in entries if entry.metric == name]
        if not found and all(entry.metric != name for entry in entries):
            raise unknown_name("score", name, {"all", *(entry.score for entry in entries)})
    return list(dict.fromkeys(picked))


def _headlines(entries: Sequence[Entry]) -> list[Entry]:
    """A metric with no headline score shows them all, since it was asked for."""
    led = {entry.metric for entry in entries if entry.declared.headline}
    return [entry for entry in entries if entry.declared.headline or entry.metric not in led]


def check_complete(all_results: Sequence[Results], entries: Sequence[Entry]) -> None:
    """Refuses results with holes, since a mean over the seeds that survived can mislead."""
    advice = "Repeat the command that made them, or report what there is with --allow-missing."
    for results in all_results:
        if results.strays:
            raise InputError(
                f"{results.folder / RESULTS_FILE} has {results.strays} row(s) that belong to no cell or "
                f"contradict another row. {advice}"
            )
    failed = {
        run.cell.id: (entry, run)
        for entry in entries
        for run in entry.runs.values()
        if run.row.status == "failed"
    }
    if failed:
        keys = list(dict.fromkeys(["world", "encoder", *distinguishing(entries)]))
        names = Names(entries, keys)
        lines = [
            f"  {names.phrase(keys, place(entry, keys))}, seed={run.cell.config['seed']}, "
            f"{entry.metric}: {run.row.reason}"
            for entry, run in list(failed.values())[:MOST_LISTED]
        ]
        more = [f"  and {len(failed) - MOST_LISTED} more"] * (len(failed) > MOST_LISTED)
        heading = f"No table was made: {len(failed)} cell(s) failed or are missing."
        raise InputError("\n".join([heading, *lines, *more, advice]))


def ranked(entries: Sequence[Entry]) -> tuple[list[Entry], Entry | None]:
    """Files ordered by the first score that has a direction, best first, and an entry of that score."""
    files = grouped(entries, [FILE])
    judge = next((entry for entry in entries if entry.mean is not None and entry.declared.better), None)
    if judge is None or len(files) < 2:
        return list(entries), None

    def merit(own: Sequence[Entry]) -> float:
        merits = [entry.merit for entry in own if entry.score == judge.score and entry.mean is not None]
        return statistics.mean(merits) if merits else float("-inf")

    return [entry for own in sorted(files.values(), key=merit, reverse=True) for entry in own], judge


def published_values(entries: Sequence[Entry], options: ReportOptions) -> dict[Entry, float]:
    """The published value of each entry that has one. Of two items that match, the later wins."""
    return {
        entry: item["scores"][entry.score]
        for item in options.published or ()
        for entry in entries
        if entry.score in item["scores"]
        and all(entry.settings.get(key) == value for key, value in item.get("where", {}).items())
    }


def check_keys(given: Sequence[str], known: Collection[str]) -> None:
    for key in given:
        if key == "seed":
            raise InputError(
                "A table averages over seeds, so `seed` is not a key. results.csv has each seed."
            )
        if key not in known:
            headed = [
                repr(own)
                for own in sorted(known)
                if key == ("file" if own == FILE else own.rpartition(".")[2])
            ]
            if headed:
                raise InputError(f"'{key}' is a heading, not a key. Did you mean {' or '.join(headed)}?")
            raise unknown_name("key", key, known)
