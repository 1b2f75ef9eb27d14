"""Locks between processes, which the operating system releases if their holder dies."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from enum import Enum, auto
from pathlib import Path

POLL_SECONDS = 0.1  # on a network file system, each try is a request to the server
LOCK_FILE = ".lock"
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


class Lock(Enum):
    HELD = auto()
    BUSY = auto()  # another process has it
    UNSUPPORTED = auto()  # as on some network file systems; the work then goes on without


@contextmanager
def locked(path: Path, *, wait: bool = True) -> Iterator[Lock]:
    """Hold the lock file at `path` if that is possible, and yield whether it was."""
    from filelock import FileLock, Timeout  # slow to load, and --help has no use for it

    # The library's fallback is a marker file, which a killed holder would leave behind for good.
    lock, state = FileLock(path, poll_interval=POLL_SECONDS, fallback_to_soft=False), Lock.HELD
    try:
        lock.acquire(blocking=wait)
    except Timeout:
        state = Lock.BUSY
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
        state = Lock.UNSUPPORTED
    try:
        yield state
    finally:
        lock.release()


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Wait until no other command uses this results folder, and keep others out."""
    from pipeline.core.console import say, warn  # slow to load, and workers have no use for it

    with locked(folder / LOCK_FILE, wait=False) as state:
        if state is Lock.BUSY:
            say(f"Waiting for another command that is using {folder} ...")
        elif state is Lock.UNSUPPORTED:
            warn(f"The file system of {folder} has no file locks. Run only one command at a time here.")
        with locked(folder / LOCK_FILE) if state is Lock.BUSY else nullcontext():
            yield
