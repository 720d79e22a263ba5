"""Failures that the user can fix, which are shown without a traceback."""

import errno
import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from noisyrec.serving.errors import UserError as UserError

LONGEST_MESSAGE = 2000


class Diverged(UserError):
    """A training ran into NaN or infinity. In tuning, that only rules out one candidate."""


@contextmanager
def naming(place: object) -> Iterator[None]:
    """Start the message of a failure in this block with `place`."""
    try:
        yield
    except UserError as error:
        raise type(error)(f"{place}: {error}") from None


def nearest(name: object, valid: Iterable[str]) -> str | None:
    """Return the valid name that `name` is most likely a slip for, if there is one."""
    by_folded = {option.casefold(): option for option in valid}
    folded = str(name).casefold()
    # `BPR` is nearest to `recbole.BPR`, though few of their letters agree.
    close = [option for option in by_folded if option.endswith(f".{folded}")]
    close = [folded] if folded in by_folded else close or get_close_matches(folded, by_folded, n=1)
    return by_folded[close[0]] if close else None


def unknown(kind: str, name: object, valid: Collection[str]) -> str:
    """Say that `name` is not among `valid`, and which valid name is nearest."""
    close = nearest(name, valid)
    hint = f"Did you mean {close!r}?" if close else f"Valid: {', '.join(valid)}."
    return f"unknown {kind} {name!r}. {hint}"


def no_such_file(path: Path) -> str:
    """Say that a file is missing, and suggest the nearest name where its path stops existing."""
    missing = next(part for part in [path, *path.parents] if part.parent.is_dir())
    close = nearest(missing.name, (entry.name for entry in missing.parent.iterdir()))
    hint = f"Did you mean {close!r}?" if close else "Check the path."
    return f"there is no file {path.absolute()}. {hint}"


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
