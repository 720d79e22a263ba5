"""A run's jobs so far."""

import time
from collections import Counter
from typing import Literal

from noisyrec.pipeline.plan.job import Job

State = Literal["waiting", "running", "done", "failed"]


class JobCounts:
    def __init__(self, total: int) -> None:
        self.total, self._began = total, time.monotonic()
        self._states: dict[str, tuple[State, Job, float]] = {}

    def note(self, job: Job, state: State) -> None:
        # A bundle that is tried again starts its finished jobs too.
        if job.name not in self._states or self._states[job.name][0] != "done":
            self._states[job.name] = state, job, time.monotonic()

    def counts(self) -> Counter[State]:
        return Counter(state for state, _, _ in self._states.copy().values())

    def seconds(self) -> float:
        return time.monotonic() - self._began

    def running(self) -> list[tuple[Job, float]]:
        """With their seconds so far, in the order of their start."""
        states, now = self._states.copy().values(), time.monotonic()
        return [(job, now - since) for state, job, since in states if state == "running"]

    def describe(self) -> str:
        counts = self.counts()
        failed = f", {counts['failed']} failed" if counts["failed"] else ""
        return f"{counts['done']} of {self.total} jobs done in {duration(self.seconds())}{failed}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
