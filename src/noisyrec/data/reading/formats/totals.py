"""The row of totals that a report has above or below its rows."""

import re
from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from noisyrec.data.reading.formats.table import Column, rows_of

TOTAL = re.compile(
    r"((grand|reserved|sub)[ _-]?)?total(s|e|es)?( \(.*\))?:?|(gesamt)?summe|gesamt"
    "|итого|合[计計]|总计",
    re.IGNORECASE,
)
_FIGURE = re.compile(r"[\d.,%+\s-]*")


def is_ragged_total(fields: Sequence[str], ids: Sequence[int]) -> bool:
    """Say whether a line whose width is not the header's is a row of totals."""
    if TOTAL.fullmatch(fields[0].strip()):
        return all(map(_FIGURE.fullmatch, fields[1:]))
    # Google Analytics leaves the ids empty, and adds a label in the user's language.
    return all(at < len(fields) and not fields[at].strip() for at in ids)


def without_totals(cells: dict[int, Column], ids: Sequence[int]) -> dict[int, Column]:
    """Leave out each row whose ids all say so or are empty, wherever it stands.

    Where all are empty it has to be the first or the last row: others are a fault to report.
    """
    is_empty = np.logical_and.reduce([cells[at].holds("") for at in ids])
    is_empty[[0, -1]] = False
    kept = is_empty
    for column in (cells[at] for at in ids):
        labels = pc.match_substring_regex(column.texts, f"(?i)^(|-|{TOTAL.pattern})$")
        kept = kept | ~np.asarray(labels)[column.codes]
    return rows_of(cells, kept) if kept.any() else cells
