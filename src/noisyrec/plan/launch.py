"""What happens around a run: before its first job, and after its last."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from noisyrec.config.check import check_config
from noisyrec.errors import UserError
from noisyrec.loading import load, search_in
from noisyrec.plan import locking
from noisyrec.plan.caller import Caller
from noisyrec.plan.freshness import Freshness
from noisyrec.plan.grid import plan_study
from noisyrec.plan.job import ERROR
from noisyrec.plan.plan import Plan
from noisyrec.plan.status import Progress

# Set for the jobs of a run, which a cluster starts by reading the Snakefile again.
FROZEN_PLAN = "NOISYREC_PLAN"
FAILURES_SHOWN = 5


def prepare(values: Mapping[str, Any], files: Sequence[str | Path], dry_run: bool) -> Plan:
    """Check the config and plan the study, in the process that the user started."""
    caller = Caller.of_this_run()
    config = check_config(values, [Path(file) for file in files], caller.folders if caller else ())
    # Snakemake's locks outlive a killed run; ours do not, and so tell when those are stale.
    with suppress(UserError), locking.alone():
        shutil.rmtree(".snakemake/locks", ignore_errors=True)
    locking.join()
    plan = plan_study(config)
    for notice in plan.notices:
        print(f"Notice: {notice}", file=sys.stderr)
    Freshness(plan.jobs()).tell_snakemake()
    if not dry_run:
        os.environ[FROZEN_PLAN] = str(plan.freeze())
    if caller:
        caller.tell(results=str(plan.folder.absolute()))
    return plan


def frozen_plan() -> Plan | None:
    """The plan as it was when the run started, whatever has been edited since."""
    if not (path := os.environ.get(FROZEN_PLAN)):
        return None
    plan = Plan.thaw(Path(path))
    search_in(file.root for job in plan.jobs() for file in job.code)
    return plan


def start(plan: Plan, on_cluster: bool) -> None:
    if not on_cluster and any(job.uses_gpu and not job.is_done() for job in plan.jobs()):
        load("noisyrec.kernels.select:require_gpu")()
    Progress(plan.study, plan.jobs()).save()
    for job in plan.jobs():
        (Path(job.folder) / ERROR).unlink(missing_ok=True)


def report_failure(message: str, prefix: str = "") -> None:
    print(prefix + message, file=sys.stderr, flush=True)
    if message and (caller := Caller.of_this_run()):
        caller.tell(error=message.splitlines()[0])


def describe_failure(plan: Plan) -> str:
    """Repeated at the end, because a cluster job's own output never reaches the terminal."""
    progress = Progress(plan.study, plan.jobs())
    lines = progress.failures() + [
        f"{job.label} ended without a message: it was stopped, or ran out of memory or time. "
        f"See {job.log} and, on a cluster, .snakemake/slurm_logs/."
        for job in plan.jobs()
        if not job.is_done()
        and progress.state(job) != "failed"
        and all(map(os.path.exists, job.inputs))
    ]
    if len(lines) > FAILURES_SHOWN:
        lines[FAILURES_SHOWN:] = [
            f"... and {len(lines) - FAILURES_SHOWN} more: see `noisyrec status`."
        ]
    gathered = progress.state(plan.jobs("aggregate")[0]) == "done"
    if (plan.folder / "summary.parquet").exists() and not gathered:
        lines.append(f"The results in {plan.folder} are still those of an earlier run.")
    return "\n".join(lines)
