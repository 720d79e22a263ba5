"""The SLURM jobs of this folder's runs, which outlive a run that is killed."""

import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from noisyrec.errors import UserError
from noisyrec.pipeline.cache.locking import lock
from noisyrec.pipeline.plan.job import CACHE

# A file for each run, with the name that its jobs have in the queue. A live run locks it.
RUNS = CACHE / "slurm"
_ENDED = (
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
).split()


@contextmanager
def recorded(name: str) -> Iterator[None]:
    RUNS.mkdir(parents=True, exist_ok=True)
    with (RUNS / name).open("w") as file:
        lock(file)
        yield
    with suppress(UserError):
        _forget(RUNS / name)


def require_none_left() -> None:
    for path in sorted(RUNS.glob("*")):
        with path.open("a") as file:
            if lock(file, wait=False):
                _forget(path)


def states_in_queue(name: str) -> dict[str, str]:
    """Of the jobs with this name, by id. `--all` takes in hidden partitions."""
    query = ["squeue", "--all", "--format=%i|%T", "--states=all", "--noheader", "--name", name]
    answer = subprocess.run(query, capture_output=True, text=True)
    if answer.returncode:
        raise UserError(f"squeue fails: {' '.join(answer.stderr.split())}")
    return dict(line.split("|", 1) for line in answer.stdout.split() if "|" in line)


def _forget(run: Path) -> None:
    if not shutil.which("squeue"):  # The folder was copied from the cluster.
        return
    try:
        states = states_in_queue(run.name)
    except UserError as error:
        raise UserError(
            f"jobs of an earlier run may still be on SLURM, and {error}. "
            f"If they have ended, delete {run}."
        ) from None
    if left := [state for state in states.values() if state not in _ENDED]:
        jobs = f"{len(left)} jobs" if len(left) > 1 else "1 job"
        raise UserError(
            f"an earlier run in this folder still has {jobs} on "
            f"SLURM. Wait for the queue to empty, or `scancel --name {run.name}`; then try again."
        )
    run.unlink(missing_ok=True)
