"""Writing a release's folder so that it appears whole or not at all, and replaces nothing."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile, mkdtemp
from uuid import uuid4

from noisyrec.errors import UserError
from noisyrec.files import PARTIAL, publish
from noisyrec.release.card import page_of
from noisyrec.serving.folder import StoredRelease, write_release

_BLOCK = 1 << 20


class NotWritten(UserError):
    """No disk took the trained model, and nothing of it was left behind."""


def require_free(target: Path) -> None:
    """Refuse a place that holds anything, or that a finished folder could not be moved to."""
    if target.is_symlink() or (target.exists() and (not target.is_dir() or any(target.iterdir()))):
        raise UserError(
            f"{target} exists already, and a release replaces nothing. Name a new folder."
        )
    if os.path.ismount(target) or (target.exists() and not _can_be_moved(target)):
        raise UserError(
            f"{target} is a mount point, which a finished folder cannot replace. Name a new "
            f"folder inside it, as in --to {target / 'release'}."
        )


def _can_be_moved(empty: Path) -> bool:
    """Move a folder aside and back, since `ismount` misses a mount from the same disk."""
    aside = empty.with_name(PARTIAL + uuid4().hex)
    try:
        empty.rename(aside)
    except OSError as error:
        if error.errno not in (errno.EBUSY, errno.EXDEV):
            raise
        return False
    aside.rename(empty)
    return True


def write_folder(target: Path, release: StoredRelease) -> None:
    """Write a release and its card's page to a hidden folder, which then becomes `target`.

    Until then no other account can read it, so a failure has shown nothing to anyone.
    """
    require_free(target)
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=PARTIAL, dir=target.parent) as hidden:
        staging = Path(hidden, target.name)
        staging.mkdir()
        (staging / "card.html").write_text(page_of(release.card), encoding="utf-8")
        write_release(staging, release)
        publish(staging, target)  # It fails if a folder with files has appeared there since.


@contextmanager
def room_kept(target: Path, size: int) -> Iterator[None]:
    """Hold `size` bytes of the disk beside `target` during the block, or refuse."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryFile(dir=target.parent, buffering=0) as file:
        try:
            for _ in range(size // _BLOCK + 2):  # The last, short write does not fail by itself.
                file.write(os.urandom(_BLOCK))  # A disk that compresses would not store zeros.
            os.fsync(file.fileno())
        except OSError as error:
            raise UserError(
                f"{target.parent} has no room for the release ({error.strerror}). Nothing was "
                f"spent. Free {size // _BLOCK + 3} MB, or name another place with --to."
            ) from None
        yield


def write_somewhere(target: Path, release: StoredRelease) -> tuple[Path, str | None]:
    """Write a release to `target`, or else to the system's temporary folder, so that it is kept.

    Return where it is, and why `target` failed if it did. If both fail, nothing stays behind.
    """
    try:
        write_folder(target, release)
        return target, None
    except (OSError, UserError) as error:
        failure = str(error)
    with suppress(OSError), ExitStack() as undo:
        spare = Path(mkdtemp(prefix="noisyrec-release-"), target.name)
        undo.callback(shutil.rmtree, spare.parent)
        write_folder(spare, release)
        undo.pop_all()
        return spare, failure
    raise NotWritten(f"{target} could not be written: {failure}")
