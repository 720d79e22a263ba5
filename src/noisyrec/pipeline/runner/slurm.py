"""Mend Snakemake's behaviour on SLURM, where it would hang, give up too soon or not say why.

The plugins have no options for any of this, so a few of their functions are wrapped.
"""

import os
import re
import shlex
import shutil
import subprocess
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import snakemake_executor_plugin_slurm as plugin
import snakemake_executor_plugin_slurm_jobstep as node_plugin
from snakemake.logging import logger

from noisyrec.errors import UserError
from noisyrec.pipeline.cache import locking

# The plugin waits at most 180 s between two looks at the queue.
LEAST_MIN_JOB_AGE = 200
# Our own state, for a job that SLURM no longer lists.
_FORGOTTEN = "FORGOTTEN"
# sbatch's refusals that pass by themselves: a limit on submitted jobs, or a busy controller.
_PASSING = re.compile(
    "(Max|Grp)Submit|Resource temporarily unavailable|Unable to contact slurm controller"
)
# These say where a site's SLURM is.
_SITE_VARIABLES = ("SLURM_CONF", "SLURM_CONF_SERVER")
_CLUSTER_RESOURCES = ("cluster", "clusters", "slurm_cluster")
_ADVICE = {
    "TIMEOUT": "It ran out of time: raise `max_runtime`, or its rule's `runtime`.",
    "OUT_OF_MEMORY": "It ran out of memory: raise its rule's `mem_mb`.",
}


def keep_site_variables() -> None:
    """Keep the variables that say where SLURM is, which both plugins drop within a job."""
    site = {name: os.environ[name] for name in _SITE_VARIABLES if name in os.environ}
    drop = plugin.delete_slurm_environment

    def drop_the_others() -> None:
        drop()
        os.environ.update(site)

    def start_step(command: str, env: dict[str, str], **options: Any) -> subprocess.Popen[str]:
        return subprocess.Popen(command, env=env | site, **options)

    plugin.delete_slurm_environment = drop_the_others
    node_plugin.subprocess = SimpleNamespace(**vars(subprocess) | {"Popen": start_step})


def keep_bundle_going(workflow: Any) -> None:
    """Let a bundle go on after a failure. Snakemake does not pass `keep-going` on to a node."""

    def at_start(record: Any) -> bool:
        if getattr(record, "event", None) == "workflow_started":
            workflow.execution_settings.keep_going = True
        return True

    logger.addFilter(at_start)


@contextmanager
def supervised(
    executor: Any,
    max_minutes: int,
    tell: Callable[[Any, str], None],
    stopping: threading.Event,
) -> Iterator[None]:
    """Apply all the fixes to a run's executor, for the length of the block.

    `tell` gets each failed job or bundle of Snakemake's, with SLURM's reason. Once `stopping` is
    set, nothing more is submitted.
    """
    if not isinstance(executor, plugin.Executor):
        yield
        return
    _require_plain_jobs(executor.workflow)
    if not _has_accounting():
        _do_without_accounting(executor)
    _report_causes(executor, _read_states(executor), tell, stopping)
    _submit_patiently(executor, stopping)
    _limit_time(max_minutes)
    with locking.submitting(executor.run_uuid):
        yield


def _require_plain_jobs(workflow: Any) -> None:
    """Refuse job arrays and other clusters, whose live jobs the queue would not list by id."""
    if workflow.executor_settings.array_jobs:
        raise UserError(
            "job arrays are not supported. Remove --slurm-array-jobs: cheap steps go to SLURM in "
            "bundles, whose size --group-components sets."
        )
    ways = [name for name in ("SBATCH_CLUSTERS", "SLURM_CLUSTERS") if os.environ.get(name)]
    for job in workflow.dag.needrun_jobs():
        resources = job.rule.resources
        ways += [f"the resource {name}" for name in _CLUSTER_RESOURCES if name in resources]
        extra = job.resources.get("slurm_extra") if "slurm_extra" in resources else ""
        if re.search(r"(?<![\w-])(-M|--cluster)", str(extra)):
            ways.append("-M from slurm_extra")
    if ways:
        raise UserError(
            f"sending jobs to another cluster (--clusters) is not supported. Remove {ways[0]}, "
            "and start the run on a submit host of that cluster."
        )


def _has_accounting() -> bool:
    """Say whether `sacct` answers. The plugin asks only whether the program is there."""
    query = shlex.split(plugin.query_job_status_sacct("noisyrec"))
    return bool(shutil.which("sacct")) and not subprocess.run(query, capture_output=True).returncode


def _do_without_accounting(executor: Any) -> None:
    settings, age = executor.workflow.executor_settings, plugin.get_min_job_age()
    if age and age < LEAST_MIN_JOB_AGE:  # 0 is for ever.
        raise UserError(
            f"this SLURM has no accounting, and squeue forgets a job {age} s after its end, too "
            f"soon to learn how it ended. Have MinJobAge set to {LEAST_MIN_JOB_AGE} or more."
        )
    settings.status_command = "squeue"
    plugin.is_query_tool_available = lambda name: name != "sacct"

    def account(job: Any) -> Iterator[str]:
        """Pass the account on unchecked. The plugin would ask the accounting about it."""
        name = job.resources.get("slurm_account")
        yield f" -A {shlex.quote(str(name))}" if name else ""

    executor.get_account_arg = account


