"""Threads whose number cannot change a result: work is cut by its size alone."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Result = TypeVar("Result")
ONE_THREAD = {
    f"{library}_NUM_THREADS": "1" for library in ("OMP", "GOTO", "OPENBLAS", "MKL", "NUMEXPR")
}
_STARTED_WITH_ONE = ONE_THREAD.items() <= os.environ.items()


def limit_libraries() -> None:
    """Keep BLAS to one thread, since the order of its sums follows its number of threads."""
    # Looking for the libraries takes a tenth of a small job's time, and most jobs have one thread.
    # A forked job loads some of them under its server's environment, and others under its own.
    if not (_STARTED_WITH_ONE and ONE_THREAD.items() <= os.environ.items()):
        _libraries(len(sys.modules)).limit(limits=1)


@lru_cache(1)
def _libraries(modules_loaded: int) -> ThreadpoolController:
    """Find the libraries that start threads. Only another import can bring more of them."""
    return ThreadpoolController()


def spans(length: int, size: int) -> list[slice]:
    """Cut the numbers below `length` into slices of `size`."""
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


class Workers:
    """Runs independent pieces of work side by side, each on single-threaded libraries."""

    def __init__(self, threads: int) -> None:
        limit_libraries()
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def map(self, work: Callable[[slice], Result], pieces: Iterable[slice]) -> list[Result]:
        return list(self._pool.map(work, pieces) if self._pool else map(work, pieces))
