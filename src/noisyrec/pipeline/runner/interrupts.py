"""Stop a run, with its jobs, on Ctrl-C or SIGTERM."""

import signal
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import psutil

# How long a process has to end by itself.
GRACE_SECONDS = 2


def end_at_once() -> None:
    """Let Ctrl-C end the process without a traceback, while there is nothing to tidy up."""
    if signal.getsignal(signal.SIGINT) == signal.default_int_handler:
        with suppress(ValueError):  # Only the main thread may set a handler.
            signal.signal(signal.SIGINT, signal.SIG_DFL)


def on_stop(stop: Callable[[], None]) -> None:
    with suppress(ValueError):
        signal.signal(signal.SIGTERM, lambda *_: stop())
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # As in a shell's background job.
            signal.signal(signal.SIGINT, lambda *_: stop())


def end_children(script: str | None = None) -> None:
    """End every process below this one, or only those that run `script`."""
    children = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            if script is None or script in child.cmdline():
                children.append(child)
    _send(children, signal.SIGTERM)
    # psutil.wait_procs would take the exit statuses that Snakemake waits for.
    deadline = time.monotonic() + GRACE_SECONDS
    while any(child.is_running() for child in children) and time.monotonic() < deadline:
        time.sleep(0.05)
    _send(children, signal.SIGKILL)


def _send(processes: Sequence[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.send_signal(number)
