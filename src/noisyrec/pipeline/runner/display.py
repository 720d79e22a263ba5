"""Show a run's progress: in place on a terminal, and as a few plain lines anywhere else."""

import os
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Literal

from rich.console import Console, Group
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from noisyrec.pipeline.plan.job import Job

JOBS_SHOWN = 8
_END = b"\0end\n"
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
        """Return the running jobs with their seconds so far, in the order of their start."""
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


def shown(progress: JobCounts) -> AbstractContextManager[None]:
    on_terminal = os.isatty(2) and os.environ.get("TERM") != "dumb"
    return _in_place(progress) if on_terminal else _plain(progress)


def plain_line_is_due(tenths_more: bool, since_last: float, since_start: float) -> bool:
    """Ask for a line at each tenth of the jobs, and between those ever more rarely."""
    return since_last >= (10 if tenths_more else max(60, since_start / 4))


@contextmanager
def _plain(progress: JobCounts) -> Iterator[None]:
    def report() -> None:
        tenths, last = 0, 0.0
        while not ended.wait(1):
            now, reached = progress.seconds(), 10 * progress.counts()["done"] // progress.total
            if reached < 10 and plain_line_is_due(reached > tenths, now - last, now):
                tenths, last, running = reached, now, progress.running()
                first = f"; running {running[0][0].label}" if running else ""
                more = f" and {len(running) - 1} more" if running[1:] else ""
                sys.stderr.write(f"{progress.describe()}{first}{more}\n")

    ended = threading.Event()
    threading.Thread(target=report, daemon=True).start()
    yield
    ended.set()


@contextmanager
def _in_place(progress: JobCounts) -> Iterator[None]:
    with os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="replace") as terminal:
        console = Console(file=terminal, markup=False, highlight=False, emoji=False)
        live = Live(
            console=console,
            get_renderable=lambda: _picture(progress),
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with live, _output_through(console):
            console.show_cursor()  # A killed run could not give it back.
            yield


def _picture(progress: JobCounts) -> Group:
    top, running = Table.grid(padding=(0, 2)), progress.running()
    bar = ProgressBar(progress.total, progress.counts()["done"], width=20)
    top.add_row(bar, Text(progress.describe()))
    lines = [
        f"{duration(seconds):>8}  {job.label}{_last_log_line(job)}"
        for job, seconds in running[:JOBS_SHOWN]
    ]
    if len(running) > JOBS_SHOWN:
        lines.append(f"{'':10}and {len(running) - JOBS_SHOWN} more")
    return Group(top, *(Text(line, no_wrap=True, overflow="ellipsis") for line in lines))


def _last_log_line(job: Job) -> str:
    """Return the last line of a job's log, as a training's epoch, without its date and time."""
    with suppress(OSError, IndexError), Path(job.log).open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - 500))
        return ": " + log.read().decode(errors="replace").splitlines()[-1].split(" ", 2)[2]
    return ""


@contextmanager
def _output_through(console: Console) -> Iterator[None]:
    """Make whatever Snakemake, a job or a user's rule prints appear above the display."""

    def relay() -> None:
        with os.fdopen(reader, "rb") as pipe:
            for line in pipe:
                if text := line.removesuffix(_END).decode(errors="replace"):
                    console.print(Text.from_ansi(text.rstrip("\r\n")), soft_wrap=True)
                if line.endswith(_END):
                    return

    reader, writer = os.pipe()
    relaying = threading.Thread(target=relay, daemon=True)
    relaying.start()
    with ExitStack() as stack:
        stack.callback(relaying.join)
        stack.callback(os.close, writer)
        stack.callback(os.write, writer, _END)
        for stream in filter(os.isatty, (1, 2)):
            stack.callback(os.close, original := os.dup(stream))
            stack.callback(os.dup2, original, stream)
            os.dup2(writer, stream)
        yield
