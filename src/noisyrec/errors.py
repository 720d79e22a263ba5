"""Failures that the user can fix, which are shown without a traceback."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from noisyrec.serving.errors import UserError as UserError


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
