"""Compute and check the checksums of input files, which are written as `algorithm:hex`."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noisyrec.data.reading.formats.archives import files_of
from noisyrec.errors import UserError


def checksum(path: Path, algorithm: str = "sha256") -> str:
    if path.is_dir():  # The parts' names count: a folder's may hold a value, as in `event=view`.
        parts = [(part.relative_to(path).as_posix(), checksum(part)) for part in files_of(path)]
        return f"{algorithm}:{hashlib.new(algorithm, repr(parts).encode()).hexdigest()}"
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def verified(file: Mapping[str, Any]) -> str:
    """Return the checksum of a job's input. Raise unless the job was planned for that file."""
    expected = file["checksum"]
    if checksum(Path(file["path"]), expected.partition(":")[0]) != expected:
        raise UserError(
            f"{file['path']}: its checksum is not {expected}. If you changed the file after this "
            "run started, run again. If it is a download, delete it first, or name it as the "
            "dataset's `path` under `sources` to use it as it is."
        )
    return expected
