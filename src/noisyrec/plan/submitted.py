"""The SLURM jobs of this folder's runs, which outlive a run that is killed."""

import fcntl
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from noisyrec.errors import UserError
from noisyrec.plan.job import CACHE

# A file for each run, with the name that its jobs have in the queue. A live run locks it.
RUNS = CACHE / "slurm"
_ENDED = (
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
).split()


@contextmanager
def recorded(name: str) -> Iterator[None]:
    RUNS.mkdir(parents=True, exist_ok=True)
    with (RUNS / name).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
    with suppress(UserError):
        _forget(RUNS / name)


def require_none_left() -> None:
    for path in sorted(RUNS.glob("*")):
        with suppress(BlockingIOError), path.open("a") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _forget(path)


def _forget(run: Path) -> None:
    if not shutil.which("squeue"):  # The folder was copied from the cluster.
        return
    query = ["squeue", "--format=%i|%T", "--states=all", "--noheader", "--name", run.name]
    answer = subprocess.run(query, capture_output=True, text=True)
    if answer.returncode:
        raise UserError(
            "jobs of an earlier run may still be on SLURM, and squeue fails: "
            f"{' '.join(answer.stderr.split())}. If they have ended, delete {run}."
        )
    if left := [job for job in answer.stdout.split() if job.partition("|")[2] not in _ENDED]:
        raise UserError(
            f"an earlier run in this folder still has {len(left)} job{'s' * (len(left) > 1)} on "
            f"SLURM. Wait for the queue to empty, or `scancel --name {run.name}`; then try again."
        )
    run.unlink(missing_ok=True)
