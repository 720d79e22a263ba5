"""Manage a run in Snakemake's main process, from its claim on the folder to its last line."""

import atexit
import os
import shlex
import subprocess
import sys
import threading
from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from snakemake.settings.types import DeploymentMethod
from snakemake_interface_logger_plugins.common import LogEvent

from noisyrec.errors import UserError, no_such_file
from noisyrec.pipeline.cache import backup_links, locking
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.cache.source_files import IMPORT_ROOT
from noisyrec.pipeline.cache.status import Progress, failure_of
from noisyrec.pipeline.plan.job import DECISION, ERROR, RECIPE, Job
from noisyrec.pipeline.plan.plan import Plan
from noisyrec.pipeline.runner import forking, slurm
from noisyrec.pipeline.runner.caller import report_failure
from noisyrec.pipeline.runner.display import State

# Set for the jobs of a run, which a cluster starts by reading the Snakefile again.
FROZEN_PLAN = "NOISYREC_PLAN"
# The file that a live run keeps locked. workflow/scripts/job.py ends its job when the lock goes.
CLAIM = "NOISYREC_CLAIM"
DAMAGE_SHOWN = FAILURES_SHOWN = 5
DEFAULT_MAX_MINUTES = 24 * 60
_GPU_CHECK = f"""
import sys
sys.path.append({IMPORT_ROOT!r})
from noisyrec.errors import UserError
from noisyrec.kernels.select import require_gpu
try:
    require_gpu()
except UserError as error:
    sys.exit(str(error))
"""
_KILLED = "it was killed, perhaps for lack of memory."


def pending_jobs(freshness: Freshness, forced: Collection[str]) -> set[str]:
    """Return the folders of the jobs to run, and print which damaged files are a reason."""
    pending = freshness.pending(forced)
    for path in freshness.damaged()[:DAMAGE_SHOWN]:
        print(f"Notice: {path} has changed since it was made, and is made anew.", file=sys.stderr)
    return pending


def claim_folder(plan: Plan, forced: Collection[str]) -> set[str]:
    """Keep other runs from the study's files, and return the folders of the jobs to run."""
    study = str(plan.folder)
    uses = [study, *(job.folder for job in plan.jobs())]
    with locking.turn() as others:
        locking.Claim(uses, [study]).require_apart_from(others)
        locking.require_none_queued()
        backup_links.settle(plan.jobs())
        freshness = Freshness(plan.jobs())
        pending = pending_jobs(freshness, forced)
        claim = locking.Claim(uses, [study, *pending])
        claim.require_apart_from(others)
        os.environ[CLAIM] = str(claim.hold())
    os.environ[FROZEN_PLAN] = str(frozen := plan.freeze())
    Progress(plan.study, plan.jobs(), plan.machine).save()
    now = frozen.stat().st_mtime  # By the file system's clock.
    for job in plan.jobs():
        Path(job.folder, ERROR).unlink(missing_ok=True)
        # Snakemake passes over a forced job behind one that it reruns for a reason of its own.
        if (recipe := Path(job.folder, RECIPE)).exists() and not freshness.is_current(job):
            recipe.unlink()
            Path(job.log).unlink(missing_ok=True)
        # It also fails a job whose outputs are older than an input, even an ancient one.
        for output in map(Path, job.outputs):
            with suppress(FileNotFoundError):
                if output.stat().st_mtime > now:
                    os.utime(output)
    return pending


