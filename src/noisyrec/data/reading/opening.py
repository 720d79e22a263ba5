"""Opening a file of interactions, users or items at its header, and refusing other shapes."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from noisyrec.data.reading.columns import find_column, listed, matches, plain_name
from noisyrec.data.reading.formats.any_file import open_table
from noisyrec.data.reading.formats.table import Table
from noisyrec.data.reading.layout import File
from noisyrec.data.reading.numbers import SCALE_STEPS, guessed_numbers
from noisyrec.errors import UserError

MATRIX_COLUMNS = 10
_ROWS = 50


@contextmanager
def open_interactions(file: File, **options: Any) -> Iterator[tuple[Table, list[str]]]:
    """Open a file whose header has a user and an item, and give any warnings of its shape."""
    columns = file.layout.get("columns", {})
    # A number is no name: it would make a header of any row that happens to hold it.
    named = {role: name for role, name in columns.items() if not name.isdecimal()}

    def recognised(names: Sequence[str]) -> int:
        return sum(bool(matches(role, names, named)) for role in ("user", "item"))

    with open_table(file, recognised, **options) as table:
        is_own_text = table.dialect and "fields" not in file.layout
        yield table, [*table.warnings, *(_check_shape(table, columns) if is_own_text else ())]


@contextmanager
def open_by_id(file: File, role: str, **options: Any) -> Iterator[tuple[Table, list[str]]]:
    """Open the file of the users or the items, and give its columns' names."""
    columns, key = file.layout.get("columns", {}), f"{role}_key"

    def recognised(names: Sequence[str]) -> int:
        chosen = _chosen(role, names, columns)
        return bool(matches(key, names, chosen)) and not columns.get(key, "").isdecimal()

    with open_table(file, recognised, **options) as table:
        yield table, _header(table, role, has_id=recognised(table.names) > 0)


def id_column(role: str, names: Sequence[str], columns: Mapping[str, str]) -> int:
    """Find the ids: under the name of `<role>_key`, or else that of `role`, or a usual one."""
    return find_column(f"{role}_key", names, _chosen(role, names, columns))


def _chosen(role: str, names: Sequence[str], columns: Mapping[str, str]) -> Mapping[str, str]:
    key = f"{role}_key"
    # The number of a column of the interactions says nothing of this file.
    is_named = key not in columns and not columns.get(role, "0").isdecimal()
    return {key: columns[role]} if is_named and matches(role, names, columns) else columns


def _header(table: Table, role: str, has_id: bool) -> list[str]:
    """Return the columns' names. For text without a header, the config names the first ones."""
    key = f"{role}_columns"
    if table.dialect and (given := [name.strip() for name in table.layout.get("names", ())]):
        first = [plain_name(cell) for row in table.sample[:1] for cell in row]
        if len(given) > len(table.names):
            raise UserError(f"it has {len(table.names)} columns, fewer than `{key}` names.")
        if set(first) & set(map(plain_name, filter(None, given))):
            raise UserError(f"it has a header, {listed(first)}. Remove `{key}`.")
        return given
    if table.dialect and not has_id and _is_data(table.names, table.sample):
        example = "user, age, gender" if role == "user" else "item, provider"
        raise UserError(
            f"it starts with {listed(table.names)}, which is no header. Name its columns in their "
            f"order, such as `{key}: [{example}]`."
        )
    return list(table.names)


def _check_shape(table: Table, columns: Mapping[str, str]) -> list[str]:
    """Refuse a file of interactions that would be misread, and return any warnings."""
    names, rows = table.names, table.sample[:_ROWS]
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
    if _is_data(names, rows):
        guess = ", rating: 3" if _is_scale([row[2] for row in rows if len(row) > 2]) else ""
        raise UserError(
            f"it starts with {listed(names)}, which is no header. For a file without a header, "
            "add `header: false` and number the columns, such as "
            f"`columns: {{user: 1, item: 2{guess}}}`."
        )
    return []


def _is_data(names: Sequence[str], rows: Sequence[Sequence[str]]) -> bool:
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
