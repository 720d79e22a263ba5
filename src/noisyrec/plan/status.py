"""Which of a study's jobs are done, started, pending and failed."""

from collections import Counter
from pathlib import Path

from noisyrec.plan.job import CACHED_OUTPUTS, ERROR, RESULTS, Job
from noisyrec.plan.plan import Plan

LAST_PLAN = ".plan.json"
STATES = ("done", "started", "pending", "failed")


def last_plans() -> list[Plan]:
    """Each study in this folder, as it was last started."""
    return [Plan.load(path) for path in sorted(RESULTS.glob(f"*/{LAST_PLAN}"))]


def state(job: Job) -> str:
    """`started` is running, or was stopped from outside."""
    if job.is_done():
        return "done"
    if (Path(job.folder) / ERROR).exists():
        return "failed"
    return "started" if Path(job.log).exists() else "pending"


def failures(plan: Plan) -> list[str]:
    messages = (
        f"{job.label} failed: {(Path(job.folder) / ERROR).read_text(encoding='utf-8')}"
        for job in plan.jobs()
        if state(job) == "failed"
    )
    return list(dict.fromkeys(messages))


def describe(plan: Plan) -> str:
    counts = Counter((job.rule, state(job)) for job in plan.jobs())
    lines = [f"Study {plan.study}", " " * 12 + "".join(f"{name:>9}" for name in STATES)]
    for rule in filter(plan.jobs, ("download", *CACHED_OUTPUTS, "aggregate", "exhibit")):
        lines.append(f"  {rule:<10}" + "".join(f"{counts[rule, name]:>9}" for name in STATES))
    for job in plan.jobs("train"):
        if state(job) == "started":
            last_line = Path(job.log).read_text(encoding="utf-8").splitlines()[-1:]
            lines.append(f"{job.label}: {''.join(last_line) or 'starting'}")
    return "\n".join([*lines, *failures(plan)])
