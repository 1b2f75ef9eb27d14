"""The descriptions of runs, in the Markdown that MLflow's UI renders. Users' text stays text."""

import re
import shlex
from collections.abc import Mapping, Sequence
from itertools import accumulate
from pathlib import Path

from pipeline.core.wording import counted
from pipeline.results.cells import CellResult
from pipeline.tracking.outline import Outline

LONGEST_VALUE = 5000  # MLflow cuts longer ones with a warning; the artifacts keep them whole
MOST_LISTED = 12
MARKUP = r"[&<>\\`*\[\]#|~$]|\b_|_\b"


def cell_paragraphs(result: CellResult, folder: Path) -> list[str]:
    """Return what was scored, where its files are, its notes, and the reasons for missing scores."""
    metrics = ", ".join(result.cell.config["metric"])
    notes = [f"Warning: {note}" if note.level == "warning" else note for note in result.notes]
    reasons = dict.fromkeys(f"{row.metric} {row.status}: {row.reason}" for row in result.rows if row.reason)
    return [
        f"Scores {_code(metrics)} for {_code(str(result.cell))}. Stored in {_code(folder.as_posix())}.",
        *(f"- {_plain(line)}" for line in (*notes, *reasons)),
    ]


def summary_paragraphs(folder: Path, outline: Outline) -> list[str]:
    """Return what was run, and how to repeat and check it."""
    manifest = outline.manifest
    swept = [f"- {_code(key)}: {_listed(list(values))}" for key, values in outline.swept.items()]
    verify = shlex.join(["python", "-m", "pipeline", "verify", folder.as_posix()])
    revision = manifest.code.get("revision")
    return [
        f"{counted(len(manifest.cells), 'cell')} of {_code(folder.name)}, scored with "
        f"{_code(', '.join(manifest.metrics))}.",
        f"To repeat it: {_code(manifest.command)}"
        + (f" (at revision {_plain(revision)})" if revision else ""),
        f"To check it: {_code(verify)}",
        *(["Swept:", "\n".join(swept)] if swept else []),
    ]


def description(links: Mapping[str, str], paragraphs: Sequence[str]) -> str:
    """Return a line of links and the paragraphs that fit in a tag. Cutting one could turn it into markup."""
    line = " · ".join(f"[{text}]({address})" for text, address in links.items())
    parts = [line, *paragraphs] if line else paragraphs
    lengths = accumulate(len(part) + 2 for part in parts)
    kept = [part for part, length in zip(parts, lengths, strict=True) if length <= LONGEST_VALUE - 40]
    return "\n\n".join(kept + ["The artifacts have the rest."] * (len(kept) < len(parts)))


def _listed(values: Sequence[str]) -> str:
    more = f" and {len(values) - MOST_LISTED:,} more" if len(values) > MOST_LISTED else ""
    return _code(", ".join(values[:MOST_LISTED])) + more


def _code(text: str) -> str:
    """Return a code span, fenced by more backticks than the text has in a row."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " * ("`" in text)
    return f"{fence}{padding}{' '.join(text.splitlines())}{padding}{fence}"


def _plain(text: str) -> str:
    """Return the text with each character that could be markup as an HTML entity."""
    return re.sub(MARKUP, lambda match: f"&#{ord(match[0])};", " ".join(text.split()))
