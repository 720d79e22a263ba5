"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

import numpy as np

# A rating scale has at most this many steps, as in 0 to 10 by halves.
SCALE_STEPS = 21
# 1,234 and 1.234 are a thousand and more in one country, and little over one in the next.
_AMBIGUOUS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.ASCII)
_SPACES = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}'"


def _pattern(decimal: str, thousands: str) -> re.Pattern[str]:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return re.compile(rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][+-]?\d+)?", re.ASCII)


_PATTERNS = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_PLAIN = {
    ".": str.maketrans("", "", "," + _SPACES),
    ",": str.maketrans(",", ".", "." + _SPACES),
}


def parse_numbers(texts: Sequence[str], decimal: str | None = None) -> np.ndarray:
    """Read each text by itself, and give NaN for one that is no number.

    `decimal` is the mark of the texts that could be read in two ways. Without it, they are NaN.
    """
    values = np.full(len(texts), math.nan)
    for at, text in enumerate(texts):
        if text.isascii() and text.isdecimal():
            values[at] = float(text)
        elif mark := decimal if is_ambiguous(text) else next(iter(_marks(text)), None):
            values[at] = float(text.translate(_PLAIN[mark]))
    return np.where(np.isfinite(values), values, math.nan)


def decimal_mark(texts: Sequence[str], large: bool) -> str | None:
    """Guess the mark of the texts that could be read in two ways, if there are any.

    The texts that fit one mark only decide. Where there are none, a point is still taken for a
    decimal point, unless the numbers may be `large`.
    """
    if not (doubtful := list(filter(is_ambiguous, texts))):
        return None
    certain = {found[0] for found in map(_marks, texts) if len(found) == 1}
    if len(certain) == 1:
        return certain.pop()
    return None if large or any("," in text for text in doubtful) else "."


def guessed_numbers(
    texts: Sequence[str], decimal: str | None = None, large: bool = False
) -> np.ndarray:
    """Read numbers whose decimal mark may be unknown, where no privacy depends on the guess."""
    return parse_numbers(texts, decimal or decimal_mark(texts, large))


def _marks(text: str) -> list[str]:
    return [mark for mark, pattern in _PATTERNS.items() if pattern.fullmatch(text)]


def is_ambiguous(text: str) -> bool:
    return bool(_AMBIGUOUS.fullmatch(text))


def advice(text: str) -> str:
    """Say what to do about a text that `parse_numbers` could not read."""
    if is_ambiguous(text):
        return 'Its mark could group thousands. Set `decimal: "."` or `decimal: ","`.'
    return "Write a plain number, such as 4.5, or remove the line."
