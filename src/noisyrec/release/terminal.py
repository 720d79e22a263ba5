"""Telling the user, on the terminal's error stream, how far a long command has come."""

import sys
from typing import Any

from tqdm import tqdm


def say(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def progress_bar(title: str, unit: str, total: int = 0) -> Any:
    """Return a bar that shows only once the work has taken a second."""
    seconds = 0.2 if sys.stderr.isatty() else 15  # Away from a terminal, each update is a line.
    return tqdm(desc=title, total=total, unit=f" {unit}", delay=1, mininterval=seconds, leave=False)
