"""What a catalogue's cell says: its words, its tags, its number or its vector."""

import ast
import html
import json
import re
import unicodedata
from contextlib import suppress
from functools import cache
from html.parser import HTMLParser
from itertools import accumulate

import numpy as np
import pandas as pd

from noisyrec.data.reading.numbers import decimal_mark, is_ambiguous

# What databases, pandas, R, spreadsheets and MovieLens write where they have no value.
NO_VALUE = (
    *("", "\\n", "null", "(null)", "none", "na", "n/a", "#n/a", "<na>", "nan", "nat", "undefined"),
    *("-", "[]", "{}", "(no genres listed)", "(not set)"),
    *("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!"),
)
# Chinese, Japanese, Thai, Lao, Burmese and Khmer put no spaces between words.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+)"
)
# Folding has made plain marks of the full-width ones. The last three are Chinese and Arabic.
_BETWEEN_TAGS = re.compile("[|;,\n\u3001\u060c\u061b]")
BETWEEN_LEVELS = re.compile("(?<=[^\\s<])(?:\\s*>+|\\s+[\u203a\u00bb])\\s*(?=[^\\s=])")
# A closing tag, a tag with attributes or one that stands alone; `<Untitled>` is none of these.
_MARKUP = re.compile(r"</\w+\s*>|<\w+\s[^<>]*=|<(br|hr|p|li)\s*/?>|<!--", re.IGNORECASE)
_ENTITY = re.compile(r"&#?\w+;")
_INLINE_ELEMENTS = ("b", "i", "u", "em", "strong", "sub", "sup")
_SIGN = r"[A-Z]{0,3}[$¢£¥\u20a0-\u20c0\u0e3f]"
# A currency may stand before its number, and any unit after it.
_AMOUNT = (
    rf"(?:({_SIGN}|[A-Z]{{3}}(?=\s)|kr\.?|Rs\.?|Rp)\s*)?([+-]?[.,]?\d[\d.,'\s]*?)"
    rf"\s*({_SIGN}|%|[^\W\d_]{{1,8}}\.?)?"
)
# A range of prices counts as its lower end.
_PRICE = re.compile(rf"{_AMOUNT}(?:\s*[-\u2013]\s*{_AMOUNT})?")


def without_placeholders(cells: pd.Series) -> pd.Series:
    """Trim the cells, and empty those that only say that there is no value."""
    cells = cells.fillna("").astype(str).str.strip()
    return cells.mask(cells.str.lower().isin(NO_VALUE), "")


def words(text: str) -> list[str]:
    """List a text's words. In a script without spaces, each two neighbouring characters are one."""
    pieces = UNSPACED.split(_folded(" ".join(_entries(text) or [text])))
    found = _word().findall(" ".join(pieces[::2]))
    for run in pieces[1::2]:
        found += [run[at : at + 2] for at in range(max(len(run) - 1, 1))]
    return found


def listed_values(text: str) -> list[str]:
    """Split a cell into the values that it lists, whether in brackets or between marks."""
    if (entries := _entries(text)) is not None:
        values = [_folded(entry).strip() for entry in entries]
    elif text[:1] + text[-1:] in ("[]", "{}"):
        values = [value.strip(" '\"") for value in _BETWEEN_TAGS.split(_folded(text[1:-1]))]
    else:
        values = [value.strip() for value in _BETWEEN_TAGS.split(_folded(text))]
    return [value for value in values if value not in NO_VALUE]


def tags(text: str) -> list[str]:
    """List a cell's tags, each once."""
    return sorted({level for value in listed_values(text) for level in _levels(value)})


def category(text: str) -> list[str]:
    """Return a cell's one value, or each level of it if it is a path."""
    return _levels(_folded(text)) if text else []


def _levels(path: str) -> list[str]:
    """Turn `a > b` into `a` and `a > b`, so that equal names under two parents stay apart."""
    return list(accumulate(BETWEEN_LEVELS.split(path), lambda above, one: f"{above} > {one}"))


def amount(text: str) -> tuple[str, str]:
    """Split a price or a measure into its number and its unit. Any other text has no unit."""
    text = unicodedata.normalize("NFKC", text)
    if text.casefold() in ("free", "free to play"):
        return "0", ""
    found = _PRICE.fullmatch(text) if len(text) < 100 else None
    unit = next(filter(None, found.group(1, 3, 4, 6)), "") if found else ""
    return (found[2], unit.casefold().rstrip("s.")) if found and unit else (text, "")


def unambiguous(cells: pd.Series, decimal: str) -> pd.Series:
    """Rewrite amounts such as 1.299 by the mark `decimal`, unless the others show another mark."""

    def rewritten(text: str) -> str:
        number = amount(text)[0]
        # A fourth digit shows that the three are no group of thousands.
        plain = f"{number}0" if decimal in number else re.sub("[.,]", "", number)
        return text.replace(number, plain, 1) if is_ambiguous(number) else text

    shown = decimal_mark([amount(text)[0] for text in cells.unique()], large=True)
    return cells.map(rewritten) if shown in (None, decimal) else cells


def vector(text: str) -> np.ndarray | None:
    """Read a list of finite numbers, or return None."""
    try:
        values = np.array(text.strip("[](){}").replace(",", " ").split(), np.float64)
    except ValueError:
        return None
    return values if np.isfinite(values).all() else None


def _entries(text: str) -> list[str] | None:
    """Return the texts in a list that JSON or Python wrote, or None if the cell is no such list."""
    if not (text.startswith("[") and text.endswith("]")):
        return None
    with suppress(ValueError, RecursionError):
        return _flat(json.loads(text))
    # NumPy prints no commas, and Python would join the texts into one.
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return _flat(ast.literal_eval(re.sub(r"""(['"])\s+(['"])""", r"\1, \2", text)))
    return None


def _flat(value: object) -> list[str]:
    if isinstance(value, dict):  # As in [{"id": 18, "name": "Drama"}].
        return _flat(value.get("name", list(value.values())))
    if isinstance(value, list | tuple):
        return [entry for part in value for entry in _flat(part)]
    return [] if value is None else [str(value)]


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", visible(text)).casefold()


def visible(text: str) -> str:
    """Return what a reader sees of a text that may be HTML."""
    if _ENTITY.search(text):  # A feed may escape its markup too.
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if _MARKUP.search(text):
        page = _VisibleText()
        page.feed(text.replace("<![", "<!-["))  # The parser raises on a marked section.
        page.close()
        text = "".join(page.pieces).strip()
    return text


class _VisibleText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._is_hidden = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self.handle_endtag(tag)
        self._is_hidden = tag in ("script", "style")

    def handle_endtag(self, tag: str) -> None:
        self._is_hidden = False
        if tag not in _INLINE_ELEMENTS:
            self.pieces.append("\n" if tag in ("li", "br") else " ")

    def handle_data(self, data: str) -> None:
        if not self._is_hidden:
            self.pieces.append(data)


@cache
def _word() -> re.Pattern[str]:
    # Python's \w leaves out combining marks, which are the vowels of Hindi and many others.
    marks = (chr(code) for code in range(0x10000) if unicodedata.category(chr(code))[0] == "M")
    return re.compile(rf"[\w{''.join(marks)}]+")
