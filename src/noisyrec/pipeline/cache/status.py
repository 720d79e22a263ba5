"""Say which of a study's jobs are done, pending or failed, and delete those that none uses."""

import json
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from noisyrec.errors import UserError, shortened
from noisyrec.files import atomic
from noisyrec.pipeline.cache import locking
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.plan.job import CACHE, ERROR, PLANS, RESULTS, JobFiles

if TYPE_CHECKING:
    from noisyrec.config.schema import Config

LAST_PLAN = ".plan.json"
STATES = ("done", "started", "pending", "failed")
_STORED = [one.name for one in fields(JobFiles)]


@dataclass(frozen=True)
class Progress:
    study: str
    jobs: Sequence[JobFiles]
    # The run's values of the config's keys that describe the machine.
    machine: Mapping[str, Any] = field(default_factory=dict)

    def save(self) -> None:
        jobs = [{name: getattr(job, name) for name in _STORED} for job in self.jobs]
        stored = {"study": self.study, "jobs": jobs, "machine": self.machine}
        with atomic(RESULTS / self.study / LAST_PLAN) as partial:
            partial.write_text(json.dumps(stored))

    @classmethod
    def load(cls, path: Path) -> "Progress":
        stored = read_record(path)
        jobs = [JobFiles(*(job[name] for name in _STORED)) for job in stored["jobs"]]
        return cls(stored["study"], jobs, stored.get("machine", {}))

    @cached_property
    def _pending(self) -> set[str]:
        return Freshness(self.jobs).pending()

    def state(self, job: JobFiles) -> str:
        """Return one of STATES. A job that is `started` is running, or was stopped from outside."""
        if failure_of(job) and job.folder in self._pending:
            return "failed"
        if job.is_done():
            return "pending" if job.folder in self._pending else "done"
        return "started" if Path(job.log).exists() else "pending"

    def describe(self) -> str:
        counts = Counter((job.rule, self.state(job)) for job in self.jobs)
        lines = [f"Study {self.study}", " " * 12 + "".join(f"{name:>9}" for name in STATES)]
        for rule in dict.fromkeys(job.rule for job in self.jobs):
            lines.append(f"  {rule:<10}" + "".join(f"{counts[rule, name]:>9}" for name in STATES))
        for job in self.jobs:
            if job.rule == "train" and self.state(job) == "started":
                last_line = Path(job.log).read_text(encoding="utf-8").splitlines()[-1:]
                lines.append(f"{job.label}: {shortened(''.join(last_line)) or 'starting'}")
        lines += [failure_of(job) for job in self.jobs if self.state(job) == "failed"]
        return "\n".join(lines)


def failure_of(job: JobFiles) -> str:
    """Return the message that a failed job has left, or else empty text."""
    file = Path(job.folder, ERROR)
    message = file.read_text(encoding="utf-8", errors="replace") if file.exists() else ""
    return message and f"{job.label} failed: {message}"


def read_record(path: Path) -> dict[str, Any]:
    """Read a JSON file of a study's folder, and name it if it is damaged."""
    try:
        return json.loads(path.read_bytes())
    except ValueError:
        raise UserError(f"{path} is damaged. Run that study again, which mends it.") from None


def last_started() -> list[Progress]:
    """Return each study in this folder, as it was last started."""
    return [Progress.load(path) for path in sorted(RESULTS.glob(f"*/{LAST_PLAN}"))]


def as_last_run(config: "Config") -> "Config":
    """Give `config` the device and memory of its study's last run, which a profile may have set."""
    file = RESULTS / config.study / LAST_PLAN
    return config.model_copy(update=Progress.load(file).machine) if file.exists() else config


def clean(dry_run: bool) -> dict[Path, int]:
    """Remove the unused steps, and return their sizes in bytes.

    A study uses the steps behind its stored results, and those of the run it last started.
    """
    with locking.alone():
        used = {job.folder for study in last_started() for job in study.jobs}
        for record in RESULTS.glob("*/provenance.json"):
            used.update(read_record(record)["steps"])
        unused = {
            folder: sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
            for folder in sorted(CACHE.glob("*/*"))
            if folder.is_dir() and str(folder) not in used
        }
        if not dry_run:
            for folder in unused:
                shutil.rmtree(folder)
            shutil.rmtree(PLANS, ignore_errors=True)
    return unused
