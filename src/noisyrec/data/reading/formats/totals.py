"""The row of totals that a report has above or below its rows."""

import re
from collections.abc import Sequence

import numpy as np

from noisyrec.data.reading.formats.table import Column, rows_of

_TOTAL = re.compile(r"((grand|reserved)[ _])?totals?:?|(gesamt)?summe|gesamt", re.IGNORECASE)
_FIGURE = re.compile(r"[\d.,%+\s-]*")


def is_ragged_total(fields: Sequence[str], ids: Sequence[int]) -> bool:
    """For a line whose width is not the header's."""
    if _TOTAL.fullmatch(fields[0].strip()):
        return all(map(_FIGURE.fullmatch, fields[1:]))
    # Google Analytics leaves the ids empty, and adds a label in the user's language.
    return all(at < len(fields) and not fields[at].strip() for at in ids)


def without_totals(cells: dict[int, Column], ids: Sequence[int]) -> dict[int, Column]:
    """The first or the last row is one if each of its ids is empty or says so."""
    kept = np.ones(len(cells[ids[0]].codes), bool)
    for row in (0, -1):
        texts = (cells[at].text(row) for at in ids)
        kept[row] = not all(text in ("", "-") or _TOTAL.fullmatch(text) for text in texts)
    return rows_of(cells, kept) if kept.any() else cells