def _read_states(executor: Any) -> dict[str, str]:
    """Make the plugin's status checks reliable, and return each job's last state by its id."""
    check, query = executor.check_active_jobs, plugin.query_job_status
    states: dict[str, str] = {}
    active: list[str] = []
    failing = False

    def check_active_jobs(jobs: list[Any]) -> Any:
        active[:] = [info.external_jobid for info in jobs]
        return check(jobs)

    async def plain_states(command: str, log: Any) -> tuple[dict[str, str], float]:
        nonlocal failing
        found, seconds = await query(command, log)
        if found is None and not failing:
            logger.warning(f"SLURM does not answer, so the run waits. It asks: {command}")
        failing = found is None
        if found is None:
            return {}, 0  # Given no answer, the plugin would forget its jobs.
        if set(active) - found.keys():  # The accounting may lag behind the queue.
            with suppress(UserError):
                queued = locking.states_in_queue(executor.run_uuid)
                preempted = {job: last for job, last in states.items() if last == "PREEMPTED"}
                found = dict.fromkeys(active, _FORGOTTEN) | preempted | queued | found
        plain = {job: _for_plugin(state, states.get(job)) for job, state in found.items()}
        states.update(found)
        return plain, seconds

    executor.check_active_jobs, plugin.query_job_status = check_active_jobs, plain_states
    return states


def _for_plugin(state: str, state_before: str | None) -> str:
    if state in ("PREEMPTED", _FORGOTTEN):
        # The plugin would wait for ever. One more look tells whether SLURM requeues it by itself.
        return "FAILED" if state == state_before else "PENDING"
    return state.partition(" ")[0]  # It ignores "CANCELLED by 1000".


def _report_causes(
    executor: Any,
    states: dict[str, str],
    tell: Callable[[Any, str], None],
    stopping: threading.Event,
) -> None:
    report = executor.report_job_error

    def report_job_error(info: Any, msg: str | None = None, **details: Any) -> None:
        name, state = f"SLURM job {info.external_jobid}", states.get(info.external_jobid)
        if state == "PREEMPTED" and not stopping.is_set():
            # It is not the job's fault, so it costs no attempt.
            logger.warning(f"{name} was preempted, and is submitted again.")
            executor._job_submission_executor.submit(executor.run_job, info.job)
            return
        if state == _FORGOTTEN:
            tell(info.job, f"{name} has left the queue, and SLURM no longer says how it ended.")
        elif state:
            log = os.path.relpath(info.aux["slurm_logfile"])
            advice = _ADVICE.get(state, f"See {log}." if Path(log).is_file() else "")
            tell(info.job, f"{name} ended as {state}. {advice}".strip())
        else:
            tell(info.job, _without_command(msg or ""))
        report(info, msg=msg, **details)

    executor.report_job_error = report_job_error


def _submit_patiently(executor: Any, stopping: threading.Event) -> None:
    """Submit a job again after a refusal that will pass, without spending one of its attempts."""
    submit, fail, shut_down = (
        executor.run_job,
        executor._report_job_error_threadsafe,
        executor.shutdown,
    )
    pause = executor.workflow.executor_settings.init_seconds_before_status_checks
    refusals: dict[Any, str] = {}
    said: set[str] = set()

    def note_refusal(info: Any, msg: str) -> None:
        if _PASSING.search(reason := _without_command(msg)):
            refusals[info.job] = reason
        else:
            fail(info, msg)

    def run_job(job: Any) -> None:
        while not stopping.is_set():
            try:
                submit(job)
            except Exception as error:  # The plugin's own handler fails on a bundle.
                cause = f"Job submission failed with exception: {error.__context__ or error}"
                note_refusal(plugin.SubmittedJobInfo(job), cause)
            if not (reason := refusals.pop(job, None)):
                return
            if reason not in said:
                said.add(reason)
                logger.warning(f"SLURM takes no more jobs for now, so the run waits. {reason}")
            stopping.wait(pause)
        fail(plugin.SubmittedJobInfo(job), "")

    def shutdown() -> None:
        stopping.set()  # It waits for the submissions.
        shut_down()

    executor.run_job, executor.shutdown = run_job, shutdown
    executor._report_job_error_threadsafe = note_refusal


def _without_command(message: str) -> str:
    return " ".join(message.partition("sbatch call:")[0].split())


def _limit_time(minutes: int) -> None:
    """Limit the time that a submission asks for. For a bundle, that is the sum over its jobs."""
    command = plugin.get_submit_command

    def limited(job: Any, *arguments: Any, **settings: Any) -> str:
        asked = job.resources.get("runtime")
        call = command(job, *arguments, **settings)
        if isinstance(asked, int) and asked > minutes:
            return re.sub(rf" -t '?{asked}'?(?= |$)", f" -t {minutes}", call, count=1)
        return call

    plugin.get_submit_command = limited
