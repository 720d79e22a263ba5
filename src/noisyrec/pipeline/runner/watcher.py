"""Attach the study to Snakemake, and follow Snakemake through the run."""

import gc
import os
import shlex
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from snakemake.logging import logger
from snakemake.settings.enums import Quietness
from snakemake.settings.types import DeploymentMethod
from snakemake_interface_logger_plugins.common import LogEvent

from noisyrec.config.check import check_config
from noisyrec.errors import UserError
from noisyrec.loading import load, search_in
from noisyrec.pipeline.cache import fingerprints
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.cache.source_files import IMPORT_ROOT
from noisyrec.pipeline.plan.grid import plan_study
from noisyrec.pipeline.plan.job import CACHE, RECIPE, Job
from noisyrec.pipeline.plan.plan import Plan
from noisyrec.pipeline.runner import interrupts, slurm
from noisyrec.pipeline.runner.caller import Caller, exit_on_user_error, stop_when_caller_is_gone
from noisyrec.pipeline.runner.given_config import GivenConfig
from noisyrec.pipeline.runner.session import CLAIM, FROZEN_PLAN, Session, pending_jobs
from noisyrec.pipeline.runner.terminal import Terminal, number_of
from noisyrec.workflow_folder import workflow_folder


@exit_on_user_error()
def attach(workflow: Any, closing: str) -> tuple[Plan, "Watcher | None"]:
    """Plan the study and start to follow the run. Each `use rule` of a module comes here again.

    `closing` names the function that completes the commands with which a run ends.
    """
    if not hasattr(workflow, "noisyrec"):
        _set_environment(workflow)
        slurm.keep_site_variables()
        if not workflow.is_main_process:
            slurm.keep_bundle_going(workflow)
        workflow.noisyrec = _start(workflow, closing)
    _require_usable_module(workflow)
    return workflow.noisyrec


def _start(workflow: Any, closing: str) -> tuple[Plan, "Watcher | None"]:
    if not workflow.is_main_process and (frozen := os.environ.get(FROZEN_PLAN)):
        os.environ.pop(CLAIM, None)  # A cluster's jobs go on without their run.
        plan = Plan.thaw(Path(frozen))  # As it was at the start, whatever has been edited since.
        search_in(file.root for job in plan.jobs() for file in job.code)
        return plan, None
    gc.freeze()
    gc.set_threshold(50_000)  # A plan and Snakemake's graph are many objects and little garbage.
    fingerprints.remembers = not workflow.output_settings.dryrun
    stop_when_caller_is_gone()
    given, caller = GivenConfig(workflow), Caller.of_this_run()
    # The GPU profile also says so here, since --config would replace its `device=cuda`.
    device = {"device": "cuda"} if "gpu_trainings" in workflow.global_resources else {}
    config = check_config(given.values | device, given.sources, caller.folders if caller else ())
    plan = plan_study(config)
    plan.machine = config.model_dump(include={"device", "memory_gb"})
    for notice in plan.notices:
        print(f"Notice: {notice}", file=sys.stderr)
    if caller:
        caller.tell(results=str(plan.folder.absolute()))

    def completed(decision: str) -> str:
        return load(closing)(decision, config, given.arguments(config))

    return plan, Watcher(workflow, plan, given, completed) if workflow.is_main_process else None


def _set_environment(workflow: Any) -> None:
    """Set the variables that the rules' command and workflow/scripts/job.py read."""
    in_conda = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
    os.environ.update(
        NOISYREC_PYTHON="python" if in_conda else sys.executable,
        NOISYREC_JOB=str(workflow_folder() / "workflow" / "scripts" / "job.py"),
        NOISYREC_PACKAGE=IMPORT_ROOT,
    )
    # Snakemake pastes this into shell commands as it is, which fails in a folder with a space.
    sys.executable = shlex.quote(sys.executable)


def _require_usable_module(workflow: Any) -> None:
    if workflow.modifier.path_modifier.replace_prefix(str(CACHE)) != str(CACHE):
        raise UserError(
            "noisyrec writes to results/, so its module takes no `prefix:` or `replace_prefix:`. "
            "Choose the working folder with --directory."
        )
    if (watcher := workflow.noisyrec[1]) and not watcher.given.is_that_of(workflow):
        raise UserError(
            "two modules of noisyrec have different configs, and one run holds one study. "
            "Run each by itself: they share the cache."
        )


