"""Show a study's progress in place of Snakemake's account of each job, as its logger plugin.

A user's own rule keeps Snakemake's usual output, and the log on the disk has everything.
"""

import logging
import sys
from collections.abc import Mapping
from contextlib import ExitStack
from typing import Any

from snakemake.logging import ColorizingTextHandler, DefaultFilter, DefaultFormatter
from snakemake.settings.enums import Quietness
from snakemake_interface_logger_plugins.base import LogHandlerBase
from snakemake_interface_logger_plugins.common import LogEvent

from noisyrec.pipeline.plan.job import Job
from noisyrec.pipeline.runner.display import JobCounts, shown

# About the run as a whole, which the display describes.
_REPLACED = {
    LogEvent.WORKFLOW_STARTED,
    LogEvent.RESOURCES_INFO,
    LogEvent.PROGRESS,
    LogEvent.JOB_STARTED,
}


class Terminal(LogHandlerBase):
    writes_to_stream = has_filter = has_formatter = True
    writes_to_file = needs_rulegraph = False

    def __post_init__(self) -> None:
        settings = self.common_settings
        self._usual = ColorizingTextHandler(
            settings.nocolor,
            sys.stdout if settings.stdout else sys.stderr,
            DefaultFormatter(settings.quiet, settings.show_failed_logs),
            DefaultFilter(
                settings.quiet,
                settings.debug_dag,
                settings.verbose,
                settings.dryrun,
                settings.printshellcmds,
            ),
        )
        self.is_brief = not (settings.verbose or settings.printshellcmds or settings.debug_dag)
        quiet = {Quietness.ALL, Quietness.PROGRESS} & set(settings.quiet or ())
        self._shows_progress = self.is_brief and not quiet
        self._jobs: Mapping[int, Job | None] = {}
        self._progress, self._open = JobCounts(0), ExitStack()
        self._seen: set[LogEvent | None] = set()

    def follow(self, jobs: Mapping[int, Job | None], heading: str) -> None:
        """Start to show `jobs`, which are by Snakemake's numbers. One without a command is None."""
        self._jobs, self._progress = jobs, JobCounts(sum(map(bool, jobs.values())))
        if self._progress.total and self._shows_progress and not self.common_settings.dryrun:
            print(heading, file=sys.stderr)
            self._open.callback(lambda: print(f"{self._progress.describe()}.", file=sys.stderr))
            self._open.enter_context(shown(self._progress))

    def emit(self, record: Any) -> None:
        event = getattr(record, "event", None)
        self._seen.add(event)
        if job := self._jobs.get(number_of(record)):
            self._progress.note(job, record.state)
        if not (self.is_brief and self._is_replaced(event, record)):
            self._usual.handle(record)

    def close(self) -> None:
        self._open.close()
        had_work = self._seen & {LogEvent.RUN_INFO, LogEvent.ERROR}
        if self._shows_progress and LogEvent.WORKFLOW_STARTED in self._seen and not had_work:
            print("Nothing to be done.", file=self._usual.stream)
        self._seen.clear()
        super().close()

    def _is_replaced(self, event: LogEvent | None, record: Any) -> bool:
        if event == LogEvent.RUN_INFO:
            return not self.common_settings.dryrun
        if event == LogEvent.GROUP_INFO:
            return all(job.jobid in self._jobs for job in record.jobs)
        if event == LogEvent.GROUP_ERROR:
            return all(job["jobid"] in self._jobs for job in record.job_error_info)
        if event == LogEvent.ERROR and "$NOISYREC_JOB" in record.msg:
            return True  # The command of one of our jobs has failed. Its own message is shown.
        if event in (None, LogEvent.ERROR):
            return self._is_routine(record)
        return event in _REPLACED or number_of(record) in self._jobs

    def _is_routine(self, record: logging.LogRecord) -> bool:
        """Say whether a message about no one job can be left out, by its level and its origin."""
        if record.levelno >= logging.ERROR:
            # That the run has failed, which its own last lines say.
            counts, kind = self._progress.counts(), getattr(record, "exception", "WorkflowError")
            has_ended = bool(counts["failed"] or counts["waiting"]) and not counts["running"]
            return has_ended and kind == "WorkflowError"
        if LogEvent.WORKFLOW_STARTED not in self._seen:  # Another command, such as --unlock.
            return record.module == "api" and record.levelno == logging.INFO
        if record.levelno == logging.WARNING:  # One for each table that a failure has restored.
            return record.module == "jobs"
        # Installing an environment takes minutes, and a Snakefile's messages are the user's.
        return record.module != "conda" and record.pathname.endswith(".py")


def number_of(record: Any) -> int:
    """Return Snakemake's number of the job that has started, finished or failed, or else -1."""
    event = getattr(record, "event", None)
    if event == LogEvent.JOB_FINISHED:
        return record.job_id
    return record.jobid if event in (LogEvent.JOB_INFO, LogEvent.JOB_ERROR) else -1
