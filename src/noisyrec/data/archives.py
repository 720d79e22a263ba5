"""Unpacking gzip, zip and tar files, within the limit on input size."""

import gzip
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from uuid import uuid4

from noisyrec.errors import UserError

# Over ten times the largest built-in dataset.
MAX_GIGABYTES = 20
CHUNK_BYTES = 1 << 22


def check_size(size: int, subject: str) -> None:
    if size > MAX_GIGABYTES * 1e9:
        raise UserError(
            f"{subject} is over the limit of {MAX_GIGABYTES} GB. Sample its users, or drop columns."
        )


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", ".tar.gz", ".tgz"))


def unpacked(path: Path, member: str | None, scratch: Path, start_only: bool = False) -> Path:
    """`path` itself, or its content in `scratch`. Without `member`, an archive holds one file."""
    if not (is_archive(path) or path.suffix.lower() == ".gz"):
        return path
    target = scratch / uuid4().hex
    try:
        with _opened(path, member) as packed, target.open("wb") as file:
            while chunk := packed.read(CHUNK_BYTES):
                file.write(chunk)
                check_size(file.tell(), "unpacked, it")
                if start_only:
                    break
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError):
        raise UserError("the archive is damaged or cut off. Fetch it again.") from None
    return target


@contextmanager
def _opened(path: Path, member: str | None) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            sizes = {entry.filename: entry.file_size for entry in zipped.filelist}
            yield zipped.open(_choose(sizes, member))
    elif is_archive(path):
        with tarfile.open(path) as tarred:
            sizes = {entry.name: entry.size for entry in tarred if entry.isfile()}
            yield tarred.extractfile(_choose(sizes, member))  # type: ignore[misc]
    else:
        with gzip.open(path) as file:
            yield file


def _choose(sizes: dict[str, int], member: str | None) -> str:
    # macOS adds hidden files to every archive.
    names = [name for name in sizes if name[-1] != "/" and PurePosixPath(name).name[0] != "."]
    found = [name for name in names if member in (None, PurePosixPath(name).name)]
    if member and not found:
        raise UserError(f"the archive holds no {member}. Check `path`.")
    if len(found) != 1:
        raise UserError(f"the archive holds {len(found)} files. Unpack it, and name one of them.")
    check_size(sizes[found[0]], "unpacked, it")
    return found[0]
