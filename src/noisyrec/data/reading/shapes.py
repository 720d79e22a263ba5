"""Text files that are no table with a header and a row per pair, and what to do about each."""

import re
from collections.abc import Mapping, Sequence

from noisyrec.data.reading.columns import listed, matches
from noisyrec.data.reading.formats.table import Table
from noisyrec.data.reading.numbers import guessed_numbers
from noisyrec.errors import UserError

MATRIX_COLUMNS = 10
# A rating scale has at most this many steps, as in 0 to 10 by halves.
SCALE_STEPS = 21
_ROWS = 50


def check_shape(table: Table, columns: Mapping[str, str]) -> list[str]:
    """Refuse a file of interactions that would be misread. Returns warnings."""
    names, rows = [name.strip() for name in table.names], table.sample[:_ROWS]
    header_line = table.dialect.header_line if table.dialect else 0
    found = {role: matches(role, names, columns) for role in ("user", "item")}
    numbered = all(columns.get(role, "").isdecimal() for role in found)
    if all(found.values()) and matches("item", [names[at] for at in found["item"]], {}):
        return []
    if _is_matrix(rows, found["item"]):
        raise UserError(
            f"this looks like a matrix, with a column for each of about {len(names) - 1:,} items. "
            "Write a row for each user, item and rating, as pandas' melt does."
        )
    if all(found.values()) and not numbered:
        return []
    if _are_lists(rows, numbered):
        least, most = min(map(len, rows)), max(map(len, rows))
        fields = f"{least} to {most}" if least < most else most
        raise UserError(
            f"its lines have {fields} fields. If each is a user and "
            "then their items, set `layout: lists`; if not, give each the same named columns."
        )
    if not header_line:
        if not (rows and all(matches(role, rows[0], {}) for role in found)):
            return []
        doubt = f"row, {listed(rows[0])}, looks like a header. Remove `header` and the numbers."
        if columns.keys() & {"rating", "count"}:
            raise UserError(f"the first {doubt}")
        return [f"The first {doubt}"]
    if numbered and _counts_from(0, names):  # As pandas names the columns that have no name.
        return []
    if numbered and _counts_from(1, names) and header_line == 1:
        return [f"Line 1, {listed(names)}, is taken as the header. If not, set `header: false`."]
    if numbered and not matches("user", names, {}):
        raise UserError("its columns are numbered, so it has no header. Set `header: false`.")
    if is_data(names, rows):
        guess = ", rating: 3" if _is_scale([row[2] for row in rows if len(row) > 2]) else ""
        raise UserError(
            f"it starts with {listed(names)}, which is no header. For a file without a header, "
            "add `header: false` and number the columns, such as "
            f"`columns: {{user: 1, item: 2{guess}}}`."
        )
    return []


def is_data(names: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
    """Say whether a would-be header has digits in the same columns as a row below it."""

    def digits(cells: Sequence[str]) -> list[bool]:
        return [bool(re.search(r"\d", cell)) for cell in cells]

    return any(digits(names)) and any(digits(names) == digits(row) for row in rows[:5])


def _counts_from(start: int, names: Sequence[str]) -> bool:
    given = [name for name in names if name]
    return given == [str(start + at) for at in range(len(given))]


def _is_matrix(rows: Sequence[Sequence[str]], items: Sequence[int]) -> bool:
    """Say whether many columns, the item's among them, hold only small numbers or nothing."""
    if len({len(row) for row in rows}) != 1:
        return False
    gapped = sum("" in column for column in zip(*rows, strict=True))
    if len(rows[0]) < MATRIX_COLUMNS and (items or gapped < 3):
        return False
    cells = list({cell for row in rows for cell in row[1:]} - {"", "NA", "NaN", "nan", "?"})
    if not (abs(guessed_numbers(cells)) <= 100).all():
        return False
    ids = [row[at] for row in rows for at in items]
    return not all(map(str.isdecimal, ids)) or len(set(ids)) <= min(11, len(ids) / 3)


def _are_lists(rows: Sequence[Sequence[str]], numbered: bool) -> bool:
    widths = {len(row) for row in rows}
    is_long = max(widths, default=0) > MATRIX_COLUMNS
    if len(widths) > 3 or (len(widths) > 1 and is_long):
        return True
    # Whole numbers that no line repeats, unless the user has said what the columns are.
    are_ids = all("".join(row).isdecimal() and len(set(row[1:])) == len(row[1:]) for row in rows)
    return are_ids and not numbered and (is_long or len(widths) > 1)


def _is_scale(cells: Sequence[str]) -> bool:
    values = guessed_numbers(cells)
    return bool(cells) and bool((abs(values) <= 100).all()) and len(set(values)) <= SCALE_STEPS
