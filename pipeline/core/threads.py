"""Threads that never change a score: whole tasks run in parallel, and native maths stays serial."""

import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache, lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Value = TypeVar("Value")


@cache  # counting reads several files, a tenth of the cost of a MIG
def all_cores() -> int:
    """The cores that this process may use, within any container's or scheduler's limit."""
    from joblib import cpu_count

    return cpu_count()


def thread_map(function: Callable[[Item], Value], items: Iterable[Item], threads: int) -> list[Value]:
    """`function` of each item, in order. It pays when `function` releases the GIL."""
    items = list(items)
    if threads == 1 or len(items) <= 1:
        return [function(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(function, items))


@contextmanager
def serial_maths() -> Iterator[None]:
    """Pins BLAS and OpenMP to one thread, because their sums round differently when split."""
    if os.environ.get("OPENBLAS_NUM_THREADS") != "1":  # as it is in a worker
        importlib.import_module("scipy.linalg")  # SciPy has its own BLAS, which must be loaded to be pinned
    with _controller(len(sys.modules)).limit(limits=1):
        yield


@lru_cache(maxsize=1)
def _controller(modules_loaded: int) -> ThreadpoolController:
    """Scanning for native libraries costs more than a MIG, so it is redone only after an import."""
    return ThreadpoolController()
