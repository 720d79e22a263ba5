"""Checksums of input files, written as `algorithm:hex`."""

import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noisyrec.errors import UserError
from noisyrec.files import atomic

log = logging.getLogger(__name__)


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def verified(file: Mapping[str, Any]) -> str:
    """The checksum of a job's input, if it is the file that the job was planned for.

    A download whose declared checksum is doubtful may differ from it. The first content that is
    read takes its place, and is noted in `stand_in`.
    """
    expected = file["checksum"]
    found = checksum(Path(file["path"]), expected.partition(":")[0])
    if file.get("stand_in"):
        note = Path(file["stand_in"])
        if not note.exists():
            with atomic(note) as partial:
                partial.write_text(found)
        if found != expected:
            log.warning(f"{file['path']} has the checksum {found}, not the known {expected}")
        expected = note.read_text()
    if found != expected:
        raise UserError(
            f"{file['path']}: its checksum is not {expected}. If you changed the file after this "
            "run started, run again; if it is a download, delete it first."
        )
    return found
