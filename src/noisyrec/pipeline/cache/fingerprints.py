"""Remember the checksums of data files, so that planning does not read gigabytes each time."""

import time
from contextlib import suppress
from pathlib import Path

from noisyrec.config.locations import DataFile
from noisyrec.data.checksums import checksum
from noisyrec.data.reading.formats.archives import files_of
from noisyrec.errors import UserError
from noisyrec.files import atomic
from noisyrec.pipeline.plan.job import CACHE, digest

# A file written twice within one tick of the file system's clock keeps its times.
SETTLED_SECONDS = 2
# A dry run turns this off.
remembers = True


def checksum_of(file: DataFile) -> str:
    """Return the checksum that stands for a data file in a job's recipe.

    A download has its declared checksum, so that the plan is the same before and after it.
    """
    if file.download and file.download.checksum:
        return file.download.checksum
    # A file that has to be fetched by hand is missing, and its download job will say so.
    return remembered_checksum(file.path) if file.path.exists() else "missing:"


def remembered_checksum(path: Path) -> str:
    parts = {str(part): part.stat() for part in files_of(path.resolve())}
    # The change time gives away an edit whose size and modification time were preserved.
    identity = [(name, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for name, s in parts.items()]
    memo = CACHE / "checksums" / digest([str(path.resolve()), identity])
    with suppress(OSError, ValueError):
        found, seal = memo.read_text().split()
        if seal == digest(found):  # Otherwise the memo is damaged.
            return found
    settled = all(time.time() - part.st_ctime > SETTLED_SECONDS for part in parts.values())
    try:
        found = checksum(path)
    except PermissionError:
        raise UserError(f"{path}: no permission to read it. Check its owner and mode.") from None
    if settled and remembers:
        with suppress(OSError), atomic(memo) as partial:  # It only saves time.
            partial.write_text(f"{found} {digest(found)}")
    return found
