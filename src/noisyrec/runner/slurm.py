"""Making Snakemake's SLURM executor give a failure's cause, where it would hang or say nothing.

The plugin has no options for any of this, so a few of its functions are wrapped.
"""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import snakemake_executor_plugin_slurm as plugin  # type: ignore[import-untyped]
from snakemake.logging import logger

from noisyrec.errors import UserError
from noisyrec.plan import submitted

# The plugin waits at most 180 s between two looks at the queue.
LEAST_MIN_JOB_AGE = 200
_ADVICE = {
    "TIMEOUT": "It ran out of time: raise `max_runtime`, or its rule's `runtime`.",
    "OUT_OF_MEMORY": "It ran out of memory: raise its rule's `mem_mb`.",
}


@contextmanager
def supervised(
    executor: Any, max_minutes: int | None, tell: Callable[[Any, str], None]
) -> Iterator[None]:
    """`tell` gets a failed job or bundle of Snakemake's, and SLURM's reason."""
    if not isinstance(executor, plugin.Executor):
        yield
        return
    if not _has_accounting():
        _do_without_accounting(executor)
    _report_causes(executor, _read_states(), tell)
    if max_minutes:
        _limit_time(max_minutes)
    with submitted.recorded(executor.run_uuid):
        yield


def _has_accounting() -> bool:
    """The plugin asks only whether there is an `sacct` program."""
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
        """The plugin would guess or check it through the accounting. sbatch checks it too."""
        name = job.resources.get("slurm_account")
        yield f" -A {shlex.quote(str(name))}" if name else ""

    executor.get_account_arg = account


def _read_states() -> dict[str, str]:
    """Each job's last state, in SLURM's words."""
    query, states = plugin.query_job_status, dict[str, str]()
    failing = False

    async def plain_states(command: str, log: Any) -> tuple[dict[str, str], float]:
        nonlocal failing
        found, seconds = await query(command, log)
        if found is None and not failing:
            logger.warning(f"SLURM does not answer, so the run waits. It asks: {command}")
        failing = found is None
        # Given no answer, the plugin would forget its jobs; and it ignores "CANCELLED by 1000".
        states.update(found or {})
        return {job: state.partition(" ")[0] for job, state in (found or {}).items()}, seconds or 0

    plugin.query_job_status = plain_states
    return states


def _report_causes(executor: Any, states: dict[str, str], tell: Callable[[Any, str], None]) -> None:
    submit, report = executor.run_job, executor.report_job_error

    def run_job(job: Any) -> None:
        try:
            submit(job)
        except Exception as error:  # The plugin's own handler fails on a bundle.
            cause = f"Job submission failed with exception: {error.__context__ or error}"
            report_job_error(plugin.SubmittedJobInfo(job), cause)

    def report_job_error(info: Any, msg: str | None = None, **details: Any) -> None:
        if state := states.get(info.external_jobid):
            log = os.path.relpath(info.aux["slurm_logfile"])
            advice = _ADVICE.get(state, f"See {log}." if Path(log).is_file() else "")
            tell(info.job, f"SLURM job {info.external_jobid} ended as {state}. {advice}".strip())
        else:
            tell(info.job, " ".join((msg or "").partition("sbatch call:")[0].split()))
        report(info, msg=msg, **details)

    executor.run_job, executor.report_job_error = run_job, report_job_error


def _limit_time(minutes: int) -> None:
    """Here, since Snakemake gives a bundle the sum of its jobs' times."""
    command = plugin.get_submit_command

    def limited(job: Any, *arguments: Any, **settings: Any) -> str:
        asked = job.resources.get("runtime")
        call = command(job, *arguments, **settings)
        if isinstance(asked, int) and asked > minutes:
            return re.sub(rf" -t '?{asked}'?(?= |$)", f" -t {minutes}", call, count=1)
        return call

    plugin.get_submit_command = limited
