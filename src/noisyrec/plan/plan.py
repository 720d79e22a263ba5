"""All the jobs of one study."""

import json
from collections.abc import Iterable
from pathlib import Path

from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.plan.job import RESULTS, Job


class Plan:
    def __init__(self, study: str, jobs: Iterable[Job] = ()) -> None:
        self.study = study
        self._jobs = {(job.rule, job.name): job for job in jobs}
        # What was asked for and is not run.
        self.notices: list[str] = []

    def notice(self, text: str) -> None:
        if text not in self.notices:
            self.notices.append(text)

    def add(self, job: Job) -> Job:
        return self._jobs.setdefault((job.rule, job.name), job)

    @property
    def folder(self) -> Path:
        return RESULTS / self.study

    def jobs(self, rule: str | None = None) -> list[Job]:
        return [job for job in self._jobs.values() if rule in (None, job.rule)]

    def job(self, rule: str, name: str) -> Job:
        if (rule, name) not in self._jobs:
            raise UserError(
                f"{rule} {name} is not part of this study: the config, the data or the code "
                "changed after the job was planned. Run again."
            )
        return self._jobs[rule, name]

    def to_json(self) -> str:
        jobs = [vars(job) for job in self._jobs.values()]
        return json.dumps({"study": self.study, "jobs": jobs})

    def save(self, path: Path) -> None:
        with atomic(path) as partial:
            partial.write_text(self.to_json())

    @classmethod
    def load(cls, path: Path) -> "Plan":
        stored = json.loads(path.read_text())
        return cls(stored["study"], (Job(**job) for job in stored["jobs"]))
