"""Fetch a built-in dataset."""

from pathlib import Path

import pooch

from noisyrec.errors import UserError
from noisyrec.steps.task import Task


def run(task: Task, *, url: str, checksum: str, target: str) -> None:
    try:
        pooch.retrieve(url, checksum, Path(target).name, task.out, progressbar=True)
    except (OSError, ValueError) as error:
        # pooch raises ValueError for a wrong checksum.
        cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
        raise UserError(
            f"the download failed ({cause}). Fetch {url} and put it at {Path(target).absolute()}, "
            "or name your copy under `sources`."
        ) from None
