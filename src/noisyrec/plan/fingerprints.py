"""Checksums of data files, remembered so that planning does not read gigabytes each time."""

import time
from pathlib import Path

from noisyrec.checksums import checksum
from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.plan.job import CACHE, digest

# A file written twice within one tick of the file system's clock keeps its times.
SETTLED_SECONDS = 2


def remembered_checksum(path: Path) -> str:
    status = path.stat()
    # The change time gives away an edit whose size and modification time were preserved.
    identity = [str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns]
    memo = CACHE / "checksums" / digest(identity)
    if memo.exists():
        return memo.read_text()
    settled = time.time() - status.st_ctime > SETTLED_SECONDS
    try:
        found = checksum(path)
    except PermissionError:
        raise UserError(f"{path}: no permission to read it. Check its owner and mode.") from None
    if settled:
        with atomic(memo) as partial:
            partial.write_text(found)
    return found
