"""Rewrites the comparison in docs/parity.md. Run it as `python -m tests.parity.page`."""

from itertools import groupby
from pathlib import Path

from tests.parity.entries import CALLS, ENTRIES, LEFT_OUT, PROTOCOL_OF, as_given

PAGE = Path(__file__).parents[2] / "docs" / "parity.md"
MARKER = "<!-- The rest of this page is written by `python -m tests.parity.page`. -->\n"
DATASETS = ("p1", "p2", "p3")


def comparison():
    lines = ["", f"{len(ENTRIES) - len(LEFT_OUT)} of the {len(ENTRIES)} recorded values match.", ""]
    lines += ["## Left out", "", "| Entry | Reason |", "|---|---|"]
    for reason, names in groupby(LEFT_OUT, LEFT_OUT.get):
        lines.append(f"| {', '.join(f'`{name}`' for name in names)} | {reason} |")
    for peer, calls in CALLS.items():
        lines += ["", f"## {peer}", "", f"Scored with `protocol={PROTOCOL_OF.get(peer, 'default')}`.", ""]
        lines += [f"| Their name | Ours | Their {', '.join(DATASETS)} | Largest difference | Tolerance |"]
        lines += ["|---|---|---|---|---|"]
        lines += [_row(peer, name, call) for name, call in calls.items()]
    return "\n".join(lines) + "\n"


def _row(peer, name, call):
    found = {e.dataset: e for e in ENTRIES if (e.peer, e.name) == (peer, name) and str(e) not in LEFT_OUT}
    settings = [f"{key}={value}".lower() for key, value in call.options.items()]
    ours = " ".join(f"`{word}`" for word in [call.score or call.metric, *settings])
    if call.prepare is not as_given:
        ours += f", on {call.prepare.__name__.replace('_', ' ')}"
    theirs = ", ".join(f"{found[d].record['value']:.4f}" if d in found else "-" for d in DATASETS)
    difference = max(abs(entry.ours() - entry.record["value"]) for entry in found.values())
    shown = f"{difference:.1g}" if difference > 1e-9 else "under 1e-9"
    return f"| `{name}` | {ours} | {theirs} | {shown} | {max(e.tolerance for e in found.values()):g} |"


if __name__ == "__main__":
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    PAGE.write_text(introduction + MARKER + comparison(), encoding="utf-8")