class Watcher:
    """Gets Snakemake's events as a logging filter, so that the run waits for what it does.

    A logger plugin would get them later, in another thread, and a user's Snakefile can replace
    `onstart` and `onerror`.
    """

    def __init__(
        self, workflow: Any, plan: Plan, given: GivenConfig, completed: Callable[[str], str]
    ) -> None:
        self._workflow, self._plan, self.given, self._completed = workflow, plan, given, completed
        self._jobs: dict[int, Job | None] = {}
        self._executes = False
        self._session: Session | None = None
        logger.addFilter(self._follow)

    @cached_property
    @exit_on_user_error()
    def pending(self) -> frozenset[str]:
        """Return the folders of the jobs to run. Ask for them while Snakemake builds its graph.

        Those whose files are there are forced. `--forcerun` would make them targets too.
        """
        self.given.require_unchanged()
        self._open()
        if self._session:
            pending = self._session.pending
        else:
            pending = pending_jobs(Freshness(self._plan.jobs()), self._forced())
        self._workflow.dag.forcefiles.update(
            f"{job.folder}/{RECIPE}"
            for job in self._plan.jobs()
            if job.folder in pending and any(map(os.path.exists, job.outputs))
        )
        return frozenset(pending)

    def _open(self) -> None:
        """Start a session if this command runs jobs, which Snakemake knows only by now."""
        workflow = self._workflow
        if self._executes and not (self._session or workflow.dryrun or workflow.touch):
            self._session = Session(workflow, self._plan, self._forced(), self._completed)

    def _forced(self) -> set[str]:
        """Return the folders of the jobs that the user forces."""
        settings = self._workflow.dag_settings
        given = [*settings.forcerun, *(settings.targets if settings.forcetargets else ())]
        named = set(map(os.path.relpath, given))
        # A module may have renamed the rules.
        rules = [rule for rule in self._workflow.rules if rule.name in named]
        named |= {rule.pathvars.items.get("step") for rule in rules}
        return {
            job.folder
            for job in self._plan.jobs()
            if settings.forceall or named & {job.rule, *job.outputs}
        }

    def _follow(self, record: Any) -> bool:
        event = getattr(record, "event", None)
        if event == LogEvent.WORKFLOW_STARTED:
            self._executes = True
            # As --nolock and --rerun-incomplete, also for a user's Snakefile without our profile.
            # Snakemake's lock outlives a kill, and two runs can take it at once. We have our own.
            self._workflow.execution_settings.lock = False
            self._workflow.dag_settings.force_incomplete = True
            _drop_default_rate_limit(self._workflow.scheduling_settings)
        elif event == LogEvent.RUN_INFO and hasattr(record, "stats") and not self._workflow.touch:
            self._begin()
        elif event == LogEvent.ERROR and self._session:
            self._session.has_erred = True
        elif job := self._jobs.get(number_of(record)):
            record.state = self._session.note(job, record.event) if self._session else "waiting"
        return True

    @exit_on_user_error()
    def _begin(self) -> None:
        self._open()
        workflow, by_log = self._workflow, {job.log: job for job in self._plan.jobs()}
        pending = list(workflow.dag.needrun_jobs())
        for job in pending:
            # A rule without a command, such as `all`, has nothing to show either.
            if (ours := by_log.get(str(job.log[0]) if job.log else "")) or job.is_norun:
                self._jobs[job.jobid] = ours
        jobs = {number: job for number, job in self._jobs.items() if job}
        if self._session:
            workflow.scheduler.print_progress = True  # Or --quiet would keep a job's end from us.
            self._session.check(jobs)
        heading = f"Study {self._plan.study}: {len(jobs)} to run of {len(self._plan.jobs())} jobs."
        for terminal in workflow.logger_manager.get_log_handlers():
            if isinstance(terminal, Terminal):
                log = self._session.log_hint() if self._session else ""
                terminal.follow(self._jobs, f"{heading} {log}")
                if workflow.dryrun and terminal.is_brief and len(self._jobs) == len(pending):
                    # Snakemake then stops after its table, and does not describe each to no one.
                    workflow.output_settings.quiet = {Quietness.RULES, Quietness.PROGRESS}
        if self._session:
            self._session.start()
            interrupts.on_stop(self._stop)

    def _stop(self) -> None:
        assert self._session
        if self._session.interrupt():
            with suppress(RuntimeError):  # Python is ending already.
                threading.Thread(target=self._end_jobs).start()
            if self._workflow.non_local_exec:
                raise KeyboardInterrupt  # On which Snakemake cancels the cluster's jobs.

    def _end_jobs(self) -> None:
        """End the local jobs, for which Snakemake would wait."""
        scheduler, on_cluster = self._workflow.scheduler, self._workflow.non_local_exec
        if not on_cluster:
            scheduler.exit_gracefully()  # In a signal's handler, this may wait for its own thread.
        while threading.main_thread().is_alive():
            if scheduler.running:
                interrupts.end_children(os.environ["NOISYREC_JOB"] if on_cluster else None)
            time.sleep(0.1)


def _drop_default_rate_limit(settings: Any) -> None:
    """Turn off Snakemake's default limit on starts per second, for which it has no option.

    Under any limit, each job that has ended makes the scheduler run once a second for good. That
    fills a core after a few hundred jobs.
    """
    limit = settings.max_jobs_per_timespan
    if limit and (limit.max_jobs, limit.timespan) == (100, 1):
        settings.max_jobs_per_timespan = None
