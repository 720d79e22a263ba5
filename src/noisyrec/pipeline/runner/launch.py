"""Prepare a run: check the config, plan the study, and claim its folders."""

import gc
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from noisyrec.config.check import check_config
from noisyrec.config.schema import Config
from noisyrec.errors import UserError
from noisyrec.files import explain
from noisyrec.loading import search_in
from noisyrec.pipeline.cache import backup_links, fingerprints, locking
from noisyrec.pipeline.cache.freshness import Freshness
from noisyrec.pipeline.cache.status import Progress
from noisyrec.pipeline.plan.grid import plan_study
from noisyrec.pipeline.plan.job import ERROR, RECIPE
from noisyrec.pipeline.plan.plan import Plan
from noisyrec.pipeline.runner.caller import Caller, stop_when_caller_is_gone

# Set for the jobs of a run, which a cluster starts by reading the Snakefile again.
FROZEN_PLAN = "NOISYREC_PLAN"
# The file that a live run keeps locked. workflow/scripts/job.py ends its job when the lock goes.
CLAIM = "NOISYREC_CLAIM"
DAMAGE_SHOWN = 5


def prepare(values: Mapping[str, Any], files: Sequence[Path], dry_run: bool) -> tuple[Config, Plan]:
    """Check the config and plan the study, in the process that the user started."""
    gc.freeze()
    gc.set_threshold(50_000)  # A plan and Snakemake's graph are many objects and little garbage.
    fingerprints.remembers = not dry_run
    stop_when_caller_is_gone()
    caller = Caller.of_this_run()
    config = check_config(values, files, caller.folders if caller else ())
    plan = plan_study(config)
    plan.machine = config.model_dump(include={"device", "memory_gb"})
    for notice in plan.notices:
        print(f"Notice: {notice}", file=sys.stderr)
    if caller:
        caller.tell(results=str(plan.folder.absolute()))
    return config, plan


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


def frozen_plan() -> Plan | None:
    """Return the plan as it was when the run started, whatever has been edited since."""
    if not (path := os.environ.get(FROZEN_PLAN)):
        return None
    os.environ.pop(CLAIM, None)  # A cluster's jobs go on without their run.
    plan = Plan.thaw(Path(path))
    search_in(file.root for job in plan.jobs() for file in job.code)
    return plan


@contextmanager
def exit_on_user_error() -> Iterator[None]:
    """End the process with one line if the block fails for the user to mend."""
    try:
        yield
    except (UserError, OSError) as error:
        report_failure(explain(error) or str(error), prefix="Error: ")
        os._exit(1)  # Snakemake prints a traceback for any exception, SystemExit too.


def report_failure(message: str, prefix: str = "") -> None:
    print(prefix + message, file=sys.stderr, flush=True)
    if caller := Caller.of_this_run():
        caller.tell(error=message.splitlines()[0])
