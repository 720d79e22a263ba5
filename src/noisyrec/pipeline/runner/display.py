"""Showing a run's progress: in place on a terminal, and as a few plain lines anywhere else."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from noisyrec.pipeline.plan.job import Job
from noisyrec.pipeline.runner.tally import JobCounts, duration

if TYPE_CHECKING:
    from rich.console import Console, RenderableType

JOBS_SHOWN = 8
_END = b"\0end\n"


def shown(tally: JobCounts) -> AbstractContextManager[None]:
    return _in_place(tally) if os.isatty(2) and os.environ.get("TERM") != "dumb" else _plain(tally)


def plain_line_is_due(tenths_more: bool, since_last: float, since_start: float) -> bool:
    """For each tenth of the jobs; and without one, ever more rarely as the run goes on."""
    return since_last >= (10 if tenths_more else max(60, since_start / 4))


@contextmanager
def _plain(tally: JobCounts) -> Iterator[None]:
    def report() -> None:
        tenths, last = 0, 0.0
        while not ended.wait(1):
            now, reached = tally.seconds(), 10 * tally.counts()["done"] // tally.total
            if reached < 10 and plain_line_is_due(reached > tenths, now - last, now):
                tenths, last, running = reached, now, tally.running()
                first = f"; running {running[0][0].label}" if running else ""
                more = f" and {len(running) - 1} more" if running[1:] else ""
                sys.stderr.write(f"{tally.describe()}{first}{more}\n")

    ended = threading.Event()
    threading.Thread(target=report, daemon=True).start()
    yield
    ended.set()


@contextmanager
def _in_place(tally: JobCounts) -> Iterator[None]:
    from rich.console import Console  # Only a terminal needs it.
    from rich.live import Live

    with os.fdopen(os.dup(2), "w", encoding=sys.stderr.encoding, errors="replace") as terminal:
        console = Console(file=terminal, markup=False, highlight=False, emoji=False)
        live = Live(
            console=console,
            get_renderable=lambda: _picture(tally),
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        with live, _output_through(console):
            console.show_cursor()  # A killed run could not give it back.
            yield


def _picture(tally: JobCounts) -> "RenderableType":
    from rich.console import Group
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    top, running = Table.grid(padding=(0, 2)), tally.running()
    top.add_row(ProgressBar(tally.total, tally.counts()["done"], width=20), Text(tally.describe()))
    lines = [
        f"{duration(seconds):>8}  {job.label}{_last_log_line(job)}"
        for job, seconds in running[:JOBS_SHOWN]
    ]
    if len(running) > JOBS_SHOWN:
        lines.append(f"{'':10}and {len(running) - JOBS_SHOWN} more")
    return Group(top, *(Text(line, no_wrap=True, overflow="ellipsis") for line in lines))


def _last_log_line(job: Job) -> str:
    """Such as a training's epoch. A line of the log starts with the date and the time."""
    with suppress(OSError, IndexError), Path(job.log).open("rb") as log:
        log.seek(max(0, log.seek(0, os.SEEK_END) - 500))
        return ": " + log.read().decode(errors="replace").splitlines()[-1].split(" ", 2)[2]
    return ""


@contextmanager
def _output_through(console: "Console") -> Iterator[None]:
    """Whatever Snakemake, a job or a user's rule prints appears above the display."""
    from rich.text import Text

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
