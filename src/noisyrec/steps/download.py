"""Fetch a built-in dataset."""

from pathlib import Path

from noisyrec.data.download import download
from noisyrec.steps.task import Task


def run(
    task: Task, *, url: str, checksum: str | None, doubtful: bool, path: str, names: list[str]
) -> None:
    download(url, checksum, doubtful=doubtful, target=Path(path), names=names, folder=task.out)
