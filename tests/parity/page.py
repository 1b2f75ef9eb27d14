"""Rewrites the comparison in docs/parity.md. Run it as `python -m tests.parity.page`."""

from itertools import groupby
from pathlib import Path

from tests.parity.entries import ENTRIES, LEFT_OUT, PROTOCOL_OF

PAGE = Path(__file__).parents[2] / "docs" / "parity.md"
MARKER = "<!-- The rest of this page is written by `python -m tests.parity.page`. -->\n"


def comparison():
    compared = [entry for entry in ENTRIES if str(entry) not in LEFT_OUT]
    lines = ["", "## Recorded values", "", f"{len(compared)} of the {len(ENTRIES)} match.", ""]
    lines += ["| Peer | Protocol | Our scores | Largest difference |", "|---|---|---|---|"]
    for peer in dict.fromkeys(entry.peer for entry in compared):
        own = [entry for entry in compared if entry.peer == peer]
        for exact in (True, False):
            if entries := [entry for entry in own if (entry.tolerance <= 1e-6) == exact]:
                lines.append(_row(peer, entries))
    lines += ["", "| Left out | Reason |", "|---|---|"]
    for reason, names in groupby(LEFT_OUT, LEFT_OUT.get):
        lines.append(f"| {', '.join(f'`{name}`' for name in names)} | {reason} |")
    return "\n".join(lines) + "\n"


def _row(peer, entries):
    scores = ", ".join(dict.fromkeys(f"`{entry.score}`" for entry in entries))
    difference = max(abs(entry.ours() - entry.record["value"]) for entry in entries)
    shown = f"{difference:.1g}" if difference > 1e-9 else "under 1e-9"
    return f"| {peer} | `{PROTOCOL_OF.get(peer, 'classic')}` | {scores} | {shown} |"


if __name__ == "__main__":
    introduction = PAGE.read_text(encoding="utf-8").partition(MARKER)[0]
    PAGE.write_text(introduction + MARKER + comparison(), encoding="utf-8")
