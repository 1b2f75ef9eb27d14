"""Locks between processes, which the operating system releases if their holder dies."""

import errno
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

POLL_SECONDS = 0.1  # on a network file system, each try is a request to the server
LOCK_FILE = ".lock"
NO_LOCKS = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextmanager
def locked(path: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[bool]:
    """Hold the lock file at `path`, after calling `on_wait` and waiting if another process has it.

    Yields whether it is held: some network file systems have no locks, and the work then goes on without.
    """
    from filelock import FileLock, Timeout  # slow to load, and --help has no use for it

    # The library's fallback is a marker file, which a killed holder would leave behind for good.
    lock = FileLock(path, poll_interval=POLL_SECONDS, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    except OSError as error:
        if error.errno not in NO_LOCKS:
            raise
    try:
        yield lock.is_locked
    finally:
        lock.release()


@contextmanager
def locked_now(path: Path) -> Iterator[bool]:
    """Like `locked`, but without waiting. Yields False if another process has the lock."""

    def give_up() -> None:
        raise BlockingIOError

    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path, give_up))
        except BlockingIOError:
            yield False
        else:
            yield True


@contextmanager
def exclusive(folder: Path) -> Iterator[None]:
    """Wait until no other command uses this results folder, and keep others out."""
    from pipeline.core.console import say, warn  # slow to load, and workers have no use for it

    waiting = f"Waiting for another command that is using {folder} ..."
    with locked(folder / LOCK_FILE, lambda: say(waiting)) as held:
        if not held:
            warn(f"The file system of {folder} has no file locks. Run only one command at a time here.")
        yield
