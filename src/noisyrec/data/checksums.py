"""Checksums of input files, written as `algorithm:hex`."""

import codecs
import hashlib
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from noisyrec.data.reading.formats.archives import files_of
from noisyrec.errors import UserError
from noisyrec.files import atomic

log = logging.getLogger(__name__)

# Keeps what was made from a stand-in apart from what the true file, once it is there, would give.
OR_STAND_IN = " or its stand-in"


def checksum(path: Path, algorithm: str = "sha256") -> str:
    if path.is_dir():  # The parts' names count: a folder's may hold a value, as in `event=view`.
        parts = [(part.relative_to(path).as_posix(), checksum(part)) for part in files_of(path)]
        return f"{algorithm}:{hashlib.new(algorithm, repr(parts).encode()).hexdigest()}"
    with path.open("rb") as file:
        return f"{algorithm}:{hashlib.file_digest(file, algorithm).hexdigest()}"


def is_web_page(path: Path) -> bool:
    """What a moved address, a login or a proxy gives in place of a dataset."""
    with path.open("rb") as file:
        return file.read(1024).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"<")


def verified(file: Mapping[str, Any]) -> str:
    """The checksum of a job's input, if it is the file that the job was planned for.

    A download whose declared checksum is doubtful may differ from it. The first content that is
    read takes its place, and is noted in `stand_in`.
    """
    expected = file["checksum"].removesuffix(OR_STAND_IN)
    found = checksum(Path(file["path"]), expected.partition(":")[0])
    if file.get("stand_in"):
        note = Path(file["stand_in"])
        if not note.exists():
            with atomic(note) as partial:
                partial.write_text(found)
        if found != expected:
            log.warning(f"{file['path']} has the checksum {found}, not the known {expected}")
        if note.read_bytes() != found.encode():
            raise UserError(
                f"{file['path']} differs from the copy that was read before. Run again to use it."
            )
    elif found != expected:
        raise UserError(
            f"{file['path']}: its checksum is not {expected}. If you changed the file after this "
            "run started, run again; if it is a download, delete it first."
        )
    return found
