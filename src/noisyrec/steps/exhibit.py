"""Write a study's tables, its figures and its report."""

from pathlib import Path

from noisyrec.report.write import write_report
from noisyrec.steps.task import Task


def run(task: Task, *, results: str, published_as: dict[str, str]) -> None:
    write_report(Path(results), task.out, published_as)
