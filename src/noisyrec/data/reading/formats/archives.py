"""Kinds of file: archives and their unpacking, folders of parts, and the limits on their size."""

import gzip
import lzma
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO

from noisyrec.data.reading.layout import Layout
from noisyrec.errors import UserError

# Over ten times the largest built-in dataset.
MAX_GIGABYTES = 20
MAX_LINE_MEGABYTES = 16
MAX_LINE_BYTES = MAX_LINE_MEGABYTES * 10**6
CHUNK_BYTES = 1 << 22
# The start of a file is long enough to show that its first line is too long.
_START_CHUNKS = MAX_LINE_BYTES // CHUNK_BYTES + 1
_DAMAGED = (
    zipfile.BadZipFile,
    tarfile.TarError,
    gzip.BadGzipFile,
    zlib.error,
    lzma.LZMAError,
    EOFError,
)
_FORMATS = {
    "Parquet": (".parquet", ".pq"),
    "a workbook": (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"),
    "JSON": (".json", ".jsonl", ".ndjson"),
    "a SciPy matrix": (".npz",),
    "a NumPy array": (".npy",),
    "XML": (".xml", ".rss", ".atom"),
}


def format_of(path: Path) -> str:
    """Name a file's format by its ending. A folder has the format of its parts."""
    if path.is_dir():
        return next(map(format_of, files_of(path)), "text")
    name = path.name.lower().removesuffix(".gz")
    found = (kind for kind, endings in _FORMATS.items() if name.endswith(endings))
    return next(found, "text")


def files_of(path: Path) -> list[Path]:
    """List a file itself, or the parts in a folder, without markers such as `_SUCCESS`."""
    if not path.is_dir():
        return [path]
    return sorted(
        file
        for file in path.rglob("*")
        if file.is_file() and not any(step[0] in "._" for step in file.relative_to(path).parts)
    )


def check_size(size: int, subject: str) -> None:
    if size > MAX_GIGABYTES * 1e9:
        raise UserError(
            f"{subject} is over the limit of {MAX_GIGABYTES} GB. Sample its users, or drop columns."
        )


def is_archive(path: Path) -> bool:
    return path.name.lower().endswith((".zip", ".tar.gz", ".tgz"))


def _chunks_of(file: IO[bytes] | gzip.GzipFile, is_text: bool, start_only: bool) -> Iterator[bytes]:
    """Yield a file's bytes, and refuse a line of text that is too long before it is held whole."""
    chunks = iter(partial(file.read, CHUNK_BYTES), b"")
    if not is_text:
        yield from chunks
        return
    line, length = 1, 0
    for chunk in islice(chunks, _START_CHUNKS if start_only else None):
        end = b"\n" if b"\n" in chunk else b"\r"
        first = chunk.find(end)
        length += len(chunk) if first < 0 else first
        if length > MAX_LINE_BYTES:
            raise UserError(
                f"line {line:,} is longer than the limit of {MAX_LINE_MEGABYTES} MB. "
                "Write each row on a line of its own, and leave out any column that is so long."
            )
        if first >= 0:
            line, length = line + chunk.count(end), len(chunk) - chunk.rfind(end) - 1
        yield chunk


def check_lines(path: Path, start_only: bool) -> None:
    with path.open("rb") as file:
        for _ in _chunks_of(file, True, start_only):
            pass


def unpacked(path: Path, layout: Layout) -> Path:
    """Unpack the layout's `member`, or an archive's only file. Other paths are returned."""
    if not (is_archive(path) or path.suffix.lower() == ".gz"):
        return path
    try:
        with _open_member(path, layout.get("member")) as (name, packed):
            target = layout.new_file(PurePosixPath(name).suffix[:10])
            with target.open("wb") as file:
                for chunk in _chunks_of(packed, format_of(target) == "text", layout.names_only):
                    file.write(chunk)
                    check_size(file.tell(), "unpacked, it")
    except _DAMAGED:
        raise UserError("the archive is damaged or cut off. Fetch it again.") from None
    return target


@contextmanager
def _open_member(path: Path, member: str | None) -> Iterator[tuple[str, IO[bytes] | gzip.GzipFile]]:
    if path.suffix.lower() == ".zip":
        with zipfile.ZipFile(path) as zipped:
            sizes = {entry.filename: entry.file_size for entry in zipped.filelist}
            name = _choose(sizes, member)
            try:
                member_file = zipped.open(name)
            except RuntimeError:  # Also for a method that Python lacks.
                raise UserError(
                    "the archive has a password, or is packed by a method that cannot be read "
                    "here, such as Windows' Deflate64. Unpack it, and name the file."
                ) from None
            yield name, member_file
    elif is_archive(path):
        with tarfile.open(path) as tarred:
            sizes = {entry.name: entry.size for entry in tarred if entry.isfile()}
            name = _choose(sizes, member)
            yield name, tarred.extractfile(name)  # type: ignore[misc]
    else:
        with gzip.open(path) as file:
            yield path.stem, file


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
