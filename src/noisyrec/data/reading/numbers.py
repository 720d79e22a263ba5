"""Numbers as people write them, with a decimal point or a decimal comma."""

import math
import re
from collections.abc import Sequence

import numpy as np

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


def parse_numbers(texts: Sequence[str], decimal: str | None, large: bool) -> np.ndarray:
    """NaN for a text that is no number, or one that could be read in two ways.

    Without `decimal`, the texts that fit one mark only decide. Where there are none, a point is
    still taken for a decimal point, unless the numbers may be `large`.
    """
    marks = [decimal] if decimal else list(_PATTERNS)
    fits = [[mark for mark in marks if _PATTERNS[mark].fullmatch(text)] for text in texts]
    certain = {found[0] for found in fits if len(found) == 1}
    values = np.full(len(texts), math.nan)
    for at, (text, found) in enumerate(zip(texts, fits, strict=True)):
        if len(found) > 1 and is_ambiguous(text):
            usual = ["."] if "." in text and not large else []
            found = list(certain) if len(certain) == 1 else usual
        if found:
            values[at] = float(text.translate(_PLAIN[found[0]]))
    return np.where(np.isfinite(values), values, math.nan)


def is_ambiguous(text: str) -> bool:
    return bool(_AMBIGUOUS.fullmatch(text))


def advice(text: str) -> str:
    """For a text that `parse_numbers` refused."""
    if is_ambiguous(text):
        return 'Its mark could group thousands. Set `decimal: "."` or `decimal: ","`.'
    return "Write a plain number, such as 4.5, or remove the line."
