"""Threads whose number cannot change a result: work is cut by its size alone."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from threadpoolctl import threadpool_limits

Result = TypeVar("Result")


def spans(length: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, length)) for start in range(0, length, size)]


class Workers:
    """Runs independent pieces of work side by side, each on single-threaded libraries.

    A BLAS that threads by itself sums in an order that follows its thread count.
    """

    def __init__(self, threads: int) -> None:
        threadpool_limits(1)
        self._pool = ThreadPoolExecutor(threads) if threads > 1 else None

    def map(self, work: Callable[[slice], Result], pieces: Iterable[slice]) -> list[Result]:
        return list(self._pool.map(work, pieces) if self._pool else map(work, pieces))
