"""What happens around a run: before its first job, and after its last."""

import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from noisyrec import units
from noisyrec.config.check import check_config
from noisyrec.errors import UserError
from noisyrec.plan import locking
from noisyrec.plan.grid import plan_study
from noisyrec.plan.job import ERROR, FROZEN_PLANS, digest
from noisyrec.plan.plan import Plan
from noisyrec.plan.status import LAST_PLAN, failures, state

# Set for the jobs of a run, which a cluster starts by reading the Snakefile again.
FROZEN_PLAN = "NOISYREC_PLAN"
FAILURES_SHOWN = 5


def prepare(values: Mapping[str, Any], files: Sequence[str | Path]) -> Plan:
    """Check the config and plan the study, in the process that the user started."""
    config = check_config(values, [Path(file) for file in files])
    # Snakemake's locks outlive a killed run; ours do not, and so tell when those are stale.
    with suppress(UserError), locking.alone():
        shutil.rmtree(".snakemake/locks", ignore_errors=True)
    locking.join()
    plan = plan_study(config)
    for notice in plan.notices:
        print(f"Notice: {notice}", file=sys.stderr)
    return plan


def frozen_plan() -> Plan | None:
    """The plan as it was when the run started, whatever has been edited since."""
    path = os.environ.get(FROZEN_PLAN)
    return Plan.load(Path(path)) if path else None


def start(plan: Plan, on_cluster: bool) -> None:
    if not on_cluster and any(job.uses_gpu and not job.is_done() for job in plan.jobs()):
        units.load("noisyrec.kernels.select:require_gpu")()
    frozen = (FROZEN_PLANS / f"{digest(plan.to_json())}.json").absolute()
    plan.save(frozen)
    os.environ[FROZEN_PLAN] = str(frozen)
    plan.save(plan.folder / LAST_PLAN)
    for job in plan.jobs():
        (Path(job.folder) / ERROR).unlink(missing_ok=True)


def describe_failure(plan: Plan) -> str:
    """Repeated at the end, because a cluster job's own output never reaches the terminal."""
    lines = failures(plan) + [
        f"{job.label} ended without a message: it was stopped, or ran out of memory or time. "
        f"See {job.log} and, on a cluster, .snakemake/slurm_logs/."
        for job in plan.jobs()
        if state(job) in ("started", "pending") and all(map(os.path.exists, job.inputs))
    ]
    if len(lines) > FAILURES_SHOWN:
        lines[FAILURES_SHOWN:] = [
            f"... and {len(lines) - FAILURES_SHOWN} more: see `noisyrec status`."
        ]
    if (plan.folder / "summary.parquet").exists() and not plan.jobs("aggregate")[0].is_done():
        lines.append(f"The results in {plan.folder} are still those of an earlier run.")
    return "\n".join(lines)
