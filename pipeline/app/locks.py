"""One command at a time in a results folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pipeline.app.console import say


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """The operating system releases the lock if this process dies."""
    from filelock import FileLock, Timeout  # slow to load, and --help has no use for it

    lock = FileLock(folder / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say(f"Waiting for another command that is using {folder} ...")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
