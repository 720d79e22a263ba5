"""Who may write in this folder. The system drops a lock however its process ends."""

import errno
import json
import logging
import os
import socket
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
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
_held: list[IO[str]] = []


def _this_process() -> str:
    return f"process {os.getpid()} on {socket.gethostname()}"


@dataclass(frozen=True)
class Claim:
    """The folders that a run reads or writes, and those of them that it writes."""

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
        """Within `turn`. Returns a file that stays locked until this process ends."""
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
    """Keep every run out for the length of the block. Raises if a run or a job is alive."""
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
        yield


def only_attempt(job: JobFiles) -> AbstractContextManager[None]:
    """Wait for any other process that runs `job`, such as one on a node that was given up."""
    return _locked(_ATTEMPTS / job.name, "still runs this job")


@contextmanager
def _locked(path: Path, holders_work: str) -> Iterator[None]:
    """The file names its holder, for whoever has to wait."""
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
