"""A spreadsheet's workbook, of which one sheet becomes a text file."""

import csv
from pathlib import Path
from uuid import uuid4

from python_calamine import CalamineError, CalamineWorkbook

from noisyrec.data.reading.columns import listed
from noisyrec.data.reading.formats.dialect import HEADER_WITHIN_LINES, Recogniser
from noisyrec.data.reading.layout import Layout, setting
from noisyrec.errors import UserError, unknown

# A spreadsheet keeps 15 digits. A longer number keeps its exponent, to show that it was rounded.
_EXACT_BELOW = 1e15


def sheet_as_text(path: Path, scratch: Path, layout: Layout, recognised: Recogniser) -> Path:
    """Write a line for each row, with tabs. Without `sheet`, take the one with the header."""
    target = scratch / uuid4().hex
    try:
        with CalamineWorkbook.from_path(path) as book:
            name, *others = book.sheet_names
            guess = (lambda: _only_sheet(book, recognised)) if others else lambda: None
            name = layout.settle("sheet", guess) or name
            if name not in book.sheet_names:
                raise UserError(unknown("sheet", name, book.sheet_names))
            rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
    except CalamineError:
        raise UserError("the workbook is damaged, or has a password. Save it again.") from None
    with target.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter="\t").writerows(map(_text, row) for row in rows)
    return target


def _only_sheet(book: CalamineWorkbook, recognised: Recogniser) -> str:
    def fit(name: str) -> int:
        rows = book.get_sheet_by_name(name).to_python(nrows=HEADER_WITHIN_LINES)
        return max((recognised(list(map(_text, row))) for row in rows), default=-1)

    fits = {name: fit(name) for name in book.sheet_names}
    best = [name for name, found in fits.items() if found == max(fits.values())]
    if len(best) > 1:
        raise UserError(
            f"the sheets {listed(best)} could each be meant. Choose one with "
            f"{setting('sheet', best[0])}, or save the sheet on its own."
        )
    return best[0]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        whole = cell.is_integer() and abs(cell) < _EXACT_BELOW
        return str(int(cell)) if whole else f"{cell:.15G}"
    return " ".join(str(cell).splitlines())
