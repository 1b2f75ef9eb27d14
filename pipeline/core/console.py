"""The terminal. Users' text is never read as markup."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

Item = TypeVar("Item")

WIDTH_WHEN_PIPED = 140


def console(*, stderr: bool = False) -> Console:
    width = None if (sys.stderr if stderr else sys.stdout).isatty() else WIDTH_WHEN_PIPED
    return Console(stderr=stderr, width=width, markup=False, highlight=False, emoji=False)


def say(line: str = "", style: str | None = None) -> None:
    console().print(line, style=style, soft_wrap=True)


def warn(line: str) -> None:
    console(stderr=True).print(f"Warning: {line}", style="yellow", soft_wrap=True)


def complain(line: str) -> None:
    console(stderr=True).print(f"Error: {line}", style="red", soft_wrap=True)


def with_progress(items: Iterable[Item], total: int, doing: str) -> Iterator[Item]:
    terminal = console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    hidden = total == 1 or not terminal.is_terminal
    with Progress(*columns, console=terminal, transient=True, disable=hidden) as progress:
        yield from progress.track(items, total=total, description=doing)


@contextmanager
def progress_bar(doing: str, *, hidden: bool = False) -> Iterator[Callable[[int, int], None]]:
    """Gives a function of the steps done and their total. Without a terminal, one line stands for the bar."""
    terminal = console(stderr=True)
    if not hidden and not terminal.is_terminal:
        terminal.print(f"{doing} ...")
    with Progress(console=terminal, transient=True, disable=hidden or not terminal.is_terminal) as progress:
        task = progress.add_task(doing, total=None)
        yield lambda done, total: progress.update(task, completed=done, total=total)
