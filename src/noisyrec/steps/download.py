"""Fetch a built-in dataset."""

from pathlib import Path

import pooch

from noisyrec.errors import UserError
from noisyrec.steps.task import Task


def run(
    task: Task, *, url: str, checksum: str | None, doubtful: bool, path: str, names: list[str]
) -> None:
    target = Path(path).absolute()
    otherwise = "or name your copy under `sources`."
    if checksum is None:
        raise UserError(
            f"this dataset has no direct address. Fetch it from {url} and put "
            f"{', '.join(names)} in {target.parent}, {otherwise}"
        )
    pooch.get_logger().setLevel("WARNING")
    try:
        # A doubtful checksum is compared when the file is read.
        pooch.retrieve(url, None if doubtful else checksum, target.name, task.out, progressbar=True)
    except (OSError, ValueError) as error:
        # pooch raises ValueError for a wrong checksum.
        cause = type(error).__name__ if isinstance(error, OSError) else "wrong checksum"
        raise UserError(
            f"the download failed ({cause}). Fetch {url} and put it at {target}, {otherwise}"
        ) from None
