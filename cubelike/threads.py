"""Sharing short pieces of work in memory among this machine's cores.

A dask graph costs about a millisecond, which is as long as many of these pieces take.
"""

import contextvars
import multiprocessing
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import TypeVar

import dask
from dask.system import CPU_COUNT

Item = TypeVar("Item")
Result = TypeVar("Result")

_SERIAL = ("sync", "synchronous", "single-threaded", dask.get)
_SHORTEST = 1500  # microseconds of work that repay a thread


def thread_count() -> int:
    """As many as dask would use; but one inside a task or a child process, where the cores are busy."""
    is_busy = threading.current_thread() is not threading.main_thread() or multiprocessing.parent_process()
    if is_busy or dask.config.get("scheduler", None) in _SERIAL:
        return 1
    return dask.config.get("num_workers", None) or CPU_COUNT


def side_by_side(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply a function to each item, in threads."""
    items = list(items)
    if len(items) < 2 or (count := thread_count()) < 2:
        return list(map(function, items))
    pool = ThreadPoolExecutor(count)
    try:  # the context holds NumPy's error state
        futures = [pool.submit(contextvars.copy_context().run, function, item) for item in items]
        return [future.result() for future in futures]
    finally:
        pool.shutdown(cancel_futures=True)


def shares_of(count: int, cost: float) -> list[slice]:
    """Split items, of `cost` microseconds each, among as many threads as they can keep busy."""
    parts = int(count * cost / _SHORTEST)
    parts = min(parts, thread_count(), count) if parts > 1 else 1
    return [slice(*ends) for ends in pairwise(count * part // parts for part in range(parts + 1))]
