"""Opening a file that has a row for each user, or for each item."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import pandas as pd

from noisyrec.data.reading.columns import find_column, listed, matches, plain_name
from noisyrec.data.reading.formats.any_file import open_table
from noisyrec.data.reading.formats.table import Column, Table
from noisyrec.data.reading.layout import File
from noisyrec.data.reading.shapes import is_data
from noisyrec.errors import UserError


@contextmanager
def open_by_id(file: File, role: str, **options: Any) -> Iterator[tuple[Table, list[str]]]:
    """Open the file of the users or the items, and give its columns' names."""
    columns, key = file.layout.get("columns", {}), f"{role}_key"

    def recognised(names: Sequence[str]) -> int:
        chosen = _chosen(role, names, columns)
        return bool(matches(key, names, chosen)) and not columns.get(key, "").isdecimal()

    with open_table(file, recognised, **options) as table:
        names = _header(table, file.layout.get("names"), role, recognised(table.names) > 0)
        yield table, [name.strip() for name in names]


def id_column(role: str, names: Sequence[str], columns: Mapping[str, str]) -> int:
    """Find the ids: under the name of `<role>_key`, or else that of `role`, or a usual one."""
    return find_column(f"{role}_key", names, _chosen(role, names, columns))


def as_series(column: Column) -> pd.Series:
    return column.texts.take(column.codes).to_pandas()


def _chosen(role: str, names: Sequence[str], columns: Mapping[str, str]) -> Mapping[str, str]:
    key = f"{role}_key"
    # The number of a column of the interactions says nothing of this file.
    is_named = key not in columns and not columns.get(role, "0").isdecimal()
    return {key: columns[role]} if is_named and matches(role, names, columns) else columns


def _header(table: Table, given: Sequence[str] | None, role: str, has_id: bool) -> Sequence[str]:
    """Return the columns' names. `given` names the first ones of a file without a header."""
    if table.dialect is None:
        return table.names
    if given:
        first = [plain_name(cell) for row in table.sample[:1] for cell in row]
        if len(given) > len(table.names):
            raise UserError(
                f"it has {len(table.names)} columns, fewer than `{role}_columns` names."
            )
        if set(first) & set(map(plain_name, filter(None, given))):
            raise UserError(f"it has a header, {listed(first)}. Remove `{role}_columns`.")
        return given
    if not has_id and is_data(table.names, table.sample):
        example = "user, age, gender" if role == "user" else "item, provider"
        raise UserError(
            f"it starts with {listed(table.names)}, which is no header. Name its columns in their "
            f"order, such as `{role}_columns: [{example}]`."
        )
    return table.names
