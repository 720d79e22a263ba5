"""Keep runs in one folder apart, with locks that the system drops however a process ends."""

import errno
import json
import logging
import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import IO
from uuid import uuid4

from noisyrec.errors import UserError
from noisyrec.pipeline.plan.job import CACHE, JobFiles
from noisyrec.workflow_folder import require_unix

log = logging.getLogger(__name__)

SILENT_SECONDS = 1.0
_ATTEMPTS, _CLAIMS = CACHE / "attempts", CACHE / "runs"
# A file for each run on SLURM, named as its jobs are in the queue. A live run locks it.
_SUBMITTED = CACHE / "slurm"
_ENDED = (
    "BOOT_FAIL CANCELLED COMPLETED DEADLINE FAILED NODE_FAIL OUT_OF_MEMORY PREEMPTED TIMEOUT"
).split()
_held: list[IO[str]] = []


def _this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


@dataclass(frozen=True)
class Claim:
    """Names the folders that a run reads or writes, and those of them that it writes."""

    uses: Sequence[str]
    makes: Sequence[str]
    holder: str = field(default_factory=_this_process)

    def require_apart_from(self, others: Sequence["Claim"]) -> None:
        for other in others:
            if {*self.makes} & {*other.uses} or {*other.makes} & {*self.uses}:
                raise UserError(
                    f"another run here ({other.holder}) needs the same files. Wait for it."
                )

    def hold(self) -> Path:
        """Record the claim, within `turn`, in a file that stays locked until this process ends."""
        _CLAIMS.mkdir(exist_ok=True)
        _held.append(file := (path := _CLAIMS / uuid4().hex).open("w"))
        lock(file)
        print(json.dumps(asdict(self)), file=file, flush=True)
        return path.absolute()


@contextmanager
def turn() -> Iterator[list[Claim]]:
    """Yield the claims of the live runs. No other run starts for the length of the block."""
    with _locked(CACHE / "lock", "starts a run or cleans in this folder"):
        claims = []
        for path in _CLAIMS.glob("*"):
            if _is_locked(path):
                claims.append(Claim(**json.loads(path.read_bytes())))
            else:
                path.unlink()
        yield claims


@contextmanager
def alone() -> Iterator[None]:
    """Keep every run out for the length of the block. Raise if a run or a job is alive."""
    with turn() as runs:
        if runs:
            raise UserError(
                f"a run is using this folder ({runs[0].holder}). Try again when it has ended."
            )
        for path in _ATTEMPTS.glob("*"):
            if _is_locked(path):
                raise UserError(
                    f"a job of an earlier run is still at work here ({path.read_text()}). "
                    "Try again when it has ended."
                )
            path.unlink()
        require_none_queued()
        yield


def only_attempt(job: JobFiles) -> AbstractContextManager[None]:
    """Wait for any other process that runs `job`, such as one on a node that was given up."""
    return _locked(_ATTEMPTS / job.name, "still runs this job")


@contextmanager
def _locked(path: Path, holders_work: str) -> Iterator[None]:
    """Hold the lock `path`, and write this process's name there for whoever has to wait."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+") as file:
        if not lock(file, wait=False):
            time.sleep(SILENT_SECONDS)
            if not lock(file, wait=False):
                log.warning(f"Waiting for {path.read_text()}, which {holders_work}.")
                lock(file)
        file.truncate(0)
        print(_this_process(), end="", file=file, flush=True)
        yield


def _is_locked(path: Path) -> bool:
    with path.open() as file:
        return not lock(file, wait=False, shared=True)


def lock(file: IO[str], *, wait: bool = True, shared: bool = False) -> bool:
    """Lock an open file until it is closed. Return False if it is held and `wait` is off."""
    require_unix()
    import fcntl

    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError as error:
        if error.errno not in (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP):
            raise
        raise UserError(
            f"{Path(file.name).absolute().parent} is on a file system without file locks (flock), "
            "which keep two runs apart. Work in a folder on another one, or have this one mounted "
            "with locks: on Lustre with `flock`, on NFS without `nolock`."
        ) from None
    return True


@contextmanager
def submitting(name: str) -> Iterator[None]:
    """Note that SLURM has jobs of this name, since they outlive a run that is killed."""
    _SUBMITTED.mkdir(parents=True, exist_ok=True)
    with (_SUBMITTED / name).open("w") as file:
        lock(file)
        yield
    with suppress(UserError):
        _forget(_SUBMITTED / name)


def require_none_queued() -> None:
    """Raise if a run that was killed still has jobs on SLURM."""
    for path in sorted(_SUBMITTED.glob("*")):
        with path.open("a") as file:
            if lock(file, wait=False):
                _forget(path)


def states_in_queue(name: str) -> dict[str, str]:
    """Return the state of each SLURM job of this name, by id, in hidden partitions too."""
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
