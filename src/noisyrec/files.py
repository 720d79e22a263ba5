"""Writing files so that a reader finds them whole or not at all."""

import errno
import hashlib
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

from noisyrec.errors import UserError

PARTIAL = ".partial-"
LONGEST_MESSAGE = 2000


def publish(finished: Path, target: Path) -> None:
    """Move a file or folder into place, once its bytes are on the disk."""
    for path in finished.rglob("*") if finished.is_dir() else [finished]:
        if path.is_file():
            with path.open("rb") as file:
                os.fsync(file.fileno())
    finished.replace(target)


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which becomes `target` if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(PARTIAL + uuid4().hex)
    try:
        yield partial
        publish(partial, target)
    finally:
        partial.unlink(missing_ok=True)


def shortened(message: str) -> str:
    if (rest := len(message) - LONGEST_MESSAGE) <= 0:
        return message
    return f"{message[:LONGEST_MESSAGE]} ... ({rest:,} more characters)"


def explain(error: BaseException | None) -> str | None:
    """Explain a failure in one line if the user can remove its cause, or else return None."""
    if isinstance(error, UserError):
        return shortened(str(error))
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return "the disk is full. Free some space (see `noisyrec clean`), and run again."
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EROFS):
        place = f"{Path(os.fsdecode(error.filename)).absolute()}: " if error.filename else ""
        return f"{place}{error.strerror}. Check its owner and mode, or work in another folder."
    # torch raises a RuntimeError.
    if isinstance(error, MemoryError) or re.search("can't allocate memory|CUDA out of", str(error)):
        return "it ran out of memory. Use a smaller model or fewer rows, or run fewer jobs at once."
    # torch.save wraps the OSError.
    return None if error is None else explain(error.__context__)


def hash_of(path: str | Path) -> str | None:
    """Return a short hash of a file's bytes, or None if there is no such file."""
    with suppress(FileNotFoundError, NotADirectoryError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None
