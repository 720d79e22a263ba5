"""Writing files so that a reader finds them whole or not at all."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

PARTIAL = ".partial-"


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


def hash_of(path: str | Path) -> str | None:
    """Return a short hash of a file's bytes, or None if there is no such file."""
    with suppress(FileNotFoundError, NotADirectoryError), Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]
    return None
