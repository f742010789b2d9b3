"""Spreads the work on a large population over the processor's cores.

The pieces of work do not depend on each other, so the result is the same whichever thread does them.
"""

import functools
import itertools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

_FEWEST_ROWS = 1000  # for each thread. For fewer, waking a thread costs more than it saves.
_MOST_THREADS = 8


def begin(work: Callable[[], Result], rows: int) -> Callable[[], Result]:
    """Start work on so many rows on another core, if that pays. Call the returned function once, for the result."""
    if _threads_for(rows) == 1:
        return work
    future = _pool().submit(work)
    # If the other cores have been too busy to start the work, the caller does it.
    return lambda: work() if future.cancel() else future.result()


def in_parts(work: Callable[[int, int], None], rows: int) -> None:
    """Call `work(first, end)` for consecutive parts of the rows, each on a core of its own."""
    count = _threads_for(rows)
    first, *others = itertools.pairwise(rows * index // count for index in range(count + 1))
    endings = [begin(functools.partial(work, *part), rows) for part in others]
    work(*first)
    for wait in endings:
        wait()


def _threads_for(rows: int) -> int:
    return 1 if rows < 2 * _FEWEST_ROWS else min(rows // _FEWEST_ROWS, _core_count())


def _core_count() -> int:
    return min(len(os.sched_getaffinity(0)), _MOST_THREADS)


@functools.cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_MOST_THREADS - 1, thread_name_prefix="kernels")
