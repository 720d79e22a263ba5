"""A run's jobs so far, and a guess at the time that the rest will take."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from statistics import fmean

from noisyrec.plan.job import Job
from noisyrec.specs.models import Train


class Tally:
    def __init__(self, jobs: Iterable[Job], clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._began = clock, clock()
        self._jobs = {job.name: job for job in jobs}
        self._waiting = Counter(map(_kind, self._jobs.values()))
        self._since: dict[str, float] = {}
        self._took: dict[Hashable, list[float]] = defaultdict(list)
        self._done: set[str] = set()
        self._most_at_once = 1
        self.total = len(self._jobs)
        self.failed: dict[str, Job] = {}

    @property
    def done(self) -> int:
        return len(self._done)

    def start(self, job: Job) -> None:
        if job.name in self._done:  # In a bundle that is tried again.
            return
        if not self.failed.pop(job.name, None):
            self._waiting[_kind(job)] -= 1
        self._since[job.name] = self._clock()
        self._most_at_once = max(self._most_at_once, len(self._since))

    def finish(self, job: Job) -> None:
        self._done.add(job.name)
        if (since := self._since.pop(job.name, None)) is not None:
            for key in (_kind(job), job.rule):
                self._took[key].append(self._clock() - since)

    def fail(self, job: Job) -> None:
        self._since.pop(job.name, None)
        self.failed[job.name] = job

    def put_back(self, job: Job) -> None:
        self._waiting[_kind(job)] += self._since.pop(job.name, None) is not None

    def seconds(self) -> float:
        return self._clock() - self._began

    def running(self) -> list[tuple[Job, float]]:
        """With their seconds so far, the longest first."""
        return [(self._jobs[name], self._clock() - at) for name, at in self._since.copy().items()]

    def seconds_left(self) -> float | None:
        """A job takes as long as its like did. None until there is a training to go by."""
        means = {key: fmean(took) for key, took in self._took.copy().items() if took}
        waiting = +self._waiting.copy()
        running = [(_kind(job), seconds) for job, seconds in self.running()]
        rules = {kind[0] for kind in [*waiting, *dict(running)]}
        if not means or ("train" in rules and "train" not in means):
            return None
        quickest = min(means.values())
        for kind, seconds in running:
            if kind not in means:
                means[kind] = max(means.get(kind[0], quickest), 2 * seconds)

        def expected(kind: tuple[str, ...]) -> float:
            return means.get(kind, means.get(kind[0], quickest))

        started = [max(expected(kind) - seconds, seconds / 10) for kind, seconds in running]
        work = sum(started) + sum(expected(kind) * count for kind, count in waiting.items())
        return max([work / self._most_at_once, *started, *map(expected, waiting)])

    def describe(self, ended: bool = False) -> str:
        parts = [f"{self.done} of {self.total} jobs done in {duration(self.seconds())}"]
        if self.failed:
            parts.append(f"{len(self.failed)} failed")
        if not ended and (left := self.seconds_left()):
            parts.append(f"about {duration(max(5, round(left / 5) * 5))} left")
        return ", ".join(parts)


def _kind(job: Job) -> tuple[str, ...]:
    training = job.spec if isinstance(job.spec, Train) else job.scores
    return (job.rule, training.split, training.model) if training else (job.rule,)


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"