class Session:
    """Holds the claim on the folder while jobs run, and says at the end how the run went."""

    def __init__(
        self, workflow: Any, plan: Plan, forced: Collection[str], completed: Callable[[str], str]
    ) -> None:
        self._workflow, self._plan, self._completed = workflow, plan, completed
        # The folders of the study's jobs that are not up to date yet.
        self.pending = claim_folder(plan, forced)
        self.has_erred = False
        self._jobs: Mapping[int, Job] = {}
        self._failed: dict[str, Job] = {}
        self._said: set[str] = set()
        self._on_cluster = workflow.non_local_exec
        deployed = workflow.deployment_settings.deployment_method
        self._forks = not self._on_cluster and not {*DeploymentMethod} & {*deployed}
        self._has_started = self._interrupted = False
        self._open, self._stopping = ExitStack(), threading.Event()
        atexit.register(self._end, Path.cwd())

    def check(self, jobs: Mapping[int, Job]) -> None:
        """Raise unless `jobs` can run here. They are given by Snakemake's numbers."""
        self._jobs = jobs
        if self._on_cluster and jobs:
            scheduler = self._workflow.scheduler
            limit = scheduler.global_resources.get("max_runtime") or DEFAULT_MAX_MINUTES
            self._open.enter_context(
                slurm.supervised(scheduler._executor, limit, self._blame, self._stopping)
            )
            os.environ[backup_links.WANTED] = "1"
            self._open.callback(backup_links.settle, jobs.values())
        elif any(job.uses_gpu for job in jobs.values()):
            _require_gpu()

    def start(self) -> None:
        self._has_started = True
        if self._jobs and self._forks:
            self._open.enter_context(forking.job_server(list(self._jobs.values())))

    def interrupt(self) -> bool:
        """Note that the run is to stop, and return whether that is news."""
        if self._interrupted:
            return False
        self._interrupted = True
        self._stopping.set()
        return True

    def note(self, job: Job, event: LogEvent) -> State:
        """Return the job's state after its start, its end or its bundle's failure."""
        self._failed.pop(job.name, None)
        if event == LogEvent.JOB_INFO:
            Path(job.folder, ERROR).unlink(missing_ok=True)
            return "running"
        if event == LogEvent.JOB_FINISHED or backup_links.exist(job):
            self.pending.discard(job.folder)
            if self._forks:
                forking.correct_benchmark(job)
            return "done"
        if self._interrupted or (self._on_cluster and not failure_of(job)):
            return "waiting"
        self._failed[job.name] = job
        if not failure_of(job):
            _leave_message(job, f"{_KILLED} See {job.log}.")
        if (line := _describe(job)) not in self._said and len(self._failed) <= 20:
            self._said.add(line)
            sys.stderr.write(f"{line}\n")  # In one piece, since jobs write there too.
        return "failed"

    def _blame(self, submission: Any, reason: str) -> None:
        """Give SLURM's reason to a submission's unfinished jobs, unless one has left its own."""
        members = submission.jobs if submission.is_group() else [submission]
        jobs = [self._jobs[one.jobid] for one in members if one.jobid in self._jobs]
        if "ended as FAILED" in reason and any(map(failure_of, jobs)):
            return
        for job in (job for job in jobs if not backup_links.exist(job) and not failure_of(job)):
            _leave_message(job, reason)

    def log_hint(self) -> str:
        files = self._workflow.logger_manager.get_logfile()
        return " ".join(f"Log: {os.path.relpath(file)}" for file in files)

    def _end(self, working_folder: Path) -> None:
        os.chdir(working_folder)  # Snakemake has left it by now.
        self._open.close()
        folder = self._plan.folder
        if self._has_started and any(self._workflow.dag.needrun_jobs()):
            self._report_failures()
        elif not self.pending and (self._has_started or not self.has_erred):
            sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
            decision = (folder / DECISION).read_text(encoding="utf-8").strip()
            print(f"\n{self._completed(decision)}")
            print(f"Report: {folder.absolute() / 'report.html'}")

    def _report_failures(self) -> None:
        lines = []
        for job in self._failed.values():
            # Ctrl-C may have reached a job before it reached Snakemake.
            if self._interrupted and _KILLED in failure_of(job):
                Path(job.folder, ERROR).unlink()
            else:
                lines.append(_describe(job))
        if more := lines[FAILURES_SHOWN:]:
            lines[FAILURES_SHOWN:] = [f"... and {len(more)} more: see `noisyrec status`."]
        if not self.pending:  # The report is there, but not a table or figure that was asked for.
            left = (job for job in self._workflow.dag.needrun_jobs() if job.is_norun)
            wanted = [Path(path) for job in left for path in job.output]
            lines += [f"Error: {no_such_file(path)}" for path in wanted if not path.exists()]
        if self._interrupted:
            lines.append("Stopped. Finished jobs are kept: run the same command to go on.")
        elif not lines:
            lines.append(f"The run failed. {self.log_hint()}")
        gathering, folder = self._plan.jobs("aggregate")[0], self._plan.folder
        if (folder / "summary.parquet").exists() and gathering.folder in self.pending:
            lines.append(f"The results in {folder} are still those of an earlier run.")
        report_failure("\n".join(lines))


def _require_gpu() -> None:
    """Check the GPU in a short-lived process, since ours would occupy an exclusive card."""
    python = shlex.split(sys.executable)  # watcher.py has quoted it.
    done = subprocess.run([*python, "-P", "-c", _GPU_CHECK], capture_output=True, text=True)
    if done.returncode:
        last_line = done.stderr.strip().rpartition("\n")[2]
        raise UserError(
            last_line or f"the check of the GPU crashed, with status {done.returncode}."
        )


def _describe(job: Job) -> str:
    return failure_of(job) or f"{job.label} ended without a message. See {job.log}."


def _leave_message(job: Job, message: str) -> None:
    """Store why a job has failed, where `noisyrec status` finds it too."""
    with suppress(OSError):
        Path(job.folder).mkdir(parents=True, exist_ok=True)
        Path(job.folder, ERROR).write_text(message, encoding="utf-8")
