"""Write a study's tables, its figures and its report."""

from pathlib import Path

from noisyrec.report.write import write_report
from noisyrec.specs.results import Report
from noisyrec.steps.task import Task


def run(task: Task, spec: Report) -> None:
    write_report(Path(spec.results), task.out, spec.published_as)
