"""Whether any run is alive in this folder. The system drops the lock however a process ends."""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from noisyrec.errors import UserError
from noisyrec.plan.job import CACHE, JobFiles

_ATTEMPTS = CACHE / "attempts"
_held: list[IO[str]] = []


def _open() -> IO[str]:
    CACHE.mkdir(parents=True, exist_ok=True)
    return (CACHE / "lock").open("a+")


def join() -> None:
    """Count as a live run until this process ends."""
    _held.append(_open())
    fcntl.flock(_held[-1], fcntl.LOCK_SH)


@contextmanager
def alone() -> Iterator[None]:
    """Keep every run out for the length of the block."""
    with _open() as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError("a run is using this folder. Try again when it has ended.") from None
        yield


@contextmanager
def only_attempt(job: JobFiles) -> Iterator[None]:
    """Wait for any other process that runs `job`, such as one that has outlived its run."""
    _ATTEMPTS.mkdir(parents=True, exist_ok=True)
    with (_ATTEMPTS / job.digest).open("a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def forget_attempts() -> None:
    """Within `alone`, where no job can start. Raises if one is still running."""
    for path in _ATTEMPTS.glob("*"):
        with path.open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(
                    "a job of an earlier run is still at work here. Try again when it has ended."
                ) from None
        path.unlink()
