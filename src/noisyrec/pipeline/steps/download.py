"""Fetch a built-in dataset."""

from pathlib import Path

from noisyrec.data.download import download
from noisyrec.pipeline.specs.reading import Download
from noisyrec.pipeline.steps.task import Task


def run(task: Task, spec: Download) -> None:
    download(spec.url, spec.checksum, target=Path(spec.path), names=spec.names, folder=task.out)
